//! What can go wrong in a consumer group.

use super::{Error, ErrorKind};

/// A failure that concerns a consumer's group.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GroupError {
    /// The group has taken this member's partitions, or may have. It joins again by itself.
    #[error("this member has lost its partitions, and cannot commit them")]
    PartitionsLost,
    /// The coordinator has not answered a heartbeat for `session.timeout.ms`.
    #[error("no heartbeat got through for session.timeout.ms: call poll or poll_io more often, or raise it")]
    SessionExpired,
    /// The other members hold every partition.
    #[error(
        "this member has nothing to read, because the group's other members hold all {partitions} partitions: \
         add partitions, or run fewer members"
    )]
    NoPartitionsLeft {
        /// How many partitions the subscribed topics have.
        partitions: u32,
    },
    /// The group has no offset for the partition, and `auto.offset.reset` is `error`.
    #[error("the group has no committed offset: seek, or set auto.offset.reset")]
    NoOffset,
    /// Only its members may commit for a group that has some.
    #[error("the group has members, and only they can change its offsets: stop them first")]
    HasMembers,
    /// The group's members, topics and partitions, or this member's own requests, do not fit the budget.
    /// A leader's error names a budget that holds the group.
    #[error("the group is too large for this member's budget: raise memory.budget.bytes")]
    TooLarge,
    /// A batch that was kept past a `poll` was dropped before its last record had been processed.
    #[error("a batch was dropped before it was finished, so the commit stays at this offset: seek there")]
    UnfinishedBatch,
    /// A work queue has as many unsettled jobs as it may.
    #[error("queue.window jobs are unsettled: acknowledge or reject some, or raise it")]
    WindowFull,
    /// The jobs that the application holds, settled or not, leave a work queue no memory for the next.
    #[error("the jobs in hand fill the queue's memory: settle and drop some, or raise memory.budget.bytes")]
    JobsFillBudget,
    /// A work queue's job was dropped without being settled.
    #[error("a job was dropped without being settled, which counts as a failed attempt")]
    JobDropped,
    /// A work queue's job was requeued or dropped at its last attempt.
    #[error("the job has had all the attempts that queue.max.attempts allows")]
    OutOfAttempts,
    /// A share group's member no longer has the lock of a record, so its acknowledgement does not count.
    #[error("the record's lock has been lost, so it may be delivered again")]
    LockLost,
}

impl From<GroupError> for Error {
    fn from(error: GroupError) -> Self {
        ErrorKind::Group(error).into()
    }
}
