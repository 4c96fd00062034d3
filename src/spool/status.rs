//! What a spool holds, as its producer sees it.

use alloc::string::{String, ToString};
use alloc::vec::Vec;

use super::Spool;
use super::backlog::REFUSED;
use crate::error::{Error, ErrorKind};
use crate::producer::Producer;
use crate::time::Now;

/// What a spool holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SpoolStatus {
    /// Records that await their reports, from this run and earlier ones.
    pub waiting_records: u64,
    /// The bytes that they take on disk.
    pub waiting_bytes: u64,
    /// How many of the records accepted last may not be durable yet.
    pub unsynced_records: u64,
    /// The token of the last record of this run that, with all before it, is durable or reported.
    pub durable_token: Option<u64>,
    /// Records that brokers have refused, and that are kept aside.
    pub refused_records: u64,
    /// The bytes that those take on disk.
    pub refused_bytes: u64,
    /// Records ever given up to make room, or discarded while they waited.
    pub dropped_records: u64,
    /// Records ever lost to damaged files.
    pub lost_records: u64,
}

/// What a spool holds for one topic.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SpoolTopic {
    /// The topic's name.
    pub name: String,
    /// Its records that await their reports.
    pub waiting_records: u64,
    /// The bytes that they take on disk.
    pub waiting_bytes: u64,
    /// How long the oldest has waited. It is unknown if the machine has restarted with its clock unset.
    pub oldest_age_ms: Option<u64>,
    /// What keeps them from being stored, if anything is known to.
    pub obstacle: Option<String>,
}

impl Spool {
    pub fn status(&self) -> SpoolStatus {
        let (store, refused) = (&self.store, &self.store.backlogs[REFUSED]);
        let unsynced = store.topics().map(|index| {
            let backlog = &store.backlogs[index];
            store.progress.count_left(index, backlog.head.max(backlog.durable)..backlog.tail)
        });
        let unsynced_records = if store.format1.is_some() { 0 } else { unsynced.sum() };
        let waiting_bytes: u64 = store.topics().map(|index| store.backlogs[index].waiting_bytes()).sum();
        SpoolStatus {
            waiting_records: self.waiting_records(),
            waiting_bytes: waiting_bytes + store.format1.as_ref().map_or(0, |old| old.waiting_bytes()),
            unsynced_records,
            durable_token: if unsynced_records == 0 { self.last_token } else { self.durable_token },
            refused_records: refused.tail - refused.head,
            refused_bytes: refused.waiting_bytes(),
            dropped_records: store.dropped_records,
            lost_records: store.lost_records,
        }
    }

    pub fn waiting_records(&self) -> u64 {
        self.store.waiting_records + self.store.format1.as_ref().map_or(0, |old| old.waiting_records())
    }

    fn waiting(&self) -> impl Iterator<Item = usize> {
        self.store.topics().filter(|&index| !self.store.backlogs[index].is_empty())
    }

    pub fn oldest_age_ms(&self, now: Now) -> Option<u64> {
        self.waiting().filter_map(|index| self.store.oldest(index).age_ms(now)).max()
    }

    /// What the topics that wait are waiting for, or one of them.
    pub fn obstacle(&self, producer: &Producer) -> Option<Error> {
        let held = self.waiting().find_map(|index| {
            let backlog = &self.store.backlogs[index];
            Some(Error::from(backlog.obstacle?).in_topic(&backlog.name))
        });
        let queued = producer.obstacle();
        let unqueued = || Some(producer.obstacle_to(self.routes.get(self.waiting().next()?)?.topic?));
        // The queue's error has more to say, such as the broker.
        let is_telling = |error: &Error| {
            error.kind() == ErrorKind::SendingPaused
                || held.as_ref().is_none_or(|held| held.kind() == error.kind())
        };
        #[cfg(feature = "transactions")]
        let queued = self.transactions.as_ref().and_then(|own| own.error.clone()).or(queued);
        queued.filter(is_telling).or(held).or_else(unqueued).or_else(|| {
            (self.waiting_records() > 0)
                .then(|| self.store.link_error.clone().unwrap_or(ErrorKind::NoAnswer.into()))
        })
    }

    pub fn topics(&self, now: Now) -> Vec<SpoolTopic> {
        let describe = |index: usize| {
            let backlog = &self.store.backlogs[index];
            let own = backlog.obstacle.map(|kind| kind.to_string());
            SpoolTopic {
                name: backlog.name.to_string(),
                waiting_records: self.store.waiting_in(index),
                waiting_bytes: backlog.waiting_bytes(),
                oldest_age_ms: self.store.oldest(index).age_ms(now),
                obstacle: own.or_else(|| self.store.link_error.as_ref().map(Error::to_string)),
            }
        };
        let mut topics: Vec<_> = self.waiting().map(describe).collect();
        topics.sort_by(|a, b| a.name.cmp(&b.name));
        topics
    }
}
