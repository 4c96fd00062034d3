//! `pollka completions`.

use std::io::Write;

use anyhow::Result;

use crate::command::args::Shell;
use crate::command::definition;
use crate::output;

pub fn run(shell: Shell) -> Result<()> {
    let shell = match shell {
        Shell::Bash => clap_complete::Shell::Bash,
        Shell::Zsh => clap_complete::Shell::Zsh,
        Shell::Fish => clap_complete::Shell::Fish,
    };
    // The generator panics if a write fails, as one to a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut definition(), "pollka", &mut script);
    output::print(|output| output.write_all(&script))
}
