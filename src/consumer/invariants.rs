//! What must hold between any two calls of a consumer. The simulator checks it at each step.

use super::assignment::Assigned;
use super::{Consumer, Reader};

impl Consumer {
    /// Panics if the consumer's state is one that no correct consumer has.
    #[doc(hidden)]
    pub fn assert_invariants(&self) {
        let partitions = &self.reader.assignment.partitions;
        assert!(partitions.is_sorted_by(|one, next| one.key < next.key));
        // A share group's member has no positions.
        partitions
            .iter()
            .filter(|_| !self.is_sharing())
            .for_each(|assigned| self.reader.assert_partition(assigned));
        #[cfg(feature = "groups")]
        self.share.iter().for_each(|share| share.assert_invariants(&self.reader));
        #[cfg(feature = "groups")]
        if let Some(group) = &self.group {
            group.assert_invariants(&self.reader);
        }
    }

    /// Has the next `drive` look at everything, though nothing has asked for that. It must find nothing to send.
    #[doc(hidden)]
    pub fn force_turn(&mut self) {
        self.reader.cluster.force_turn();
    }
}

impl Reader {
    fn assert_partition(&self, assigned: &Assigned) {
        assert!(!self.cluster.topics[assigned.key.topic].is_retired, "a released topic is assigned");
        let is_answer_due = assigned.asked.is_none_or(|broker| self.fetchers[broker.index()].is_asking);
        assert!(is_answer_due, "a partition awaits the answer to a request that has ended");
        let is_its_own = |batch: &&super::inbound::Received| batch.position_id == assigned.position_id;
        let mut next_offset = assigned.position.offset;
        for batch in self.inbound.queued().filter(is_its_own) {
            assert!(
                batch.key == assigned.key && batch.next_offset >= next_offset,
                "batches are out of order"
            );
            next_offset = batch.next_offset;
        }
        assert_eq!(
            next_offset, assigned.fetch_offset,
            "offsets were fetched that are neither queued nor delivered"
        );
    }
}
