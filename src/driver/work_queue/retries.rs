//! What becomes of a job that is rejected or dropped: a copy in a topic, or another attempt from memory.
//!
//! A job leaves the window only once its copy is stored, so no failure here loses one.

use std::vec::Vec;
use std::{format, mem};

use super::intake::Intake;
use super::job::ATTEMPT_HEADER;
use super::window::{Entry, State, Target, Window};
use crate::config::Settings;
use crate::consumer::Acknowledgement;
use crate::driver::{Producer, clock, seed};
use crate::error::{Error, ErrorCode, ErrorKind, GroupError, ProduceError};
use crate::record::{ConsumedRecord, Header, Record};
use crate::time::{Backoff, Random};

/// What a job's topic gains to name the topic for those that are out of attempts.
pub(super) const FAILED_SUFFIX: &str = "-failed";
/// As long as a producer waits for a missing topic by default.
const DEFAULT_PAUSE_MS: u32 = 30_000;
const DEFAULT_ATTEMPTS: u32 = 10;
/// The default of the broker's `group.share.delivery.count.limit`, past which it would drop the job.
const DEFAULT_SHARE_ATTEMPTS: u32 = 5;
/// The list of headers keeps room for this many between copies.
const USUAL_HEADERS: usize = 32;

#[derive(Debug)]
pub(super) struct Retries {
    pub producer: Producer,
    /// A copy settles its job when its transaction commits, and not when it is stored.
    pub is_transactional: bool,
    max_attempts: u32,
    backoff: Backoff,
    random: Random,
    /// The time between attempts for a job that is out of them, and has nowhere to go.
    pause_ms: u32,
    /// Empty, and kept for its memory.
    headers: Vec<Header<'static>>,
}

impl Retries {
    pub fn new(producer: Producer, settings: &Settings) -> Self {
        let default_attempts =
            if settings.is_share_group() { DEFAULT_SHARE_ATTEMPTS } else { DEFAULT_ATTEMPTS };
        Self {
            producer,
            is_transactional: settings.transactional_id().is_some(),
            max_attempts: settings.queue_max_attempts.unwrap_or(default_attempts),
            backoff: settings.retry_backoff(),
            random: Random(seed()),
            pause_ms: settings.topic_wait_ms.unwrap_or(DEFAULT_PAUSE_MS),
            headers: Vec::new(),
        }
    }

    pub fn is_last(&self, attempt: u32) -> bool {
        self.max_attempts > 0 && attempt >= self.max_attempts
    }

    /// After an error the entry is as it was.
    pub fn requeue(&mut self, entry: &mut Entry, intake: &mut Intake) -> Result<(), Error> {
        if !self.is_last(entry.attempt) && intake.consumer.is_sharing() {
            entry.state = State::Released;
            return intake.acknowledge(&entry.content, Acknowledgement::Release);
        }
        if !self.is_last(entry.attempt) {
            let target = Target::OwnPartition(self.producer.topic(entry.content.topic())?);
            return self.send(entry, target);
        }
        let name = format!("{}{FAILED_SUFFIX}", entry.content.topic());
        let target = Target::Failed(self.producer.topic(&name)?, clock::instant() + self.pause_ms);
        self.send(entry, target)?;
        let error = entry.content.error(ErrorKind::Group(GroupError::OutOfAttempts));
        intake.raise(error.with_detail(format_args!("its copy goes to topic {name}")));
        Ok(())
    }

    /// After an error the entry is as it was.
    pub fn dead_letter(&mut self, entry: &mut Entry, topic: &str, intake: &Intake) -> Result<(), Error> {
        if intake.consumer.matches_pattern(topic) {
            return Err(entry.content.error(ErrorKind::InvalidArgument).with_detail(format_args!(
                "the queue's pattern matches the dead-letter topic {topic}, so the job would come back: \
                 end its name in {FAILED_SUFFIX}, or narrow the pattern"
            )));
        }
        let target = Target::DeadLetter(self.producer.topic(topic)?);
        self.send(entry, target)
    }

    /// Takes back dropped jobs, sends the copies that are due, and settles the jobs whose copies are stored.
    /// With `is_busy`, the producer has a request under way even if there is no copy.
    pub fn turn(&mut self, window: &mut Window, intake: &mut Intake, is_busy: bool) -> Result<(), Error> {
        for entry in window.entries_mut() {
            let sent = match entry.state {
                State::Out if entry.is_dropped() => self.take_dropped(entry, intake),
                State::CopyDue(target, at) if at <= clock::instant() => self.send(entry, target),
                _ => Ok(()),
            };
            if let Err(error) = sent {
                intake.raise(error);
                if entry.state != State::Released {
                    self.give_out_again(entry);
                }
            }
        }
        window.retain(|entry| entry.state != State::Released);
        if !(is_busy || window.has_copies()) && self.producer.watch().timeout_ms != Some(0) {
            return Ok(());
        }
        self.producer.poll_io(0)?;
        while let Some(report) = self.producer.next_report() {
            let Some(index) = window.find(report.token) else { continue };
            match report.outcome.failure() {
                None if self.is_transactional => {}
                None => intake
                    .settle(window, index, Acknowledgement::Reject)
                    .unwrap_or_else(|error| intake.raise(error)),
                #[cfg(feature = "transactions")]
                Some(failure) if matches!(failure.kind, ErrorKind::Transaction(_)) => {}
                Some(failure) => self.take_failure(&mut window.entries_mut()[index], failure.kind, intake)?,
            }
        }
        Ok(())
    }

