//! OAUTHBEARER (RFC 7628): the application's token, and when to ask for the next.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::Exchange;
use crate::config::{MAX_SECRET_BYTES, Secret, Settings, invalid};
use crate::error::{Error, ErrorKind, LoginError};
use crate::time::Instant;

pub(crate) struct Tokens {
    token: Option<Secret>,
    /// Counts tokens, so that a late refusal of an old one does not condemn the new.
    serial: u32,
    renew_at: Instant,
    expires_at: Instant,
    /// Whether the application has been asked for the next token.
    pub is_wanted: bool,
    /// In their wire form.
    extensions: String,
}

impl Tokens {
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let (renew_at, expires_at) = (Instant::PAST, Instant::PAST);
        let extensions = String::new();
        let mut tokens = Self { token: None, serial: 0, renew_at, expires_at, is_wanted: true, extensions };
        tokens.set_extensions(settings.oauth_extensions.as_deref().unwrap_or_default())?;
        if let Some(token) = &settings.oauth_token {
            tokens.set(&token.0, u64::MAX, Instant::PAST)?;
        }
        Ok(tokens)
    }

    pub fn set_extensions(&mut self, list: &str) -> Result<(), Error> {
        let listed = list.split(',').map(str::trim);
        let extensions = listed.filter(|pair| !pair.is_empty()).map(|pair| {
            let (name, value) =
                pair.split_once('=').map_or(("", ""), |(name, value)| (name.trim(), value.trim()));
            let is_name = !matches!(name, "" | "auth") && name.bytes().all(|byte| byte.is_ascii_alphabetic());
            let is_value = !value.is_empty() && value.bytes().all(|byte| matches!(byte, b' '..=b'~'));
            let malformed =
                || invalid("sasl.oauthbearer.extensions must be name=value pairs, with letters for names");
            (is_name && is_value).then(|| format!("{name}={value}\x01")).ok_or_else(malformed)
        });
        self.extensions = extensions.collect::<Result<_, _>>()?;
        Ok(())
    }

    pub fn set(&mut self, token: &str, lifetime_ms: u64, now: Instant) -> Result<(), Error> {
        // One that was read from a file ends in a newline.
        let token = token.trim();
        if !(1..=MAX_SECRET_BYTES).contains(&token.len())
            || !token.bytes().all(|byte| byte.is_ascii_graphic())
        {
            let rule = format!(
                "a token must be 1 to {MAX_SECRET_BYTES} printable ASCII characters, without \"Bearer \""
            );
            return Err(Error::from(ErrorKind::InvalidArgument).with_detail(rule));
        }
        let after =
            |millis: u64| Instant::from_millis(now.millis_since(Instant::PAST).saturating_add(millis));
        // The broker ends a session with its token, and the connection logs in again at 70% of that.
        self.renew_at = if lifetime_ms == u64::MAX { Instant::NEVER } else { after(lifetime_ms / 3 * 2) };
        self.token = Some(token.into());
        self.expires_at = after(lifetime_ms);
        self.serial = self.serial.wrapping_add(1);
        self.is_wanted = false;
        Ok(())
    }

    pub fn is_valid(&self, now: Instant) -> bool {
        now < self.expires_at
    }

    /// When the application is to be asked, unless it has been.
    pub fn renew_at(&self) -> Instant {
        if self.is_wanted { Instant::NEVER } else { self.renew_at }
    }

    pub(super) fn secret(&self) -> &str {
        self.token.as_ref().map_or("", |token| &token.0)
    }

    pub(super) fn present(&self) -> Result<(Exchange, Vec<u8>), Error> {
        let token = self.token.as_ref().ok_or(LoginError::NoToken)?;
        let message = format!("n,,\x01auth=Bearer {}\x01{}\x01", token.0, self.extensions);
        Ok((Exchange::Presented(self.serial), message.into_bytes()))
    }

    pub(super) fn reject(&mut self, serial: u32) {
        if serial == self.serial {
            self.renew_at = Instant::PAST;
        }
    }
}
