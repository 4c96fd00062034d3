//! Kafka's topic configs: their names, defaults and legal values.

use std::collections::BTreeMap;
use std::format;
use std::string::{String, ToString};
use std::vec::Vec;

/// The configs that have been set on a topic, by name.
pub(super) type Overrides = BTreeMap<String, String>;

#[derive(Debug, Clone, Copy)]
pub(super) enum Kind {
    Boolean,
    OneOf(&'static [&'static str]),
    /// The lowest and highest values.
    Int(i32, i32),
    /// The lowest value.
    Long(i64),
    Ratio,
    /// The items that it may hold, or `None` for any.
    List(Option<&'static [&'static str]>),
}

#[derive(Debug)]
pub(super) struct Definition {
    pub name: &'static str,
    pub default: &'static str,
    pub kind: Kind,
}

const fn define(name: &'static str, default: &'static str, kind: Kind) -> Definition {
    Definition { name, default, kind }
}

const NEVER: &str = "9223372036854775807";
const CODECS: &[&str] = &["uncompressed", "zstd", "lz4", "snappy", "gzip", "producer"];

/// Those of Kafka 4, without tiered storage.
pub(super) const TOPIC_CONFIGS: &[Definition] = &[
    define("cleanup.policy", "delete", Kind::List(Some(&["compact", "delete"]))),
    define("compression.gzip.level", "-1", Kind::Int(-1, 9)),
    define("compression.lz4.level", "9", Kind::Int(1, 17)),
    define("compression.type", "producer", Kind::OneOf(CODECS)),
    define("compression.zstd.level", "3", Kind::Int(-131_072, 22)),
    define("delete.retention.ms", "86400000", Kind::Long(0)),
    define("file.delete.delay.ms", "60000", Kind::Long(0)),
    define("flush.messages", NEVER, Kind::Long(1)),
    define("flush.ms", NEVER, Kind::Long(0)),
    define("follower.replication.throttled.replicas", "", Kind::List(None)),
    define("index.interval.bytes", "4096", Kind::Int(0, i32::MAX)),
    define("leader.replication.throttled.replicas", "", Kind::List(None)),
    define("max.compaction.lag.ms", NEVER, Kind::Long(1)),
    define("max.message.bytes", "1048588", Kind::Int(0, i32::MAX)),
    define("message.timestamp.after.max.ms", "3600000", Kind::Long(0)),
    define("message.timestamp.before.max.ms", NEVER, Kind::Long(0)),
    define("message.timestamp.type", "CreateTime", Kind::OneOf(&["CreateTime", "LogAppendTime"])),
    define("min.cleanable.dirty.ratio", "0.5", Kind::Ratio),
    define("min.compaction.lag.ms", "0", Kind::Long(0)),
    define("min.insync.replicas", "1", Kind::Int(1, i32::MAX)),
    define("preallocate", "false", Kind::Boolean),
    define("retention.bytes", "-1", Kind::Long(i64::MIN)),
    define("retention.ms", "604800000", Kind::Long(-1)),
    define("segment.bytes", "1073741824", Kind::Int(1 << 20, i32::MAX)),
    define("segment.index.bytes", "10485760", Kind::Int(4, i32::MAX)),
    define("segment.jitter.ms", "0", Kind::Long(0)),
    define("segment.ms", "604800000", Kind::Long(1)),
    define("unclean.leader.election.enable", "false", Kind::Boolean),
];

pub(super) fn find(name: &str) -> Option<&'static Definition> {
    TOPIC_CONFIGS.iter().find(|definition| definition.name == name)
}

/// The value as Kafka would report it, or what is wrong with it.
pub(super) fn check(name: &str, value: &str) -> Result<String, String> {
    let definition = find(name).ok_or_else(|| format!("Unknown topic config name: {name}"))?;
    let invalid = || format!("Invalid value {value} for configuration {name}");
    definition.kind.parse(value.trim()).ok_or_else(invalid)
}

/// The items of a list's value.
pub(super) fn items(list: &str) -> Vec<&str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty()).collect()
}

impl Kind {
    /// Its number in a DescribeConfigs reply.
    pub fn code(self) -> i8 {
        match self {
            Self::Boolean => 1,
            Self::OneOf(_) => 2,
            Self::Int(..) => 3,
            Self::Long(_) => 5,
            Self::Ratio => 6,
            Self::List(_) => 7,
        }
    }

    fn parse(self, value: &str) -> Option<String> {
        match self {
            Self::Boolean => Some(value.to_lowercase().parse::<bool>().ok()?.to_string()),
            Self::OneOf(choices) => choices.contains(&value).then(|| value.into()),
            Self::Int(min, max) => Some(value.parse().ok().filter(|n| (min..=max).contains(n))?.to_string()),
            Self::Long(min) => Some(value.parse::<i64>().ok().filter(|&n| n >= min)?.to_string()),
            Self::Ratio => {
                Some(format!("{:?}", value.parse::<f64>().ok().filter(|n| (0.0..=1.0).contains(n))?))
            }
            Self::List(choices) => {
                let items = items(value);
                let is_legal = |item| choices.is_none_or(|choices| choices.contains(item));
                items.iter().all(is_legal).then(|| items.join(","))
            }
        }
    }
}
