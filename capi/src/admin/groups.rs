//! Listing, describing and deleting consumer groups.

use std::ffi::{CStr, CString, c_char, c_int};

use pollka::{GroupInfo, GroupProtocol, MemberInfo};

use super::descriptions::{Cluster, Names, Node};
use super::options::Options;
use super::requests::{Asking, Fallible, Items, Request, Verdict, items, name_in, none};
use crate::error::Error;
use crate::event::{Kind, Taken};
use crate::ffi::{Many, Out, Text, c_string, destroyers, getters, or_null};
use crate::handle::Handle;
use crate::partitions::{List, OFFSET_INVALID};
use crate::queue::QueueRef;

const STATES: [&CStr; 6] =
    [c"Unknown", c"PreparingRebalance", c"CompletingRebalance", c"Stable", c"Dead", c"Empty"];
const TYPES: [&CStr; 3] = [c"Unknown", c"Consumer", c"Classic"];
const DEAD: c_int = 4;

fn code_in(names: &[&CStr], name: &str) -> c_int {
    names.iter().position(|known| known.to_bytes().eq_ignore_ascii_case(name.as_bytes())).unwrap_or(0)
        as c_int
}

fn type_of(info: &GroupInfo) -> c_int {
    code_in(&TYPES, if info.protocol == GroupProtocol::Classic { "Classic" } else { "Consumer" })
}

/// A listing has only the first four fields.
#[derive(Default)]
struct Group {
    verdict: Verdict,
    state: c_int,
    kind: c_int,
    is_simple: bool,
    assignor: CString,
    coordinator: Option<Node>,
    members: Items<Member>,
}

struct Member {
    id: CString,
    instance: Option<CString>,
    client_id: CString,
    host: CString,
    partitions: List,
}

impl From<MemberInfo> for Member {
    fn from(info: MemberInfo) -> Self {
        Self {
            id: c_string(info.id),
            instance: info.instance_id.map(c_string),
            client_id: c_string(info.client_id),
            host: c_string(format_args!("/{}", info.host)),
            partitions: info
                .partitions
                .into_iter()
                .map(|(topic, partition)| (topic, partition, OFFSET_INVALID))
                .collect(),
        }
    }
}

struct Listing {
    groups: Items<Group>,
    errors: Items<Error>,
}

fn list(asking: &mut Asking<'_>) -> Fallible<Items<Group>> {
    let mut listings = asking.one(|admin, ms| admin.submit_list_groups(ms))?;
    let is_wanted = |wanted: &[c_int], code| wanted.is_empty() || wanted.contains(&code);
    listings.retain(|group| {
        matches!(&*group.kind, "" | "consumer")
            && is_wanted(&asking.options.states, code_in(&STATES, &group.state))
    });
    // Only a description has the group's type.
    let ids: Vec<&str> = listings.iter().map(|group| &*group.id).collect();
    let described = asking.each(|admin, ms| admin.submit_describe_groups(&ids, ms))?;
    let groups = listings.iter().zip(described).map(|(listing, described)| Group {
        verdict: Verdict::new(&listing.id, &Ok(())),
        state: code_in(&STATES, &listing.state),
        kind: described.ok().flatten().map_or(0, |info| type_of(&info)),
        is_simple: listing.kind.is_empty(),
        ..Group::default()
    });
    Ok(groups.filter(|group| is_wanted(&asking.options.types, group.kind)).collect())
}

