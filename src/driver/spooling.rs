//! What a disk spool adds to the producer.

use super::{Producer, clock};
use crate::error::Error;
use crate::spool::{Spool, SpoolStatus};

impl Producer {
    /// What the spool holds, and how much of it is durable. `None` if there is no spool.
    ///
    /// `poll` returns whenever more records have become durable.
    pub fn spool(&self) -> Option<SpoolStatus> {
        self.spool.as_deref().map(Spool::status)
    }

    /// Makes every accepted record durable now, blocking until the disk has it. Without a spool it does nothing.
    pub fn sync(&mut self) -> Result<(), Error> {
        self.spool.as_mut().map_or(Ok(()), |spool| spool.sync(clock::instant()))
    }
}
