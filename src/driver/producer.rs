//! The producer with its own sockets.

use std::ops::Deref;

use super::clock::{self, RecordClock};
use super::{Driver, Timeout, Waker, Watch, with_login};
use crate::config::Config;
use crate::error::{Error, ErrorKind, ProduceError};
use crate::metrics::Metrics;
use crate::producer::{self, Report};
use crate::record::{Record, Topic};
#[cfg(feature = "spool")]
use crate::spool::Spool;
use crate::status::Stats;
use crate::time::Instant;

/// Sends records to Kafka. Nothing moves except inside [`poll`](Self::poll) and [`flush`](Self::flush).
///
/// ```no_run
/// use pollka::{Config, Producer, Record};
///
/// let mut producer = Producer::new(Config::new("broker:9092").memory(256 * 1024))?;
/// let readings = producer.topic("readings")?;
/// producer.produce(Record::to(readings).key("pump-7").value("41.5").token(17))?;
/// producer.flush(5_000, |report| println!("{}: {}", report.token, report.outcome))?;
/// # Ok::<(), pollka::Error>(())
/// ```
///
/// The calls that only read, such as `plan` and `topic_name`, are those of the [core](producer::Producer)
/// that it dereferences to.
///
/// Dropping it sends nothing, never blocks, and discards queued records without reports: see
/// [`close`](Self::close).
pub struct Producer {
    pub(crate) core: producer::Producer,
    pub(super) driver: Driver,
    pub(super) clock: RecordClock,
    #[cfg(feature = "spool")]
    pub(super) spool: Option<std::boxed::Box<Spool>>,
    /// A record has been accepted since the last `poll`.
    has_produced: bool,
    /// The record clock's reading when the sockets were last looked at.
    turned_at: Instant,
    /// The last `poll` left the descriptor unread, which an edge-triggered loop will not hear of again.
    is_turn_owed: bool,
}

impl Producer {
    /// Divides the budget and allocates it. It does not connect. With `spool.directory` set it opens
    /// the spool, and `poll` then sends what earlier runs left there.
    pub fn new(config: Config) -> Result<Self, Error> {
        let config = with_login(config)?;
        #[cfg(feature = "spool")]
        let (core, spool) = super::spooling::open(&config)?;
        #[cfg(not(feature = "spool"))]
        let core = producer::Producer::new(&config, super::seed())?;
        Ok(Self {
            driver: Driver::new(&config, core.plan().sockets())?,
            clock: RecordClock::default(),
            #[cfg(feature = "spool")]
            spool,
            core,
            has_produced: false,
            turned_at: Instant::PAST,
            is_turn_owed: false,
        })
    }

    /// Copies `record` into the queue, whole or not at all. It never blocks and does no I/O.
    ///
    /// An accepted record gets exactly one [`Report`]. It is accepted even if no broker has ever been
    /// reached.
    #[inline]
    pub fn produce(&mut self, record: Record<'_>) -> Result<(), ProduceError> {
        let now = self.clock.now();
        #[cfg(feature = "spool")]
        if let Some(spool) = &mut self.spool {
            spool.append(&mut self.core, &record, now)?;
            self.has_produced = true;
            return Ok(());
        }
        self.core.produce_borrowed(&record, now)?;
        self.has_produced = true;
        Ok(())
    }

