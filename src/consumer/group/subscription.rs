//! The application's calls that join a group and leave it.

use alloc::vec::Vec;

use super::{Group, Protocol};
use crate::config::invalid;
use crate::consumer::Consumer;
use crate::error::{Error, ErrorKind};
use crate::time::Instant;

impl Consumer {
    /// Runs `act` on the group and the rest of the consumer side by side.
    #[inline]
    pub(in crate::consumer) fn with_group<T>(
        &mut self,
        act: impl FnOnce(&mut Group, &mut Self) -> T,
    ) -> Option<T> {
        let mut group = self.group.take()?;
        let result = act(&mut group, self);
        self.group = Some(group);
        Some(result)
    }

    /// The same for a call of the application's, which the next turn must look at.
    pub(super) fn change_group<T>(
        &mut self,
        act: impl FnOnce(&mut Group, &mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.cluster.shared.wake_by(Instant::PAST);
        self.with_group(act).unwrap_or_else(|| Err(invalid("this needs group.id")))
    }

    /// Joins the group, and reads its share of `topics` from the committed offsets on. A later call
    /// replaces the list.
    ///
    /// It does no I/O. A topic that does not exist is an error of one `poll`, and is read once it does.
    pub fn subscribe(&mut self, topics: &[impl AsRef<str>]) -> Result<(), Error> {
        self.change_group(|group, c| {
            let misuse = |why| Err(Error::from(ErrorKind::InvalidArgument).with_detail(why));
            if topics.is_empty() {
                return misuse("subscribe needs a topic");
            }
            if !group.is_in_charge() && !c.assignment.partitions.is_empty() {
                return misuse("a consumer cannot subscribe while partitions are assigned by hand");
            }
            let mut ids =
                topics.iter().map(|name| c.cluster.topic(name.as_ref())).collect::<Result<Vec<_>, _>>()?;
            ids.sort_unstable();
            ids.dedup();
            if ids != group.topics {
                group.topics = ids;
                group.withdrawal.forget_pauses();
                match &mut group.protocol {
                    Some(Protocol::Classic(classic)) => classic.wants_join = true,
                    Some(Protocol::Modern(modern)) => modern.is_out_of_step = true,
                    None => {}
                }
            }
            Ok(())
        })
    }

    /// Gives up every partition, with the usual chance to commit, and leaves the group.
    pub fn unsubscribe(&mut self) -> Result<(), Error> {
        self.change_group(|group, _| {
            group.is_leaving = group.is_in_charge();
            group.topics.clear();
            Ok(())
        })
    }

    /// Starts to close: commits what `enable.auto.commit` would, and leaves the group without waiting
    /// for batches that are still held. Drive the consumer until it [`is_settled`](Self::is_settled).
    pub fn begin_close(&mut self) {
        _ = self.unsubscribe();
        self.reclaim(false);
        self.with_group(|group, c| {
            group.is_closing = true;
            group.commits.store_last(c);
        });
    }

    /// Delivers a member's batches whole, however slow its handler is. This is for an application that
    /// drives the consumer while it works through a batch, with `poll_io` or from another thread.
    pub fn deliver_whole_batches(&mut self) {
        self.pace.turn_off();
    }

    /// Whether no commit is under way, and the consumer is not on its way out of its group.
    pub fn is_settled(&self) -> bool {
        !self.is_committing() && self.group.as_ref().is_none_or(|group| !group.is_leaving)
    }

    /// Whether `batch` is of a partition that has been assigned ever since it was delivered.
    #[cfg(feature = "std")]
    pub(crate) fn owns(&self, batch: &crate::Batch) -> bool {
        let index = self.index_of(batch.topic(), batch.partition());
        index
            .and_then(|index| self.assignment.tenures.get(index))
            .is_some_and(|tenure| tenure.id == batch.tenure())
    }

    /// What the consumer's requests to its group are waiting for.
    pub fn group_obstacle(&self) -> Option<Error> {
        let refusal = self.group.as_ref()?.last_refusal;
        Some(refusal.map_or_else(|| self.cluster.obstacle_to_coordinator(), Error::from))
    }

    /// The id that the group knows this consumer by, while it is a member.
    pub fn member_id(&self) -> Option<&str> {
        self.group.as_ref().filter(|group| group.is_member()).map(|group| &*group.identity.member)
    }
}
