//! TCP under virtual time, between clients and the simulated cluster.

use std::collections::VecDeque;

use pollka::core::Network;
use pollka::mock::{Cluster, ConnectionId};
use pollka::{Address, Error, LinkError};

use crate::random::Random;

/// Bytes on their way, each piece with its time of arrival.
#[derive(Default)]
struct Pipe(VecDeque<(u64, Vec<u8>)>);

impl Pipe {
    fn push(&mut self, arrival_ms: u64, bytes: Vec<u8>) {
        self.0.push_back((self.0.back().map_or(arrival_ms, |(last_ms, _)| arrival_ms.max(*last_ms)), bytes));
    }

    /// Adds bytes that pass a bottleneck, which is free from `start_ms` on. They arrive bit by bit.
    fn push_at_rate(&mut self, mut start_ms: u64, bytes: &[u8], bytes_per_s: Option<u64>) {
        let Some(bytes_per_s) = bytes_per_s else { return self.push(start_ms, bytes.to_vec()) };
        for segment in bytes.chunks(bytes_per_s as usize / 4) {
            start_ms += (segment.len() as u64 * 1000).div_ceil(bytes_per_s);
            self.push(start_ms, segment.to_vec());
        }
    }

    fn last_arrival_ms(&self) -> u64 {
        self.0.back().map_or(0, |(arrival_ms, _)| *arrival_ms)
    }

    fn pop(&mut self, now_ms: u64) -> Option<Vec<u8>> {
        self.0.pop_front_if(|(arrival_ms, _)| *arrival_ms <= now_ms).map(|(_, bytes)| bytes)
    }

    fn len(&self) -> usize {
        self.0.iter().map(|(_, bytes)| bytes.len()).sum()
    }
}

pub struct Link {
    /// The client and its socket number. `None` once it has closed: what it wrote may still arrive.
    owner: Option<(usize, usize)>,
    peer: Option<ConnectionId>,
    up: Pipe,
    down: Pipe,
    readable: VecDeque<u8>,
    /// Nothing moves before this. A half-open connection is stalled for ever.
    pub stalled_until_ms: u64,
    /// What the client meets once it has read everything.
    failure: Option<LinkError>,
    is_write_blocked: bool,
    /// TCP delivers a prefix of what was written, so nothing follows the bytes that a reset dropped.
    is_cut: bool,
    /// When the path drops it, with everything on its way.
    ends_at_ms: u64,
}

impl Link {
    pub fn belongs_to(&self, client: usize) -> bool {
        self.owner.is_some_and(|(owner, _)| owner == client)
    }

    /// Resets the connection. What was on its way to the broker may arrive all the same.
    pub fn cut(&mut self, random: &mut Random) {
        self.is_cut = true;
        self.down.0.clear();
        self.up.0.truncate(random.below(self.up.0.len() + 1));
        self.down.push(0, Vec::new());
    }
}

pub struct Net {
    pub links: Vec<Link>,
    pub latency_ms: u64,
    /// A fixed delay each way, on top of the random `latency_ms`.
    pub delay_ms: u64,
    /// The rate each way of a bottleneck that one client's connections share.
    pub bytes_per_s: Option<u64>,
    /// The age at which every connection is dropped.
    pub lifetime_ms: Option<u64>,
    pub send_buffer_bytes: usize,
    /// The most that one read or write moves.
    pub piece_bytes: u64,
    /// Until when new connections to each broker get no answer.
    pub black_holes_ms: Vec<u64>,
    /// Each client's descriptor. Like epoll's, it is raised by changes and not by states.
    pub is_signalled: Vec<bool>,
    /// Writes that took bytes from more than one piece.
    pub gathered_writes: usize,
    /// The share of replies that arrive with wrong bytes.
    pub garbled_percent: Option<u64>,
    pub random: Random,
}

impl Net {
    pub fn new(brokers: u32, clients: usize, random: &mut Random) -> Self {
        Self {
            links: Vec::new(),
            latency_ms: random.pick(&[0, 2, 40]),
            delay_ms: 0,
            bytes_per_s: None,
            lifetime_ms: None,
            send_buffer_bytes: random.pick(&[600, 4_000, 1 << 20]),
            piece_bytes: random.pick(&[40, 1_500, 1 << 20, 1 << 20]),
            black_holes_ms: vec![0; brokers as usize],
            is_signalled: vec![false; clients],
            gathered_writes: 0,
            garbled_percent: None,
            random: Random(random.next()),
        }
    }

