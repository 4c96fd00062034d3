//! A topic used as a work queue.

use std::vec::Vec;

use super::{Consumer, Producer, Timeout, Waker, Watch, clock, wait};
use crate::config::{Acks, Config, Settings};
use crate::consumer::{self, Batch, Bookmark, Offset, RebalanceKind};
use crate::error::{Error, ErrorKind, GroupError, ProduceError};
use crate::record::{ConsumedRecord, Record, Topic};
use crate::status::Event;

/// Hands out a group's records one at a time, and commits each once it and all before it are settled.
///
/// ```no_run
/// use pollka::{Config, Rejection, WorkQueue};
///
/// let mut queue = WorkQueue::new(Config::new("broker:9092").group_id("workers"), &["jobs"])?;
/// while let Some(mut job) = queue.receive(30_000)? {
///     match job.record().value {
///         Some(b"resize") => queue.acknowledge(&mut job)?,
///         _ => queue.reject(&mut job, Rejection::DeadLetter("jobs-failed"))?,
///     }
/// }
/// queue.close(10_000)?;
/// # Ok::<(), pollka::Error>(())
/// ```
///
/// A job that is never settled is given out again after a restart or a rebalance, and so are the later
/// jobs of its partition.
#[derive(Debug)]
pub struct WorkQueue {
    consumer: Consumer,
    /// Stores the copies of rejected jobs.
    producer: Producer,
    jobs: Jobs,
}

/// One record of a [`WorkQueue`]. It can go to another thread, and comes back to be settled.
#[derive(Debug)]
pub struct Job {
    batch: Batch,
    at: Bookmark,
    serial: u64,
    is_settled: bool,
}

/// What becomes of a rejected [`Job`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rejection<'a> {
    /// It is passed over.
    Discard,
    /// A copy goes to the end of its partition.
    Requeue,
    /// A copy goes to this topic.
    DeadLetter(&'a str),
}

#[derive(Debug)]
struct Jobs {
    /// The batch that is being handed out, from its next record on.
    current: Option<Job>,
    /// Each holds its batch, so that no automatic commit can pass it either.
    unsettled: Vec<(Job, Forward)>,
    next_serial: u64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Forward {
    None,
    Wanted(Topic, Option<i32>),
    Queued,
}

impl Job {
    /// The topic's name.
    pub fn topic(&self) -> &str {
        self.batch.topic()
    }

    /// The partition.
    pub fn partition(&self) -> i32 {
        self.batch.partition()
    }

    /// The record.
    pub fn record(&self) -> ConsumedRecord<'_> {
        self.batch.record_at(self.at).0
    }

    fn share(&self, serial: u64) -> Self {
        Self { batch: self.batch.share(), at: self.at, serial, is_settled: false }
    }
}

impl WorkQueue {
    /// Joins the group `group.id` for `topics`. It does not connect.
    ///
    /// The queue does its own committing, whatever `enable.auto.commit` says, and uses no spool. A third
    /// of a budget that is set goes to the copies of rejected jobs, and is not resident until there are some.
    pub fn new(config: Config, topics: &[impl AsRef<str>]) -> Result<Self, Error> {
        let mut reading = config.clone().auto_commit(true).partition_eof(false);
        // A copy that expired or was not acknowledged would be a job lost.
        let mut writing = config.lazy_memory(true).acks(Acks::All).delivery_timeout_ms(0);
        // A spool would report an earlier run's copies, whose tokens would settle this run's jobs.
        let Settings {
            spool_directory,
            spool_max_bytes,
            spool_overflow,
            spool_sync_ms,
            spool_sync_bytes,
            ..
        } = &mut writing.settings;
        (*spool_directory, *spool_max_bytes, *spool_overflow, *spool_sync_ms, *spool_sync_bytes) =
            Default::default();
        if let Some(budget_bytes) = reading.settings.memory {
            (reading, writing) =
                (reading.memory(budget_bytes - budget_bytes / 3), writing.memory(budget_bytes / 3));
        }
        let unsettled = Vec::with_capacity(reading.settings.queue_window() as usize);
        let whole = |error: Error| match error.kind() {
            ErrorKind::BudgetTooSmall { needed_bytes } => {
                ErrorKind::BudgetTooSmall { needed_bytes: needed_bytes.saturating_mul(3) }.into()
            }
            _ => error,
        };
        let (producer, mut consumer) =
            (Producer::new(writing).map_err(whole)?, Consumer::new(reading).map_err(whole)?);
        consumer.subscribe(topics)?;
        Ok(Self { consumer, producer, jobs: Jobs { current: None, unsettled, next_serial: 0 } })
    }

