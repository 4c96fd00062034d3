//! Consuming, for both of librdkafka's interfaces.
//!
//! `assignment` starts and stops partitions, `feed` copies their batches onto queues, `commits` keeps
//! their offsets, and `rebalance` takes the group's changes through the application one at a time.

mod assignment;
mod commit_calls;
mod commits;
mod feed;
mod group_calls;
mod group_metadata;
mod markers;
mod offset_files;
mod partition_calls;
mod rebalance;
mod simple_calls;

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::time::Instant;

use pollka::Consumer;
use serde_json::{Value, json};

use self::commits::Commits;
pub use self::group_calls::rebalance_by_default;
pub use self::group_metadata::GroupMetadata;
use self::markers::Backlog;
use self::rebalance::Membership;
use crate::code::Code;
use crate::handle::Context;
use crate::partitions::{Element, OFFSET_INVALID};
use crate::queue::QueueId;
use crate::topic::TopicId;

type Key = (TopicId, i32);

pub struct Consuming {
    pub client: Consumer,
    /// Those that the application has started. The client may have more, paused.
    partitions: BTreeMap<Key, Partition>,
    /// Those that the application has paused. As in librdkafka, that outlasts their being revoked.
    paused: BTreeSet<Key>,
    /// The queues that the application has asked for by partition.
    partition_queues: BTreeMap<Key, QueueId>,
    membership: Membership,
    commits: Commits,
    stores_offsets: bool,
    /// The messages and bytes at which a queue's partitions are paused.
    queue_limits: (usize, usize),
    /// At least as many as are paused for that.
    backlogged: usize,
    /// The client's count of replies when its positions were last looked at.
    replies_seen: u64,
    /// A turn is needed at once, though no socket will say so.
    has_more: bool,
    /// Once it is closing, when it stops waiting for that.
    closes_by: Option<Instant>,
    /// The program has yet to be told that closing has ended.
    closes_on_queue: bool,
}

struct Partition {
    queue: QueueId,
    origin: Origin,
    is_auto_committed: bool,
    /// Where its offset is kept, if not in Kafka.
    file: Option<std::path::PathBuf>,
    /// The offset after the last message that the application took, and any markers behind it.
    position: Option<i64>,
    backlog: Backlog,
    /// The offset to commit, and whether it is newer than the last commit.
    stored: Option<i64>,
    is_dirty: bool,
    /// Paused because nobody is reading its queue.
    is_backlogged: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Assigned,
    /// By `rd_kafka_consume_start`.
    Started {
        owns_queue: bool,
    },
}

impl Consuming {
    pub fn new(cx: &Context) -> Result<Self, Box<dyn Error>> {
        let conf = &cx.handle.conf;
        let mut client = Consumer::new(conf.for_consumer(&cx.access.config))?;
        // Batches go onto queues, and the client is driven while the application takes their messages.
        client.deliver_whole_batches();
        client.announce_every_round();
        cx.handle.watch_also(client.watch().fd)?;
        Ok(Self {
            client,
            partitions: BTreeMap::new(),
            paused: BTreeSet::new(),
            partition_queues: BTreeMap::new(),
            membership: Membership::new(conf),
            commits: Commits::new(conf),
            stores_offsets: conf.read("enable.auto.offset.store"),
            queue_limits: (
                conf.read("queued.min.messages"),
                conf.read::<usize>("queued.max.messages.kbytes") << 10,
            ),
            backlogged: 0,
            replies_seen: 0,
            has_more: false,
            closes_by: None,
            closes_on_queue: false,
        })
    }

    /// `is_awaited` says that a thread of the application's is waiting in a call.
    pub fn drive(&mut self, cx: &mut Context, now: Instant, is_awaited: bool) {
        self.has_more = false;
        self.client.poll_io(0).unwrap_or_else(|error| cx.raise(Code::from(&error), error));
        self.check_polling(cx, now, is_awaited);
        self.pass_all_markers(cx);
        self.membership.joining_until.take_if(|until| now >= *until);
        self.advance_commits(cx, now);
        if self.closes_on_queue {
            self.pass_on_rebalance(cx);
            self.announce_closing(cx, now);
        }
    }

    /// The next timer beside the client's own.
    pub fn deadline(&self) -> Option<Instant> {
        self.has_more.then(Instant::now).or(self
            .commits
            .deadline()
            .into_iter()
            .chain(self.membership.joining_until)
            .chain(self.closes_by.filter(|_| self.closes_on_queue))
            .min())
    }

    pub fn is_committing(&self) -> bool {
        !self.commits.is_idle()
    }

    /// The partition that `element` names, if the application has it or has left it paused.
    fn key_of(&self, cx: &Context, element: &Element) -> Result<Key, Code> {
        let key = cx.topics.find(&element.topic()).map(|topic| (topic, element.partition));
        key.filter(|key| self.partitions.contains_key(key) || self.paused.contains(key))
            .ok_or(Code::UNKNOWN_PARTITION)
    }

    /// What only this layer knows of a partition's statistics.
    pub fn statistics(&self, cx: &Context, topic: &str, number: i32) -> Value {
        let Some(partition) = cx.topics.find(topic).and_then(|id| self.partitions.get(&(id, number))) else {
            return json!({});
        };
        let (ends, committed) = (self.client.watermarks(topic, number), self.client.committed(topic, number));
        let lag =
            |offset: Option<i64>| ends.zip(offset).map_or(-1, |(ends, offset)| (ends.high - offset).max(0));
        json!({
            "desired": true, "fetch_state": "active",
            "app_offset": partition.position.unwrap_or(OFFSET_INVALID),
            "stored_offset": partition.stored.unwrap_or(OFFSET_INVALID),
            "lo_offset": ends.map_or(OFFSET_INVALID, |ends| ends.low),
            "consumer_lag": lag(committed), "consumer_lag_stored": lag(partition.stored),
        })
    }
}
