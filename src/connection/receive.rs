//! Reading replies: frames, their parts, raw bytes, and the timeout.

use byteorder::{BigEndian, ByteOrder};

use super::{Connection, Incoming, Request, Shared, State};
use crate::error::{Error, LinkError};
use crate::network::Io;
use crate::time::Instant;
use crate::wire::fields;
use crate::wire::parser::Parsed;
use crate::wire::schema::Part;

/// The most that it reads in one turn, so that batches are delivered while they are still in the cache.
const TURN_READ_BYTES: usize = 256 << 10;
/// A length and a correlation id.
const FRAME_HEAD_BYTES: usize = 8;
/// A quota cannot mean more than this, and a wrong value must not silence the client.
const MAX_THROTTLE_MS: i32 = 300_000;

impl Connection {
    pub fn begin_turn(&mut self, shared: &mut Shared) {
        self.allowance_bytes = TURN_READ_BYTES;
        self.has_work = false;
        self.set_unread(shared, false);
    }

    pub(super) fn set_unread(&mut self, shared: &mut Shared, has_unread: bool) {
        shared.unread += u32::from(has_unread);
        shared.unread -= u32::from(core::mem::replace(&mut self.has_unread, has_unread));
    }

    /// The next thing that has happened on this connection, or `None` until more bytes arrive.
    pub fn receive(&mut self, shared: &mut Shared, io: &mut Io<'_>) -> Option<Incoming> {
        #[cfg(feature = "sasl")]
        if self.login.is_some() && self.resume_login(shared, io) {
            return Some(self.become_ready());
        }
        loop {
            let incoming = match self.state {
                State::Closed => return None,
                State::Closing { failed } => return self.wind_down(failed),
                State::Negotiating { .. } | State::Ready => self.parse(shared, io.now),
            };
            match incoming {
                Ok(Some(incoming)) if self.is_ready() => return Some(incoming),
                Ok(Some(incoming)) => {
                    if let Some(ready) = self.negotiate(shared, io, incoming) {
                        return Some(ready);
                    }
                }
                Ok(None) if self.read_more(shared, io) || matches!(self.state, State::Closing { .. }) => {}
                Ok(None) => return None,
                Err(error) => self.fail(shared, io, error.into()),
            }
        }
    }

    /// Raw bytes left in the current `Part::Bytes`. None are left once the connection has failed.
    pub fn raw_left(&self) -> usize {
        self.parser.raw_left()
    }

    /// The next `len` raw bytes without taking them, once they have arrived.
    pub fn peek_raw(&mut self, shared: &mut Shared, io: &mut Io<'_>, len: usize) -> Option<&[u8]> {
        while self.inbox.bytes().len() < len {
            self.read_more(shared, io).then_some(())?;
        }
        Some(&self.inbox.bytes()[..len])
    }

    /// Takes raw bytes into `output`, which is no longer than what is left, and returns how many.
    pub fn read_raw(&mut self, shared: &mut Shared, io: &mut Io<'_>, output: &mut [u8]) -> usize {
        // A long piece goes straight from the socket to its place. Short ones share a system call.
        let is_long = output.len() >= self.inbox.capacity() / 2;
        let len = if self.inbox.bytes().is_empty() && is_long {
            let result = self.read_socket(io, output);
            self.account(shared, io, result)
        } else {
            let available = self.peek_raw(shared, io, 1).is_some();
            let len = if available { output.len().min(self.inbox.bytes().len()) } else { 0 };
            output[..len].copy_from_slice(&self.inbox.bytes()[..len]);
            self.inbox.consume(len);
            len
        };
        self.parser.bypass(len);
        len
    }

    /// Shows the raw bytes to `take` as they arrive. True once there are no more.
    #[cfg(any(feature = "groups", feature = "std"))]
    pub fn pass_raw(&mut self, shared: &mut Shared, io: &mut Io<'_>, mut take: impl FnMut(&[u8])) -> bool {
        while self.raw_left() > 0 && self.peek_raw(shared, io, 1).is_some() {
            let len = self.raw_left().min(self.inbox.bytes().len());
            take(&self.inbox.bytes()[..len]);
            self.inbox.consume(len);
            self.parser.bypass(len);
        }
        self.raw_left() == 0
    }

    pub fn skip_raw(&mut self) {
        self.parser.skip_raw();
    }

    /// Notes that the receiver, not the broker, is holding up the reply.
    pub fn excuse_delay(&mut self, now: Instant) {
        self.progress_at = now;
    }

    fn wind_down(&mut self, failed: bool) -> Option<Incoming> {
        if failed {
            self.state = State::Closing { failed: false };
            return Some(Incoming::Failed);
        }
        let Some(request) = self.requests.pop_front() else {
            self.state = State::Closed;
            self.has_work = false;
            return None;
        };
        let is_complete = request.written && request.call.wait_ms.is_none();
        Some(if is_complete { Incoming::Done(request) } else { Incoming::Lost(request) })
    }

