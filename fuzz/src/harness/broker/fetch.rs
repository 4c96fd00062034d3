//! Fetch, with sessions.

use std::sync::LazyLock;

use super::super::batch::{self, Batch, PRODUCER_ID};
use super::super::compress::FRAMINGS;
use super::{Broker, Reply, Request, Topics, each_partition};

const BATCH_RECORDS: i32 = 3;

/// Each codec's number and a body: plain ones of two sizes, then every framing.
static BODIES: LazyLock<Vec<(i16, Vec<u8>)>> = LazyLock::new(|| {
    let (small, large) = (batch::records(BATCH_RECORDS, 5), batch::records(BATCH_RECORDS, 1_000));
    let compressed = FRAMINGS.map(|(codec, compress)| (codec, compress(&large)));
    [(0, small), (0, large)].into_iter().chain(compressed).collect()
});

/// What a fetch gets.
pub enum Records {
    /// Two batches from the offset asked for, if that is before the end. `form` chooses their body.
    Generated { attributes: i16, form: u8 },
    /// These bytes once, and nothing after.
    Given(Vec<u8>),
}

/// The offsets that one connection has asked for.
#[derive(Default)]
pub struct Session(Topics<i64>);

impl Session {
    fn update(&mut self, changes: Topics<i64>) {
        for (name, changed) in changes {
            match self.0.iter_mut().find(|(known, _)| *known == name) {
                Some((_, partitions)) => {
                    partitions.retain(|(known, _)| changed.iter().all(|(partition, _)| partition != known));
                    partitions.extend(changed);
                }
                None => self.0.push((name, changed)),
            }
        }
    }
}

pub fn fetch(broker: &mut Broker, request: &mut Request<'_>, session: &mut Session, reply: &mut Reply<'_>) {
    let version = request.version;
    request.skip(if version <= 14 { 17 } else { 13 }, 0); // replica, wait, sizes and isolation
    request.skip(4, 7); // session id
    if version < 7 || request.int(4) == 0 {
        session.0.clear();
    }
    session.update(request.topics(version >= 13, |request| {
        request.skip(4, 9); // leader epoch
        let offset = request.int(8);
        request.skip(4, 12); // last fetched epoch
        request.skip(8, 5); // log start
        request.skip(4, 0); // size
        offset
    }));
    reply.int32(0); // throttle
    if version >= 7 {
        reply.int16(0);
        reply.int32(1); // session id
    }
    each_partition(reply, &session.0, |reply, partition, &offset| {
        reply.int32(partition);
        reply.int16(broker.error);
        reply.int64(broker.end_offset);
        reply.int64(broker.end_offset); // last stable
        if version >= 5 {
            reply.int64(0); // log start
        }
        reply.structs(0..broker.listed.into(), |reply, index: i64| {
            reply.int64(PRODUCER_ID + index % 2);
            reply.int64(offset.wrapping_add(index / 16));
        });
        if version >= 11 {
            reply.int32(-1); // preferred replica
        }
        reply.sized(|reply| records(broker, offset, reply));
    });
}

fn records(broker: &mut Broker, offset: i64, reply: &mut Reply<'_>) {
    match &mut broker.records {
        Records::Given(bytes) => reply.bytes.append(bytes),
        Records::Generated { .. } if offset >= broker.end_offset => {}
        Records::Generated { attributes, form } => {
            let (codec, body) = &BODIES[usize::from(*form) % BODIES.len()];
            let (attributes, leader_epoch) = (*attributes | codec, broker.leader_epoch);
            for base_offset in [offset, offset.wrapping_add(BATCH_RECORDS.into())] {
                Batch { base_offset, leader_epoch, attributes, count: BATCH_RECORDS, body }.write(reply);
            }
        }
    }
}
