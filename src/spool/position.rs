//! A backlog's position, as a transaction commits it to Kafka. docs/spool-format.md gives the format.

use core::fmt;

use super::Spool;
use super::read::Next;
use crate::producer::Producer;
use crate::record::crc_append;

const MARK: &str = "pollka1";

/// Every record of a backlog before `number` has been committed, or has left the spool in another way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Position {
    spool: u64,
    backlog: u64,
    pub number: u64,
    /// Of the record before `number`. A spool that was restored from a copy gives the same numbers to other records.
    checksum: u32,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{MARK} {:x} {:x} {:x} {:x}", self.spool, self.backlog, self.number, self.checksum)
    }
}

impl Position {
    pub fn parse(text: &str) -> Option<Self> {
        let mut words = text.strip_prefix(MARK)?.strip_prefix(' ')?.split(' ');
        let mut next = || u64::from_str_radix(words.next()?, 16).ok();
        Some(Self { spool: next()?, backlog: next()?, number: next()?, checksum: next()?.try_into().ok()? })
    }
}

impl Spool {
    /// The position of backlog `index` once its records before `number` are committed.
    pub(super) fn position_at(&mut self, index: usize, number: u64, producer: &mut Producer) -> Position {
        let checksum = self.checksum_before(index, number, producer).unwrap_or(0);
        Position { spool: self.store.id, backlog: self.store.backlogs[index].log.id, number, checksum }
    }

    pub(super) fn is_own(&self, index: usize, position: Position) -> bool {
        (position.spool, position.backlog) == (self.store.id, self.store.backlogs[index].log.id)
    }

    /// Passes the records that an earlier run committed after its last sync. Another spool's position passes none.
    pub(super) fn skip_committed(&mut self, index: usize, position: Position, producer: &mut Producer) {
        let backlog = &self.store.backlogs[index];
        // After a lost state a topic has two backlogs, and the newer is not sent until the older is done.
        let is_succeeded = position.spool == self.store.id
            && position.backlog > backlog.log.id
            && self
                .store
                .backlogs
                .iter()
                .any(|other| other.log.id == position.backlog && other.name == backlog.name);
        let number = if is_succeeded { backlog.tail } else { position.number };
        let is_ahead = (backlog.head + 1..=backlog.durable).contains(&number);
        if !is_ahead || !(is_succeeded || self.is_own(index, position)) {
            return;
        }
        if is_succeeded || self.checksum_before(index, number, producer) == Some(position.checksum) {
            let count = self.store.skip_to(index, number);
            log::info!(
                "topic {}: {count} records of the spool were committed already",
                self.store.backlogs[index].name
            );
        }
    }

    fn checksum_before(&mut self, index: usize, number: u64, producer: &mut Producer) -> Option<u32> {
        let mut cursor = self.store.backlogs[index].start();
        cursor.number = number.checked_sub(1).filter(|&last| last >= cursor.number)?;
        loop {
            match self.store.read(index, &mut cursor, &mut producer.codec()).ok()? {
                Next::Record(item) if item.number == cursor.number => {
                    return Some(crc_append(
                        crc_append(0, &item.entry.token.to_le_bytes()),
                        self.store.body(&item),
                    ));
                }
                Next::Damage => {}
                Next::Record(_) | Next::End => return None,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use alloc::string::ToString;

    use super::*;

    #[test]
    fn a_position_is_read_back_and_other_metadata_is_not_one() {
        let position = Position { spool: u64::MAX, backlog: 2, number: 1 << 40, checksum: 0xbeef };
        assert_eq!(position.to_string(), "pollka1 ffffffffffffffff 2 10000000000 beef");
        assert_eq!(Position::parse(&position.to_string()), Some(position));
        for other in
            ["", "pollka1", "pollka1 1 2 3", "pollka12 1 2 3 4", "1 2 3 4", "pollka1 1 2 3 100000000"]
        {
            assert_eq!(Position::parse(other), None, "{other}");
        }
    }
}
