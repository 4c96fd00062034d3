//! Describing share groups (KIP-932), and reading and setting their start offsets.

use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec;
use alloc::vec::Vec;

use kafka_protocol::messages::alter_share_group_offsets_request::{
    AlterShareGroupOffsetsRequestPartition, AlterShareGroupOffsetsRequestTopic,
};
use kafka_protocol::messages::describe_share_group_offsets_request::DescribeShareGroupOffsetsRequestGroup;
use kafka_protocol::messages::share_group_describe_response::Member;
use kafka_protocol::messages::{
    AlterShareGroupOffsetsRequest, AlterShareGroupOffsetsResponse, DescribeShareGroupOffsetsRequest,
    DescribeShareGroupOffsetsResponse, GroupId, ShareGroupDescribeRequest, ShareGroupDescribeResponse,
};

use super::{Decoded, by_topic, code, encode, outcome, owned, text};
use crate::admin::calls::groups::{GroupInfo, MemberInfo, check_group_id, is_not_this_protocol};
use crate::admin::calls::offsets::Partition;
use crate::admin::question::{Body, Draft, LEFT_OUT, Question, Target, invalid, partition_verdict};
use crate::admin::{Results, Step};
use crate::cluster::check_topic_name;
use crate::config::GroupProtocol;
use crate::error::{Error, ErrorCode, GroupError, LinkError};
use crate::wire::Api;

/// How far a share group has come in a partition.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct ShareOffset {
    /// The topic.
    pub topic: String,
    /// The partition.
    pub partition: i32,
    /// Every record before this offset is settled. Later ones may be too, since the broker stores it lazily.
    pub start_offset: i64,
    /// How many records are not settled, if the broker can tell. It needs Kafka 4.2.
    pub lag: Option<i64>,
}

/// Asks whether each of `groups` that was not `found` as a consumer group is a share group.
pub(in crate::admin) fn describe_missing(
    groups: Vec<String>,
    mut found: Results<Option<GroupInfo>>,
) -> Step<Results<Option<GroupInfo>>> {
    let missing: Vec<usize> = (0..found.len()).filter(|&index| matches!(found[index], Ok(None))).collect();
    let questions: Vec<_> = missing.iter().map(|&index| Describe { group: groups[index].clone() }).collect();
    Step::ask(questions, move |answers| {
        for (index, answer) in missing.into_iter().zip(answers) {
            found[index] = answer;
        }
        Step::end(Ok(found))
    })
}

pub(crate) fn offsets(groups: &[&str]) -> Step<Results<Vec<ShareOffset>>> {
    Step::each(groups.iter().map(|&group| DescribeOffsets { group: group.into() }))
}

pub(crate) fn set_offsets(group: &str, offsets: &[(&str, i32, i64)]) -> Step<Results<()>> {
    let group = Arc::<str>::from(group);
    Step::each(offsets.iter().map(|&(topic, number, start_offset)| AlterOffset {
        group: group.clone(),
        partition: Partition::new(topic, number),
        start_offset,
    }))
}

struct Describe {
    group: String,
}

impl Question for Describe {
    type Answer = Option<GroupInfo>;
    type Reply = Decoded<ShareGroupDescribeResponse>;

    fn api(&self) -> Api {
        Api::ShareGroupDescribe
    }

    fn target(&self) -> Target<'_> {
        Target::Coordinator(&self.group)
    }

    fn body(draft: Draft<'_, Self>) -> Result<Body<'_>, Error> {
        let groups = vec![GroupId(text(&draft.items[0].group))];
        let request = ShareGroupDescribeRequest::default().with_group_ids(groups);
        encode(Api::ShareGroupDescribe, &request, draft.version)
    }

    fn answer(&self, reply: &mut Self::Reply, _: usize) -> Result<Self::Answer, Error> {
        let group = reply.message.groups.first().ok_or(LEFT_OUT)?;
        outcome(group.error_code, &group.error_message)?;
        Ok(Some(GroupInfo {
            state: owned(&group.group_state),
            kind: "share".into(),
            protocol: GroupProtocol::Share,
            assignor: owned(&group.assignor_name),
            members: group.members.iter().map(member_info).collect::<Result<_, _>>()?,
        }))
    }

    fn review(&mut self, outcome: Result<Self::Answer, Error>) -> Option<Result<Self::Answer, Error>> {
        match outcome {
            Err(error) if is_not_this_protocol(error.kind()) => Some(Ok(None)),
            outcome => Some(outcome),
        }
    }
}

/// A topic's name is copied for each of its partitions, so an overlong one could take any amount of memory.
fn check_name(topic: &str) -> Result<(), Error> {
    check_topic_name(topic).map_err(|_| LinkError::Malformed("it has an illegal topic name").into())
}

