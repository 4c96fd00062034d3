//! A transactional id as its coordinator keeps it, under both versions of KIP-890.

use std::collections::BTreeSet;
use std::string::String;

use super::Cluster;
use crate::error::ErrorCode;

/// Kafka's default `transaction.max.timeout.ms`.
const MAX_TIMEOUT_MS: i32 = 900_000;
/// No producer is given a later epoch, so that one is left to fence it with.
const LAST_EPOCH: i16 = i16::MAX - 1;
const DEFAULT_MARKER_DELAY_MS: u32 = 2;

/// A producer id and one of its epochs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct ProducerEpoch {
    pub id: i64,
    pub epoch: i16,
}

impl ProducerEpoch {
    pub const NONE: Self = Self { id: -1, epoch: -1 };
}

/// Something that a transaction writes to, and that gets a marker at its end.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Participant {
    Partition(String, i32),
    Group(String),
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Empty,
    Ongoing {
        expires_ms: u64,
    },
    /// PrepareCommit or PrepareAbort: the outcome is decided, and the markers are yet to be written.
    Prepare {
        is_commit: bool,
        markers_ms: u64,
        /// What the markers carry. It is not the current one if the epochs have run out.
        producer: ProducerEpoch,
    },
    Complete {
        is_commit: bool,
    },
}

/// A simulated transactional id, and its latest transaction.
#[derive(Debug, Default)]
pub struct Transaction {
    /// How many brokers on from the first its coordinator is.
    moves: i32,
    /// `None` before the first InitProducerId.
    producer: Option<ProducerEpoch>,
    /// The epoch before the last bump, if a request that carries it is to be taken for a retry (KIP-360).
    previous: Option<ProducerEpoch>,
    timeout_ms: u64,
    state: State,
    participants: BTreeSet<Participant>,
    commits: u64,
    aborts: u64,
}

impl Transaction {
    /// The producer id and epoch that may use it, once a producer has asked for them.
    pub fn producer(&self) -> Option<(i64, i16)> {
        self.producer.map(|producer| (producer.id, producer.epoch))
    }

    /// Whether a transaction has begun whose markers have not been written.
    pub fn is_open(&self) -> bool {
        matches!(self.state, State::Ongoing { .. } | State::Prepare { .. })
    }

    /// How many transactions the coordinator has decided to commit.
    pub fn commits(&self) -> u64 {
        self.commits
    }

    /// How many it has decided to abort, whether or not the producer asked.
    pub fn aborts(&self) -> u64 {
        self.aborts
    }

    /// Gives the id to the next broker.
    pub fn move_coordinator(&mut self) {
        self.moves += 1;
    }

    pub(super) fn deadline_ms(&self) -> Option<u64> {
        match self.state {
            State::Ongoing { expires_ms } => Some(expires_ms),
            State::Prepare { markers_ms, .. } => Some(markers_ms),
            State::Empty | State::Complete { .. } => None,
        }
    }

    /// Checks that `sender` may write now.
    fn check_writer(&self, sender: ProducerEpoch) -> Result<(), ErrorCode> {
        match self.producer {
            Some(current) if current.id != sender.id => Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING),
            None => Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING),
            _ if matches!(self.state, State::Prepare { .. }) => Err(ErrorCode::CONCURRENT_TRANSACTIONS),
            Some(current) if current.epoch != sender.epoch => Err(ErrorCode::PRODUCER_FENCED),
            Some(_) => Ok(()),
        }
    }

    /// Adds to the transaction, which begins if none is open.
    pub(super) fn add(
        &mut self,
        sender: ProducerEpoch,
        participants: impl IntoIterator<Item = Participant>,
        now_ms: u64,
    ) -> Result<(), ErrorCode> {
        self.check_writer(sender)?;
        if !self.is_open() {
            self.state = State::Ongoing { expires_ms: now_ms + self.timeout_ms };
        }
        self.participants.extend(participants);
        Ok(())
    }
}

/// What a write does about a partition or group that may not be in the transaction yet.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Enlist {
    /// Version 1: the producer must have added it. If it has not, the write gets this error.
    Verify(ErrorCode),
    /// Version 2: the broker adds it.
    Add,
}

impl Cluster {
    /// A transactional id, which is created if it is new.
    pub fn transaction(&mut self, id: &str) -> &mut Transaction {
        self.transactions.entry(id.into()).or_default()
    }

