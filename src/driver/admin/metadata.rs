//! The cluster's brokers, topics and partitions.

use std::string::String;
use std::vec::Vec;

use super::{Admin, Question, Target, Timeout};
use crate::cluster::{BAD_ADDRESS, advertised_port, check_topic_name};
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::network::Address;
use crate::wire::parser::Fields;
use crate::wire::schema::{Field, Part};
use crate::wire::writer::Writer;
use crate::wire::{Api, requests};

/// What one broker says of the cluster.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metadata {
    /// The address that answered.
    pub source: Option<Address>,
    /// The cluster's id, or empty if the broker is too old to have one.
    pub cluster_id: String,
    /// The id of the broker that takes administrative requests.
    pub controller: Option<i32>,
    /// The live brokers, by id.
    pub brokers: Vec<BrokerInfo>,
    /// The topics, by name.
    pub topics: Vec<TopicInfo>,
}

/// A broker.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct BrokerInfo {
    /// Its id.
    pub id: i32,
    /// The address that it advertises to this client.
    pub address: Address,
}

/// A topic.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct TopicInfo {
    /// Its name.
    pub name: String,
    /// Why it could not be described, for instance that it does not exist.
    pub error: Option<ErrorCode>,
    /// Its partitions, in order.
    pub partitions: Vec<PartitionInfo>,
}

/// A partition.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct PartitionInfo {
    /// Its number.
    pub partition: i32,
    /// What is wrong with it.
    pub error: Option<ErrorCode>,
    /// The id of the broker that leads it.
    pub leader: Option<i32>,
    /// The brokers that hold it.
    pub replicas: Vec<i32>,
    /// Those of them that are up to date.
    pub in_sync_replicas: Vec<i32>,
}

impl Admin {
    /// Describes the brokers, and the named topics or else all of them. It creates no topic.
    pub fn metadata(&mut self, topics: Option<&[&str]>, timeout_ms: u32) -> Result<Metadata, Error> {
        self.describe(topics, &mut Timeout::after(timeout_ms))
    }

    pub(super) fn describe(
        &mut self,
        topics: Option<&[&str]>,
        timeout: &mut Timeout,
    ) -> Result<Metadata, Error> {
        topics.into_iter().flatten().try_for_each(|name| check_topic_name(name))?;
        let mut question = Describe { topics, ..Describe::default() };
        self.ask(Target::Any, &mut question, timeout)?;
        let mut metadata = question.answer;
        metadata.brokers.sort_unstable_by_key(|broker| broker.id);
        metadata.topics.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        metadata
            .topics
            .iter_mut()
            .for_each(|topic| topic.partitions.sort_unstable_by_key(|info| info.partition));
        Ok(metadata)
    }
}

#[derive(Default)]
pub(super) struct Describe<'a> {
    pub topics: Option<&'a [&'a str]>,
    pub answer: Metadata,
    pub has_bad_address: bool,
}

impl Question for Describe<'_> {
    fn api(&self) -> Api {
        Api::Metadata
    }

    fn write(&self, w: &mut Writer<'_>, _: i32) {
        requests::metadata(w, self.topics.map(|names| names.iter().copied()), false);
    }

    fn reset(&mut self) {
        (self.answer, self.has_bad_address) = Default::default();
    }

    fn address_to(&mut self, broker: Option<&Address>) {
        self.answer.source = broker.cloned();
    }

    fn read(&mut self, part: Part, fields: &Fields) -> usize {
        let Metadata { cluster_id, controller, brokers, topics, .. } = &mut self.answer;
        let (id, error) = (fields.int32(Field::Id), fields.error());
        let known_id = Some(id).filter(|&id| id >= 0);
        let partitions = topics.last_mut().map(|topic| &mut topic.partitions);
        match (part, partitions) {
            (Part::Entry, _) => {
                match advertised_port(fields) {
                    Some(port) => brokers.push(BrokerInfo { id, address: Address::new(fields.text(), port) }),
                    None => self.has_bad_address = true,
                }
                size_of::<BrokerInfo>() + fields.text().len()
            }
            (Part::Cluster, _) => {
                *controller = known_id;
                // Version 1 has no cluster id, which leaves the last host name in its place.
                if brokers.last().is_none_or(|broker| broker.address.host() != fields.text()) {
                    *cluster_id = fields.text().into();
                }
                0
            }
            (Part::Topic, _) => {
                topics.push(TopicInfo { name: fields.text().into(), error, partitions: Vec::new() });
                size_of::<TopicInfo>() + fields.text().len()
            }
            (Part::Partition, Some(partitions)) => {
                let (partition, replicas, in_sync_replicas) =
                    (fields.int32(Field::Partition), Vec::new(), Vec::new());
                partitions.push(PartitionInfo {
                    partition,
                    error,
                    leader: known_id,
                    replicas,
                    in_sync_replicas,
                });
                size_of::<PartitionInfo>()
            }
            (Part::Replica | Part::InSyncReplica, Some(partitions)) => {
                partitions.last_mut().map_or(0, |info| {
                    if part == Part::Replica { &mut info.replicas } else { &mut info.in_sync_replicas }
                        .push(id);
                    size_of::<i32>()
                })
            }
            _ => 0,
        }
    }

    fn finish(&mut self, _: &Fields) -> Result<(), Error> {
        if self.has_bad_address {
            return Err(BAD_ADDRESS.into());
        }
        // A broker that is starting, or that wants the client to bootstrap again, lists nobody.
        match self.answer.brokers.is_empty() {
            true => Err(ErrorKind::Broker(ErrorCode::BROKER_NOT_AVAILABLE).into()),
            false => Ok(()),
        }
    }
}
