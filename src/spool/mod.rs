//! The disk spool: a backlog for each topic in front of the producer's queue, which outlives outages and
//! power cuts. A durable record leaves it only when Kafka has stored it, or when the application says so.
//!
//! The `store` holds the records. `admit` puts one in its `buffer`, `persist` decides when to `write` that
//! to a `log` and the `state`, and `recover` opens what an earlier run left. `feed` has the store `read`
//! records into the queue as far as each topic's `route` allows, and `settle` acts on their reports.
//! With a `transactional.id`, that happens in `transactions`.

mod admit;
mod backlog;
mod buffer;
mod chunk;
mod entry;
mod feed;
#[cfg(feature = "flash")]
mod flash;
#[cfg(all(feature = "std", unix))]
mod folder;
mod format1;
mod log;
mod moment;
mod overflow;
mod pages;
mod persist;
#[cfg(feature = "transactions")]
mod position;
#[cfg(any(feature = "flash", feature = "mock"))]
mod producer;
mod progress;
mod read;
mod recover;
mod refused;
mod route;
mod settle;
mod sizing;
#[cfg(all(feature = "std", unix))]
mod snapshot;
mod spread;
mod state;
mod status;
mod storage;
mod store;
mod tickets;
#[cfg(feature = "transactions")]
mod transactions;
mod write;

use alloc::boxed::Box;
use alloc::vec::Vec;

use self::admit::Limits;
#[cfg(feature = "mock")]
pub(crate) use self::folder::SEGMENT_BYTES;
#[cfg(all(feature = "std", unix))]
pub(crate) use self::folder::{Folder, boot_id};
use self::moment::Era;
use self::persist::{Health, Wanted};
#[cfg(any(feature = "flash", feature = "mock"))]
pub use self::producer::SpooledProducer;
use self::recover::{Source, Survey};
pub use self::refused::RefusedRecord;
pub(crate) use self::refused::Verdict;
use self::route::Route;
use self::sizing::{Demand, has_own_tokens, window};
#[cfg(all(feature = "std", unix))]
pub(crate) use self::snapshot::Snapshot;
pub use self::status::{SpoolStatus, SpoolTopic};
#[cfg(feature = "mock")]
pub(crate) use self::storage::Name;
pub(crate) use self::storage::Storage;
use self::store::{Sizes, Store};
use self::tickets::Tickets;
use crate::config::{Config, SpoolOverflow, invalid};
use crate::error::{Error, ErrorKind, SpoolError};
use crate::producer::Producer;
use crate::space::Lender;
use crate::status::Event;
use crate::time::{Instant, Now, Random};

pub(crate) struct Spool {
    store: Store,
    /// The time of the present or last turn.
    now: Now,

    /// One for each backlog, in the same place.
    routes: Vec<Route>,
    tickets: Tickets,
    #[cfg(feature = "transactions")]
    transactions: Option<transactions::Transactions>,
    /// For each place in the table of topics, the backlog that `produce` last found for it.
    last_backlogs: Vec<u16>,
    /// The backlog whose turn it is to fill the queue.
    next_turn: usize,
    feed_at: Instant,
    review_at: Instant,
    /// A topic that could be sent has records that the queue has no room for; and has none queued at all.
    is_cramped: bool,
    is_starved: bool,
    has_freed_room: bool,
    /// A backlog waits for a place in the table of topics, in this turn and in the last.
    lacks_topics: bool,
    lacked_topics: bool,

    health: Health,
    /// The disk refuses, and the buffer is full.
    is_jammed: bool,
    /// A failure of the disk that `drive` has yet to return, and the last that it did.
    failure: Option<Error>,
    told: Option<ErrorKind>,
    wanted: Option<Wanted>,
    dirty_since: Option<Instant>,
    /// What has been accepted, and queued, since the last sync.
    accepted_bytes: u64,
    fed_bytes: u64,
    /// The last record of this run that was accepted; that is in a log but not synced; and that is durable.
    last_token: Option<u64>,
    logged_token: Option<u64>,
    durable_token: Option<u64>,

