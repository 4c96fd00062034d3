//! One connection to one broker: its life cycle, and requests matched to replies.
//!
//! [`Connection::send`] encodes a request and starts to write it. [`Connection::receive`] yields
//! each reply in parts. Every request ends in exactly one `Done` or `Lost`.

mod handshake;
mod inbox;
mod latency;
#[cfg(feature = "sasl")]
mod login;
mod meter;
mod outbox;
#[cfg(feature = "groups")]
mod pieces;
mod receive;
mod request;

use alloc::string::String;

use self::inbox::Inbox;
pub(crate) use self::latency::Latency;
pub(crate) use self::meter::Meter;
use self::outbox::{Outbox, Pools};
#[cfg(feature = "groups")]
pub(crate) use self::request::GroupCall;
pub(crate) use self::request::{Call, ConsumerCall, Incoming, Owner, ProducerCall, Request};
use crate::address::Address;
use crate::config::{Config, SecurityProtocol};
use crate::error::{Error, ErrorKind, LinkError, LoginError};
use crate::metrics::Traffic;
use crate::network::Io;
use crate::plan::{Plan, Residency};
use crate::pool::Pool;
use crate::space::Space;
use crate::status::Status;
use crate::time::{Backoff, Instant, Random};
use crate::wire::fields::Fields;
use crate::wire::parser::Parser;
use crate::wire::writer::Writer;
use crate::wire::{Api, Versions};

/// Five produce requests, and room for metadata and a producer id beside them.
const MAX_REQUESTS: usize = 7;
/// The most that one connection writes in one turn, so that a turn stays short.
const TURN_BYTES: usize = 1 << 20;

/// What all of a client's connections share.
pub(crate) struct Shared {
    /// Encoded requests. Records never take from it, so they cannot starve metadata.
    pub control: Pool,
    /// Where a write is gathered, and where unwanted bytes are read to.
    staging: Space,
    pub status: Status,
    pub meter: Meter,
    pub random: Random,
    /// When the client must next look at its timers and queues.
    pub deadline: Instant,
    /// How many connections have more to read than their last turn allowed.
    pub unread: u32,
    pub protocol: SecurityProtocol,
    #[cfg(feature = "sasl")]
    pub credentials: Option<crate::sasl::Credentials>,
    /// What the plan has room for in one message of a login.
    #[cfg(feature = "sasl")]
    pub max_login_bytes: usize,
    /// A connection is waiting for the application's token.
    pub lacks_token: bool,
    client_id: String,
    max_id_bytes: u16,
    socket_timeout_ms: u32,
    connect_timeout_ms: u32,
    max_idle_ms: u32,
    reconnect_backoff: Backoff,
}

impl Shared {
    pub fn new(
        config: &Config,
        plan: &Plan,
        control: Pool,
        staging: Space,
        seed: u64,
    ) -> Result<Self, Error> {
        let settings = &config.settings;
        Ok(Self {
            control,
            staging,
            status: Status::default(),
            meter: Meter::default(),
            random: Random(seed),
            deadline: Instant::NEVER,
            unread: 0,
            protocol: settings.security_protocol(),
            #[cfg(feature = "sasl")]
            credentials: crate::sasl::Credentials::new(config)?,
            #[cfg(feature = "sasl")]
            max_login_bytes: plan.login_bytes,
            lacks_token: false,
            client_id: settings.client_id(),
            max_id_bytes: plan.max_id_bytes,
            socket_timeout_ms: settings.socket_timeout_ms(),
            connect_timeout_ms: settings.connect_timeout_ms(),
            max_idle_ms: settings.max_idle_ms(),
            reconnect_backoff: Backoff {
                first_ms: settings.reconnect_backoff_ms(),
                max_ms: settings.reconnect_backoff_max_ms(),
            },
        })
    }

    #[cfg_attr(not(feature = "sasl"), expect(unused_variables))]
    fn can_log_in(&mut self, now: Instant) -> bool {
        #[cfg(feature = "sasl")]
        if let Some(credentials) = &self.credentials {
            self.lacks_token = !credentials.is_usable(now);
        }
        !self.lacks_token
    }

    pub fn client_id(&self) -> &str {
        &self.client_id
    }

