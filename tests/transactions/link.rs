//! A link of 32 kbit/s each way with a round trip of 600 ms, in simulated time.

use std::collections::{BTreeMap, VecDeque};
use std::io::Read;

use pollka::core::{Instant, Network, Now};
use pollka::mock::{Cluster, MemoryNetwork};
use pollka::{Address, Error, LinkError};

pub const BYTES_PER_S: u64 = 4_000;
const ONE_WAY_MS: u64 = 300;
const STEP_MS: u64 = 20;
const SEGMENT_BYTES: usize = 1_400;

/// One direction, which all connections share: each segment's time of arrival, its socket and its bytes.
#[derive(Default)]
struct Way(VecDeque<(u64, usize, Vec<u8>)>);

impl Way {
    fn send(&mut self, now_ms: u64, socket: usize, segment: &[u8]) {
        let start_ms = self.0.back().map_or(0, |(arrival_ms, ..)| *arrival_ms).max(now_ms + ONE_WAY_MS);
        self.0.push_back((start_ms + segment.len() as u64 * 1_000 / BYTES_PER_S, socket, segment.into()));
    }
}

pub struct Link {
    pub network: MemoryNetwork,
    pub now_ms: u64,
    /// The age at which each connection is cut.
    lifetime_ms: u64,
    /// When each was opened, and what has arrived for it.
    sockets: BTreeMap<usize, (u64, VecDeque<u8>)>,
    up: Way,
    down: Way,
}

impl Link {
    pub fn new(is_old: bool, lifetime_ms: u64) -> Self {
        let mut cluster = Cluster::new(1);
        cluster.options.has_old_transactions = is_old;
        cluster.create_topic("topic", 1);
        let network = MemoryNetwork::new(cluster);
        Self {
            network,
            now_ms: 1,
            lifetime_ms,
            sockets: BTreeMap::new(),
            up: Way::default(),
            down: Way::default(),
        }
    }

    pub fn now(&self) -> Now {
        Now { instant: Instant::from_millis(self.now_ms), unix_ms: 1_800_000_000_000 + self.now_ms as i64 }
    }

    pub fn pass(&mut self, duration_ms: u64) {
        for _ in 0..duration_ms.div_ceil(STEP_MS).max(1) {
            self.now_ms += STEP_MS;
            while let Some((_, socket, bytes)) = self.up.0.pop_front_if(|(at_ms, ..)| *at_ms <= self.now_ms) {
                _ = self.network.write(socket, &bytes);
            }
            self.network.cluster.advance(self.now_ms);
            let mut segment = [0; SEGMENT_BYTES];
            for &socket in self.sockets.keys() {
                while let Ok(len @ 1..) = self.network.read(socket, &mut segment) {
                    self.down.send(self.now_ms, socket, &segment[..len]);
                }
            }
            while let Some((_, socket, bytes)) = self.down.0.pop_front_if(|(at_ms, ..)| *at_ms <= self.now_ms)
            {
                self.sockets.get_mut(&socket).unwrap().1.extend(bytes);
            }
        }
    }
}

impl Network for Link {
    fn connect(&mut self, socket: usize, address: &Address) -> Result<(), Error> {
        self.sockets.insert(socket, (self.now_ms, VecDeque::new()));
        self.network.connect(socket, address)
    }

    fn is_writable(&mut self, socket: usize) -> bool {
        self.now_ms >= self.sockets[&socket].0 + 2 * ONE_WAY_MS
    }

    fn write(&mut self, socket: usize, bytes: &[u8]) -> Result<usize, Error> {
        bytes.chunks(SEGMENT_BYTES).for_each(|segment| self.up.send(self.now_ms, socket, segment));
        Ok(bytes.len())
    }

    fn read(&mut self, socket: usize, buffer: &mut [u8]) -> Result<usize, Error> {
        let (opened_at_ms, arrived) = self.sockets.get_mut(&socket).unwrap();
        match self.now_ms - *opened_at_ms < self.lifetime_ms {
            true => Ok(arrived.read(buffer).unwrap()),
            false => Err(LinkError::Closed.into()),
        }
    }

    fn close(&mut self, socket: usize) {
        self.sockets.remove(&socket);
        self.up.0.retain(|(_, from, _)| *from != socket);
        self.down.0.retain(|(_, to, _)| *to != socket);
        self.network.close(socket);
    }
}
