//! Records that an abandoned batch left unprocessed.
//!
//! Automatic commits stop at the first of them, and `poll` says so. Delivery goes on. A seek, or a commit by
//! hand, shows that the application has dealt with the gap.

use super::Ownership;
use crate::consumer::group::Group;
use crate::consumer::{Offset, Reader};
use crate::error::{Error, ErrorKind, GroupError};

impl Ownership {
    fn open_gap(&mut self, offset: i64) {
        self.gap = self.gap().map_or(offset, |earlier| earlier.min(offset));
        self.is_gap_unreported = true;
    }

    pub(super) fn gap(&self) -> Option<i64> {
        (self.gap >= 0).then_some(self.gap)
    }

    fn close_gap(&mut self) {
        self.gap = -1;
        self.is_gap_unreported = false;
    }
}

impl Group {
    /// Takes back the batches that the application has dropped, and opens a gap for each that it abandoned.
    #[inline]
    pub fn reclaim(&mut self, c: &mut Reader, moved_on: bool) {
        let has_reclaimed = c.inbound.reclaim(moved_on, |lease, offset| {
            let is_its_own = |ownership: &&mut Ownership| ownership.id == lease.assignment_id;
            let Some(ownership) = c.assignment.ownerships.iter_mut().find(is_its_own) else { return };
            let topic = lease.topic.as_deref().unwrap_or_default();
            log::warn!(
                "topic {topic} partition {}: a batch was abandoned at offset {offset}",
                lease.partition
            );
            ownership.open_gap(offset);
            self.commits.has_unreported_gap = true;
        });
        if has_reclaimed && self.awaits_batches() {
            c.cluster.wake();
        }
    }

    /// Returns the next gap that the application has not been told of.
    pub fn report_gap(&mut self, c: &mut Reader) -> Result<(), Error> {
        if !self.commits.has_unreported_gap {
            return Ok(());
        }
        let Some(index) = c.assignment.ownerships.iter().position(|ownership| ownership.is_gap_unreported)
        else {
            self.commits.has_unreported_gap = false;
            return Ok(());
        };
        c.assignment.ownerships[index].is_gap_unreported = false;
        let error = c.error_in(index, ErrorKind::Group(GroupError::UnfinishedBatch));
        Err(error.at_offset(c.assignment.ownerships[index].gap()))
    }
}

impl Reader {
    /// The application has chosen where to go on, so records from there on are no longer missing.
    pub(in crate::consumer) fn close_gap_by_seek(&mut self, index: usize, target: Offset) {
        let Some(ownership) = self.assignment.ownerships.get_mut(index) else { return };
        let offset = if let Offset::At(offset) = target { offset } else { 0 };
        // A seek cannot mean to pass a gap that the application has yet to hear of.
        if !ownership.is_gap_unreported || offset <= ownership.gap {
            ownership.close_gap();
        }
        self.inbound.leases_mut().stop_watching(ownership.id, |next_offset| next_offset > offset);
    }

    /// The application says that everything before `offset` has been processed.
    pub(super) fn close_gap_by_commit(&mut self, index: usize, offset: i64) {
        let ownership = &mut self.assignment.ownerships[index];
        if ownership.gap().is_some_and(|gap| gap < offset) {
            // Later batches may have been abandoned too, so only a commit of all that was delivered ends it.
            ownership.gap = offset;
            if offset >= self.assignment.partitions[index].position.offset {
                ownership.close_gap();
            }
        }
        self.inbound.leases_mut().stop_watching(ownership.id, |next_offset| next_offset <= offset);
    }
}
