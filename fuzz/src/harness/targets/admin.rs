//! Each admin call against the simulated cluster, with one of its replies damaged.
//!
//! The input is the call, the newest version to offer, which reply, and edits: a place, how many bytes to take out
//! there, and bytes to put in.

use pollka::core::ScramHash;
use pollka::mock::{Api, Cluster};
use pollka::{
    Acl, AclFilter, AclOperation, AclResource, Admin, CallId, ConfigChange, ConfigResource, Election,
    GroupOffset, NewScramCredential, NewTopic, OffsetSpec,
};

use super::super::heap::{self, charged};
use super::super::input::Input;
use super::super::loopback::Loopback;

const BUDGET_BYTES: usize = 4 << 20;
const CALLS: u8 = 22;
const MS: u32 = 60_000;
/// Turns with no request, after which the client is taken to be waiting for a timer.
const IDLE_TURNS: u32 = 6;
const MAX_TURNS: u32 = 200;

/// Returns whether the call has ended, and whether it ended well.
type Take = Box<dyn FnMut(&mut Admin) -> Option<bool>>;

fn taking<T: 'static>(call: CallId<T>) -> Take {
    Box::new(move |admin| admin.take(call).map(|result| result.is_ok()))
}

fn submit(admin: &mut Admin, number: u8) -> Take {
    let (partitions, topic) = ([("t", 0), ("t", 1)], ConfigResource::Topic("t"));
    match number % CALLS {
        0 => taking(admin.submit_metadata(None, MS)),
        1 => taking(admin.submit_describe_topics(&["t", "none"], MS)),
        2 => taking(admin.submit_watermarks(&partitions, MS)),
        3 => taking(admin.submit_list_offsets(&[("t", 0, OffsetSpec::Latest)], MS)),
        4 => taking(admin.submit_describe_cluster(MS)),
        5 => taking(admin.submit_list_groups(MS)),
        6 => taking(admin.submit_describe_groups(&["g"], MS)),
        7 => taking(admin.submit_group_offsets(&["g"], MS)),
        8 => {
            let offset = GroupOffset { topic: "t".into(), partition: 0, offset: 1, metadata: "note".into() };
            taking(admin.submit_set_group_offsets("g", &[offset], MS))
        }
        9 => taking(admin.submit_delete_groups(&["g"], MS)),
        10 => taking(admin.submit_delete_group_offsets("g", &partitions, MS)),
        11 => taking(
            admin
                .submit_create_acls(&[Acl::allow("User:a", AclOperation::Read, AclResource::Topic, "t")], MS),
        ),
        12 => taking(admin.submit_list_acls(&AclFilter::default(), MS)),
        13 => taking(admin.submit_delete_acls(&[AclFilter::default()], MS)),
        14 => taking(admin.submit_list_scram_users(MS)),
        15 => taking(
            admin.submit_set_scram_credentials(&[NewScramCredential::new("a", ScramHash::Sha256, "b")], MS),
        ),
        16 => taking(admin.submit_create_topics(&[NewTopic::new("u", 1)], MS)),
        17 => taking(admin.submit_delete_topics(&["t"], MS)),
        18 => taking(admin.submit_describe_configs(&[topic], MS)),
        19 => taking(admin.submit_alter_configs(&[(topic, &[ConfigChange::Set("retention.ms", "1")])], MS)),
        20 => taking(admin.submit_delete_records(&[("t", 0, 0)], MS)),
        _ => taking(admin.submit_elect_leaders(Election::Preferred, &partitions, MS)),
    }
}

pub fn run(input: &[u8]) -> usize {
    let (input, mut listener, mut cluster) = (&mut Input(input), Loopback::open(), Cluster::new(1));
    let (call, newest, mut countdown) = (input.byte(), input.pick(&[i16::MAX, 1, 4]), input.byte() % 6);
    cluster.advertise(1, "127.0.0.1", listener.address().port());
    cluster.create_topic("t", 2);
    for api in [Api::Metadata, Api::DescribeConfigs, Api::DescribeAcls, Api::DescribeGroups, Api::ListGroups]
    {
        cluster.limit_version(api, newest);
    }
    let config = listener.config().memory(BUDGET_BYTES);
    heap::begin();
    let mut admin = charged(|| Admin::new(config)).unwrap();
    // A call that lists or deletes something comes after the one that makes it, whose replies are left whole.
    let maker = match call % CALLS {
        5..=7 | 9 | 10 => Some(8),
        12 | 13 => Some(11),
        14 => Some(15),
        _ => None,
    };
    let (mut take, mut is_making) = (submit(&mut admin, maker.unwrap_or(call)), maker.is_some());
    let (mut connections, mut idle_turns, mut result) = (Vec::new(), 0, None);
    for _ in 0..MAX_TURNS {
        charged(|| admin.poll(0)).unwrap();
        result = take(&mut admin);
        if is_making && result.take().is_some() {
            take = submit(&mut admin, call);
            is_making = false;
        }
        idle_turns += 1;
        if result.is_some() || idle_turns > IDLE_TURNS {
            break;
        }
        for (peer, request) in listener.requests() {
            connections.resize_with(connections.len().max(peer + 1), || cluster.connect(1).unwrap());
            cluster.send(connections[peer], &request);
            cluster.advance(0);
            let mut reply = cluster.receive(connections[peer]);
            if countdown == 0 && !is_making && reply.len() > 8 {
                damage(&mut reply, input);
            }
            countdown = countdown.wrapping_sub((!is_making).into());
            listener.send(peer, &reply);
            idle_turns = 0;
        }
    }
    drop(admin);
    // The call has the budget for its answers, beside the client's tables.
    heap::assert_within(2 * BUDGET_BYTES);
    (result == Some(true)).into()
}

/// It stays one whole frame with the right correlation id, since the target `connection` sees to those.
fn damage(reply: &mut Vec<u8>, input: &mut Input<'_>) {
    while !input.is_empty() {
        let start = 8 + usize::from(input.short()) % (reply.len() - 7);
        let end = reply.len().min(start + usize::from(input.byte() % 8));
        let added = [(); 8].map(|()| input.byte());
        reply.splice(start..end, added[1..].iter().copied().take(usize::from(added[0] % 8)));
    }
    let len = reply.len() as u32 - 4;
    reply[..4].copy_from_slice(&len.to_be_bytes());
}

pub fn seeds() -> Vec<Vec<u8>> {
    // Each has one edit that changes nothing, for mutations to work on.
    let seed = |call, reply| [&[call, 0, reply, 0, 9, 0, 0][..], &[0xff; 7]].concat();
    (0..CALLS).flat_map(|call| [0, 1, 2, 3].map(|reply| seed(call, reply))).collect()
}
