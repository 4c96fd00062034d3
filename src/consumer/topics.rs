//! Giving back the places of topics that nothing refers to any more, so that others can take them.

use super::Consumer;
use crate::cluster::{Cluster, TopicId};
use crate::error::Error;

/// What holds topics beside the assignment and the group.
#[derive(Debug, Default)]
pub(super) struct TopicUse {
    /// Something has stopped referring to a topic since the last release.
    has_changed: bool,
    /// The last topic whose partitions were counted, which is likely to be assigned next.
    counted: Option<TopicId>,
}

impl TopicUse {
    pub fn note_change(&mut self) {
        self.has_changed = true;
    }

    /// The topic that was counted before stays only if something else refers to it.
    pub fn set_counted(&mut self, topic: Option<TopicId>) {
        self.has_changed |= self.counted.is_some() && self.counted != topic;
        self.counted = topic;
    }
}

impl Consumer {
    /// Finds or adds a topic for a call of the application's.
    pub(super) fn add_topic(&mut self, name: &str) -> Result<TopicId, Error> {
        self.with_room(|cluster| cluster.topic(name))
    }

    /// Finds or adds all of a subscription's topics, or none. The next turn releases those that they replace.
    #[cfg(feature = "groups")]
    pub(super) fn add_topics(&mut self, names: &[&str]) -> Result<alloc::vec::Vec<TopicId>, Error> {
        let topics = self.with_room(|cluster| names.iter().map(|name| cluster.topic(name)).collect())?;
        self.reader.topic_use.set_counted(None);
        self.reader.topic_use.note_change();
        Ok(topics)
    }

    /// Tries `add` once more without the unused topics. After a failure, nothing that it added is left.
    fn with_room<T>(&mut self, add: impl Fn(&mut Cluster) -> Result<T, Error>) -> Result<T, Error> {
        let mut attempt = || add(&mut self.reader.cluster).inspect_err(|_| self.release_all_unused());
        attempt().or_else(|_| attempt())
    }

    /// Keeps a topic's metadata until the next call that names a topic, or `release_all_unused`.
    #[cfg(feature = "std")]
    pub(crate) fn topic_to_count(&mut self, name: &str) -> Result<TopicId, Error> {
        let topic = self.add_topic(name)?;
        self.reader.topic_use.set_counted(Some(topic));
        Ok(topic)
    }

    /// Releases topics at once, including the one whose partitions were counted.
    pub(crate) fn release_all_unused(&mut self) {
        self.reader.topic_use.set_counted(None);
        self.reader.topic_use.note_change();
        self.release_topics();
    }

    /// Retires every topic that nothing refers to. Its id may then stand for another topic.
    ///
    /// A batch that the application holds has the name, not the id. One that is still queued has a
    /// `position_id` that no later partition gets, so it is dropped whatever its key has come to mean.
    pub(super) fn release_topics(&mut self) {
        if !core::mem::take(&mut self.reader.topic_use.has_changed) {
            return;
        }
        for topic in self.reader.cluster.topics.ids() {
            if !self.reader.cluster.topics[topic].is_retired && !self.refers_to(topic) {
                self.retire(topic);
            }
        }
    }

    fn refers_to(&self, topic: TopicId) -> bool {
        #[cfg(feature = "groups")]
        if self.group.as_ref().is_some_and(|group| group.refers_to(topic)) {
            return true;
        }
        #[cfg(feature = "groups")]
        if self.share.as_ref().is_some_and(|share| share.refers_to(topic)) {
            return true;
        }
        self.reader.topic_use.counted == Some(topic) || !self.reader.assignment.of_topic(topic).is_empty()
    }

    fn retire(&mut self, topic: TopicId) {
        log::debug!("topic {}: no longer in use", self.reader.cluster.topics[topic].name);
        for broker in self.reader.cluster.broker_ids() {
            if self.reader.fetchers[broker.index()].reply.partition.is_some_and(|key| key.topic == topic) {
                // The reply may be waiting for room, and can now skip these records.
                self.reader.end_partition(broker);
                self.reader.cluster.wake();
            }
        }
        #[cfg(feature = "groups")]
        if let Some(group) = &mut self.group {
            group.forget_topic(topic);
        }
        self.reader.cluster.retire(topic);
    }
}
