//! A share group's records (KIP-932): acquiring them, lending them out, and acknowledging them.
//!
//! `requests` keeps a session with each leader. `receive` takes a reply's batches as far as there is room, and then
//! learns which of their records were acquired. Those go in the table of `locks`. A batch that did not fit is read
//! again by a plain Fetch, through a `sieve` if it is larger than the receive space. `deliver` lends the records out.

mod deliver;
mod locks;
mod receive;
mod requests;
mod sieve;

use alloc::string::String;
use alloc::vec::Vec;

use bytes::BytesMut;

pub use self::locks::Acknowledgement;
use self::locks::{Lock, Locks, State};
use self::receive::Reply;
pub(super) use self::requests::ACKNOWLEDGEMENT_BYTES;
use super::assignment::Key;
use super::fetch::Membership;
use super::{Consumer, Reader};
use crate::cluster::{BrokerId, TopicId};
use crate::config::{Settings, invalid};
use crate::error::{Error, ErrorKind, GroupError};
use crate::plan::Plan;
use crate::record::BatchHeader;
use crate::status::Event;
use crate::time::{Instant, Random};
use crate::wire::Api;

/// The broker's default, until a reply gives its own.
const LOCK_MS: u32 = 30_000;
/// How long an acknowledgement waits for a fetch to carry it, or for others to join it.
const LINGER_MS: u32 = 50;
/// An acknowledgement waits behind a fetch, and a fetch may acquire records after the application has turned away.
const WAIT_MS: u32 = 500;
const ROOMY_BUDGET_BYTES: usize = 4 << 20;

/// A member's dealings with one leader. It has one request in flight, since each takes the next epoch.
#[derive(Debug, Default)]
struct Session {
    /// That of the next request. 0 opens a session.
    epoch: i32,
    /// The broker ends a session with its connection, which has this serial number.
    connection: u64,
    /// How many partitions it has been given. It goes on fetching them all until it is opened again.
    partitions: usize,
    /// Whether this broker has ever given records. If not, the table of locks need not be searched for it.
    has_given: bool,
    in_flight: Option<Api>,
    sent_at: Instant,
    /// The most records that the request in flight may acquire.
    asked_records: u32,
    /// What the last reply had no room for.
    missed_bytes: u32,
    retry_at: Instant,
    failures: u8,
    reply: Reply,
}

pub(super) struct Share {
    group: String,
    member: String,
    /// One for each place in the table of brokers.
    sessions: Vec<Session>,
    /// The broker that is asked first, since a small window may not be enough for all.
    first_broker: usize,
    locks: Locks,
    /// The most records that it holds at once.
    window: usize,
    /// Whole batches, until their reply has said which of their records are acquired.
    staged: Vec<(BrokerId, BatchHeader, BytesMut)>,
    last_batch_id: u32,
    /// The id of the batch that is being delivered, and its first offset that has not been looked at.
    cursor: (u32, i64),
    /// A batch's records count as delivered one by one, so that those behind a slow one can be released.
    hands_out_singly: bool,
    /// The partition of the last batch that was lent.
    lent_key: Option<Key>,
    /// The application has found nothing to take. Records are acquired only then, as their locks run from that moment.
    is_asked: bool,
    /// How many records to acquire at a time. It follows the application's pace.
    max_records: u32,
    /// The records that have been delivered since the last fetch, and when the latest batch came.
    round_records: u32,
    arrived_at: Instant,
    max_batch_records: u32,
    wait_ms: u32,
    lock_ms: u32,
    /// When the acknowledgements that no fetch has carried go by themselves.
    acknowledge_at: Instant,
    /// The time of the last turn.
    now: Instant,
    is_closing: bool,
    /// The first acknowledgement that has failed since the application last asked.
    failure: Option<Error>,
}

impl Share {
    pub fn plan(plan: &mut Plan, settings: &Settings, queued_batches: usize) {
        let staged_bytes = queued_batches * size_of::<(BrokerId, BatchHeader, BytesMut)>();
        let id_bytes = settings.group_id.as_ref().map_or(0, String::len) + 64;
        plan.add(
            "share sessions",
            size_of::<Self>() + id_bytes + staged_bytes + (plan.brokers + 1) * size_of::<Session>(),
        );
        plan.add_table("acquired records", lock_count(plan, settings), size_of::<Lock>());
    }

