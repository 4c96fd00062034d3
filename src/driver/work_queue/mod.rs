//! A topic used as a work queue.
//!
//! The `intake` moves each record to the `store`, and the `window` lists it until it is settled. The
//! application gets a `job`. One that is rejected or dropped goes to `retries`, which may use `transactions`.

mod intake;
mod job;
mod layout;
mod retries;
mod store;
#[cfg(feature = "transactions")]
mod transactions;
mod window;

use std::sync::Arc;

use self::intake::Intake;
pub use self::job::{Job, Rejection};
use self::layout::Parts;
use self::retries::{FAILED_SUFFIX, Retries};
use self::store::Store;
use self::window::{State, Window};
use super::{Consumer, Timeout, Waker, Watch, clock, wait};
use crate::config::Config;
use crate::consumer::{Acknowledgement, Offset};
use crate::error::{Error, ErrorKind, GroupError};
use crate::status::Event;
use crate::time::Instant;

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
/// jobs of its partition. With `group.protocol=share` the broker keeps each job's state instead, so only that job
/// comes again, and any number of workers can share a partition.
#[derive(Debug)]
pub struct WorkQueue {
    intake: Intake,
    store: Store,
    window: Window,
    retries: Retries,
    clock: clock::RecordClock,
    #[cfg(feature = "transactions")]
    transactions: Option<transactions::Transactions>,
}

impl WorkQueue {
    /// Joins the group `group.id` for `topics`. It does not connect.
    ///
    /// A name that starts with `^` is a pattern, as in `subscribe`. It never matches a name that ends in
    /// `-failed`, and [`reject`](Self::reject) refuses a dead-letter topic that it does match.
    ///
    /// The queue does its own committing, whatever `enable.auto.commit` says, and uses no spool. A tenth of
    /// a budget that is set holds the jobs' records. A third of the rest goes to the copies of rejected jobs,
    /// and is not resident until there are some.
    pub fn new(config: Config, topics: &[impl AsRef<str>]) -> Result<Self, Error> {
        let settings = &config.settings;
        settings.check()?;
        let Parts { mut consumer, producer, store } = layout::divide(&config)?;
        // Every `receive` does I/O, however many jobs of a batch are left.
        consumer.deliver_whole_batches();
        consumer.core.hand_out_singly();
        consumer.core.subscribe_excluding(topics, Some(FAILED_SUFFIX))?;
        #[cfg(feature = "transactions")]
        let mut producer = producer;
        Ok(Self {
            #[cfg(feature = "transactions")]
            transactions: transactions::Transactions::start(&mut producer, settings)?,
            intake: Intake::new(consumer, settings),
            store,
            clock: clock::RecordClock::default(),
            window: Window::new(settings.queue_window() as usize),
            retries: Retries::new(producer, settings),
        })
    }

    /// Does I/O until there is a job, and returns it.
    ///
    /// It returns `None` when `timeout_ms` has passed with no job to give, a [`Waker`] was woken or a signal
    /// arrived. At a limit it fails instead, with [`GroupError::WindowFull`] or [`GroupError::JobsFillBudget`]:
    /// at once, or after `timeout_ms` if a copy on its way may make room.
    pub fn receive(&mut self, timeout_ms: u32) -> Result<Option<Job>, Error> {
        let now = self.clock.now().instant;
        if self.intake.can_skip_turn(now) {
            self.store.reclaim();
            if let Some(job) = self.take_job(now)? {
                return Ok(Some(job));
            }
        }
        let mut timeout = Timeout::after(timeout_ms);
        #[cfg(feature = "transactions")]
        if let Some(until) = self.transactions.as_ref().map(|own| own.precedes_jobs_until(timeout.now)) {
            self.finish_transaction(Timeout { until: until.min(timeout.until), ..timeout })?;
        }
        loop {
            self.turn()?;
            if let Some(job) = self.take_job(timeout.now)? {
                return Ok(Some(job));
            }
            let limit = self.limit();
            timeout.now = clock::instant();
            if let Some(limit) = limit.filter(|_| self.window.is_all_out() || timeout.has_passed()) {
                return Err(match self.obstacle_to_copies() {
                    Some(cause) => {
                        Error::from(limit).with_detail(format_args!("copies are waiting: {cause}"))
                    }
                    None => limit.into(),
                });
            }
            if !self.sleep(&mut timeout, limit.is_none())? {
                return Ok(None);
            }
        }
    }

    /// Does I/O for `timeout_ms` and hands out nothing. A job that takes longer than a few seconds calls
    /// this now and then, to keep the worker in its group. A rebalance then waits for it. In a share group this
    /// renews the locks of the jobs in hand, and releases those that were acquired ahead.
    pub fn keep_alive(&mut self, timeout_ms: u32) -> Result<(), Error> {
        let mut timeout = Timeout::after(timeout_ms);
        loop {
            self.turn()?;
            timeout.now = clock::instant();
            if !self.sleep(&mut timeout, false)? {
                return Ok(());
            }
        }
    }

