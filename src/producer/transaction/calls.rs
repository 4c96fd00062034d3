//! The application's calls. None does I/O.

use super::{Epoch, GroupMetadata, Phase, Progress, Transaction};
use crate::config::invalid;
use crate::error::{Error, ErrorKind, TransactionError};
use crate::producer::Producer;
use crate::wire::requests::Query;

impl Producer {
    /// Starts to take over the `transactional.id`. That fences any other producer with it, and aborts what was
    /// left open. [`take_transaction_result`](Self::take_transaction_result) says when it is done.
    ///
    /// The first transaction does this by itself. Call it before reading offsets that an earlier run may still
    /// commit, or to take the id back after a fatal error.
    pub fn start_init_transactions(&mut self) -> Result<(), Error> {
        self.own_transaction().map(Transaction::start_init)
    }

    /// Opens a transaction. The records that are produced from now on are committed or aborted together.
    pub fn begin_transaction(&mut self) -> Result<(), Error> {
        self.own_transaction()?.begin()
    }

    /// Has the open transaction commit `offset`, that of the next record to process, for a partition of a group.
    ///
    /// All of a transaction's offsets are one group's. After an error, the transaction must be aborted.
    pub fn send_offset(
        &mut self,
        group: GroupMetadata<'_>,
        topic: &str,
        partition: i32,
        offset: i64,
        metadata: &str,
    ) -> Result<(), Error> {
        let query = Query { partition, leader_epoch: -1, value: offset };
        self.own_transaction()?.add_offset(Ok(group), topic, query, metadata)
    }

    /// The same for a consumer's batch. `group` is an error if the consumer may not commit it.
    pub(crate) fn send_batch_offset(
        &mut self,
        group: Result<GroupMetadata<'_>, Error>,
        topic: &str,
        query: Query,
    ) -> Result<(), Error> {
        self.own_transaction()?.add_offset(group, topic, query, "")
    }

    /// Starts to commit: what is queued is sent without lingering, and then the transaction ends.
    ///
    /// It fails, now or in its result, if a record or an offset has. While a commit is under way, or its result has
    /// not been taken, this changes nothing.
    pub fn start_commit(&mut self) -> Result<(), Error> {
        self.own_transaction()?.start_commit()?;
        self.end_linger();
        Ok(())
    }

    /// Starts to abort: what is queued fails, and no `read_committed` consumer sees what was stored.
    ///
    /// It fails once a commit may have reached the coordinator. With no transaction open, its result is a success.
    pub fn start_abort(&mut self) -> Result<(), Error> {
        self.own_transaction()?.start_abort()
    }

    /// Takes the result of a takeover, a commit or an abort, once that has ended.
    ///
    /// After an error that [is abortable](Error::is_abortable), abort. Any other lasts until the next takeover.
    pub fn take_transaction_result(&mut self) -> Option<Result<(), Error>> {
        let transaction = self.transaction.as_mut().filter(|_| !self.settings.has_spool)?;
        transaction.result.take().map(|(_, result)| result)
    }

    /// Whether a transaction has begun and not ended.
    pub fn is_in_transaction(&self) -> bool {
        let phase = self.transaction.as_ref().map(|transaction| transaction.phase);
        matches!(phase, Some(Phase::Open | Phase::Committing | Phase::Aborting))
    }

    /// Whether a commit has been started and has not ended.
    #[cfg(feature = "std")]
    pub(crate) fn is_committing(&self) -> bool {
        self.transaction.as_ref().is_some_and(|transaction| transaction.phase == Phase::Committing)
    }

    /// The transaction, unless a spool runs it.
    fn own_transaction(&mut self) -> Result<&mut Transaction, Error> {
        if self.settings.has_spool {
            return Err(invalid("a producer with a spool runs its own transactions"));
        }
        self.cluster.wake();
        self.transaction.as_deref_mut().ok_or_else(|| invalid("this needs transactional.id"))
    }
}

fn out_of_order(why: &str) -> Error {
    Error::from(TransactionError::OutOfOrder).with_detail(why)
}

impl Transaction {
    /// Whether `phase` is under way, or its result is waiting. A call that timed out can so be made again.
    fn is_at(&self, phase: Phase) -> bool {
        self.phase == phase || self.result.as_ref().is_some_and(|(ended, _)| *ended == phase)
    }

    pub(super) fn enter(&mut self, phase: Phase) {
        self.phase = phase;
        self.result = None;
    }

    pub(super) fn start_init(&mut self) {
        if self.is_at(Phase::Initializing) {
            return;
        }
        self.enter(Phase::Initializing);
        self.fatal = None;
        self.progress = Progress::default();
        self.epoch = Epoch::Missing;
        if let Some(in_flight) = &mut self.in_flight {
            in_flight.is_superseded = true;
        }
    }

    pub(super) fn begin(&mut self) -> Result<(), Error> {
        self.check()?;
        if self.phase != Phase::Idle {
            return Err(out_of_order("the last transaction, or the takeover, has not ended"));
        }
        self.enter(Phase::Open);
        self.offsets.clear();
        Ok(())
    }

    pub(super) fn add_offset(
        &mut self,
        group: Result<GroupMetadata<'_>, Error>,
        topic: &str,
        query: Query,
        metadata: &str,
    ) -> Result<(), Error> {
        self.check()?;
        if self.phase != Phase::Open {
            return Err(out_of_order("no transaction is open"));
        }
        let added = group.and_then(|group| {
            if query.partition < 0 || query.value < 0 {
                return Err(Error::from(ErrorKind::InvalidArgument)
                    .with_detail("the partition or the offset is negative"));
            }
            self.keep_offset(group, topic, query, metadata)
        });
        // The records that were made from this input must not be committed without it.
        added.inspect_err(|error| self.fail(error.clone()))
    }

    pub(super) fn keep_offset(
        &mut self,
        GroupMetadata(member): GroupMetadata<'_>,
        topic: &str,
        query: Query,
        metadata: &str,
    ) -> Result<(), Error> {
        if member.group != self.offsets.member().group {
            self.group_coordinator.forget();
        }
        self.offsets.add(member, topic, query, metadata)
    }

    pub(super) fn start_commit(&mut self) -> Result<(), Error> {
        if self.is_at(Phase::Committing) {
            return Ok(());
        }
        self.check()?;
        if self.phase != Phase::Open {
            return Err(out_of_order("no transaction is open"));
        }
        self.enter(Phase::Committing);
        Ok(())
    }

    pub(super) fn start_abort(&mut self) -> Result<(), Error> {
        if self.is_at(Phase::Aborting) {
            return Ok(());
        }
        self.fatal.clone().map_or(Ok(()), Err)?;
        let has_committed = matches!(self.result, Some((Phase::Committing, Ok(()))));
        if self.progress.may_be_committed || has_committed {
            return Err(out_of_order("the commit has been sent: commit again to learn its result"));
        }
        if self.phase == Phase::Initializing {
            return Err(out_of_order("the takeover has not ended"));
        }
        self.enter(Phase::Aborting);
        Ok(())
    }
}
