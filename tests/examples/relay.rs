//! A loopback address behind which a broker appears when the test says so.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::{io, thread};

pub struct Relay(TcpListener);

impl Relay {
    /// Callers can connect, and hear nothing.
    pub fn closed() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").unwrap())
    }

    pub fn address(&self) -> String {
        self.0.local_addr().unwrap().to_string()
    }

    /// Joins every caller, waiting or new, to `broker`.
    pub fn open(self, broker: &'static str) {
        thread::spawn(move || {
            for caller in self.0.incoming().flatten() {
                let broker = TcpStream::connect(broker).unwrap();
                forward(caller.try_clone().unwrap(), broker.try_clone().unwrap());
                forward(broker, caller);
            }
        });
    }
}

fn forward(mut from: TcpStream, mut to: TcpStream) {
    thread::spawn(move || {
        _ = io::copy(&mut from, &mut to);
        _ = to.shutdown(Shutdown::Both);
    });
}
