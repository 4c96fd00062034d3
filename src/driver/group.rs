//! The consumer's calls that wait for its group.

use super::{Consumer, Timeout};
use crate::consumer::{self, Batch, Rebalance};
use crate::error::{Error, ErrorKind};

impl Consumer {
    /// Like [`poll`](Self::poll), and gives each change in the group's assignment to `on_rebalance`.
    ///
    /// The handler can seek new partitions, and request commits of revoked ones. Those commits are
    /// stored before the partitions go to their next owner.
    pub fn poll_with(
        &mut self,
        timeout_ms: u32,
        mut on_rebalance: impl FnMut(&mut consumer::Consumer, &Rebalance),
    ) -> Result<Option<Batch>, Error> {
        self.poll_for(timeout_ms, |core| {
            while let Some(rebalance) = core.next_rebalance() {
                on_rebalance(core, &rebalance);
            }
            core.next_batch()
        })
    }

    /// Commits every position, and waits until the group has them: all that has been delivered counts
    /// as processed.
    pub fn commit(&mut self, timeout_ms: u32) -> Result<(), Error> {
        self.take_commit_error();
        self.request_commit()?;
        self.wait_for_commits(timeout_ms)
    }

    /// Waits for the commits that have been requested, and returns the first that has failed.
    pub fn wait_for_commits(&mut self, timeout_ms: u32) -> Result<(), Error> {
        self.wait_until(timeout_ms, |core| !core.is_committing())
    }

    pub(super) fn wait_until(
        &mut self,
        timeout_ms: u32,
        is_done: fn(&consumer::Consumer) -> bool,
    ) -> Result<(), Error> {
        let mut timeout = Timeout::after(timeout_ms);
        while !is_done(self) {
            self.turn(self.io_deadline(), &mut timeout)?;
            if !is_done(self) {
                self.driver.check(timeout, || self.group_obstacle().unwrap_or(ErrorKind::NoAnswer.into()))?;
            }
        }
        self.take_commit_error().map_or(Ok(()), Err)
    }
}
