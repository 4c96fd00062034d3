//! A pollka member that remembers what it was told.

use std::collections::BTreeSet;

use pollka::{Consumer, RebalanceKind};

use crate::setup::{TIMEOUT_MS, config, until};
use crate::support::{Group, Properties};

pub struct Member {
    pub consumer: Consumer,
    pub events: Vec<(RebalanceKind, Vec<i32>)>,
    /// Partitions and offsets.
    pub read: Vec<(i32, i64)>,
    pub commits_on_revoke: bool,
}

impl Member {
    pub fn join(group: &Group<'_>, settings: &[Properties]) -> Self {
        let mut consumer = Consumer::new(config(group, settings)).unwrap();
        consumer.subscribe(&[group.topic.name()]).unwrap();
        Self { consumer, events: Vec::new(), read: Vec::new(), commits_on_revoke: false }
    }

    /// Takes whatever has arrived.
    pub fn poll(&mut self) -> &mut Self {
        loop {
            let batch = self.consumer.poll_with(10, |consumer, change| {
                self.events.push((change.kind(), change.partitions().map(|(_, index)| index).collect()));
                if self.commits_on_revoke && change.kind() == RebalanceKind::Revoked {
                    consumer.request_commit().unwrap();
                }
            });
            let Some(batch) = batch.unwrap() else { return self };
            self.read.extend(batch.iter().map(|record| (batch.partition(), record.offset)));
        }
    }

    #[track_caller]
    pub fn read_until(&mut self, total: usize) {
        until("the records are read", || self.poll().read.len() >= total);
    }

    /// Polls until `poll` fails.
    #[track_caller]
    pub fn next_error(&mut self) -> pollka::Error {
        let mut error = None;
        until("an error comes", || {
            error = self.consumer.poll(10).err();
            error.is_some()
        });
        error.unwrap()
    }

    /// Polls both until each has `count` partitions.
    #[track_caller]
    pub fn share_with(&mut self, other: &mut Self, count: usize) {
        until("the partitions are shared", || {
            [self.poll().owned().len(), other.poll().owned().len()] == [count; 2]
        });
        assert!(self.owned().is_disjoint(&other.owned()));
    }

    pub fn owned(&self) -> BTreeSet<i32> {
        self.consumer.assignment().map(|(_, partition)| partition).collect()
    }

    pub fn has_seen(&self, kind: RebalanceKind) -> bool {
        self.events.iter().any(|event| event.0 == kind)
    }

    pub fn close(self) {
        self.consumer.close(TIMEOUT_MS).unwrap();
    }
}
