//! TLS 1.3 without `std`: embedded-tls speaks it, and webpki judges the broker's certificate.
//!
//! That library can pause only as a future. So each `session` is one, which is polled in place with no
//! executor, and meets the client and the socket through a `pipe`.

mod framing;
mod pipe;
mod session;
mod signatures;
mod verify;

use alloc::boxed::Box;
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::cell::RefCell;
use core::pin::Pin;
use core::task::{Context, Waker};

use self::pipe::Pipe;
pub use self::session::RecordSize;
pub use self::verify::Trust;
use super::{Crypto, all_in_use};
use crate::address::Address;
use crate::error::{Error, LinkError};
use crate::network::Network;
use crate::time::Now;

/// A fixed number of TLS connections, whose memory is taken at the start.
pub struct Tls {
    slots: Vec<Slot>,
}

struct Slot {
    /// The client's number for it, while it is in use.
    socket: Option<usize>,
    pipe: Rc<RefCell<Pipe>>,
    session: Pin<Box<dyn Future<Output = ()>>>,
}

impl Tls {
    /// Makes room for this many connections at once. It fails if a CA's certificate cannot be read.
    pub fn new(connections: usize, trust: Trust, crypto: Crypto, size: RecordSize) -> Result<Self, Error> {
        trust.anchors_are_valid()?;
        let slot = |_| {
            let pipe = Rc::new(RefCell::new(Pipe::default()));
            Slot { socket: None, session: Box::pin(session::serve(pipe.clone(), trust, crypto, size)), pipe }
        };
        Ok(Self { slots: (0..connections).map(slot).collect() })
    }

    /// The network for one turn, on top of `tcp`. Certificates are checked against `now`.
    pub fn over(&mut self, tcp: &mut dyn Network, now: Now) -> impl Network {
        for slot in &mut self.slots {
            slot.pipe.borrow_mut().unix_ms = now.unix_ms;
            slot.pump(tcp);
        }
        Encrypted { slots: &mut self.slots, tcp }
    }
}

impl Slot {
    fn poll(&mut self) {
        _ = self.session.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    }

    /// Runs the session until it needs the broker or the client.
    fn pump(&mut self, tcp: &mut dyn Network) {
        let Some(socket) = self.socket else { return };
        // A peer that never stops sending must not keep the loop from its other work.
        for _ in 0..1024 {
            let before = self.pipe.borrow().moved_bytes();
            self.pipe.borrow_mut().exchange(tcp, socket);
            self.poll();
            if self.pipe.borrow().moved_bytes() == before {
                return;
            }
        }
    }
}

struct Encrypted<'a, 'b> {
    slots: &'a mut [Slot],
    tcp: &'b mut dyn Network,
}

fn slot_of(slots: &mut [Slot], socket: usize) -> Result<&mut Slot, LinkError> {
    slots.iter_mut().find(|slot| slot.socket == Some(socket)).ok_or(LinkError::Closed)
}

impl Encrypted<'_, '_> {
    fn release(&mut self, socket: usize) {
        if let Ok(slot) = slot_of(self.slots, socket) {
            slot.socket = None;
            slot.pipe.borrow_mut().reset();
            slot.poll();
        }
    }
}

impl Network for Encrypted<'_, '_> {
    fn is_encrypted(&self) -> bool {
        true
    }

    fn connect(&mut self, socket: usize, address: &Address) -> Result<(), Error> {
        self.release(socket);
        let free = self.slots.iter_mut().find(|slot| slot.socket.is_none());
        let slot = free.ok_or_else(|| all_in_use("TLS connection"))?;
        self.tcp.connect(socket, address)?;
        slot.socket = Some(socket);
        slot.pipe.borrow_mut().broker = Some(address.clone());
        Ok(())
    }

    fn is_writable(&mut self, socket: usize) -> bool {
        slot_of(self.slots, socket).map_or(true, |slot| {
            let pipe = slot.pipe.borrow();
            pipe.failure.is_some() || (pipe.is_open && pipe.from_client.room() > 0)
        })
    }

    fn write(&mut self, socket: usize, bytes: &[u8]) -> Result<usize, Error> {
        self.write_pieces(socket, &[bytes])
    }

    fn write_pieces(&mut self, socket: usize, pieces: &[&[u8]]) -> Result<usize, Error> {
        let (slot, mut taken) = (slot_of(self.slots, socket)?, 0);
        slot.pipe.borrow().check()?;
        if !slot.pipe.borrow().is_open {
            return Ok(0);
        }
        'pieces: for mut piece in pieces.iter().copied() {
            while !piece.is_empty() {
                let len = slot.pipe.borrow_mut().from_client.put(piece);
                if len == 0 {
                    break 'pieces;
                }
                (piece, taken) = (&piece[len..], taken + len);
                slot.pump(self.tcp);
            }
        }
        slot.pipe.borrow_mut().wants_flush = true;
        slot.pump(self.tcp);
        Ok(taken)
    }

    fn read(&mut self, socket: usize, buffer: &mut [u8]) -> Result<usize, Error> {
        let (slot, mut filled) = (slot_of(self.slots, socket)?, 0);
        while filled < buffer.len() {
            slot.pump(self.tcp);
            let mut pipe = slot.pipe.borrow_mut();
            match pipe.to_client.take(&mut buffer[filled..]) {
                0 if filled == 0 => return pipe.check().map(|()| 0),
                0 => break,
                len => filled += len,
            }
        }
        Ok(filled)
    }

    fn close(&mut self, socket: usize) {
        self.release(socket);
        self.tcp.close(socket);
    }

    fn abort(&mut self, socket: usize) {
        self.release(socket);
        self.tcp.abort(socket);
    }
}
