//! What a disk spool needs of the producer behind it.

use super::batch::{Fate, InOrder, State};
use super::clock::{Origin, is_possible};
use super::{Failure, Partitioner, Patience, Producer};
use crate::error::{ErrorKind, ProduceError};
use crate::record::Record;
use crate::time::Now;

impl Producer {
    /// Refuses what `produce` would, room aside, and returns the record's timestamp.
    pub(crate) fn vet(&mut self, record: &Record<'_>, now: Now) -> Result<i64, ProduceError> {
        self.check_timestamp(record)?;
        let (topic, entry) = self.entry_for(record, Origin::of(record), now)?;
        let count = self.cluster.topics[topic].count;
        match record.partition {
            Some(partition @ ..0) => Err(ProduceError::UnknownPartition { partition, count }),
            Some(_) if count > 0 => {
                self.lane_for(topic, record.partition, &entry, now.instant).map(|_| entry.timestamp_ms)
            }
            _ => Ok(entry.timestamp_ms),
        }
    }

    /// How far the wall clock is ahead of the monotonic one, as of the last reading.
    pub(crate) fn clock_offset_ms(&self) -> i64 {
        self.queue.clock.offset_ms
    }

    /// Queues a record that was accepted long ago. A partition that does not exist gets it a report.
    ///
    /// If this boot's clock stamped it, `offset_ms` is that clock's offset at the time.
    pub(crate) fn replay(
        &mut self,
        record: Record<'_>,
        origin: Origin,
        offset_ms: i64,
        now: Now,
    ) -> Result<(), ProduceError> {
        let (topic, mut entry) = self.entry_for(&record, origin, now)?;
        if origin == Origin::Clock {
            let corrected_ms =
                entry.timestamp_ms.wrapping_add(self.clock_offset_ms().wrapping_sub(offset_ms));
            // A clock that has lost its time since corrects nothing.
            match is_possible(corrected_ms) || !is_possible(entry.timestamp_ms) {
                true => entry.timestamp_ms = corrected_ms,
                false => entry.origin = Origin::EarlierBoot,
            }
        } else {
            self.drop_wrong_stamp(topic, &mut entry);
        }
        let record = record.timestamp_ms(entry.timestamp_ms);
        if self.continue_run(&record, entry.origin, now).is_some() {
            return Ok(());
        }
        match self.accept(&record, entry.origin, now) {
            Err(ProduceError::UnknownPartition { partition, .. }) => {
                entry.wanted_partition = Some(if partition < 0 { i32::MAX } else { partition });
                self.enqueue(topic.0.into(), topic, &record, &entry, now.instant)
            }
            produced => produced,
        }
    }

    /// Says whether a missing topic or ACL is to be waited out. The cluster's own refusals always are.
    pub(crate) fn set_patience(&mut self, is_patient_with_topics: bool) {
        self.patience = if is_patient_with_topics { Patience::Endless } else { Patience::WithCluster };
    }

    pub(crate) fn partitioner_mut(&mut self) -> &mut Partitioner {
        &mut self.partitioner
    }

    /// Takes back the reports of a purge, because the spool still has those records.
    pub(crate) fn forget_purged(&mut self) {
        let mut next = self.queue.reports.first();
        while let Some(id) = next {
            next = InOrder::after(&self.queue.batches, id);
            let batch = &mut self.queue.batches[id as usize];
            if let State::Done(Fate::Failed(Failure { kind: ErrorKind::Purged, .. })) = batch.state {
                self.queue.pool.clear(&mut batch.records);
                self.queue.pool.clear(&mut batch.tokens.irregular);
                self.queue.pool.clear(&mut batch.origins.mixed);
                self.queue.records -= u64::from(batch.count);
                self.queue.free(id);
            }
        }
    }
}