    /// The broker that coordinates a transactional id, running or not.
    pub fn transaction_coordinator(&mut self, id: &str) -> i32 {
        1 + self.transaction(id).moves % self.brokers.len() as i32
    }

    /// A transactional id, if `broker` coordinates it.
    pub(super) fn transaction_at(&mut self, broker: i32, id: &str) -> Result<&mut Transaction, ErrorCode> {
        if id.is_empty() {
            return Err(ErrorCode::INVALID_REQUEST);
        }
        if self.transaction_coordinator(id) != broker {
            return Err(ErrorCode::NOT_COORDINATOR);
        }
        Ok(self.transaction(id))
    }

    pub(super) fn new_producer(&mut self) -> ProducerEpoch {
        self.next_producer_id += 1;
        ProducerEpoch { id: self.next_producer_id - 1, epoch: self.next_producer_epoch }
    }

    /// InitProducerId. A producer that gives the epoch it `held` gets the next only if nobody else has had one.
    pub(super) fn init_transactions(
        &mut self,
        id: &str,
        held: Option<ProducerEpoch>,
        timeout_ms: i32,
    ) -> Result<ProducerEpoch, ErrorCode> {
        if !(1..=MAX_TIMEOUT_MS).contains(&timeout_ms) {
            return Err(ErrorCode::INVALID_TRANSACTION_TIMEOUT);
        }
        let Transaction { producer, previous, state, .. } = *self.transaction(id);
        let is_retry = held.is_some() && held == previous;
        let is_foreign = held.zip(producer).is_some_and(|(held, current)| held.id != current.id);
        let next = match (state, producer) {
            (State::Prepare { .. }, _) => return Err(ErrorCode::CONCURRENT_TRANSACTIONS),
            _ if is_foreign && !is_retry => return Err(ErrorCode::PRODUCER_FENCED),
            // Kafka does this before it looks at the epoch, so even a zombie ends its successor's transaction.
            (State::Ongoing { .. }, _) => {
                self.fence(id);
                return Err(ErrorCode::CONCURRENT_TRANSACTIONS);
            }
            (_, Some(current)) if is_retry && current.epoch <= LAST_EPOCH => current,
            (_, Some(current)) if held.is_some_and(|held| held != current) => {
                return Err(ErrorCode::PRODUCER_FENCED);
            }
            (_, Some(current)) if current.epoch < LAST_EPOCH => {
                ProducerEpoch { epoch: current.epoch + 1, ..current }
            }
            (_, Some(_)) => ProducerEpoch { epoch: 0, ..self.new_producer() },
            (_, None) => {
                let first = self.new_producer();
                ProducerEpoch { epoch: first.epoch.min(LAST_EPOCH), ..first }
            }
        };
        log::debug!("mock: transactional id {id} goes to {next:?}");
        let transaction = self.transaction(id);
        transaction.producer = Some(next);
        transaction.previous = held;
        transaction.timeout_ms = timeout_ms as u64;
        transaction.state = State::Empty;
        Ok(next)
    }

    /// What a partition's leader or a group's coordinator asks of the transaction's coordinator before a write.
    pub(super) fn enlist(
        &mut self,
        id: &str,
        sender: ProducerEpoch,
        participant: Participant,
        enlist: Enlist,
    ) -> Result<(), ErrorCode> {
        let coordinator = self.transaction_coordinator(id);
        if !self.is_running(coordinator) {
            return Err(ErrorCode::COORDINATOR_NOT_AVAILABLE);
        }
        let now_ms = self.now_ms;
        let transaction = self.transaction(id);
        let result = match enlist {
            Enlist::Add => transaction.add(sender, [participant], now_ms),
            Enlist::Verify(_) if transaction.participants.contains(&participant) => {
                transaction.check_writer(sender)
            }
            Enlist::Verify(code) => transaction.check_writer(sender).and(Err(code)),
        };
        match result {
            Err(ErrorCode::PRODUCER_FENCED) => Err(ErrorCode::INVALID_PRODUCER_EPOCH),
            other => other,
        }
    }

    /// EndTxn up to version 4. Nothing in it says which of an epoch's transactions it means (KAFKA-17754).
    pub(super) fn end_in_same_epoch(
        &mut self,
        id: &str,
        sender: ProducerEpoch,
        is_commit: bool,
    ) -> Result<ProducerEpoch, ErrorCode> {
        let transaction = self.transaction(id);
        if transaction.producer.is_some_and(|current| current.id == sender.id && current != sender) {
            return Err(ErrorCode::PRODUCER_FENCED);
        }
        transaction.check_writer(sender)?;
        match transaction.state {
            State::Ongoing { .. } => self.decide(id, is_commit, sender),
            state if state == (State::Complete { is_commit }) => {}
            _ => return Err(ErrorCode::INVALID_TXN_STATE),
        }
        Ok(sender)
    }

