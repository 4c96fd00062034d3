//! The application's calls that join a group and leave it.

use alloc::vec::Vec;

use super::Group;
use super::pattern::{Pattern, is_pattern};
use crate::cluster::TopicId;
use crate::config::invalid;
use crate::consumer::{Consumer, Reader};
use crate::error::{Error, ErrorKind};

pub(super) fn needs_group() -> Error {
    invalid("this needs group.id")
}

impl Consumer {
    /// Runs `act` on the group and the rest of the consumer side by side.
    #[inline]
    pub(in crate::consumer) fn with_group<T>(
        &mut self,
        act: impl FnOnce(&mut Group, &mut Reader) -> T,
    ) -> Option<T> {
        Some(act(self.group.as_mut()?, &mut self.reader))
    }

    /// The same for a call of the application's, which the next turn must look at.
    pub(super) fn change_group<T>(
        &mut self,
        act: impl FnOnce(&mut Group, &mut Reader) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.reader.cluster.wake();
        self.with_group(act).unwrap_or_else(|| Err(needs_group()))
    }

    /// Joins the group, and reads its share of `topics` from the committed offsets on. A later call
    /// replaces the list, and one that fails changes nothing.
    ///
    /// It does no I/O. A topic that does not exist is an error of one `poll`, and is read once it does.
    ///
    /// A name that starts with `^` is a regular expression, such as `^sensors\.`. It need not reach the end
    /// of a topic's name, and never matches Kafka's internal topics. Topics are picked up within
    /// `metadata.max.age.ms` of being created, and given up when they are deleted.
    pub fn subscribe(&mut self, topics: &[impl AsRef<str>]) -> Result<(), Error> {
        self.subscribe_excluding(topics, None)
    }

    /// The same, with patterns that do not match a name that ends in `excluded_suffix`.
    pub(crate) fn subscribe_excluding(
        &mut self,
        topics: &[impl AsRef<str>],
        excluded_suffix: Option<&'static str>,
    ) -> Result<(), Error> {
        let group = self.group.as_ref().ok_or_else(needs_group)?;
        let misuse = |why| Err(Error::from(ErrorKind::InvalidArgument).with_detail(why));
        if topics.is_empty() {
            return misuse("subscribe needs a topic");
        }
        if !group.is_in_charge() && !self.reader.assignment.partitions.is_empty() {
            return misuse("a consumer cannot subscribe while partitions are assigned by hand");
        }
        let (patterns, names): (Vec<&str>, Vec<&str>) =
            topics.iter().map(AsRef::as_ref).partition(|name| is_pattern(name));
        let pattern = Pattern::new(&patterns, excluded_suffix)?;
        let named = self.add_topics(&names)?;
        self.change_group(|group, c| {
            // Topics that the new pattern matches too are not given up while all are listed.
            let is_kept = |topic: &TopicId| {
                pattern.as_ref().is_some_and(|new| new.matches(&c.cluster.topics[*topic].name))
            };
            let kept = group.subscription.topics().iter().copied().filter(is_kept).collect();
            // A request for a matched topic that has just been deleted would create it again.
            c.cluster.suspend_topic_creation(pattern.is_some());
            if group.subscription.replace(named, pattern) {
                group.subscription.set_matches(kept, false);
                log::debug!("group {}: subscribed to {names:?} and {patterns:?}", group.identity.group);
                group.listing.restart();
                group.withdrawal.forget_pauses();
                group.resubscribe();
            }
            Ok(())
        })
    }

    /// Whether the subscription names `topic`, or has a pattern that matches it.
    pub fn is_subscribed_to(&self, topic: &str) -> bool {
        let is_known = |group: &Group| {
            self.reader.cluster.topics.find(topic).is_some_and(|id| group.subscription.contains(id))
        };
        self.matches_pattern(topic) || self.group.as_deref().is_some_and(is_known)
    }

    pub(crate) fn matches_pattern(&self, topic: &str) -> bool {
        let pattern = self.group.as_ref().and_then(|group| group.subscription.pattern());
        pattern.is_some_and(|pattern| pattern.matches(topic))
    }

    /// Gives up every partition, with the usual chance to commit, and leaves the group.
    pub fn unsubscribe(&mut self) -> Result<(), Error> {
        self.change_group(|group, c| {
            if group.subscription.is_active() {
                log::debug!("group {}: unsubscribed", group.identity.group);
            }
            c.topic_use.note_change();
            group.listing.restart();
            group.is_leaving = group.is_in_charge();
            group.subscription.clear();
            Ok(())
        })
    }

    /// Starts to close: commits what `enable.auto.commit` would, and leaves the group without waiting
    /// for batches that are still held. Drive the consumer until it [`is_settled`](Self::is_settled).
    pub fn begin_close(&mut self) {
        _ = self.unsubscribe();
        self.reclaim(false);
        self.share.iter_mut().for_each(|share| share.begin_close());
        self.with_group(|group, c| {
            group.is_closing = true;
            group.commits.store_last(c);
        });
    }

    /// Delivers a member's batches whole, however slow its handler is. This is for an application that
    /// drives the consumer while it works through a batch, with `poll_io` or from another thread.
    pub fn deliver_whole_batches(&mut self) {
        self.reader.pace.turn_off();
    }

    /// Ends every round of a classic group with an assignment, even one that adds no partition.
    pub fn announce_every_round(&mut self) {
        self.group.iter_mut().for_each(|group| group.announces_every_round = true);
    }

    /// Whether no commit is under way, and the consumer is not on its way out of its group.
    pub fn is_settled(&self) -> bool {
        !self.is_committing()
            && self.share.as_ref().is_none_or(|share| share.is_settled())
            && self.group.as_ref().is_none_or(|group| !group.is_leaving)
    }

    /// Whether `batch` is of a partition that has been assigned ever since it was delivered.
    #[cfg(any(feature = "std", feature = "transactions"))]
    pub(crate) fn owns(&self, batch: &crate::consumer::Batch) -> bool {
        let index = self.reader.index_of(batch.topic(), batch.partition());
        index
            .and_then(|index| self.reader.assignment.ownerships.get(index))
            .is_some_and(|ownership| ownership.id == batch.assignment_id())
    }

    /// What the consumer's requests to its group are waiting for.
    pub fn group_obstacle(&self) -> Option<Error> {
        let refusal = self.group.as_ref()?.last_refusal;
        Some(refusal.map_or_else(|| self.reader.cluster.obstacle_to_coordinator(), Error::from))
    }

    /// The id that the group knows this consumer by, while it is a member.
    pub fn member_id(&self) -> Option<&str> {
        self.group.as_ref().filter(|group| group.is_member()).map(|group| &*group.identity.member)
    }
}
