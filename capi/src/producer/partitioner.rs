//! Partitioners as C functions: the application's own, and the built-in ones.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, PoisonError};

use pollka::Partitioner;

use super::reports::Ticket;
use crate::conf::Choose;
use crate::ffi::{Opaque, array};
use crate::topic::{Entry, Topic};

type ByName = HashMap<String, (Choose, Borrowed)>;

/// A topic, which its handle keeps. A counted reference would make it look to be in use.
#[derive(Clone, Copy)]
struct Borrowed(*const Topic);

// SAFETY: the handle keeps the topic for longer than its clients, and the topic is `Sync`.
unsafe impl Send for Borrowed {}

/// The topics that have a partitioner of the application's.
#[derive(Default)]
pub(super) struct Choosers(Arc<Mutex<ByName>>);

impl Choosers {
    pub fn note(&self, entry: &Entry) {
        if let Some(choose) = entry.conf.partitioner {
            let mut by_name = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            by_name.insert(entry.topic.name.clone(), (choose, Borrowed(Arc::as_ptr(&entry.topic))));
        }
    }

    /// As in librdkafka, the callback may run on any thread, and must not call back in.
    pub fn partitioner(&self, sticky_ms: u32) -> Partitioner {
        let by_name = self.0.clone();
        Partitioner::custom(move |name, key, count, token| {
            let (choose, Borrowed(topic)) =
                *by_name.lock().unwrap_or_else(PoisonError::into_inner).get(name)?;
            // librdkafka's sticky partition takes the messages with no key, except from the partitioners that place them.
            let placing: [Choose; 3] = [
                rd_kafka_msg_partitioner_consistent,
                rd_kafka_msg_partitioner_murmur2,
                rd_kafka_msg_partitioner_fnv1a,
            ];
            if key.is_none()
                && sticky_ms > 0
                && !placing.iter().any(|&built_in| std::ptr::fn_addr_eq(choose, built_in))
            {
                return None;
            }
            let (key, len) = key.map_or((std::ptr::null(), 0), |key| (key.as_ptr(), key.len()));
            // SAFETY: the application gave the callback for these arguments, and the handle keeps the topic.
            let partition =
                unsafe { choose(topic, key, len, count as i32, (*topic).opaque(), Ticket::opaque_of(token)) };
            (partition >= 0).then_some(partition)
        })
    }
}

macro_rules! built_in {
    ($($name:ident $partitioner:ident)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(_: *const Topic, key: *const u8, len: usize, count: i32, _: Opaque, _: Opaque) -> i32 {
            let count = count.max(1) as u32;
            // SAFETY: the header asks for a key of this length, or NULL.
            let keyed = Partitioner::$partitioner.partition("", unsafe { array(key, len) }, count, 0);
            keyed.unwrap_or_else(|| (RandomState::new().hash_one(()) % u64::from(count)) as i32)
        }
    )*};
}

built_in! {
    rd_kafka_msg_partitioner_random Random
    rd_kafka_msg_partitioner_consistent Consistent
    rd_kafka_msg_partitioner_consistent_random ConsistentRandom
    rd_kafka_msg_partitioner_murmur2 Murmur2
    rd_kafka_msg_partitioner_murmur2_random Murmur2Random
    rd_kafka_msg_partitioner_fnv1a Fnv1a
    rd_kafka_msg_partitioner_fnv1a_random Fnv1aRandom
}

/// pollka holds a partition's messages until it has a leader, so any partition can be chosen.
#[unsafe(no_mangle)]
extern "C" fn rd_kafka_topic_partition_available(_: Opaque, partition: i32) -> i32 {
    (partition >= 0).into()
}