    /// EndTxn from version 5, which gives each transaction an epoch of its own. Returns the next one.
    pub(super) fn end_with_new_epoch(
        &mut self,
        id: &str,
        sender: ProducerEpoch,
        is_commit: bool,
    ) -> Result<ProducerEpoch, ErrorCode> {
        let transaction = self.transaction(id);
        let current = transaction.producer.ok_or(ErrorCode::INVALID_PRODUCER_ID_MAPPING)?;
        let follows = current.id == sender.id && current.epoch.checked_sub(1) == Some(sender.epoch);
        match transaction.state {
            State::Prepare { producer, .. } if producer.id == sender.id => {
                return Err(ErrorCode::CONCURRENT_TRANSACTIONS);
            }
            State::Complete { is_commit: was_commit } if follows || transaction.previous == Some(sender) => {
                return if was_commit == is_commit { Ok(current) } else { Err(ErrorCode::INVALID_TXN_STATE) };
            }
            _ => transaction.check_writer(sender)?,
        }
        // An abort needs no open transaction, since the producer cannot know whether a failed write began one.
        if is_commit && !transaction.is_open() {
            return Err(ErrorCode::INVALID_TXN_STATE);
        }
        Ok(self.decide_and_bump(id, is_commit, sender))
    }

    /// Aborts the open transaction under a new epoch, so that its producer cannot go on with it.
    fn fence(&mut self, id: &str) {
        let Some(current) = self.transaction(id).producer else { return };
        log::debug!("mock: {current:?} of {id} is fenced");
        if self.has_new_transactions() {
            self.decide_and_bump(id, false, current);
            return;
        }
        let next = ProducerEpoch { epoch: current.epoch.saturating_add(1), ..current };
        self.decide(id, false, next);
        let transaction = self.transaction(id);
        transaction.producer = Some(next);
        transaction.previous = None;
    }

    fn decide_and_bump(&mut self, id: &str, is_commit: bool, current: ProducerEpoch) -> ProducerEpoch {
        let mut next = ProducerEpoch { epoch: current.epoch.saturating_add(1), ..current };
        self.decide(id, is_commit, next);
        if next.epoch > LAST_EPOCH {
            next = ProducerEpoch { epoch: 0, ..self.new_producer() };
        }
        let transaction = self.transaction(id);
        transaction.producer = Some(next);
        transaction.previous = Some(current);
        next
    }

    fn decide(&mut self, id: &str, is_commit: bool, producer: ProducerEpoch) {
        log::debug!("mock: the transaction of {id} {}", if is_commit { "commits" } else { "aborts" });
        let delay_ms = self.options.marker_delay_ms.unwrap_or(DEFAULT_MARKER_DELAY_MS);
        let markers_ms = self.now_ms + u64::from(delay_ms);
        let transaction = self.transaction(id);
        transaction.state = State::Prepare { is_commit, markers_ms, producer };
        transaction.commits += u64::from(is_commit);
        transaction.aborts += u64::from(!is_commit);
    }

    /// Aborts the transactions that have timed out, and writes the markers that are due.
    pub(super) fn advance_transactions(&mut self) {
        let now_ms = self.now_ms;
        let is_due = |transaction: &Transaction| transaction.deadline_ms().is_some_and(|ms| ms <= now_ms);
        while let Some((id, transaction)) = self.transactions.iter_mut().find(|(_, found)| is_due(found)) {
            let State::Prepare { is_commit, producer, .. } = transaction.state else {
                let id = id.clone();
                self.fence(&id);
                continue;
            };
            transaction.state = State::Complete { is_commit };
            for participant in std::mem::take(&mut transaction.participants) {
                self.write_marker(&participant, producer, is_commit);
            }
        }
    }

    fn write_marker(&mut self, participant: &Participant, producer: ProducerEpoch, is_commit: bool) {
        match participant {
            Participant::Group(id) => self.group(id).end_transaction(producer.id, is_commit),
            Participant::Partition(topic, index) => {
                // The topic may have been deleted meanwhile.
                if self.find_partition(topic, *index).is_ok() {
                    self.partition(topic, *index).append_marker(producer, is_commit);
                }
            }
        }
    }
}
