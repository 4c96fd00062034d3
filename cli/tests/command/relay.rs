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

/// Stands in front of a cluster of one broker, and changes the port that the broker advertises.
pub struct Relay {
    pub address: String,
    /// `None` once it is cut.
    clients: Arc<Mutex<Option<Vec<TcpStream>>>>,
}

impl Relay {
    /// Advertises `port`, or else its own.
    pub fn new(cluster: &Cluster, port: Option<u16>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (own, broker) =
            (listener.local_addr().unwrap(), cluster.bootstrap().parse::<SocketAddr>().unwrap());
        let encode = |port: u16| [&b"127.0.0.1\0\0"[..], &port.to_be_bytes()].concat();
        let (real, advertised) = (encode(broker.port()), encode(port.unwrap_or(own.port())));
        let clients = Arc::new(Mutex::new(Some(Vec::new())));
        let relay = Self { address: own.to_string(), clients: clients.clone() };
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(clients) = &mut *clients.lock().unwrap() else { continue };
                clients.push(client.try_clone().unwrap());
                let server = TcpStream::connect(broker).unwrap();
                let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
                thread::spawn(move || io::copy(&mut from, &mut to));
                let (real, advertised) = (real.clone(), advertised.clone());
                thread::spawn(move || copy_replies(server, client, &real, &advertised));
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

fn copy_replies(mut from: TcpStream, mut to: TcpStream, old: &[u8], new: &[u8]) -> io::Result<()> {
    loop {
        let mut size = [0; 4];
        from.read_exact(&mut size)?;
        let mut reply = vec![0; u32::from_be_bytes(size) as usize];
        from.read_exact(&mut reply)?;
        if let Some(at) = memchr::memmem::find(&reply, old) {
            reply[at..][..new.len()].copy_from_slice(new);
        }
        to.write_all(&[&size[..], &reply].concat())?;
    }
}
