//! A program that consumes, transforms and produces in transactions, as the `exactly_once` example does.

use pollka::core::{Consumer, Producer};
use pollka::{Batch, Compression, Config, Error, ErrorKind, ProduceError, Record, Topic, TransactionError};

use super::ledger::{Claim, Ledger, Origin};
use super::{COPIES, IDS, INPUT, RESULTS};
use crate::stage::Stage;

/// Few enough to be sent one at a time within the shortest timeout, or a backlog would never be committed.
const MAX_TRANSACTION_RECORDS: usize = 30;

#[derive(Debug, Clone, Copy, PartialEq)]
enum State {
    Initializing {
        since_ms: u64,
    },
    Idle,
    Open {
        attempt: usize,
        until_ms: u64,
    },
    Committing {
        attempt: usize,
    },
    Aborting,
    /// It has had a fatal error.
    Stopped,
}

pub struct Processor {
    /// Which of the transactional ids it uses.
    pub id: usize,
    pub asleep_until_ms: u64,
    /// Whether it sometimes aborts a transaction that could have been committed.
    pub is_fickle: bool,
    producer: Producer,
    consumer: Consumer,
    /// The producer's number on the network, and the consumer's.
    clients: [usize; 2],
    outputs: [Topic; 2],
    state: State,
    /// When its last takeover ended.
    owner_since_ms: Option<u64>,
    /// The batch at hand, and how many records it has produced from it. Each input makes two.
    batch: Option<(Batch, usize)>,
    transaction_ms: u64,
    padding_bytes: usize,
}

/// For each transactional id, when the latest takeover that is known to have succeeded began.
pub type Takeovers = [u64; IDS.len()];

impl Processor {
    pub fn new(id: usize, config: &Config, stage: &mut Stage) -> Self {
        let random = &mut stage.random;
        let config = config
            .clone()
            .transactional_id(IDS[id])
            .transaction_timeout_ms(random.pick(&[8_000, 60_000]))
            .compression(random.pick(&[Compression::None, Compression::None, Compression::Lz4]))
            .linger_ms(random.pick(&[0, 5, 200]))
            .batch_bytes(random.pick(&[200, 16_000]))
            .max_in_flight(random.pick(&[1, 5, 5]))
            .max_queued_records(random.pick(&[6, 10_000, 10_000]))
            .delivery_timeout_ms(random.pick(&[0, 5_000, 300_000]));
        let mut producer = Producer::new(&config, random.next()).unwrap();
        let consumer = Consumer::new(&config, random.next()).unwrap();
        producer.start_init_transactions().unwrap();
        Self {
            id,
            asleep_until_ms: 0,
            is_fickle: random.percent(30),
            outputs: [RESULTS, COPIES].map(|name| producer.topic(name).unwrap()),
            producer,
            consumer,
            state: State::Initializing { since_ms: stage.now_ms },
            owner_since_ms: None,
            batch: None,
            transaction_ms: random.pick(&[0, 100, 2_000]),
            padding_bytes: random.pick(&[0, 0, 150]),
            clients: [stage.add_client(), stage.add_client()],
        }
    }

    pub fn has_stopped(&self) -> bool {
        self.state == State::Stopped
    }

    pub fn is_idle(&self) -> bool {
        self.state == State::Idle
    }

    pub fn take_id_back(&mut self, now_ms: u64) {
        self.producer.start_init_transactions().unwrap();
        self.enter(State::Initializing { since_ms: now_ms });
    }

    pub fn kill(self, stage: &mut Stage) {
        self.clients.into_iter().for_each(|client| stage.net.drop_client(client));
    }

    fn is_polling(&self) -> bool {
        matches!(self.state, State::Idle | State::Open { .. }) && self.batch.is_none()
    }

    pub fn wakes_at_ms(&self, stage: &Stage) -> Option<u64> {
        let consumer = if self.is_polling() { self.consumer.deadline() } else { self.consumer.io_deadline() };
        let commit_ms = match self.state {
            State::Open { until_ms, .. } if self.batch.is_none() => Some(until_ms),
            _ => None,
        };
        let clients = [
            stage.due_ms(self.clients[0], self.producer.deadline()),
            stage.due_ms(self.clients[1], consumer),
        ];
        Some(clients.into_iter().chain([commit_ms]).flatten().min()?.max(self.asleep_until_ms))
    }

    pub fn turn(&mut self, stage: &mut Stage, ledger: &mut Ledger, takeovers: &mut Takeovers) {
        let now = stage.now().instant;
        // A turn that the producer did not ask for would hide a lost wake-up.
        if stage.is_due(stage.due_ms(self.clients[0], self.producer.deadline())) {
            self.producer.drive(&mut stage.host(self.clients[0]), now);
        }
        self.consumer.drive(&mut stage.host(self.clients[1]), now);
        loop {
            self.producer.take_reports(|_| {});
            match self.work(stage, ledger, takeovers) {
                Ok(true) => {}
                Ok(false) => break,
                Err(error) => self.recover(&error, ledger),
            }
        }
        while self.producer.next_event().is_some() || self.consumer.next_event().is_some() {}
        self.producer.assert_invariants();
        self.consumer.assert_invariants();
    }

