//! What a spool needs to run the producer's transactions. It keeps its position as offsets of the group that has
//! the transactional id for its name.

use super::{GroupMetadata, Phase, Transaction};
use crate::error::{Error, ErrorCode, ErrorKind, TransactionError};
use crate::producer::Producer;
use crate::wire::requests::{Member, Query};

/// Why a spool's transaction cannot go on.
pub(crate) struct Setback {
    pub cause: Error,
    pub may_be_committed: bool,
    pub has_timed_out: bool,
}

impl Producer {
    fn with_transaction<T: Default>(&mut self, act: impl FnOnce(&mut Transaction) -> T) -> T {
        self.cluster.wake();
        self.transaction.as_deref_mut().map(act).unwrap_or_default()
    }

    /// Starts to take the id over, which aborts what is open. Transactions may then last for `timeout_ms`.
    pub(crate) fn take_over(&mut self, timeout_ms: u32) {
        self.with_transaction(|transaction| {
            transaction.timeout_ms = timeout_ms;
            transaction.result = None;
            transaction.start_init();
        });
    }

    pub(crate) fn begin_spooled(&mut self) {
        self.with_transaction(|transaction| {
            transaction.begin().unwrap_or_else(|error| transaction.fatal = Some(error))
        });
    }

    /// Names a topic whose position is to be committed, or fetched.
    pub(crate) fn add_position(&mut self, topic: &str, number: u64, text: &str) {
        self.with_transaction(|transaction| {
            let query = Query { partition: 0, leader_epoch: -1, value: number as i64 };
            let group = Member { group: &transaction.id, ..GroupMetadata::new("").0 };
            if let Err(error) = transaction.offsets.add(group, topic, query, text) {
                transaction.fail(error);
            }
        });
    }

    pub(crate) fn commit_spooled(&mut self) {
        // A failure shows as a setback.
        self.with_transaction(|transaction| drop(transaction.start_commit()));
        self.end_linger();
    }

    pub(crate) fn fail_spooled(&mut self) {
        self.with_transaction(|transaction| transaction.fail(ErrorKind::Purged.into()));
    }

    /// Starts to fetch the positions that are added before the next turn.
    pub(crate) fn fetch_positions(&mut self) {
        self.with_transaction(|transaction| {
            transaction.offsets.clear();
            transaction.enter(Phase::Fetching);
        });
    }

    /// What that has found, if it was for `topic`.
    pub(crate) fn fetched_position(&self, topic: &str) -> Option<Result<&str, ErrorCode>> {
        self.transaction.as_ref()?.offsets.fetched(topic)
    }

    /// Whether the takeover, the fetch or the commit has ended.
    pub(crate) fn is_transaction_idle(&self) -> bool {
        self.transaction.as_ref().is_some_and(|transaction| transaction.phase == Phase::Idle)
    }

    /// Why it has failed, if it has.
    pub(crate) fn setback(&self) -> Option<Setback> {
        let transaction = self.transaction.as_ref()?;
        Some(Setback {
            cause: transaction.fatal.as_ref().or(transaction.progress.failure.as_ref())?.clone(),
            may_be_committed: transaction.progress.may_be_committed,
            has_timed_out: transaction.has_timed_out(),
        })
    }

    /// Gives out the reports of a transaction that has ended. After an abort only those of records that were refused
    /// are left, and `on_record` gets the tokens of the others.
    pub(crate) fn release_reports(&mut self, is_committed: bool, on_record: &mut dyn FnMut(u64)) {
        let Some(mut list) = self.queue.uncommitted else { return };
        while let Some(id) = list.first() {
            list.remove(&mut self.queue.batches, id);
            self.queue.reports.insert(&mut self.queue.batches, id, None);
            let is_refused = self.failure_of(id).is_some_and(|failure| {
                !matches!(failure.kind, ErrorKind::Purged | ErrorKind::Transaction(TransactionError::Aborted))
            });
            if !is_committed && !is_refused {
                self.empty_batch(id, on_record);
                self.queue.free(id);
            }
        }
        self.queue.uncommitted = Some(list);
    }
}
