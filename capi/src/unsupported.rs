//! The admin calls that pollka lacks. Programs bind these at load, so they exist: each
//! request says that it is not implemented, and what it would be given can be made and destroyed.

use std::ffi::{CString, c_char, c_int};
use std::ptr;

use crate::admin::Options;
use crate::code::Code;
use crate::event::Kind;
use crate::ffi::{Buffer, Opaque, Out, Text, c_string, destroy_each};
use crate::queue::QueueRef;

macro_rules! alike {
    ($([$($name:ident),+] $arguments:tt -> $result:ty $body:block)*) => {$($(
        #[unsafe(no_mangle)]
        extern "C" fn $name $arguments -> $result $body
    )+)*};
}

fn refuse(reason: Buffer, size: usize, what: &str) -> Code {
    reason.write(size, format_args!("pollka cannot {what}"));
    Code::NOT_IMPLEMENTED
}

/// Callers make these for the two calls that refuse them.
struct Resource {
    kind: c_int,
    name: CString,
}

alike! {
    [rd_kafka_AdminOptions_set_validate_only](_: Opaque, is_on: c_int, reason: Buffer, size: usize) -> Code {
        if is_on == 0 { Code::NONE } else { refuse(reason, size, "validate a request without carrying it out") }
    }
    [rd_kafka_AdminOptions_set_broker](_: Opaque, _: i32, reason: Buffer, size: usize) -> Code {
        refuse(reason, size, "send a request to a chosen broker")
    }
    [rd_kafka_NewTopic_set_replica_assignment, rd_kafka_NewPartitions_set_replica_assignment]
        (_: Opaque, _: i32, _: Opaque, _: usize, reason: Buffer, size: usize) -> Code {
        refuse(reason, size, "place replicas by hand")
    }

    [rd_kafka_AlterConfigs](_: Opaque, _: Opaque, _: usize, options: Option<&Options>, queue: &QueueRef) -> () {
        Options::refuse(options, queue, Kind::AlterConfigs, "pollka cannot alter configurations")
    }
    [rd_kafka_DescribeConfigs](_: Opaque, _: Opaque, _: usize, options: Option<&Options>, queue: &QueueRef) -> () {
        Options::refuse(options, queue, Kind::DescribeConfigs, "pollka cannot describe configurations")
    }
    [rd_kafka_ConfigResource_new](kind: c_int, name: Text) -> Box<Resource> {
        Box::new(Resource { kind, name: c_string(name.text()) })
    }
    [rd_kafka_ConfigResource_destroy](_: Option<Box<Resource>>) -> () {}
    [rd_kafka_ConfigResource_type](resource: &Resource) -> c_int { resource.kind }
    [rd_kafka_ConfigResource_name](resource: &Resource) -> *const c_char { resource.name.as_ptr() }
    [rd_kafka_ConfigResource_set_config](_: Opaque, _: Text, _: Text) -> Code { Code::NOT_IMPLEMENTED }
    [rd_kafka_ConfigResource_error](_: Opaque) -> Code { Code::NOT_IMPLEMENTED }
    [rd_kafka_ConfigResource_error_string](_: Opaque) -> *const c_char { Code::NOT_IMPLEMENTED.label().as_ptr() }

    // No call returns an entry for the rest to be given.
    [rd_kafka_ConfigResource_configs, rd_kafka_ConfigEntry_synonyms](_: Opaque, count: Out<usize>) -> Opaque {
        count.set(0);
        Opaque::default()
    }
    [rd_kafka_ConfigEntry_name, rd_kafka_ConfigEntry_value](_: Opaque) -> *const c_char { ptr::null() }
    [rd_kafka_ConfigEntry_source, rd_kafka_ConfigEntry_is_read_only, rd_kafka_ConfigEntry_is_default,
        rd_kafka_ConfigEntry_is_sensitive, rd_kafka_ConfigEntry_is_synonym](_: Opaque) -> c_int { -1 }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rd_kafka_ConfigResource_destroy_array(
    resources: *mut Option<Box<Resource>>,
    count: usize,
) {
    unsafe { destroy_each(resources, count) }
}
