//! Records that an abandoned batch left unprocessed.
//!
//! Automatic commits stop at the first of them, and `poll` says so. Delivery goes on. A seek, or a commit by
//! hand, shows that the application has dealt with the gap.

use super::Tenure;
use crate::consumer::{Consumer, Offset};
use crate::error::{Error, ErrorKind, GroupError};

impl Tenure {
    pub(in crate::consumer) fn open_gap(&mut self, offset: i64) {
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

impl Consumer {
    /// Returns the next gap that the application has not been told of.
    pub(in crate::consumer) fn report_gap(&mut self) -> Result<(), Error> {
        if !self.has_unreported_gap {
            return Ok(());
        }
        let Some(index) = self.assignment.tenures.iter().position(|tenure| tenure.is_gap_unreported) else {
            self.has_unreported_gap = false;
            return Ok(());
        };
        self.assignment.tenures[index].is_gap_unreported = false;
        let error = self.error_in(index, ErrorKind::Group(GroupError::UnfinishedBatch));
        Err(error.at_offset(self.assignment.tenures[index].gap()))
    }

    /// The application has chosen where to go on, so records from there on are no longer missing.
    pub(in crate::consumer) fn close_gap_by_seek(&mut self, index: usize, target: Offset) {
        let Some(tenure) = self.assignment.tenures.get_mut(index) else { return };
        let offset = if let Offset::At(offset) = target { offset } else { 0 };
        // A seek cannot mean to pass a gap that the application has yet to hear of.
        if !tenure.is_gap_unreported || offset <= tenure.gap {
            tenure.close_gap();
        }
        self.leases.stop_watching(tenure.id, |next_offset| next_offset > offset);
    }

    /// The application says that everything before `offset` has been processed.
    pub(super) fn close_gap_by_commit(&mut self, index: usize, offset: i64) {
        let tenure = &mut self.assignment.tenures[index];
        if tenure.gap().is_some_and(|gap| gap < offset) {
            // Later batches may have been abandoned too, so only a commit of all that was delivered ends it.
            tenure.gap = offset;
            if offset >= self.assignment.partitions[index].position.offset {
                tenure.close_gap();
            }
        }
        self.leases.stop_watching(tenure.id, |next_offset| next_offset <= offset);
    }
}
