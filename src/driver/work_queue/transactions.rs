//! With a `transactional.id`, a rejected job's copy is committed together with the offset that passes the job.
//!
//! An offset passes every earlier job too, so a copy waits until those are settled or copied with it.

use super::intake::Intake;
use super::retries::Retries;
use super::window::{State, Target, Window};
use crate::config::Settings;
use crate::consumer::{Acknowledgement, Offset};
use crate::driver::{Producer, clock, seed};
use crate::error::{Error, ErrorKind, GroupError, TransactionError};
use crate::time::{Backoff, Instant, Random};

/// After a failure that may last, such as a missing ACL.
const MAX_BACKOFF_MS: u32 = 30_000;
/// A transaction may delay a job by one part in this many of the time that the last one took.
const HANDLER_PARTS: u64 = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// The id must be taken over.
    Unowned,
    /// Taking it over, or aborting.
    Preparing,
    Idle,
    Committing,
}

#[derive(Debug)]
pub(super) struct Transactions {
    stage: Stage,
    backoff: Backoff,
    random: Random,
    retry_at: Instant,
    failures: u8,
    turned_at: Instant,
    /// Only a new cause raises an event.
    last_failure: Option<Error>,
}

impl Transactions {
    /// It takes the id over at once, as the offsets that an earlier run left in a transaction keep the group waiting.
    pub fn start(producer: &mut Producer, settings: &Settings) -> Result<Option<Self>, Error> {
        if settings.transactional_id().is_none() {
            return Ok(None);
        }
        if settings.is_share_group() {
            let why = "group.protocol=share does not go with transactional.id: Kafka has no acknowledgements in transactions";
            return Err(crate::config::invalid(why));
        }
        producer.start_init_transactions()?;
        Ok(Some(Self {
            stage: Stage::Preparing,
            backoff: Backoff { max_ms: MAX_BACKOFF_MS, ..settings.retry_backoff() },
            random: Random(seed()),
            retry_at: Instant::PAST,
            failures: 0,
            turned_at: clock::instant(),
            last_failure: None,
        }))
    }

    pub fn is_busy(&self) -> bool {
        matches!(self.stage, Stage::Preparing | Stage::Committing)
    }

    /// Until when a `receive` that starts `now` puts a transaction before the next job. Each request would otherwise
    /// wait for a handler, and a slow one would outlast the transaction.
    pub fn precedes_jobs_until(&self, now: Instant) -> Instant {
        now + u32::try_from(now.millis_since(self.turned_at) / HANDLER_PARTS).unwrap_or(u32::MAX)
    }

    /// When a transaction that has failed is tried again.
    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        Some(self.retry_at).filter(|&at| at > now)
    }

    pub fn obstacle(&self) -> Option<Error> {
        self.last_failure.clone()
    }

    pub fn turn(&mut self, retries: &mut Retries, window: &mut Window, intake: &mut Intake) {
        match retries.producer.take_transaction_result() {
            Some(Ok(())) => self.take_success(window, intake),
            Some(Err(error)) => self.take_failure(error, retries, window, intake),
            None => {}
        }
        self.turned_at = clock::instant();
        if self.is_busy() || self.turned_at < self.retry_at || !window.has_copies() {
            return;
        }
        let started = match self.stage {
            Stage::Unowned => retries.producer.start_init_transactions().map(|()| Stage::Preparing),
            _ => commit(retries, window, intake),
        };
        match started {
            Ok(stage) => self.stage = stage,
            Err(error) => self.take_failure(error, retries, window, intake),
        }
    }

    fn take_success(&mut self, window: &mut Window, intake: &mut Intake) {
        if std::mem::replace(&mut self.stage, Stage::Idle) != Stage::Committing {
            return;
        }
        self.failures = 0;
        self.last_failure = None;
        // The oldest goes last, so that no plain commit is of an offset before the transaction's.
        while let Some(index) = window.entries().iter().rposition(|entry| entry.is_copy_queued()) {
            _ = intake.settle(window, index, Acknowledgement::Reject);
        }
    }

    fn take_failure(
        &mut self,
        error: Error,
        retries: &mut Retries,
        window: &mut Window,
        intake: &mut Intake,
    ) {
        let is_unknown = error.kind() == ErrorKind::Transaction(TransactionError::OutcomeUnknown);
        while let Some(entry) = window.entries_mut().iter_mut().find(|entry| entry.is_copy_queued()) {
            let State::CopyQueued(target) = entry.state else { break };
            let content = entry.content.clone();
            let (topic, partition) = (content.topic(), content.partition());
            // Only the group's offset can say whether the job is done, so the partition goes on from there.
            if is_unknown && intake.seek(topic, partition, Offset::Committed).is_ok() {
                window.retain(|entry| !entry.content.is_in(topic, partition));
                continue;
            }
            // Under version 1 a topic's refusal reaches the transaction, and no report.
            let is_refused = matches!(target, Target::Failed(..))
                && error.topic() == retries.producer.topic_name(target.topic());
            if !(is_refused && retries.take_failure(entry, error.kind(), intake).is_ok()) {
                entry.state = State::CopyHeld(target);
            }
        }
        // The group's offset cannot be read until a takeover has settled the outcome.
        let ended = if is_unknown {
            retries.producer.start_init_transactions()
        } else {
            retries.producer.start_abort()
        };
        self.stage = if ended.is_ok() { Stage::Preparing } else { Stage::Unowned };
        self.retry_at = clock::instant() + self.backoff.after_failure(&mut self.failures, &mut self.random);
        if self.last_failure.as_ref() != Some(&error) {
            intake.raise(error.clone().with_more_detail("the commit waits while the copies are sent again"));
            self.last_failure = Some(error);
        }
    }
}

/// Starts a transaction with every copy that can be committed now, if there is one.
fn commit(retries: &mut Retries, window: &mut Window, intake: &mut Intake) -> Result<Stage, Error> {
    for index in 0..window.entries().len() {
        let entry = &window.entries()[index];
        let State::CopyHeld(target) = entry.state else { continue };
        let (topic, partition) = (entry.content.topic(), entry.content.partition());
        // A plain commit that arrived after the transaction's would move the offset back.
        if !window.is_next(entry) || !intake.consumer.has_steady_offset(topic, partition) {
            continue;
        }
        if !retries.producer.is_in_transaction() {
            retries.producer.begin_transaction()?;
        }
        let entry = &mut window.entries_mut()[index];
        if let Err(error) = retries.send(entry, target) {
            intake.raise(error);
            retries.give_out_again(entry);
        }
    }
    if !retries.producer.is_in_transaction() {
        return Ok(Stage::Idle);
    }
    for entry in window.entries().iter().filter(|entry| entry.is_copy_queued()) {
        let (topic, partition) = (entry.content.topic(), entry.content.partition());
        let offset = intake.first_offset(window, topic, partition, |other| !other.is_copy_queued());
        let offset = offset.ok_or(GroupError::PartitionsLost)?;
        retries.producer.send_offset(intake.consumer.group_metadata()?, topic, partition, offset, "")?;
    }
    retries.producer.start_commit()?;
    Ok(Stage::Committing)
}
