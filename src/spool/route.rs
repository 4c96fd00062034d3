//! Whether a topic may be sent to now, and what stands in its way if not.

use super::Spool;
use super::feed::TURN_BYTES;
use crate::error::{Error, ErrorKind};
use crate::producer::{HOLD_BACKOFF, Producer, Readiness};
use crate::record::Topic;
use crate::status::Event;
use crate::time::Instant;

/// A new topic is often missing or leaderless for a moment, which is not worth an event.
const QUIET_FAILURES: u8 = 2;

/// Why a topic's records stay out of the queue until a retry.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Hold {
    #[default]
    None,
    /// The metadata says that the topic is missing or forbidden. A retry asks again.
    Metadata,
    /// A broker has refused its records. A retry sends one.
    Refusal,
    /// Its next record cannot be read. A retry reads again.
    Reading,
}

/// A backlog's way to the cluster.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Route {
    /// The backlog that this is for, whose place another may take.
    pub backlog_id: u64,
    pub topic: Option<Topic>,
    pub hold: Hold,
    pub retry_at: Instant,
    pub failures: u8,
    /// Some of its queued records wait for a leader, a link or a retry.
    pub is_stuck: bool,
    /// What it has queued since it got its place in the table of topics.
    pub fed_bytes: u32,
    /// The queue has refused its next record, and no report has made room since.
    pub is_refused: bool,
    /// The records that an earlier run committed have been passed.
    #[cfg(feature = "transactions")]
    pub is_located: bool,
    /// The number after its last record in the open transaction, or 0.
    #[cfg(feature = "transactions")]
    pub fed_until: u64,
}

impl Route {
    /// Whether another topic should have its place now.
    pub fn has_had_turn(&self) -> bool {
        self.fed_bytes as usize >= TURN_BYTES || self.is_stuck
    }
}

impl Spool {
    /// The route of backlog `index`, made afresh if that place has gone to another topic.
    #[inline]
    pub(super) fn route(&mut self, index: usize, producer: &mut Producer) -> &mut Route {
        if self.routes.get(index).is_none_or(|route| route.backlog_id != self.store.backlogs[index].log.id) {
            self.routes.resize(self.store.backlogs.len(), Route::default());
            let route = Route { backlog_id: self.store.backlogs[index].log.id, ..Route::default() };
            if let Some(former) = core::mem::replace(&mut self.routes[index], route).topic {
                producer.return_topic(former);
            }
        }
        &mut self.routes[index]
    }

    /// Finds out what has become of a topic's records, and takes them back if they only take up room.
    pub(super) fn watch(&mut self, index: usize, producer: &mut Producer, is_review: bool) {
        let now = self.now.instant;
        let backlog = &self.store.backlogs[index];
        if backlog.is_empty() && backlog.queued == 0 {
            return self.clear_hold(index);
        }
        let Some(topic) = self.topic_for(index, producer, is_review) else { return };
        if let Some(kind) = producer.take_held_error(topic) {
            self.hold(index, Hold::Refusal, kind.into(), producer);
        }
        let route = self.routes[index];
        match producer.readiness(topic) {
            Readiness::Refused(kind) if route.hold != Hold::Metadata || now >= route.retry_at => {
                if route.hold == Hold::Metadata {
                    self.ask_again(topic, kind, producer);
                }
                self.hold(index, Hold::Metadata, kind.into(), producer);
            }
            Readiness::Ready if route.hold == Hold::Metadata => {
                self.routes[index].hold = Hold::None;
                self.routes[index].retry_at = Instant::PAST;
                self.set_obstacle(index, None);
            }
            Readiness::Unknown => producer.ask_for_partitions(topic),
            _ => {}
        }
        if is_review {
            self.review(index, topic, producer);
        }
        #[cfg(feature = "transactions")]
        if is_review && self.routes[index].is_stuck {
            self.step_aside(index, producer);
        }
        let (route, queued) = (self.routes[index], self.store.backlogs[index].queued);
        let is_held = matches!(route.hold, Hold::Metadata | Hold::Refusal) && now < route.retry_at;
        let is_in_the_way = is_review
            && !self.has_transactions()
            && route.is_stuck
            && ((self.is_cramped && queued > 1) || (self.lacked_topics && producer.is_borrowed(topic)));
        // A timeout counts while a record is in the queue.
        if queued > 0 && (is_held || is_in_the_way) && self.is_patient(producer) {
            self.withdraw(index, producer);
        }
    }

    fn ask_again(&mut self, topic: Topic, kind: ErrorKind, producer: &mut Producer) {
        if matches!(kind, ErrorKind::TableFull { .. }) {
            while self.return_idle_topic(producer, Some(topic)) {}
            let waiting = self.store.backlogs.iter().filter(|backlog| !backlog.is_empty());
            producer.forget_idle_partitions(|name| waiting.clone().any(|backlog| *backlog.name == *name));
        }
        producer.ask_about(topic);
    }

