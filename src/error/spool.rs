//! What can go wrong with a disk spool.

use super::{Error, ErrorKind};

/// A failure of the disk spool.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SpoolError {
    /// Another producer has the folder.
    #[error("the spool is in use by another producer")]
    Locked,
    /// A later release of pollka wrote it.
    #[error("the spool has format version {version}, which needs a newer pollka")]
    NewerFormat {
        /// The version in its state file.
        version: u32,
    },
    /// The disk has no room. Until it has, new records are taken only while a broker can be reached.
    #[error("the spool's disk is full")]
    DiskFull,
    /// A file could not be opened, read or written. It is tried again.
    #[error("the spool's files cannot be used")]
    Disk,
    /// A sync failed, so nothing more can be called durable. What is spooled is still sent.
    #[error("the spool could not be synced, and takes no more records until it is opened again")]
    Broken,
    /// An earlier run spooled a record that this one's budget cannot hold. Nothing is lost.
    #[error(
        "spooled records take {size_bytes} bytes in one piece: raise memory.budget.bytes and message.max.bytes to send them"
    )]
    RecordTooLarge {
        /// Its size in the spool.
        size_bytes: u64,
    },
    /// A broker has refused a record, and the spool has no room to keep it aside. It stays in its place.
    #[error("the spool has no room to keep a refused record aside: discard some, or raise spool.max.bytes")]
    NoRoomAside,
    /// Part of the files is unreadable. The records after it are delivered.
    #[error("the spool is damaged: {records} records in {bytes} bytes are lost")]
    Damaged {
        /// How many records were there.
        records: u64,
        /// The length of the damage.
        bytes: u64,
    },
    /// The state file was unreadable, and has been rebuilt from the records.
    #[error("the spool's state file was damaged: records that were already delivered may be sent again")]
    StateLost,
}

impl From<SpoolError> for Error {
    fn from(error: SpoolError) -> Self {
        ErrorKind::Spool(error).into()
    }
}
