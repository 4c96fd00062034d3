//! The consumer with its own sockets.

use std::ops::Deref;

use super::{Driver, Timeout, Waker, Watch, clock, seed, with_login};
use crate::cluster::TopicId;
use crate::config::Config;
use crate::consumer::{self, Batch};
use crate::error::Error;
use crate::time::Instant;

/// Reads records from Kafka. Nothing moves except inside [`poll`](Self::poll) and
/// [`poll_io`](Self::poll_io).
///
/// ```no_run
/// use pollka::{Config, Consumer, Offset};
///
/// let mut consumer = Consumer::new(Config::new("broker:9092"))?;
/// consumer.assign("readings", 0, Offset::Beginning)?;
/// while let Some(batch) = consumer.poll(5_000)? {
///     for record in &batch {
///         println!("{}: {:?}", record.offset, record.value);
///     }
/// }
/// # Ok::<(), pollka::Error>(())
/// ```
///
/// The calls that only read, such as `position`, `lag` and `metrics`, are those of the
/// [core](consumer::Consumer) that it dereferences to. Dropping it sends nothing and never blocks.
#[derive(Debug)]
pub struct Consumer {
    pub(super) core: consumer::Consumer,
    pub(super) driver: Driver,
    /// The last `poll` left the descriptor unread, which an edge-triggered loop will not hear of again.
    is_turn_owed: bool,
}

impl Consumer {
    /// Divides the budget and allocates it. It does not connect.
    pub fn new(config: Config) -> Result<Self, Error> {
        #[cfg(feature = "groups")]
        if config.settings.is_share_group() {
            return Err(crate::config::invalid(
                "group.protocol=share needs a WorkQueue, which settles each record",
            ));
        }
        Self::build(config)
    }

    pub(super) fn build(config: Config) -> Result<Self, Error> {
        let config = with_login(config)?;
        let mut core = consumer::Consumer::new(&config, seed())?;
        let driver = Driver::new(&config, core.plan().sockets())?;
        core.wake_on_release(driver.wake.clone().into());
        Ok(Self { core, driver, is_turn_owed: false })
    }

    /// Does I/O until there is a batch, and returns it.
    ///
    /// It returns `None` when `timeout_ms` has passed, a [`Waker`] was woken or a signal arrived. An
    /// error concerns one topic or partition, and the others go on. An unreachable broker is not an
    /// error, but an [`Event`](crate::Event).
    pub fn poll(&mut self, timeout_ms: u32) -> Result<Option<Batch>, Error> {
        self.poll_for(timeout_ms, consumer::Consumer::next_batch)
    }

    pub(super) fn poll_for(
        &mut self,
        timeout_ms: u32,
        mut take: impl FnMut(&mut consumer::Consumer) -> Result<Option<Batch>, Error>,
    ) -> Result<Option<Batch>, Error> {
        let mut timeout = Timeout::after(timeout_ms);
        self.is_turn_owed = true;
        self.core.note_return(timeout.now);
        // What has arrived goes out without a system call, unless a timer is due.
        if !self.core.is_turn_due(timeout.now)
            && let Some(batch) = take(&mut self.core)?
        {
            return Ok(Some(batch));
        }
        loop {
            self.turn(self.core.deadline(), &mut timeout)?;
            let batch = take(&mut self.core)?;
            if batch.is_some() || self.is_over(timeout) {
                return Ok(batch);
            }
        }
    }

    /// Does I/O for `timeout_ms` and delivers nothing. Batches are received as far as the budget goes.
    pub fn poll_io(&mut self, timeout_ms: u32) -> Result<(), Error> {
        let mut timeout = Timeout::after(timeout_ms);
        loop {
            self.turn(self.core.io_deadline(), &mut timeout)?;
            if self.is_over(timeout) {
                return Ok(());
            }
        }
    }

    /// Waits until the topic's number of partitions is known.
    pub fn partition_count(&mut self, topic: &str, timeout_ms: u32) -> Result<u32, Error> {
        let topic = self.core.topic_to_count(topic)?;
        self.wait_for_count(topic, timeout_ms).inspect_err(|error| {
            // A caller that waits in short steps asks again, and must find the answer that came meanwhile.
            if !error.timed_out() {
                self.core.release_all_unused();
            }
        })
    }

