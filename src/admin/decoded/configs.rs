//! Reading and changing the configs of topics, brokers and groups.

use alloc::string::{String, ToString};
use alloc::sync::Arc;
use alloc::vec::Vec;

use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};
use kafka_protocol::messages::{
    DescribeConfigsRequest, DescribeConfigsResponse, IncrementalAlterConfigsRequest,
    IncrementalAlterConfigsResponse,
};

use super::{Decoded, encode, outcome, owned, text};
use crate::admin::calls::groups::check_group_id;
use crate::admin::question::{Body, Draft, LEFT_OUT, Question, Target, check_length, invalid};
use crate::admin::{Results, Step};
use crate::cluster::check_topic_name;
use crate::error::Error;
use crate::wire::Api;

const TOPIC: i8 = 2;
const BROKER: i8 = 4;
const GROUP: i8 = 32;

/// Something that has configs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConfigResource<'a> {
    /// A topic.
    Topic(&'a str),
    /// The broker with this id, which must be running.
    Broker(i32),
    /// The defaults that all brokers share.
    AllBrokers,
    /// A group, from Kafka 4.0.
    Group(&'a str),
}

/// A change to one config. The others keep their values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConfigChange<'a> {
    /// Gives the named config a value.
    Set(&'a str, &'a str),
    /// Returns it to its default.
    Delete(&'a str),
    /// Adds a value to a list, such as `cleanup.policy`.
    Append(&'a str, &'a str),
    /// Removes a value from a list.
    Subtract(&'a str, &'a str),
}

/// A config and its value.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConfigEntry {
    /// Its name.
    pub name: String,
    /// `None` if it has no value, or is sensitive.
    pub value: Option<String>,
    /// Where the value is set.
    pub source: ConfigSource,
    /// Whether it cannot be changed while the broker runs.
    pub is_read_only: bool,
    /// Whether the broker withholds its value.
    pub is_sensitive: bool,
}

/// Where a config's value is set.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConfigSource {
    /// On the topic.
    Topic,
    /// On the broker, while it runs.
    Broker,
    /// On all brokers, while they run.
    AllBrokers,
    /// In the broker's properties file.
    BrokerFile,
    /// Nowhere: it is Kafka's default.
    Default,
    /// On the group.
    Group,
    /// Somewhere that pollka has no name for.
    Unknown,
}

impl ConfigSource {
    fn from_code(code: i8) -> Self {
        match code {
            1 => Self::Topic,
            2 => Self::Broker,
            3 => Self::AllBrokers,
            4 => Self::BrokerFile,
            5 => Self::Default,
            8 => Self::Group,
            _ => Self::Unknown,
        }
    }
}

pub(crate) fn describe(resources: &[ConfigResource<'_>]) -> Step<Results<Vec<ConfigEntry>>> {
    Step::each(resources.iter().map(|&resource| Describe(resource.into())))
}

pub(crate) fn alter(changes: &[(ConfigResource<'_>, &[ConfigChange<'_>])]) -> Step<Results<()>> {
    Step::each(changes.iter().map(|&(resource, changes)| Alter {
        resource: resource.into(),
        changes: changes.iter().map(|&change| alterable(change)).collect(),
    }))
}

fn alterable(change: ConfigChange<'_>) -> AlterableConfig {
    let (operation, name, value) = match change {
        ConfigChange::Set(name, value) => (0, name, Some(value)),
        ConfigChange::Delete(name) => (1, name, None),
        ConfigChange::Append(name, value) => (2, name, Some(value)),
        ConfigChange::Subtract(name, value) => (3, name, Some(value)),
    };
    AlterableConfig::default()
        .with_config_operation(operation)
        .with_name(text(name))
        .with_value(value.map(text))
}

#[derive(PartialEq)]
struct Resource {
    kind: i8,
    name: Arc<str>,
    broker: Option<i32>,
}

impl From<ConfigResource<'_>> for Resource {
    fn from(resource: ConfigResource<'_>) -> Self {
        match resource {
            ConfigResource::Topic(name) => Self { kind: TOPIC, name: name.into(), broker: None },
            ConfigResource::Broker(id) => {
                Self { kind: BROKER, name: id.to_string().into(), broker: Some(id) }
            }
            ConfigResource::AllBrokers => Self { kind: BROKER, name: "".into(), broker: None },
            ConfigResource::Group(name) => Self { kind: GROUP, name: name.into(), broker: None },
        }
    }
}

