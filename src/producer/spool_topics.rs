//! Places in the table of topics that a spool takes for its backlog, and gives back.
//!
//! A spool may hold more topics than the table, so they take turns.

use super::Producer;
use crate::cluster::TopicId;
use crate::error::{Error, ErrorKind};
use crate::record::Topic;

impl Producer {
    /// A handle for the spool. It may have half of the table, so that the application finds room too.
    pub(crate) fn borrow_topic(&mut self, name: &str) -> Result<Topic, Error> {
        let topics = &self.cluster.topics;
        let is_present = topics.find(name).is_some_and(|id| !topics[id].is_retired);
        if !is_present && self.borrowed_topics() >= self.settings.plan.topics.div_ceil(2) {
            return Err(
                ErrorKind::TableFull { table: "topics", max: self.settings.plan.topics as u32 }.into()
            );
        }
        // The application's idle topics may fill the table, while the spool has records of earlier ones.
        if self.has_released_handles && topics.find(name).is_none() && !topics.has_room() {
            self.release_oldest_topic()?;
        }
        self.add_topic(name)
    }

    pub(crate) fn borrowed_topics(&self) -> usize {
        self.cluster.topics.ids().filter(|&id| self.holds_borrowed(id)).count()
    }

    pub(crate) fn is_borrowed(&self, topic: Topic) -> bool {
        self.topic_id(topic).is_ok_and(|id| self.holds_borrowed(id))
    }

    /// Whether the handle is still that of a topic with a place of its own.
    pub(crate) fn is_present(&self, topic: Topic) -> bool {
        self.topic_id(topic).is_ok_and(|id| !self.cluster.topics[id].is_retired)
    }

    /// Gives a topic's place back, unless the application has asked for it too. It has nothing queued.
    pub(crate) fn return_topic(&mut self, topic: Topic) {
        if self.is_borrowed(topic) {
            self.release_topic(TopicId(topic.index));
        }
    }

    /// Frees the places of the partitions of the application's idle topics, unless they `have_backlog`.
    pub(crate) fn forget_idle_partitions(&mut self, have_backlog: impl Fn(&str) -> bool) {
        for topic in self.cluster.topics.ids() {
            if !have_backlog(&self.cluster.topics[topic].name) {
                self.forget_partitions_if_idle(topic);
            }
        }
    }

    /// Asks about a topic whose partitions were forgotten, unless that is under way.
    pub(crate) fn ask_for_partitions(&mut self, topic: Topic) {
        if !self.cluster.topics[TopicId(topic.index)].is_wanted() {
            self.cluster.want_topic(TopicId(topic.index));
        }
    }

    fn holds_borrowed(&self, id: TopicId) -> bool {
        self.topics[id].is_borrowed && !self.cluster.topics[id].is_retired
    }
}
