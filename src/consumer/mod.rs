//! The consumer's core.
//!
//! A partition goes through these files in order: `positions` adds it to the `assignment`, `offsets`
//! finds and checks its position, `fetch` asks its leader for records, `receive` streams their batches
//! into `inbound`, and `deliver` lends them out as a `lease`, at the application's `pace`. That much is the `reader`.
//! A `group` changes the reader's assignment, and commits its positions. In a share group, `share` takes the place
//! of everything from `offsets` to `deliver`.

mod aborted;
mod arena;
mod assignment;
mod deliver;
mod fetch;
mod fetch_size;
#[cfg(feature = "groups")]
mod group;
mod inbound;
#[cfg(feature = "mock")]
mod invariants;
mod layout;
mod lease;
mod leases;
mod metrics;
mod offsets;
mod oversize;
mod pace;
mod positions;
mod progress;
mod reader;
mod receive;
mod replicas;
#[cfg(feature = "groups")]
mod share;
mod topics;

use core::fmt;
use core::task::Waker;

#[cfg(all(feature = "groups", feature = "std"))]
pub(crate) use self::arena::Arena;
pub use self::assignment::{Offset, Watermarks};
#[cfg(feature = "groups")]
use self::group::Group;
#[cfg(feature = "groups")]
pub use self::group::{Rebalance, RebalanceKind};
#[cfg(all(feature = "groups", feature = "std"))]
pub(crate) use self::lease::Bookmark;
pub use self::lease::{Batch, Records};
use self::reader::Reader;
#[cfg(feature = "groups")]
pub use self::share::Acknowledgement;
use crate::cluster::{ConnectionId, Update};
use crate::config::Config;
use crate::connection::{ConsumerCall, Owner};
use crate::error::Error;
use crate::network::{Io, Network};
use crate::plan::Plan;
use crate::pool::Pool;
use crate::status::Event;
use crate::time::Instant;

/// A consumer that does no I/O of its own and reads no clock.
///
/// Call [`drive`](Self::drive) when a socket is ready or the [`deadline`](Self::deadline) has come,
/// then take the batches.
pub struct Consumer {
    reader: Reader,
    #[cfg(feature = "groups")]
    group: Option<alloc::boxed::Box<Group>>,
    #[cfg(feature = "groups")]
    share: Option<alloc::boxed::Box<share::Share>>,
}

impl Consumer {
    /// Divides the budget and allocates it. `seed` should differ between devices and between clients.
    pub fn new(config: &Config, seed: u64) -> Result<Self, Error> {
        if config.settings.group_id.is_some() && !cfg!(feature = "groups") {
            return Err(crate::config::invalid(
                "this build has no groups: turn on pollka's Cargo feature `groups`",
            ));
        }
        let unique_seed = config.unique_seed(seed);
        #[cfg(feature = "groups")]
        if unique_seed.is_none() && config.settings.is_share_group() {
            return Err(crate::config::invalid(
                "a member of a share group draws its own id, so without std it needs Config::crypto",
            ));
        }
        #[cfg_attr(not(feature = "groups"), expect(unused_mut))]
        let mut reader = Reader::new(config, unique_seed.unwrap_or(seed))?;
        #[cfg(feature = "groups")]
        let share = share::Share::new(&config.settings, &mut reader)?;
        Ok(Self {
            #[cfg(feature = "groups")]
            group: Group::new(config, &mut reader, share.as_ref().map(share::Share::member_id))?
                .map(Into::into),
            #[cfg(feature = "groups")]
            share: share.map(Into::into),
            reader,
        })
    }

    /// Adds to the bootstrap list, and returns how many addresses `list` has.
    pub fn add_brokers(&mut self, list: &str) -> Result<usize, Error> {
        self.reader.cluster.add_brokers(list)
    }

    /// Reads and writes what the sockets and the budget allow, and acts on timers. The work of one call
    /// is bounded.
    pub fn drive(&mut self, network: &mut dyn Network, now: Instant) {
        let io = &mut Io { network, now };
        self.reader.pace.note_drive(now, self.is_subscribed());
        self.reclaim(false);
        self.reader.inbound.begin_turn();
        for id in self.reader.cluster.connection_ids() {
            if self.reader.cluster.begin_turn(id, io, &Pool::default()) {
                self.receive(id, io);
            }
        }
        // This comes first, so that the next metadata request leaves those topics out.
        self.release_topics();
        if self.reader.cluster.is_due(io) {
            #[cfg(feature = "groups")]
            self.with_group(|group, reader| group.schedule(reader, io));
            self.release_topics();
            #[cfg(feature = "groups")]
            if let Some(share) = &mut self.share {
                share.schedule(&mut self.reader, io);
            }
            if !self.is_sharing() {
                self.reader.schedule(self.is_subscribed(), io);
            }
            self.reader.cluster.end_turn(io);
        }
    }

