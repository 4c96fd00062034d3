//! The producer's topics: their handles, and who gives way when a table is full.
//!
//! Nothing is released while there is room, so a program that stays within `memory.max.topics` can keep its
//! handles for good.

use super::Producer;
use super::clock::RefusedTimestamps;
use super::layout::BATCH_FRAMING_BYTES;
use super::partition_queue::{Mode, PartitionQueue, PartitionQueueId, Restart};
use super::send::TOPIC_FRAMING_BYTES;
use crate::cluster::{TopicId, check_topic_name};
use crate::error::{Error, ErrorKind, ProduceError};
use crate::record::{HEADER_BYTES, Topic};
use crate::status::Event;
use crate::time::Instant;

#[derive(Debug)]
pub(super) struct TopicQueue {
    /// What its handle must have. It goes up by one when another topic takes this place.
    pub generation: u32,
    /// Only a spool has asked for the topic, so no application holds its handle.
    pub is_borrowed: bool,
    /// A fatal error that is being waited out, until the spool has heard of it.
    pub refusal: Option<ErrorKind>,
    /// The partition that keyless records go to, or -1.
    pub sticky: i32,
    pub sticky_until: Instant,
    /// The batch size, lowered if the topic has refused a batch as too large.
    pub batch_bytes: usize,
    pub refused_timestamps: RefusedTimestamps,
    /// The application has been told that some partition is written without idempotence.
    pub lacks_idempotence: bool,
}

impl TopicQueue {
    /// The handle of the topic that has this place, `id`, now.
    #[inline]
    pub fn handle(&self, id: TopicId) -> Topic {
        Topic { index: id.0, generation: self.generation }
    }
}

impl Producer {
    /// A handle to the topic called `name`. The topic need not exist yet.
    ///
    /// A producer can write to any number of topics over time. Once it has `memory.max.topics` of them, a new
    /// one takes the place of the idle one that was used longest ago. That topic's handle then gives
    /// [`ProduceError::ReleasedTopic`], and this call gives a new one. It fails only while every topic has
    /// records that are queued or not yet reported.
    pub fn topic(&mut self, name: &str) -> Result<Topic, Error> {
        if self.cluster.topics.find(name).is_none() && !self.cluster.topics.has_room() {
            check_topic_name(name)?;
            self.release_oldest_topic()?;
        }
        let topic = self.add_topic(name)?;
        self.topics[TopicId(topic.index)].is_borrowed = false;
        Ok(topic)
    }

    /// The name of a topic, or `None` if the handle is another producer's or its topic has been released.
    pub fn topic_name(&self, topic: Topic) -> Option<&str> {
        self.topic_id(topic).ok().map(|id| &*self.cluster.topics[id].name)
    }

    #[inline(always)]
    pub(crate) fn topic_id(&self, topic: Topic) -> Result<TopicId, ProduceError> {
        match self.topics.get(usize::from(topic.index)) {
            Some(known) if known.generation == topic.generation => Ok(TopicId(topic.index)),
            _ => Err(self.explain_handle(topic)),
        }
    }

    #[cold]
    fn explain_handle(&self, topic: Topic) -> ProduceError {
        let age = |generation: u32| generation.wrapping_sub(self.settings.first_generation);
        match self.topics.get(usize::from(topic.index)) {
            Some(known) if age(topic.generation) < age(known.generation) => ProduceError::ReleasedTopic,
            _ => ProduceError::ForeignTopic,
        }
    }

    /// The partitions' queues follow those in which each topic's records wait for its partition count.
    #[inline(always)]
    pub(super) fn queue_of(&self, topic: TopicId, partition: i32) -> Option<PartitionQueueId> {
        self.cluster.topics[topic]
            .slot(partition)
            .map(|slot| (self.settings.plan.topics + slot) as PartitionQueueId)
    }

    pub(super) fn add_topic(&mut self, name: &str) -> Result<Topic, Error> {
        let is_new = self.cluster.topics.find(name).is_none();
        let id = self.cluster.topic(name)?;
        let queue = TopicQueue { is_borrowed: true, ..self.topic_queue(id) };
        match self.topics.get_mut(id.index()) {
            Some(former) if is_new => {
                *former = TopicQueue { generation: former.generation.wrapping_add(1), ..queue }
            }
            Some(_) => {}
            None => self.topics.push(queue),
        }
        self.queue.usage.touch(id);
        Ok(self.topics[id].handle(id))
    }

