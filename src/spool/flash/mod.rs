//! Raw NOR flash as the spool's storage. A write is durable when it returns.

mod block;
mod files;

use alloc::boxed::Box;

use embedded_storage::nor_flash::NorFlash;

use self::block::{Chip, Entry, HEAD_BYTES, Key, STATE_LOG};
use self::files::Files;
use super::SpooledProducer;
use super::pages::PAGE_BYTES;
use super::storage::{Name, Storage};
use super::store::CHUNK_SLACK_BYTES;
use crate::config::{Config, invalid};
use crate::error::{Error, ErrorKind};
use crate::space::Lender;
use crate::time::Now;

/// What a block keeps for its head and for those of a few entries.
const FRAMING_BYTES: u32 = 256;
/// A whole page of the state would not fit a block, so each half is a file.
const HALF_BYTES: usize = PAGE_BYTES / 2;
/// What a page in each of the state's slots takes.
const STATE_BLOCKS: u32 = 4;
/// Records leave room for the state to grow, and for a file to move, because only then can any be freed.
const SPARE_BLOCKS: u32 = STATE_BLOCKS + 1;

impl SpooledProducer {
    /// Opens the spool that takes all of `flash`, or makes one there over whatever else it held.
    ///
    /// A `budget` stands in place of `memory.budget.bytes`, as in [`Producer::in_buffer`](crate::core::Producer::in_buffer).
    pub fn on_flash<F: NorFlash + Send + 'static>(
        flash: F,
        config: &Config,
        seed: u64,
        now: Now,
        budget: Option<&'static mut [u8]>,
    ) -> Result<Self, Error> {
        const {
            assert!(
                HEAD_BYTES.is_multiple_of(Chip::<F>::UNIT_BYTES),
                "pollka needs flash with words of 32 bytes or less"
            )
        };
        let unique_seed = config.unique_seed(seed);
        if unique_seed.is_none() && config.settings.transactional_id().is_some() {
            return Err(invalid(
                "a spool with a transactional.id draws its own id, so without std it needs Config::crypto",
            ));
        }
        let mut config = config.clone().spool_directory("flash");
        // The plan counts the slack of the spool's chunk among its tables, but it lies in the buffer.
        if let Some(budget) = &budget {
            config = config.memory(budget.len().saturating_sub(CHUNK_SLACK_BYTES));
            config.is_budget_lent = true;
        }
        let files = Files::mount(Chip(flash))?;
        let boot = files.sequence();
        let opened =
            Self::on(Box::new(files), &config, unique_seed.unwrap_or(seed), boot, now, Lender(budget));
        opened.map_err(|error| match error.kind() {
            ErrorKind::BudgetTooSmall { needed_bytes } if config.is_budget_lent => {
                ErrorKind::BudgetTooSmall { needed_bytes: needed_bytes + CHUNK_SLACK_BYTES }.into()
            }
            _ => error,
        })
    }
}

/// The file that has a place, and the place in that file. Format 1 was never on flash.
fn locate(name: Name, offset: u64) -> Option<(Key, u32)> {
    let half_bytes = HALF_BYTES as u64;
    match name {
        Name::State => {
            Some((Key { log: STATE_LOG, index: offset / half_bytes }, (offset % half_bytes) as u32))
        }
        Name::Segment { log, index } => Some((Key { log, index }, offset as u32)),
        Name::Format1(_) => None,
    }
}

impl<F: NorFlash + Send> Storage for Files<F> {
    fn segment_bytes(&self) -> u64 {
        (Chip::<F>::BLOCK_BYTES - FRAMING_BYTES).into()
    }

    /// Each log's last block may be nearly empty.
    fn room_bytes(&self, logs: usize) -> Option<u64> {
        let blocks = self.blocks().saturating_sub(STATE_BLOCKS + SPARE_BLOCKS + logs as u32);
        Some(u64::from(blocks) * self.segment_bytes())
    }

    fn read(&mut self, name: Name, offset: u64, buffer: &mut [u8]) -> Result<usize, Error> {
        let mut filled = 0;
        while filled < buffer.len()
            && let Some((key, at)) = locate(name, offset + filled as u64)
            && let Some(len) = Files::read(self, key, at, &mut buffer[filled..])?
        {
            if name != Name::State {
                return Ok(buffer.len().min(len.saturating_sub(at) as usize));
            }
            filled += HALF_BYTES - at as usize;
        }
        Ok(filled.min(buffer.len()))
    }

    fn write(&mut self, name: Name, offset: u64, bytes: &[u8]) -> Result<(), Error> {
        let Some((mut key, start)) = locate(name, offset) else { return Ok(()) };
        if name != Name::State {
            return self.change(
                key,
                Entry { kept: start, start, len: bytes.len() as u32 },
                bytes,
                SPARE_BLOCKS,
            );
        }
        // The state comes in whole pages that are mostly zeros, which are left out.
        for half in bytes.chunks(HALF_BYTES) {
            let end = half.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
            let start = half.iter().position(|&byte| byte != 0).unwrap_or(0);
            let entry = Entry { kept: 0, start: start as u32, len: (end - start) as u32 };
            self.change(key, entry, &half[start..end], 1)?;
            key.index += 1;
        }
        Ok(())
    }

    fn truncate(&mut self, name: Name, len: u64) -> Result<(), Error> {
        match locate(name, len) {
            Some((key, len)) if self.len(key)? > Some(len) => {
                self.change(key, Entry { kept: len, start: len, len: 0 }, &[], 0)
            }
            _ => Ok(()),
        }
    }

    fn remove(&mut self, name: Name) -> Result<(), Error> {
        locate(name, 0).map_or(Ok(()), |(key, _)| Files::remove(self, key))
    }

    fn sync(&mut self, _: Name) -> Result<(), Error> {
        Ok(())
    }

    fn retain(&mut self, keep: &mut dyn FnMut(Name) -> bool) -> Result<(), Error> {
        Files::retain(self, |Key { log, index }| log == STATE_LOG || keep(Name::Segment { log, index }))
    }
}