    limits: Limits,
    sync_bytes: u64,
    sync_ms: u32,
    drops_oldest: bool,
}

impl Spool {
    /// Opens the spool in `storage`, and makes the producer that stands behind it. `boot` differs for each
    /// start of the clock that `now` is read from.
    pub fn open(
        mut storage: Box<dyn Storage>,
        config: &Config,
        seed: u64,
        boot: u64,
        now: Now,
        lender: &mut Lender,
    ) -> Result<(Self, Producer), Error> {
        let (settings, survey) = (&config.settings, Survey::new(&mut *storage)?);
        let old = survey.summary.format1.as_ref().filter(|_| format1::MAY_EXIST);
        let old_topics = old.map_or(Ok(0), |old| old.count_topics(&mut *storage))?;
        let (demand, fitted) = Demand::fit(config, &survey.summary, old_topics);
        let mut producer =
            Producer::build(&fitted, seed, &|plan| demand.table_bytes(plan, settings), lender)?;
        drop(fitted);
        producer.note_time(now);
        let plan = producer.plan().clone();
        let (sizes, buffer_bytes) = (demand.sizes(&plan, settings), plan.max_batch_bytes as u64);
        // The journal is a log too.
        let limit_with = |sizes: Sizes| {
            settings
                .spool_max_bytes
                .into_iter()
                .chain(storage.room_bytes(sizes.backlogs + 1))
                .min()
                .unwrap_or(0)
        };
        // A spool must open with the settings that filled it, so it is judged as if it were empty.
        let (max_bytes, first_max_bytes) =
            (limit_with(sizes), limit_with(Demand::default().sizes(&plan, settings)));
        let needed_bytes = 2 * (4 * storage.segment_bytes() + buffer_bytes);
        if first_max_bytes < needed_bytes {
            let is_set = settings.spool_max_bytes == Some(first_max_bytes);
            let limit = if is_set { "spool.max.bytes" } else { "the flash's room" };
            return Err(invalid(format_args!(
                "{limit} must be at least {needed_bytes} for records of this size"
            )));
        }
        if has_own_tokens(settings) {
            producer.own_tokens = plan.residency.zeroed(window(&plan));
        }
        let era = Era { boot, offset_ms: producer.clock_offset_ms() };
        let mut random = Random(!seed);
        let id = u64::from(random.below(u32::MAX)) << 32 | u64::from(random.below(u32::MAX));
        let limits = Limits::new(max_bytes, buffer_bytes, storage.segment_bytes());
        let mut store = Store::new(storage, sizes, era, id, lender);
        let is_new = survey.source == Source::Nothing;
        if survey.source == Source::Files {
            producer.cluster().raise(Event::Error(SpoolError::StateLost.into()));
        }
        store.recover(survey, &mut producer.codec())?;
        // An empty spool has no position to find. With a new id, a copy of it is never taken for the original.
        if settings.transactional_id().is_some() && store.waiting_records == 0 {
            store.id = id;
        }
        let mut spool = Self {
            #[cfg(feature = "transactions")]
            transactions: settings
                .transactional_id()
                .map(|_| transactions::Transactions::new(settings, store.next_backlog_id)),
            feed_at: if store.waiting_records > 0 { Instant::PAST } else { Instant::NEVER },
            store,
            now,
            routes: plan.residency.table(sizes.backlogs),
            tickets: Tickets::new(plan.residency.table(window(&plan))),
            last_backlogs: plan.residency.zeroed(plan.topics),
            next_turn: 0,
            review_at: Instant::PAST,
            is_cramped: false,
            is_starved: false,
            has_freed_room: false,
            lacks_topics: false,
            lacked_topics: false,
            health: Health::Good,
            is_jammed: false,
            failure: None,
            told: None,
            wanted: None,
            dirty_since: None,
            accepted_bytes: 0,
            fed_bytes: 0,
            last_token: None,
            logged_token: None,
            durable_token: None,
            limits,
            sync_bytes: settings.spool_sync_bytes().into(),
            sync_ms: settings.spool_sync_ms(),
            drops_oldest: settings.spool_overflow() == SpoolOverflow::DropOldest,
        };
        spool.continue_import(&mut producer);
        spool.announce_damage(&mut producer);
        // A full disk does not stop a producer whose link is good.
        match spool.sync(&mut producer) {
            Err(error) if error.kind() == ErrorKind::Spool(SpoolError::DiskFull) => {
                // A new spool's state can wait until there is something to say.
                spool.store.has_news &= !is_new;
                spool.note_refusing(error);
            }
            synced => synced?,
        }
        Ok((spool, producer))
    }

