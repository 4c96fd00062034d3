//! A connection's SASL exchange, at its start and again before its session ends (KIP-368).

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;
use core::task::{Poll, Waker};

use super::{Connection, Incoming, Shared, State};
use crate::address::Address;
use crate::config::invalid;
use crate::error::{Error, ErrorCode, ErrorKind, LoginError};
use crate::network::Io;
use crate::sasl::{Exchange, MAX_CHALLENGE_BYTES};
use crate::time::Instant;
use crate::wire::fields;
use crate::wire::schema::Part;
use crate::wire::{Api, requests};

/// A broker drops a connection that logs in again sooner than a second after the last time.
const MIN_SESSION_MS: u64 = 1_100;
/// A refused login waits as if this many connections had failed before it.
const REFUSAL_FAILURES: u8 = 4;
/// How long a mechanism may take over one message. It has to ask a server of its own, perhaps over a slow link.
const MAX_WAIT_MS: u32 = 60_000;

#[derive(Debug)]
pub(super) struct Login {
    broker: Address,
    stage: Stage,
    exchange: Exchange,
    /// The mechanisms that the broker offers, then each of its challenges.
    heard: Vec<u8>,
    /// The length of the session, as the broker's last answer gave it. 0 is no limit.
    lifetime_ms: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stage {
    Planned,
    AwaitsBroker,
    AwaitsMechanism,
    /// It began with credentials that have been replaced.
    Outdated,
}

impl Connection {
    /// Notes whom the next login is to, if this client logs in.
    pub(super) fn plan_login(&mut self, shared: &Shared, broker: &Address) {
        self.login = shared.credentials.as_ref().map(|_| {
            let (broker, exchange) = (broker.clone(), Exchange::Unstarted);
            Box::new(Login { broker, stage: Stage::Planned, exchange, heard: Vec::new(), lifetime_ms: 0 })
        });
    }

    /// Has a login that is under way start again, and one that was refused be tried at once.
    pub fn note_new_credentials(&mut self) {
        if self.is_logging_in()
            && let Some(login) = &mut self.login
        {
            login.stage = Stage::Outdated;
        }
        if self.is_closed() {
            self.forget_failures();
        }
    }

    pub(super) fn is_logging_in(&self) -> bool {
        self.login.as_ref().is_some_and(|login| login.stage != Stage::Planned)
    }

    pub fn awaits_mechanism(&self) -> bool {
        self.login.as_ref().is_some_and(|login| login.stage == Stage::AwaitsMechanism)
    }

    /// Starts to log in. False if this client does not.
    pub(super) fn begin_login(&mut self, shared: &mut Shared, io: &mut Io<'_>) -> bool {
        let (Some(credentials), Some(login)) = (&shared.credentials, &mut self.login) else { return false };
        let mechanism = String::from(credentials.mechanism());
        login.stage = Stage::AwaitsBroker;
        if self.is_ready() {
            self.state = State::Negotiating { until: io.now };
        }
        match self.version(Api::SaslHandshake) {
            Ok(version) => {
                self.ask(shared, io, Api::SaslHandshake, version, |w| requests::sasl_handshake(w, &mechanism))
            }
            Err(kind) => self.fail(shared, io, kind.into()),
        }
        true
    }

    /// Takes a piece of a reply to the login. True once the login is complete.
    pub(super) fn continue_login(
        &mut self,
        shared: &mut Shared,
        io: &mut Io<'_>,
        incoming: Incoming,
    ) -> bool {
        let Some(mut login) = self.login.take() else { return false };
        let outcome = match incoming {
            Incoming::Part(_, Part::Entry) if login.heard.len() < MAX_CHALLENGE_BYTES => {
                let separator = if login.heard.is_empty() { "" } else { ", " };
                login.heard.extend(
                    separator.bytes().chain(self.fields().text().bytes().filter(u8::is_ascii_graphic)),
                );
                Ok(false)
            }
            Incoming::Part(_, Part::Bytes) => {
                let len = self.raw_left().min(self.inbox.bytes().len());
                let room = MAX_CHALLENGE_BYTES.saturating_sub(login.heard.len());
                login.heard.extend(&self.inbox.bytes()[..len.min(room)]);
                self.inbox.consume(len);
                self.parser.bypass(len);
                Ok(false)
            }
            Incoming::Done(request) => self.answer(shared, io, &mut login, request.call.api),
            _ => Ok(false),
        };
        self.settle_login(shared, io, login, outcome)
    }