    fn review(&mut self, index: usize, topic: Topic, producer: &mut Producer) {
        let trouble = producer.trouble(topic);
        self.routes[index].is_stuck = trouble.is_some();
        if self.routes[index].hold != Hold::None {
            return;
        }
        // A failing link has events of its own, and one that fails for every topic is stored once.
        match trouble.filter(|_| self.store.link_error.is_none()) {
            Some(error) if error.broker().is_some() => _ = self.set_obstacle(index, Some(error.kind())),
            Some(error) => self.announce(index, error, producer),
            None => _ = self.set_obstacle(index, None),
        }
    }

    /// Keeps a topic's records back for a time that doubles with each failure.
    pub(super) fn hold(&mut self, index: usize, hold: Hold, error: Error, producer: &mut Producer) {
        let route = &mut self.routes[index];
        route.hold = hold;
        // The batches that were in flight together are one failure.
        if self.now.instant >= route.retry_at {
            let random = producer.cluster().random();
            route.retry_at = self.now.instant + HOLD_BACKOFF.after_failure(&mut route.failures, random);
        }
        let is_retriable = match error.kind() {
            ErrorKind::Broker(code) => code.is_retriable(),
            kind => kind == ErrorKind::UnknownTopic,
        };
        if !is_retriable || route.failures > QUIET_FAILURES {
            self.announce(index, error, producer);
        }
    }

    #[inline]
    pub(super) fn clear_hold(&mut self, index: usize) {
        if let Some(route) = self.routes.get_mut(index) {
            *route =
                Route { hold: Hold::None, retry_at: Instant::PAST, failures: 0, is_stuck: false, ..*route };
        }
        self.set_obstacle(index, None);
    }

    /// Records what stands in a topic's way, with an event if that is new.
    fn announce(&mut self, index: usize, error: Error, producer: &mut Producer) {
        if self.set_obstacle(index, Some(error.kind())) {
            let status = producer.cluster().status();
            status.raise(Event::Error(error.in_topic(&self.store.backlogs[index].name)));
            status.needs_attention = true;
        }
    }

    /// Returns whether that is a change.
    #[inline]
    fn set_obstacle(&mut self, index: usize, obstacle: Option<ErrorKind>) -> bool {
        let backlog = &mut self.store.backlogs[index];
        let is_new = core::mem::replace(&mut backlog.obstacle, obstacle) != obstacle;
        self.store.has_news |= is_new && backlog.head < backlog.written;
        is_new
    }

    /// The handle of a backlog's topic. If there are more topics than places, they take turns.
    fn topic_for(&mut self, index: usize, producer: &mut Producer, is_review: bool) -> Option<Topic> {
        let route = self.route(index, producer);
        if route.topic.is_some_and(|topic| producer.is_present(topic)) {
            return route.topic;
        }
        route.topic = None;
        if self.now.instant < self.routes[index].retry_at || (self.lacks_topics && !is_review) {
            return None;
        }
        let mut borrowed = producer.borrow_topic(&self.store.backlogs[index].name);
        if borrowed.is_err() && self.return_idle_topic(producer, None) {
            borrowed = producer.borrow_topic(&self.store.backlogs[index].name);
        }
        match borrowed {
            Ok(topic) => {
                let route = &mut self.routes[index];
                route.topic = Some(topic);
                route.fed_bytes = 0;
                route.is_stuck = false;
                // The request that a new topic brings is this retry.
                if route.hold == Hold::Metadata {
                    route.hold = Hold::None;
                }
                return route.topic;
            }
            Err(error) if error.kind() != ErrorKind::InvalidArgument && producer.borrowed_topics() > 0 => {
                self.lacks_topics = true;
            }
            Err(error) => self.hold(index, Hold::Metadata, error, producer),
        }
        None
    }

    /// Gives back the place of one topic that is done or has had its turn. False if there is none.
    fn return_idle_topic(&mut self, producer: &mut Producer, except: Option<Topic>) -> bool {
        let idle =
            self.routes.iter().zip(self.store.backlogs.iter()).enumerate().filter(|(_, (route, backlog))| {
                let is_borrowed =
                    route.topic != except && route.topic.is_some_and(|topic| producer.is_borrowed(topic));
                let is_waiting = route.hold != Hold::None && self.now.instant < route.retry_at;
                is_borrowed
                    && backlog.queued == 0
                    && (backlog.is_empty() || route.has_had_turn() || is_waiting)
            });
        let Some((index, _)) = idle.min_by_key(|(_, (_, backlog))| !backlog.is_empty()) else { return false };
        self.routes[index].topic.take().into_iter().for_each(|topic| producer.return_topic(topic));
        true
    }

    /// Notes why no broker can be reached, for whoever reads the state.
    pub(super) fn watch_link(&mut self, producer: &mut Producer) {
        let cluster = producer.cluster();
        let is_cut_off = cluster.stats().is_offline && self.store.waiting_records > 0;
        let error = is_cut_off.then(|| cluster.obstacle());
        // Attempts may fail in several ways by turns, and each change would cost a sync.
        if error.is_some() != self.store.link_error.is_some() {
            self.store.has_news |= self.store.backlogs.iter().any(|backlog| backlog.head < backlog.written);
        }
        self.store.link_error = error;
    }
}
