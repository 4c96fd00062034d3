//! Partition queues that have batches and cannot send them yet.

use super::partition_queue::{PartitionQueueId, PartitionQueueList, PartitionQueues};
use crate::time::Instant;

#[derive(Debug)]
pub(super) struct Waitlist {
    /// Those that wait for a leader or for their retry, and when the first is due.
    parked: PartitionQueueList,
    parked_until: Instant,
    /// Those that need free blocks before they can go on.
    short_of_room: PartitionQueueList,
}

impl Default for Waitlist {
    fn default() -> Self {
        Self {
            parked: PartitionQueueList::default(),
            parked_until: Instant::NEVER,
            short_of_room: PartitionQueueList::default(),
        }
    }
}

impl Waitlist {
    /// Sets a queue aside until `due`, or until [`hurry`](Self::hurry).
    pub fn park(&mut self, queues: &mut PartitionQueues, id: PartitionQueueId, due: Instant) {
        self.parked_until = self.parked_until.min(due);
        self.parked.push(queues, id);
    }

    /// Sets a queue aside until the next turn.
    pub fn await_room(&mut self, queues: &mut PartitionQueues, id: PartitionQueueId) {
        self.short_of_room.push(queues, id);
    }

    /// Makes every parked queue due, because routes may have changed.
    pub fn hurry(&mut self) {
        self.parked_until = Instant::PAST;
    }

    /// Moves the queues that are worth another look to `woken`.
    pub fn release(&mut self, queues: &mut PartitionQueues, woken: &mut PartitionQueueList, now: Instant) {
        if now >= self.parked_until {
            self.parked_until = Instant::NEVER;
            woken.take_all(queues, &mut self.parked);
        }
        woken.take_all(queues, &mut self.short_of_room);
    }

    pub fn awaits_room(&self) -> bool {
        !self.short_of_room.is_empty()
    }

    pub fn due_at(&self) -> Instant {
        self.parked_until
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;

    use super::*;
    use crate::cluster::TopicId;
    use crate::producer::partition_queue::PartitionQueue;

    #[test]
    fn a_queue_comes_back_once_when_it_is_due_or_routes_change() {
        let mut queues =
            Vec::from([0, 1, 2].map(|partition| PartitionQueue::new(TopicId(0), partition))).into();
        let mut waitlist = Waitlist::default();
        waitlist.park(&mut queues, 0, Instant::from_millis(50));
        waitlist.await_room(&mut queues, 0);
        waitlist.await_room(&mut queues, 1);
        let release = |waitlist: &mut Waitlist, queues: &mut _, now_ms| {
            let mut woken = PartitionQueueList::default();
            waitlist.release(queues, &mut woken, Instant::from_millis(now_ms));
            Vec::from_iter(core::iter::from_fn(|| woken.pop(queues)))
        };
        assert_eq!(release(&mut waitlist, &mut queues, 49), [1]);
        assert_eq!(release(&mut waitlist, &mut queues, 50), [0]);

        waitlist.park(&mut queues, 2, Instant::NEVER);
        assert_eq!(
            (waitlist.due_at(), release(&mut waitlist, &mut queues, 60)),
            (Instant::NEVER, Vec::new())
        );
        waitlist.hurry();
        assert_eq!(release(&mut waitlist, &mut queues, 60), [2]);
    }
}
