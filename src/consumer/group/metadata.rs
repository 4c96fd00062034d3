//! The application's own text, which the group stores beside a committed offset.

use alloc::boxed::Box;
use alloc::vec::Vec;

use super::Ownership;
use super::commits::metadata_room_bytes;
use crate::consumer::Consumer;
use crate::error::{Error, ErrorKind};

/// By assignment id, so that a partition that comes back has none.
#[derive(Default)]
pub(super) struct CommitMetadata(Vec<(u32, Box<str>)>);

impl CommitMetadata {
    pub fn of(&self, ownership: &Ownership) -> &str {
        self.0.iter().find(|(id, _)| *id == ownership.id).map_or("", |(_, text)| text)
    }
}

impl Consumer {
    /// Sets a text to store with a partition's commits, for as long as it is assigned.
    ///
    /// The next commit is sent even if the offset has not moved. The text lies outside the budget. A broker
    /// takes up to 4,096 bytes by default, and a small budget may have room for as few as 256.
    pub fn set_commit_metadata(&mut self, topic: &str, partition: i32, text: &str) -> Result<(), Error> {
        let max_bytes = metadata_room_bytes(self.plan()).min(i16::MAX as usize);
        if text.len() > max_bytes {
            let limit = format_args!("commit metadata is at most {max_bytes} bytes in this budget");
            return Err(Error::from(ErrorKind::InvalidArgument).with_detail(limit));
        }
        self.change_group(|group, c| {
            let index = c.change(topic, partition)?;
            let (ownerships, texts) = (&mut c.assignment.ownerships, &mut group.metadata.0);
            let own = ownerships[index].id;
            texts.retain(|(id, _)| *id != own);
            if texts.len() >= 2 * ownerships.len() {
                texts.retain(|(id, _)| ownerships.iter().any(|ownership| ownership.id == *id));
            }
            texts.push((own, text.into()));
            ownerships[index].forget_committed();
            Ok(())
        })
    }
}
