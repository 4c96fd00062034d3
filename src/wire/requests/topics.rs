//! The requests that create, grow and delete topics.

use alloc::string::String;
use alloc::vec::Vec;

use crate::wire::writer::Writer;

/// A broker takes a negative timeout for one that has passed.
pub(crate) fn broker_timeout(timeout_ms: u32) -> i32 {
    timeout_ms.try_into().unwrap_or(i32::MAX)
}

/// A topic to create. -1 stands for the cluster's default.
pub(crate) struct Creation<'a> {
    pub name: &'a str,
    pub partitions: i32,
    pub replicas: i16,
    pub configs: &'a [(String, String)],
    pub assignment: &'a [Vec<i32>],
}

fn replicas(w: &mut Writer<'_>, brokers: &[i32]) {
    w.length(brokers.len());
    brokers.iter().for_each(|&broker| w.int32(broker));
    w.tags();
}

pub(crate) fn create_topics<'a>(
    w: &mut Writer<'_>,
    topics: impl ExactSizeIterator<Item = Creation<'a>>,
    timeout_ms: u32,
    validate_only: bool,
) {
    w.length(topics.len());
    for topic in topics {
        w.string(topic.name);
        // A broker refuses a number of partitions beside an assignment.
        w.int32(if topic.assignment.is_empty() { topic.partitions } else { -1 });
        w.int16(topic.replicas);
        w.length(topic.assignment.len());
        for (partition, brokers) in (0..).zip(topic.assignment) {
            w.int32(partition);
            replicas(w, brokers);
        }
        w.length(topic.configs.len());
        for (name, value) in topic.configs {
            w.string(name);
            w.string(value);
            w.tags();
        }
        w.tags();
    }
    w.int32(broker_timeout(timeout_ms));
    w.int8(validate_only.into());
    w.tags();
}

pub(crate) fn create_partitions<'a>(
    w: &mut Writer<'_>,
    totals: impl ExactSizeIterator<Item = (&'a str, i32, &'a [Vec<i32>])>,
    timeout_ms: u32,
    validate_only: bool,
) {
    w.length(totals.len());
    for (name, total, assignment) in totals {
        w.string(name);
        w.int32(total);
        match assignment.len() {
            0 => w.null_array(),
            count => w.length(count),
        }
        assignment.iter().for_each(|brokers| replicas(w, brokers));
        w.tags();
    }
    w.int32(broker_timeout(timeout_ms));
    w.int8(validate_only.into());
    w.tags();
}

pub(crate) fn delete_topics<'a>(
    w: &mut Writer<'_>,
    names: impl ExactSizeIterator<Item = &'a str>,
    timeout_ms: u32,
) {
    w.length(names.len());
    names.for_each(|name| w.string(name));
    w.int32(broker_timeout(timeout_ms));
    w.tags();
}
