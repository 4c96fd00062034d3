//! One core consumer on the simulated cluster, for cases that would take minutes on a real clock.

use std::collections::{BTreeMap, VecDeque};
use std::io::Read;

use pollka::core::{Consumer, Instant, Network};
use pollka::mock::{Cluster, MemoryNetwork};
use pollka::{Address, Config, Error, LinkError};

use crate::batches;
use crate::support::Properties;

pub const TOPIC: &str = "orders";
pub const GROUP: &str = "billing";
const STEP_MS: u64 = 20;
const SEGMENT_BYTES: usize = 1_400;

/// The way from the brokers to the client. All connections share one queue, as behind a modem.
#[derive(Debug, Clone, Copy)]
pub struct Link {
    pub bytes_per_second: u64,
    pub delay_ms: u64,
    /// The age at which each connection is cut.
    pub lifetime_ms: u64,
}

impl Link {
    pub const FAST: Self = Self { bytes_per_second: u64::MAX, delay_ms: 0, lifetime_ms: u64::MAX };
}

struct Socket {
    opened_at_ms: u64,
    /// Each segment with its time of arrival.
    in_transit: VecDeque<(u64, VecDeque<u8>)>,
}

struct Wire {
    network: MemoryNetwork,
    link: Link,
    sockets: BTreeMap<usize, Socket>,
    free_at_ms: u64,
    now_ms: u64,
}

impl Network for Wire {
    fn connect(&mut self, socket: usize, address: &Address) -> Result<(), Error> {
        self.sockets.insert(socket, Socket { opened_at_ms: self.now_ms, in_transit: VecDeque::new() });
        self.network.connect(socket, address)
    }

    fn is_writable(&mut self, socket: usize) -> bool {
        self.now_ms >= self.sockets[&socket].opened_at_ms + self.link.delay_ms
    }

    fn write(&mut self, socket: usize, bytes: &[u8]) -> Result<usize, Error> {
        self.network.write(socket, bytes)
    }

    fn read(&mut self, socket: usize, buffer: &mut [u8]) -> Result<usize, Error> {
        let Socket { opened_at_ms, in_transit } = self.sockets.get_mut(&socket).unwrap();
        if self.now_ms - *opened_at_ms >= self.link.lifetime_ms {
            return Err(LinkError::Closed.into());
        }
        let mut segment = [0; SEGMENT_BYTES];
        while let len @ 1.. = self.network.read(socket, &mut segment)? {
            self.free_at_ms =
                self.free_at_ms.max(self.now_ms) + len as u64 * 1_000 / self.link.bytes_per_second;
            in_transit.push_back((self.free_at_ms + self.link.delay_ms, segment[..len].to_vec().into()));
        }
        let arrived = in_transit.front_mut().filter(|(arrival_ms, _)| *arrival_ms <= self.now_ms);
        let len = arrived.map_or(0, |(_, bytes)| bytes.read(buffer).unwrap());
        in_transit.pop_front_if(|(_, bytes)| bytes.is_empty());
        Ok(len)
    }

    fn close(&mut self, socket: usize) {
        self.network.close(socket);
    }
}

pub struct World {
    pub consumer: Consumer,
    /// The offsets that were processed, in order.
    pub read: Vec<i64>,
    wire: Wire,
}

impl World {
    /// A consumer with default settings but for these, and a topic of one partition.
    pub fn new(link: Link, settings: Properties) -> Self {
        let mut cluster = Cluster::new(1);
        cluster.create_topic(TOPIC, 1);
        let mut config = Config::new("broker-1:9092").group_id(GROUP);
        settings.iter().for_each(|(name, value)| _ = config.set(name, value).unwrap());
        let network = MemoryNetwork::new(cluster);
        let wire = Wire { network, link, sockets: BTreeMap::new(), free_at_ms: 0, now_ms: 1 };
        Self { consumer: Consumer::new(&config, 1).unwrap(), read: Vec::new(), wire }
    }

    pub fn cluster(&mut self) -> &mut Cluster {
        &mut self.wire.network.cluster
    }

    pub fn committed(&mut self) -> i64 {
        self.cluster().group(GROUP).committed(TOPIC, 0).unwrap_or(-1)
    }

    /// Adds `batch_count` batches, each of `records` values of 30 bytes.
    pub fn fill(&mut self, batch_count: usize, records: i32) {
        let values: Vec<_> = (0..records.into()).map(|delta| (delta, &[b'x'; 30][..])).collect();
        let batch = batches::compacted(&values, records);
        (0..batch_count).for_each(|_| _ = self.cluster().partition(TOPIC, 0).append(&batch));
    }

    /// Drives the consumer and takes every batch, as the core's documentation says to. `cost_ms` is the
    /// time that the handler takes for a batch of these offsets.
    pub fn run_for(&mut self, duration_ms: u64, cost_ms: impl Fn(&[i64]) -> u64) {
        let until_ms = self.wire.now_ms + duration_ms;
        while self.wire.now_ms < until_ms {
            let now_ms = self.wire.now_ms;
            self.consumer.drive(&mut self.wire, Instant::from_millis(now_ms));
            self.cluster().advance(now_ms);
            while let Some(batch) = self.consumer.next_batch().unwrap() {
                let offsets: Vec<_> = batch.iter().map(|record| record.offset).collect();
                self.wire.now_ms += cost_ms(&offsets);
                self.read.extend(offsets);
            }
            self.wire.now_ms += STEP_MS;
            let now_ms = self.wire.now_ms;
            self.cluster().advance(now_ms);
        }
    }

    /// Drives the consumer and takes no batch.
    pub fn receive_for(&mut self, duration_ms: u64) {
        for _ in 0..duration_ms / STEP_MS {
            let now_ms = self.wire.now_ms;
            self.consumer.drive(&mut self.wire, Instant::from_millis(now_ms));
            self.wire.now_ms += STEP_MS;
            self.cluster().advance(now_ms + STEP_MS);
        }
    }

    /// No record came twice, and the group has at least `count` of them.
    #[track_caller]
    pub fn assert_progress(&mut self, count: i64) {
        let repeat = self.read.iter().zip(0..).find(|(offset, expected)| *offset != expected);
        assert_eq!(repeat, None, "an offset came out of turn");
        assert!(self.committed() >= count, "read {}, committed {}", self.read.len(), self.committed());
    }
}