    /// Does I/O until there is a job, and returns it.
    ///
    /// It returns `None` when `timeout_ms` has passed, a [`Waker`] was woken or a signal arrived. While
    /// the queue [`is_full`](Self::is_full) it fails with [`GroupError::WindowFull`].
    pub fn receive(&mut self, timeout_ms: u32) -> Result<Option<Job>, Error> {
        self.run(timeout_ms, true)
    }

    /// Does I/O for `timeout_ms` and hands out nothing. A job that takes longer than a few seconds calls
    /// this now and then, to keep the worker in its group.
    pub fn keep_alive(&mut self, timeout_ms: u32) -> Result<(), Error> {
        self.run(timeout_ms, false).map(drop)
    }

    /// Whether `queue.window` jobs are unsettled.
    pub fn is_full(&self) -> bool {
        self.jobs.unsettled.len() == self.jobs.unsettled.capacity()
    }

    /// Settles a job as done. It does no I/O: the commit goes out with the next call that does.
    ///
    /// Settling a job again changes nothing. If its partition has gone to another worker, this fails
    /// with [`GroupError::PartitionsLost`], and that worker gets the job too.
    pub fn acknowledge(&mut self, job: &mut Job) -> Result<(), Error> {
        self.reject(job, Rejection::Discard)
    }

    /// Settles a job as failed. One that is copied is committed only once its copy is stored.
    pub fn reject(&mut self, job: &mut Job, rejection: Rejection<'_>) -> Result<(), Error> {
        if job.is_settled {
            return Ok(());
        }
        let index = self
            .jobs
            .find(job.serial)
            .filter(|&index| self.jobs.unsettled[index].0.batch.is_same(&job.batch));
        let lost =
            || Error::from(GroupError::PartitionsLost).in_partition(&job.topic().into(), job.partition());
        let index = index.filter(|_| self.consumer.owns(&job.batch)).ok_or_else(lost)?;
        let copy = match rejection {
            Rejection::Discard => Forward::None,
            Rejection::Requeue => Forward::Wanted(self.producer.topic(job.topic())?, Some(job.partition())),
            Rejection::DeadLetter(topic) => Forward::Wanted(self.producer.topic(topic)?, None),
        };
        match copy {
            Forward::None => self.jobs.settle(index, &mut self.consumer),
            _ => self.jobs.unsettled[index].1 = copy,
        }
        let queued = self.queue_copies();
        // One whose copy can never be made stays open, to be settled in another way.
        job.is_settled =
            self.jobs.find(job.serial).is_none_or(|index| self.jobs.unsettled[index].1 != Forward::None);
        queued
    }

    /// Stores the copies, commits what is settled, and leaves the group, all within `timeout_ms`.
    pub fn close(mut self, timeout_ms: u32) -> Result<(), Error> {
        let timeout = Timeout::after(timeout_ms);
        let left_ms = || timeout.until.millis_since(clock::instant()).min(timeout_ms.into()) as u32;
        let mut copied = Ok(());
        while copied.is_ok() && self.jobs.has_copies() {
            // Half of the time is kept for the commit.
            copied = match left_ms().checked_sub(timeout_ms / 2 + 1) {
                Some(wait_ms) => self.wait_for_work(wait_ms, false).and_then(|_| self.exchange()),
                None => Err(self.producer.obstacle().unwrap_or(ErrorKind::NoAnswer.into()).after_timeout()),
            };
        }
        self.jobs.put_back(&mut self.consumer);
        copied.and(self.consumer.close(left_ms()))
    }

