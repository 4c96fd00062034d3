//! `rd_kafka_list_groups`.

use std::ffi::{c_char, c_int};
use std::ptr;

use pollka::{Admin, Error, MemberInfo};

use super::metadata::Broker;
use super::{Answer, Owner};
use crate::code::Code;
use crate::ffi::{Out, Text, guard};
use crate::handle::Handle;
use crate::time::Timeout;

#[repr(C)]
struct Member {
    id: *mut c_char,
    client_id: *mut c_char,
    host: *mut c_char,
    subscription: *mut u8,
    subscription_size: c_int,
    assignment: *mut u8,
    assignment_size: c_int,
}

#[repr(C)]
struct Group {
    coordinator: Broker,
    id: *mut c_char,
    code: Code,
    state: *mut c_char,
    kind: *mut c_char,
    assignor: *mut c_char,
    members: *mut Member,
    member_count: c_int,
}

#[repr(C)]
struct Groups {
    groups: *mut Group,
    count: c_int,
}

/// In version 0 of the consumer protocol, which is what callers decode.
fn encode_assignment(partitions: &[(String, i32)]) -> Vec<u8> {
    let topics = partitions.chunk_by(|one, next| one.0 == next.0);
    let mut bytes = [&[0, 0][..], &(topics.clone().count() as i32).to_be_bytes()].concat();
    for topic in topics {
        let name = topic[0].0.as_bytes();
        bytes
            .extend([&(name.len() as i16).to_be_bytes(), name, &(topic.len() as i32).to_be_bytes()].concat());
        bytes.extend(topic.iter().flat_map(|(_, partition)| partition.to_be_bytes()));
    }
    // No user data.
    bytes.extend(0_i32.to_be_bytes());
    bytes
}

impl Owner {
    fn member(&mut self, info: &MemberInfo) -> Member {
        let (assignment, assignment_size) = self.list(encode_assignment(&info.partitions));
        let (id, client_id, host) =
            (self.text(&info.id), self.text(&info.client_id), self.text(format_args!("/{}", info.host)));
        Member {
            id,
            client_id,
            host,
            subscription: ptr::null_mut(),
            subscription_size: 0,
            assignment,
            assignment_size,
        }
    }
}

fn list(admin: &mut Admin, only: Text, timeout: &mut Timeout) -> Result<Answer<Groups>, Error> {
    let brokers = admin.metadata(Some(&[]), timeout.left_ms())?.brokers;
    let (mut owner, mut groups) = (Owner::default(), Vec::new());
    for listing in admin.groups(timeout.left_ms())? {
        let coordinator = brokers.iter().find(|broker| broker.id == listing.coordinator);
        let Some(coordinator) =
            coordinator.filter(|_| only.bytes().is_none_or(|id| id == listing.id.as_bytes()))
        else {
            continue;
        };
        let Some(info) = admin.describe_group(&listing.id, timeout.left_ms())? else { continue };
        let members = info.members.iter().map(|member| owner.member(member)).collect();
        let (members, member_count) = owner.list(members);
        groups.push(Group {
            coordinator: owner.broker(coordinator),
            id: owner.text(listing.id),
            code: Code::NONE,
            state: owner.text(info.state),
            kind: owner.text(listing.kind),
            assignor: owner.text(info.assignor),
            members,
            member_count,
        });
    }
    let (groups, count) = owner.list(groups);
    Ok(Answer { visible: Groups { groups, count }, owner })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_list_groups(
    handle: &Handle,
    only: Text,
    answer: Out<Box<Answer<Groups>>>,
    timeout_ms: c_int,
) -> Code {
    let listed = || {
        let groups = handle.ask(|admin| list(admin, only, &mut Timeout::new(timeout_ms)));
        groups.map_err(|error| if error.timed_out() { Code::TIMED_OUT } else { error.into() })
    };
    guard(|| Code::of(listed().map(|groups| answer.set(Box::new(groups)))))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_group_list_destroy(_: Option<Box<Answer<Groups>>>) {}
