//! The offsets of any partition, assigned or not.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::sync::Arc;

use crate::admin::question::{Body, Draft, LEFT_OUT, Question, Reply, Target, verdict};
use crate::admin::{Results, Step};
use crate::cluster::check_topic_name;
use crate::consumer::Watermarks;
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::wire::Api;
use crate::wire::fields::{self, Fields};
use crate::wire::requests::{self, EARLIEST, LATEST, Query};
use crate::wire::schema::Part;
use crate::wire::writer::TopicName;

const MAX_TIMESTAMP: i64 = -3;
/// An older broker would take it for a time.
const MAX_TIMESTAMP_SINCE: u8 = 7;

/// Which of a partition's offsets is wanted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum OffsetSpec {
    /// The oldest.
    Earliest,
    /// The one after the last replicated record.
    Latest,
    /// That of the first record at or after this time, in milliseconds since 1970.
    Timestamp(i64),
    /// That of the record with the latest timestamp, from Kafka 3.0 (KIP-734).
    MaxTimestamp,
}

pub(crate) fn list_offsets(partitions: &[(&str, i32, OffsetSpec)]) -> Step<Results<Option<i64>>> {
    Step::each(partitions.iter().map(|&(topic, partition, spec)| ListOffset::new(topic, partition, spec)))
}

pub(crate) fn watermarks(partitions: &[(&str, i32)]) -> Step<Results<Watermarks>> {
    let ends =
        |spec| partitions.iter().map(move |&(topic, partition)| ListOffset::new(topic, partition, spec));
    Step::ask(ends(OffsetSpec::Earliest).chain(ends(OffsetSpec::Latest)), |mut lows| {
        let highs = lows.split_off(lows.len() / 2);
        let pairs = lows.into_iter().zip(highs).map(|(low, high)| {
            let low = low?.unwrap_or(-1);
            // The start may be the later answer, and the end is never before it.
            Ok(Watermarks { low, high: high?.unwrap_or(-1).max(low) })
        });
        Step::end(Ok(pairs.collect()))
    })
}

/// A partition that a call names.
#[derive(PartialEq)]
pub(in crate::admin) struct Partition {
    pub number: i32,
    pub topic: Arc<str>,
}

impl Partition {
    pub fn new(topic: &str, number: i32) -> Self {
        Self { number, topic: topic.into() }
    }

    pub fn wire_name(&self) -> TopicName<'_> {
        TopicName { name: &self.topic, id: Default::default() }
    }

    pub fn leader(&self) -> Target<'_> {
        Target::Leader(&self.topic, self.number)
    }
}

struct ListOffset {
    partition: Partition,
    timestamp: i64,
}

impl ListOffset {
    fn new(topic: &str, partition: i32, spec: OffsetSpec) -> Self {
        let timestamp = match spec {
            OffsetSpec::Earliest => EARLIEST,
            OffsetSpec::Latest => LATEST,
            OffsetSpec::MaxTimestamp => MAX_TIMESTAMP,
            OffsetSpec::Timestamp(time_ms) => time_ms.max(0),
        };
        Self { partition: Partition::new(topic, partition), timestamp }
    }
}

impl Question for ListOffset {
    type Answer = Option<i64>;
    type Reply = PartitionsReply;

    const MAX_ITEMS: usize = 1_000;

    fn check(&self) -> Result<(), Error> {
        check_topic_name(&self.partition.topic)
    }

    fn api(&self) -> Api {
        Api::ListOffsets
    }

    fn target(&self) -> Target<'_> {
        self.partition.leader()
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        self.partition == other.partition
    }

    fn body(draft: Draft<'_, Self>) -> Result<Body<'_>, Error> {
        if draft.version < MAX_TIMESTAMP_SINCE
            && draft.items.iter().any(|item| item.timestamp == MAX_TIMESTAMP)
        {
            return Err(ErrorKind::UnsupportedApi("ListOffsets for the latest timestamp").into());
        }
        let queries = draft.items.iter().zip(draft.leader_epochs).map(|(item, &leader_epoch)| {
            let query = Query { partition: item.partition.number, leader_epoch, value: item.timestamp };
            (item.partition.wire_name(), query)
        });
        let timeout_ms = draft.timeout_ms.min(i32::MAX as u32);
        Ok(Box::new(move |w| requests::list_offsets(w, draft.options.read_committed, timeout_ms, queries)))
    }

    fn answer(&self, reply: &mut PartitionsReply, _: usize) -> Result<Option<i64>, Error> {
        let (code, offset) = reply.find(&self.partition)?;
        verdict(code)?;
        Ok(Some(offset).filter(|&offset| offset >= 0))
    }
}

/// An error code and an offset for each partition.
#[derive(Default)]
pub(super) struct PartitionsReply {
    topic: String,
    partitions: BTreeMap<(i32, String), (Option<ErrorCode>, i64)>,
}

impl PartitionsReply {
    pub fn find(&self, partition: &Partition) -> Result<(Option<ErrorCode>, i64), Error> {
        Ok(*self.partitions.get(&(partition.number, String::from(&*partition.topic))).ok_or(LEFT_OUT)?)
    }
}

impl Reply for PartitionsReply {
    fn read(&mut self, part: Part, fields: &Fields) -> usize {
        if part == Part::Topic {
            self.topic = fields.text().into();
            return 0;
        }
        // A commit's reply has only the error.
        let offset =
            if fields.is_of(Api::ListOffsets) { fields.get(fields::list_offsets::OFFSET) } else { -1 };
        let key = (fields.get(fields::PARTITION), self.topic.clone());
        self.partitions.insert(key, (fields.error(), offset));
        size_of::<(i32, String, Option<ErrorCode>, i64)>() + self.topic.len()
    }

    fn kept_bytes(&self, _: usize) -> usize {
        0
    }
}
