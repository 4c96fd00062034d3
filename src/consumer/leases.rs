//! The leases that are out, and how their memory comes back.

use alloc::vec::Vec;
use core::sync::atomic::Ordering;
use core::task::Waker;

use super::lease::{Batch, Lease};
use super::progress::Progress;
use crate::plan::Residency;
use crate::sync::{Arc, AtomicBool, fence};

/// Each is resident from the start, so a lazy budget makes the rest only when the application holds that many.
const READY_WHEN_LAZY: usize = 128;

#[derive(Debug)]
struct Release {
    is_awaited: AtomicBool,
    waker: Waker,
}

/// Wakes a consumer that can do nothing until a batch is dropped.
#[derive(Clone)]
pub(super) struct ReleaseNotice(Arc<Release>);

impl Drop for ReleaseNotice {
    fn drop(&mut self) {
        // Pairs with the fence in `await_release`: one side or the other sees the release.
        fence(Ordering::SeqCst);
        if self.0.is_awaited.load(Ordering::Relaxed) && self.0.is_awaited.swap(false, Ordering::Relaxed) {
            self.0.waker.wake_by_ref();
        }
    }
}

#[derive(Debug)]
struct Loan {
    lease: Arc<Lease>,
    /// Whether it matters how far the application gets with it.
    is_watched: bool,
    has_outlived_poll: bool,
}

/// The consumer keeps a reference to every lease. One with no other reference is free again.
#[derive(Debug)]
pub(super) struct Leases {
    count: usize,
    vacant: Vec<Arc<Lease>>,
    lent: Vec<Loan>,
    commits_automatically: bool,
    release: Arc<Release>,
}

impl Leases {
    /// The heap that one lease takes.
    pub const COST_BYTES: usize = size_of::<Lease>() + size_of::<Loan>() + 3 * size_of::<usize>();

    pub fn new(count: usize, residency: Residency, commits_automatically: bool) -> Self {
        let ready = if residency == Residency::Lazy { count.min(READY_WHEN_LAZY) } else { count };
        let mut vacant = Vec::with_capacity(count);
        vacant.resize_with(ready, || Arc::new(Lease::empty()));
        Self {
            count,
            vacant,
            lent: Vec::with_capacity(count),
            commits_automatically,
            release: Arc::new(Release { is_awaited: AtomicBool::new(false), waker: Waker::noop().clone() }),
        }
    }

    pub fn set_waker(&mut self, waker: Waker) {
        self.release = Arc::new(Release { is_awaited: AtomicBool::new(false), waker });
    }

    pub fn has_vacancy(&self) -> bool {
        self.lent.len() < self.count
    }

    /// The caller has checked for a vacancy.
    pub fn lend(&mut self, mut lease: Lease) -> Option<Batch> {
        let is_watched = self.commits_automatically;
        if is_watched {
            lease.progress = Progress::watched();
        }
        let mut slot = self.vacant.pop().unwrap_or_else(|| Arc::new(Lease::empty()));
        *Arc::get_mut(&mut slot)? = lease;
        self.lent.push(Loan { lease: slot.clone(), is_watched, has_outlived_poll: false });
        Some(Batch::new(slot, ReleaseNotice(self.release.clone())))
    }

    /// Hands each dropped batch's lease to `recover`, with its first unprocessed offset if it was abandoned.
    /// Any other that was not read to its end stays on the list until the application has `moved_on`.
    pub fn reclaim(&mut self, moved_on: bool, mut recover: impl FnMut(&mut Lease, Option<i64>)) {
        for index in (0..self.lent.len()).rev() {
            let loan = &mut self.lent[index];
            if Arc::strong_count(&loan.lease) > 1 {
                loan.has_outlived_poll |= moved_on;
                continue;
            }
            let Some(lease) = Arc::get_mut(&mut loan.lease) else { continue };
            // Its records can be looked at only the first time, while it still has their bytes.
            let is_watched = core::mem::take(&mut loan.is_watched);
            let gap = if is_watched { lease.gap(loan.has_outlived_poll) } else { None };
            let is_over = moved_on || lease.count == 0 || lease.progress.is_read() || gap.is_some();
            if is_over || !lease.bytes.is_empty() {
                recover(lease, gap);
            }
            if is_over {
                self.vacant.push(self.lent.swap_remove(index).lease);
            }
        }
    }

    /// The leases whose records must not be committed yet, as of the last `reclaim`.
    #[cfg(feature = "groups")]
    pub fn unfinished(&self) -> impl Iterator<Item = &Lease> {
        self.lent.iter().map(|loan| &*loan.lease).filter(|lease| lease.count > 0)
    }

    /// Lets the batches of one assignment be dropped unread, if `is_chosen` by their next offset.
    #[cfg(feature = "groups")]
    pub fn stop_watching(&mut self, assignment_id: u32, is_chosen: impl Fn(i64) -> bool) {
        for loan in self.lent.iter_mut().filter(|loan| loan.lease.assignment_id == assignment_id) {
            loan.is_watched &= !is_chosen(loan.lease.next_offset);
        }
    }

    /// Asks for the waker at the next release. True if there is one to reclaim already.
    pub fn await_release(&self) -> bool {
        self.release.is_awaited.store(true, Ordering::Relaxed);
        fence(Ordering::SeqCst);
        let is_released = self
            .lent
            .iter()
            .map(|loan| &loan.lease)
            .any(|lease| Arc::strong_count(lease) == 1 && (lease.count == 0 || !lease.bytes.is_empty()));
        if is_released {
            self.release.is_awaited.store(false, Ordering::Relaxed);
        }
        is_released
    }
}
