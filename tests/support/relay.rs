//! Addresses that fail, for programs whose name lookup a test cannot replace with a `Proxy`'s.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::{iter, thread};

use super::Cluster;

/// A port that refuses connections, and that nothing else can take while this lives.
pub struct DeadPort(TcpStream, TcpListener);

impl DeadPort {
    pub fn new() -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        Self(TcpStream::connect(listener.local_addr().unwrap()).unwrap(), listener)
    }

    pub fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap()
    }
}

/// Stands in front of a cluster of one broker, and changes its replies.
pub struct Relay {
    pub address: String,
    shared: &'static Shared,
}

/// Never freed, so that no other test gets the port while a program still tries it.
struct Shared {
    listener: TcpListener,
    change: Change,
    /// `None` once the relay has died.
    clients: Mutex<Option<Vec<Arc<Client>>>>,
    is_silent: AtomicBool,
}

/// A reply with the `old` bytes gets the `new` ones, or else is swallowed.
struct Change {
    old: Vec<u8>,
    new: Option<Vec<u8>>,
}

struct Client {
    stream: TcpStream,
    replies: AtomicUsize,
}

impl Relay {
    /// Advertises itself as the broker, so that no client gets around it.
    pub fn before(cluster: &Cluster) -> Self {
        Self::start(cluster, |old, own| Change { old, new: Some(encode("127.0.0.1", own)) })
    }

    /// Advertises another address, whose host must be as long as the real one.
    pub fn advertising(cluster: &Cluster, host: &str, port: u16) -> Self {
        Self::start(cluster, |old, _| Change { old, new: Some(encode(host, port)) })
    }

    /// Passes the handshake on, and swallows metadata.
    pub fn without_metadata(cluster: &Cluster) -> Self {
        Self::start(cluster, |old, _| Change { old, new: None })
    }

    /// Changes other bytes than the address, for as many new ones.
    pub fn replacing(cluster: &Cluster, old: &[u8], new: &[u8]) -> Self {
        Self::start(cluster, |_, _| Change { old: old.into(), new: Some(new.into()) })
    }

    /// `change` is given the broker's encoded address and the relay's port.
    fn start(cluster: &Cluster, change: impl FnOnce(Vec<u8>, u16) -> Change) -> Self {
        // Only a port that was asked for by its number stays reserved after `die`.
        let free = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap();
        let listener = iter::repeat_with(free).find_map(|address| TcpListener::bind(address).ok()).unwrap();
        let (own, broker): (_, SocketAddr) =
            (listener.local_addr().unwrap(), cluster.bootstrap().parse().unwrap());
        let shared: &Shared = Box::leak(Box::new(Shared {
            listener,
            change: change(encode("127.0.0.1", broker.port()), own.port()),
            clients: Mutex::new(Some(Vec::new())),
            is_silent: false.into(),
        }));
        thread::spawn(move || shared.accept(broker));
        Self { address: own.to_string(), shared }
    }

    /// Closes the connections that are past their handshake, as a broker does with idle ones.
    pub fn cut(&self) {
        let clients = self.shared.clients.lock().unwrap();
        let settled = clients.iter().flatten().filter(|client| client.replies.load(Ordering::SeqCst) >= 2);
        settled.for_each(|client| _ = client.stream.shutdown(Shutdown::Both));
    }

    /// Swallows every reply, and closes nothing.
    pub fn fall_silent(&self) {
        self.shared.is_silent.store(true, Ordering::SeqCst);
    }

    /// Closes every connection, and refuses new ones.
    pub fn die(&self) {
        // A listener has no `shutdown` of its own.
        let listener = TcpStream::from(OwnedFd::from(self.shared.listener.try_clone().unwrap()));
        _ = listener.shutdown(Shutdown::Both);
        let clients = self.shared.clients.lock().unwrap().take();
        clients.iter().flatten().for_each(|client| _ = client.stream.shutdown(Shutdown::Both));
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.die();
    }
}

impl Shared {
    fn accept(&'static self, broker: SocketAddr) {
        for stream in self.listener.incoming().map_while(Result::ok) {
            let Some(clients) = &mut *self.clients.lock().unwrap() else { return };
            let broker = TcpStream::connect(broker).unwrap();
            let (mut from, mut to) = (stream.try_clone().unwrap(), broker.try_clone().unwrap());
            let client = Arc::new(Client { stream, replies: 0.into() });
            clients.push(client.clone());
            thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
            thread::spawn(move || self.pass_replies(broker, &client));
        }
    }

    fn pass_replies(&self, mut broker: TcpStream, client: &Client) -> io::Result<()> {
        let Change { old, new } = &self.change;
        loop {
            let mut size = [0; 4];
            broker.read_exact(&mut size)?;
            let mut reply = vec![0; u32::from_be_bytes(size) as usize];
            broker.read_exact(&mut reply)?;
            if self.is_silent.load(Ordering::SeqCst) {
                continue;
            }
            if let Some(at) = reply.windows(old.len()).position(|window| window == old) {
                let Some(new) = new else { continue };
                reply[at..][..old.len()].copy_from_slice(new);
            }
            (&client.stream).write_all(&[&size, &reply[..]].concat())?;
            client.replies.fetch_add(1, Ordering::SeqCst);
        }
    }
}

/// An address as a reply has it, after the host's length.
pub(super) fn encode(host: &str, port: u16) -> Vec<u8> {
    [host.as_bytes(), &i32::from(port).to_be_bytes()].concat()
}
