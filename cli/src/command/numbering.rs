//! What messages call a record of `produce`: its line, or with `--whole` its file.

use crate::command::args;

#[derive(Clone, Default)]
pub struct Numbering {
    files: Vec<String>,
}

impl Numbering {
    pub fn new(args: &args::Produce) -> Self {
        let files = match &args.files[..] {
            _ if !args.whole => Vec::new(),
            [] => vec!["standard input".into()],
            paths => paths.iter().map(|path| format!("file {}", path.display())).collect(),
        };
        Self { files }
    }

    /// Numbers start at 1.
    pub fn name(&self, number: u64) -> String {
        self.files.get(number as usize - 1).cloned().unwrap_or_else(|| format!("line {number}"))
    }
}
