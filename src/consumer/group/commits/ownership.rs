//! One partition's offsets, for as long as it is assigned.

use crate::error::ErrorCode;

/// -1 stands for no offset.
#[derive(Debug, Clone, Copy)]
pub(in crate::consumer) struct Ownership {
    /// Tells the batches of this assignment of the partition from those of an earlier one.
    pub id: u32,
    /// Where the first batch of this assignment started.
    pub first_offset: i64,
    /// The offset that the group is to have.
    pub(super) wanted: i64,
    /// The offset that it had when this consumer last heard. Another client may have changed it since.
    pub(super) committed: i64,
    /// The offset in the commit in flight, or the one that the fetch in flight has found.
    pub(super) in_flight: Option<EpochOffset>,
    /// A commit that was given up on may still reach the coordinator, and undo the later ones.
    pub(super) has_stray_commit: bool,
    pub(super) repeat: Repeat,
    /// Why the coordinator refused the last commit for good, until another is sent.
    pub(super) refusal: ErrorCode,
    /// The first record that an abandoned batch left unprocessed. No automatic commit passes it.
    pub(super) gap: i64,
    pub(super) is_gap_unreported: bool,
}

/// An offset and its leader epoch. It is packed because the plan has one for every partition.
#[derive(Debug, Clone, Copy)]
#[repr(Rust, packed(1))]
pub(super) struct EpochOffset {
    pub offset: i64,
    pub epoch: i32,
}

/// Why the offset that is wanted is sent even if the group is thought to have it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Repeat {
    No,
    /// So that it does not expire. Nothing waits for this.
    Renewal,
    /// The application asked.
    Requested,
    /// It has been sent since the application asked, and not yet stored.
    Sent,
}

impl Ownership {
    pub fn new(id: u32) -> Self {
        Self {
            id,
            first_offset: -1,
            wanted: -1,
            committed: -1,
            in_flight: None,
            has_stray_commit: false,
            repeat: Repeat::No,
            refusal: ErrorCode::NONE,
            gap: -1,
            is_gap_unreported: false,
        }
    }

    /// Has the offset that is wanted sent, even if the group has it or is about to.
    pub(in crate::consumer::group) fn forget_committed(&mut self) {
        self.committed = -1;
        self.in_flight = None;
    }

    /// Whether a commit is under way.
    pub(in crate::consumer::group) fn is_dirty(&self) -> bool {
        let is_owed = matches!(self.repeat, Repeat::Requested | Repeat::Sent);
        self.wanted >= 0 && (self.wanted != self.committed || is_owed)
    }

    pub(super) fn needs_sending(&self) -> bool {
        self.is_dirty() || (self.wanted >= 0 && self.repeat == Repeat::Renewal)
    }

    pub(super) fn renew(&mut self) {
        if self.repeat == Repeat::No {
            self.repeat = Repeat::Renewal;
        }
    }

    pub(super) fn note_sent(&mut self, leader_epoch: i32) {
        self.refusal = ErrorCode::NONE;
        self.in_flight = Some(EpochOffset { offset: self.wanted, epoch: leader_epoch });
        self.repeat = match self.repeat {
            Repeat::No | Repeat::Renewal => Repeat::No,
            Repeat::Requested | Repeat::Sent => Repeat::Sent,
        };
    }

    pub(super) fn note_stored(&mut self, offset: i64) {
        self.committed = offset;
        if self.repeat == Repeat::Sent {
            self.repeat = Repeat::No;
        }
    }

    /// Ends a commit that has failed for good.
    pub(super) fn give_up(&mut self) {
        // An offset that was sent again must not look as if it had been stored again.
        if self.is_dirty() && self.wanted == self.committed {
            self.committed = -1;
        }
        self.wanted = -1;
        self.repeat = Repeat::No;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored_at(offset: i64) -> Ownership {
        Ownership { wanted: offset, committed: offset, ..Ownership::new(1) }
    }

    #[test]
    fn a_renewal_is_sent_once_and_nothing_waits_for_it() {
        let mut ownership = stored_at(5);
        assert!(!ownership.needs_sending());
        ownership.renew();
        assert!(ownership.needs_sending() && !ownership.is_dirty());
        ownership.note_sent(-1);
        assert!(!ownership.needs_sending());
    }

    #[test]
    fn a_commit_that_is_requested_while_one_is_in_flight_is_sent_too() {
        let mut ownership = Ownership { repeat: Repeat::Requested, ..stored_at(5) };
        ownership.note_sent(-1);
        ownership.repeat = Repeat::Requested;
        ownership.note_stored(5);
        assert!(ownership.is_dirty());
        ownership.note_sent(-1);
        ownership.note_stored(5);
        assert!(!ownership.is_dirty());
    }

    #[test]
    fn a_repeat_that_fails_does_not_look_stored() {
        let mut ownership = Ownership { repeat: Repeat::Requested, ..stored_at(5) };
        ownership.note_sent(-1);
        ownership.give_up();
        assert_eq!((ownership.committed, ownership.is_dirty()), (-1, false));
    }
}
