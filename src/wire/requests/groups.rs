//! The requests of consumer groups, and of the calls that administer them.

use core::ops::Range;

use super::{NO_TOPIC_IDS, Query};
use crate::varint::Sink;
use crate::wire::writer::{TopicName, Writer};

const PROTOCOL_TYPE: &str = "consumer";

/// Who is speaking. Outside a group the member id is empty and the generation is -1.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Member<'a> {
    pub group: &'a str,
    pub id: &'a str,
    pub instance: Option<&'a str>,
    /// The member's epoch, under KIP-848.
    pub generation: i32,
}

impl Member<'_> {
    fn write(&self, w: &mut Writer<'_>, instance_since: u8) {
        w.string(self.group);
        w.int32(self.generation);
        w.string(self.id);
        if w.version >= instance_since {
            w.nullable_string(self.instance);
        }
    }
}

pub(crate) fn find_coordinator(w: &mut Writer<'_>, group: &str) {
    w.string(group);
    if w.version >= 1 {
        w.int8(0); // the key is a group
    }
    w.tags();
}

/// Every assignor gets the same `subscription`.
pub(crate) fn join_group(
    w: &mut Writer<'_>,
    member: Member<'_>,
    [session_ms, rebalance_ms]: [u32; 2],
    assignors: impl ExactSizeIterator<Item = &'static str>,
    subscription: impl Fn(&mut dyn Sink),
) {
    w.string(member.group);
    w.int32(session_ms as i32);
    w.int32(rebalance_ms as i32);
    w.string(member.id);
    if w.version >= 5 {
        w.nullable_string(member.instance);
    }
    w.string(PROTOCOL_TYPE);
    w.length(assignors.len());
    for name in assignors {
        w.string(name);
        w.length(measure(&subscription));
        subscription(w);
        w.tags();
    }
    if w.version >= 8 {
        w.null_string(); // reason
    }
    w.tags();
}

/// What a leader gives each member.
pub(crate) trait Assignments {
    fn member_count(&self) -> usize;
    fn member_id(&self, member: usize) -> &str;
    /// It must write the same bytes each time.
    fn encode(&self, member: usize, output: &mut dyn Sink);
}

/// How far a leader's SyncGroup request has been encoded.
#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct SyncProgress {
    member: usize,
    /// How much of that member's assignment.
    done_bytes: usize,
}

/// A leader's request can be megabytes long. Its assignments follow by [`sync_group_piece`].
pub(crate) fn sync_group(
    w: &mut Writer<'_>,
    member: Member<'_>,
    assignor: &str,
    assignments: Option<&dyn Assignments>,
) {
    member.write(w, 3);
    if w.version >= 5 {
        w.string(PROTOCOL_TYPE);
        w.string(assignor);
    }
    let Some(assignments) = assignments.filter(|assignments| assignments.member_count() > 0) else {
        w.length(0);
        return w.tags();
    };
    w.length(assignments.member_count());
    let mut rest_bytes = w.tags_bytes();
    for member in 0..assignments.member_count() {
        rest_bytes += w.sized_bytes(assignments.member_id(member).len(), 2);
        rest_bytes += w.sized_bytes(measure(|output| assignments.encode(member, output)), 4);
        rest_bytes += w.tags_bytes();
    }
    w.promise(rest_bytes);
}

/// Writes the next `room_bytes` of the assignments, and at most one member's id beyond that.
pub(crate) fn sync_group_piece(
    w: &mut Writer<'_>,
    assignments: &dyn Assignments,
    progress: &mut SyncProgress,
    mut room_bytes: usize,
) {
    while room_bytes > 0 && progress.member < assignments.member_count() {
        let SyncProgress { member, done_bytes } = *progress;
        let id = assignments.member_id(member);
        let len = measure(|output| assignments.encode(member, output));
        if done_bytes == 0 {
            w.string(id);
            w.length(len);
        }
        let wanted = done_bytes..len.min(done_bytes + room_bytes);
        assignments.encode(member, &mut Window { output: Some(w), wanted: wanted.clone(), position: 0 });
        if wanted.end < len {
            progress.done_bytes = wanted.end;
            return;
        }
        w.tags();
        room_bytes = room_bytes.saturating_sub(wanted.len() + w.sized_bytes(id.len(), 2) + 8);
        *progress = SyncProgress { member: member + 1, done_bytes: 0 };
        if progress.member == assignments.member_count() {
            w.tags();
        }
    }
}

/// Counts the bytes that it is given, and passes on those at the `wanted` positions.
struct Window<'a> {
    output: Option<&'a mut dyn Sink>,
    wanted: Range<usize>,
    position: usize,
}

