//! A connection's SASL exchange, at its start and again before its session ends (KIP-368).

use alloc::string::String;
use alloc::vec::Vec;

use super::{Connection, Incoming, Shared, State};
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

#[derive(Debug, Default)]
pub(super) struct Login {
    exchange: Exchange,
    /// The mechanisms that the broker offers, then each of its challenges.
    heard: Vec<u8>,
}

impl Connection {
    /// Starts to log in. False if this client does not.
    pub(super) fn begin_login(&mut self, shared: &mut Shared, io: &mut Io<'_>) -> bool {
        let Some(credentials) = &shared.credentials else { return false };
        let mechanism = credentials.mechanism();
        if self.is_ready() {
            self.state = State::Negotiating { until: io.now };
        }
        self.login = Some(Default::default());
        match self.version(Api::SaslHandshake) {
            Ok(version) => {
                self.ask(shared, io, Api::SaslHandshake, version, |w| requests::sasl_handshake(w, mechanism))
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
        let heard = core::mem::take(&mut login.heard);
        match fields.error() {
            None => {}
            Some(ErrorCode::UNSUPPORTED_SASL_MECHANISM) => {
                let offered = String::from_utf8_lossy(&heard);
                return Err(Error::from(LoginError::MechanismNotOffered)
                    .with_detail(format_args!("it offers {offered}")));
            }
            Some(ErrorCode::ILLEGAL_SASL_STATE) if api == Api::SaslHandshake => {
                return Err(LoginError::NotExpected.into());
            }
            Some(ErrorCode::SASL_AUTHENTICATION_FAILED) => {
                return Err(credentials.refused(&login.exchange, fields.text()));
            }
            Some(code) => return Err(ErrorKind::Broker(code).into()),
        }
        let is_authenticating = api == Api::SaslAuthenticate;
        let lifetime_ms =
            if is_authenticating { fields.get(fields::sasl_authenticate::SESSION_LIFETIME_MS) } else { 0 };
        if let Some(message) = credentials.respond(&mut login.exchange, &heard)? {
            let version = self.version(Api::SaslAuthenticate)?;
            self.ask(shared, io, Api::SaslAuthenticate, version, |w| {
                requests::sasl_authenticate(w, &message)
            });
            return Ok(false);
        }
        // A request can wait at the broker behind slow ones, and must be read before the session ends.
        let usable_ms = (lifetime_ms as u64 / 100).saturating_mul((70 + shared.random.below(10)).into());
        let usable_ms = usable_ms.clamp(MIN_SESSION_MS, u32::MAX.into()) as u32;
        self.login_due = if lifetime_ms > 0 { io.now + usable_ms } else { Instant::NEVER };
        Ok(true)
    }
}
