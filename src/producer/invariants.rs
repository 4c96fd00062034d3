//! What must hold between any two calls of a producer. The simulator checks it at each step.

use super::Producer;
use super::batch::State;
use super::clock::Origin;
use super::partition_queue::PartitionQueueId;
use crate::error::ProduceError;
use crate::record::Record;
use crate::time::Now;

impl Producer {
    /// Panics if the producer's state is one that no correct producer has.
    #[doc(hidden)]
    pub fn assert_invariants(&self) {
        let queues = 0..self.queue.partition_queues.len() as PartitionQueueId;
        let in_flight: usize = queues.map(|id| self.assert_partition_queue(id)).sum();
        assert_eq!(in_flight, self.batches_in_flight);
        let by_leader = self.leaders.iter().map(|leader| leader.in_flight.iter(&self.queue.batches).count());
        assert_eq!(in_flight, by_leader.sum::<usize>(), "a batch in flight is not on its leader's list");
        if self.queue.free_batches == self.queue.batches.capacity() {
            let pool = &self.queue.pool;
            assert_eq!(
                (self.queue.records, pool.free_blocks()),
                (0, pool.blocks()),
                "an empty queue holds memory"
            );
        }
    }

    /// Has the next `drive` look at everything, though nothing has asked for that. It must find nothing to send.
    #[doc(hidden)]
    pub fn force_turn(&mut self) {
        self.cluster.force_turn();
    }

    /// `produce` by the general path alone, for comparing its shortcuts with that.
    #[doc(hidden)]
    pub fn produce_without_shortcuts(&mut self, record: Record<'_>, now: Now) -> Result<(), ProduceError> {
        self.check_timestamp(&record)?;
        let (topic, entry) = self.entry_for(&record, Origin::of(&record), now)?;
        self.enqueue(None, topic, &record, entry, now.instant)
    }

    /// Returns its batches in flight.
    fn assert_partition_queue(&self, id: PartitionQueueId) -> usize {
        let queue = &self.queue.partition_queues[id];
        let mut in_flight = 0;
        for (place, batch) in queue.batches.iter(&self.queue.batches).enumerate() {
            let batch = &self.queue.batches[batch];
            assert_eq!(batch.partition_queue, id);
            assert!(!self.cluster.topics[queue.topic].is_retired, "a released topic has batches");
            if let State::InFlight(_) = batch.state {
                in_flight += 1;
                assert!(place < self.settings.window, "a batch is in flight that the broker cannot remember");
                assert!(
                    batch.sequence.is_some() || queue.is_plain() || !self.settings.is_idempotent,
                    "an idempotent batch is in flight with no sequence"
                );
            }
        }
        assert_eq!(in_flight, usize::from(queue.in_flight));
        let is_forgotten = in_flight == 0 && !queue.is_listed() && self.next_batch(id).is_some();
        assert!(!is_forgotten, "partition {} could send, and nothing will look at it", queue.partition);
        in_flight
    }
}