    pub fn new(settings: &Settings, c: &mut Reader) -> Result<Option<Self>, Error> {
        let Some(group) = settings.group_id.clone().filter(|_| settings.is_share_group()) else {
            return Ok(None);
        };
        let conflicts = [
            (settings.instance_id.is_some(), "group.instance.id: a share group has no static members"),
            (
                settings.assignors.is_some(),
                "partition.assignment.strategy: the broker assigns its partitions",
            ),
            (
                settings.remote_assignor.is_some(),
                "group.remote.assignor: the broker has one for all share groups",
            ),
            (
                settings.offset_reset.is_some(),
                "auto.offset.reset: set the group's share.auto.offset.reset on the broker",
            ),
            (
                settings.isolation_level.is_some(),
                "isolation.level: set the group's share.isolation.level on the broker",
            ),
        ];
        if let Some((_, why)) = conflicts.iter().find(|(is_set, _)| *is_set) {
            return Err(invalid(format_args!("group.protocol=share does not go with {why}")));
        }
        c.pace.turn_off();
        let plan = &c.settings.plan;
        Ok(Some(Self {
            group,
            sessions: (0..=plan.brokers).map(|_| Session::default()).collect(),
            first_broker: 0,
            locks: Locks::new(plan.residency.table(lock_count(plan, settings))),
            window: settings.queue_window() as usize,
            staged: plan.residency.table(c.settings.queued_batches),
            member: member_id(c.cluster.random()),
            last_batch_id: 0,
            cursor: (0, 0),
            hands_out_singly: false,
            lent_key: None,
            is_asked: false,
            max_records: 1,
            round_records: 0,
            arrived_at: Instant::PAST,
            max_batch_records: settings.max_poll_records.unwrap_or(u32::MAX),
            wait_ms: settings.fetch_wait_ms.unwrap_or(WAIT_MS),
            lock_ms: LOCK_MS,
            acknowledge_at: Instant::NEVER,
            now: Instant::PAST,
            is_closing: false,
            failure: None,
        }))
    }

    pub fn member_id(&self) -> &str {
        &self.member
    }

    pub fn refers_to(&self, topic: TopicId) -> bool {
        self.locks.iter().any(|lock| lock.key.topic == topic)
            || self
                .sessions
                .iter()
                .any(|session| session.reply.partition().is_some_and(|key| key.topic == topic))
    }

    /// Drops what concerns a topic that was created again. The sessions have its old id.
    pub fn forget_topic(&mut self, c: &mut Reader, topic: TopicId) {
        self.locks.retain(|lock| lock.key.topic != topic);
        for index in c.assignment.of_topic(topic) {
            c.assignment.partitions[index].session = Membership::None;
        }
    }

    /// Has the sessions closed with the last acknowledgements. That releases every other record.
    pub fn begin_close(&mut self) {
        self.is_closing = true;
        self.locks.retain(|lock| matches!(lock.state, State::Settled(_)));
    }

    pub fn is_settled(&self) -> bool {
        let is_open = |session: &Session| session.in_flight.is_some() || session.epoch > 0;
        let is_ending = self.is_closing && self.sessions.iter().any(is_open);
        !is_ending && !self.locks.iter().any(|lock| matches!(lock.state, State::Settled(_)))
    }

    pub fn take_failure(&mut self) -> Option<Error> {
        self.failure.take()
    }

    /// Forgets the locks that `is_lost` picks, and says so if the application has had any of their records.
    fn lose(&mut self, c: &mut Reader, cause: ErrorKind, is_lost: impl Fn(&Lock) -> bool) {
        let mut known = self.locks.iter().filter(|lock| is_lost(lock) && lock.matters_to_application());
        if let Some(first) = known.next() {
            let error = lock_lost(c, first.key, first.offset);
            let error = error.with_detail(format_args!("{cause}; records concerned: {}", 1 + known.count()));
            self.failure.get_or_insert_with(|| error.clone());
            c.cluster.raise(Event::Error(error));
        }
        self.locks.retain(|lock| !is_lost(lock));
        c.topic_use.note_change();
    }