    /// Takes the next report, and frees its record's place in the queue.
    #[inline]
    pub fn next_report(&mut self) -> Option<Report<'_>> {
        #[cfg(feature = "spool")]
        if let Some(spool) = &mut self.spool {
            return spool.next_report(&mut self.core);
        }
        self.core.next_report()
    }

    /// Gives every report to `on_report`, and returns how many there were. It does no I/O, except that a
    /// spool writes down a record that was refused.
    #[inline]
    pub fn take_reports(&mut self, on_report: impl FnMut(Report<'_>)) -> usize {
        #[cfg(feature = "spool")]
        if let Some(spool) = &mut self.spool {
            return spool.take_reports(&mut self.core, on_report);
        }
        self.core.take_reports(on_report)
    }

    /// How many accepted records have not yet been reported, counting all that a spool holds.
    pub fn queued_records(&self) -> u64 {
        #[cfg(feature = "spool")]
        if let Some(spool) = &self.spool {
            return spool.waiting_records().max(self.core.queued_records());
        }
        self.core.queued_records()
    }

    /// What the oldest record whose fate is unknown is waiting for. With a spool, a topic that is held up
    /// comes first.
    pub fn obstacle(&self) -> Option<Error> {
        #[cfg(feature = "spool")]
        if let Some(spool) = &self.spool {
            return spool.obstacle(&self.core);
        }
        self.core.obstacle()
    }

    /// Does I/O until there are reports, and gives each to `on_report`. Returns how many there were.
    ///
    /// It returns 0 when `timeout_ms` has passed, a [`Waker`] was woken or a signal arrived, or when the
    /// application has something else to do: a token is needed, or a spool has synced or made room.
    ///
    /// `poll(0)` after each record is cheap, because it then reads only the kernel's coarse clock. It can so be late
    /// with a lingering batch or a report by one tick of that clock (1 to 10 ms).
    #[inline]
    pub fn poll(&mut self, timeout_ms: u32, on_report: impl FnMut(Report<'_>)) -> Result<usize, Error> {
        if !(std::mem::take(&mut self.has_produced) && timeout_ms == 0 && self.skip_turn()?) {
            self.poll_io(timeout_ms)?;
        }
        Ok(self.take_reports(on_report))
    }

    /// Does without the sockets if they have been looked at in this tick, and nothing is due there.
    #[inline]
    fn skip_turn(&mut self) -> Result<bool, Error> {
        let now = self.clock.now();
        if now.instant != self.turned_at || self.driver.is_woken() {
            return Ok(false);
        }
        self.is_turn_owed = true;
        #[cfg(feature = "spool")]
        if let Some(spool) = &mut self.spool {
            spool.drive(&mut self.core, now)?;
        }
        Ok(self.core.deadline().is_none_or(|deadline| now.instant < deadline))
    }

    /// Like [`poll`](Self::poll), but leaves the reports for `next_report`, whose caller can produce. It always
    /// looks at the sockets.
    pub fn poll_io(&mut self, timeout_ms: u32) -> Result<(), Error> {
        let mut timeout = Timeout::after(if self.core.has_reports() { 0 } else { timeout_ms });
        loop {
            self.turn(&mut timeout)?;
            if self.driver.is_over(timeout, self.core.cluster()) || self.core.has_reports() {
                return Ok(());
            }
        }
    }

    /// Sends everything queued without lingering, and returns once every record has been reported.
    ///
    /// Success does not mean that they were stored: each report says. After a timeout the records stay
    /// queued, and the error says what they are waiting for. A spool is synced either way.
    /// While sending is paused it waits only for what is in flight, and then fails as `SendingPaused`.
    pub fn flush(&mut self, timeout_ms: u32, on_report: impl FnMut(Report<'_>)) -> Result<(), Error> {
        let flushed = self.send_all(timeout_ms, on_report);
        #[cfg(feature = "spool")]
        self.sync()?;
        flushed
    }

    fn send_all(&mut self, timeout_ms: u32, mut on_report: impl FnMut(Report<'_>)) -> Result<(), Error> {
        let mut timeout = Timeout::after(timeout_ms);
        // A transaction takes only durable records.
        #[cfg(feature = "spool")]
        if self.spool.as_ref().is_some_and(|spool| spool.has_transactions()) {
            match self.sync() {
                // Sending those that are durable is what frees the disk.
                Err(error) if error.kind() == ErrorKind::Spool(crate::error::SpoolError::DiskFull) => {}
                synced => synced?,
            }
        }
        self.take_reports(&mut on_report);
        while self.has_unfinished() {
            if self.core.is_halted() && !self.driver.sockets.has_unsent() {
                return Err(ErrorKind::SendingPaused.into());
            }
            self.core.end_linger();
            self.turn(&mut timeout)?;
            self.take_reports(&mut on_report);
            if self.has_unfinished() {
                timeout.now = clock::instant();
                self.driver.check(timeout, || self.obstacle().unwrap_or(ErrorKind::NoAnswer.into()))?;
            }
        }
        Ok(())
    }

    /// Closes every connection and fails every record whose fate is unknown. Their reports follow.
    ///
    /// A spool keeps those records instead, and sends them again, which may repeat the ones in flight.
    pub fn purge(&mut self) {
        self.core.purge(&mut self.driver.sockets, clock::instant());
        #[cfg(feature = "spool")]
        if let Some(spool) = &mut self.spool {
            spool.withdraw_purged(&mut self.core);
        }
    }

    /// The same for only the records that may have been stored. The others stay queued. With a spool it does nothing.
    pub fn purge_in_flight(&mut self) {
        self.core.purge_in_flight(&mut self.driver.sockets, clock::instant());
    }

    /// Says that the application will stop in `timeout_ms`. From now on, no batch is sent that the link
    /// cannot have answered by then, as its records would be left in doubt. A later call replaces this one.
    pub fn finish_within(&mut self, timeout_ms: u32) {
        self.core.finish_within(timeout_ms, clock::instant());
    }

    /// Flushes, then fails whatever is left, so that every record has had its report. On a slow link it
    /// [sends nothing](Self::finish_within) that cannot be answered in time.
    ///
    /// With a spool, what is left waits there for a later run, and neither a timeout nor a pause is an error.
    /// A transaction that the application has left open is aborted, which is an error.
    pub fn close(mut self, timeout_ms: u32, mut on_report: impl FnMut(Report<'_>)) -> Result<(), Error> {
        // The wake that asked the application to stop must not also cost it its queue.
        self.driver.take_wake();
        self.finish_within(timeout_ms);
        #[cfg(feature = "transactions")]
        let flushed = self.flush_last(timeout_ms, &mut on_report);
        #[cfg(not(feature = "transactions"))]
        let flushed = self.flush(timeout_ms, &mut on_report);
        self.purge();
        self.take_reports(on_report);
        #[cfg(feature = "spool")]
        if self.spool.is_some() {
            let can_wait = |error: &Error| error.timed_out() || error.kind() == ErrorKind::SendingPaused;
            return self
                .sync()
                .and(flushed.or_else(|error| if can_wait(&error) { Ok(()) } else { Err(error) }));
        }
        flushed
    }

    /// Waits until the topic's number of partitions is known. Reports that come meanwhile are kept.
    pub fn partition_count(&mut self, topic: Topic, timeout_ms: u32) -> Result<u32, Error> {
        let (topic, mut timeout) = (self.core.topic_id(topic)?, Timeout::after(timeout_ms));
        let asked_at = timeout.now;
        loop {
            if let Some(count) = self.core.cluster().partition_count(topic, asked_at)? {
                return Ok(count);
            }
            self.driver.check(timeout, || self.core.cluster().obstacle_to(topic, None))?;
            self.turn(&mut timeout)?;
        }
    }

    /// What another loop must wait for on this producer's behalf.
    pub fn watch(&self) -> Watch<'_> {
        let has_reports = self.core.has_reports().then(Default::default);
        self.driver.watch(has_reports.or(self.next_deadline()))
    }

    /// The same, for a loop that leaves the reports for later and calls `poll_io(0)`.
    pub fn watch_io(&self) -> Watch<'_> {
        self.driver.watch(self.next_deadline())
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

    /// Starts to find out whether the cluster can be reached, which an idle producer does not know.
    ///
    /// It does not block: `poll` returns when the probe has ended, and `take_probe` gives the result.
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

    /// A handle that ends this producer's waits from another thread or a signal handler.
    pub fn waker(&self) -> Waker {
        self.driver.waker()
    }

    /// Counters, and the state of the queue.
    pub fn stats(&self) -> Stats {
        let stats = Stats { queued_records: self.queued_records(), ..self.core.stats(clock::instant()) };
        #[cfg(feature = "spool")]
        if let Some(spool) = &self.spool {
            return Stats {
                oldest_age_ms: spool.oldest_age_ms(RecordClock::default().now()).max(stats.oldest_age_ms),
                ..stats
            };
        }
        stats
    }

    /// The same, with figures for each broker, topic and partition.
    pub fn metrics(&self) -> Metrics {
        Metrics { stats: self.stats(), ..self.core.metrics(clock::instant()) }
    }

    /// With `acks=0` a record is reported once TLS has it, which may be before the kernel does.
    fn has_unfinished(&self) -> bool {
        #[cfg(feature = "spool")]
        if self.spool.as_ref().is_some_and(|spool| !spool.is_empty()) {
            return true;
        }
        self.core.queued_records() > 0 || (self.core.is_unacknowledged() && self.driver.sockets.has_unsent())
    }

    pub(super) fn turn(&mut self, timeout: &mut Timeout) -> Result<(), Error> {
        self.driver.sleep(self.next_deadline(), timeout)?;
        let now = self.clock.now();
        self.turned_at = now.instant;
        self.is_turn_owed = false;
        self.core.note_time(now);
        self.core.drive(&mut self.driver.sockets, timeout.now);
        #[cfg(feature = "spool")]
        if let Some(spool) = &mut self.spool {
            return spool.drive(&mut self.core, crate::time::Now { instant: timeout.now, ..now });
        }
        Ok(())
    }

    fn next_deadline(&self) -> Option<Instant> {
        if self.is_turn_owed {
            return Some(Instant::PAST);
        }
        #[cfg(feature = "spool")]
        if let Some(spool) = &self.spool {
            return spool.deadline(&self.core);
        }
        self.core.deadline()
    }
}

impl std::fmt::Debug for Producer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.core.fmt(f)
    }
}

impl Deref for Producer {
    type Target = producer::Producer;

    fn deref(&self) -> &Self::Target {
        &self.core
    }
}
