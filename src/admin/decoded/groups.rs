//! Deleting groups, and their offsets.

use alloc::string::String;
use alloc::sync::Arc;

use kafka_protocol::messages::offset_delete_request::{
    OffsetDeleteRequestPartition, OffsetDeleteRequestTopic,
};
use kafka_protocol::messages::{
    DeleteGroupsRequest, DeleteGroupsResponse, GroupId, OffsetDeleteRequest, OffsetDeleteResponse,
};

use super::{Decoded, by_topic, encode, outcome, text};
use crate::admin::calls::groups::check_group_id;
use crate::admin::calls::offsets::Partition;
use crate::admin::question::{Body, Draft, LEFT_OUT, Question, Target, partition_verdict};
use crate::admin::{Results, Step};
use crate::cluster::check_topic_name;
use crate::error::Error;
use crate::wire::Api;

pub(crate) fn delete(groups: &[&str]) -> Step<Results<()>> {
    Step::each(groups.iter().map(|&group| Delete { group: group.into() }))
}

pub(crate) fn delete_offsets(group: &str, partitions: &[(&str, i32)]) -> Step<Results<()>> {
    let group = Arc::<str>::from(group);
    let item =
        |&(topic, number)| DeleteOffset { group: group.clone(), partition: Partition::new(topic, number) };
    Step::each(partitions.iter().map(item))
}

struct Delete {
    group: String,
}

impl Question for Delete {
    type Answer = ();
    type Reply = Decoded<DeleteGroupsResponse>;

    const MAX_ITEMS: usize = 100;

    fn check(&self) -> Result<(), Error> {
        check_group_id(&self.group)
    }

    fn api(&self) -> Api {
        Api::DeleteGroups
    }

    fn target(&self) -> Target<'_> {
        Target::Coordinator(&self.group)
    }

    fn body(draft: Draft<'_, Self>) -> Result<Body<'_>, Error> {
        let groups = draft.items.iter().map(|item| GroupId(text(&item.group)));
        encode(
            Api::DeleteGroups,
            &DeleteGroupsRequest::default().with_groups_names(groups.collect()),
            draft.version,
        )
    }

    fn answer(&self, reply: &mut Self::Reply, _: usize) -> Result<(), Error> {
        let mut results = reply.message.results.iter();
        let result = results.find(|result| result.group_id.as_str() == self.group).ok_or(LEFT_OUT)?;
        outcome(result.error_code, &None)
    }
}

struct DeleteOffset {
    group: Arc<str>,
    partition: Partition,
}

impl Question for DeleteOffset {
    type Answer = ();
    type Reply = Decoded<OffsetDeleteResponse>;

    const MAX_ITEMS: usize = 200;

    fn check(&self) -> Result<(), Error> {
        check_topic_name(&self.partition.topic)?;
        check_group_id(&self.group)
    }

    fn api(&self) -> Api {
        Api::OffsetDelete
    }

    fn target(&self) -> Target<'_> {
        Target::Coordinator(&self.group)
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        self.partition == other.partition
    }

    fn body(draft: Draft<'_, Self>) -> Result<Body<'_>, Error> {
        let partitions = draft.items.iter().map(|Self { partition, .. }| {
            (partition, OffsetDeleteRequestPartition::default().with_partition_index(partition.number))
        });
        let topics = by_topic(partitions).map(|(name, partitions)| {
            OffsetDeleteRequestTopic::default().with_name(name).with_partitions(partitions)
        });
        let request = OffsetDeleteRequest::default()
            .with_group_id(GroupId(text(&draft.items[0].group)))
            .with_topics(topics.collect());
        encode(Api::OffsetDelete, &request, draft.version)
    }

    fn answer(&self, reply: &mut Self::Reply, _: usize) -> Result<(), Error> {
        outcome(reply.message.error_code, &None)?;
        let topics =
            reply.message.topics.iter().filter(|topic| topic.name.as_str() == &*self.partition.topic);
        let mut results = topics.flat_map(|topic| &topic.partitions);
        let result =
            results.find(|result| result.partition_index == self.partition.number).ok_or(LEFT_OUT)?;
        partition_verdict(super::code(result.error_code), "")
    }

    fn locate(&self, error: Error) -> Error {
        error.in_partition(&self.partition.topic, self.partition.number)
    }
}
