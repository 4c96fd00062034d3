//! The requests that create, grow and delete topics.

use crate::wire::writer::Writer;

/// A broker takes a negative timeout for one that has passed.
fn timeout(timeout_ms: u32) -> i32 {
    timeout_ms.try_into().unwrap_or(i32::MAX)
}

/// -1 stands for the cluster's default.
pub(crate) fn create_topic(
    w: &mut Writer<'_>,
    name: &str,
    (partitions, replicas): (i32, i16),
    configs: &[(&str, &str)],
    timeout_ms: u32,
) {
    w.length(1);
    w.string(name);
    w.int32(partitions);
    w.int16(replicas);
    w.length(0); // replicas placed by hand
    w.length(configs.len());
    for (name, value) in configs {
        w.string(name);
        w.string(value);
        w.tags();
    }
    w.tags();
    w.int32(timeout(timeout_ms));
    w.int8(0); // validate only
    w.tags();
}

pub(crate) fn create_partitions(w: &mut Writer<'_>, name: &str, total: i32, timeout_ms: u32) {
    w.length(1);
    w.string(name);
    w.int32(total);
    w.null_array(); // replicas placed by hand
    w.tags();
    w.int32(timeout(timeout_ms));
    w.int8(0); // validate only
    w.tags();
}

pub(crate) fn delete_topic(w: &mut Writer<'_>, name: &str, timeout_ms: u32) {
    w.length(1);
    w.string(name);
    w.int32(timeout(timeout_ms));
    w.tags();
}