fn member_info(member: &Member) -> Result<MemberInfo, Error> {
    let mut partitions = Vec::new();
    for topic in &member.assignment.topic_partitions {
        check_name(&topic.topic_name)?;
        partitions.extend(topic.partitions.iter().map(|&number| (owned(&topic.topic_name), number)));
    }
    partitions.sort_unstable();
    Ok(MemberInfo {
        id: owned(&member.member_id),
        instance_id: None,
        client_id: owned(&member.client_id),
        host: member.client_host.trim_start_matches('/').into(),
        partitions,
    })
}

struct DescribeOffsets {
    group: String,
}

impl Question for DescribeOffsets {
    type Answer = Vec<ShareOffset>;
    type Reply = Decoded<DescribeShareGroupOffsetsResponse>;

    fn check(&self) -> Result<(), Error> {
        check_group_id(&self.group)
    }

    fn api(&self) -> Api {
        Api::DescribeShareGroupOffsets
    }

    fn target(&self) -> Target<'_> {
        Target::Coordinator(&self.group)
    }

    fn body(draft: Draft<'_, Self>) -> Result<Body<'_>, Error> {
        // A null list of topics stands for all that the group has state for.
        let group = DescribeShareGroupOffsetsRequestGroup::default()
            .with_group_id(GroupId(text(&draft.items[0].group)))
            .with_topics(None);
        let request = DescribeShareGroupOffsetsRequest::default().with_groups(vec![group]);
        encode(Api::DescribeShareGroupOffsets, &request, draft.version)
    }

    fn answer(&self, reply: &mut Self::Reply, _: usize) -> Result<Self::Answer, Error> {
        let group = reply.message.groups.first().ok_or(LEFT_OUT)?;
        outcome(group.error_code, &group.error_message)?;
        let mut offsets = Vec::new();
        for topic in &group.topics {
            check_name(&topic.topic_name)?;
            for partition in &topic.partitions {
                outcome(partition.error_code, &partition.error_message)?;
                // It is -1 until the group has settled a record there, or has been given an offset.
                if partition.start_offset < 0 {
                    continue;
                }
                offsets.push(ShareOffset {
                    topic: owned(&topic.topic_name),
                    partition: partition.partition_index,
                    start_offset: partition.start_offset,
                    lag: Some(partition.lag).filter(|&lag| lag >= 0),
                });
            }
        }
        offsets.sort_unstable();
        Ok(offsets)
    }
}

struct AlterOffset {
    group: Arc<str>,
    partition: Partition,
    start_offset: i64,
}

impl Question for AlterOffset {
    type Answer = ();
    type Reply = Decoded<AlterShareGroupOffsetsResponse>;

    const MAX_ITEMS: usize = 200;

    fn check(&self) -> Result<(), Error> {
        check_topic_name(&self.partition.topic)?;
        if self.partition.number < 0 || self.start_offset < 0 {
            return Err(invalid("a partition or an offset is negative"));
        }
        check_group_id(&self.group)
    }

    fn api(&self) -> Api {
        Api::AlterShareGroupOffsets
    }

    fn target(&self) -> Target<'_> {
        Target::Coordinator(&self.group)
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        self.partition == other.partition
    }

    fn body(draft: Draft<'_, Self>) -> Result<Body<'_>, Error> {
        let partitions = draft.items.iter().map(|item| {
            let part = AlterShareGroupOffsetsRequestPartition::default()
                .with_partition_index(item.partition.number)
                .with_start_offset(item.start_offset);
            (&item.partition, part)
        });
        let topics = by_topic(partitions).map(|(name, partitions)| {
            AlterShareGroupOffsetsRequestTopic::default().with_topic_name(name).with_partitions(partitions)
        });
        let request = AlterShareGroupOffsetsRequest::default()
            .with_group_id(GroupId(text(&draft.items[0].group)))
            .with_topics(topics.collect());
        encode(Api::AlterShareGroupOffsets, &request, draft.version)
    }

    fn answer(&self, reply: &mut Self::Reply, _: usize) -> Result<(), Error> {
        let reply = &reply.message;
        if code(reply.error_code) == Some(ErrorCode::NON_EMPTY_GROUP) {
            return Err(GroupError::HasMembers.into());
        }
        outcome(reply.error_code, &reply.error_message)?;
        let topics =
            reply.responses.iter().filter(|topic| topic.topic_name.as_str() == &*self.partition.topic);
        let mut results = topics.flat_map(|topic| &topic.partitions);
        let result =
            results.find(|result| result.partition_index == self.partition.number).ok_or(LEFT_OUT)?;
        partition_verdict(code(result.error_code), result.error_message.as_deref().unwrap_or(""))
    }

    fn locate(&self, error: Error) -> Error {
        if error.timed_out() {
            return error;
        }
        error.in_partition(&self.partition.topic, self.partition.number)
    }
}