    /// Whether `queue.window` jobs are unsettled, and none of them is due to be given out again.
    pub fn is_full(&self) -> bool {
        if !self.window.is_full() {
            return false;
        }
        let now = clock::instant();
        !self.window.entries().iter().any(|entry| entry.is_returned_by(now))
    }

    /// Settles a job as done. It does no I/O: the commit goes out with the next call that does.
    ///
    /// Settling a job again changes nothing. If its partition has gone to another worker, this fails
    /// with [`GroupError::PartitionsLost`], and that worker gets the job too. In a share group the error is
    /// [`GroupError::LockLost`], which is an event if only the broker's answer shows it.
    pub fn acknowledge(&mut self, job: &mut Job) -> Result<(), Error> {
        self.settle(job, None)
    }

    /// Settles a job as failed. One that is copied is committed only once its copy is stored.
    ///
    /// If the copy cannot be made, this fails, and the job can be settled in another way.
    pub fn reject(&mut self, job: &mut Job, rejection: Rejection<'_>) -> Result<(), Error> {
        self.settle(job, Some(rejection))
    }

    fn settle(&mut self, job: &mut Job, rejection: Option<Rejection<'_>>) -> Result<(), Error> {
        if job.is_settled {
            return Ok(());
        }
        // Another queue's job may have the same serial number.
        let is_same = |&index: &usize| Arc::ptr_eq(&self.window.entries()[index].content, &job.content);
        let Some(index) = self.window.find(job.serial).filter(is_same) else {
            return Err(job.content.error(ErrorKind::Group(GroupError::PartitionsLost)));
        };
        let entry = &mut self.window.entries_mut()[index];
        match rejection {
            None => self.intake.settle(&mut self.window, index, Acknowledgement::Accept)?,
            Some(Rejection::Discard) => {
                self.intake.settle(&mut self.window, index, Acknowledgement::Reject)?
            }
            Some(Rejection::Requeue) => {
                let requeued = self.retries.requeue(entry, &mut self.intake);
                self.window.retain(|entry| entry.state != State::Released);
                requeued?
            }
            Some(Rejection::DeadLetter(topic)) => self.retries.dead_letter(entry, topic, &self.intake)?,
        }
        // A transaction starts in the next turn, and nothing else may ask for one.
        if self.retries.is_transactional && rejection.is_some() {
            self.intake.consumer.core.cluster().wake();
        }
        job.is_settled = true;
        Ok(())
    }

    /// Goes on from `offset` in an assigned partition, also after an error that paused it.
    ///
    /// The records that it passes over count as settled. Jobs that are out must still be settled.
    pub fn seek(&mut self, topic: &str, partition: i32, offset: Offset) -> Result<(), Error> {
        self.intake.seek(topic, partition, offset)
    }

    /// Goes on from where an error paused a partition.
    pub fn resume(&mut self, topic: &str, partition: i32) -> Result<(), Error> {
        self.intake.consumer.resume(topic, partition)
    }

    /// Stores the copies, commits what is settled, and leaves the group, all within `timeout_ms`.
    pub fn close(mut self, timeout_ms: u32) -> Result<(), Error> {
        let until = Timeout::after(timeout_ms).until;
        // Half of the time is kept for the commit.
        let copied = self.store_copies(timeout_ms / 2);
        self.intake.commit_all(&self.window);
        let left_ms = until.millis_since(clock::instant()).min(timeout_ms.into()) as u32;
        copied.and(self.intake.consumer.close(left_ms))
    }

    /// Takes the oldest event of the queue's consumer or producer. Those about jobs are the consumer's.
    pub fn next_event(&mut self) -> Option<Event> {
        self.intake.consumer.next_event().or_else(|| self.retries.producer.next_event())
    }

    /// The consumer inside, for its assignment, lag and counters.
    pub fn consumer(&self) -> &Consumer {
        &self.intake.consumer
    }

    /// What another loop must wait for on this queue's behalf, before it calls `receive(0)`, or
    /// `keep_alive(0)` while the queue is full.
    pub fn watch(&self) -> [Watch<'_>; 2] {
        [self.watch_jobs(!self.is_full()), self.retries.producer.watch()]
    }

    /// A handle that ends this queue's waits from another thread or a signal handler.
    pub fn waker(&self) -> Waker {
        self.intake.consumer.waker()
    }

    /// Gives the OAUTHBEARER token to log in with from now on. The consumer's `needs_oauth_token` says when.
    #[cfg(feature = "sasl")]
    pub fn set_oauth_token(&mut self, token: &str, lifetime_ms: u64) -> Result<(), Error> {
        let reading = self.intake.consumer.set_oauth_token(token, lifetime_ms);
        reading.and(self.retries.producer.set_oauth_token(token, lifetime_ms))
    }

    /// Logs in with the SASL settings of `config` from now on. They must be for the same mechanism.
    ///
    /// A connection keeps its session until that ends, and one that was refused tries again at once.
    #[cfg(feature = "sasl")]
    pub fn replace_credentials(&mut self, config: &Config) -> Result<(), Error> {
        self.intake.consumer.replace_credentials(config)?;
        self.retries.producer.replace_credentials(config)
    }

