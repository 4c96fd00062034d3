//! OAUTHBEARER (RFC 7628): the application's token, and when to ask for the next.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::Exchange;
use crate::config::{MAX_EXTENSIONS_BYTES, MAX_SECRET_BYTES, Secret, Settings, invalid};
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
        self.extensions = wire_extensions(list)?;
        Ok(())
    }

    pub fn set(&mut self, token: &str, lifetime_ms: u64, now: Instant) -> Result<(), Error> {
        let token = checked_token(token)?;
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
        Ok((Exchange::Presented(self.serial), bearer_message(&token.0, &self.extensions)))
    }

    pub(super) fn reject(&mut self, serial: u32) {
        if serial == self.serial {
            self.renew_at = Instant::PAST;
        }
    }
}

/// The client's first message. `extensions` are in their wire form.
pub(crate) fn bearer_message(token: &str, extensions: &str) -> Vec<u8> {
    format!("n,,\x01auth=Bearer {token}\x01{extensions}\x01").into_bytes()
}

pub(crate) fn checked_token(token: &str) -> Result<&str, Error> {
    // One that was read from a file ends in a newline.
    let token = token.trim();
    if !(1..=MAX_SECRET_BYTES).contains(&token.len()) || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        let rule = format!(
            "a token must be 1 to {MAX_SECRET_BYTES} printable ASCII characters, without \"Bearer \""
        );
        return Err(Error::from(ErrorKind::InvalidArgument).with_detail(rule));
    }
    Ok(token)
}

/// From `name=value,...`. A comma is part of a value if a backslash escapes it, or if no `name=` follows it.
pub(crate) fn wire_extensions(list: &str) -> Result<String, Error> {
    let malformed = || {
        invalid(format_args!(
            "sasl.oauthbearer.extensions must be name=value pairs of {MAX_EXTENSIONS_BYTES} bytes at most, \
             with letters for names"
        ))
    };
    let (mut pairs, mut piece, mut chars) = (Vec::<String>::new(), String::new(), list.chars());
    loop {
        match chars.next() {
            Some('\\') => piece.push(chars.next().unwrap_or('\\')),
            Some(other) if other != ',' => piece.push(other),
            end => {
                match (pairs.last_mut(), core::mem::take(&mut piece)) {
                    (_, piece) if piece.trim().is_empty() => {}
                    (Some(last), piece) if !piece.contains('=') => *last = format!("{last},{piece}"),
                    (_, piece) => pairs.push(piece),
                }
                if end.is_none() {
                    break;
                }
            }
        }
    }
    let mut wire = String::new();
    for pair in &pairs {
        let (name, value) = pair.split_once('=').ok_or_else(malformed)?;
        let (name, value) = (name.trim(), value.trim());
        let is_name = !matches!(name, "" | "auth") && name.bytes().all(|byte| byte.is_ascii_alphabetic());
        let is_value = !value.is_empty()
            && value.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\t' | b'\r' | b'\n'));
        wire += &format!("{name}={value}\x01");
        if !is_name || !is_value || wire.len() > MAX_EXTENSIONS_BYTES + 1 {
            return Err(malformed());
        }
    }
    Ok(wire)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_of_an_extension_may_hold_commas() {
        for (list, wire) in [
            ("", ""),
            (" a = 1 , b=2,", "a=1\x01b=2\x01"),
            ("pools=p-1,p-2,site=north", "pools=p-1,p-2\x01site=north\x01"),
            (r"dn=cn=a\,ou=b,path=c:\\d", "dn=cn=a,ou=b\x01path=c:\\d\x01"),
        ] {
            assert_eq!(wire_extensions(list).unwrap(), wire);
        }
        for list in
            ["a", "auth=x", "a1=x", "a=", "a=\x01", &format!("a={}", "x".repeat(MAX_EXTENSIONS_BYTES))]
        {
            assert!(wire_extensions(list).is_err(), "{list}");
        }
    }
}