    fn take_dropped(&mut self, entry: &mut Entry, intake: &mut Intake) -> Result<(), Error> {
        intake.raise(entry.content.error(ErrorKind::Group(GroupError::JobDropped)));
        if self.is_last(entry.attempt) || intake.consumer.is_sharing() {
            return self.requeue(entry, intake);
        }
        self.give_out_again(entry);
        Ok(())
    }

    pub fn give_out_again(&mut self, entry: &mut Entry) {
        let backoff_ms = self.backoff.after_failure(&mut entry.failures, &mut self.random);
        let wait_ms = if self.is_last(entry.attempt) { backoff_ms.max(self.pause_ms) } else { backoff_ms };
        entry.state = State::Returned(clock::instant() + wait_ms);
    }

    pub fn take_failure(
        &mut self,
        entry: &mut Entry,
        cause: ErrorKind,
        intake: &mut Intake,
    ) -> Result<(), Error> {
        let State::CopyQueued(target) = entry.state else { return Ok(()) };
        let now = clock::instant();
        let is_news = entry.last_failure.replace(cause) != Some(cause);
        let sequel = match target {
            // Waiting for a topic that nobody has asked for would hold the commit back for good.
            Target::Failed(_, until) if now >= until => {
                let own = Target::OwnPartition(self.producer.topic(entry.content.topic())?);
                entry.state = State::CopyDue(own, now);
                "so the job is requeued once more"
            }
            Target::OwnPartition(_) | Target::DeadLetter(_) if is_about_record(cause) => {
                self.give_out_again(entry);
                "so the job is given out again"
            }
            _ => {
                let wait_ms = self.backoff.after_failure(&mut entry.failures, &mut self.random);
                entry.state = State::CopyDue(target, now + wait_ms);
                if !is_news {
                    return Ok(());
                }
                "and the commit waits while it is sent again"
            }
        };
        let topic = self.producer.topic_name(target.topic()).unwrap_or_default();
        let detail = format_args!("the job's copy was not stored in topic {topic}, {sequel}");
        intake.raise(entry.content.error(cause).with_detail(detail));
        Ok(())
    }

    /// Gives the producer the job's copy, or notes that this must wait for room.
    pub fn send(&mut self, entry: &mut Entry, target: Target) -> Result<(), Error> {
        let ConsumedRecord { key, value, headers: own, .. } = entry.content.record();
        let mut record = Record { key, value, token: entry.serial, ..Record::to(target.topic()) };
        let count: heapless::String<10> =
            heapless::format!("{}", entry.attempt.saturating_add(1)).unwrap_or_default();
        let mut headers: Vec<Header<'_>> = mem::take(&mut self.headers);
        // A dead letter loses the count, so that it starts afresh wherever it is replayed.
        headers.extend(own.iter().filter(|header| header.name != ATTEMPT_HEADER.as_bytes()));
        if let Target::OwnPartition(_) = target {
            headers.push(Header::new(ATTEMPT_HEADER, count.as_str()));
            record.partition = Some(entry.content.partition());
        }
        let produced = self.producer.produce(record.headers(&headers));
        // Collecting in place keeps the memory, and ends the borrow of the record.
        self.headers = headers.into_iter().map_while(|_| None).collect();
        self.headers.shrink_to(USUAL_HEADERS);
        entry.state = match produced {
            Ok(()) => State::CopyQueued(target),
            #[cfg(feature = "transactions")]
            Err(ProduceError::NoTransaction | ProduceError::TransactionFailed) => State::CopyHeld(target),
            Err(ProduceError::QueueFull) => State::CopyDue(target, clock::instant() + self.backoff.first_ms),
            Err(error) => {
                let error = entry.content.error(ErrorKind::Produce(error));
                return Err(error.with_detail("the job cannot be copied, so it stays unsettled"));
            }
        };
        Ok(())
    }
}

/// Whether the topic would refuse the same copy again, while it takes others.
fn is_about_record(cause: ErrorKind) -> bool {
    matches!(
        cause,
        ErrorKind::Broker(
            ErrorCode::MESSAGE_TOO_LARGE
                | ErrorCode::RECORD_LIST_TOO_LARGE
                | ErrorCode::INVALID_RECORD
                | ErrorCode::CORRUPT_MESSAGE
        )
    )
}
