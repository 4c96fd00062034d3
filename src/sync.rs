//! Shared pointers and atomics. A chip with no compare-and-swap gets them from a critical section.

#[cfg(target_has_atomic = "ptr")]
pub(crate) use {
    alloc::sync::Arc,
    core::sync::atomic::{AtomicBool, fence},
};
#[cfg(not(target_has_atomic = "ptr"))]
pub(crate) use {
    portable_atomic::{AtomicBool, fence},
    portable_atomic_util::Arc,
};
