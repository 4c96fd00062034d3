//! With a `transactional.id`, a rejected job's copy is committed together with the offset that passes the job.
//!
//! An offset passes every earlier job too, so a copy waits until those are settled or copied with it.

use super::intake::Intake;
use super::retries::Retries;
use super::window::{State, Window};
use crate::config::Settings;
use crate::consumer::{Acknowledgement, Offset};
use crate::driver::{Producer, clock, seed};
use crate::error::{Error, ErrorKind, TransactionError};
use crate::time::{Backoff, Instant, Random};

/// After a failure that may last, such as a missing ACL.
const MAX_BACKOFF_MS: u32 = 30_000;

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
            last_failure: None,
        }))
    }

    pub fn is_busy(&self) -> bool {
        matches!(self.stage, Stage::Preparing | Stage::Committing)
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
            Some(Err(error)) => self.take_failure(error, &mut retries.producer, window, intake),
            None => {}
        }
        if self.is_busy() || clock::instant() < self.retry_at || !window.has_copies() {
            return;
        }
        let started = match self.stage {
            Stage::Unowned => retries.producer.start_init_transactions().map(|()| Stage::Preparing),
            // A plain commit that arrived after the transaction's would move the offset back.
            _ if intake.consumer.is_committing() => return,
            _ => commit(retries, window, intake),
        };
        match started {
            Ok(stage) => self.stage = stage,
            Err(error) => self.take_failure(error, &mut retries.producer, window, intake),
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
        producer: &mut Producer,
        window: &mut Window,
        intake: &mut Intake,
    ) {
        let is_unknown = error.kind() == ErrorKind::Transaction(TransactionError::OutcomeUnknown);
        for entry in window.entries_mut() {
            let State::CopyQueued(target) = entry.state else { continue };
            entry.state = State::CopyHeld(target);
            // Only the group's offset can say whether the job is done, so the partition goes on from there.
            if is_unknown
                && intake.seek(entry.content.topic(), entry.content.partition(), Offset::Committed).is_ok()
            {
                entry.state = State::Released;
            }
        }
        window.retain(|entry| entry.state != State::Released);
        self.stage = if producer.start_abort().is_ok() { Stage::Preparing } else { Stage::Unowned };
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
        if !window.is_next(entry) {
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
        // While a seek is being looked up there is no position, and the job itself can still be passed.
        let offset = intake.first_offset(window, topic, partition, |other| !other.is_copy_queued());
        let offset = offset.unwrap_or(entry.content.offset() + 1);
        retries.producer.send_offset(intake.consumer.group_metadata()?, topic, partition, offset, "")?;
    }
    retries.producer.start_commit()?;
    Ok(Stage::Committing)
}