    /// Takes the oldest event of the queue's consumer or producer.
    pub fn next_event(&mut self) -> Option<Event> {
        self.consumer.next_event().or_else(|| self.producer.next_event())
    }

    /// The consumer inside, for its assignment, lag and counters.
    pub fn consumer(&self) -> &Consumer {
        &self.consumer
    }

    /// What another loop must wait for on this queue's behalf, before it calls `receive(0)`, or
    /// `keep_alive(0)` while the queue is full.
    pub fn watch(&self) -> [Watch<'_>; 2] {
        let reading = match (self.is_full(), &self.jobs.current) {
            (true, _) => self.consumer.watch_io(),
            (false, Some(_)) => Watch { timeout_ms: Some(0), ..self.consumer.watch_io() },
            (false, None) => self.consumer.watch(),
        };
        [reading, self.producer.watch()]
    }

    /// A handle that ends this queue's waits from another thread or a signal handler.
    pub fn waker(&self) -> Waker {
        self.consumer.waker()
    }

    /// Gives the OAUTHBEARER token to log in with from now on. The consumer's `needs_oauth_token` says when.
    #[cfg(feature = "sasl")]
    pub fn set_oauth_token(&mut self, token: &str, lifetime_ms: u64) -> Result<(), Error> {
        self.consumer
            .set_oauth_token(token, lifetime_ms)
            .and(self.producer.set_oauth_token(token, lifetime_ms))
    }

    fn run(&mut self, timeout_ms: u32, wants_job: bool) -> Result<Option<Job>, Error> {
        let mut timeout = Timeout::after(timeout_ms);
        loop {
            self.exchange()?;
            // A worker in the middle of a long job gives up no partitions: the group waits for it.
            if wants_job {
                self.consumer.finish_rebalance()?;
            }
            let has_room = !self.is_full();
            if wants_job
                && has_room
                && let Some(job) = self.jobs.next(&mut self.consumer)?
            {
                return Ok(Some(job));
            }
            // A copy that is on its way will make room.
            if wants_job && !has_room && !self.jobs.has_copies() {
                return Err(GroupError::WindowFull.into());
            }
            timeout.now = clock::instant();
            if self.consumer.is_over(timeout) {
                return Ok(None);
            }
            let wait_ms = timeout.until.millis_since(timeout.now).min(timeout_ms.into()) as u32;
            let is_ready = self.wait_for_work(wait_ms, wants_job && has_room)?;
            timeout.is_signalled = !is_ready && clock::instant() < timeout.now + wait_ms;
        }
    }

    /// False if the wait ended with nothing ready.
    fn wait_for_work(&self, timeout_ms: u32, wants_batch: bool) -> Result<bool, Error> {
        let reading = if wants_batch { self.consumer.watch() } else { self.consumer.watch_io() };
        Ok(wait([Some(reading), self.jobs.has_copies().then(|| self.producer.watch())], timeout_ms)?
            .contains(&true))
    }

    /// One turn of both clients, with no wait.
    fn exchange(&mut self) -> Result<(), Error> {
        let copied = self.store_copies();
        self.consumer.turn(None, &mut Timeout::after(0))?;
        while let Some(rebalance) = self.consumer.next_rebalance() {
            let is_current =
                |job: &Job| rebalance.partitions().any(|given| given == (job.topic(), job.partition()));
            if rebalance.kind() != RebalanceKind::Assigned
                && self.jobs.current.as_ref().is_some_and(is_current)
            {
                self.jobs.put_back(&mut self.consumer);
            }
        }
        self.jobs.unsettled.retain(|(job, _)| self.consumer.owns(&job.batch));
        copied
    }

