//! Sockets in memory.

use std::collections::VecDeque;
use std::io::Read;

use pollka::core::Network;
use pollka::{Address, Error, LinkError};

use super::broker::Session;
use super::heap;

/// How many bytes a socket may carry each way in one turn.
pub const PIECES: [usize; 8] = [usize::MAX, usize::MAX, usize::MAX, 1000, 200, 61, 7, 1];

#[derive(Default)]
pub struct Socket {
    pub to_client: VecDeque<u8>,
    pub to_broker: Vec<u8>,
    pub session: Session,
    /// The stream ends once `to_client` has been read.
    pub is_ended: bool,
    pub is_clogged: bool,
    readable_bytes: usize,
    writable_bytes: usize,
}

impl Socket {
    /// Takes the oldest whole request, without its length.
    pub fn take_request(&mut self) -> Option<Vec<u8>> {
        let end = 4 + u32::from_be_bytes(*self.to_broker.first_chunk()?) as usize;
        let request = self.to_broker.get(4..end)?.to_vec();
        self.to_broker.drain(..end);
        Some(request)
    }
}

pub struct Sockets {
    /// By the client's numbers; `None` is closed.
    slots: Vec<Option<Socket>>,
    max_sockets: usize,
    pub piece_bytes: usize,
    pub refuses: bool,
    /// Whether a real host would be woken again: a socket connected, or bytes moved.
    pub is_active: bool,
}

impl Sockets {
    pub fn new(max_sockets: usize) -> Self {
        Self { slots: Vec::new(), max_sockets, piece_bytes: usize::MAX, refuses: false, is_active: false }
    }

    pub fn begin_turn(&mut self) {
        self.is_active = false;
        for socket in self.slots.iter_mut().flatten() {
            (socket.readable_bytes, socket.writable_bytes) = (self.piece_bytes, self.piece_bytes);
        }
    }

    pub fn open(&mut self) -> impl Iterator<Item = &mut Socket> {
        self.slots.iter_mut().flatten()
    }

    /// One of the open sockets, whatever `choice` is.
    pub fn choose(&mut self, choice: u8) -> Option<&mut Socket> {
        let index = usize::from(choice).checked_rem(self.open().count())?;
        self.open().nth(index)
    }

    fn get(&mut self, socket: usize) -> &mut Socket {
        self.slots[socket].as_mut().expect("the client should use only open sockets")
    }
}

impl Network for Sockets {
    fn connect(&mut self, socket: usize, _: &Address) -> Result<(), Error> {
        assert!(socket < self.max_sockets, "socket {socket} is outside the plan");
        heap::exempt(|| self.slots.resize_with(self.slots.len().max(socket + 1), || None));
        assert!(self.slots[socket].is_none(), "socket {socket} is already open");
        if self.refuses {
            return Err(LinkError::Refused.into());
        }
        (self.slots[socket], self.is_active) = (Some(Socket::default()), true);
        Ok(())
    }

    fn is_writable(&mut self, socket: usize) -> bool {
        !self.get(socket).is_clogged
    }

    fn write(&mut self, socket: usize, bytes: &[u8]) -> Result<usize, Error> {
        let socket = self.get(socket);
        if socket.is_ended {
            return Err(LinkError::Closed.into());
        }
        let len = bytes.len().min(socket.writable_bytes);
        heap::exempt(|| socket.to_broker.extend_from_slice(&bytes[..len]));
        socket.writable_bytes -= len;
        self.is_active |= len > 0;
        Ok(len)
    }

    fn read(&mut self, socket: usize, buffer: &mut [u8]) -> Result<usize, Error> {
        let socket = self.get(socket);
        if socket.is_ended && socket.to_client.is_empty() {
            return Err(LinkError::Closed.into());
        }
        let len = buffer.len().min(socket.readable_bytes).min(socket.to_client.len());
        socket.to_client.read_exact(&mut buffer[..len]).unwrap();
        socket.readable_bytes -= len;
        self.is_active |= len > 0;
        Ok(len)
    }

    fn close(&mut self, socket: usize) {
        self.slots[socket] = None;
    }
}