impl Resource {
    fn check(&self) -> Result<(), Error> {
        match (self.kind, self.broker) {
            (TOPIC, _) => check_topic_name(&self.name),
            (GROUP, _) => check_group_id(&self.name),
            (_, Some(..0)) => Err(invalid("a broker's id is negative")),
            _ => Ok(()),
        }
    }

    /// Only a broker itself knows its file, and can try a new value.
    fn target(&self) -> Target<'_> {
        self.broker.map_or(Target::Any, Target::Broker)
    }

    fn is(&self, kind: i8, name: &str) -> bool {
        self.kind == kind && *self.name == *name
    }

    fn locate(&self, error: Error) -> Error {
        if self.kind == TOPIC { error.in_topic(&self.name) } else { error }
    }
}

struct Describe(Resource);

impl Question for Describe {
    type Answer = Vec<ConfigEntry>;
    type Reply = Decoded<DescribeConfigsResponse>;

    const MAX_ITEMS: usize = 50;

    fn check(&self) -> Result<(), Error> {
        self.0.check()
    }

    fn api(&self) -> Api {
        Api::DescribeConfigs
    }

    fn target(&self) -> Target<'_> {
        self.0.target()
    }

    fn body(draft: Draft<'_, Self>) -> Result<Body<'_>, Error> {
        let resources = draft.items.iter().map(|Self(resource)| {
            DescribeConfigsResource::default()
                .with_resource_type(resource.kind)
                .with_resource_name(text(&resource.name))
                .with_configuration_keys(None)
        });
        let request = DescribeConfigsRequest::default().with_resources(resources.collect());
        encode(Api::DescribeConfigs, &request, draft.version)
    }

    fn answer(&self, reply: &mut Self::Reply, _: usize) -> Result<Self::Answer, Error> {
        let mut results = reply.message.results.iter();
        let result =
            results.find(|result| self.0.is(result.resource_type, &result.resource_name)).ok_or(LEFT_OUT)?;
        outcome(result.error_code, &result.error_message)?;
        let entries = result.configs.iter().map(|config| ConfigEntry {
            name: owned(&config.name),
            value: config.value.as_ref().map(owned),
            source: ConfigSource::from_code(config.config_source),
            is_read_only: config.read_only,
            is_sensitive: config.is_sensitive,
        });
        let mut entries: Vec<_> = entries.collect();
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    fn locate(&self, error: Error) -> Error {
        self.0.locate(error)
    }
}

struct Alter {
    resource: Resource,
    changes: Vec<AlterableConfig>,
}

impl Question for Alter {
    type Answer = ();
    type Reply = Decoded<IncrementalAlterConfigsResponse>;

    const MAX_ITEMS: usize = 100;
    const IS_HELD: bool = true;

    fn check(&self) -> Result<(), Error> {
        for change in &self.changes {
            check_length("a config's name", &change.name)?;
            check_length("a config's value", change.value.as_deref().unwrap_or(""))?;
        }
        self.resource.check()
    }

    fn api(&self) -> Api {
        Api::IncrementalAlterConfigs
    }

    fn target(&self) -> Target<'_> {
        self.resource.target()
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        self.resource == other.resource
    }

    fn body(draft: Draft<'_, Self>) -> Result<Body<'_>, Error> {
        let resources = draft.items.iter().map(|item| {
            AlterConfigsResource::default()
                .with_resource_type(item.resource.kind)
                .with_resource_name(text(&item.resource.name))
                .with_configs(item.changes.clone())
        });
        let request = IncrementalAlterConfigsRequest::default()
            .with_resources(resources.collect())
            .with_validate_only(draft.options.validate_only);
        encode(Api::IncrementalAlterConfigs, &request, draft.version)
    }

    fn answer(&self, reply: &mut Self::Reply, _: usize) -> Result<(), Error> {
        let mut results = reply.message.responses.iter();
        let result = results
            .find(|result| self.resource.is(result.resource_type, &result.resource_name))
            .ok_or(LEFT_OUT)?;
        outcome(result.error_code, &result.error_message)
    }

    fn locate(&self, error: Error) -> Error {
        self.resource.locate(error)
    }
}
