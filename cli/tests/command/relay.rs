//! Addresses that fail, made without disturbing a cluster that other tests use.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::support::Cluster;

/// A port that refuses connections, and that nothing else can take while this lives.
pub struct DeadPort(TcpStream, #[expect(dead_code, reason = "it keeps the stream open")] TcpListener);

impl DeadPort {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        Self(TcpStream::connect(listener.local_addr().unwrap()).unwrap(), listener)
    }

    pub fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap()
    }
}

/// Stands in front of a cluster of one broker, and changes its replies.
pub struct Relay {
    pub address: String,
    /// `None` once it is cut.
    clients: Arc<Mutex<Option<Vec<TcpStream>>>>,
}

impl Relay {
    /// Advertises `port`, or else its own.
    pub fn new(cluster: &Cluster, port: Option<u16>) -> Self {
        Self::advertising(cluster, "127.0.0.1", port)
    }

    /// The same with another host, which must be as long as the real one.
    pub fn advertising(cluster: &Cluster, host: &str, port: Option<u16>) -> Self {
        Self::start(cluster, |real, own| (real, Some(encode(host, port.unwrap_or(own)))))
    }

    /// Passes the handshake on, and swallows metadata.
    pub fn without_metadata(cluster: &Cluster) -> Self {
        Self::start(cluster, |real, _| (real, None))
    }

    /// Changes other bytes than the address, for as many new ones.
    pub fn replacing(cluster: &Cluster, old: &[u8], new: &[u8]) -> Self {
        Self::start(cluster, |_, _| (old.into(), Some(new.into())))
    }

    /// From the broker's encoded address and the relay's port, `change` gives old bytes and new.
    fn start(cluster: &Cluster, change: impl FnOnce(Vec<u8>, u16) -> (Vec<u8>, Option<Vec<u8>>)) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (own, broker) =
            (listener.local_addr().unwrap(), cluster.bootstrap().parse::<SocketAddr>().unwrap());
        let (old, new) = change(encode("127.0.0.1", broker.port()), own.port());
        let clients = Arc::new(Mutex::new(Some(Vec::new())));
        let relay = Self { address: own.to_string(), clients: clients.clone() };
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(clients) = &mut *clients.lock().unwrap() else { continue };
                clients.push(client.try_clone().unwrap());
                let server = TcpStream::connect(broker).unwrap();
                let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
                thread::spawn(move || io::copy(&mut from, &mut to));
                let (old, new) = (old.clone(), new.clone());
                thread::spawn(move || copy_replies(server, client, &old, new.as_deref()));
            }
        });
        relay
    }

    /// Closes every connection, and each new one.
    pub fn cut(&self) {
        let clients = self.clients.lock().unwrap().take().unwrap();
        clients.iter().for_each(|client| _ = client.shutdown(Shutdown::Both));
    }
}

fn encode(host: &str, port: u16) -> Vec<u8> {
    [host.as_bytes(), &i32::from(port).to_be_bytes()].concat()
}

fn copy_replies(mut from: TcpStream, mut to: TcpStream, old: &[u8], new: Option<&[u8]>) -> io::Result<()> {
    loop {
        let mut size = [0; 4];
        from.read_exact(&mut size)?;
        let mut reply = vec![0; u32::from_be_bytes(size) as usize];
        from.read_exact(&mut reply)?;
        if let Some(at) = memchr::memmem::find(&reply, old) {
            let Some(new) = new else { continue };
            reply[at..][..old.len()].copy_from_slice(new);
        }
        to.write_all(&[&size[..], &reply].concat())?;
    }
}
