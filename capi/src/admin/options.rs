//! `rd_kafka_AdminOptions_t`.

use std::collections::BTreeSet;
use std::ffi::c_int;

use pollka::CallOptions;

use super::requests::{Fallible, invalid};
use crate::code::Code;
use crate::conf::Conf;
use crate::error::Error;
use crate::ffi::{Buffer, Many, Opaque, destroyers};

/// librdkafka's default for `socket.timeout.ms`.
const DEFAULT_TIMEOUT_MS: c_int = 60_000;

/// `rd_kafka_admin_op_t`.
mod operation {
    use std::ffi::c_int;

    pub const ANY: c_int = 0;
    pub const CREATE_TOPICS: c_int = 1;
    pub const DELETE_TOPICS: c_int = 2;
    pub const CREATE_PARTITIONS: c_int = 3;
    pub const ALTER_CONFIGS: c_int = 4;
    pub const DELETE_RECORDS: c_int = 6;
    pub const LIST_GROUPS: c_int = 12;
    pub const LIST_GROUP_OFFSETS: c_int = 14;
    pub const INCREMENTAL_ALTER_CONFIGS: c_int = 16;
    pub const LIST_OFFSETS: c_int = 21;
    pub const ELECT_LEADERS: c_int = 22;
}
use self::operation::*;

#[derive(Clone, Default)]
pub(super) struct Options {
    operation: c_int,
    request_timeout_ms: Option<c_int>,
    operation_timeout_ms: c_int,
    pub call: CallOptions,
    pub opaque: Opaque,
    /// The groups to list. An empty list takes all.
    pub states: Vec<c_int>,
    pub types: Vec<c_int>,
}

impl Options {
    /// The controller is always given the whole of this time to finish.
    pub fn timeout_ms(&self, conf: &Conf) -> c_int {
        let usual_ms = if conf.is_set("socket.timeout.ms") {
            conf.read("socket.timeout.ms")
        } else {
            DEFAULT_TIMEOUT_MS
        };
        self.request_timeout_ms.unwrap_or(self.operation_timeout_ms.max(usual_ms))
    }

    /// The options, if they were made for any request or for one of `operations`.
    fn of(&mut self, operations: &[c_int]) -> Fallible<&mut Self> {
        if self.operation != ANY && !operations.contains(&self.operation) {
            return Err(invalid("the request that these options were made for has no such option"));
        }
        Ok(self)
    }
}

/// The result of one of the older calls, which write their reason.
pub(super) fn explain(result: Fallible<()>, reason: Buffer, size: usize) -> Code {
    Code::of(
        result
            .inspect_err(|error| reason.write(size, error.reason.to_string_lossy()))
            .map_err(|error| error.code),
    )
}

fn distinct(values: &[c_int]) -> Fallible<Vec<c_int>> {
    if BTreeSet::from_iter(values).len() < values.len() {
        return Err(invalid("a state or a type is named twice"));
    }
    Ok(values.into())
}

destroyers! { Options: rd_kafka_AdminOptions_destroy; }

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_AdminOptions_new(_: Opaque, operation: c_int) -> Option<Box<Options>> {
    (ANY..=ELECT_LEADERS).contains(&operation).then(|| Box::new(Options { operation, ..Options::default() }))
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
    reason: Buffer,
    size: usize,
) -> Code {
    let options = options.of(&[
        CREATE_TOPICS,
        DELETE_TOPICS,
        CREATE_PARTITIONS,
        DELETE_RECORDS,
        LIST_OFFSETS,
        ELECT_LEADERS,
    ]);
    explain(options.map(|options| options.operation_timeout_ms = timeout_ms), reason, size)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_AdminOptions_set_validate_only(
    options: &mut Options,
    is_on: c_int,
    reason: Buffer,
    size: usize,
) -> Code {
    let options = options.of(&[CREATE_TOPICS, CREATE_PARTITIONS, ALTER_CONFIGS, INCREMENTAL_ALTER_CONFIGS]);
    explain(options.map(|options| options.call.validate_only = is_on != 0), reason, size)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_AdminOptions_set_broker(
    options: &mut Options,
    broker: i32,
    _: Buffer,
    _: usize,
) -> Code {
    options.call.broker = Some(broker).filter(|&id| id >= 0);
    Code::NONE
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_AdminOptions_set_match_consumer_group_states(
    options: &mut Options,
    states: Many<c_int>,
    count: usize,
) -> Option<Box<Error>> {
    Error::guard_result(|| {
        options.of(&[LIST_GROUPS])?.states = distinct(states.slice(count))?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_AdminOptions_set_match_consumer_group_types(
    options: &mut Options,
    types: Many<c_int>,
    count: usize,
) -> Option<Box<Error>> {
    Error::guard_result(|| {
        options.of(&[LIST_GROUPS])?.types = distinct(types.slice(count))?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_AdminOptions_set_require_stable_offsets(
    options: &mut Options,
    is_on: c_int,
) -> Option<Box<Error>> {
    options.of(&[LIST_GROUP_OFFSETS]).map(|options| options.call.require_stable = is_on != 0).err()
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_AdminOptions_set_isolation_level(
    options: &mut Options,
    is_read_committed: c_int,
) -> Option<Box<Error>> {
    options.of(&[LIST_OFFSETS]).map(|options| options.call.read_committed = is_read_committed != 0).err()
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_AdminOptions_set_include_authorized_operations(
    _: Opaque,
    is_on: c_int,
) -> Option<Box<Error>> {
    (is_on != 0).then(|| Error::new(Code::NOT_IMPLEMENTED, "pollka cannot list authorized operations"))
}
