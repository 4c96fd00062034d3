//! librdkafka's C interface, on pollka's public API.
//!
//! A `handle` owns pollka's clients behind one lock, and one thread at a time waits on their sockets.
//! What the `producer` and the `consumer` have for the application becomes an `event` on a `queue`, and
//! `poll` hands it over on the caller's thread, with the lock released.
//!
//! - A produced message: `producer::calls` → `Producing::send` → pollka → `producer::reports` → `poll`.
//! - A fetched one: pollka → `consumer::feed` → `poll`, which stores its offset for `consumer::commits`.
//!
//! The functions take references and boxes where the header has pointers, so the header's rules on
//! lifetimes are what makes them sound.

mod admin;
mod background;
mod code;
mod conf;
mod consumer;
mod error;
mod event;
mod ffi;
mod handle;
mod headers;
mod interceptors;
mod logging;
mod message;
mod mock;
mod partitions;
mod poll;
mod producer;
mod queue;
mod sockets;
mod time;
mod topic;
mod wire;

use std::ffi::{c_char, c_int, c_void};

/// The release of librdkafka whose interface this is.
#[unsafe(no_mangle)]
extern "C" fn rd_kafka_version() -> c_int {
    0x020e_01ff
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_version_str() -> *const c_char {
    concat!("2.14.1-pollka-", env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rd_kafka_mem_malloc(_: *const c_void, size: usize) -> *mut c_void {
    // SAFETY: `malloc` has no conditions.
    unsafe { libc::malloc(size) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rd_kafka_mem_calloc(_: *const c_void, count: usize, size: usize) -> *mut c_void {
    // SAFETY: `calloc` has no conditions.
    unsafe { libc::calloc(count, size) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rd_kafka_mem_free(_: *const c_void, memory: *mut c_void) {
    // SAFETY: the header asks for memory from this library, all of which is from `malloc`.
    unsafe { libc::free(memory) }
}

/// librdkafka's own unit tests are not here to run, which is a failure.
#[unsafe(no_mangle)]
extern "C" fn rd_kafka_unittest() -> c_int {
    1
}
