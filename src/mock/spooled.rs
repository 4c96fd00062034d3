//! A core producer with a spool on a simulated disk.

use std::boxed::Box;

use super::Disk;
use crate::config::Config;
use crate::error::Error;
use crate::space::Lender;
pub use crate::spool::SpooledProducer;
use crate::time::{Instant, Now};

impl SpooledProducer {
    /// Opens a spool on a simulated disk. `spool.directory` must be set, to anything. `boot` tells one start
    /// of the machine from another.
    pub fn open(disk: &Disk, config: &Config, boot: u64, now: Now) -> Result<Self, Error> {
        let seed = boot ^ now.instant.millis_since(Instant::PAST);
        Self::on(Box::new(disk.clone()), config, seed, boot, now, Lender(None))
    }
}
