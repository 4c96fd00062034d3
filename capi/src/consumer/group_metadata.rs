//! `rd_kafka_consumer_group_metadata_t`: who a consumer is in its group, for a producer's transaction.

use std::ffi::c_char;

use crate::code::Code;
use crate::error::Error;
use crate::ffi::{Out, Text, array, guard, malloced};
use crate::handle::Handle;

/// An id that no coordinator gives out, so that the offsets of a member that has lost its place are refused.
const NO_MEMBER: &str = "not-a-member";

pub struct GroupMetadata {
    group: String,
    generation: i32,
    member: String,
    instance: Option<String>,
}

impl GroupMetadata {
    pub fn borrow(&self) -> pollka::GroupMetadata<'_> {
        pollka::GroupMetadata::of_member(&self.group, self.generation, &self.member, self.instance.as_deref())
    }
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
        Some(Box::new(GroupMetadata {
            group: handle.conf.read("group.id"),
            generation,
            member: member.into(),
            instance,
        }))
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_consumer_group_metadata_new(group: Text) -> Box<GroupMetadata> {
    Box::new(GroupMetadata {
        group: group.text().into(),
        generation: -1,
        member: String::new(),
        instance: None,
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_consumer_group_metadata_new_with_genid(
    group: Text,
    generation: i32,
    member: Text,
    instance: Text,
) -> Box<GroupMetadata> {
    let instance = instance.bytes().map(|_| instance.text().into());
    Box::new(GroupMetadata { group: group.text().into(), generation, member: member.text().into(), instance })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_consumer_group_metadata_destroy(_: Option<Box<GroupMetadata>>) {}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_consumer_group_metadata_write(
    GroupMetadata { group, generation, member, instance }: &GroupMetadata,
    bytes: Out<*mut c_char>,
    size: Out<usize>,
) -> Option<Box<Error>> {
    Error::guard(|| {
        let text = serde_json::json!([group, generation, member, instance]).to_string();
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
        let (group, generation, member, instance) =
            serde_json::from_slice(bytes).map_err(|_| Code::BAD_MSG)?;
        result.set(Box::new(GroupMetadata { group, generation, member, instance }));
        Ok(())
    })
}
