//! The application's calls that commit offsets.

use super::ownership::Repeat;
use super::{Ownership, explain_refusal};
use crate::config::invalid;
use crate::consumer::group::Group;
use crate::consumer::positions::check_offset;
use crate::consumer::{Consumer, Offset, Reader};
use crate::error::{Error, ErrorCode};

impl Consumer {
    /// Starts to commit every position: all that has been delivered counts as processed. It does no I/O.
    ///
    /// A failure raises an event, and is kept for [`take_commit_error`](Self::take_commit_error).
    pub fn request_commit(&mut self) -> Result<(), Error> {
        self.change_group(|group, c| {
            group.check_commit()?;
            for index in 0..c.assignment.partitions.len() {
                if let Some(offset) = c.assignment.partitions[index].offset() {
                    c.want_committed(index, offset);
                }
            }
            Ok(())
        })
    }

    /// Starts to commit `offset`, that of the next record to process, for one assigned partition.
    pub fn request_commit_of(&mut self, topic: &str, partition: i32, offset: i64) -> Result<(), Error> {
        self.change_group(|group, c| {
            group.check_commit()?;
            check_offset(Offset::At(offset))?;
            let index = c.change(topic, partition)?;
            c.want_committed(index, offset);
            Ok(())
        })
    }

    /// Whether a commit that was requested has yet to be stored or to fail.
    pub fn is_committing(&self) -> bool {
        self.reader.is_committing()
    }

    /// The first commit, or acknowledgement in a share group, that has failed for good since the last call.
    pub fn take_commit_error(&mut self) -> Option<Error> {
        let acknowledging = self.share.as_mut().and_then(|share| share.take_failure());
        acknowledging.or_else(|| self.group.as_mut()?.commits.failure.take())
    }

    /// Why the coordinator refused an assigned partition's last commit, if it did. Each partition of a commit has
    /// a result of its own.
    pub fn commit_refusal(&self, topic: &str, partition: i32) -> Option<Error> {
        let index = self.reader.index_of(topic, partition)?;
        let code = self.reader.assignment.ownerships.get(index)?.refusal;
        (code != ErrorCode::NONE).then(|| self.reader.error_in(index, explain_refusal(code)).at_offset(None))
    }

    /// The group's offset for an assigned partition, as it was fetched or last committed from here.
    pub fn committed(&self, topic: &str, partition: i32) -> Option<i64> {
        let ownership = self.reader.assignment.ownerships.get(self.reader.index_of(topic, partition)?)?;
        Some(ownership.committed).filter(|&offset| offset >= 0)
    }
}

impl Group {
    fn check_commit(&self) -> Result<(), Error> {
        if self.is_share() {
            return Err(invalid("a share group has no commits: acknowledge each record"));
        }
        self.commits.loss.clone().map_or(Ok(()), Err)
    }
}

impl Reader {
    pub(super) fn is_committing(&self) -> bool {
        self.assignment.ownerships.iter().any(Ownership::is_dirty)
    }

    /// A commit that the application asks for is always sent, since another client may have changed the
    /// group's offset.
    fn want_committed(&mut self, index: usize, offset: i64) {
        self.close_gap_by_commit(index, offset);
        let ownership = &mut self.assignment.ownerships[index];
        // A revoke waits for its commits, and would never end if each poll could add another.
        let is_on_its_way = ownership.repeat == Repeat::Sent && ownership.wanted == offset;
        if !(is_on_its_way && self.assignment.partitions[index].is_revoked) {
            ownership.repeat = Repeat::Requested;
        }
        ownership.wanted = offset;
    }

    /// Where each batch of this partition starts that the application has not finished with.
    pub(super) fn unfinished_batches(&self, index: usize) -> impl Iterator<Item = i64> {
        let assignment_id = self.assignment.ownerships[index].id;
        self.inbound
            .leases()
            .unfinished()
            .filter(move |lease| lease.assignment_id == assignment_id)
            .map(|lease| lease.start_offset)
    }

    /// Whether the application still holds a batch of a partition that is being revoked.
    pub(in crate::consumer::group) fn holds_revoked(&self) -> bool {
        let mut revoked = (0..self.assignment.partitions.len())
            .filter(|&index| self.assignment.partitions[index].is_revoked);
        revoked.any(|index| self.unfinished_batches(index).next().is_some())
    }
}
