//! A core producer in simulated time, on a link that notes every write.
//!
//! It gets a turn only when its deadline comes or a request has reached a broker. So a lost wake-up shows as
//! records that never arrive, and a busy loop as a count of turns.

use std::collections::VecDeque;

use pollka::core::{Instant, Network, Now, Producer};
use pollka::mock::{Cluster, MemoryNetwork};
use pollka::{Address, Config, Error, Failure, ProduceError, Record, Topic};

pub const TOPIC: &str = "readings";
const MAX_TURNS_AT_ONE_TIME: u32 = 1_000;

pub struct Link {
    pub network: MemoryNetwork,
    pub round_trip_ms: u64,
    /// The time and size of each write.
    pub writes: Vec<(u64, u64)>,
    /// What is on its way: when it arrives, and from which socket.
    crossing: VecDeque<(u64, usize, Vec<u8>)>,
    now_ms: u64,
}

pub struct Gateway {
    pub producer: Producer,
    pub link: Link,
    pub turns: u64,
    pub accepted: u64,
    pub delivered: u64,
    pub failures: Vec<Failure>,
    /// How many values of which kind are yet to be accepted.
    backlog: (u64, Values),
    topic: Topic,
    partitions: u32,
    noise: u64,
}

#[derive(Debug, Clone, Copy)]
pub enum Values {
    /// Of this size, and no codec shrinks them.
    Noise(usize),
    Json,
}

pub fn config() -> Config {
    Config::new("broker-1:9092")
}

impl Gateway {
    /// Each broker leads one partition.
    pub fn new(config: &Config, brokers: u32) -> Self {
        let mut network = MemoryNetwork::new(Cluster::new(brokers));
        network.cluster.create_topic(TOPIC, brokers);
        let mut producer = Producer::new(config, 1).unwrap();
        Self {
            topic: producer.topic(TOPIC).unwrap(),
            producer,
            link: Link {
                network,
                round_trip_ms: 40,
                writes: Vec::new(),
                crossing: VecDeque::new(),
                now_ms: 1_000,
            },
            turns: 0,
            accepted: 0,
            delivered: 0,
            failures: Vec::new(),
            backlog: (0, Values::Json),
            partitions: brokers,
            noise: 1,
        }
    }

    pub fn now_ms(&self) -> u64 {
        self.link.now_ms
    }

    pub fn cluster(&mut self) -> &mut Cluster {
        &mut self.link.network.cluster
    }

    /// Produces `count` records, round the partitions, as fast as the queue takes them.
    pub fn offer(&mut self, count: u64, values: Values) {
        self.backlog = (count, values);
        self.fill_queue();
    }

    pub fn run(&mut self, duration_ms: u64) {
        let until_ms = self.link.now_ms + duration_ms;
        let mut turns_at_one_time = 0;
        loop {
            let deadline_ms = self.producer.deadline().map(|due| due.millis_since(Instant::default()));
            let arrival_ms = self.link.crossing.front().map(|(due_ms, ..)| *due_ms);
            let Some(due_ms) = deadline_ms.into_iter().chain(arrival_ms).min().filter(|&ms| ms <= until_ms)
            else {
                break;
            };
            turns_at_one_time = if due_ms > self.link.now_ms { 0 } else { turns_at_one_time + 1 };
            assert!(turns_at_one_time < MAX_TURNS_AT_ONE_TIME, "the producer spins");
            self.link.advance(due_ms.max(self.link.now_ms));
            self.turn();
        }
        self.link.advance(until_ms);
        assert_eq!(self.cluster().protocol_errors(), [""; 0]);
    }

    /// The bytes written from `start_ms` on, for `duration_ms`.
    pub fn written_bytes(&self, start_ms: u64, duration_ms: u64) -> u64 {
        let place = |time_ms| self.link.writes.partition_point(|&(at_ms, _)| at_ms < time_ms);
        self.link.writes[place(start_ms)..place(start_ms + duration_ms)].iter().map(|(_, len)| len).sum()
    }

    /// The records in each partition.
    pub fn stored(&mut self) -> Vec<u64> {
        (0..self.partitions as i32)
            .map(|index| self.cluster().partition(TOPIC, index).end_offset() as u64)
            .collect()
    }

    #[track_caller]
    pub fn assert_all_stored_once(&mut self) {
        assert_eq!(self.failures, []);
        assert_eq!((self.backlog.0, self.delivered), (0, self.accepted));
        assert_eq!(self.stored().iter().sum::<u64>(), self.accepted);
    }

    fn turn(&mut self) {
        self.turns += 1;
        let now = Instant::from_millis(self.link.now_ms);
        self.producer.drive(&mut self.link, now);
        self.producer.take_reports(|report| match report.outcome.failure() {
            None => self.delivered += 1,
            Some(failure) => self.failures.push(failure),
        });
        self.fill_queue();
    }

    fn fill_queue(&mut self) {
        let now_ms = self.link.now_ms;
        let now = Now { instant: Instant::from_millis(now_ms), unix_ms: 1_800_000_000_000 + now_ms as i64 };
        while self.backlog.0 > 0 {
            let value = match self.backlog.1 {
                Values::Noise(len) => (0..len).map(|_| self.next_noise()).collect(),
                Values::Json => {
                    format!(r#"{{"sensor":"pump-7","unit":"Pa","value":{}}}"#, self.next_noise()).into_bytes()
                }
            };
            let partition = (self.accepted % u64::from(self.partitions)) as i32;
            match self.producer.produce(Record::to(self.topic).partition(partition).value(&value), now) {
                Err(ProduceError::QueueFull) => return,
                accepted => accepted.unwrap(),
            }
            self.accepted += 1;
            self.backlog.0 -= 1;
        }
    }

    fn next_noise(&mut self) -> u8 {
        self.noise = self.noise.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.noise >> 56) as u8
    }
}

impl Link {
    fn advance(&mut self, now_ms: u64) {
        self.now_ms = now_ms;
        while let Some((_, socket, bytes)) = self.crossing.pop_front_if(|(due_ms, ..)| *due_ms <= now_ms) {
            self.network.write(socket, &bytes).unwrap();
        }
        self.network.cluster.advance(now_ms);
    }
}

impl Network for Link {
    fn connect(&mut self, socket: usize, address: &Address) -> Result<(), Error> {
        self.network.connect(socket, address)
    }

    fn is_writable(&mut self, _: usize) -> bool {
        true
    }

    fn write(&mut self, socket: usize, bytes: &[u8]) -> Result<usize, Error> {
        self.writes.push((self.now_ms, bytes.len() as u64));
        self.crossing.push_back((self.now_ms + self.round_trip_ms, socket, bytes.into()));
        Ok(bytes.len())
    }

    fn read(&mut self, socket: usize, buffer: &mut [u8]) -> Result<usize, Error> {
        self.network.read(socket, buffer)
    }

    fn close(&mut self, socket: usize) {
        self.crossing.retain(|(_, from, _)| *from != socket);
        self.network.close(socket);
    }
}
