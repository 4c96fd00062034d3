//! `offset.store.method=file`: the older interface keeps a partition's next offset in a file of its own.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use pollka::Offset;

use super::{Consuming, Key};
use crate::code::Code;
use crate::handle::Context;

impl Context {
    /// The file that the topic's settings give the partition, by librdkafka's rule.
    pub(super) fn offset_file(&self, (topic, partition): Key) -> Option<PathBuf> {
        let conf = &self.topics[topic].conf;
        if conf.read::<String>("offset.store.method") != "file" {
            return None;
        }
        let (path, group) = (
            PathBuf::from(conf.read::<String>("offset.store.path")),
            self.handle.conf.read::<String>("group.id"),
        );
        let dash = if group.is_empty() { "" } else { "-" };
        let name = format!("{}-{partition}{dash}{group}.offset", self.topics.name(topic));
        let name = name.replace('/', "%2F").replace(':', "%3A").replace('\\', "%5C");
        Some(if path.is_dir() { path.join(name) } else { path })
    }

    /// Where a partition starts. `None` if its file has no offset yet.
    pub(super) fn read_offset(&mut self, path: &Path) -> Result<Option<Offset>, Code> {
        let text = match fs::read_to_string(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
            text => text,
        };
        let offset = text.and_then(|text| match text.trim_start_matches('\u{feff}').trim() {
            "" => Ok(None),
            digits => digits
                .parse()
                .map(|offset: i64| (offset >= 0).then_some(Offset::At(offset)))
                .map_err(io::Error::other),
        });
        offset.map_err(|error| {
            self.log(
                libc::LOG_ERR,
                c"OFFSET",
                format_args!("{} has no offset that can be read: {error}", path.display()),
            );
            Code::FS
        })
    }
}

/// By a rename, so that a crash leaves the old offset or the new.
fn write(path: &Path, offset: i64) -> io::Result<()> {
    let draft = path.with_added_extension("new");
    let mut file = fs::File::create(&draft)?;
    writeln!(file, "{offset}")?;
    file.sync_data()?;
    fs::rename(draft, path)
}

impl Consuming {
    pub(super) fn write_offset_files(&mut self, cx: &mut Context, is_chosen: impl Fn(&Key) -> bool) {
        for (_, partition) in
            self.partitions.iter_mut().filter(|(key, partition)| partition.is_dirty && is_chosen(key))
        {
            let Some((path, offset)) = partition.file.as_ref().zip(partition.stored) else { continue };
            match write(path, offset) {
                Ok(()) => partition.is_dirty = false,
                Err(error) => cx.raise(
                    Code::FS,
                    format_args!("offset {offset} was not written to {}: {error}", path.display()),
                ),
            }
        }
    }
}
