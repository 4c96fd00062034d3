//! Counts what the whole process allocates.

#![allow(unsafe_code, reason = "a test allocates through C")]

#[path = "../support/malloc.rs"]
mod malloc;

use std::hint::black_box;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::process;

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
    unsafe { libc::free(black_box(libc::strdup(c"inside glibc".as_ptr())).cast()) };
    assert_eq!((allocations() - before, meter.live_bytes()), (2, 0));
    let context = zstd::zstd_safe::DCtx::create();
    assert_eq!(meter.live_bytes(), context.sizeof());
}

fn note_allocation(size: usize) -> bool {
    ALLOCATIONS.fetch_add(1, Relaxed);
    PEAK_BYTES.fetch_max(LIVE_BYTES.fetch_add(size, Relaxed) + size, Relaxed);
    true
}

fn note_release(size: usize) {
    LIVE_BYTES.fetch_sub(size, Relaxed);
}
