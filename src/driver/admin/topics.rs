//! Creating, growing and deleting topics.

use super::{Admin, Question, Target, Timeout};
use crate::cluster::check_topic_name;
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::wire::parser::Fields;
use crate::wire::schema::Part;
use crate::wire::writer::Writer;
use crate::wire::{Api, requests};

/// A topic to create.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct NewTopic<'a> {
    /// Its name.
    pub name: &'a str,
    /// How many partitions it has, which is how many members of a group can read it at once.
    pub partitions: u32,
    /// How many brokers hold each partition, or `None` for the cluster's default, which needs Kafka 2.4.
    pub replicas: Option<u16>,
    /// Its settings, such as `retention.ms`.
    pub configs: &'a [(&'a str, &'a str)],
}

impl<'a> NewTopic<'a> {
    /// A topic with the cluster's defaults.
    pub fn new(name: &'a str, partitions: u32) -> Self {
        Self { name, partitions, replicas: None, configs: &[] }
    }
}

impl Admin {
    /// Creates a topic. It takes a moment more to reach every broker, which the other clients allow for,
    /// and [`wait_for_topic`](Self::wait_for_topic) waits for.
    pub fn create_topic(&mut self, topic: &NewTopic<'_>, timeout_ms: u32) -> Result<(), Error> {
        let partitions = check_count(topic.partitions)?;
        let replicas = topic.replicas.map_or(-1, |replicas| replicas.try_into().unwrap_or(i16::MAX));
        if topic.configs.iter().any(|(name, value)| name.len().max(value.len()) > i16::MAX as usize) {
            return Err(Error::from(ErrorKind::InvalidArgument).with_detail("a topic's setting is too long"));
        }
        let body = &|w: &mut Writer<'_>| {
            requests::create_topic(w, topic.name, (partitions, replicas), topic.configs, timeout_ms);
        };
        let change = Change { api: Api::CreateTopics, body, has_default_replicas: topic.replicas.is_none() };
        self.change_topic(topic.name, change, timeout_ms)
    }

    /// Gives a topic `partitions` in all. Keys then map to other partitions than before.
    pub fn grow_topic(&mut self, name: &str, partitions: u32, timeout_ms: u32) -> Result<(), Error> {
        let total = check_count(partitions)?;
        let body = &|w: &mut Writer<'_>| requests::create_partitions(w, name, total, timeout_ms);
        self.change_topic(
            name,
            Change { api: Api::CreatePartitions, body, has_default_replicas: false },
            timeout_ms,
        )
    }

    /// Deletes a topic and all of its records.
    pub fn delete_topic(&mut self, name: &str, timeout_ms: u32) -> Result<(), Error> {
        let body = &|w: &mut Writer<'_>| requests::delete_topic(w, name, timeout_ms);
        self.change_topic(
            name,
            Change { api: Api::DeleteTopics, body, has_default_replicas: false },
            timeout_ms,
        )
    }

    fn change_topic(&mut self, name: &str, mut change: Change<'_>, timeout_ms: u32) -> Result<(), Error> {
        check_topic_name(name)?;
        let asked = self.ask(Target::Controller, &mut change, &mut Timeout::after(timeout_ms));
        asked.map_err(|error| error.in_topic(&name.into()))
    }
}

fn check_count(partitions: u32) -> Result<i32, Error> {
    let invalid =
        || Error::from(ErrorKind::InvalidArgument).with_detail("a topic needs at least one partition");
    i32::try_from(partitions).ok().filter(|&count| count > 0).ok_or_else(invalid)
}

struct Change<'a> {
    api: Api,
    body: &'a dyn Fn(&mut Writer<'_>),
    has_default_replicas: bool,
}

impl Question for Change<'_> {
    fn api(&self) -> Api {
        self.api
    }

    /// Before version 4 (KIP-464) the broker would only say that -1 is not a replication factor.
    fn check_version(&self, version: u8) -> Result<(), Error> {
        if self.has_default_replicas && version < 4 {
            let error = Error::from(ErrorKind::UnsupportedApi("CreateTopics with default replicas"));
            return Err(error.with_detail("before Kafka 2.4, a new topic needs its number of replicas"));
        }
        Ok(())
    }

    fn write(&self, w: &mut Writer<'_>, _: i32) {
        (self.body)(w);
    }

    fn reset(&mut self) {}

    fn read(&mut self, _: Part, _: &Fields) -> usize {
        0
    }

    fn finish(&mut self, fields: &Fields) -> Result<(), Error> {
        match fields.error() {
            None => Ok(()),
            Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => Err(ErrorKind::UnknownTopic.into()),
            Some(code) if fields.text().is_empty() => Err(ErrorKind::Broker(code).into()),
            Some(code) => Err(Error::from(ErrorKind::Broker(code)).with_detail(fields.text())),
        }
    }
}
