//! Creating, growing and deleting topics.

use std::ffi::{c_char, c_int};

use pollka::NewTopic;

use super::options::{Options, explain};
use super::requests::{Asking, Fallible, Items, Request, Verdict, invalid, items};
use crate::code::Code;
use crate::event::{Kind, Taken};
use crate::ffi::{Buffer, Many, Out, Text, destroyers, getters};
use crate::handle::Handle;
use crate::queue::QueueRef;

/// What any of the three calls is to do to one topic.
#[derive(Clone, Default)]
struct Change {
    name: String,
    partitions: u32,
    replicas: Option<u16>,
    configs: Vec<(String, String)>,
    assignment: Vec<Vec<i32>>,
}

impl Change {
    fn new(name: Text, partitions: Option<u32>, reason: Buffer, size: usize) -> Option<Box<Self>> {
        let Some(partitions) = partitions.filter(|&count| count > 0) else {
            reason.write(size, "give a number of partitions, from 1 up");
            return None;
        };
        Some(Box::new(Self { name: name.text().into(), partitions, ..Self::default() }))
    }

    fn assign(&mut self, index: i32, brokers: &[i32]) -> Fallible<()> {
        if self.replicas.is_some() {
            return Err(invalid("with an assignment, the number of replicas must be -1"));
        }
        if index as usize != self.assignment.len() {
            return Err(invalid(format_args!(
                "partitions are assigned in order, and the next is {}",
                self.assignment.len()
            )));
        }
        self.assignment.push(brokers.into());
        Ok(())
    }

    fn apply(&self, kind: Kind, asking: &mut Asking<'_>) -> Fallible<Verdict> {
        let assignment = Vec::from_iter(self.assignment.iter().map(Vec::as_slice));
        let result = asking.alone(|admin, ms| match kind {
            Kind::CreateTopics => {
                let configs: Vec<_> = self.configs.iter().map(|(name, value)| (&**name, &**value)).collect();
                let mut topic = NewTopic::new(&self.name, self.partitions);
                (topic.replicas, topic.configs) = (self.replicas, &configs);
                topic.assignment = &assignment;
                admin.submit_create_topics(&[topic], ms)
            }
            Kind::CreatePartitions => {
                admin.submit_grow_topic_onto(&self.name, self.partitions, &assignment, ms)
            }
            _ => admin.submit_delete_topics(&[&self.name], ms),
        });
        Ok(Verdict::new(&self.name, &result?))
    }
}

macro_rules! calls {
    ($($kind:ident $call:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $call(handle: &Handle, changes: Many<&Change>, count: usize, options: Option<&Options>, queue: &QueueRef) {
            let changes: Vec<Change> = changes.slice(count).iter().copied().cloned().collect();
            Request(handle, options, queue).run(Kind::$kind, move |asking| {
                changes.iter().map(|change| change.apply(Kind::$kind, asking)).collect::<Fallible<Items<_>>>()
            });
        }
    )*};
}

calls! {
    CreateTopics rd_kafka_CreateTopics
    CreatePartitions rd_kafka_CreatePartitions
    DeleteTopics rd_kafka_DeleteTopics
}

destroyers! {
    Change: rd_kafka_NewTopic_destroy rd_kafka_NewTopic_destroy_array;
    Change: rd_kafka_NewPartitions_destroy rd_kafka_NewPartitions_destroy_array;
    Change: rd_kafka_DeleteTopic_destroy rd_kafka_DeleteTopic_destroy_array;
}

getters! {
    rd_kafka_CreateTopics_result_topics(taken: Taken, count: Out<usize>) -> *const Box<Verdict> = items(taken, count);
    rd_kafka_CreatePartitions_result_topics(taken: Taken, count: Out<usize>) -> *const Box<Verdict> = items(taken, count);
    rd_kafka_DeleteTopics_result_topics(taken: Taken, count: Out<usize>) -> *const Box<Verdict> = items(taken, count);
    rd_kafka_topic_result_name(result: Verdict) -> *const c_char = result.name.as_ptr();
    rd_kafka_topic_result_error(result: Verdict) -> Code = result.code();
    rd_kafka_topic_result_error_string(result: Verdict) -> *const c_char = result.reason();
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_NewTopic_new(
    name: Text,
    partitions: c_int,
    replicas: c_int,
    reason: Buffer,
    size: usize,
) -> Option<Box<Change>> {
    let partitions =
        if partitions == -1 { Some(NewTopic::DEFAULT_PARTITIONS) } else { partitions.try_into().ok() };
    let mut change = Change::new(name, partitions, reason, size)?;
    change.replicas = (replicas >= 0).then(|| replicas.try_into().unwrap_or(u16::MAX));
    Some(change)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_NewTopic_set_config(change: &mut Change, name: Text, value: Text) -> Code {
    change.configs.push((name.text().into(), value.text().into()));
    Code::NONE
}

macro_rules! assigners {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(change: &mut Change, index: i32, brokers: Many<i32>, count: usize, reason: Buffer, size: usize) -> Code {
            explain(change.assign(index, brokers.slice(count)), reason, size)
        }
    )*};
}

assigners! { rd_kafka_NewTopic_set_replica_assignment rd_kafka_NewPartitions_set_replica_assignment }

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_NewPartitions_new(
    name: Text,
    total: usize,
    reason: Buffer,
    size: usize,
) -> Option<Box<Change>> {
    Change::new(name, total.try_into().ok(), reason, size)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_DeleteTopic_new(name: Text) -> Box<Change> {
    Box::new(Change { name: name.text().into(), ..Change::default() })
}