    pub fn wake_by(&mut self, deadline: Instant) {
        self.deadline = self.deadline.min(deadline);
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Closed,
    Negotiating {
        until: Instant,
    },
    Ready,
    /// The socket is closed, and the owner has yet to hear of it.
    Closing {
        failed: bool,
    },
}

#[derive(Debug)]
pub(crate) struct Connection {
    socket: usize,
    state: State,
    versions: Versions,
    requests: heapless::Deque<Request, MAX_REQUESTS>,
    next_correlation: i32,
    outbox: Outbox,
    inbox: Inbox,
    parser: Parser,
    /// The size of the oldest request's reply, while the parser is inside it.
    reply_bytes: Option<u32>,
    /// Tells this opening of the connection from every other of the client.
    serial: u64,
    latency: Latency,
    traffic: Traffic,
    /// Whether this opening has brought metadata, and so has shown which cluster it leads to.
    pub has_metadata: bool,
    /// The cluster's finalized `transaction.version` (KIP-890), as of this opening.
    #[cfg(feature = "transactions")]
    pub transaction_version: i16,
    /// When the oldest request last made progress, or when the connection fell idle.
    progress_at: Instant,
    /// No connecting (while closed) or sending (while throttled) before this.
    not_before: Instant,
    /// What is left of this turn's reading.
    allowance_bytes: usize,
    has_unread: bool,
    /// Whether the next turn has something to do that no socket event will announce.
    has_work: bool,
    #[cfg(feature = "sasl")]
    login: Option<alloc::boxed::Box<login::Login>>,
    /// When the login must be repeated before anything more is sent.
    login_due: Instant,
    /// Whether a request has been answered since the handshake.
    has_served: bool,
    failures: u8,
    timeouts: u8,
    setup_timeouts: u8,
    failure: Option<Error>,
}

impl Connection {
    pub fn new(socket: usize, inbox_bytes: usize) -> Self {
        Self {
            socket,
            state: State::Closed,
            versions: Versions::default(),
            requests: heapless::Deque::new(),
            next_correlation: 0,
            outbox: Outbox::default(),
            inbox: Inbox::new(Residency::Touched.zeroed(inbox_bytes).into()),
            parser: Parser::default(),
            reply_bytes: None,
            serial: 0,
            latency: Latency::UNKNOWN,
            traffic: Traffic::default(),
            has_metadata: false,
            #[cfg(feature = "transactions")]
            transaction_version: 0,
            progress_at: Instant::PAST,
            not_before: Instant::PAST,
            allowance_bytes: 0,
            has_unread: false,
            has_work: false,
            #[cfg(feature = "sasl")]
            login: None,
            login_due: Instant::NEVER,
            has_served: false,
            failures: 0,
            timeouts: 0,
            setup_timeouts: 0,
            failure: None,
        }
    }

    pub fn is_closed(&self) -> bool {
        self.state == State::Closed
    }

    pub fn is_ready(&self) -> bool {
        self.state == State::Ready
    }

    #[cfg(feature = "mock")]
    pub fn is_inside_reply(&self) -> bool {
        self.reply_bytes.is_some()
    }

    pub fn pending_requests(&self) -> usize {
        self.requests.len()
    }

    /// Whether a request waits for the rate limit.
    pub fn is_held_back(&self) -> bool {
        self.outbox.is_held_back
    }

    pub fn serial(&self) -> u64 {
        self.serial
    }

    pub fn latency(&self) -> Latency {
        self.latency
    }

    pub fn traffic(&self) -> Traffic {
        self.traffic
    }

    pub fn forget_traffic(&mut self) {
        self.traffic = Traffic::default();
    }

    /// How long the oldest request has gone without progress.
    pub fn silent_ms(&self, now: Instant) -> u64 {
        if self.requests.is_empty() { 0 } else { now.millis_since(self.progress_at) }
    }

    /// Why the connection last failed, unless it has been ready since.
    pub fn failure(&self) -> Option<&Error> {
        self.failure.as_ref()
    }

    /// The fields of the reply being read.
    pub fn fields(&self) -> &Fields {
        &self.parser.fields
    }

    pub fn version(&self, api: Api) -> Result<u8, ErrorKind> {
        self.versions.get(api).ok_or(ErrorKind::UnsupportedApi(api.spec().name))
    }

