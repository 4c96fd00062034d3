//! Group membership. Each rebalance goes through the application's poll, and nothing more is delivered
//! or given back to the group until that has dealt with it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use pollka::{Offset, RebalanceKind};

use super::{Consuming, Key};
use crate::code::Code;
use crate::conf::Conf;
use crate::event::{Kind, Notice};
use crate::handle::Context;
use crate::partitions::{ANY_PARTITION, OFFSET_INVALID};
use crate::queue::CONSUMER;

pub(super) struct Membership {
    pub subscription: Vec<String>,
    /// Whether the group decides the assignment: from subscribing until it has been left.
    pub is_member: bool,
    pub is_cooperative: bool,
    /// The rebalance that the application has yet to finish with.
    pending: Option<(RebalanceKind, BTreeSet<Key>)>,
    /// Until its first assignment or this time, commits wait, and so do the offsets that the application assigns.
    pub joining_until: Option<Instant>,
    pub first_offsets: BTreeMap<Key, Offset>,
    /// Whether the application may have something to commit before it gives a partition up.
    commits_by_hand: bool,
    pub has_polled: bool,
    polled_at: Instant,
    max_poll_interval: Duration,
    /// It has left because the application stopped polling, and joins again when that goes on.
    is_expelled: bool,
}

impl Membership {
    pub fn new(conf: &Conf) -> Self {
        let is = |name, word: &str| conf.read::<String>(name).eq_ignore_ascii_case(word);
        Self {
            subscription: Vec::new(),
            is_member: false,
            is_cooperative: is("partition.assignment.strategy", "cooperative-sticky")
                || is("group.protocol", "consumer"),
            pending: None,
            joining_until: None,
            first_offsets: BTreeMap::new(),
            commits_by_hand: !(conf.read("enable.auto.commit") && conf.read("enable.auto.offset.store")),
            has_polled: false,
            polled_at: Instant::now(),
            max_poll_interval: Duration::from_millis(conf.read("max.poll.interval.ms")),
            is_expelled: false,
        }
    }

    pub fn is_rebalancing(&self) -> bool {
        self.pending.is_some()
    }

    pub fn is_lost(&self) -> bool {
        matches!(self.pending, Some((RebalanceKind::Lost, _)))
    }

    /// Whether it is on its way out of the group, and needs nothing more of the application for that.
    pub fn is_leaving(&self) -> bool {
        self.is_member && self.subscription.is_empty() && self.pending.is_none()
    }

    pub fn is_offered(&self, key: Key) -> bool {
        matches!(&self.pending, Some((RebalanceKind::Assigned, keys)) if keys.contains(&key))
    }
}

impl Consuming {
    /// Whether the subscription no longer has a topic that may still be assigned.
    pub(super) fn has_dropped(&self, topic: &str) -> bool {
        self.membership.is_member && !self.client.is_subscribed_to(topic)
    }

    /// Starts the last commits of what was assigned by hand.
    pub(super) fn prepare_to_subscribe(&mut self, cx: &mut Context) {
        if !self.membership.is_member {
            self.stop(cx, &self.assigned());
        }
    }

    pub(super) fn subscribe(&mut self, cx: &mut Context, topics: Vec<String>) -> Result<(), Code> {
        if !self.membership.is_member {
            self.abandon_commits(cx);
        }
        // As in librdkafka, an illegal name is an error of its own topic, and holds up no other.
        let refusal = |name: &str| {
            pollka::check_topic_name(name).err().filter(|_| !name.is_empty() && !name.starts_with('^'))
        };
        let legal = Vec::from_iter(topics.iter().filter(|name| refusal(name).is_none()).cloned());
        if legal.is_empty() && !topics.is_empty() {
            self.unsubscribe(cx)?;
        } else {
            self.client.subscribe(&legal)?;
        }
        for (name, error) in topics.iter().filter_map(|name| Some((name, refusal(name)?))) {
            let key = (cx.topics.id_of(cx.handle, name), ANY_PARTITION);
            cx.post_error(CONSUMER, Some(key), OFFSET_INVALID, Code::TOPIC_EXCEPTION, error);
        }
        if legal.is_empty() {
            return Ok(());
        }
        let membership = &mut self.membership;
        if !membership.is_member {
            membership.joining_until = Some(Instant::now() + self.commits.timeout);
            membership.first_offsets.clear();
        }
        (membership.subscription, membership.is_member, membership.has_polled) = (legal, true, true);
        self.follow_subscription(cx);
        Ok(())
    }

    pub(super) fn unsubscribe(&mut self, cx: &mut Context) -> Result<(), Code> {
        self.membership.subscription.clear();
        self.membership.joining_until = None;
        self.client.unsubscribe()?;
        self.follow_subscription(cx);
        Ok(())
    }

    /// The revoke takes a while to come, and the next poll must not find a topic that has been dropped.
    fn follow_subscription(&mut self, cx: &mut Context) {
        let assigned = self.assigned();
        let dropped = assigned.iter().filter(|key| self.has_dropped(cx.topics.name(key.0)));
        self.take_back_messages(cx, &dropped.copied().collect());
        assigned.into_iter().for_each(|key| self.change(cx, key, |_| {}));
    }

