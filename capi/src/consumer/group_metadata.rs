//! `rd_kafka_consumer_group_metadata_t`: who a consumer is in its group, for a producer's transaction.

use std::ffi::{CString, c_char};

use crate::code::Code;
use crate::error::Error;
use crate::ffi::{Out, Text, array, c_string, getters, guard, malloced, or_null};
use crate::handle::Handle;

/// An id that no coordinator gives out, so that the offsets of a member that has lost its place are refused.
const NO_MEMBER: &str = "not-a-member";

pub struct GroupMetadata {
    group: CString,
    generation: i32,
    member: CString,
    instance: Option<CString>,
}

impl GroupMetadata {
    fn new(group: &str, generation: i32, member: &str, instance: Option<&str>) -> Box<Self> {
        Box::new(Self {
            group: c_string(group),
            generation,
            member: c_string(member),
            instance: instance.map(c_string),
        })
    }

    fn parts(&self) -> (&str, i32, &str, Option<&str>) {
        let [group, member] = [&self.group, &self.member].map(|text| text.to_str().unwrap_or_default());
        (group, self.generation, member, self.instance.as_ref().and_then(|text| text.to_str().ok()))
    }

    pub fn borrow(&self) -> pollka::GroupMetadata<'_> {
        let (group, generation, member, instance) = self.parts();
        pollka::GroupMetadata::of_member(group, generation, member, instance)
    }
}

getters! {
    rd_kafka_consumer_group_metadata_group_id(own: GroupMetadata) -> *const c_char = own.group.as_ptr();
    rd_kafka_consumer_group_metadata_generation_id(own: GroupMetadata) -> i32 = own.generation;
    rd_kafka_consumer_group_metadata_member_id(own: GroupMetadata) -> *const c_char = own.member.as_ptr();
    rd_kafka_consumer_group_metadata_group_instance_id(own: GroupMetadata) -> *const c_char = or_null(&own.instance);
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_consumer_group_metadata(handle: &Handle) -> Option<Box<GroupMetadata>> {
    guard(|| {
        let state = handle.lock();
        let consumer = state.consumer.as_ref().filter(|_| handle.has_group)?;
        // After a loss the client may have joined again, while the application still has the old messages.
        let own = consumer.client.group_metadata().ok().filter(|_| !consumer.membership.is_lost());
        let (generation, member) = own.map_or((0, NO_MEMBER), |own| (own.generation(), own.member_id()));
        let instance = Some(handle.conf.read::<String>("group.instance.id"))
            .filter(|id| !id.is_empty() && generation >= 0);
        Some(GroupMetadata::new(
            &handle.conf.read::<String>("group.id"),
            generation,
            member,
            instance.as_deref(),
        ))
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_consumer_group_metadata_new(group: Text) -> Box<GroupMetadata> {
    GroupMetadata::new(&group.text(), -1, "", None)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_consumer_group_metadata_new_with_genid(
    group: Text,
    generation: i32,
    member: Text,
    instance: Text,
) -> Box<GroupMetadata> {
    GroupMetadata::new(
        &group.text(),
        generation,
        &member.text(),
        instance.bytes().map(|_| instance.text()).as_deref(),
    )
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_consumer_group_metadata_destroy(_: Option<Box<GroupMetadata>>) {}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_consumer_group_metadata_write(
    own: &GroupMetadata,
    bytes: Out<*mut c_char>,
    size: Out<usize>,
) -> Option<Box<Error>> {
    Error::guard(|| {
        let text = serde_json::json!(own.parts()).to_string();
        size.set(text.len());
        bytes.set(malloced(text));
        Code::NONE
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rd_kafka_consumer_group_metadata_read(
    result: Out<Box<GroupMetadata>>,
    bytes: *const u8,
    size: usize,
) -> Option<Box<Error>> {
    // SAFETY: the header asks for `size` bytes.
    let bytes = unsafe { array(bytes, size) }.unwrap_or_default();
    Error::guard_result(|| {
        let (group, generation, member, instance): (String, i32, String, Option<String>) =
            serde_json::from_slice(bytes).map_err(|_| Code::BAD_MSG)?;
        result.set(GroupMetadata::new(&group, generation, &member, instance.as_deref()));
        Ok(())
    })
}
