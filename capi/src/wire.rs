//! The interceptors for requests, responses and brokers' states, which follow the frames on each socket.

use std::collections::{HashMap, VecDeque};
use std::ffi::{CStr, c_char, c_int};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use pollka::Address;

use crate::code::Code;
use crate::ffi::{Opaque, c_string};
use crate::handle::{Handle, State};

/// The socket, the broker and its id, the API and its version, the correlation id, and the size.
pub type OnRequest =
    unsafe extern "C" fn(*const Handle, c_int, *const c_char, i32, i16, i16, i32, usize, Opaque) -> Code;
/// The same, then the round trip in microseconds and an error.
pub type OnResponse = unsafe extern "C" fn(
    *const Handle,
    c_int,
    *const c_char,
    i32,
    i16,
    i16,
    i32,
    usize,
    i64,
    Code,
    Opaque,
) -> Code;
/// The broker's id, the protocol, the host, the port and the state.
pub type OnState = unsafe extern "C" fn(
    *const Handle,
    i32,
    *const c_char,
    *const c_char,
    c_int,
    *const c_char,
    Opaque,
) -> Code;

/// A frame's length, and what follows it in a request: the API, its version and the correlation id.
type Head = [u8; 12];
/// With `acks=0` no reply takes a request off the list.
const MAX_UNANSWERED: usize = 64;

#[derive(Default)]
struct Frames {
    head: Head,
    seen_bytes: usize,
}

impl Frames {
    /// Takes from `bytes` up to the end of a frame, and returns its head and size if it has ended.
    fn next(&mut self, bytes: &mut &[u8]) -> Option<(Head, usize)> {
        loop {
            let size = if self.seen_bytes < 4 {
                4
            } else {
                (number(&self.head, 0) as u32 as usize).saturating_add(4)
            };
            if self.seen_bytes == size {
                return Some((self.head, std::mem::take(&mut self.seen_bytes)));
            }
            let piece = bytes
                .split_off(..bytes.len().min(size - self.seen_bytes))
                .filter(|piece| !piece.is_empty())?;
            self.head.iter_mut().skip(self.seen_bytes).zip(piece).for_each(|(to, from)| *to = *from);
            self.seen_bytes += piece.len();
        }
    }
}

fn number(head: &Head, at: usize) -> i32 {
    i32::from_be_bytes([head[at], head[at + 1], head[at + 2], head[at + 3]])
}

#[derive(Clone, Copy)]
struct Request {
    api: i16,
    version: i16,
    correlation: i32,
    sent_at: Instant,
}

struct Link {
    broker: Address,
    requests: Frames,
    responses: Frames,
    unanswered: VecDeque<Request>,
    is_up: bool,
    /// An interceptor has closed the socket, whose number may be another's by now.
    is_gone: bool,
}

#[derive(Default)]
pub struct Wire {
    links: Mutex<HashMap<RawFd, Link>>,
    ids: Mutex<Vec<(Address, i32)>>,
    /// Why the program has last refused a certificate. The next turn logs it.
    refusal: Mutex<Option<String>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Wire {
    /// -1 until the metadata has named it.
    pub fn broker_id(&self, broker: &Address) -> i32 {
        lock(&self.ids).iter().find(|known| known.0 == *broker).map_or(-1, |known| known.1)
    }

    pub fn note_refusal(&self, reason: String) {
        *lock(&self.refusal) = Some(reason);
    }
}

impl State {
    /// The hooks run inside a client, and so can neither ask it for ids nor log.
    pub fn note_broker_ids(&mut self) {
        let handle = self.cx.handle;
        if !handle.intercepts_wire() && handle.conf.verify.is_none() {
            return;
        }
        let brokers = self.metrics().into_iter().flat_map(|client| client.brokers);
        *lock(&handle.wire.ids) =
            brokers.filter(|broker| broker.id >= 0).map(|broker| (broker.address, broker.id)).collect();
        let refusal = lock(&handle.wire.refusal).take();
        refusal.into_iter().for_each(|reason| self.cx.log(libc::LOG_ERR, c"SSLCERTVRFY", reason));
    }
}

impl Handle {
    pub fn intercepts_wire(&self) -> bool {
        let chains = self.chains();
        !(chains.request.is_empty() && chains.response.is_empty() && chains.state.is_empty())
    }

