//! An application in a consumer group.

use std::collections::{BTreeMap, BTreeSet};

use pollka::core::Consumer;
use pollka::{Batch, Config, ErrorKind, Event, GroupError, Offset, RebalanceKind};

use crate::random::Random;

pub const SLOWEST_RECORD_MS: u64 = 100;
pub const RECORD_MS: [u64; 4] = [0, 0, 10, SLOWEST_RECORD_MS];

pub type Place = (String, i32);

/// How often each record has been processed, by partition and offset.
#[derive(Default)]
pub struct Ledger {
    pub counts: BTreeMap<Place, Vec<u32>>,
    /// Something happened that is allowed to repeat records: a kill, a loss, a failed commit, a
    /// failed handler or a revoke that gave up waiting.
    pub is_unclean: bool,
}

/// A batch that another thread is working on.
struct Held {
    batch: Batch,
    done_at_ms: u64,
    has_outlived_poll: bool,
}

pub struct Member {
    pub consumer: Consumer,
    /// What the rebalance events have said that it has.
    owned: BTreeSet<Place>,
    held: Option<Held>,
    /// Where it has been told that a batch was left unfinished, and when it will seek there.
    gaps: BTreeMap<Place, (i64, u64)>,
    /// What the handler takes for each record, with no I/O.
    pub record_ms: u64,
    /// When the handler is done with the records at hand.
    pub handling_until_ms: u64,
    /// Whether the other thread sometimes gives up part of the way through.
    pub is_failing: bool,
    has_failed: bool,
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
        Self {
            consumer,
            owned: BTreeSet::new(),
            held: None,
            gaps: BTreeMap::new(),
            record_ms: random.pick(&RECORD_MS),
            handling_until_ms: 0,
            is_failing: false,
            has_failed: false,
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
            self.held.as_ref().map(|held| held.done_at_ms),
            self.gaps.values().map(|&(_, seek_at_ms)| seek_at_ms).min().filter(|_| is_polling),
            Some(self.busy_until_ms).filter(|&ms| ms > now_ms),
        ];
        own.into_iter().chain([deadline_ms]).flatten().min()
    }

    pub fn work(&mut self, ledger: &mut Ledger, now_ms: u64, random: &mut Random) {
        if let Some(Held { batch, has_outlived_poll, .. }) =
            self.held.take_if(|held| held.done_at_ms <= now_ms)
        {
            // There is only one real thread here, so only a poll shows the consumer that the batch was away.
            if has_outlived_poll && self.is_failing && random.percent(30) {
                fail(&batch, random.below(batch.len()), ledger);
                self.has_failed = true;
            } else {
                process(&batch, ledger);
            }
        }
        self.handling_until_ms = now_ms;
        for _ in 0..random.scale(30) {
            if self.is_closing || self.busy_until_ms > now_ms {
                break;
            }
            self.take_rebalances(ledger);
            self.seek_to_gaps(now_ms);
            self.held.iter_mut().for_each(|held| held.has_outlived_poll = true);
            match self.consumer.next_batch() {
                Ok(Some(batch)) => {
                    assert!(
                        self.owned.contains(&(batch.topic().into(), batch.partition())),
                        "{batch:?} is not its own"
                    );
                    if self.held.is_none() && !self.commits_by_hand && random.percent(20) {
                        let done_at_ms = now_ms + random.scale(8_000);
                        self.held = Some(Held { batch, done_at_ms, has_outlived_poll: false });
                    } else {
                        process(&batch, ledger);
                        self.handling_until_ms += batch.len() as u64 * self.record_ms;
                    }
                }
                Ok(None) => break,
                Err(error) if error.kind() == ErrorKind::Group(GroupError::UnfinishedBatch) => {
                    assert!(self.has_failed, "no handler has failed: {error}");
                    let place = (error.topic().unwrap().into(), error.partition().unwrap());
                    if self.owned.contains(&place) {
                        self.gaps.insert(place, (error.offset().unwrap(), now_ms + random.scale(20_000)));
                    }
                }
                Err(error) => log::debug!("poll: {error}"),
            }
            if self.commits_by_hand && (random.percent(30) || self.handling_until_ms > now_ms) {
                self.consumer.request_commit().unwrap();
            }
        }
        ledger.is_unclean |= self.consumer.take_commit_error().is_some();
        while let Some(event) = self.consumer.next_event() {
            let is_loss = matches!(event, Event::Error(error) if error.kind() == ErrorKind::Group(GroupError::PartitionsLost));
            ledger.is_unclean |= is_loss;
        }
    }

    fn seek_to_gaps(&mut self, now_ms: u64) {
        for ((topic, partition), (offset, _)) in self.gaps.extract_if(.., |_, (_, due_ms)| *due_ms <= now_ms)
        {
            self.consumer.seek(&topic, partition, Offset::At(offset)).unwrap();
        }
    }

    fn take_rebalances(&mut self, ledger: &mut Ledger) {
        while let Some(rebalance) = self.consumer.next_rebalance() {
            log::debug!("{:?}: {rebalance:?}", self.consumer.member_id());
            let kind = rebalance.kind();
            for (topic, partition) in rebalance.partitions() {
                let place = (topic.into(), partition);
                self.gaps.remove(&place);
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
        self.held.take().into_iter().for_each(|held| process(&held.batch, ledger));
        if self.commits_by_hand {
            ledger.is_unclean |= self.consumer.request_commit().is_err();
        }
    }
}

fn process(batch: &Batch, ledger: &mut Ledger) {
    let counts = ledger.counts.get_mut(&(batch.topic().into(), batch.partition())).unwrap();
    batch.iter().for_each(|record| counts[record.offset as usize] += 1);
}

/// Processes `count` records, and gives up on the next. Those behind it will come again.
fn fail(batch: &Batch, count: usize, ledger: &mut Ledger) {
    log::debug!("the handler fails after {count} records of {batch:?}");
    let counts = ledger.counts.get_mut(&(batch.topic().into(), batch.partition())).unwrap();
    let mut records = batch.iter();
    records.by_ref().take(count).for_each(|record| counts[record.offset as usize] += 1);
    records.next();
    ledger.is_unclean = true;
}
