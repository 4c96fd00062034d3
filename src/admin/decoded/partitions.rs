//! Deleting a partition's oldest records, and electing its leader.

use kafka_protocol::messages::delete_records_request::{DeleteRecordsPartition, DeleteRecordsTopic};
use kafka_protocol::messages::elect_leaders_request::TopicPartitions;
use kafka_protocol::messages::{
    DeleteRecordsRequest, DeleteRecordsResponse, ElectLeadersRequest, ElectLeadersResponse,
};

use super::{Decoded, by_topic, code, encode, outcome};
use crate::admin::calls::offsets::Partition;
use crate::admin::question::{
    Body, Draft, LEFT_OUT, Question, Target, invalid, is_retriable, partition_verdict, verdict,
};
use crate::admin::{Results, Step};
use crate::cluster::check_topic_name;
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::wire::Api;
use crate::wire::requests::broker_timeout;

/// Which replica an election makes the leader.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Election {
    /// The first in the partition's list, if it is in sync.
    Preferred = 0,
    /// Any live one, if the partition has no leader. Records that it lacks are lost.
    Unclean = 1,
}

pub(crate) fn delete_records(partitions: &[(&str, i32, i64)]) -> Step<Results<i64>> {
    let item = |&(topic, number, before)| DeleteRecords { partition: Partition::new(topic, number), before };
    Step::each(partitions.iter().map(item))
}

pub(crate) fn elect_leaders(election: Election, partitions: &[(&str, i32)]) -> Step<Results<bool>> {
    Step::each(
        partitions
            .iter()
            .map(|&(topic, number)| Elect { partition: Partition::new(topic, number), election }),
    )
}

struct DeleteRecords {
    partition: Partition,
    before: i64,
}

impl Question for DeleteRecords {
    type Answer = i64;
    type Reply = Decoded<DeleteRecordsResponse>;

    const MAX_ITEMS: usize = 500;
    const IS_HELD: bool = true;

    fn check(&self) -> Result<(), Error> {
        // A broker takes -1 for the end, and that is also what an unknown offset looks like.
        if self.before < 0 {
            return Err(invalid("the offset to delete records before is negative"));
        }
        check_topic_name(&self.partition.topic)
    }

    fn api(&self) -> Api {
        Api::DeleteRecords
    }

    fn target(&self) -> Target<'_> {
        self.partition.leader()
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        self.partition == other.partition
    }

    fn body(draft: Draft<'_, Self>) -> Result<Body<'_>, Error> {
        let partitions = draft.items.iter().map(|Self { partition, before }| {
            (
                partition,
                DeleteRecordsPartition::default().with_partition_index(partition.number).with_offset(*before),
            )
        });
        let topics = by_topic(partitions).map(|(name, partitions)| {
            DeleteRecordsTopic::default().with_name(name).with_partitions(partitions)
        });
        let request = DeleteRecordsRequest::default()
            .with_topics(topics.collect())
            .with_timeout_ms(broker_timeout(draft.timeout_ms));
        encode(Api::DeleteRecords, &request, draft.version)
    }

    fn answer(&self, reply: &mut Self::Reply, _: usize) -> Result<i64, Error> {
        let topics =
            reply.message.topics.iter().filter(|topic| topic.name.as_str() == &*self.partition.topic);
        let mut results = topics.flat_map(|topic| &topic.partitions);
        let result =
            results.find(|result| result.partition_index == self.partition.number).ok_or(LEFT_OUT)?;
        verdict(code(result.error_code)).map(|()| result.low_watermark)
    }
}

struct Elect {
    partition: Partition,
    election: Election,
}

impl Question for Elect {
    type Answer = bool;
    type Reply = Decoded<ElectLeadersResponse>;

    const MAX_ITEMS: usize = 500;
    const IS_HELD: bool = true;

    fn check(&self) -> Result<(), Error> {
        check_topic_name(&self.partition.topic)
    }

    fn api(&self) -> Api {
        Api::ElectLeaders
    }

    fn target(&self) -> Target<'_> {
        Target::Controller
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        self.partition == other.partition
    }

    fn body(draft: Draft<'_, Self>) -> Result<Body<'_>, Error> {
        let topics = by_topic(draft.items.iter().map(|item| (&item.partition, item.partition.number)))
            .map(|(name, numbers)| TopicPartitions::default().with_topic(name).with_partitions(numbers));
        let request = ElectLeadersRequest::default()
            .with_election_type(draft.items[0].election as i8)
            .with_topic_partitions(Some(topics.collect()))
            .with_timeout_ms(broker_timeout(draft.timeout_ms));
        encode(Api::ElectLeaders, &request, draft.version)
    }

    fn answer(&self, reply: &mut Self::Reply, _: usize) -> Result<bool, Error> {
        outcome(reply.message.error_code, &None)?;
        let topics = reply.message.replica_election_results.iter();
        let topics = topics.filter(|topic| topic.topic.as_str() == &*self.partition.topic);
        let mut results = topics.flat_map(|topic| &topic.partition_result);
        let result = results.find(|result| result.partition_id == self.partition.number).ok_or(LEFT_OUT)?;
        if code(result.error_code) == Some(ErrorCode::ELECTION_NOT_NEEDED) {
            return Ok(false);
        }
        partition_verdict(code(result.error_code), result.error_message.as_deref().unwrap_or(""))
            .map(|()| true)
    }

    /// That no replica can be elected is the election's result.
    fn is_retriable(error: &Error) -> bool {
        let has_no_candidate = matches!(
            error.kind(),
            ErrorKind::Broker(
                ErrorCode::PREFERRED_LEADER_NOT_AVAILABLE | ErrorCode::ELIGIBLE_LEADERS_NOT_AVAILABLE
            )
        );
        is_retriable(error) && !has_no_candidate
    }

    fn locate(&self, error: Error) -> Error {
        error.in_partition(&self.partition.topic, self.partition.number)
    }
}
