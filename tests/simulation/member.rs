//! An application in a consumer group.

use std::collections::{BTreeMap, BTreeSet};

use pollka::core::Consumer;
use pollka::{Batch, Config, ErrorKind, Event, GroupError, RebalanceKind};

use crate::random::Random;

pub type Place = (String, i32);

/// How often each record has been processed, by partition and offset.
#[derive(Default)]
pub struct Ledger {
    pub counts: BTreeMap<Place, Vec<u32>>,
    /// Something happened that is allowed to repeat records: a kill, a loss, a failed commit or a
    /// revoke that gave up waiting.
    pub is_unclean: bool,
}

pub struct Member {
    pub consumer: Consumer,
    /// What the rebalance events have said that it has.
    owned: BTreeSet<Place>,
    /// A batch that another thread is working on, and when it will be done.
    held: Option<(Batch, u64)>,
    commits_by_hand: bool,
    pub is_closing: bool,
    /// In a long handler that calls only the I/O poll.
    pub busy_until_ms: u64,
    pub asleep_until_ms: u64,
}

impl Member {
    pub fn new(config: &Config, topics: &[&str], random: &mut Random) -> Self {
        let commits_by_hand = random.percent(30);
        let mut consumer =
            Consumer::new(&config.clone().auto_commit(!commits_by_hand), random.next()).unwrap();
        consumer.subscribe(topics).unwrap();
        let (owned, held) = Default::default();
        Self {
            consumer,
            owned,
            held,
            commits_by_hand,
            is_closing: false,
            busy_until_ms: 0,
            asleep_until_ms: 0,
        }
    }

    pub fn wakes_at_ms(&self, now_ms: u64) -> Option<u64> {
        let is_polling = !self.is_closing && self.busy_until_ms <= now_ms;
        let deadline = if is_polling { self.consumer.deadline() } else { self.consumer.io_deadline() };
        let deadline_ms = deadline.map(|deadline| deadline.millis_since(Default::default()));
        let own = [
            self.held.as_ref().map(|(_, until_ms)| *until_ms),
            Some(self.busy_until_ms).filter(|&ms| ms > now_ms),
        ];
        own.into_iter().chain([deadline_ms]).flatten().min()
    }

    pub fn work(&mut self, ledger: &mut Ledger, now_ms: u64, random: &mut Random) {
        if let Some((batch, _)) = self.held.take_if(|(_, until_ms)| *until_ms <= now_ms) {
            process(&batch, ledger);
        }
        for _ in 0..random.scale(30) {
            if self.is_closing || self.busy_until_ms > now_ms {
                break;
            }
            self.take_rebalances(ledger);
            match self.consumer.next_batch() {
                Ok(Some(batch)) => {
                    assert!(
                        self.owned.contains(&(batch.topic().into(), batch.partition())),
                        "{batch:?} is not its own"
                    );
                    match self.held.is_none() && !self.commits_by_hand && random.percent(20) {
                        true => self.held = Some((batch, now_ms + random.scale(8_000))),
                        false => process(&batch, ledger),
                    }
                }
                Ok(None) => break,
                Err(error) => log::debug!("poll: {error}"),
            }
            if self.commits_by_hand && random.percent(30) {
                self.consumer.request_commit().unwrap();
            }
        }
        ledger.is_unclean |= self.consumer.take_commit_error().is_some();
        while let Some(event) = self.consumer.next_event() {
            let is_loss = matches!(event, Event::Error(error) if error.kind() == ErrorKind::Group(GroupError::PartitionsLost));
            ledger.is_unclean |= is_loss;
        }
    }

    fn take_rebalances(&mut self, ledger: &mut Ledger) {
        while let Some(rebalance) = self.consumer.next_rebalance() {
            log::debug!("{:?}: {rebalance:?}", self.consumer.member_id());
            let kind = rebalance.kind();
            for (topic, partition) in rebalance.partitions() {
                let place = (topic.into(), partition);
                let is_consistent = if kind == RebalanceKind::Assigned {
                    self.owned.insert(place)
                } else {
                    self.owned.remove(&place)
                };
                // A partition can be lost after its revoke was announced.
                assert!(
                    is_consistent || kind == RebalanceKind::Lost,
                    "{rebalance:?} does not follow from the earlier ones"
                );
            }
            ledger.is_unclean |= kind == RebalanceKind::Lost;
            if kind == RebalanceKind::Revoked && self.commits_by_hand {
                ledger.is_unclean |= self.consumer.request_commit().is_err();
            }
        }
    }

    /// Finishes the work at hand, and commits it.
    pub fn wrap_up(&mut self, ledger: &mut Ledger) {
        self.held.take().into_iter().for_each(|(batch, _)| process(&batch, ledger));
        if self.commits_by_hand {
            ledger.is_unclean |= self.consumer.request_commit().is_err();
        }
    }
}

fn process(batch: &Batch, ledger: &mut Ledger) {
    let counts = ledger.counts.get_mut(&(batch.topic().into(), batch.partition())).unwrap();
    batch.iter().for_each(|record| counts[record.offset as usize] += 1);
}