    /// Takes the next batch that has arrived. It does no I/O.
    ///
    /// An error concerns one topic or partition, and comes in its place among that partition's batches.
    /// The others go on.
    ///
    /// A member of a group is given only what its handler gets through in a few seconds. After that this
    /// returns `None` until the next [`drive`](Self::drive), and the [`deadline`](Self::deadline) has come.
    pub fn next_batch(&mut self) -> Result<Option<Batch>, Error> {
        self.reclaim(true);
        #[cfg(feature = "groups")]
        if let Some(group) = &mut self.group {
            group.resume(&mut self.reader)?;
            group.report_gap(&mut self.reader)?;
        }
        #[cfg(feature = "groups")]
        if let Some(share) = &mut self.share {
            return share.next_batch(&mut self.reader);
        }
        self.reader.next_batch()
    }

    /// When [`drive`](Self::drive) or [`next_batch`](Self::next_batch) next has work if no socket becomes
    /// ready; `None` is never. Waiting for a batch to be dropped is not work.
    pub fn deadline(&self) -> Option<Instant> {
        #[cfg(feature = "groups")]
        if self.group.as_ref().is_some_and(|group| group.needs_application()) {
            return Some(Instant::PAST);
        }
        if self.reader.pace.awaits_clock() {
            return Some(Instant::PAST);
        }
        if self.reader.inbound.can_deliver(self.reader.assignment.has_notices()) {
            return Some(Instant::PAST);
        }
        self.io_deadline()
    }

    /// The same, for a caller that is not taking batches for now.
    pub fn io_deadline(&self) -> Option<Instant> {
        #[cfg(feature = "groups")]
        if self.group.as_ref().is_some_and(|group| group.awaits_batches())
            && self.reader.inbound.leases().await_release()
        {
            return Some(Instant::PAST);
        }
        match self.reader.inbound.can_resume() {
            true => Some(Instant::PAST),
            false => self.reader.cluster.deadline(),
        }
    }

    /// Has `waker` woken when a batch is dropped after a deadline was found to be waiting for that.
    pub fn wake_on_release(&mut self, waker: Waker) {
        self.reader.inbound.wake_on_release(waker);
    }

    /// Closes every connection. They are opened again if the consumer is driven further.
    pub fn disconnect(&mut self, network: &mut dyn Network, now: Instant) {
        self.reader.cluster.close_all(&mut Io { network, now });
    }

    /// What keeps the consumer from joining its group, or a partition from its first fetch.
    pub fn obstacle(&self) -> Option<Error> {
        #[cfg(feature = "groups")]
        if self.group.as_ref().is_some_and(|group| group.is_starting(&self.reader)) {
            return self.group_obstacle();
        }
        let waiting = self
            .reader
            .assignment
            .partitions
            .iter()
            .find(|a| a.end_offset < 0 && !a.is_paused && !a.is_halted)?;
        Some(self.reader.cluster.obstacle_to(waiting.key.topic, Some(waiting.key.partition)))
    }

    /// Whether the application should get a new OAUTHBEARER token and pass it to `set_oauth_token`.
    ///
    /// It is true at the start, at two thirds of a token's life, and after a broker has refused it.
    #[cfg(feature = "sasl")]
    pub fn needs_oauth_token(&self) -> bool {
        self.reader.cluster.needs_oauth_token()
    }

    /// Gives the OAUTHBEARER token to log in with from now on. It is good for `lifetime_ms`.
    #[cfg(feature = "sasl")]
    pub fn set_oauth_token(&mut self, token: &str, lifetime_ms: u64, now: Instant) -> Result<(), Error> {
        self.reader.cluster.set_oauth_token(token, lifetime_ms, now)
    }

    /// Logs in with the SASL settings of `config` from now on. They must be for the same mechanism.
    ///
    /// A connection keeps its session until that ends, and one that was refused tries again at once.
    #[cfg(feature = "sasl")]
    pub fn replace_credentials(&mut self, config: &Config) -> Result<(), Error> {
        self.reader.cluster.replace_credentials(config)
    }

