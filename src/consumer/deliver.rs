//! Lending out the batches that have arrived, and moving the position.

use super::Reader;
use super::assignment::Key;
use super::inbound::Piece;
use super::lease::{Batch, Lease};
use crate::error::Error;

impl Reader {
    pub fn next_batch(&mut self) -> Result<Option<Batch>, Error> {
        while self.inbound.can_lend() {
            if let Some(index) = self.assignment.next_notice() {
                match self.take_notice(index)? {
                    Some(end) => return Ok(Some(end)),
                    None => continue,
                }
            }
            let Some(first) = self.inbound.first() else { break };
            let is_wanted =
                |&index: &usize| self.assignment.partitions[index].position_id == first.position_id;
            let Some(index) = self.assignment.find(first.key).filter(is_wanted) else {
                self.inbound.drop_first();
                continue;
            };
            if self.pace.allowance() == 0 {
                break;
            }
            let position = self.assignment.partitions[index].position.offset;
            match self.inbound.next_piece(position, self.pace.allowance()) {
                Ok(Some(Piece { lease, is_last })) => {
                    // Decompressing is slow, so a piece with nothing in it still ends the call.
                    let was_decompressed = lease.is_decompressed;
                    match self.hand_over(index, lease, is_last) {
                        None if !was_decompressed => {}
                        batch => return Ok(batch),
                    }
                }
                Ok(None) => break,
                Err(cause) => {
                    self.assignment.rewind(index);
                    self.assignment.halt(index, cause);
                    self.cluster.wake();
                }
            }
        }
        Ok(None)
    }

    pub(super) fn take_notice(&mut self, index: usize) -> Result<Option<Batch>, Error> {
        let assigned = &mut self.assignment.partitions[index];
        if assigned.is_end_due && assigned.position.offset >= assigned.announced_end {
            assigned.is_end_due = false;
            let (Key { topic, partition }, next_offset) = (assigned.key, assigned.position.offset);
            let topic = Some(self.cluster.topics[topic].name.clone());
            self.assignment.notice(index);
            return Ok(self.inbound.lend(Lease { topic, partition, next_offset, ..Lease::empty() }));
        }
        let is_drained = assigned.is_drained();
        let Some(kind) = assigned.error.take_if(|_| is_drained) else { return Ok(None) };
        self.cluster.wake();
        let error = self.error_in(index, kind);
        let state = if self.assignment.partitions[index].is_halted { "is paused" } else { "goes on" };
        log::debug!("a partition {state} after an error: {error}");
        Err(error)
    }

    fn hand_over(&mut self, index: usize, mut lease: Lease, is_last: bool) -> Option<Batch> {
        let assigned = &mut self.assignment.partitions[index];
        lease.start_offset = assigned.position.offset;
        #[cfg(feature = "groups")]
        if let Some(ownership) = self.assignment.ownerships.get_mut(index) {
            lease.assignment_id = ownership.id;
            if ownership.first_offset < 0 {
                ownership.first_offset = lease.start_offset;
            }
        }
        assigned.position.advance(lease.next_offset, lease.header.leader_epoch);
        if is_last && let Some(first) = self.inbound.first() {
            assigned.position.advance(first.next_offset, first.next_epoch);
            lease.next_offset = first.next_offset;
        }
        assigned.delivered_records += u64::from(lease.count);
        let key = assigned.key;
        self.assignment.notice(index);
        if is_last {
            self.inbound.drop_first();
        }
        if lease.count == 0 {
            self.inbound.discard(lease);
            return None;
        }
        self.pace.note_delivery(lease.count);
        self.cluster.status().stats.records += u64::from(lease.count);
        lease.topic = Some(self.cluster.topics[key.topic].name.clone());
        lease.partition = key.partition;
        self.inbound.lend(lease)
    }
}
