//! A poor link in front of a cluster of one broker. It advertises itself, so no client gets around it.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use super::Cluster;
use super::relay::encode;

const SEGMENT_BYTES: usize = 1_400;
/// What a path buffers beyond the bytes that are in the air.
const BUFFER_BYTES: u64 = 16 << 10;
const PRODUCE_KEY: [u8; 2] = [0, 0];

#[derive(Debug, Clone, Copy, Default)]
pub struct Shape {
    /// The rate each way, which all connections share.
    pub kbit: Option<u64>,
    pub round_trip: Duration,
    /// The age at which each connection is cut.
    pub lifetime: Option<Duration>,
    /// How many of the first produce requests are lost with their connections.
    pub dropped_produces: u32,
    /// A larger request closes its connection.
    pub max_request_bytes: Option<usize>,
}

pub struct SlowLink {
    pub address: String,
    shared: Arc<Shared>,
}

struct Shared {
    shape: Shape,
    broker: SocketAddr,
    port: u16,
    up: Bottleneck,
    down: Bottleneck,
    produces: AtomicU32,
    is_closed: AtomicBool,
}

struct Bottleneck {
    free_at: Mutex<Instant>,
    moved_bytes: AtomicU64,
}

/// One direction of one connection.
struct Pipe<'a> {
    shape: Shape,
    bottleneck: &'a Bottleneck,
    segments: SyncSender<(Instant, Vec<u8>)>,
}

impl SlowLink {
    pub fn before(cluster: &Cluster, shape: Shape) -> Self {
        Self::to(cluster.bootstrap(), shape)
    }

    /// The same for one listener's address.
    pub fn to(broker: &str, shape: Shape) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        if shape.kbit.is_some() {
            // Loopback's own window would take megabytes at once.
            rustix::net::sockopt::set_socket_recv_buffer_size(&listener, 4_096).unwrap();
        }
        let own = listener.local_addr().unwrap();
        let [up, down] =
            [(); 2].map(|()| Bottleneck { free_at: Instant::now().into(), moved_bytes: 0.into() });
        let (broker, produces, is_closed) = (broker.parse().unwrap(), 0.into(), false.into());
        let shared = Arc::new(Shared { shape, broker, port: own.port(), up, down, produces, is_closed });
        let accepting = shared.clone();
        thread::spawn(move || {
            for client in
                listener.incoming().flatten().take_while(|_| !accepting.is_closed.load(Ordering::SeqCst))
            {
                let shared = accepting.clone();
                thread::spawn(move || shared.serve(&client));
            }
        });
        Self { address: own.to_string(), shared }
    }

    /// The bytes that clients have sent, and those that they have been sent.
    pub fn moved_bytes(&self) -> (u64, u64) {
        let moved = |way: &Bottleneck| way.moved_bytes.load(Ordering::SeqCst);
        (moved(&self.shared.up), moved(&self.shared.down))
    }
}

impl Drop for SlowLink {
    fn drop(&mut self) {
        self.shared.is_closed.store(true, Ordering::SeqCst);
        // Only a connection ends a wait in `accept`.
        _ = TcpStream::connect(&self.address);
    }
}

impl Shared {
    fn serve(&self, client: &TcpStream) -> io::Result<()> {
        thread::sleep(self.shape.round_trip);
        let broker = &TcpStream::connect(self.broker)?;
        let (ended, end) = sync_channel(2);
        thread::scope(|scope| {
            let also_ended = ended.clone();
            scope.spawn(move || {
                self.carry(&self.up, broker, |pipe| self.pass_requests(client, pipe));
                ended.send(())
            });
            scope.spawn(move || {
                self.carry(&self.down, client, |pipe| self.pass_replies(broker, pipe));
                also_ended.send(())
            });
            _ = end.recv_timeout(self.shape.lifetime.unwrap_or(Duration::from_secs(3_600)));
            _ = client.shutdown(Shutdown::Both);
            broker.shutdown(Shutdown::Both)
        })
    }

    /// Writes what `fill` sends to `sink`, each segment at its time of arrival.
    fn carry(
        &self,
        bottleneck: &Bottleneck,
        mut sink: &TcpStream,
        fill: impl FnOnce(&Pipe<'_>) -> io::Result<()>,
    ) {
        let in_air_bytes = self.shape.kbit.unwrap_or(100_000) * self.shape.round_trip.as_millis() as u64 / 8;
        let (segments, arriving) = sync_channel(in_air_bytes.max(BUFFER_BYTES) as usize / SEGMENT_BYTES);
        _ = sink.set_nodelay(true);
        thread::scope(|scope| {
            scope.spawn(move || {
                arriving.into_iter().try_for_each(|(due, segment): (Instant, Vec<u8>)| {
                    thread::sleep(due.saturating_duration_since(Instant::now()));
                    sink.write_all(&segment)
                })
            });
            _ = fill(&Pipe { shape: self.shape, bottleneck, segments });
        });
    }

    fn pass_requests(&self, mut client: &TcpStream, pipe: &Pipe<'_>) -> io::Result<()> {
        loop {
            let mut head = [0; 6];
            client.read_exact(&mut head)?;
            let size_bytes = u32::from_be_bytes(*head.first_chunk().unwrap()) as usize;
            let is_dropped = head[4..] == PRODUCE_KEY
                && self.produces.fetch_add(1, Ordering::SeqCst) < self.shape.dropped_produces;
            if is_dropped {
                // The client must find it written whole, and so be in doubt.
                return client.read_exact(&mut vec![0; size_bytes - 2]);
            }
            if self.shape.max_request_bytes.is_some_and(|max_bytes| size_bytes > max_bytes) {
                return Ok(());
            }
            pipe.send(&head)?;
            for start in (2..size_bytes).step_by(SEGMENT_BYTES) {
                let segment = &mut [0; SEGMENT_BYTES][..SEGMENT_BYTES.min(size_bytes - start)];
                client.read_exact(segment)?;
                pipe.send(segment)?;
            }
        }
    }

    fn pass_replies(&self, mut broker: &TcpStream, pipe: &Pipe<'_>) -> io::Result<()> {
        let [real, own] = [self.broker.port(), self.port].map(|port| encode("127.0.0.1", port));
        loop {
            let mut reply = vec![0; 4];
            broker.read_exact(&mut reply)?;
            reply.resize(4 + u32::from_be_bytes(*reply.first_chunk().unwrap()) as usize, 0);
            broker.read_exact(&mut reply[4..])?;
            if let Some(at) = reply.windows(real.len()).position(|window| window == real) {
                reply[at..][..own.len()].copy_from_slice(&own);
            }
            reply.chunks(SEGMENT_BYTES).try_for_each(|segment| pipe.send(segment))?;
        }
    }
}

impl Pipe<'_> {
    fn send(&self, segment: &[u8]) -> io::Result<()> {
        self.bottleneck.moved_bytes.fetch_add(segment.len() as u64, Ordering::SeqCst);
        let crossing_us = self.shape.kbit.map_or(0, |kbit| segment.len() as u64 * 8_000 / kbit);
        let mut free_at = self.bottleneck.free_at.lock().unwrap();
        *free_at = free_at.max(Instant::now()) + Duration::from_micros(crossing_us);
        let due = *free_at + self.shape.round_trip / 2;
        drop(free_at);
        self.segments.send((due, segment.to_vec())).map_err(io::Error::other)
    }
}