    fn wait_for_count(&mut self, topic: TopicId, timeout_ms: u32) -> Result<u32, Error> {
        let mut timeout = Timeout::after(timeout_ms);
        let asked_at = timeout.now;
        loop {
            if let Some(count) = self.core.cluster().partition_count(topic, asked_at)? {
                return Ok(count);
            }
            self.driver.check(timeout, || self.core.cluster().obstacle_to(topic, None))?;
            self.turn(self.core.io_deadline(), &mut timeout)?;
        }
    }

    /// Commits what `enable.auto.commit` would, leaves the group, and closes every connection, within
    /// `timeout_ms`. Batches that are still held stay readable, and are not committed.
    #[cfg_attr(not(feature = "groups"), expect(unused_variables))]
    pub fn close(mut self, timeout_ms: u32) -> Result<(), Error> {
        #[cfg(feature = "groups")]
        {
            // The wake that asked the application to stop must not also cost it its last commit.
            self.driver.take_wake();
            self.core.take_commit_error();
            self.core.begin_close();
            self.wait_until(timeout_ms, consumer::Consumer::is_settled)?;
        }
        self.core.disconnect(&mut self.driver.sockets, clock::instant());
        Ok(())
    }

    /// What another loop must wait for on this consumer's behalf, before it calls `poll(0)`.
    pub fn watch(&self) -> Watch<'_> {
        self.watch_until(self.core.deadline())
    }

    /// The same, for a loop that takes no batches for now and calls `poll_io(0)`.
    pub fn watch_io(&self) -> Watch<'_> {
        self.watch_until(self.core.io_deadline())
    }

    /// Logs in with the SASL settings of `config` from now on. They must be for the same mechanism.
    ///
    /// A connection keeps its session until that ends, and one that was refused tries again at once.
    #[cfg(feature = "sasl")]
    pub fn replace_credentials(&mut self, config: &Config) -> Result<(), Error> {
        self.core.replace_credentials(&with_login(config.clone())?)
    }

    /// Gives the OAUTHBEARER token to log in with from now on. It is good for `lifetime_ms`.
    ///
    /// `poll` returns when `needs_oauth_token` becomes true.
    #[cfg(feature = "sasl")]
    pub fn set_oauth_token(&mut self, token: &str, lifetime_ms: u64) -> Result<(), Error> {
        self.core.set_oauth_token(token, lifetime_ms, clock::instant())
    }

    /// Starts to find out whether the cluster can be reached. `poll` returns when `take_probe` has the result.
    pub fn start_probe(&mut self, timeout_ms: u32) {
        self.core.start_probe(timeout_ms, clock::instant());
    }

    /// Closes the connections that have been idle for `connections.max.idle.ms`, which otherwise waits until each is
    /// needed again. Returns how many, and the milliseconds until the next will have been.
    pub fn close_idle_connections(&mut self) -> (usize, Option<u64>) {
        self.core
            .cluster()
            .close_idle(&mut crate::network::Io { network: &mut self.driver.sockets, now: clock::instant() })
    }

    /// A handle that ends this consumer's waits from another thread or a signal handler.
    pub fn waker(&self) -> Waker {
        self.driver.waker()
    }

    fn watch_until(&self, deadline: Option<Instant>) -> Watch<'_> {
        self.driver.watch(if self.is_turn_owed { Some(Instant::PAST) } else { deadline })
    }

    pub(super) fn is_over(&mut self, timeout: Timeout) -> bool {
        self.driver.is_over(timeout, self.core.cluster())
    }

    pub(super) fn turn(&mut self, deadline: Option<Instant>, timeout: &mut Timeout) -> Result<(), Error> {
        // The sleep must not count as time that the application spent on its records.
        self.core.note_return(timeout.now);
        self.driver.sleep(deadline, timeout)?;
        self.is_turn_owed = false;
        self.core.drive(&mut self.driver.sockets, timeout.now);
        Ok(())
    }
}

impl Deref for Consumer {
    type Target = consumer::Consumer;

    fn deref(&self) -> &Self::Target {
        &self.core
    }
}
