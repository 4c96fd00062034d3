//! Errors and delays for the mock cluster's coming requests, and the list of those that have come.

use std::ffi::c_int;

use pollka::ErrorCode;
use pollka::mock::{Api, Fault, Injection};

use super::{MockCluster, known};
use crate::code::Code;
use crate::ffi::{Many, Out, destroy_each, destroyers, getters, malloced};

fn served(api: i16) -> Result<Api, Code> {
    Api::from_key(api).ok_or(Code::UNSUPPORTED_FEATURE)
}

fn fault_of(code: Code) -> Option<Fault> {
    match code {
        Code::NONE => None,
        Code::TRANSPORT => Some(Fault::Disconnect),
        Code(code) => Some(Fault::Refuse(ErrorCode(code as i16))),
    }
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_mock_push_request_errors_array(
    mock: &MockCluster,
    api: i16,
    count: usize,
    codes: Many<Code>,
) {
    let injections =
        codes.slice(count).iter().map(|&code| Injection { fault: fault_of(code), ..Injection::default() });
    mock.with(|cluster| served(api).map(|api| cluster.injections(api).extend(injections)));
}

/// One pair of `rd_kafka_mock_broker_push_request_error_rtts`, whose C part reads the arguments.
#[unsafe(no_mangle)]
extern "C" fn pollka_mock_push(
    mock: &MockCluster,
    broker: i32,
    api: i16,
    code: Code,
    delay_ms: c_int,
) -> Code {
    mock.with(|cluster| {
        let broker = Some(known(cluster, broker).map_err(|_| Code::UNKNOWN_BROKER)?);
        let delay_ms = (delay_ms > 0).then_some(delay_ms as u32);
        cluster.injections(served(api)?).push_back(Injection { broker, fault: fault_of(code), delay_ms });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_mock_clear_request_errors(mock: &MockCluster, api: i16) {
    mock.with(|cluster| {
        served(api).map(|api| cluster.injections(api).retain(|injection| injection.broker.is_some()))
    });
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_mock_broker_error_stack_cnt(
    mock: &MockCluster,
    broker: i32,
    api: i16,
    count: Out<usize>,
) -> Code {
    mock.with(|cluster| {
        let broker = Some(known(cluster, broker).map_err(|_| Code::UNKNOWN_BROKER)?);
        count.set(
            cluster.injections(served(api)?).iter().filter(|injection| injection.broker == broker).count(),
        );
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_mock_set_apiversion(mock: &MockCluster, api: i16, min: i16, max: i16) -> Code {
    mock.with(|cluster| {
        cluster.require_version(served(api)?, min);
        cluster.limit_version(served(api)?, max);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_mock_start_request_tracking(mock: &MockCluster) {
    mock.change(|cluster| *cluster.seen_requests() = Some(Vec::new()));
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_mock_stop_request_tracking(mock: &MockCluster) {
    mock.change(|cluster| *cluster.seen_requests() = None);
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_mock_clear_requests(mock: &MockCluster) {
    mock.change(|cluster| cluster.seen_requests().iter_mut().for_each(Vec::clear));
}

struct Request {
    broker: i32,
    api: i16,
    at_us: i64,
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_mock_get_requests(mock: &MockCluster, count: Out<usize>) -> *mut Box<Request> {
    let mut seen = Vec::new();
    mock.change(|cluster| seen.extend(cluster.seen_requests().iter().flatten().copied()));
    count.set(seen.len());
    let addresses = seen.iter().map(|seen| {
        let at_us = mock.started_us + seen.at_ms as i64 * 1_000;
        Box::into_raw(Box::new(Request { broker: seen.broker, api: seen.api.key(), at_us }))
            .expose_provenance()
    });
    // Programs free the array themselves, or with the call below.
    if seen.is_empty() {
        std::ptr::null_mut()
    } else {
        malloced(Vec::from_iter(addresses.flat_map(usize::to_ne_bytes))).cast()
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rd_kafka_mock_request_destroy_array(requests: *mut Option<Box<Request>>, count: usize) {
    // SAFETY: these are the array and the count that `rd_kafka_mock_get_requests` gave out.
    unsafe {
        destroy_each(requests, count);
        libc::free(requests.cast());
    }
}

destroyers! { Request: rd_kafka_mock_request_destroy; }

getters! {
    rd_kafka_mock_request_id(request: Request) -> i32 = request.broker;
    rd_kafka_mock_request_api_key(request: Request) -> i16 = request.api;
    rd_kafka_mock_request_timestamp(request: Request) -> i64 = request.at_us;
}
