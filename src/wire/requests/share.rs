//! The requests of share groups (KIP-932).

use super::Member;
use crate::wire::writer::{TopicName, Writer};

/// The topics go only in a first heartbeat, or after a change.
pub(crate) fn share_group_heartbeat<'a>(
    w: &mut Writer<'_>,
    member: Member<'_>,
    topics: Option<impl ExactSizeIterator<Item = &'a str>>,
) {
    w.string(member.group);
    w.string(member.id);
    w.int32(member.generation);
    w.null_string(); // rack
    match topics {
        Some(topics) => {
            w.length(topics.len());
            topics.for_each(|name| w.string(name));
        }
        None => w.null_array(),
    }
    w.tags();
}

/// A member's session with one broker. Epoch 0 opens it, and -1 closes it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ShareSession<'a> {
    pub group: &'a str,
    pub member: &'a str,
    pub epoch: i32,
}

/// Consecutive offsets that are acknowledged in the same way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct AcknowledgedRange {
    pub first_offset: i64,
    pub last_offset: i64,
    pub kind: i8,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct ShareLimits {
    pub max_wait_ms: u32,
    pub max_bytes: u32,
    pub max_records: u32,
}

impl ShareSession<'_> {
    fn write(self, w: &mut Writer<'_>) {
        w.string(self.group);
        w.string(self.member);
        w.int32(self.epoch);
    }
}

pub(crate) fn share_fetch<'a, R: Iterator<Item = AcknowledgedRange> + Clone>(
    w: &mut Writer<'_>,
    session: ShareSession<'_>,
    limits: ShareLimits,
    partitions: impl Iterator<Item = (TopicName<'a>, (i32, R))> + Clone,
) {
    session.write(w);
    w.int32(limits.max_wait_ms as i32);
    w.int32(1); // the least bytes
    w.int32(limits.max_bytes as i32);
    w.int32(limits.max_records as i32);
    w.int32(limits.max_records as i32); // the size of an acquired batch
    w.int8(1); // the limit on records is strict (KIP-1206)
    w.int8(0); // it renews no lock
    acknowledgements(w, partitions);
    w.length(0); // forgotten topics: a session that loses a partition starts afresh instead
    w.tags();
}

pub(crate) fn share_acknowledge<'a, R: Iterator<Item = AcknowledgedRange> + Clone>(
    w: &mut Writer<'_>,
    session: ShareSession<'_>,
    has_renewals: bool,
    partitions: impl Iterator<Item = (TopicName<'a>, (i32, R))> + Clone,
) {
    session.write(w);
    w.int8(has_renewals.into());
    acknowledgements(w, partitions);
    w.tags();
}

fn acknowledgements<'a, R: Iterator<Item = AcknowledgedRange> + Clone>(
    w: &mut Writer<'_>,
    partitions: impl Iterator<Item = (TopicName<'a>, (i32, R))> + Clone,
) {
    w.topics(0, partitions, |w, (partition, ranges)| {
        w.int32(partition);
        w.length(ranges.clone().count());
        for range in ranges {
            w.int64(range.first_offset);
            w.int64(range.last_offset);
            w.length(1);
            w.int8(range.kind);
            w.tags();
        }
    });
}
