//! Moving the application's position past offsets that have no message: transaction markers and aborted
//! records. Otherwise the commit would stop short of a log that ends in one, and lag would never reach 0.

use super::{Consuming, Key};
use crate::handle::Context;

/// How a partition's queue stands to the client's position.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Backlog {
    /// The client is looking its position up.
    Unplaced,
    /// The application has taken every message before this offset.
    Taken(i64),
    /// The queue has messages up to and including this offset.
    Queued(i64),
}

impl Backlog {
    pub fn empty_at(position: Option<i64>) -> Self {
        position.map_or(Self::Unplaced, Self::Taken)
    }
}

impl Consuming {
    /// Looks at every partition, if a broker has answered since the last time.
    pub(super) fn pass_all_markers(&mut self, cx: &mut Context) {
        let replies = self.client.stats().replies;
        if std::mem::replace(&mut self.replies_seen, replies) == replies {
            return;
        }
        let mut next = self.partitions.keys().next().copied();
        while let Some(key) = next {
            self.pass_markers(cx, key);
            next = self.partitions.range(key..).nth(1).map(|(&key, _)| key);
        }
    }

    /// With no message waiting, the application is as far as the client is.
    pub(super) fn pass_markers(&mut self, cx: &mut Context, key: Key) {
        let Some(partition) = self.partitions.get_mut(&key) else { return };
        // After a loss, the client's position may be from the partition's next assignment.
        if matches!(partition.backlog, Backlog::Queued(_)) || self.membership.is_lost() {
            return;
        }
        let position = self.client.position(cx.topics.name(key.0), key.1);
        let before = std::mem::replace(&mut partition.backlog, Backlog::empty_at(position));
        if let (Backlog::Taken(taken), Some(position)) = (before, position)
            && position > taken
        {
            partition.position = Some(position);
            if self.stores_offsets {
                self.commits.store(cx, partition, position);
            }
        }
    }
}
