//! What a work queue needs of its consumer. Its jobs are copies, so no batch stands for them.

use crate::consumer::Consumer;
use crate::sync::Arc;

impl Consumer {
    /// The topic and partition at a place in the assignment.
    pub(crate) fn assigned_at(&self, index: usize) -> Option<(Arc<str>, i32)> {
        let key = self.reader.assignment.partitions.get(index)?.key;
        Some((self.reader.cluster.topics[key.topic].name.clone(), key.partition))
    }

    /// A number that changes when the partition is assigned anew, or its topic is created again.
    pub(crate) fn assignment_id(&self, topic: &str, partition: i32) -> Option<u32> {
        Some(self.reader.assignment.ownerships.get(self.reader.index_of(topic, partition)?)?.id)
    }

    /// Whether the partition has a position, and no commit under way.
    #[cfg(feature = "transactions")]
    pub(crate) fn has_steady_offset(&self, topic: &str, partition: i32) -> bool {
        let assignment = &self.reader.assignment;
        self.reader.index_of(topic, partition).is_some_and(|index| {
            assignment.partitions[index].offset().is_some() && !assignment.ownerships[index].is_dirty()
        })
    }

    /// Has a revoke wait, as it does for a batch that the application holds.
    pub(crate) fn hold_revoke(&mut self, is_held: bool) {
        if let Some(group) = self.group.as_mut().filter(|group| group.is_revoke_held != is_held) {
            group.is_revoke_held = is_held;
            self.reader.cluster.wake();
        }
    }

    /// Whether, after `next_batch` gave nothing, nothing more can come until a batch is dropped.
    pub(crate) fn is_out_of_room(&self) -> bool {
        self.reader.inbound.is_out_of_room()
    }
}
