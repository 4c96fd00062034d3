//! ApiVersions and Metadata.

use super::{Broker, Reply, TOPICS};

const UNSUPPORTED_VERSION: i16 = 35;

/// `offers` are keys, each with its newest version.
pub fn api_versions(offers: impl Iterator<Item = (i16, i16)>, version: i16, reply: &mut Reply<'_>) {
    reply.int16(0);
    reply.structs(offers, |reply, (key, newest)| {
        [key, 0, newest].into_iter().for_each(|field| reply.int16(field))
    });
    if version >= 1 {
        reply.int32(0); // throttle
    }
}

pub fn refuse_version(reply: &mut Reply<'_>) {
    reply.int16(UNSUPPORTED_VERSION);
    reply.int32(0); // no APIs
}

pub fn metadata(broker: &Broker, version: i16, reply: &mut Reply<'_>) {
    if version >= 3 {
        reply.int32(0); // throttle
    }
    reply.structs(0..broker.nodes, |reply, node| {
        reply.int32(node);
        reply.string(&broker.host);
        reply.int32(broker.port + node);
        reply.string(""); // rack
    });
    if version >= 2 {
        reply.string("cluster");
    }
    reply.int32(0); // controller
    reply.structs(TOPICS.iter().zip(1..), |reply, (name, id)| {
        reply.int16(0);
        reply.string(name);
        if version >= 10 {
            reply.uuid(id + 2 * broker.generation);
        }
        reply.int8(0); // internal
        reply.structs(0..broker.partitions, |reply, index| partition(broker, version, index, reply));
        if version >= 8 {
            reply.int32(0); // authorized operations
        }
    });
    if (8..=10).contains(&version) {
        reply.int32(0); // authorized operations
    }
    if version >= 13 {
        reply.int16(0);
    }
}

fn partition(broker: &Broker, version: i16, index: i32, reply: &mut Reply<'_>) {
    let leader = (index + broker.leader_epoch) % broker.nodes.max(1);
    reply.int16(0);
    reply.int32(index);
    reply.int32(leader);
    if version >= 7 {
        reply.int32(broker.leader_epoch);
    }
    reply.array([leader], Reply::int32); // replicas
    reply.array([leader], Reply::int32); // in sync
    if version >= 5 {
        reply.array([], Reply::int32); // offline
    }
}
