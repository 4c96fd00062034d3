//! ApiVersions and Metadata.

use super::{APIS, Broker, Reply, Request, Session, TOPICS};

const UNSUPPORTED_VERSION: i16 = 35;

pub fn api_versions(
    broker: &mut Broker,
    request: &mut Request<'_>,
    _: &mut Session,
    reply: &mut Reply<'_>,
) -> Option<()> {
    reply.int16(0);
    reply.structs(APIS.iter().zip(broker.versions), |reply, (api, newest)| {
        [api.key, 0, newest].into_iter().for_each(|field| reply.int16(field));
    });
    if request.version >= 1 {
        reply.int32(0); // throttle
    }
    Some(())
}

pub fn refuse_version(reply: &mut Reply<'_>) {
    reply.int16(UNSUPPORTED_VERSION);
    reply.int32(0); // no APIs
}

pub fn metadata(
    broker: &mut Broker,
    request: &mut Request<'_>,
    _: &mut Session,
    reply: &mut Reply<'_>,
) -> Option<()> {
    let version = request.version;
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
    Some(())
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
