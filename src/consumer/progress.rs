//! How far the application got with a batch, on whichever thread.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU32};

#[derive(Debug, Default)]
pub(super) struct Progress {
    /// The latest iterator's current record and those after it. 0 before any and at the end.
    unprocessed: AtomicU32,
    is_read: AtomicBool,
    /// A work queue has it, which keeps its own account.
    is_shared: AtomicBool,
    was_dropped_elsewhere: AtomicBool,
    was_dropped_in_panic: AtomicBool,
    /// The thread that it was delivered to, if automatic commits depend on it.
    #[cfg(feature = "std")]
    home_thread: Option<core::num::NonZeroUsize>,
}

impl Progress {
    /// For a batch whose end must be looked into.
    pub fn watched() -> Self {
        Self {
            #[cfg(feature = "std")]
            home_thread: current_thread(),
            ..Self::default()
        }
    }

    /// Asking for a record shows that those before it have been processed.
    #[inline(always)]
    pub fn note_next(&self, records_left: usize) {
        self.unprocessed.store(records_left as u32, Relaxed);
    }

    #[inline(always)]
    pub fn note_end(&self) {
        self.is_read.store(true, Relaxed);
    }

    #[cfg(all(feature = "groups", feature = "std"))]
    pub fn note_shared(&self) {
        self.is_shared.store(true, Relaxed);
        self.note_end();
    }

    #[inline]
    pub fn note_drop(&self) {
        #[cfg(feature = "std")]
        if self.home_thread.is_some() {
            self.was_dropped_elsewhere.store(self.home_thread != current_thread(), Relaxed);
            self.was_dropped_in_panic.store(std::thread::panicking(), Relaxed);
        }
    }

    pub fn is_read(&self) -> bool {
        self.is_read.load(Relaxed)
    }

    /// If a dropped batch of `count` records was abandoned, how many were processed.
    ///
    /// A thread that leaves a batch half read and then polls has chosen to pass the rest. A poll says
    /// nothing of a batch that it found still held, or that another thread had.
    pub fn abandoned_after(&self, count: u32, has_outlived_poll: bool) -> Option<u32> {
        let was_out_of_sight = has_outlived_poll || self.was_dropped_elsewhere.load(Relaxed);
        let is_abandoned = self.was_dropped_in_panic.load(Relaxed) || (was_out_of_sight && !self.is_read());
        if !is_abandoned || self.is_shared.load(Relaxed) {
            return None;
        }
        // A panic after the last record may have come from work on records that were only collected.
        match self.unprocessed.load(Relaxed) {
            0 => Some(0),
            unprocessed => Some(count - unprocessed),
        }
    }
}

/// Unlike `thread::current`, this never allocates.
#[cfg(feature = "std")]
fn current_thread() -> Option<core::num::NonZeroUsize> {
    std::thread_local!(static MARK: u8 = const { 0 });
    core::num::NonZeroUsize::new(MARK.with(|mark| core::ptr::from_ref(mark).addr()))
}