    /// Announces the client's next rebalance. False while the application has one to deal with.
    pub(super) fn pass_on_rebalance(&mut self, cx: &mut Context) -> bool {
        if !self.membership.is_member {
            return true;
        }
        if self.membership.is_expelled {
            while self.client.next_rebalance().is_some() {}
            _ = self.client.finish_rebalance();
        }
        if self.membership.pending.is_some() {
            return false;
        }
        if let Some(change) = self.client.next_rebalance() {
            let keys = change
                .partitions()
                .map(|(name, number)| (cx.topics.id_of(cx.handle, name), number))
                .collect();
            let kind = change.kind();
            self.end_joining(cx, &keys);
            let is_due_to_poll = cx.handle.conf.wants(Kind::Rebalance)
                || (kind != RebalanceKind::Assigned && self.membership.commits_by_hand);
            match is_due_to_poll {
                true => self.announce(cx, kind, keys),
                false => self.rebalance_unseen(cx, kind, keys),
            }
            return false;
        }
        if let Err(error) = self.client.finish_rebalance() {
            self.handle_error(cx, &error);
        }
        if self.client.is_settled() && self.membership.subscription.is_empty() {
            (self.membership.is_member, self.membership.is_expelled) = (false, false);
        } else if self.membership.is_expelled && self.client.assignment().next().is_none() {
            self.membership.is_expelled = self.client.subscribe(&self.membership.subscription).is_err();
            cx.needs_turn = true;
        }
        !self.membership.is_expelled
    }

    /// Applies what the application has committed or assigned since it subscribed.
    fn end_joining(&mut self, cx: &mut Context, keys: &BTreeSet<Key>) {
        let was_joining = self.membership.joining_until.take().is_some();
        for element in self.commits.waiting_offsets().filter(|_| was_joining) {
            _ = self.client.seek(&element.topic(), element.partition, Offset::At(element.offset));
        }
        for (key, offset) in self.membership.first_offsets.extract_if(.., |key, _| keys.contains(key)) {
            _ = self.client.seek(cx.topics.name(key.0), key.1, offset);
        }
        if was_joining {
            self.membership.first_offsets.clear();
            self.hand_over_commits(cx);
        }
    }

    /// A program that has no part in a rebalance may be busy, and the group does not wait for its poll.
    fn rebalance_unseen(&mut self, cx: &mut Context, kind: RebalanceKind, keys: BTreeSet<Key>) {
        self.membership.pending = Some((kind, keys.clone()));
        if kind == RebalanceKind::Assigned {
            keys.into_iter().for_each(|key| _ = self.assign_one(cx, key, Offset::Committed));
        }
        self.end_rebalance(cx);
        (self.has_more, cx.has_news, cx.needs_turn) = (true, true, true);
    }

    fn announce(&mut self, cx: &mut Context, kind: RebalanceKind, keys: BTreeSet<Key>) {
        self.take_back_messages(cx, &keys);
        let code =
            if kind == RebalanceKind::Assigned { Code::ASSIGN_PARTITIONS } else { Code::REVOKE_PARTITIONS };
        let mut listed: Vec<_> =
            keys.iter().map(|&(topic, number)| (cx.topics.name(topic), number, OFFSET_INVALID)).collect();
        listed.sort_unstable();
        let partitions = Some(listed.into_iter().collect());
        cx.queues.post(CONSUMER, Notice { partitions, ..Notice::new(Kind::Rebalance, code, "") });
        (self.membership.pending, cx.has_news, cx.needs_turn) = (Some((kind, keys)), true, true);
    }

    /// The application has dealt with the rebalance that it took, if there is one.
    pub fn end_rebalance(&mut self, cx: &mut Context) {
        if cx.queues.get(CONSUMER).is_some_and(|queue| queue.has(Kind::Rebalance)) {
            return;
        }
        match self.membership.pending.clone() {
            Some((RebalanceKind::Assigned, keys)) => {
                let untaken = keys.iter().filter(|key| !self.partitions.contains_key(key));
                untaken.for_each(|&(topic, number)| _ = self.client.pause(cx.topics.name(topic), number));
            }
            Some((_, keys)) => {
                self.stop(cx, &keys);
                self.hand_over_commits(cx);
            }
            None => {}
        }
        self.membership.pending = None;
    }

    /// Ends a subscription's last rebalance with no poll, if the application would not hear of it anyway.
    /// Left for later, it would take away what the application is about to assign.
    pub(super) fn skip_last_rebalance(&mut self, cx: &mut Context) {
        if self.membership.subscription.is_empty()
            && !cx.handle.conf.wants(Kind::Rebalance)
            && cx.queues.get(CONSUMER).is_some_and(|queue| queue.withdraw(Kind::Rebalance))
        {
            self.end_rebalance(cx);
            (self.has_more, cx.needs_turn) = (true, true);
        }
    }

    /// Heartbeats go on in the background, so a program that has hung would keep its partitions for ever.
    pub(super) fn check_polling(&mut self, cx: &mut Context, now: Instant, is_awaited: bool) {
        let membership = &mut self.membership;
        if std::mem::take(&mut membership.has_polled) || is_awaited || !cx.handle.has_io_thread {
            membership.polled_at = now;
        }
        let limit = membership.max_poll_interval;
        if membership.subscription.is_empty() || membership.is_expelled || now - membership.polled_at <= limit
        {
            return;
        }
        // A rebalance that is in the application's hands is left to the coordinator's own limit.
        if membership.pending.is_some()
            && !cx.queues.get(CONSUMER).is_some_and(|queue| queue.withdraw(Kind::Rebalance))
        {
            return;
        }
        membership.is_expelled = self.client.unsubscribe().is_ok();
        let reason = format!(
            "the program has not polled for max.poll.interval.ms ({limit:?}), so it has left its group"
        );
        cx.log(libc::LOG_WARNING, c"MAXPOLL", &reason);
        cx.post_error(CONSUMER, None, OFFSET_INVALID, Code::MAX_POLL_EXCEEDED, reason);
        self.announce(cx, RebalanceKind::Lost, self.assigned());
    }
}