    /// Forgets the failures of an address that is no longer this connection's.
    pub fn forget_failures(&mut self) {
        self.failures = 0;
        self.timeouts = 0;
        self.setup_timeouts = 0;
        self.skip_backoff();
    }

    pub fn skip_backoff(&mut self) {
        self.not_before = Instant::PAST;
    }

    /// Whether [`prepare`](Self::prepare) would start to connect now.
    pub fn may_connect(&self, shared: &mut Shared, now: Instant) -> bool {
        self.is_closed() && self.may_act(shared, now) && shared.can_log_in(now)
    }

    /// When it will have been idle for `connections.max.idle.ms`.
    pub fn stale_at(&self, shared: &Shared) -> Instant {
        let can_age = shared.max_idle_ms > 0 && self.is_ready() && self.requests.is_empty();
        if can_age { self.progress_at + shared.max_idle_ms } else { Instant::NEVER }
    }

    /// Whether a request can be sent now. If not, it connects or sets a timer as needed.
    pub fn prepare(&mut self, shared: &mut Shared, io: &mut Io<'_>, address: &Address) -> bool {
        if io.now >= self.stale_at(shared) {
            self.close(shared, io);
        }
        if self.may_connect(shared, io.now) {
            self.open(shared, io, address);
        }
        if self.is_ready() && io.now >= self.login_due {
            // A login cannot share the connection with other requests.
            if self.requests.is_empty() && self.may_act(shared, io.now) && shared.can_log_in(io.now) {
                self.plan_login(shared, address);
                self.begin_login(shared, io);
            }
            return false;
        }
        self.is_ready() && self.outbox.is_empty() && !self.requests.is_full() && self.may_act(shared, io.now)
    }

    fn may_act(&self, shared: &mut Shared, now: Instant) -> bool {
        if shared.meter.is_stopped() {
            return false;
        }
        if now < self.not_before {
            shared.wake_by(self.not_before);
        }
        now >= self.not_before
    }