    pub fn note_opened(&self, fd: RawFd, broker: &Address) {
        let (requests, responses, unanswered, is_up, is_gone) = Default::default();
        lock(&self.wire.links)
            .insert(fd, Link { broker: broker.clone(), requests, responses, unanswered, is_up, is_gone });
        self.show_state(broker, c"CONNECT");
    }

    /// False if the socket has been closed already.
    pub fn note_closed(&self, fd: RawFd) -> bool {
        let Some(link) = lock(&self.wire.links).remove(&fd) else { return true };
        link.unanswered
            .iter()
            .for_each(|request| self.show_response(-1, &link.broker, request, 0, Code::TRANSPORT));
        self.show_state(&link.broker, c"DOWN");
        !link.is_gone
    }

    pub fn note_sent(&self, socket: BorrowedFd<'_>, mut bytes: &[u8]) -> io::Result<()> {
        let (fd, mut links) = (socket.as_raw_fd(), lock(&self.wire.links));
        let Some(link) = links.get_mut(&fd) else { return Ok(()) };
        while let Some((head, size)) = link.requests.next(&mut bytes) {
            let (api, version, correlation) =
                ((number(&head, 4) >> 16) as i16, number(&head, 4) as i16, number(&head, 8));
            link.unanswered.drain(..link.unanswered.len().saturating_sub(MAX_UNANSWERED));
            link.unanswered.push_back(Request { api, version, correlation, sent_at: Instant::now() });
            let (name, id) = (c_string(&link.broker), self.wire.broker_id(&link.broker));
            // SAFETY: the application gave the callback for these arguments.
            self.chains().request.each(|call, opaque| unsafe {
                call(self, fd, name.as_ptr(), id, api, version, correlation, size, opaque)
            });
            // No event would tell of a socket that an interceptor has closed.
            rustix::io::fcntl_getfd(socket).inspect_err(|_| link.is_gone = true)?;
        }
        Ok(())
    }

    pub fn note_received(&self, socket: BorrowedFd<'_>, mut bytes: &[u8]) {
        let (fd, mut links) = (socket.as_raw_fd(), lock(&self.wire.links));
        let Some(link) = links.get_mut(&fd) else { return };
        while let Some((head, size)) = link.responses.next(&mut bytes) {
            let mut oldest_first = std::iter::from_fn(|| link.unanswered.pop_front());
            let Some(request) = oldest_first.find(|request| request.correlation == number(&head, 4)) else {
                continue;
            };
            self.show_response(fd, &link.broker, &request, size, Code::NONE);
            if !std::mem::replace(&mut link.is_up, true) {
                self.show_state(&link.broker, c"UP");
            }
        }
    }

    fn show_response(&self, fd: RawFd, broker: &Address, request: &Request, size: usize, code: Code) {
        let (name, id) = (c_string(broker), self.wire.broker_id(broker));
        let Request { api, version, correlation, sent_at } = *request;
        let round_trip_us = if code == Code::NONE { sent_at.elapsed().as_micros() as i64 } else { -1 };
        // SAFETY: the application gave the callback for these arguments.
        self.chains().response.each(|call, opaque| unsafe {
            call(self, fd, name.as_ptr(), id, api, version, correlation, size, round_trip_us, code, opaque)
        });
    }

    fn show_state(&self, broker: &Address, state: &CStr) {
        let protocol = c_string(self.conf.read::<String>("security.protocol").to_ascii_lowercase());
        let (host, id) = (c_string(broker.host()), self.wire.broker_id(broker));
        // SAFETY: the application gave the callback for these arguments.
        self.chains().state.each(|call, opaque| unsafe {
            call(self, id, protocol.as_ptr(), host.as_ptr(), broker.port().into(), state.as_ptr(), opaque)
        });
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn frames_are_found_however_their_bytes_are_cut() {
        let stream = [&[0, 0, 0, 20][..], &[7; 20], &[0, 0, 0, 0], &[0, 0, 0, 4], &[9; 4]].concat();
        for piece_bytes in 1..=stream.len() {
            let (mut frames, mut found) = (super::Frames::default(), Vec::new());
            for mut piece in stream.chunks(piece_bytes) {
                found.extend(
                    std::iter::from_fn(|| frames.next(&mut piece)).map(|(head, size)| (head[7], size)),
                );
            }
            assert_eq!(found, [(7, 24), (7, 4), (9, 8)]);
        }
    }
}