    /// Goes on with a login that does not wait for the broker. True once it is complete.
    pub(super) fn resume_login(&mut self, shared: &mut Shared, io: &mut Io<'_>) -> bool {
        if self.login.as_ref().is_some_and(|login| login.stage == Stage::Outdated) {
            self.close(shared, io);
        }
        let Some(mut login) = self.login.take_if(|login| login.stage == Stage::AwaitsMechanism) else {
            return false;
        };
        let outcome = self.respond(shared, io, &mut login);
        self.settle_login(shared, io, login, outcome)
    }

    fn settle_login(
        &mut self,
        shared: &mut Shared,
        io: &mut Io<'_>,
        login: Box<Login>,
        outcome: Result<bool, Error>,
    ) -> bool {
        match outcome {
            Ok(true) => return true,
            Ok(false) if matches!(self.state, State::Negotiating { .. }) => self.login = Some(login),
            Ok(false) => {}
            Err(error) => {
                self.failures = self.failures.max(REFUSAL_FAILURES);
                self.fail(shared, io, error);
            }
        }
        false
    }

    fn answer(
        &mut self,
        shared: &mut Shared,
        io: &mut Io<'_>,
        login: &mut Login,
        api: Api,
    ) -> Result<bool, Error> {
        let (Some(credentials), fields) = (&mut shared.credentials, self.fields()) else { return Ok(true) };
        match fields.error() {
            None => {}
            Some(ErrorCode::UNSUPPORTED_SASL_MECHANISM) => {
                let offered = String::from_utf8_lossy(&login.heard);
                return Err(Error::from(LoginError::MechanismNotOffered)
                    .with_detail(format_args!("it offers {offered}")));
            }
            Some(ErrorCode::ILLEGAL_SASL_STATE) if api == Api::SaslHandshake => {
                return Err(LoginError::NotExpected.into());
            }
            Some(ErrorCode::SASL_AUTHENTICATION_FAILED) => {
                return Err(credentials.refused(&mut login.exchange, fields.text()));
            }
            Some(code) => return Err(ErrorKind::Broker(code).into()),
        }
        match api {
            Api::SaslAuthenticate => {
                login.lifetime_ms = fields.get(fields::sasl_authenticate::SESSION_LIFETIME_MS)
            }
            _ => login.heard.clear(),
        }
        self.respond(shared, io, login)
    }

    fn respond(&mut self, shared: &mut Shared, io: &mut Io<'_>, login: &mut Login) -> Result<bool, Error> {
        let Some(credentials) = &mut shared.credentials else { return Ok(true) };
        let waker = io.network.waker().unwrap_or(Waker::noop());
        let response = credentials.respond(&mut login.exchange, &login.broker, &login.heard, waker);
        let Poll::Ready(response) = response else {
            return self.await_mechanism(shared, login, io.now).map(|()| false);
        };
        login.stage = Stage::AwaitsBroker;
        login.heard.clear();
        // The connection's timeout has changed, whatever follows.
        shared.wake_by(Instant::PAST);
        if let Some(message) = response? {
            if message.len() > shared.max_login_bytes {
                let (len, limit) = (message.len(), shared.max_login_bytes);
                return Err(invalid(format_args!(
                    "a login's message has {len} bytes, and the limit is {limit}"
                )));
            }
            let version = self.version(Api::SaslAuthenticate)?;
            self.ask(shared, io, Api::SaslAuthenticate, version, |w| {
                requests::sasl_authenticate(w, &message)
            });
            return Ok(false);
        }
        // A request can wait at the broker behind slow ones, and must be read before the session ends.
        let lifetime_ms = login.lifetime_ms;
        let usable_ms = (lifetime_ms as u64 / 100).saturating_mul((70 + shared.random.below(10)).into());
        let usable_ms = usable_ms.clamp(MIN_SESSION_MS, u32::MAX.into()) as u32;
        self.login_due = if lifetime_ms > 0 { io.now + usable_ms } else { Instant::NEVER };
        Ok(true)
    }

    fn await_mechanism(&mut self, shared: &mut Shared, login: &mut Login, now: Instant) -> Result<(), Error> {
        let State::Negotiating { until } = &mut self.state else { return Ok(()) };
        if core::mem::replace(&mut login.stage, Stage::AwaitsMechanism) != Stage::AwaitsMechanism {
            log::debug!("socket {}: the login waits for its mechanism", self.socket);
            *until = now + MAX_WAIT_MS;
            shared.wake_by(Instant::PAST);
        }
        if now >= *until {
            return Err(
                Error::from(LoginError::TokenUnavailable).with_detail("its server was silent for a minute")
            );
        }
        Ok(())
    }
}
