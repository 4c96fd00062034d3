//! Committing a consumer's offsets in a producer's transaction (KIP-447).

use core::sync::atomic::Ordering;

use crate::config::invalid;
use crate::consumer::{Batch, Consumer, Offset};
use crate::error::{Error, GroupError};
use crate::producer::{GroupMetadata, Producer};
use crate::wire::requests::Query;

impl Producer {
    /// Has the open transaction commit a batch as processed, for the group of the `consumer` that delivered it.
    ///
    /// If the group rebalances before the commit, that fails, since another member may have read the same records.
    /// After an error, the transaction must be aborted.
    pub fn send_offsets(&mut self, consumer: &Consumer, batch: &Batch) -> Result<(), Error> {
        // An end marker has no records.
        if batch.is_end() {
            return Ok(());
        }
        let group = match consumer.group_metadata() {
            Ok(_) if !consumer.owns(batch) => Err(GroupError::PartitionsLost.into()),
            group => group,
        };
        let query = Query { partition: batch.partition(), leader_epoch: -1, value: batch.next_offset() };
        self.send_batch_offset(group, batch.topic(), query)
    }
}

impl Consumer {
    /// Who this consumer is in its group, for a producer's `send_offset`. It needs `enable.auto.commit=false`.
    pub fn group_metadata(&self) -> Result<GroupMetadata<'_>, Error> {
        let group = self.group.as_ref().ok_or_else(super::calls::needs_group)?;
        if group.commits.is_automatic() {
            return Err(invalid(
                "a consumer whose offsets go in transactions needs enable.auto.commit=false",
            ));
        }
        group.is_transactional.store(true, Ordering::Relaxed);
        match (group.is_member(), group.is_in_charge()) {
            (true, _) => Ok(GroupMetadata(group.identity.wire())),
            (false, false) => Ok(GroupMetadata::new(&group.identity.group)),
            (false, true) => Err(GroupError::PartitionsLost.into()),
        }
    }

    /// Moves every assigned partition back to the group's committed offset, as an aborted transaction needs.
    pub fn rewind(&mut self) -> Result<(), Error> {
        self.change_group(|_, c| {
            for index in 0..c.assignment.partitions.len() {
                // With no commit it must come back here, and not to where the log ends by then.
                if let (Some(offset), ..0) =
                    (c.assignment.partitions[index].offset(), c.assignment.ownerships[index].first_offset)
                {
                    c.assignment.ownerships[index].first_offset = offset;
                }
                c.assignment.seek(index, Offset::Committed);
            }
            Ok(())
        })
    }
}
