//! The aborted transactions that a fetch reply lists for one partition.

use alloc::collections::BinaryHeap;
use alloc::vec::Vec;

use crate::cluster::BrokerId;
use crate::record::BatchHeader;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Transaction {
    pub first_offset: i64,
    pub producer_id: i64,
}

/// One table serves every connection in turn. If the list does not fit, its earliest entries are
/// kept, and the batches from the first one left out on are fetched again.
#[derive(Debug)]
pub(super) struct Aborted {
    pub owner: Option<BrokerId>,
    /// While the list is being read, the latest entry is on top.
    incoming: BinaryHeap<Transaction>,
    /// Afterwards the same memory holds it by producer, whatever order the broker used.
    by_producer: Vec<Transaction>,
    horizon: i64,
    listed: usize,
}

impl Aborted {
    pub fn new(table: Vec<Transaction>) -> Self {
        Self { owner: None, incoming: table.into(), by_producer: Vec::new(), horizon: i64::MAX, listed: 0 }
    }

    pub fn capacity(&self) -> usize {
        self.incoming.capacity().max(self.by_producer.capacity())
    }

    /// The length of the reply's list, whether or not it fits.
    pub fn listed(&self) -> usize {
        self.listed
    }

    pub fn add(&mut self, mut transaction: Transaction) {
        self.listed = self.listed.saturating_add(1);
        if self.incoming.len() < self.incoming.capacity() {
            return self.incoming.push(transaction);
        }
        if let Some(mut latest) = self.incoming.peek_mut().filter(|latest| **latest > transaction) {
            core::mem::swap(&mut *latest, &mut transaction);
        }
        self.horizon = self.horizon.min(transaction.first_offset);
    }

    /// Whether the table says all there is to say about this batch.
    pub fn covers(&self, batch: &BatchHeader) -> bool {
        batch.base_offset < self.horizon
    }

    /// Takes the batches in order, and says whether each belongs to an aborted transaction.
    pub fn contains(&mut self, batch: &BatchHeader) -> bool {
        if !self.incoming.is_empty() {
            self.by_producer = core::mem::take(&mut self.incoming).into_vec();
            self.by_producer.sort_unstable_by_key(|entry| (entry.producer_id, entry.first_offset));
        }
        let position = |offset| {
            self.by_producer.partition_point(|entry| {
                (entry.producer_id, entry.first_offset) < (batch.producer.id, offset)
            })
        };
        let begun = position(i64::MIN)..position(batch.next_offset());
        let is_aborted = batch.is_transactional() && !begun.is_empty();
        // A marker ends its producer's transaction. One that matches no entry changes nothing.
        if batch.is_control() {
            self.by_producer.drain(begun);
        }
        is_aborted
    }

    pub fn release(&mut self) {
        self.owner = None;
        self.horizon = i64::MAX;
        self.listed = 0;
        self.incoming.clear();
        if self.by_producer.capacity() > 0 {
            self.by_producer.clear();
            self.incoming = core::mem::take(&mut self.by_producer).into();
        }
    }
}
