//! The records that are in the producer's queue. A record's token there is its ticket's place.

use alloc::vec::Vec;

use super::entry::Entry;

/// A backlog spans at most 2^40 records, so the rest of a record's number can be taken from the backlog's tail.
const NUMBER_BITS: u32 = 46;
const NUMBER_MASK: u64 = (1 << NUMBER_BITS) - 1;
const HAS_PARTITION: u64 = 1 << NUMBER_BITS;
const HAS_TIMESTAMP: u64 = HAS_PARTITION << 1;
const BACKLOG_SHIFT: u32 = NUMBER_BITS + 2;

#[derive(Debug, Clone, Copy)]
pub(super) struct Ticket {
    /// The application's token.
    pub token: u64,
    /// The record's number, two flags and its backlog. A free ticket has only the next free place.
    packed: u64,
}

impl Ticket {
    #[inline]
    pub fn new(backlog: usize, number: u64, entry: &Entry) -> Self {
        let flags = (u64::from(entry.partition.is_some()) * HAS_PARTITION)
            | (u64::from(entry.timestamp_ms.is_some()) * HAS_TIMESTAMP);
        Self { token: entry.token, packed: (backlog as u64) << BACKLOG_SHIFT | flags | number & NUMBER_MASK }
    }

    #[inline]
    pub fn backlog(self) -> usize {
        (self.packed >> BACKLOG_SHIFT) as usize
    }

    /// The record's number in a backlog that now ends at `tail`.
    #[inline]
    pub fn number(self, tail: u64) -> u64 {
        tail.saturating_sub(tail.wrapping_sub(self.packed) & NUMBER_MASK)
    }

    /// Whether the application chose the partition.
    pub fn has_partition(self) -> bool {
        self.packed & HAS_PARTITION != 0
    }

    /// Whether the application chose the timestamp.
    pub fn has_timestamp(self) -> bool {
        self.packed & HAS_TIMESTAMP != 0
    }
}

/// Places are given out in turn, because tokens that count up take no space in the queue.
pub(super) struct Tickets {
    table: Vec<Ticket>,
    /// The first and last of the free places that have been used before.
    free: Option<(u32, u32)>,
    used: usize,
}

impl Tickets {
    pub fn new(table: Vec<Ticket>) -> Self {
        Self { table, free: None, used: 0 }
    }

    pub fn capacity(&self) -> usize {
        self.table.capacity()
    }

    pub fn used(&self) -> usize {
        self.used
    }

    pub fn left(&self) -> usize {
        self.table.capacity() - self.used
    }

    /// The place that [`add`](Self::add) will give. There must be one.
    #[inline]
    pub fn next(&self) -> usize {
        self.free
            .filter(|_| self.table.len() == self.capacity())
            .map_or(self.table.len(), |(first, _)| first as usize)
    }

    #[inline]
    pub fn add(&mut self, ticket: Ticket) {
        self.used += 1;
        match self.free.filter(|_| self.table.len() == self.capacity()) {
            Some((first, last)) => {
                let next = core::mem::replace(&mut self.table[first as usize], ticket).packed as u32;
                self.free = (first != last).then_some((next, last));
            }
            None => self.table.push(ticket),
        }
    }

    /// `None` for a record that went around the spool, straight to the core.
    #[inline]
    pub fn get(&self, place: u64) -> Option<Ticket> {
        self.table.get(usize::try_from(place).ok()?).copied().filter(|ticket| ticket.backlog() != 0)
    }

    #[inline]
    pub fn remove(&mut self, place: u64) -> Option<Ticket> {
        let ticket = self.get(place)?;
        let place = place as u32;
        self.table[place as usize].packed = 0;
        if let Some((_, last)) = self.free {
            self.table[last as usize].packed = place.into();
        }
        self.free = Some((self.free.map_or(place, |(first, _)| first), place));
        self.used -= 1;
        if self.used == 0 {
            self.table.clear();
            self.free = None;
        }
        Some(ticket)
    }
}
