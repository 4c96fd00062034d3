//! Places in the table of topics that a spool takes for its backlog, and gives back.
//!
//! A spool may hold more topics than the table, so they take turns.

use super::Producer;
use super::batch::Batch;
use crate::cluster::TopicId;
use crate::error::{Error, ErrorKind};
use crate::record::Topic;

impl Producer {
    /// A handle for the spool. It may have half of the table, so that the application finds room too.
    pub(crate) fn borrow_topic(&mut self, name: &str) -> Result<Topic, Error> {
        let topics = &self.cluster.topics;
        let is_present = topics.find(name).is_some_and(|id| !topics[id].is_retired);
        if !is_present && self.borrowed_topics() >= self.plan.topics.div_ceil(2) {
            return Err(ErrorKind::TableFull { table: "topics", max: self.plan.topics as u32 }.into());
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
            self.retire(TopicId(topic.index));
        }
    }

    /// Takes a place from the spool, if the application's next topic would find none.
    pub(super) fn make_room_for_topic(&mut self, name: &str) {
        let topics = &self.cluster.topics;
        if self.topics.len() < self.plan.topics
            || topics.ids().any(|id| topics[id].is_retired || *topics[id].name == *name)
        {
            return;
        }
        if let Some(id) = topics.ids().find(|&id| self.holds_borrowed(id) && self.is_idle(id)) {
            self.retire(id);
        }
    }

    fn holds_borrowed(&self, id: TopicId) -> bool {
        self.topics[id.index()].is_borrowed && !self.cluster.topics[id].is_retired
    }

    fn is_idle(&self, topic: TopicId) -> bool {
        let (queue, batches) = (&self.queue, &self.queue.batches);
        let is_its = |batch: &Batch| queue.partition_queues[batch.partition_queue as usize].topic == topic;
        !queue.by_age.iter(batches).chain(queue.reports.iter(batches)).any(|id| is_its(&batches[id as usize]))
    }

    fn retire(&mut self, topic: TopicId) {
        self.end_run();
        for &slot in self.cluster.topics[topic].all_slots() {
            self.queue.partition_queues[self.plan.topics + slot as usize].reassign(topic, -1);
        }
        self.cluster.retire(topic);
        // If the topic comes back, its sequences start at 0 again. Under the same producer id, the broker
        // would take them for repeats.
        self.leaders.iter_mut().for_each(|leader| leader.producer_id.forget());
    }
}
