//! Creating, growing and deleting topics.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;

use crate::admin::question::{
    Body, Draft, LEFT_OUT, Question, Reply, Target, check_length, explained_verdict, invalid,
};
use crate::admin::{Results, Step};
use crate::cluster::check_topic_name;
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::wire::fields::Fields;
use crate::wire::schema::Part;
use crate::wire::{Api, requests};

/// Before this version (KIP-464) the broker would only say that -1 is not a replication factor.
const DEFAULT_REPLICAS_SINCE: u8 = 4;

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
    /// Each partition's brokers, its preferred leader first. If it is empty, the cluster chooses them.
    pub assignment: &'a [&'a [i32]],
}

impl<'a> NewTopic<'a> {
    /// As `partitions`, the cluster's `num.partitions`. It needs Kafka 2.4.
    pub const DEFAULT_PARTITIONS: u32 = u32::MAX;

    /// A topic with the cluster's defaults.
    pub fn new(name: &'a str, partitions: u32) -> Self {
        Self { name, partitions, replicas: None, configs: &[], assignment: &[] }
    }
}

pub(crate) fn create(topics: &[NewTopic<'_>]) -> Step<Results<()>> {
    Step::each(topics.iter().map(|topic| Change {
        partitions: topic.partitions,
        replicas: topic.replicas,
        configs: topic.configs.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
        assignment: owned(topic.assignment),
        ..Change::new(Api::CreateTopics, topic.name)
    }))
}

pub(crate) fn grow(topics: &[(&str, u32)]) -> Step<Results<()>> {
    let change = |&(name, partitions)| Change { partitions, ..Change::new(Api::CreatePartitions, name) };
    Step::each(topics.iter().map(change))
}

pub(crate) fn grow_onto(name: &str, partitions: u32, assignment: &[&[i32]]) -> Step<Results<()>> {
    Step::each([Change {
        partitions,
        assignment: owned(assignment),
        ..Change::new(Api::CreatePartitions, name)
    }])
}

fn owned(assignment: &[&[i32]]) -> Vec<Vec<i32>> {
    assignment.iter().map(|&brokers| brokers.into()).collect()
}

pub(crate) fn delete(names: &[&str]) -> Step<Results<()>> {
    Step::each(names.iter().map(|name| Change::new(Api::DeleteTopics, name)))
}

struct Change {
    api: Api,
    name: Arc<str>,
    partitions: u32,
    replicas: Option<u16>,
    configs: Vec<(String, String)>,
    assignment: Vec<Vec<i32>>,
}

impl Change {
    fn new(api: Api, name: &str) -> Self {
        Self {
            api,
            name: name.into(),
            partitions: 0,
            replicas: None,
            configs: Vec::new(),
            assignment: Vec::new(),
        }
    }

    fn needs_defaults(&self) -> bool {
        let is_open = self.replicas.is_none() || self.partitions == NewTopic::DEFAULT_PARTITIONS;
        self.api == Api::CreateTopics && self.assignment.is_empty() && is_open
    }

    fn creation(&self) -> requests::Creation<'_> {
        requests::Creation {
            name: &self.name,
            partitions: self.partitions as i32,
            replicas: self.replicas.map_or(-1, |replicas| replicas.try_into().unwrap_or(i16::MAX)),
            configs: &self.configs,
            assignment: &self.assignment,
        }
    }
}

impl Question for Change {
    type Answer = ();
    type Reply = ChangesReply;

    const MAX_ITEMS: usize = 100;
    const IS_HELD: bool = true;

    fn check(&self) -> Result<(), Error> {
        let is_new = self.api == Api::CreateTopics;
        let is_default = is_new && self.partitions == NewTopic::DEFAULT_PARTITIONS;
        if self.api != Api::DeleteTopics && !is_default && !(1..=i32::MAX as u32).contains(&self.partitions) {
            return Err(invalid("a topic needs at least one partition"));
        }
        let is_whole = is_default || self.assignment.len() == self.partitions as usize;
        if is_new && !self.assignment.is_empty() && (!is_whole || self.replicas.is_some()) {
            return Err(invalid("an assignment needs a list for each partition, and no number of replicas"));
        }
        for text in self.configs.iter().flat_map(|(name, value)| [name, value]) {
            check_length("a topic's setting", text)?;
        }
        check_topic_name(&self.name)
    }

    fn api(&self) -> Api {
        self.api
    }

    fn target(&self) -> Target<'_> {
        Target::Controller
    }

    /// An old broker cannot be asked for default replicas, which must not fail the other topics.
    fn conflicts_with(&self, other: &Self) -> bool {
        self.name == other.name || self.needs_defaults() != other.needs_defaults()
    }

    fn body(draft: Draft<'_, Self>) -> Result<Body<'_>, Error> {
        let Draft { items, version, timeout_ms, options, .. } = draft;
        let api = items[0].api;
        if items[0].needs_defaults() && version < DEFAULT_REPLICAS_SINCE {
            let error = Error::from(ErrorKind::UnsupportedApi("CreateTopics with default replicas"));
            return Err(error.with_detail(
                "before Kafka 2.4, a new topic needs its number of replicas and of partitions",
            ));
        }
        let items = items.iter();
        Ok(Box::new(move |w| match api {
            Api::CreateTopics => requests::create_topics(
                w,
                items.map(|item| item.creation()),
                timeout_ms,
                options.validate_only,
            ),
            Api::DeleteTopics => requests::delete_topics(w, items.map(|item| &*item.name), timeout_ms),
            _ => requests::create_partitions(
                w,
                items.map(|item| (&*item.name, item.partitions as i32, &*item.assignment)),
                timeout_ms,
                options.validate_only,
            ),
        }))
    }

    fn answer(&self, reply: &mut ChangesReply, _: usize) -> Result<(), Error> {
        let outcome = reply.0.iter().find(|outcome| outcome.name == *self.name).ok_or(LEFT_OUT)?;
        explained_verdict(outcome.code, &outcome.message)
    }

    fn locate(&self, error: Error) -> Error {
        error.in_topic(&self.name)
    }
}

#[derive(Default)]
struct ChangesReply(Vec<Outcome>);

struct Outcome {
    name: String,
    code: Option<ErrorCode>,
    message: String,
}

impl Reply for ChangesReply {
    fn read(&mut self, part: Part, fields: &Fields) -> usize {
        let text = fields.text().into();
        match (part, self.0.last_mut()) {
            (Part::Message, Some(outcome)) => outcome.message = text,
            _ => self.0.push(Outcome { name: text, code: fields.error(), message: String::new() }),
        }
        size_of::<Outcome>() + fields.text().len()
    }

    fn kept_bytes(&self, _: usize) -> usize {
        0
    }
}