    /// Encodes a request for a prepared connection, and returns its correlation id. `None` if the control pool has
    /// no room now, or the allowance has none. [`flush`](Self::flush) writes it.
    pub fn send(
        &mut self,
        shared: &mut Shared,
        now: Instant,
        call: Call,
        body: impl FnOnce(&mut Writer<'_>),
    ) -> Option<i32> {
        let correlation = self.next_correlation;
        let mut writer =
            Writer::new(&mut shared.control, call.api, call.version, correlation, &shared.client_id);
        body(&mut writer);
        let size_bytes = writer.size_bytes();
        let mut encoded = writer.finish()?;
        if !shared.meter.admit(size_bytes) {
            encoded.free(&mut shared.control);
            shared.status.needs_attention = true;
            shared.wake_by(Instant::PAST);
            return None;
        }
        log::trace!("socket {}: {} v{} #{correlation}", self.socket, call.api.spec().name, call.version);
        if self.requests.is_empty() {
            self.progress_at = now;
        }
        self.outbox.load(encoded, size_bytes);
        self.requests.extend([Request { call, correlation, written: false, sent_at: now }]);
        self.next_correlation = correlation.wrapping_add(1) & i32::MAX;
        shared.status.stats.requests += 1;
        self.traffic.requests += 1;
        Some(correlation)
    }

    /// Writes what the socket takes of the current request, whose batches lie in `records`.
    /// Returns whether that completed it, or a piece of it.
    pub fn flush(&mut self, shared: &mut Shared, io: &mut Io<'_>, records: &Pool) -> bool {
        let (mut total, was_blocked) = (0, self.outbox.is_blocked);
        self.outbox.is_blocked = !self.outbox.is_empty();
        self.outbox.is_held_back = false;
        while !self.outbox.is_empty() && io.network.is_writable(self.socket) {
            if total >= TURN_BYTES {
                self.has_work = true;
                shared.wake_by(Instant::PAST);
                break;
            }
            let granted_bytes = shared.meter.grant(self.outbox.unwritten_bytes, io.now);
            if granted_bytes == 0 {
                self.hold_back(shared, io.now);
                break;
            }
            let pools = Pools { control: &shared.control, records };
            let write = |pieces: &[&[u8]]| io.network.write_pieces(self.socket, pieces);
            let written = match self.outbox.write(pools, &mut shared.staging, granted_bytes, write) {
                Ok(0) => break,
                Ok(written) => written,
                Err(error) => {
                    self.fail(shared, io, error);
                    break;
                }
            };
            total += written;
            shared.meter.charge(written);
            shared.status.stats.bytes_sent += written as u64;
            self.traffic.bytes_sent += written as u64;
            // A kernel takes bytes for a dead peer too, so later requests prove nothing until it is full.
            if self.requests.len() == 1 || was_blocked {
                self.progress_at = io.now;
            }
            if self.outbox.is_written() {
                self.outbox.clear(&mut shared.control);
                if self.outbox.owed_bytes() > 0 {
                    return true;
                }
                let Some(request) = self.requests.back_mut() else { break };
                request.written = true;
                self.has_work |= request.call.wait_ms.is_none();
                return true;
            }
        }
        false
    }

    /// Waits for the rate limit. That is not the broker's silence, so its timeouts start again.
    fn hold_back(&mut self, shared: &mut Shared, now: Instant) {
        self.outbox.is_held_back = true;
        self.progress_at = now;
        self.restart_setup_timeout(shared, now);
        shared.wake_by(self.deadline(shared));
    }

    /// Closes the socket by choice. Unfinished requests come back as `Lost`.
    pub fn close(&mut self, shared: &mut Shared, io: &mut Io<'_>) {
        if matches!(self.state, State::Closed | State::Closing { .. }) {
            return;
        }
        // A request that was given up on would still take the link's time, and might yet be carried out.
        match self
            .requests
            .iter()
            .any(|request| request.call.api == Api::Produce && request.call.wait_ms.is_some())
        {
            true => io.network.abort(self.socket),
            false => io.network.close(self.socket),
        }
        log::debug!("socket {}: closed, with {} requests unanswered", self.socket, self.requests.len());
        self.outbox.clear(&mut shared.control);
        self.inbox.clear();
        self.set_unread(shared, false);
        #[cfg(feature = "sasl")]
        drop(self.login.take());
        self.state = State::Closing { failed: false };
        self.reply_bytes = None;
        self.parser = Parser::default();
        shared.wake_by(Instant::PAST);
    }

    /// Closes the socket because of `error`, and delays the next attempt.
    pub fn fail(&mut self, shared: &mut Shared, io: &mut Io<'_>, error: Error) {
        // Brokers close idle connections as a matter of course.
        let is_routine =
            self.is_ready() && self.requests.is_empty() && error.kind() == ErrorKind::Link(LinkError::Closed);
        // A listener that wants a login hangs up on the first request without answering any of it.
        let is_first = !self.has_served
            && self.reply_bytes.is_none()
            && self.requests.front().is_some_and(|first| first.call.api == Api::Metadata);
        let wants_login =
            is_first && !shared.protocol.has_sasl() && error.kind() == ErrorKind::Link(LinkError::Closed);
        let error = if wants_login { LoginError::Expected.into() } else { error };
        self.close(shared, io);
        self.not_before =
            io.now + shared.reconnect_backoff.after_failure(&mut self.failures, &mut shared.random);
        if !is_routine {
            log::debug!("socket {}: failed: {error}", self.socket);
            self.traffic.failures += 1;
            self.state = State::Closing { failed: true };
            self.failure = Some(error);
        }
    }

    /// When the connection needs a turn even if its socket stays quiet.
    pub fn deadline(&self, shared: &Shared) -> Instant {
        match self.has_work || matches!(self.state, State::Closing { .. }) {
            true => Instant::PAST,
            false if self.is_held_back() => shared.meter.next_grant(self.outbox.unwritten_bytes),
            false => self.timeout_at(shared),
        }
    }

    /// When the connection is given up on if nothing arrives.
    fn timeout_at(&self, shared: &Shared) -> Instant {
        match (self.state, self.requests.front()) {
            (State::Negotiating { until }, _) => until,
            (State::Ready, Some(oldest)) => {
                let timeout_ms = shared.socket_timeout_ms << self.timeouts.min(3);
                self.progress_at.max(self.not_before) + oldest.call.wait_ms.unwrap_or(0) + timeout_ms
            }
            _ => Instant::NEVER,
        }
    }
}