    /// Closes every socket of a process that has ended.
    pub fn drop_client(&mut self, client: usize) {
        self.links.iter_mut().for_each(|link| _ = link.owner.take_if(|(owner, _)| *owner == client));
    }

    /// Moves whatever is due, in both directions.
    pub fn advance(&mut self, cluster: &mut Cluster, now_ms: u64) {
        for link in self.links.iter_mut().filter(|link| link.ends_at_ms <= now_ms) {
            link.ends_at_ms = u64::MAX;
            link.up.0.clear();
            link.cut(&mut self.random);
        }
        for link in self.links.iter_mut().filter(|link| link.stalled_until_ms <= now_ms) {
            while let Some((bytes, peer)) = link.up.pop(now_ms).zip(link.peer) {
                cluster.send(peer, &bytes);
            }
        }
        cluster.advance(now_ms);
        self.links.retain_mut(|link| {
            if link.stalled_until_ms > now_ms {
                return link.owner.is_some() || link.stalled_until_ms != u64::MAX || forget(link, cluster);
            }
            let Some((client, _)) = link.owner else { return !link.up.0.is_empty() || forget(link, cluster) };
            if let Some(peer) = link.peer {
                let (mut bytes, arrival_ms) =
                    (cluster.receive(peer), now_ms + self.delay_ms + self.random.range(0..=self.latency_ms));
                if !bytes.is_empty() {
                    if self.garbled_percent.is_some_and(|chance| self.random.percent(chance)) {
                        garble(&mut bytes, &mut self.random);
                    }
                    // A reply arrives in two parts, so that any field can be cut in two.
                    let (first, second) = bytes.split_at(self.random.below(bytes.len()));
                    [first, second].iter().filter(|part| !part.is_empty()).enumerate().for_each(
                        |(index, part)| {
                            let start_ms = arrival_ms + index as u64 * self.random.range(0..=self.latency_ms);
                            let start_ms = start_ms.max(link.down.last_arrival_ms());
                            link.down.push_at_rate(start_ms, part, self.bytes_per_s);
                        },
                    );
                }
                if !cluster.is_open(peer) {
                    link.down.push(arrival_ms, Vec::new());
                    forget(link, cluster);
                }
            }
            // An empty piece is the end of the stream.
            while let Some(bytes) = link.down.pop(now_ms).filter(|_| link.failure.is_none()) {
                link.failure = bytes.is_empty().then_some(LinkError::Closed);
                link.readable.extend(bytes);
                self.is_signalled[client] = true;
            }
            if link.is_write_blocked && link.up.len() < self.send_buffer_bytes {
                (link.is_write_blocked, self.is_signalled[client]) = (false, true);
            }
            true
        });
    }

    pub fn deadline_ms(&self, now_ms: u64) -> Option<u64> {
        let due = |link: &Link| {
            let down = link.down.0.front().filter(|_| link.owner.is_some() && link.failure.is_none());
            let arrival_ms =
                link.up.0.front().into_iter().chain(down).map(|(arrival_ms, _)| *arrival_ms).min();
            Some(link.stalled_until_ms).filter(|&until_ms| until_ms > now_ms).or(arrival_ms)
        };
        let ends = self.links.iter().map(|link| link.ends_at_ms);
        self.links.iter().filter_map(due).chain(ends).filter(|&due_ms| due_ms != u64::MAX).min()
    }

    /// Whether something that a client has given up on may still reach a broker.
    pub fn has_ghosts(&self) -> bool {
        self.links.iter().any(|link| link.owner.is_none())
    }
}

/// Changes a field or so, and leaves the frame's length and correlation id, so that the reply is read.
fn garble(reply: &mut [u8], random: &mut Random) {
    let start = 8 + random.below(reply.len() - 8);
    let (old, any) = (reply[start], random.next() as u8);
    let first = random.pick(&[0, 1, 0x7f, 0x80, 0xff, old.wrapping_add(1), old.wrapping_sub(1), any]);
    let (len, rest) = (random.pick(&[1, 1, 1, 2, 4, 8]), random.pick(&[0, 0xff]));
    reply[start..].iter_mut().take(len).for_each(|byte| *byte = rest);
    reply[start] = first;
}

/// Ends the broker's side. Always false, for `retain`.
fn forget(link: &mut Link, cluster: &mut Cluster) -> bool {
    link.peer.take().into_iter().for_each(|peer| cluster.disconnect(peer));
    link.up.0.clear();
    false
}

/// One client's view of the network.
pub struct Host<'a> {
    pub net: &'a mut Net,
    pub cluster: &'a mut Cluster,
    pub client: usize,
    pub now_ms: u64,
}

