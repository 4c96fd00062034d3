//! A loopback proxy that cuts, delays and swallows what passes between a client and its brokers.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Weak};
use std::thread;
use std::time::Duration;

/// How the proxy treats bytes. A connection that has lost some stays silent for good.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Link {
    #[default]
    Clear,
    /// Holds each piece for this long, in both directions.
    Slow(Duration),
    /// Passes requests on, and swallows replies.
    OneWay,
    /// Swallows everything, with no reset.
    BlackHole,
    /// Stops reading requests, so that the client's writes block. Nothing is lost.
    Stalled,
}

/// Stands before any number of loopback ports, until it is dropped.
#[derive(Default)]
pub struct Proxy(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    up_bytes: AtomicU64,
    down_bytes: AtomicU64,
}

#[derive(Default)]
struct State {
    link: Link,
    /// The proxy's address for each broker's port.
    fronts: BTreeMap<u16, SocketAddr>,
    pairs: Vec<Weak<Pair>>,
    is_closed: bool,
}

struct Pair {
    client: TcpStream,
    broker: TcpStream,
    is_forgotten: AtomicBool,
}

impl Proxy {
    /// A name lookup that sends every connection through the proxy, whatever the brokers advertise.
    pub fn resolver(&self) -> impl Fn(&str, u16) -> io::Result<Vec<SocketAddr>> + Send + Sync + use<> {
        let shared = self.0.clone();
        move |_, port| Ok(vec![front(&shared, port)])
    }

    /// The address that leads to one broker's port.
    pub fn front(&self, port: u16) -> SocketAddr {
        front(&self.0, port)
    }

    pub fn set(&self, link: Link) {
        self.0.lock().link = link;
        self.0.changed.notify_all();
    }

    /// The TCP payload that clients have sent, and that which brokers have.
    pub fn moved_bytes(&self) -> (u64, u64) {
        (self.0.up_bytes.load(Ordering::SeqCst), self.0.down_bytes.load(Ordering::SeqCst))
    }

    /// Closes every connection, and returns how many there were.
    pub fn cut(&self) -> usize {
        self.pairs().iter().map(|pair| pair.close()).count()
    }

    /// Silences every connection, as a NAT does when it drops its table. New ones work.
    pub fn forget(&self) -> usize {
        self.pairs().iter().map(|pair| pair.is_forgotten.store(true, Ordering::SeqCst)).count()
    }

    fn pairs(&self) -> Vec<Arc<Pair>> {
        self.0.lock().pairs.iter().filter_map(Weak::upgrade).collect()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.0.lock().is_closed = true;
        self.cut();
        self.set(Link::Clear);
        // Only a connection ends a wait in `accept`.
        let fronts = self.0.lock().fronts.clone();
        fronts.values().for_each(|front| drop(TcpStream::connect(front)));
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl Pair {
    fn close(&self) {
        _ = self.client.shutdown(Shutdown::Both);
        _ = self.broker.shutdown(Shutdown::Both);
    }
}

fn front(shared: &Arc<Shared>, port: u16) -> SocketAddr {
    *shared.lock().fronts.entry(port).or_insert_with(|| listen(shared, port))
}

fn listen(shared: &Arc<Shared>, port: u16) -> SocketAddr {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let (front, shared) = (listener.local_addr().unwrap(), shared.clone());
    thread::spawn(move || {
        for client in listener.incoming().flatten().take_while(|_| !shared.lock().is_closed) {
            let Ok(broker) = TcpStream::connect((Ipv4Addr::LOCALHOST, port)) else { continue };
            _ = (client.set_nodelay(true), broker.set_nodelay(true));
            let pair = Arc::new(Pair { client, broker, is_forgotten: AtomicBool::new(false) });
            let mut state = shared.lock();
            state.pairs.retain(|pair| pair.strong_count() > 0);
            state.pairs.push(Arc::downgrade(&pair));
            for is_request in [true, false] {
                let (shared, pair) = (shared.clone(), pair.clone());
                thread::spawn(move || carry(&shared, &pair, is_request));
            }
        }
    });
    front
}

fn carry(shared: &Shared, pair: &Pair, is_request: bool) {
    let (mut from, mut to) =
        if is_request { (&pair.client, &pair.broker) } else { (&pair.broker, &pair.client) };
    let (mut buffer, mut has_gap) = ([0; 16 << 10], false);
    while let Ok(len @ 1..) = from.read(&mut buffer) {
        let moved = if is_request { &shared.up_bytes } else { &shared.down_bytes };
        moved.fetch_add(len as u64, Ordering::SeqCst);
        let is_held = |state: &mut State| is_request && state.link == Link::Stalled;
        let link = shared.changed.wait_while(shared.lock(), is_held).unwrap().link;
        match link {
            Link::Slow(delay) => thread::sleep(delay),
            Link::OneWay => has_gap |= !is_request,
            Link::BlackHole => has_gap = true,
            Link::Clear | Link::Stalled => {}
        }
        has_gap |= pair.is_forgotten.load(Ordering::SeqCst);
        if !has_gap && to.write_all(&buffer[..len]).is_err() {
            break;
        }
    }
    // A silenced connection does not pass the broker's close on either.
    if is_request || !has_gap {
        pair.close();
    }
}
