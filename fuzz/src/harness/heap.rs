//! Holds a client to its budget, by replacing glibc's allocator so that a C codec is counted too.
//!
//! Only what a thread allocates inside [`charged`] counts, so the harness and other tests can allocate
//! freely. Each block keeps its size, and whether it counted, behind its last usable byte.

#![allow(unsafe_code, reason = "the C allocator has no safe interface")]

use std::cell::Cell;
use std::ffi::{c_int, c_void};

const ENOMEM: c_int = 12;

thread_local! {
    static IS_CHARGING: Cell<bool> = const { Cell::new(false) };
    static LIVE_BYTES: Cell<usize> = const { Cell::new(0) };
    static PEAK_BYTES: Cell<usize> = const { Cell::new(0) };
}

/// Runs a call into the library.
pub fn charged<T>(call: impl FnOnce() -> T) -> T {
    charging(true, call)
}

/// Runs the harness's own code, where the library calls back.
pub fn exempt<T>(call: impl FnOnce() -> T) -> T {
    charging(false, call)
}

fn charging<T>(is_charging: bool, call: impl FnOnce() -> T) -> T {
    let before = IS_CHARGING.replace(is_charging);
    let result = call();
    IS_CHARGING.set(before);
    result
}

/// Starts the count for a new client. The last one must have given everything back.
pub fn begin() {
    assert_eq!(LIVE_BYTES.get(), 0, "a client leaked");
    PEAK_BYTES.set(0);
}

pub fn assert_within(budget_bytes: usize) {
    let peak_bytes = PEAK_BYTES.get();
    assert!(peak_bytes <= budget_bytes, "the heap reached {peak_bytes} bytes, in a budget of {budget_bytes}");
}

unsafe extern "C" {
    fn __libc_calloc(count: usize, size: usize) -> *mut c_void;
    fn __libc_memalign(alignment: usize, size: usize) -> *mut c_void;
    fn __libc_free(block: *mut c_void);
    fn malloc_usable_size(block: *mut c_void) -> usize;
}

struct Trailer {
    size: usize,
    is_charged: bool,
}

/// `block` must be live, and come from [`count`].
unsafe fn trailer(block: *mut c_void) -> *mut Trailer {
    unsafe { block.byte_add(malloc_usable_size(block) - size_of::<Trailer>()).cast() }
}

/// `allocate` must return null, or a glibc block of the size that it is given.
unsafe fn count(size: usize, allocate: impl FnOnce(usize) -> *mut c_void) -> *mut c_void {
    let (block, is_charged) = (allocate(size.saturating_add(size_of::<Trailer>())), IS_CHARGING.get());
    if !block.is_null() {
        unsafe { trailer(block).write(Trailer { size, is_charged }) };
        if is_charged {
            LIVE_BYTES.set(LIVE_BYTES.get().wrapping_add(size));
            PEAK_BYTES.set(PEAK_BYTES.get().max(LIVE_BYTES.get()));
        }
    }
    block
}

#[unsafe(no_mangle)]
unsafe extern "C" fn malloc(size: usize) -> *mut c_void {
    unsafe { memalign(1, size) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn calloc(items: usize, size: usize) -> *mut c_void {
    unsafe { count(items.saturating_mul(size), |size| __libc_calloc(1, size)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memalign(alignment: usize, size: usize) -> *mut c_void {
    unsafe { count(size, |size| __libc_memalign(alignment, size)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aligned_alloc(alignment: usize, size: usize) -> *mut c_void {
    unsafe { memalign(alignment, size) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn posix_memalign(block: *mut *mut c_void, alignment: usize, size: usize) -> c_int {
    unsafe {
        *block = memalign(alignment, size);
        if (*block).is_null() { ENOMEM } else { 0 }
    }
}

/// Always moves the block, which is the worst case for the peak.
#[unsafe(no_mangle)]
unsafe extern "C" fn realloc(old: *mut c_void, size: usize) -> *mut c_void {
    unsafe {
        let new = memalign(1, size);
        if !old.is_null() && !new.is_null() {
            new.cast::<u8>().copy_from_nonoverlapping(old.cast(), size.min((*trailer(old)).size));
            free(old);
        }
        new
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn free(block: *mut c_void) {
    if !block.is_null() {
        let Trailer { size, is_charged } = unsafe { trailer(block).read() };
        if is_charged {
            // A panic's message is freed by another thread.
            LIVE_BYTES.set(LIVE_BYTES.get().wrapping_sub(size));
        }
        unsafe { __libc_free(block) };
    }
}
