//! Creating, growing and deleting topics.

use std::ffi::c_int;
use std::ptr;

use pollka::{Admin, Error, NewTopic};

use super::requests::{Options, TopicResult};
use crate::code::Code;
use crate::event::{Kind, Notice};
use crate::ffi::{Buffer, Text, array, destroy_each};
use crate::handle::Handle;
use crate::queue::QueueRef;

/// What any of the three calls is to do to one topic.
#[derive(Clone, Default)]
struct Change {
    name: String,
    partitions: u32,
    replicas: Option<u16>,
    configs: Vec<(String, String)>,
}

impl Change {
    fn new(name: Text, partitions: Option<u32>, reason: Buffer, size: usize) -> Option<Box<Self>> {
        let Some(partitions) = partitions.filter(|&count| count > 0) else {
            reason.write(size, "give a number of partitions, from 1 up");
            return None;
        };
        Some(Box::new(Self { name: name.text().into(), partitions, ..Self::default() }))
    }

    fn apply(&self, kind: Kind, admin: &mut Admin, timeout_ms: u32) -> Result<(), Error> {
        match kind {
            Kind::CreateTopics => {
                let configs: Vec<_> = self.configs.iter().map(|(name, value)| (&**name, &**value)).collect();
                let mut topic = NewTopic::new(&self.name, self.partitions);
                (topic.replicas, topic.configs) = (self.replicas, &configs);
                admin.create_topic(&topic, timeout_ms)
            }
            Kind::CreatePartitions => admin.grow_topic(&self.name, self.partitions, timeout_ms),
            _ => admin.delete_topic(&self.name, timeout_ms),
        }
    }
}

macro_rules! calls {
    ($($kind:ident $call:ident $destroy:ident $destroy_array:ident)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $call(handle: &Handle, changes: *const &Change, count: usize, options: Option<&Options>, queue: &QueueRef) {
            request(handle, Kind::$kind, unsafe { array(changes, count) }.unwrap_or_default(), options, queue);
        }

        #[unsafe(no_mangle)]
        extern "C" fn $destroy(_: Option<Box<Change>>) {}

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $destroy_array(changes: *mut Option<Box<Change>>, count: usize) {
            unsafe { destroy_each(changes, count) }
        }
    )*};
}

calls! {
    CreateTopics rd_kafka_CreateTopics rd_kafka_NewTopic_destroy rd_kafka_NewTopic_destroy_array
    CreatePartitions rd_kafka_CreatePartitions rd_kafka_NewPartitions_destroy rd_kafka_NewPartitions_destroy_array
    DeleteTopics rd_kafka_DeleteTopics rd_kafka_DeleteTopic_destroy rd_kafka_DeleteTopic_destroy_array
}

fn request(handle: &Handle, kind: Kind, changes: &[&Change], options: Option<&Options>, queue: &QueueRef) {
    // It would be carried out on the other handle's cluster.
    if !ptr::eq(handle, queue.handle) {
        return Options::refuse(options, queue, kind, "pollka cannot answer on another handle's queue");
    }
    let changes: Vec<Change> = changes.iter().copied().cloned().collect();
    Options::run(options, queue, kind, move |handle, mut timeout| {
        let apply = |change: &Change| {
            TopicResult::new(&change.name, handle.ask(|admin| change.apply(kind, admin, timeout.left_ms())))
        };
        Notice::of_topics(kind, changes.iter().map(apply).collect())
    });
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_NewTopic_new(
    name: Text,
    partitions: c_int,
    replicas: c_int,
    reason: Buffer,
    size: usize,
) -> Option<Box<Change>> {
    let mut change = Change::new(name, partitions.try_into().ok(), reason, size)?;
    change.replicas = (replicas >= 0).then(|| replicas.try_into().unwrap_or(u16::MAX));
    Some(change)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_NewTopic_set_config(change: &mut Change, name: Text, value: Text) -> Code {
    change.configs.push((name.text().into(), value.text().into()));
    Code::NONE
}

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
