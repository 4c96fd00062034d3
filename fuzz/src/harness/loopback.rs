//! A listener that the caller's own thread serves, for the clients that have no core to drive.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};

use pollka::Config;

pub struct Loopback {
    listener: TcpListener,
    /// Each with what it has sent and is yet to be taken.
    peers: Vec<(TcpStream, Vec<u8>)>,
}

impl Loopback {
    pub fn open() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self { listener, peers: Vec::new() }
    }

    pub fn address(&self) -> SocketAddr {
        self.listener.local_addr().unwrap()
    }

    /// Whatever address a damaged reply gives, the client dials only this one.
    pub fn config(&self) -> Config {
        let address = self.address();
        Config::new(&address.to_string()).resolver(move |_, _| Ok(vec![address]))
    }

    /// Takes each whole request of Kafka's that has come, with the number of its connection.
    pub fn requests(&mut self) -> Vec<(usize, Vec<u8>)> {
        let mut requests = Vec::new();
        for (peer, (_, unread)) in self.receive().iter_mut().enumerate() {
            while let Some(len) = unread.first_chunk().map(|len| 4 + u32::from_be_bytes(*len) as usize)
                && len <= unread.len()
            {
                requests.push((peer, unread.drain(..len).collect()));
            }
        }
        requests
    }

    pub fn receive(&mut self) -> &mut Vec<(TcpStream, Vec<u8>)> {
        while let Ok((socket, _)) = self.listener.accept() {
            socket.set_nonblocking(true).and(socket.set_nodelay(true)).unwrap();
            self.peers.push((socket, Vec::new()));
        }
        self.peers.iter_mut().for_each(|(socket, unread)| _ = socket.read_to_end(unread));
        &mut self.peers
    }

    /// The client may have hung up.
    pub fn send(&mut self, peer: usize, bytes: &[u8]) {
        _ = self.peers[peer].0.write_all(bytes);
    }
}