    fn store_copies(&mut self) -> Result<(), Error> {
        if !self.jobs.has_copies() && self.producer.watch().timeout_ms != Some(0) {
            return Ok(());
        }
        let mut result = self.queue_copies();
        self.producer.poll(0, |report| {
            let Some(index) = self.jobs.find(report.token) else { return };
            let Some(failure) = report.outcome.failure() else {
                return self.jobs.settle(index, &mut self.consumer);
            };
            result = Err(self.jobs.fail_copy(index, failure.kind));
        })?;
        result
    }

    fn queue_copies(&mut self) -> Result<(), Error> {
        for index in 0..self.jobs.unsettled.len() {
            let (job, copy) = &mut self.jobs.unsettled[index];
            let Forward::Wanted(topic, partition) = *copy else { continue };
            let ConsumedRecord { key, value, headers, .. } = job.record();
            let record = Record { partition, key, value, headers, token: job.serial, ..Record::to(topic) };
            match self.producer.produce(record) {
                Ok(()) => *copy = Forward::Queued,
                Err(ProduceError::QueueFull) => break,
                Err(error) => return Err(self.jobs.fail_copy(index, ErrorKind::Produce(error))),
            }
        }
        Ok(())
    }
}

impl Jobs {
    fn find(&self, serial: u64) -> Option<usize> {
        self.unsettled.binary_search_by_key(&serial, |(job, _)| job.serial).ok()
    }

    fn has_copies(&self) -> bool {
        self.unsettled.iter().any(|(_, copy)| *copy != Forward::None)
    }

    fn next(&mut self, consumer: &mut consumer::Consumer) -> Result<Option<Job>, Error> {
        let first = |batch| Job { batch, at: Bookmark::default(), serial: 0, is_settled: false };
        let Some(mut current) = self
            .current
            .take()
            .map_or_else(|| Ok::<_, Error>(consumer.next_batch()?.map(first)), |job| Ok(Some(job)))?
        else {
            return Ok(None);
        };
        self.next_serial += 1;
        self.unsettled.push((current.share(self.next_serial), Forward::None));
        let job = current.share(self.next_serial);
        if let Some(next) = current.batch.record_at(current.at).1 {
            current.at = next;
            self.current = Some(current);
        }
        Ok(Some(job))
    }

    /// Forgets a job, and commits up to its partition's oldest that is unsettled or yet to be handed out.
    fn settle(&mut self, index: usize, consumer: &mut consumer::Consumer) {
        let (settled, _) = self.unsettled.remove(index);
        let (topic, partition) = (settled.topic(), settled.partition());
        let mut others = self.unsettled.iter().map(|(job, _)| job).chain(&self.current);
        let oldest = others
            .find(|job| (job.partition(), job.topic()) == (partition, topic))
            .map(|job| job.record().offset);
        if let Some(offset) =
            oldest.or_else(|| consumer.position(topic, partition)).filter(|_| consumer.owns(&settled.batch))
        {
            _ = consumer.request_commit_of(topic, partition, offset);
        }
    }

    /// A job whose copy cannot be stored stays unsettled, so that it is given out again.
    fn fail_copy(&mut self, index: usize, kind: ErrorKind) -> Error {
        let (job, copy) = &mut self.unsettled[index];
        *copy = Forward::None;
        let error = Error::from(kind).in_partition(&job.topic().into(), job.partition());
        error
            .at_offset(Some(job.record().offset))
            .with_detail("the job's copy was not stored, so it is not committed")
    }

    /// Returns the records that have not been handed out, so that no commit covers them.
    fn put_back(&mut self, consumer: &mut consumer::Consumer) {
        if let Some(job) = self.current.take().filter(|job| consumer.owns(&job.batch)) {
            _ = consumer.seek(job.topic(), job.partition(), Offset::At(job.record().offset));
        }
    }
}
