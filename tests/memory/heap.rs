//! Replaces the C allocator with one that counts, so that a C codec's own calls are seen too.
//!
//! Sizes are those asked for. Each block keeps its size in its last usable word.

#![allow(unsafe_code, reason = "the C allocator has no safe interface")]

use std::ffi::{c_char, c_int, c_void};
use std::hint::black_box;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::process;

const TRAILER_BYTES: usize = size_of::<usize>();
const ENOMEM: c_int = 12;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);
static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);
static PEAK_BYTES: AtomicUsize = AtomicUsize::new(0);

/// How many allocations the process has made.
pub fn allocations() -> usize {
    ALLOCATIONS.load(Relaxed)
}

/// Measures the heap's growth since it was started. Only the latest one is valid.
pub struct Meter {
    base_bytes: usize,
}

impl Meter {
    pub fn start() -> Self {
        process::await_one_thread();
        let base_bytes = LIVE_BYTES.load(Relaxed);
        PEAK_BYTES.store(base_bytes, Relaxed);
        Self { base_bytes }
    }

    pub fn live_bytes(&self) -> usize {
        LIVE_BYTES.load(Relaxed) - self.base_bytes
    }

    pub fn peak_bytes(&self) -> usize {
        PEAK_BYTES.load(Relaxed) - self.base_bytes
    }

    pub fn assert_within(&self, budget_bytes: usize, label: &str) {
        let (live_bytes, peak_bytes) = (self.live_bytes(), self.peak_bytes());
        println!("  {label}: heap {live_bytes}, at its peak {peak_bytes}, of {budget_bytes}");
        assert!(peak_bytes <= budget_bytes, "{label} exceeded its budget");
    }
}

pub fn allocations_by_rust_and_by_c_are_counted() {
    let (meter, before) = (Meter::start(), allocations());
    drop(black_box(vec![1_u8; 1000]));
    assert_eq!((allocations() - before, meter.live_bytes(), meter.peak_bytes()), (1, 0, 1000));
    // SAFETY: the argument ends in NUL, and the copy is freed once.
    unsafe { free(black_box(strdup(c"inside glibc".as_ptr())).cast()) };
    assert_eq!((allocations() - before, meter.live_bytes()), (2, 0));
    let context = zstd::zstd_safe::DCtx::create();
    assert_eq!(meter.live_bytes(), context.sizeof());
}

unsafe extern "C" {
    fn __libc_malloc(size: usize) -> *mut c_void;
    fn __libc_calloc(count: usize, size: usize) -> *mut c_void;
    fn __libc_memalign(alignment: usize, size: usize) -> *mut c_void;
    fn __libc_free(block: *mut c_void);
    fn malloc_usable_size(block: *mut c_void) -> usize;
    fn strdup(text: *const c_char) -> *mut c_char;
}

/// `block` must be live, and come from [`count`].
unsafe fn trailer(block: *mut c_void) -> *mut usize {
    unsafe { block.byte_add(malloc_usable_size(block) - TRAILER_BYTES).cast() }
}

/// `allocate` must return null, or a glibc block of the size that it is given.
unsafe fn count(size: usize, allocate: impl FnOnce(usize) -> *mut c_void) -> *mut c_void {
    let block = allocate(size.saturating_add(TRAILER_BYTES));
    if !block.is_null() {
        unsafe { trailer(block).write(size) };
        ALLOCATIONS.fetch_add(1, Relaxed);
        PEAK_BYTES.fetch_max(LIVE_BYTES.fetch_add(size, Relaxed) + size, Relaxed);
    }
    block
}

#[unsafe(no_mangle)]
unsafe extern "C" fn malloc(size: usize) -> *mut c_void {
    unsafe { count(size, |size| __libc_malloc(size)) }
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
        let new = count(size, |size| __libc_malloc(size));
        if !old.is_null() && !new.is_null() {
            new.cast::<u8>().copy_from_nonoverlapping(old.cast(), size.min(trailer(old).read()));
            free(old);
        }
        new
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn free(block: *mut c_void) {
    if !block.is_null() {
        unsafe {
            LIVE_BYTES.fetch_sub(trailer(block).read(), Relaxed);
            __libc_free(block);
        }
    }
}
