//! A front for a lone broker, which a program that has no name lookup of ours cannot get around: the
//! broker's address is replaced in every reply.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::{iter, thread};

use crate::support::Cluster;

pub struct Relay {
    listener: TcpListener,
    clients: Arc<Mutex<Vec<Arc<Client>>>>,
    is_silent: Arc<AtomicBool>,
}

struct Client {
    stream: TcpStream,
    replies: AtomicUsize,
}

impl Relay {
    pub fn before(cluster: &Cluster) -> Self {
        // Only a port that was asked for by its number stays reserved after `die`.
        let free = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap();
        let listener = iter::repeat_with(free).find_map(|address| TcpListener::bind(address).ok()).unwrap();
        let (front, back): (_, SocketAddr) =
            (listener.local_addr().unwrap(), cluster.bootstrap().parse().unwrap());
        let relay = Self {
            listener: listener.try_clone().unwrap(),
            clients: Arc::default(),
            is_silent: Arc::default(),
        };
        let (clients, is_silent) = (relay.clients.clone(), relay.is_silent.clone());
        thread::spawn(move || {
            for client in listener.incoming().map_while(Result::ok) {
                let broker = TcpStream::connect(back).unwrap();
                let (mut from, mut to) = (client.try_clone().unwrap(), broker.try_clone().unwrap());
                let client = Arc::new(Client { stream: client, replies: 0.into() });
                clients.lock().unwrap().push(client.clone());
                thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
                let is_silent = is_silent.clone();
                thread::spawn(move || pass_replies(broker, &client, [back, front].map(encode), &is_silent));
            }
        });
        relay
    }

    pub fn address(&self) -> String {
        self.listener.local_addr().unwrap().to_string()
    }

    /// Closes the connections that are past their handshake, as a broker does with idle ones.
    pub fn cut(&self) {
        self.close(2);
    }

    fn close(&self, min_replies: usize) {
        for client in &*self.clients.lock().unwrap() {
            if client.replies.load(Ordering::SeqCst) >= min_replies {
                _ = client.stream.shutdown(Shutdown::Both);
            }
        }
    }

    /// Swallows every reply, and closes nothing.
    pub fn fall_silent(&self) {
        self.is_silent.store(true, Ordering::SeqCst);
    }

    /// Closes every connection, and refuses new ones.
    pub fn die(&self) {
        unsafe { libc::shutdown(self.listener.as_raw_fd(), libc::SHUT_RDWR) };
        self.close(0);
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.die();
    }
}

fn encode(address: SocketAddr) -> Vec<u8> {
    [address.ip().to_string().as_bytes(), &i32::from(address.port()).to_be_bytes()].concat()
}

fn pass_replies(
    mut broker: TcpStream,
    client: &Client,
    [old, new]: [Vec<u8>; 2],
    is_silent: &AtomicBool,
) -> io::Result<()> {
    loop {
        let mut size = [0; 4];
        broker.read_exact(&mut size)?;
        let mut reply = vec![0; u32::from_be_bytes(size) as usize];
        broker.read_exact(&mut reply)?;
        if is_silent.load(Ordering::SeqCst) {
            continue;
        }
        if let Some(at) = reply.windows(old.len()).position(|window| window == old) {
            reply[at..at + new.len()].copy_from_slice(&new);
        }
        (&client.stream).write_all(&[&size, &reply[..]].concat())?;
        client.replies.fetch_add(1, Ordering::SeqCst);
    }
}