    fn enter(&mut self, state: State) {
        log::debug!("processor {} of {}: {state:?}", self.clients[0], IDS[self.id]);
        self.state = state;
    }

    /// Takes one step. False if it must wait.
    fn work(
        &mut self,
        stage: &mut Stage,
        ledger: &mut Ledger,
        takeovers: &mut Takeovers,
    ) -> Result<bool, Error> {
        match self.state {
            State::Stopped => Ok(false),
            State::Open { attempt, .. } if self.batch.is_some() => self.transform(attempt, stage, ledger),
            State::Open { attempt, until_ms }
                if until_ms <= stage.now_ms
                    || ledger.attempts[attempt].produced >= MAX_TRANSACTION_RECORDS =>
            {
                if self.is_fickle && stage.random.percent(20) {
                    self.abort(ledger);
                    return Ok(true);
                }
                self.producer.start_commit()?;
                let is_zombie = self.owner_since_ms.is_some_and(|since_ms| since_ms < takeovers[self.id]);
                ledger.claim(attempt, if is_zombie { Claim::Zombie } else { Claim::InDoubt });
                self.enter(State::Committing { attempt });
                Ok(true)
            }
            State::Idle | State::Open { .. } => self.poll(stage.now_ms, ledger),
            State::Initializing { .. } | State::Committing { .. } | State::Aborting => {
                let Some(result) = self.producer.take_transaction_result() else { return Ok(false) };
                result?;
                self.finish(stage.now_ms, ledger, takeovers);
                Ok(true)
            }
        }
    }

    fn poll(&mut self, now_ms: u64, ledger: &mut Ledger) -> Result<bool, Error> {
        match self.consumer.next_batch() {
            Ok(Some(batch)) => self.batch = Some((batch, 0)),
            Ok(None) => return Ok(false),
            Err(error) => log::debug!("poll: {error}"),
        }
        if self.batch.is_some() && self.state == State::Idle {
            self.producer.begin_transaction()?;
            self.enter(State::Open { attempt: ledger.begin(), until_ms: now_ms + self.transaction_ms });
        }
        Ok(true)
    }

    fn transform(&mut self, attempt: usize, stage: &Stage, ledger: &mut Ledger) -> Result<bool, Error> {
        let (batch, produced) = self.batch.as_mut().unwrap();
        let partition = batch.partition();
        // Results keep their input's partition. All copies share one, in which transactions interleave.
        let places = [(self.outputs[0], partition), (self.outputs[1], 0)];
        let outputs = batch.iter().flat_map(|input| places.map(|place| (input.offset as usize, place)));
        for (offset, (topic, index)) in outputs.skip(*produced) {
            let value = Origin { attempt, partition: partition as usize, offset }.encode(self.padding_bytes);
            match self.producer.produce(Record::to(topic).partition(index).value(&value), stage.now()) {
                Ok(()) => *produced += 1,
                Err(ProduceError::QueueFull) => return Ok(false),
                Err(ProduceError::TransactionFailed) => {
                    return Err(self
                        .producer
                        .start_commit()
                        .expect_err("a failed transaction began to commit"));
                }
                Err(error) => panic!("{error}"),
            }
            ledger.attempts[attempt].produced += 1;
        }
        self.producer.send_offsets(&self.consumer, batch)?;
        self.batch = None;
        Ok(true)
    }

    /// Goes on after a takeover, a commit or an abort that has succeeded.
    fn finish(&mut self, now_ms: u64, ledger: &mut Ledger, takeovers: &mut Takeovers) {
        match self.state {
            State::Committing { attempt } => ledger.claim(attempt, Claim::Committed),
            State::Initializing { since_ms } => {
                takeovers[self.id] = takeovers[self.id].max(since_ms);
                match self.owner_since_ms.replace(now_ms) {
                    None => self.consumer.subscribe(&[INPUT]).unwrap(),
                    Some(_) => self.consumer.rewind().unwrap(),
                }
            }
            _ => self.consumer.rewind().unwrap(),
        }
        self.enter(State::Idle);
    }

    fn recover(&mut self, error: &Error, ledger: &mut Ledger) {
        log::debug!("processor {}: {error}", self.clients[0]);
        self.batch = None;
        assert_ne!(error.kind(), ErrorKind::Transaction(TransactionError::OutOfOrder), "{error}");
        let is_unknown = error.kind() == ErrorKind::Transaction(TransactionError::OutcomeUnknown);
        match self.state {
            State::Committing { attempt } if !is_unknown => ledger.claim(attempt, Claim::Failed),
            State::Committing { .. } => {}
            _ => assert!(!is_unknown, "no commit is under way: {error}"),
        }
        // An offset that was refused for the consumer's sake has an error of the group's, and fails the transaction.
        let must_abort = error.is_abortable() || matches!(self.state, State::Open { .. });
        match self.state {
            State::Open { .. } | State::Committing { .. } if must_abort => self.abort(ledger),
            _ => self.enter(State::Stopped),
        }
    }

    fn abort(&mut self, ledger: &mut Ledger) {
        match self.producer.start_abort() {
            Ok(()) => self.enter(State::Aborting),
            Err(error) => {
                self.enter(State::Stopped);
                self.recover(&error, ledger);
            }
        }
    }
}