fn describe(ids: &[&str], asking: &mut Asking<'_>) -> Fallible<Items<Group>> {
    let described = asking.apart(ids.len(), |admin, ms| admin.submit_describe_groups(ids, ms));
    // Only a listing has the group's coordinator.
    let (listings, cluster) = (
        asking.one(|admin, ms| admin.submit_list_groups(ms)).unwrap_or_default(),
        Cluster::ask(asking).unwrap_or_default(),
    );
    let group = |(&id, described): (&&str, Fallible<Option<GroupInfo>>)| {
        let coordinator =
            listings.iter().find(|listing| listing.id == id).map_or(-1, |listing| listing.coordinator);
        let group = Group {
            verdict: Verdict::new(id, &described),
            coordinator: Some(cluster.node(coordinator)),
            ..Group::default()
        };
        match described {
            Err(_) => group,
            Ok(None) => Group { state: DEAD, is_simple: true, ..group },
            Ok(Some(info)) => Group {
                state: code_in(&STATES, &info.state),
                kind: type_of(&info),
                is_simple: info.kind.is_empty(),
                assignor: c_string(info.assignor),
                members: info.members.into_iter().map(Member::from).collect(),
                ..group
            },
        }
    };
    Ok(ids.iter().zip(described).map(group).collect())
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_ListConsumerGroups(handle: &Handle, options: Option<&Options>, queue: &QueueRef) {
    Request(handle, options, queue).run(Kind::ListConsumerGroups, |asking| {
        Ok(match list(asking) {
            Ok(groups) => Listing { groups, errors: Items::default() },
            Err(error) => Listing { groups: Items::default(), errors: Items::from_iter([*error]) },
        })
    });
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_DescribeConsumerGroups(
    handle: &Handle,
    ids: Many<Text>,
    count: usize,
    options: Option<&Options>,
    queue: &QueueRef,
) {
    let ids = Names::new(ids, count);
    Request(handle, options, queue)
        .run(Kind::DescribeConsumerGroups, move |asking| describe(&ids.list(), asking));
}

struct Deletion(String);

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_DeleteGroup_new(id: Text) -> Box<Deletion> {
    Box::new(Deletion(id.text().into()))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_DeleteGroups(
    handle: &Handle,
    groups: Many<&Deletion>,
    count: usize,
    options: Option<&Options>,
    queue: &QueueRef,
) {
    let ids: Vec<String> = groups.slice(count).iter().map(|group| group.0.clone()).collect();
    Request(handle, options, queue).run(Kind::DeleteGroups, move |asking| {
        let results = asking.apart(ids.len(), |admin, ms| {
            admin.submit_delete_groups(&Vec::from_iter(ids.iter().map(String::as_str)), ms)
        });
        Ok(Items::from_iter(ids.iter().zip(&results).map(|(id, result)| Verdict::new(id, result))))
    });
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_consumer_group_state_name(state: c_int) -> *const c_char {
    name_in(&STATES, state)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_consumer_group_state_code(name: Text) -> c_int {
    code_in(&STATES, &name.text())
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_consumer_group_type_name(kind: c_int) -> *const c_char {
    name_in(&TYPES, kind)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_consumer_group_type_code(name: Text) -> c_int {
    code_in(&TYPES, &name.text())
}

destroyers! { Deletion: rd_kafka_DeleteGroup_destroy rd_kafka_DeleteGroup_destroy_array; }

getters! {
    rd_kafka_DeleteGroups_result_groups(taken: Taken, count: Out<usize>) -> *const Box<Verdict> = items(taken, count);
    rd_kafka_group_result_name(result: Verdict) -> *const c_char = result.name.as_ptr();
    rd_kafka_group_result_error(result: Verdict) -> Option<&Error> = result.error.as_deref();
    rd_kafka_group_result_partitions(result: Verdict) -> Option<&List> = result.partitions.as_ref();
    rd_kafka_ListConsumerGroups_result_valid(taken: Taken, count: Out<usize>) -> *const Box<Group> =
        match taken.result::<Listing>() { Some(listing) => listing.groups.give(count), None => none(count) };
    rd_kafka_ListConsumerGroups_result_errors(taken: Taken, count: Out<usize>) -> *const Box<Error> =
        match taken.result::<Listing>() { Some(listing) => listing.errors.give(count), None => none(count) };
    rd_kafka_ConsumerGroupListing_group_id(group: Group) -> *const c_char = group.verdict.name.as_ptr();
    rd_kafka_ConsumerGroupListing_is_simple_consumer_group(group: Group) -> c_int = group.is_simple.into();
    rd_kafka_ConsumerGroupListing_state(group: Group) -> c_int = group.state;
    rd_kafka_ConsumerGroupListing_type(group: Group) -> c_int = group.kind;
    rd_kafka_DescribeConsumerGroups_result_groups(taken: Taken, count: Out<usize>) -> *const Box<Group> = items(taken, count);
    rd_kafka_ConsumerGroupDescription_group_id(group: Group) -> *const c_char = group.verdict.name.as_ptr();
    rd_kafka_ConsumerGroupDescription_error(group: Group) -> Option<&Error> = group.verdict.error.as_deref();
    rd_kafka_ConsumerGroupDescription_is_simple_consumer_group(group: Group) -> c_int = group.is_simple.into();
    rd_kafka_ConsumerGroupDescription_partition_assignor(group: Group) -> *const c_char = group.assignor.as_ptr();
    rd_kafka_ConsumerGroupDescription_authorized_operations(_group: Group, count: Out<usize>) -> *const c_int = none(count);
    rd_kafka_ConsumerGroupDescription_state(group: Group) -> c_int = group.state;
    rd_kafka_ConsumerGroupDescription_type(group: Group) -> c_int = group.kind;
    rd_kafka_ConsumerGroupDescription_coordinator(group: Group) -> Option<&Node> = group.coordinator.as_ref();
    rd_kafka_ConsumerGroupDescription_member_count(group: Group) -> usize = group.members.len();
    rd_kafka_ConsumerGroupDescription_member(group: Group, index: usize) -> Option<&Member> = group.members.get(index);
    rd_kafka_MemberDescription_consumer_id(member: Member) -> *const c_char = member.id.as_ptr();
    rd_kafka_MemberDescription_group_instance_id(member: Member) -> *const c_char = or_null(&member.instance);
    rd_kafka_MemberDescription_client_id(member: Member) -> *const c_char = member.client_id.as_ptr();
    rd_kafka_MemberDescription_host(member: Member) -> *const c_char = member.host.as_ptr();
    rd_kafka_MemberDescription_assignment(member: Member) -> &List = &member.partitions;
    rd_kafka_MemberDescription_target_assignment(_member: Member) -> Option<&List> = None;
    rd_kafka_MemberAssignment_partitions(assignment: List) -> &List = assignment;
}