    /// Replaces `sasl.oauthbearer.extensions`, for the logins to come.
    #[cfg(feature = "sasl")]
    pub fn set_oauth_extensions(&mut self, list: &str) -> Result<(), Error> {
        self.reader.cluster.set_oauth_extensions(list)
    }

    /// Starts to find out whether the cluster can be reached. It asks one broker for the list of brokers.
    pub fn start_probe(&mut self, timeout_ms: u32, now: Instant) {
        self.reader.cluster.start_probe(timeout_ms, now);
    }

    /// Takes the result of the probe once it has ended: the milliseconds that it took, or what stood in its way.
    pub fn take_probe(&mut self) -> Option<Result<u32, Error>> {
        self.reader.cluster.take_probe()
    }

    /// Takes the oldest event. The last eight are kept, and the loss of a position is never left out.
    pub fn next_event(&mut self) -> Option<Event> {
        self.reader.cluster.status().next_event()
    }

    /// How the budget was divided.
    pub fn plan(&self) -> &Plan {
        &self.reader.settings.plan
    }

    #[cfg(feature = "std")]
    pub(crate) fn cluster(&mut self) -> &mut crate::cluster::Cluster {
        &mut self.reader.cluster
    }

    /// Notes that the application is back from its last batch.
    #[cfg(feature = "std")]
    #[inline]
    pub(crate) fn note_return(&mut self, now: Instant) {
        self.reader.pace.begin_round(now);
    }

    /// Whether the consumer must be driven before it delivers more.
    #[cfg(feature = "std")]
    #[inline]
    pub(crate) fn is_turn_due(&self, now: Instant) -> bool {
        self.reader.cluster.has_deadline_passed(now) || self.reader.pace.is_io_due(now)
    }

    /// Whether it is a share group's.
    pub(crate) fn is_sharing(&self) -> bool {
        #[cfg(feature = "groups")]
        if self.share.is_some() {
            return true;
        }
        false
    }

    fn is_subscribed(&self) -> bool {
        #[cfg(feature = "groups")]
        if let Some(group) = &self.group {
            return group.is_in_charge();
        }
        false
    }

    /// Takes back the memory of the batches that the application has dropped.
    #[inline]
    fn reclaim(&mut self, moved_on: bool) {
        #[cfg(feature = "groups")]
        if let Some(group) = &mut self.group {
            return group.reclaim(&mut self.reader, moved_on);
        }
        self.reader.inbound.reclaim(moved_on, |_, _| {});
    }

    fn receive(&mut self, id: ConnectionId, io: &mut Io<'_>) {
        if self.reader.is_reply_held(id, io.now) {
            return;
        }
        while let Some(update) = self.reader.cluster.receive(id, io) {
            let Some(Owner::Consumer(call)) = update.owner() else {
                self.observe(update, io.now);
                continue;
            };
            let can_go_on = match call {
                ConsumerCall::Fetch => self.reader.receive_fetch(id, update, io),
                ConsumerCall::Offsets => {
                    self.reader.receive_offsets(id, update, io.now);
                    true
                }
                #[cfg(feature = "groups")]
                ConsumerCall::Share => {
                    self.share.as_mut().is_some_and(|share| share.receive(&mut self.reader, id, update, io))
                }
                #[cfg(feature = "groups")]
                ConsumerCall::Group(call) => {
                    self.with_group(|group, reader| group.receive(reader, call, update, io)) == Some(true)
                }
            };
            if !can_go_on {
                return;
            }
        }
    }

    /// Hears what the cluster has learnt.
    #[cfg_attr(not(feature = "groups"), expect(unused_variables))]
    fn observe(&mut self, update: Update, now: Instant) {
        #[cfg(feature = "groups")]
        if let Some(group) = &mut self.group {
            group.observe(&mut self.reader, update, now);
            // It is no error that a topic which only a pattern matched has been deleted.
            if matches!(update, Update::TopicFailed(topic, crate::error::ErrorKind::UnknownTopic) if group.is_matched(topic))
            {
                return;
            }
        }
        #[cfg(feature = "groups")]
        if let (Some(share), Update::Topic { topic, is_recreated: true }) = (&mut self.share, update) {
            return share.forget_topic(&mut self.reader, topic);
        }
        self.reader.observe(update);
    }
}

/// Shows no records and no settings.
impl fmt::Debug for Consumer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Consumer").field("stats", &self.reader.cluster.stats()).finish_non_exhaustive()
    }
}
