//! A simulated cluster on loopback ports, served by a thread of its own.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read, Write};
use std::net::Ipv4Addr;
use std::string::String;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use std::vec::Vec;

use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Poll, Token, Waker};

use super::{Cluster, ConnectionId};

/// Serves a [`Cluster`] on 127.0.0.1, one free port to a broker, until it is dropped.
#[derive(Debug)]
pub struct Server {
    shared: Arc<Shared>,
    ports: Vec<u16>,
    thread: Option<JoinHandle<io::Result<()>>>,
}

#[derive(Debug)]
struct Shared {
    cluster: Mutex<Cluster>,
    waker: Waker,
    is_stopping: AtomicBool,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Cluster> {
        self.cluster.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Server {
    /// Starts listening, and makes each broker advertise its port.
    pub fn start(mut cluster: Cluster) -> io::Result<Self> {
        let poll = Poll::new()?;
        let (mut listeners, mut ports) = (Vec::new(), Vec::new());
        for broker in cluster.broker_ids() {
            let mut listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0).into())?;
            poll.registry().register(&mut listener, Token(0), Interest::READABLE)?;
            ports.push(listener.local_addr()?.port());
            cluster.advertise(broker, "127.0.0.1", listener.local_addr()?.port());
            listeners.push(listener);
        }
        let waker = Waker::new(poll.registry(), Token(0))?;
        let shared =
            Arc::new(Shared { cluster: Mutex::new(cluster), waker, is_stopping: AtomicBool::new(false) });
        let served = shared.clone();
        let thread = std::thread::Builder::new()
            .name("pollka-mock".into())
            .spawn(move || run(poll, &listeners, &served))?;
        Ok(Self { shared, ports, thread: Some(thread) })
    }

    /// The brokers' addresses, for `bootstrap.servers`.
    pub fn bootstrap(&self) -> String {
        self.ports.iter().map(|port| std::format!("127.0.0.1:{port}")).collect::<Vec<_>>().join(",")
    }

    /// Looks at or changes the cluster. Nothing is served meanwhile.
    pub fn with<T>(&self, act: impl FnOnce(&mut Cluster) -> T) -> T {
        let result = act(&mut self.shared.lock());
        _ = self.shared.waker.wake();
        result
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.is_stopping.store(true, Ordering::Release);
        _ = self.shared.waker.wake();
        _ = self.thread.take().map(JoinHandle::join);
    }
}

/// Every wake-up tries every socket: there are few, and it leaves no edge to miss.
fn run(mut poll: Poll, listeners: &[TcpListener], shared: &Shared) -> io::Result<()> {
    let (start, mut events, mut buffer) = (Instant::now(), Events::with_capacity(64), std::vec![0; 1 << 16]);
    let mut clients: BTreeMap<ConnectionId, (TcpStream, Vec<u8>)> = BTreeMap::new();
    while !shared.is_stopping.load(Ordering::Acquire) {
        let mut cluster = shared.lock();
        for (broker, listener) in (1..).zip(listeners) {
            while let Ok((mut stream, _)) = listener.accept() {
                poll.registry().register(&mut stream, Token(0), Interest::READABLE | Interest::WRITABLE)?;
                _ = stream.set_nodelay(true);
                clients.extend(cluster.connect(broker).map(|id| (id, (stream, Vec::new()))));
            }
        }
        let mut ended = Vec::new();
        for (&id, (stream, _)) in &mut clients {
            let is_open = drain(|| stream.read(&mut buffer).inspect(|&len| cluster.send(id, &buffer[..len])));
            ended.extend((!is_open).then_some(id));
        }
        cluster.advance(start.elapsed().as_millis() as u64);
        clients.retain(|&id, (stream, unsent)| {
            unsent.extend(cluster.receive(id));
            let mut write = || match unsent.is_empty() {
                true => Err(ErrorKind::WouldBlock.into()),
                false => stream.write(unsent).inspect(|&len| drop(unsent.drain(..len))),
            };
            let is_open =
                drain(&mut write) && !ended.contains(&id) && (cluster.is_open(id) || !unsent.is_empty());
            if !is_open {
                cluster.disconnect(id);
            }
            is_open
        });
        let wait = cluster
            .deadline_ms()
            .map(|until_ms| Duration::from_millis(until_ms).saturating_sub(start.elapsed()));
        drop(cluster);
        match poll.poll(&mut events, wait) {
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

/// Repeats a read or a write until it would block. False if the connection has ended.
fn drain(mut transfer: impl FnMut() -> io::Result<usize>) -> bool {
    loop {
        match transfer().map_err(|error| error.kind()) {
            Ok(1..) | Err(ErrorKind::Interrupted) => {}
            result => return result == Err(ErrorKind::WouldBlock),
        }
    }
}
