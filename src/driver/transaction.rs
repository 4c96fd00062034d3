//! The producer's calls that wait for a transaction.

use super::{Producer, Timeout, clock};
use crate::consumer::{Batch, Consumer};
use crate::error::{Error, TransactionError};
use crate::producer::{GroupMetadata, Report};

impl Producer {
    /// Takes over the `transactional.id`, and waits. That fences any other producer with it, and aborts what an
    /// earlier run left open. Reports that come meanwhile are kept.
    ///
    /// The first transaction does this by itself. Call it before reading offsets that an earlier run may still
    /// commit, or to take the id back after a fatal error.
    pub fn init_transactions(&mut self, timeout_ms: u32) -> Result<(), Error> {
        self.core.start_init_transactions()?;
        self.await_transaction(timeout_ms, |_| {})
    }

    /// Has the open transaction commit a batch as processed. It does no I/O.
    ///
    /// See the [core's](crate::core::Producer::send_offsets).
    pub fn send_offsets(&mut self, consumer: &Consumer, batch: &Batch) -> Result<(), Error> {
        self.core.send_offsets(consumer, batch)
    }

    /// Has the open transaction commit one offset. It does no I/O.
    ///
    /// See the [core's](crate::core::Producer::send_offset).
    pub fn send_offset(
        &mut self,
        group: GroupMetadata<'_>,
        topic: &str,
        partition: i32,
        offset: i64,
        metadata: &str,
    ) -> Result<(), Error> {
        self.core.send_offset(group, topic, partition, offset, metadata)
    }

    /// Sends what is queued, gives each report to `on_report`, and commits.
    ///
    /// After a timeout or a wake the commit goes on, and calling this again waits for it. After an error that
    /// [is abortable](Error::is_abortable), abort. Any other lasts until `init_transactions`.
    pub fn commit_transaction(
        &mut self,
        timeout_ms: u32,
        mut on_report: impl FnMut(Report<'_>),
    ) -> Result<(), Error> {
        self.core.start_commit()?;
        self.await_transaction(timeout_ms, |producer| _ = producer.take_reports(&mut on_report))
    }

    /// Fails what is queued, gives each report to `on_report`, and aborts.
    ///
    /// After a timeout or a wake the abort goes on, and calling this again waits for it.
    pub fn abort_transaction(
        &mut self,
        timeout_ms: u32,
        mut on_report: impl FnMut(Report<'_>),
    ) -> Result<(), Error> {
        self.core.start_abort()?;
        self.await_transaction(timeout_ms, |producer| _ = producer.take_reports(&mut on_report))
    }

    /// What `close` does in place of a flush.
    pub(super) fn flush_last(
        &mut self,
        timeout_ms: u32,
        on_report: impl FnMut(Report<'_>),
    ) -> Result<(), Error> {
        #[cfg(feature = "spool")]
        if self.spool.as_ref().is_some_and(|spool| spool.has_transactions()) {
            return self.close_spooled(timeout_ms, on_report);
        }
        match self.core.is_in_transaction() {
            true => self.close_transaction(timeout_ms, on_report),
            false => self.flush(timeout_ms, on_report),
        }
    }

    /// Sends what it can, and keeps a fifth of the time for ending the spool's last transaction.
    #[cfg(feature = "spool")]
    fn close_spooled(&mut self, timeout_ms: u32, mut on_report: impl FnMut(Report<'_>)) -> Result<(), Error> {
        let mut timeout = Timeout::after(timeout_ms);
        let flushed = self.flush(timeout_ms - timeout_ms / 5, &mut on_report);
        self.spool.iter_mut().for_each(|spool| spool.stop_transactions(&mut self.core));
        timeout.now = clock::instant();
        while self.spool.as_ref().is_some_and(|spool| spool.is_in_transaction())
            && !(timeout.has_passed() || self.core.is_halted() || self.driver.take_wake())
        {
            self.turn(&mut timeout)?;
            self.take_reports(&mut on_report);
        }
        flushed
    }

    /// Finishes a commit that is under way, and aborts any other transaction, which would hold consumers back.
    fn close_transaction(
        &mut self,
        timeout_ms: u32,
        mut on_report: impl FnMut(Report<'_>),
    ) -> Result<(), Error> {
        let until = Timeout::after(timeout_ms).until;
        let ended = match self.core.is_committing() {
            true => self.commit_transaction(timeout_ms, &mut on_report),
            false => Err(Error::from(TransactionError::Aborted)
                .with_detail("it was open when the producer was closed")),
        };
        if ended.as_ref().is_err_and(Error::is_abortable) {
            // If this fails, the coordinator aborts it after transaction.timeout.ms.
            _ = self.abort_transaction(until.millis_since(clock::instant()) as u32, on_report);
        }
        ended
    }

    fn await_transaction(
        &mut self,
        timeout_ms: u32,
        mut after_turn: impl FnMut(&mut Self),
    ) -> Result<(), Error> {
        let mut timeout = Timeout::after(timeout_ms);
        let mut result = self.core.take_transaction_result();
        loop {
            after_turn(self);
            if let Some(result) = result {
                return result;
            }
            self.turn(&mut timeout)?;
            result = self.core.take_transaction_result();
            if result.is_none() {
                let core = &mut self.core;
                self.driver
                    .check(timeout, || core.obstacle().unwrap_or_else(|| core.cluster().obstacle()))?;
            }
        }
    }
}