    /// The spool's part of a turn of the loop. A failing disk is told of once, and then tried quietly.
    pub fn drive(&mut self, producer: &mut Producer, now: Now) -> Result<(), Error> {
        self.note_time(producer, now);
        #[cfg(feature = "transactions")]
        self.follow_transaction(producer);
        self.feed(producer);
        #[cfg(feature = "transactions")]
        self.continue_transaction(producer);
        let has_news = self.persist(producer);
        producer.cluster().status().needs_attention |= has_news;
        self.announce_damage(producer);
        self.announce_failure(producer)
    }

    pub fn note_time(&mut self, producer: &Producer, now: Now) {
        self.now = now;
        self.store.era.offset_ms = producer.clock_offset_ms();
    }

    /// When the spool or its producer next has something to do.
    pub fn deadline(&self, producer: &Producer) -> Option<Instant> {
        let own = if self.failure.is_some() { Instant::PAST } else { self.feed_at.min(self.persist_at()) };
        Some(own.min(producer.deadline().unwrap_or(Instant::NEVER))).filter(|&at| at != Instant::NEVER)
    }

    #[cfg(not(feature = "transactions"))]
    pub fn has_transactions(&self) -> bool {
        false
    }

    /// Whether every record has been reported.
    pub fn is_empty(&self) -> bool {
        self.tickets.used() == 0 && self.waiting_records() == 0
    }

    /// Carries out `verdict` on the refused records that `is_chosen` picks, syncs, and returns how many.
    pub fn sift(
        &mut self,
        producer: &mut Producer,
        verdict: Verdict,
        is_chosen: &mut dyn FnMut(&RefusedRecord<'_>) -> bool,
    ) -> Result<u64, Error> {
        let sifted = self.store.sift(&mut producer.codec(), verdict, is_chosen);
        if sifted == Ok(0) {
            return sifted;
        }
        self.feed_at = Instant::PAST;
        self.routes.iter_mut().for_each(|route| route.retry_at = Instant::PAST);
        if let Err(error) = &sifted
            && error.kind() == ErrorKind::Spool(SpoolError::Broken)
        {
            self.health = Health::Broken;
        }
        let synced = self.sync(producer);
        sifted.and_then(|count| synced.map(|()| count))
    }

    /// Gives up every record that waits for one topic, and syncs. Returns how many there were.
    pub fn discard_topic(&mut self, producer: &mut Producer, name: &str) -> Result<u64, Error> {
        let mut count = 0;
        // On a full disk, a spool of format 1 comes through the buffer a part at a time.
        loop {
            let before = count;
            for index in self.store.topics() {
                if *self.store.backlogs[index].name == *name {
                    self.withdraw(index, producer);
                    count += self.store.drop_until(index, u64::MAX);
                }
            }
            if count == before || self.store.format1.is_none() {
                break;
            }
            self.store.compact();
            self.continue_import(producer);
        }
        self.feed_at = Instant::PAST;
        self.sync(producer).map(|()| count)
    }

    fn announce_damage(&mut self, producer: &mut Producer) {
        if let Some((records, bytes)) = self.store.damage.take() {
            let status = producer.cluster().status();
            status.raise(Event::Error(SpoolError::Damaged { records, bytes }.into()));
            status.needs_attention = true;
        }
    }
}
