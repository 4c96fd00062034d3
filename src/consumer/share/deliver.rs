//! Lending out the acquired records of the received batches, and passing over the others.

use super::Share;
use super::locks::{Lock, State};
use crate::consumer::assignment::Key;
use crate::consumer::inbound::Piece;
use crate::consumer::lease::Lease;
use crate::consumer::{Batch, Reader};
use crate::error::Error;

impl Share {
    pub(in crate::consumer) fn next_batch(&mut self, c: &mut Reader) -> Result<Option<Batch>, Error> {
        while c.inbound.can_lend() {
            if let Some(index) = c.assignment.next_notice() {
                c.take_notice(index)?;
                continue;
            }
            let Some(first) = c.inbound.first() else {
                if !core::mem::replace(&mut self.is_asked, true) {
                    c.cluster.wake();
                }
                break;
            };
            let (key, queued) = (first.key, State::Queued(first.position_id));
            let from = first.header.base_offset.max(self.delivered_until(first.position_id));
            let mut locks = self.locks.onward(key, from).iter().take_while(|lock| lock.key == key);
            let Some(next) = locks.find(|lock| lock.state == queued).copied() else {
                c.inbound.drop_first();
                continue;
            };
            match c.inbound.next_piece(next.offset, u32::MAX) {
                Ok(Some(piece)) => {
                    if let Some(lease) = self.cut(c, piece, next) {
                        self.lent_key = Some(key);
                        if !self.hands_out_singly {
                            self.count_delivered(c, lease.count);
                        }
                        return Ok(c.inbound.lend(lease));
                    }
                }
                Ok(None) => break,
                Err(cause) => {
                    c.inbound.drop_first();
                    self.halt(c, key, cause);
                }
            }
        }
        Ok(None)
    }

    /// Delivers a record of the last batch. False if it has been released or lost since that was lent.
    #[cfg(feature = "std")]
    #[inline]
    pub(super) fn hand_out(&mut self, c: &mut Reader, offset: i64) -> bool {
        let lock = self.lent_key.and_then(|key| self.locks.find(key, offset));
        let Some(lock) = lock.filter(|lock| lock.state == State::Lent) else { return false };
        lock.state = State::Delivered;
        self.count_delivered(c, 1);
        true
    }

    fn count_delivered(&mut self, c: &mut Reader, records: u32) {
        self.round_records += records;
        c.cluster.status().stats.records += u64::from(records);
    }

    /// Where the search for a batch's next record can start.
    fn delivered_until(&self, batch_id: u32) -> i64 {
        if self.cursor.0 == batch_id { self.cursor.1 } else { 0 }
    }

    /// Takes from `piece` the records from `next` on that were acquired alike, and puts the rest back.
    fn cut(&mut self, c: &mut Reader, Piece { mut lease, is_last }: Piece, next: Lock) -> Option<Lease> {
        let mut offsets = lease.iter().map(|record| record.offset).peekable();
        let passed = core::iter::from_fn(|| offsets.next_if(|&offset| offset < next.offset)).count() as u32;
        let Some(&first_offset) = offsets.peek() else {
            c.inbound.discard(lease);
            if is_last {
                self.end_batch(c, next);
            }
            return None;
        };
        let is_alike = |lock: &Lock| lock.state == next.state && lock.delivery_count == next.delivery_count;
        let run = self
            .locks
            .onward(next.key, next.offset)
            .iter_mut()
            .zip(offsets)
            .take(self.max_batch_records as usize);
        let mut count = 0;
        for (lock, _) in run.take_while(|(lock, offset)| lock.offset == *offset && is_alike(lock)) {
            lock.state = if self.hands_out_singly { State::Lent } else { State::Delivered };
            count += 1;
        }
        if count == 0 {
            self.settle_gaps(c, next.key, next.state, first_offset);
        }
        if passed > 0 {
            c.inbound.discard(lease.split_to(passed));
        }
        if let State::Queued(batch_id) = next.state {
            self.cursor = (batch_id, first_offset + i64::from(count));
        }
        let mut taken = if count < lease.count {
            let taken = (count > 0).then(|| lease.split_to(count));
            c.inbound.put_back(Piece { lease, is_last });
            taken?
        } else {
            if is_last {
                self.end_batch(c, next);
            }
            lease
        };
        taken.topic = Some(c.cluster.topics[next.key.topic].name.clone());
        taken.partition = next.key.partition;
        taken.delivery_count = next.delivery_count;
        Some(taken)
    }

    fn end_batch(&mut self, c: &mut Reader, of: Lock) {
        self.settle_gaps(c, of.key, of.state, i64::MAX);
        c.inbound.drop_first();
    }

    /// Settles a batch's acquired offsets before `until`, which have turned out to have no record.
    fn settle_gaps(&mut self, c: &mut Reader, key: Key, queued: State, until: i64) {
        let mut has_gaps = false;
        for lock in
            self.locks.of_mut(key).iter_mut().filter(|lock| lock.state == queued && lock.offset < until)
        {
            lock.settle(None);
            has_gaps = true;
        }
        if has_gaps {
            self.acknowledge_soon(c);
        }
    }
}
