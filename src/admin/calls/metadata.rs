//! The cluster's brokers, topics and partitions.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;

use crate::address::Address;
use crate::admin::question::{Body, Draft, Ending, LEFT_OUT, Question, Reply, Target, verdict};
use crate::admin::routes::{Route, Routes};
use crate::admin::{Results, Step};
use crate::cluster::{BAD_ADDRESS, advertised_port, check_topic_name};
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::wire::fields::{self, Fields};
use crate::wire::schema::Part;
use crate::wire::{Api, requests};

/// Before Kafka 2.4 the metadata may have leader epochs that the leader refuses (KAFKA-9212).
const TRUSTED_EPOCHS_SINCE: u8 = 9;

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
    /// The id that tells it from an earlier topic of that name. Before Kafka 2.8 it is all zeros.
    pub id: [u8; 16],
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

impl Metadata {
    /// A topic that the broker could describe.
    fn topic(&self, name: &str) -> Result<&TopicInfo, Error> {
        let place = self.topics.binary_search_by(|topic| topic.name.as_str().cmp(name));
        let topic = &self.topics[place.map_err(|_| LEFT_OUT)?];
        if topic.error == Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) {
            return Err(ErrorKind::UnknownTopic.into());
        }
        verdict(topic.error).map(|()| topic)
    }
}

pub(crate) fn metadata(topics: Option<&[&str]>) -> Step<Metadata> {
    Step::one(Describe::new(topics))
}

pub(crate) fn describe_topics(names: &[&str]) -> Step<Results<TopicInfo>> {
    let owned = to_owned(names);
    Step::after(Describe::new(Some(names)), move |metadata| {
        let find = |name: &String| {
            metadata.topic(name).cloned().map_err(|error| error.in_topic(&name.as_str().into()))
        };
        Step::end(Ok(owned.iter().map(find).collect()))
    })
}

fn to_owned(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.into()).collect()
}

pub(super) struct Describe {
    topics: Option<Vec<String>>,
}

impl Describe {
    pub fn new(topics: Option<&[&str]>) -> Self {
        Self { topics: topics.map(to_owned) }
    }
}

impl Question for Describe {
    type Answer = Metadata;
    type Reply = MetadataReply;

    fn check(&self) -> Result<(), Error> {
        self.topics.iter().flatten().try_for_each(|name| check_topic_name(name))
    }

    fn api(&self) -> Api {
        Api::Metadata
    }

    fn target(&self) -> Target<'_> {
        Target::Any
    }

    fn body(draft: Draft<'_, Self>) -> Result<Body<'_>, Error> {
        let names = draft.items[0].topics.as_ref().map(|names| names.iter().map(String::as_str));
        Ok(Box::new(|w| requests::metadata(w, names, false)))
    }

    fn answer(&self, reply: &mut MetadataReply, _: usize) -> Result<Metadata, Error> {
        Ok(reply.take())
    }
}

#[derive(Default)]
pub(in crate::admin) struct MetadataReply {
    metadata: Metadata,
    /// By topic and partition, which `PartitionInfo` has no field for.
    leader_epochs: BTreeMap<String, BTreeMap<i32, i32>>,
    has_bad_address: bool,
}

impl MetadataReply {
    pub fn take(&mut self) -> Metadata {
        core::mem::take(&mut self.metadata)
    }

    pub fn leader(&self, topic: &str, partition: i32) -> Result<Route, Error> {
        let topic = self.metadata.topic(topic)?;
        let kind = match topic.partitions.len() as u32 {
            0 => ErrorKind::NoPartitions,
            count if partition as u32 >= count => ErrorKind::UnknownPartition { count },
            _ => ErrorKind::NoLeader,
        };
        Ok(self.route(topic, partition).ok_or(kind)?)
    }

    fn route(&self, topic: &TopicInfo, partition: i32) -> Option<Route> {
        let info = topic.partitions.get(partition as usize).filter(|info| info.partition == partition)?;
        let epoch = self.leader_epochs.get(&topic.name).and_then(|epochs| epochs.get(&partition));
        Some(Route { node_id: info.leader?, leader_epoch: epoch.copied().unwrap_or(-1) })
    }
}

impl Reply for MetadataReply {
    fn read(&mut self, part: Part, fields: &Fields) -> usize {
        let Metadata { cluster_id, controller, brokers, topics, .. } = &mut self.metadata;
        let known = |field| Some(fields.get(field)).filter(|&id: &i32| id >= 0);
        let error = fields.error();
        match (part, topics.last_mut()) {
            (Part::Entry, _) => {
                let id = fields.get(fields::metadata::NODE_ID);
                match advertised_port(fields, fields::metadata::PORT) {
                    Some(port) => brokers.push(BrokerInfo { id, address: Address::new(fields.text(), port) }),
                    None => self.has_bad_address = true,
                }
                size_of::<BrokerInfo>() + fields.text().len()
            }
            (Part::Cluster, _) => {
                *controller = known(fields::metadata::CONTROLLER_ID);
                // Version 1 has no cluster id, which leaves the last host name in its place.
                if brokers.last().is_none_or(|broker| broker.address.host() != fields.text()) {
                    *cluster_id = fields.text().into();
                }
                0
            }
            (Part::Topic, _) => {
                topics.push(TopicInfo {
                    name: fields.text().into(),
                    id: fields.uuid,
                    error,
                    partitions: Vec::new(),
                });
                self.leader_epochs.insert(fields.text().into(), BTreeMap::new());
                2 * size_of::<TopicInfo>() + fields.text().len()
            }
            (Part::Partition, Some(topic)) => {
                let partition = fields.get(fields::PARTITION);
                topic.partitions.push(PartitionInfo {
                    partition,
                    error,
                    leader: known(fields::metadata::LEADER_ID),
                    replicas: Vec::new(),
                    in_sync_replicas: Vec::new(),
                });
                if let Some(epochs) = self.leader_epochs.get_mut(&topic.name) {
                    epochs.insert(partition, fields.get(fields::metadata::LEADER_EPOCH));
                }
                size_of::<PartitionInfo>() + size_of::<Route>()
            }
            (Part::Replica | Part::InSyncReplica, Some(topic)) => {
                let Some(info) = topic.partitions.last_mut() else { return 0 };
                let list =
                    if part == Part::Replica { &mut info.replicas } else { &mut info.in_sync_replicas };
                list.push(fields.get(fields::metadata::REPLICA_ID));
                size_of::<i32>()
            }
            _ => 0,
        }
    }

    fn finish(&mut self, ending: &Ending<'_>) -> Result<(), Error> {
        if self.has_bad_address {
            return Err(BAD_ADDRESS.into());
        }
        if ending.version < TRUSTED_EPOCHS_SINCE {
            self.leader_epochs.clear();
        }
        let Metadata { source, brokers, topics, .. } = &mut self.metadata;
        *source = ending.source.cloned();
        brokers.sort_unstable_by_key(|broker| broker.id);
        topics.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        for topic in topics {
            topic.partitions.sort_unstable_by_key(|info| info.partition);
        }
        // A broker that is starting, or that wants the client to bootstrap again, lists nobody.
        verdict(brokers.is_empty().then_some(ErrorCode::BROKER_NOT_AVAILABLE))
    }

    fn teach(&self, routes: &mut Routes) {
        for topic in &self.metadata.topics {
            let leaders = (0..topic.partitions.len() as i32).map(|partition| self.route(topic, partition));
            routes.set_leaders(&topic.name, leaders.collect());
        }
    }
}