    /// What is assumed of a topic that has refused nothing yet.
    fn topic_queue(&self, topic: TopicId) -> TopicQueue {
        let framing_bytes = self.cluster.topics[topic].name.len() + TOPIC_FRAMING_BYTES + BATCH_FRAMING_BYTES;
        let known = self.topics.get(topic.index());
        TopicQueue {
            generation: known.map_or(self.settings.first_generation, |known| known.generation),
            is_borrowed: known.is_some_and(|known| known.is_borrowed),
            refusal: None,
            sticky: -1,
            sticky_until: Instant::PAST,
            batch_bytes: self
                .settings
                .batch_bytes
                .min((self.settings.max_request_bytes + HEADER_BYTES).saturating_sub(framing_bytes)),
            refused_timestamps: RefusedTimestamps::default(),
            lacks_idempotence: false,
        }
    }

    /// Frees a place in the table of topics. A spool's topics go first, since their handles are nobody's.
    pub(super) fn release_oldest_topic(&mut self) -> Result<(), Error> {
        let usage = &self.queue.usage;
        let idle = self.cluster.topics.ids().filter(|&id| usage.is_idle(id));
        let Some(oldest) = idle.min_by_key(|&id| (!self.topics[id].is_borrowed, usage.used_at(id))) else {
            self.end_linger();
            let full =
                Error::from(ErrorKind::TableFull { table: "topics", max: self.settings.plan.topics as u32 });
            return Err(full.with_detail("or poll until one of them has no records queued"));
        };
        self.has_released_handles |= !self.topics[oldest].is_borrowed;
        self.release_topic(oldest);
        Ok(())
    }

    pub(super) fn release_topic(&mut self, topic: TopicId) {
        self.clear_partition_queues(topic);
        self.queue.usage.forget(topic);
        self.cluster.retire(topic);
    }

    /// Gives `topic` the places of idle topics' partitions. False if it must do with what it has been told.
    pub(super) fn make_room_for_partitions(&mut self, topic: TopicId) -> bool {
        // A spool's topics look idle until their partitions are known, so it chooses which give way.
        if self.settings.has_spool || !self.cluster.could_fit_alone(topic) {
            return false;
        }
        let mut has_freed = false;
        for other in self.cluster.topics.ids().filter(|&other| other != topic) {
            has_freed |= self.forget_partitions_if_idle(other);
        }
        self.cluster.await_room(topic, has_freed);
        true
    }

    /// Whether that freed any places.
    pub(super) fn forget_partitions_if_idle(&mut self, topic: TopicId) -> bool {
        if !self.queue.usage.is_idle(topic) || self.cluster.topics[topic].all_slots().is_empty() {
            return false;
        }
        self.clear_partition_queues(topic);
        self.cluster.forget_partitions(topic);
        true
    }

    fn clear_partition_queues(&mut self, topic: TopicId) {
        for &slot in self.cluster.topics[topic].all_slots() {
            let partition_queue = &mut self.queue.partition_queues[self.settings.plan.topics as u32 + slot];
            #[cfg(feature = "transactions")]
            if let Some(transaction) = &mut self.transaction {
                transaction.note_released(partition_queue, &self.cluster.topics);
            }
            for leader in self.leaders.iter_mut() {
                leader.producer_id.pass_epoch_of(partition_queue.producer_sequence);
            }
            partition_queue.reassign(topic, -1);
        }
        self.topics[topic].sticky = -1;
    }

    /// Has the next metadata request name the topics that have records, if it is not for certain ones.
    /// Naming an idle topic would create it again after it was deleted.
    pub(super) fn name_busy_topics(&mut self) {
        if self.cluster.take_wish_for_busy_topics() {
            for topic in self.cluster.topics.ids().filter(|&topic| !self.queue.usage.is_idle(topic)) {
                self.cluster.want_topic(topic);
            }
        }
    }

    /// Gives a topic's new partitions their queues. A topic created again knows nothing of the old ones.
    pub(super) fn update_partition_queues(&mut self, topic: TopicId, is_recreated: bool) {
        let state = &self.cluster.topics[topic];
        for (partition, &slot) in (0..).zip(state.all_slots()) {
            match self.queue.partition_queues.get_mut(self.settings.plan.topics + slot as usize) {
                Some(queue) if (queue.topic, queue.partition) != (topic, partition) => {
                    queue.reassign(topic, partition)
                }
                Some(queue) if is_recreated => {
                    queue.restart(Restart::Recreated);
                    queue.mode = Mode::Usual;
                }
                Some(_) => {}
                None => self.queue.partition_queues.push(PartitionQueue::new(topic, partition)),
            }
        }
        // A board's plan has no larger pool, so its flash need not hold this code.
        if cfg!(feature = "std") {
            self.queue.fit_pool_to_partitions();
        }
        if is_recreated {
            self.topics[topic] = self.topic_queue(topic);
            let error = Error::from(ErrorKind::TopicRecreated).in_topic(&state.name);
            self.cluster.raise(Event::Error(error));
        }
    }
}
