//! Members of a classic group that only join, sync and send heartbeats, so that a test can have hundreds.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{io, thread};

use kafka_protocol::ResponseError;
use kafka_protocol::messages::consumer_protocol_subscription::TopicPartition;
use kafka_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_protocol::messages::sync_group_request::SyncGroupRequestAssignment;
use kafka_protocol::messages::{
    ConsumerProtocolAssignment, ConsumerProtocolSubscription, GroupId, HeartbeatRequest, JoinGroupRequest,
    SyncGroupRequest, TopicName,
};
use kafka_protocol::protocol::{Decodable, Encodable, StrBytes};

use super::Group;
use super::wire::{TIMEOUT_MS, call};

/// What one of them gives every other member when it leads: a list of topics that is cut short.
const UNREADABLE_ASSIGNMENT: &[u8] = &[0, 0, 0, 0, 0, 9];
const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(500);

/// Members with one subscription. They go silent when this is dropped.
pub struct Crowd {
    members: Vec<Arc<Member>>,
}

struct Member {
    coordinator: String,
    group: GroupId,
    assignor: StrBytes,
    topics: Vec<StrBytes>,
    /// The generation of its last sync, and what it was given then.
    assignment: Mutex<(i32, Vec<TopicPartition>)>,
    is_stopped: AtomicBool,
}

impl Crowd {
    pub fn join(group: &Group<'_>, count: usize, assignor: &str, topics: &[impl AsRef<str>]) -> Self {
        let coordinator = group.topic.cluster().brokers().nth(group.coordinator() as usize - 1).unwrap();
        let text = |text: &str| StrBytes::from_string(text.to_owned());
        let start = |_| {
            let member = Arc::new(Member {
                coordinator: coordinator.to_owned(),
                group: GroupId(text(&group.id)),
                assignor: text(assignor),
                topics: topics.iter().map(|name| text(name.as_ref())).collect(),
                assignment: Mutex::new((-1, Vec::new())),
                is_stopped: AtomicBool::new(false),
            });
            let running = member.clone();
            thread::spawn(move || running.run());
            member
        };
        Self { members: (0..count).map(start).collect() }
    }

    /// Each member's topics and partitions, if all have synced in the same generation.
    pub fn assignments(&self) -> Option<Vec<Vec<(String, i32)>>> {
        let generation = self.generation()?;
        let list = |member: &Arc<Member>| {
            let (synced_in, topics) = &*member.assignment.lock().unwrap();
            let partitions = topics
                .iter()
                .flat_map(|owned| owned.partitions.iter().map(|&index| (owned.topic.to_string(), index)));
            (*synced_in == generation).then(|| partitions.collect())
        };
        self.members.iter().map(list).collect()
    }

    /// The generation of the first member's last sync.
    pub fn generation(&self) -> Option<i32> {
        Some(self.members[0].assignment.lock().unwrap().0).filter(|&generation| generation >= 0)
    }
}

impl Drop for Crowd {
    fn drop(&mut self) {
        for member in &self.members {
            member.is_stopped.store(true, Ordering::Relaxed);
        }
    }
}

impl Member {
    fn run(&self) {
        let mut id = StrBytes::default();
        while !self.is_stopped.load(Ordering::Relaxed) {
            if self.take_part_in_round(&mut id).is_err() {
                thread::sleep(HEARTBEAT_INTERVAL);
            }
        }
    }

    /// Joins, syncs, and sends heartbeats until the next rebalance.
    fn take_part_in_round(&self, id: &mut StrBytes) -> io::Result<()> {
        let protocol = JoinGroupRequestProtocol::default()
            .with_name(self.assignor.clone())
            .with_metadata(self.subscription().into());
        let join = JoinGroupRequest::default()
            .with_group_id(self.group.clone())
            .with_session_timeout_ms(TIMEOUT_MS)
            .with_rebalance_timeout_ms(TIMEOUT_MS)
            .with_member_id(id.clone())
            .with_protocol_type("consumer".into())
            .with_protocols(vec![protocol]);
        // From version 4 on, a new member must ask for its id first.
        let joined = call(&self.coordinator, 3, &join)?;
        check(joined.error_code)?;
        *id = joined.member_id;

        let others = joined.members.into_iter().filter(|other| other.member_id != *id);
        let assignments = others.map(|other| {
            SyncGroupRequestAssignment::default()
                .with_member_id(other.member_id)
                .with_assignment(UNREADABLE_ASSIGNMENT.into())
        });
        let sync = SyncGroupRequest::default()
            .with_group_id(self.group.clone())
            .with_generation_id(joined.generation_id)
            .with_member_id(id.clone())
            .with_assignments(assignments.collect());
        let synced = call(&self.coordinator, 2, &sync)?;
        check(synced.error_code)?;
        *self.assignment.lock().unwrap() = (joined.generation_id, decode_assignment(&synced.assignment));

        let heartbeat = HeartbeatRequest::default()
            .with_group_id(self.group.clone())
            .with_generation_id(joined.generation_id)
            .with_member_id(id.clone());
        while !self.is_stopped.load(Ordering::Relaxed)
            && call(&self.coordinator, 2, &heartbeat)?.error_code == 0
        {
            thread::sleep(HEARTBEAT_INTERVAL);
        }
        Ok(())
    }

    fn subscription(&self) -> Vec<u8> {
        const VERSION: i16 = 3;
        let (generation, owned) = self.assignment.lock().unwrap().clone();
        let mut bytes = Vec::from(VERSION.to_be_bytes());
        ConsumerProtocolSubscription::default()
            .with_topics(self.topics.clone())
            .with_owned_partitions(owned)
            .with_generation_id(generation)
            .encode(&mut bytes, VERSION)
            .unwrap();
        bytes
    }
}

fn decode_assignment(bytes: &[u8]) -> Vec<TopicPartition> {
    let Some(mut body) = bytes.get(2..) else { return Vec::new() };
    let topics = ConsumerProtocolAssignment::decode(&mut body, 0).unwrap().assigned_partitions;
    let owned = |(name, partitions): (TopicName, _)| {
        TopicPartition::default().with_topic(name).with_partitions(partitions)
    };
    topics.into_iter().map(|given| (given.topic, given.partitions)).map(owned).collect()
}

fn check(code: i16) -> io::Result<()> {
    ResponseError::try_from_code(code).map_or(Ok(()), |error| Err(io::Error::other(error)))
}
