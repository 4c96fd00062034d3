//! The requests that create, grow and delete topics.

use alloc::string::String;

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
}

pub(crate) fn create_topics<'a>(
    w: &mut Writer<'_>,
    topics: impl ExactSizeIterator<Item = Creation<'a>>,
    timeout_ms: u32,
) {
    w.length(topics.len());
    for topic in topics {
        w.string(topic.name);
        w.int32(topic.partitions);
        w.int16(topic.replicas);
        w.length(0); // replicas placed by hand
        w.length(topic.configs.len());
        for (name, value) in topic.configs {
            w.string(name);
            w.string(value);
            w.tags();
        }
        w.tags();
    }
    w.int32(broker_timeout(timeout_ms));
    w.int8(0); // validate only
    w.tags();
}

pub(crate) fn create_partitions<'a>(
    w: &mut Writer<'_>,
    totals: impl ExactSizeIterator<Item = (&'a str, i32)>,
    timeout_ms: u32,
) {
    w.length(totals.len());
    for (name, total) in totals {
        w.string(name);
        w.int32(total);
        w.null_array(); // replicas placed by hand
        w.tags();
    }
    w.int32(broker_timeout(timeout_ms));
    w.int8(0); // validate only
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