impl Sink for Window<'_> {
    fn put(&mut self, bytes: &[u8]) {
        if let Some(output) = &mut self.output {
            let index_of = |position: usize| position.saturating_sub(self.position).min(bytes.len());
            output.put(&bytes[index_of(self.wanted.start)..index_of(self.wanted.end)]);
        }
        self.position += bytes.len();
    }
}

/// How many bytes `encode` writes.
fn measure(encode: impl FnOnce(&mut dyn Sink)) -> usize {
    let mut window = Window { output: None, wanted: 0..0, position: 0 };
    encode(&mut window);
    window.position
}

pub(crate) fn heartbeat(w: &mut Writer<'_>, member: Member<'_>) {
    member.write(w, 3);
    w.tags();
}

pub(crate) fn leave_group(w: &mut Writer<'_>, member: Member<'_>) {
    w.string(member.group);
    if w.version >= 3 {
        w.length(1);
    }
    w.string(member.id);
    if w.version >= 3 {
        w.nullable_string(member.instance);
        if w.version >= 5 {
            w.null_string(); // reason
        }
        w.tags();
    }
    w.tags();
}

/// What a KIP-848 heartbeat says only when it has changed, or may not have been heard.
pub(crate) struct Subscription<'a, I> {
    pub rebalance_ms: u32,
    pub topics: I,
    pub assignor: Option<&'a str>,
}

/// The first version of ConsumerGroupHeartbeat in which the broker matches a regex.
pub(crate) const REGEX_SINCE: u8 = 1;

/// A `regex` of `None` leaves the member's as it is, and an empty one removes it.
pub(crate) fn consumer_group_heartbeat<'a>(
    w: &mut Writer<'_>,
    member: Member<'_>,
    regex: Option<&str>,
    subscription: Option<Subscription<'a, impl ExactSizeIterator<Item = &'a str>>>,
    owned: Option<impl Iterator<Item = (TopicName<'a>, i32)> + Clone>,
) {
    w.string(member.group);
    w.string(member.id);
    w.int32(member.generation);
    w.nullable_string(member.instance);
    w.null_string(); // rack
    w.int32(subscription.as_ref().map_or(-1, |subscription| subscription.rebalance_ms as i32));
    let assignor = subscription.as_ref().and_then(|subscription| subscription.assignor);
    match subscription {
        Some(Subscription { topics, .. }) => {
            w.length(topics.len());
            topics.for_each(|name| w.string(name));
        }
        None => w.null_array(),
    }
    if w.version >= REGEX_SINCE {
        w.nullable_string(regex);
    }
    w.nullable_string(assignor);
    match owned {
        Some(owned) => w.bare_topics(0, owned, Writer::int32),
        None => w.null_array(),
    }
    w.tags();
}

pub(crate) fn offset_commit<'a>(
    w: &mut Writer<'_>,
    member: Member<'_>,
    offsets: impl Iterator<Item = (TopicName<'a>, (Query, &'a str))> + Clone,
) {
    member.write(w, 7);
    if w.version <= 4 {
        w.int64(-1); // the broker's own retention
    }
    w.topics(NO_TOPIC_IDS, offsets, |w, (query, metadata)| {
        w.int32(query.partition);
        w.int64(query.value);
        if w.version >= 6 {
            w.int32(query.leader_epoch);
        }
        w.string(metadata);
    });
    w.tags();
}

/// Asks for the named partitions, or for all that have an offset.
pub(crate) fn offset_fetch<'a>(
    w: &mut Writer<'_>,
    group: &str,
    partitions: Option<impl Iterator<Item = (TopicName<'a>, i32)> + Clone>,
    is_stable_required: bool,
) {
    w.string(group);
    match partitions {
        Some(partitions) => w.bare_topics(NO_TOPIC_IDS, partitions, Writer::int32),
        None => w.null_array(),
    }
    if w.version >= 7 {
        w.int8(is_stable_required.into());
    }
    w.tags();
}

#[cfg(any(feature = "std", test))]
pub(crate) fn list_groups(w: &mut Writer<'_>) {
    for filtered_since in [4, 5] {
        if w.version >= filtered_since {
            w.length(0); // any state, and any type
        }
    }
    w.tags();
}

/// DescribeGroups, which has its last field from version 3 on, and ConsumerGroupDescribe, which always has it.
pub(crate) fn describe_group(w: &mut Writer<'_>, group: &str, operations_since: u8) {
    w.length(1);
    w.string(group);
    if w.version >= operations_since {
        w.int8(0); // authorized operations
    }
    w.tags();
}
