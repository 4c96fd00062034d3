//! The work of a classic group's leader, within a fixed share of the budget.
//!
//! `member_list` reads who subscribes to what, `counts` asks how many partitions those topics have, and
//! `assignor` divides them. The SyncGroup request is then encoded a piece at a time. Afterwards the leader
//! goes on counting, because only it can notice that a topic has grown.

mod allowance;
mod assignor;
mod counts;
mod demand;
mod member_list;
mod member_set;
mod slot;
mod sticky;
#[cfg(test)]
mod tests;

use self::counts::Counting;
pub(super) use self::member_list::MemberList;
use self::member_list::Subscriptions;
use super::Group;
use crate::cluster::CONTROL_BLOCK_BYTES;
use crate::connection::Call;
use crate::consumer::Reader;
use crate::error::Error;
use crate::network::Io;
use crate::wire::requests::{self, SyncProgress};

/// The most pieces of a SyncGroup request that one turn writes, so that a turn stays short.
const TURN_PIECES: usize = 32;
const MAX_PIECE_BYTES: usize = 32 << 10;

pub(super) struct Leader {
    list: Subscriptions,
    stage: Stage,
    counting: Counting,
    progress: SyncProgress,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stage {
    Counting,
    Assigned,
}

impl Leader {
    const MAX_SHARE_BYTES: usize = 3 << 20;

    /// What a leader may hold of the members, their topics and their partitions.
    pub fn share_bytes(budget_bytes: usize) -> usize {
        (budget_bytes / 256 * 3).clamp(3 << 10, Self::MAX_SHARE_BYTES)
    }

    /// A budget that gives such a share, or the largest share that there is.
    fn budget_for(share_bytes: usize) -> usize {
        (share_bytes.min(Self::MAX_SHARE_BYTES).div_ceil(3) * 256).next_multiple_of(1024)
    }

    pub fn new(list: MemberList) -> Result<Self, Error> {
        Ok(Self {
            list: list.finish()?,
            stage: Stage::Counting,
            counting: Counting::default(),
            progress: SyncProgress::default(),
        })
    }

    pub fn is_assigned(&self) -> bool {
        self.stage == Stage::Assigned
    }

    fn assign(&mut self) -> Result<(), Error> {
        self.list.assign()?;
        self.stage = Stage::Assigned;
        log::info!("assigned {} topics to {} members", self.list.topics.len(), self.list.members.len());
        Ok(())
    }

    /// Starts the SyncGroup request. False if it could not be sent.
    pub fn begin_sync(&mut self, group: &mut Group, c: &mut Reader, io: &mut Io<'_>, call: Call) -> bool {
        self.progress = SyncProgress::default();
        let is_sent = group.send(c, io, call, |w, group, _| {
            requests::sync_group(w, group.identity.wire(), self.list.assignor.name(), Some(&self.list));
        });
        if is_sent {
            self.continue_sync(c, io);
        }
        is_sent
    }

    /// Writes as much more of that request as the socket takes.
    pub fn continue_sync(&mut self, c: &mut Reader, io: &mut Io<'_>) {
        let id = c.cluster.coordinator_id();
        for _ in 0..TURN_PIECES {
            if !c.cluster.connection(id).awaits_piece() {
                return;
            }
            // The other half of the pool is for fetches, and for the member's id that may follow a piece.
            let free_bytes = c.cluster.control_pool().free_blocks() * CONTROL_BLOCK_BYTES;
            let piece_bytes = (free_bytes / 2).clamp(1, MAX_PIECE_BYTES);
            let mut progress = self.progress;
            let is_sent = c.cluster.send_piece(id, io, |w| {
                requests::sync_group_piece(w, &self.list, &mut progress, piece_bytes);
            });
            if !is_sent {
                return c.cluster.wake_by(io.now + c.settings.backoff.first_ms.max(1));
            }
            self.progress = progress;
        }
        c.cluster.wake();
    }

    /// Frees what only the SyncGroup request needs.
    pub fn end_sync(&mut self) {
        self.list.forget_members();
    }
}