    /// Gives a partition's undelivered records back, and fetches no more of it until the application resumes it.
    fn halt(&mut self, c: &mut Reader, key: Key, cause: ErrorKind) {
        for lock in self.locks.of_mut(key).iter_mut().filter(|lock| lock.is_undelivered()) {
            lock.release();
        }
        self.acknowledge_at = Instant::PAST;
        c.cluster.wake();
        match c.assignment.find(key) {
            Some(index) => c.assignment.halt(index, cause),
            None => {
                let error = Error::from(cause).in_partition(&c.cluster.topics[key.topic].name, key.partition);
                c.cluster.raise(Event::Error(error));
            }
        }
    }

    fn acknowledge_soon(&mut self, c: &mut Reader) {
        if self.acknowledge_at == Instant::NEVER {
            self.acknowledge_at = self.now + LINGER_MS;
            c.cluster.wake_by(self.acknowledge_at);
        }
    }

    #[cfg(feature = "mock")]
    pub fn assert_invariants(&self, c: &Reader) {
        assert!(self.locks.iter().is_sorted_by(|one, next| (one.key, one.offset) < (next.key, next.offset)));
        for lock in self.locks.iter() {
            assert!(!c.cluster.topics[lock.key.topic].is_retired, "a released topic has acquired records");
            assert!(!lock.is_sent || self.sessions[lock.broker.index()].in_flight.is_some());
            if let State::Queued(id) = lock.state {
                assert!(c.inbound.queued().any(|batch| batch.position_id == id), "a record's batch has gone");
            }
        }
    }
}

/// With places for a second window, a fetch can acquire one while it acknowledges the other.
fn lock_count(plan: &Plan, settings: &Settings) -> usize {
    settings.queue_window() as usize * if plan.budget_bytes() >= ROOMY_BUDGET_BYTES { 2 } else { 1 }
}

fn lock_lost(c: &Reader, key: Key, offset: i64) -> Error {
    Error::from(GroupError::LockLost)
        .in_partition(&c.cluster.topics[key.topic].name, key.partition)
        .at_offset(Some(offset))
}

/// Brokers expect 16 bytes in URL-safe base64, whose last letter holds only two bits.
fn member_id(random: &mut Random) -> String {
    const LETTERS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    (0..21).map(|_| char::from(LETTERS[random.below(LETTERS.len() as u32) as usize])).chain(['A']).collect()
}

impl Consumer {
    /// Settles a record that a share group has delivered. It does no I/O: the next fetch carries it, or else a request
    /// of its own after 50 ms. Until then the consumer renews the record's lock whenever it is driven.
    ///
    /// It fails with [`GroupError::LockLost`] unless the record is this member's and unsettled. If the broker refuses
    /// it later, that raises an event, and is kept for [`take_commit_error`](Self::take_commit_error).
    pub fn acknowledge(
        &mut self,
        topic: &str,
        partition: i32,
        offset: i64,
        acknowledgement: Acknowledgement,
    ) -> Result<(), Error> {
        let (c, share) = (
            &mut self.reader,
            self.share.as_mut().ok_or_else(|| invalid("this needs group.protocol=share"))?,
        );
        let key = c.cluster.topics.find(topic).map(|topic| Key { topic, partition });
        let Some(lock) =
            key.and_then(|key| share.locks.find(key, offset)).filter(|lock| lock.state == State::Delivered)
        else {
            return Err(Error::from(GroupError::LockLost)
                .in_partition(&topic.into(), partition)
                .at_offset(Some(offset)));
        };
        lock.settle(Some(acknowledgement));
        share.acknowledge_soon(c);
        Ok(())
    }

    /// Has a share group's records count as delivered only at [`hand_out`](Self::hand_out).
    #[cfg(feature = "std")]
    pub(crate) fn hand_out_singly(&mut self) {
        if let Some(share) = &mut self.share {
            share.hands_out_singly = true;
        }
    }

    /// Whether the record at `offset` of the last batch may go to the application.
    #[cfg(feature = "std")]
    #[inline]
    pub(crate) fn hand_out(&mut self, offset: i64) -> bool {
        self.share.as_mut().is_none_or(|share| share.hand_out(&mut self.reader, offset))
    }

    /// Whether a share group's records have been acquired and not yet delivered.
    #[cfg(feature = "std")]
    pub(crate) fn has_acquired_ahead(&self) -> bool {
        self.share.as_ref().is_some_and(|share| share.locks.iter().rev().any(Lock::is_undelivered))
    }
}
