//! Topics, and where their partitions are placed.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::string::String;
use std::vec::Vec;

use uuid::Uuid;

use super::config::{self, Overrides};
use super::{Cluster, Partition};
use crate::error::ErrorCode;

const DEFAULT_MAX_MESSAGE_BYTES: usize = 1_048_588;

/// A topic's settings and partitions.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Topic {
    /// The largest batch that it takes.
    pub max_message_bytes: usize,
    /// Whether it refuses records with no key, as a compacted topic does.
    pub needs_keys: bool,
    /// The timestamps that it takes, beside -1 for none.
    pub timestamps_ms: RangeInclusive<i64>,
    /// The error that every write to it gets, as when an ACL denies that.
    pub refusal: Option<ErrorCode>,
    /// The error that the metadata has for it, in place of its partitions.
    pub metadata_error: Option<ErrorCode>,
    /// Whether clients may not even describe it.
    pub is_hidden: bool,
    /// Its partitions.
    pub partitions: Vec<Partition>,
    pub(super) id: Uuid,
    overrides: Overrides,
}

impl Topic {
    /// The value of one of Kafka's topic configs, such as `retention.ms`, or `None` if there is no such config.
    pub fn config(&self, name: &str) -> Option<String> {
        let default = config::find(name)?.default;
        Some(self.overrides().remove(name).unwrap_or_else(|| default.into()))
    }

    /// Sets one of Kafka's topic configs, and panics if Kafka would refuse it. Only `max.message.bytes`,
    /// `cleanup.policy` and `min.insync.replicas` have an effect.
    pub fn set_config(&mut self, name: &str, value: &str) {
        let value = config::check(name, value).unwrap_or_else(|problem| panic!("{problem}"));
        let mut overrides = self.overrides();
        overrides.insert(name.into(), value);
        self.set_overrides(overrides);
    }

    /// The configs that have been set, whether by name or through the public fields.
    pub(super) fn overrides(&self) -> Overrides {
        let mut overrides = self.overrides.clone();
        if self.max_message_bytes != max_message_bytes(&overrides) {
            overrides.insert("max.message.bytes".into(), std::format!("{}", self.max_message_bytes));
        }
        if self.needs_keys != is_compacted(&overrides) {
            let policy = if self.needs_keys { "compact" } else { "delete" };
            overrides.insert("cleanup.policy".into(), policy.into());
        }
        overrides
    }

    /// `overrides` have passed [`config::check`].
    pub(super) fn set_overrides(&mut self, overrides: Overrides) {
        self.max_message_bytes = max_message_bytes(&overrides);
        self.needs_keys = is_compacted(&overrides);
        self.overrides = overrides;
    }

    pub(super) fn min_in_sync(&self) -> usize {
        self.overrides.get("min.insync.replicas").and_then(|count| count.parse().ok()).unwrap_or(1)
    }

    /// A partition that a client names.
    pub(super) fn partition(&self, index: i32) -> Option<&Partition> {
        self.partitions.get(usize::try_from(index).ok()?)
    }

    /// How many replicas its new partitions get.
    pub(super) fn replication_factor(&self) -> Option<usize> {
        self.partitions.first().map(|first| first.replicas().len())
    }
}

fn max_message_bytes(overrides: &Overrides) -> usize {
    let set = overrides.get("max.message.bytes");
    set.and_then(|bytes| bytes.parse().ok()).unwrap_or(DEFAULT_MAX_MESSAGE_BYTES)
}

fn is_compacted(overrides: &Overrides) -> bool {
    overrides.get("cleanup.policy").is_some_and(|policy| policy.contains("compact"))
}

impl Cluster {
    /// Creates a topic, or adds partitions to one. Leaders go round the brokers, and each is followed by the
    /// next ones, up to [`Options::replicas`](super::Options::replicas).
    pub fn create_topic(&mut self, name: &str, partitions: u32) -> &mut Topic {
        let existing = self.topics.get(name);
        let first = existing.map_or(0, |topic| topic.partitions.len());
        let replicas = existing.and_then(Topic::replication_factor).unwrap_or(self.default_replicas());
        let brokers = Vec::from_iter(self.broker_ids());
        let added = (first..partitions as usize).map(|index| self.place(index, replicas, &brokers)).collect();
        self.add_partitions(name, added)
    }

    /// Deletes a topic, and returns it.
    pub fn delete_topic(&mut self, name: &str) -> Option<Topic> {
        self.topics.remove(name)
    }

    /// A topic, if it exists.
    pub fn topic(&mut self, name: &str) -> Option<&mut Topic> {
        self.topics.get_mut(name)
    }

    /// A partition.
    pub fn partition(&mut self, topic: &str, partition: i32) -> &mut Partition {
        &mut self.topic(topic).expect("no such topic").partitions[partition as usize]
    }

    pub(super) fn default_replicas(&self) -> usize {
        usize::from(self.options.replicas.unwrap_or(1)).min(self.brokers.len()).max(1)
    }

    /// The replicas of a new partition. They go round `preferred`, and to other brokers only if those are too few.
    pub(super) fn place(&self, index: usize, replicas: usize, preferred: &[i32]) -> Vec<i32> {
        let mut brokers = preferred.to_vec();
        brokers.rotate_left(index % preferred.len());
        brokers.extend(self.broker_ids().filter(|broker| !preferred.contains(broker)));
        brokers.truncate(replicas);
        brokers
    }

    /// Adds a partition for each list of replicas, to a topic that is created if it is new.
    pub(super) fn add_partitions(&mut self, name: &str, added: Vec<Vec<i32>>) -> &mut Topic {
        log::debug!("mock: topic {name} gains {} partitions", added.len());
        let id = self.next_id();
        let topic = self.topics.entry(name.into()).or_insert_with(|| Topic {
            max_message_bytes: DEFAULT_MAX_MESSAGE_BYTES,
            needs_keys: false,
            refusal: None,
            metadata_error: None,
            is_hidden: false,
            timestamps_ms: i64::MIN..=i64::MAX,
            partitions: Vec::new(),
            id: Uuid::from_u64_pair(0x706f_6c6c, id.into()),
            overrides: BTreeMap::new(),
        });
        topic.partitions.extend(added.into_iter().map(Partition::new));
        topic
    }
}

/// Kafka's rule for a topic's name.
pub(super) fn is_legal_name(name: &str) -> bool {
    let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    (1..=249).contains(&name.len()) && name != "." && name != ".." && name.bytes().all(is_legal)
}
