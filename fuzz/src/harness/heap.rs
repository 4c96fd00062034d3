//! Holds a client to its budget, by replacing glibc's allocator so that a C codec is counted too.
//!
//! Only what a thread allocates inside [`charged`] counts, so the harness and other tests can allocate
//! freely.

#[path = "../../../tests/support/malloc.rs"]
mod malloc;

use std::cell::Cell;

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

fn note_allocation(size: usize) -> bool {
    if IS_CHARGING.get() {
        LIVE_BYTES.set(LIVE_BYTES.get().wrapping_add(size));
        PEAK_BYTES.set(PEAK_BYTES.get().max(LIVE_BYTES.get()));
    }
    IS_CHARGING.get()
}

fn note_release(size: usize) {
    // A panic's message is freed by another thread.
    LIVE_BYTES.set(LIVE_BYTES.get().wrapping_sub(size));
}
