//! Giving records up, when the application has said so.

use super::log::Place;
use super::store::Store;
use crate::error::Error;

impl Store {
    /// What the logs will take after the next sync.
    fn needed_bytes(&self) -> u64 {
        let segment_bytes = self.storage.segment_bytes();
        let logs = self.backlogs.iter().filter(|backlog| backlog.head < backlog.logged);
        logs.map(|backlog| backlog.log.tail - backlog.log.head + backlog.log.head % segment_bytes).sum()
    }

    /// The backlog to give up a segment of, if the logs take more than `max_bytes`: the one with the oldest
    /// record, of those that hold much. A rare alarm would otherwise go first, and free next to nothing.
    pub fn victim(&self, max_bytes: u64) -> Option<usize> {
        let sizes = self.backlogs.iter().map(|backlog| backlog.waiting_bytes());
        let much_bytes = (sizes.clone().max()? / 2).clamp(1, self.storage.segment_bytes());
        let large = sizes.enumerate().filter(|&(_, size_bytes)| size_bytes >= much_bytes);
        let (index, _) = large.min_by_key(|&(index, _)| self.era.unix_ms(self.backlogs[index].oldest))?;
        (self.needed_bytes() > max_bytes).then_some(index)
    }

    /// Moves a log's head out of its oldest segment, and returns the first record that it then holds.
    pub fn skip_segment(&mut self, index: usize) -> Result<u64, Error> {
        let backlog = &mut self.backlogs[index];
        let until = (backlog.log.head + 1).next_multiple_of(self.storage.segment_bytes());
        let mut position = backlog.log.head;
        while position < backlog.log.tail {
            match backlog.log.find(&mut *self.storage, position)? {
                Place::Chunk(found) if position >= until => {
                    backlog.log.head = position;
                    return Ok(found.chunk.first);
                }
                Place::Chunk(found) => position = found.end,
                Place::Damage { until } => position = until,
            }
        }
        backlog.log.head = backlog.log.tail;
        Ok(backlog.logged)
    }

    /// Gives up a backlog's records before `number`. Returns how many there were.
    pub fn drop_until(&mut self, index: usize, number: u64) -> u64 {
        let count = self.skip_to(index, number);
        self.dropped_records += count;
        count
    }
}