    /// Parses what is in the inbox.
    fn parse(&mut self, shared: &mut Shared, now: Instant) -> Result<Option<Incoming>, LinkError> {
        let Some(&request) = self.requests.front() else {
            return self.inbox.bytes().first().map_or(Ok(None), |_| Err(self.explain_stray_bytes()));
        };
        if request.written && request.call.wait_ms.is_none() {
            self.requests.pop_front();
            return Ok(Some(Incoming::Done(request)));
        }
        if self.reply_bytes.is_none() && !self.begin_reply(request, shared.max_id_bytes)? {
            return Ok(None);
        }
        let mut input = self.inbox.bytes();
        let parsed = self.parser.advance(&mut input)?;
        self.inbox.consume(self.inbox.bytes().len() - input.len());
        Ok(match parsed {
            Parsed::NeedMore => None,
            // A login takes its raw bytes from the inbox.
            Parsed::Part(Part::Bytes) if !self.is_ready() && self.inbox.bytes().is_empty() => None,
            Parsed::Part(part) => Some(Incoming::Part(request, part)),
            Parsed::End => Some(self.end_reply(shared, now, request)),
        })
    }

    fn begin_reply(&mut self, request: Request, max_id_bytes: u16) -> Result<bool, LinkError> {
        let Some(head) = self.inbox.bytes().first_chunk::<FRAME_HEAD_BYTES>() else {
            // A TLS alert is shorter than a frame's head.
            return match self.explain_stray_bytes() {
                LinkError::ExpectsTls => Err(LinkError::ExpectsTls),
                _ => Ok(false),
            };
        };
        let len = BigEndian::read_i32(head);
        // An answer to half a request would free blocks that are still being written.
        if len < 4 || BigEndian::read_i32(&head[4..]) != request.correlation || !request.written {
            return Err(self.explain_stray_bytes());
        }
        self.inbox.consume(FRAME_HEAD_BYTES);
        self.parser.start(request.call.api, request.call.version, len as usize - 4, max_id_bytes);
        self.reply_bytes = Some(len as u32);
        Ok(true)
    }

    fn explain_stray_bytes(&self) -> LinkError {
        match self.inbox.bytes() {
            _ if self.is_ready() => LinkError::Malformed("it answers no request"),
            [0x15 | 0x16, 0x03, ..] => LinkError::ExpectsTls,
            _ => LinkError::NotKafka,
        }
    }

    fn end_reply(&mut self, shared: &mut Shared, now: Instant, request: Request) -> Incoming {
        self.requests.pop_front();
        self.progress_at = now;
        self.latency.note_reply(self.reply_bytes.take().unwrap_or(0), now.millis_since(request.sent_at));
        if self.is_ready() {
            self.failures = 0;
            self.timeouts = 0;
            self.has_served = true;
        }
        let throttle_ms = self.parser.fields.get(fields::THROTTLE_MS).clamp(0, MAX_THROTTLE_MS) as u32;
        let stats = &mut shared.status.stats;
        stats.throttled_ms += u64::from(throttle_ms);
        stats.replies += 1;
        stats.reply_wait_ms += now.millis_since(request.sent_at);
        if throttle_ms > 0 && request.call.version >= request.call.api.spec().throttled_since {
            log::debug!("socket {}: throttled for {throttle_ms} ms by a quota", self.socket);
            self.not_before = now + throttle_ms;
        }
        Incoming::Done(request)
    }

    /// Reads into the inbox, or past unwanted bytes. False if nothing came.
    fn read_more(&mut self, shared: &mut Shared, io: &mut Io<'_>) -> bool {
        if !matches!(self.state, State::Negotiating { .. } | State::Ready) {
            return false;
        }
        let unwanted = self.parser.skip_left().min(shared.staging.len());
        if unwanted > self.inbox.capacity() {
            let result = self.read_socket(io, &mut shared.staging[..unwanted]);
            let len = self.account(shared, io, result);
            self.parser.bypass(len);
            return len > 0;
        }
        let result = match self.allowance_bytes {
            0 => Ok(0),
            _ => self.inbox.fill(|space| io.network.read(self.socket, space)),
        };
        self.account(shared, io, result) > 0
    }

    fn read_socket(&self, io: &mut Io<'_>, buffer: &mut [u8]) -> Result<usize, Error> {
        if self.allowance_bytes == 0 { Ok(0) } else { io.network.read(self.socket, buffer) }
    }

    /// Books the result of a read. The timeout is checked only here, after the socket proved empty:
    /// a reply that arrived during a long gap between polls is not late.
    fn account(&mut self, shared: &mut Shared, io: &mut Io<'_>, result: Result<usize, Error>) -> usize {
        match result {
            Ok(0) if self.allowance_bytes == 0 => self.set_unread(shared, true),
            Ok(0) if io.now >= self.timeout_at(shared) => {
                let (count, cause) = match self.is_ready() {
                    true => (&mut self.timeouts, LinkError::ReplyTimeout),
                    false => (&mut self.setup_timeouts, LinkError::ConnectTimeout),
                };
                *count = count.saturating_add(1);
                self.fail(shared, io, cause.into());
            }
            Ok(0) => {}
            Ok(len) => {
                self.allowance_bytes = self.allowance_bytes.saturating_sub(len);
                self.progress_at = io.now;
                shared.status.stats.bytes_received += len as u64;
                self.traffic.bytes_received += len as u64;
                return len;
            }
            Err(error) => self.fail(shared, io, error),
        }
        0
    }
}