impl Host<'_> {
    fn link(&mut self, socket: usize) -> &mut Link {
        let owner = Some((self.client, socket));
        self.net.links.iter_mut().find(|link| link.owner == owner).expect("the client used a closed socket")
    }
}

impl Network for Host<'_> {
    fn connect(&mut self, socket: usize, address: &Address) -> Result<(), Error> {
        let owner = Some((self.client, socket));
        assert!(self.net.links.iter().all(|link| link.owner != owner), "the client connected an open socket");
        let is_there = |&broker: &i32| self.cluster.address(broker) == (address.host(), address.port());
        let broker = self.cluster.broker_ids().find(is_there);
        let is_black_holed = broker.is_some_and(|id| self.net.black_holes_ms[id as usize - 1] > self.now_ms);
        let peer = broker.filter(|_| !is_black_holed).and_then(|broker| self.cluster.connect(broker));
        let is_refused = peer.is_none() && !is_black_holed;
        let connected_ms = self.now_ms + 2 * self.net.delay_ms + self.net.latency_ms + 1;
        self.net.links.push(Link {
            owner,
            peer,
            up: Pipe::default(),
            down: Pipe::default(),
            readable: VecDeque::new(),
            stalled_until_ms: if is_black_holed { u64::MAX } else { connected_ms },
            failure: is_refused.then_some(LinkError::Refused),
            is_write_blocked: true,
            is_cut: false,
            ends_at_ms: self.net.lifetime_ms.map_or(u64::MAX, |lifetime_ms| connected_ms + lifetime_ms),
        });
        if is_refused && self.net.random.percent(50) { Err(LinkError::Refused.into()) } else { Ok(()) }
    }

    fn is_writable(&mut self, socket: usize) -> bool {
        !self.link(socket).is_write_blocked
    }

    fn write(&mut self, socket: usize, bytes: &[u8]) -> Result<usize, Error> {
        let piece = self.net.random.range(1..=self.net.piece_bytes) as usize;
        let mut start_ms = self.now_ms + self.net.delay_ms + self.net.random.range(0..=self.net.latency_ms);
        let bytes_per_s = self.net.bytes_per_s;
        if bytes_per_s.is_some() {
            let own = self.net.links.iter().filter(|link| link.belongs_to(self.client));
            start_ms = own.map(|link| link.up.last_arrival_ms()).fold(start_ms, u64::max);
        }
        let (capacity, link) = (self.net.send_buffer_bytes, self.link(socket));
        if let Some(failure) = link.failure {
            return Err(failure.into());
        }
        let len = bytes.len().min(piece).min(capacity.saturating_sub(link.up.len()));
        match len {
            0 => link.is_write_blocked = true,
            _ if link.is_cut => {}
            _ => link.up.push_at_rate(start_ms, &bytes[..len], bytes_per_s),
        }
        Ok(len)
    }

    fn write_pieces(&mut self, socket: usize, pieces: &[&[u8]]) -> Result<usize, Error> {
        assert!((1..=32).contains(&pieces.len()) && pieces.iter().all(|piece| !piece.is_empty()));
        let len = self.write(socket, &pieces.concat())?;
        self.net.gathered_writes += usize::from(len > pieces[0].len());
        Ok(len)
    }

    fn read(&mut self, socket: usize, buffer: &mut [u8]) -> Result<usize, Error> {
        assert!(!buffer.is_empty(), "the client read into no space");
        let piece = (self.net.random.range(1..=self.net.piece_bytes) as usize).min(buffer.len());
        let link = self.link(socket);
        match (std::io::Read::read(&mut link.readable, &mut buffer[..piece]).unwrap(), link.failure) {
            (0, Some(failure)) => Err(failure.into()),
            (len, _) => Ok(len),
        }
    }

    fn close(&mut self, socket: usize) {
        self.link(socket).owner = None;
    }
}

/// A network on which nothing happens, for a turn in which the client must do nothing either.
pub struct Silence;

impl Network for Silence {
    fn connect(&mut self, _: usize, address: &Address) -> Result<(), Error> {
        panic!("the client was due to connect to {address}, and asked for no turn");
    }

    fn is_writable(&mut self, _: usize) -> bool {
        false
    }

    fn write(&mut self, _: usize, _: &[u8]) -> Result<usize, Error> {
        Ok(0)
    }

    fn read(&mut self, _: usize, _: &mut [u8]) -> Result<usize, Error> {
        Ok(0)
    }

    fn close(&mut self, socket: usize) {
        panic!("the client was due to close socket {socket}, and asked for no turn");
    }
}