    /// One turn of both clients, with no wait.
    fn turn(&mut self) -> Result<(), Error> {
        let is_busy = self.is_transacting();
        self.retries.turn(&mut self.window, &mut self.intake, is_busy)?;
        self.store.reclaim();
        self.intake.turn(&mut self.window)?;
        #[cfg(feature = "transactions")]
        if let Some(transactions) = &mut self.transactions {
            transactions.turn(&mut self.retries, &mut self.window, &mut self.intake);
        }
        Ok(())
    }

    #[cfg(feature = "transactions")]
    fn finish_transaction(&mut self, mut timeout: Timeout) -> Result<(), Error> {
        while (self.is_transacting() || self.window.has_copies()) && !timeout.has_passed() {
            self.turn()?;
            if !self.is_transacting() {
                break;
            }
            self.wait_for_work(&mut timeout, false)?;
        }
        Ok(())
    }

    fn is_transacting(&self) -> bool {
        #[cfg(feature = "transactions")]
        if let Some(transactions) = &self.transactions {
            return transactions.is_busy();
        }
        false
    }

    fn obstacle_to_copies(&self) -> Option<Error> {
        let obstacle = self.retries.producer.obstacle();
        #[cfg(feature = "transactions")]
        let obstacle = obstacle.or_else(|| self.transactions.as_ref()?.obstacle());
        obstacle
    }

    fn take_job(&mut self, now: Instant) -> Result<Option<Job>, Error> {
        let job = self.intake.finish_rebalance().and_then(|()| self.next_job(now));
        job.map_err(|error| layout::scale_budget(error, self.window.size()))
    }

    fn next_job(&mut self, now: Instant) -> Result<Option<Job>, Error> {
        let has_room = !self.window.is_full() && !self.store.is_full();
        let entry = match self.window.take_returned(now) {
            Some(entry) => entry,
            None if has_room => {
                let Some(content) = self.intake.next(&mut self.store)? else { return Ok(None) };
                let assignment_id = self.intake.assignment_id(&content).unwrap_or_default();
                let attempt =
                    job::attempt_in(content.record().headers).saturating_add(content.delivery_count - 1);
                self.window.add(content, assignment_id, attempt)
            }
            None => return Ok(None),
        };
        Ok(Some(Job {
            content: entry.content.clone(),
            serial: entry.serial,
            attempt: entry.attempt,
            is_last_attempt: self.retries.is_last(entry.attempt),
            is_settled: false,
        }))
    }

    /// What keeps the queue from giving out a new job, however many are waiting.
    fn limit(&self) -> Option<GroupError> {
        if self.window.is_full() {
            return Some(GroupError::WindowFull);
        }
        if self.store.is_full() || (self.store.holds_batches() && self.intake.consumer.is_out_of_room()) {
            return Some(GroupError::JobsFillBudget);
        }
        None
    }

    fn store_copies(&mut self, timeout_ms: u32) -> Result<(), Error> {
        let mut timeout = Timeout::after(timeout_ms);
        while self.window.has_copies() {
            timeout.now = clock::instant();
            if timeout.has_passed() {
                let obstacle = self.obstacle_to_copies();
                return Err(obstacle.unwrap_or(ErrorKind::NoAnswer.into()).after_timeout());
            }
            self.wait_for_work(&mut timeout, false)?;
            self.turn()?;
        }
        Ok(())
    }

    /// Waits for work. False, at once, if the call has run out of time or has been woken.
    fn sleep(&mut self, timeout: &mut Timeout, wants_job: bool) -> Result<bool, Error> {
        if self.intake.consumer.is_over(*timeout) {
            // An idle connection that its broker has closed would keep another loop awake.
            if !(self.window.has_copies() || self.is_transacting()) {
                self.retries.producer.poll_io(0)?;
            }
            return Ok(false);
        }
        self.wait_for_work(timeout, wants_job)?;
        Ok(true)
    }

    fn wait_for_work(&self, timeout: &mut Timeout, wants_job: bool) -> Result<(), Error> {
        let wait_ms = timeout.until.millis_since(timeout.now).try_into().unwrap_or(u32::MAX);
        let copying =
            (self.window.has_copies() || self.is_transacting()).then(|| self.retries.producer.watch());
        let is_ready = wait([Some(self.watch_jobs(wants_job)), copying], wait_ms)?.contains(&true);
        let ends_at = timeout.now + wait_ms;
        timeout.now = clock::instant();
        timeout.is_signalled = !is_ready && timeout.now < ends_at;
        Ok(())
    }

    /// The consumer's watch, ended early by whatever the window or the store has to do.
    fn watch_jobs(&self, wants_job: bool) -> Watch<'_> {
        let watch = self.intake.watch(wants_job);
        let now = clock::instant();
        let due_at =
            if self.store.can_release_batch() { Some(now) } else { self.window.deadline(now, wants_job) };
        #[cfg(feature = "transactions")]
        let due_at =
            due_at.into_iter().chain(self.transactions.as_ref().and_then(|own| own.deadline(now))).min();
        let due_ms = due_at.map(|at| at.millis_since(now).try_into().unwrap_or(u32::MAX));
        Watch { timeout_ms: watch.timeout_ms.into_iter().chain(due_ms).min(), ..watch }
    }
}
