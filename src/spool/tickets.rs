//! The records that are in the producer's queue. A record's token there is its ticket's place.

use alloc::vec::Vec;

#[derive(Debug, Clone, Copy)]
pub(super) struct Ticket {
    /// The application's token.
    pub token: u64,
    /// The low half of the record's number. In a free ticket, the next free one.
    pub number: u32,
    pub backlog: u16,
    /// Whether the application chose the partition, and the timestamp.
    pub has_partition: bool,
    pub has_timestamp: bool,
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
                let next = core::mem::replace(&mut self.table[first as usize], ticket).number;
                self.free = (first != last).then_some((next, last));
            }
            None => self.table.push(ticket),
        }
    }

    /// `None` for a record that went around the spool, straight to the core.
    #[inline]
    pub fn get(&self, place: u64) -> Option<Ticket> {
        self.table.get(usize::try_from(place).ok()?).copied().filter(|ticket| ticket.backlog != 0)
    }

    #[inline]
    pub fn remove(&mut self, place: u64) -> Option<Ticket> {
        let ticket = self.get(place)?;
        let place = place as u32;
        self.table[place as usize].backlog = 0;
        if let Some((_, last)) = self.free {
            self.table[last as usize].number = place;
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
