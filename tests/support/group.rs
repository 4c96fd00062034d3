//! What the brokers know of a consumer group.

use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestTopic;
use kafka_protocol::messages::{
    DescribeConfigsRequest, DescribeGroupsRequest, FindCoordinatorRequest, GroupId,
    IncrementalAlterConfigsRequest, OffsetFetchRequest, TopicName,
};
use kafka_protocol::protocol::StrBytes;

use super::wire::{ask_until_answered, call};
use super::{Properties, Topic, unique_name};

const GROUP_RESOURCE: i8 = 32;

/// A uniquely named group that reads one topic.
pub struct Group<'a> {
    pub id: String,
    pub topic: &'a Topic,
}

impl<'a> Group<'a> {
    pub fn of(topic: &'a Topic) -> Self {
        Self { id: unique_name("group"), topic }
    }

    /// A share group to be, which reads from the start of the log.
    pub fn sharing(topic: &'a Topic) -> Self {
        let group = Self::of(topic);
        group.configure(&[("share.auto.offset.reset", "earliest")]);
        group
    }

    /// The id of the broker that coordinates it.
    pub fn coordinator(&self) -> i32 {
        let request = FindCoordinatorRequest::default().with_key(StrBytes::from_string(self.id.clone()));
        self.ask(|address| call(address, 3, &request).ok().filter(|found| found.error_code == 0)).node_id.0
    }

    /// Its offset for a partition, or -1.
    pub fn committed(&self, partition: i32) -> i64 {
        let topic = OffsetFetchRequestTopic::default()
            .with_name(TopicName(StrBytes::from_string(self.topic.name().to_owned())))
            .with_partition_indexes(vec![partition]);
        let request = OffsetFetchRequest::default()
            .with_group_id(GroupId(StrBytes::from_string(self.id.clone())))
            .with_topics(Some(vec![topic]));
        self.ask(|address| {
            let response = call(address, 7, &request).ok().filter(|response| response.error_code == 0)?;
            let found = &response.topics[0].partitions[0];
            (found.error_code == 0).then_some(found.committed_offset)
        })
    }

    /// How many members a classic group has, or 0 during a rebalance.
    pub fn stable_members(&self) -> usize {
        let request = DescribeGroupsRequest::default()
            .with_groups(vec![GroupId(StrBytes::from_string(self.id.clone()))]);
        let group = self.ask(|address| {
            call(address, 2, &request).ok()?.groups.pop().filter(|group| group.error_code == 0)
        });
        if &*group.group_state == "Stable" { group.members.len() } else { 0 }
    }

    /// Sets configs of the group, such as `share.auto.offset.reset`, and waits until every broker has them.
    pub fn configure(&self, configs: Properties) {
        let text = |text: &str| StrBytes::from_string(text.to_owned());
        let changes = configs.iter().map(|(name, value)| {
            AlterableConfig::default().with_name(text(name)).with_value(Some(text(value)))
        });
        let resource = AlterConfigsResource::default()
            .with_resource_type(GROUP_RESOURCE)
            .with_resource_name(text(&self.id))
            .with_configs(changes.collect());
        let request = IncrementalAlterConfigsRequest::default().with_resources(vec![resource]);
        let result = self.ask(|address| call(address, 1, &request).ok()).responses.remove(0);
        assert_eq!(result.error_code, 0, "cannot configure {}: {:?}", self.id, result.error_message);

        let resource = DescribeConfigsResource::default()
            .with_resource_type(GROUP_RESOURCE)
            .with_resource_name(text(&self.id))
            .with_configuration_keys(None);
        let request = DescribeConfigsRequest::default().with_resources(vec![resource]);
        for broker in self.topic.cluster().brokers() {
            self.ask(|_| {
                let found = call(broker, 4, &request).ok()?.results.remove(0).configs;
                let is_set = |&(name, value): &(&str, &str)| {
                    found.iter().any(|config| &*config.name == name && config.value.as_deref() == Some(value))
                };
                configs.iter().all(is_set).then_some(())
            });
        }
    }

    fn ask<T>(&self, attempt: impl Fn(&str) -> Option<T>) -> T {
        ask_until_answered(self.topic.cluster(), &self.id, attempt)
    }
}
