//! `rd_kafka_AdminOptions_t`. An option that pollka lacks is refused when it is turned on.

use std::ffi::c_int;

use crate::code::Code;
use crate::error::Error;
use crate::ffi::{Buffer, Many, Opaque, destroyers};

const DEFAULT_TIMEOUT_MS: c_int = 60_000;

#[derive(Clone, Default)]
pub(super) struct Options {
    request_timeout_ms: Option<c_int>,
    operation_timeout_ms: c_int,
    pub opaque: Opaque,
    /// The groups to list. An empty list takes all.
    pub states: Vec<c_int>,
    pub types: Vec<c_int>,
}

impl Options {
    /// The controller is always given the whole of this time to finish.
    pub fn timeout_ms(&self) -> c_int {
        self.request_timeout_ms.unwrap_or(self.operation_timeout_ms.max(DEFAULT_TIMEOUT_MS))
    }
}

pub(super) fn refuse(reason: Buffer, size: usize, what: &str) -> Code {
    reason.write(size, format_args!("pollka cannot {what}"));
    Code::NOT_IMPLEMENTED
}

fn refuse_if_on(is_on: c_int, what: &str) -> Option<Box<Error>> {
    (is_on != 0).then(|| Error::new(Code::NOT_IMPLEMENTED, format_args!("pollka cannot {what}")))
}

destroyers! { Options: rd_kafka_AdminOptions_destroy; }

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_AdminOptions_new(_: Opaque, _operation: c_int) -> Box<Options> {
    Box::default()
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_AdminOptions_set_opaque(options: &mut Options, opaque: Opaque) {
    options.opaque = opaque;
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_AdminOptions_set_request_timeout(
    options: &mut Options,
    timeout_ms: c_int,
    _: Buffer,
    _: usize,
) -> Code {
    options.request_timeout_ms = Some(timeout_ms);
    Code::NONE
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_AdminOptions_set_operation_timeout(
    options: &mut Options,
    timeout_ms: c_int,
    _: Buffer,
    _: usize,
) -> Code {
    options.operation_timeout_ms = timeout_ms;
    Code::NONE
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_AdminOptions_set_match_consumer_group_states(
    options: &mut Options,
    states: Many<c_int>,
    count: usize,
) -> Option<Box<Error>> {
    options.states = states.slice(count).to_vec();
    None
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_AdminOptions_set_match_consumer_group_types(
    options: &mut Options,
    types: Many<c_int>,
    count: usize,
) -> Option<Box<Error>> {
    options.types = types.slice(count).to_vec();
    None
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_AdminOptions_set_validate_only(
    _: Opaque,
    is_on: c_int,
    reason: Buffer,
    size: usize,
) -> Code {
    if is_on == 0 { Code::NONE } else { refuse(reason, size, "validate a request without carrying it out") }
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_AdminOptions_set_broker(_: Opaque, _: i32, reason: Buffer, size: usize) -> Code {
    refuse(reason, size, "send a request to a chosen broker")
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_AdminOptions_set_require_stable_offsets(
    _: Opaque,
    is_on: c_int,
) -> Option<Box<Error>> {
    refuse_if_on(is_on, "wait for a group's offsets to be stable in an admin request")
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_AdminOptions_set_include_authorized_operations(
    _: Opaque,
    is_on: c_int,
) -> Option<Box<Error>> {
    refuse_if_on(is_on, "list authorized operations")
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_AdminOptions_set_isolation_level(
    _: Opaque,
    is_read_committed: c_int,
) -> Option<Box<Error>> {
    refuse_if_on(is_read_committed, "list offsets as read_committed")
}
