//! What the core asks of its host's network.

use alloc::sync::Arc;
use core::fmt;
use core::str::FromStr;

use crate::config::SecurityProtocol;
use crate::error::{Error, ErrorKind};
use crate::time::Instant;

/// The longest host name that DNS allows.
pub(crate) const MAX_HOST_BYTES: usize = 253;

pub(crate) const MAX_PIECES: usize = 32;

/// Nonblocking byte streams to brokers. No method may block.
///
/// The core numbers its sockets from 0 up to the plan's `sockets`. After an error it calls
/// [`close`](Self::close). The host calls `drive` again when a socket becomes readable or writable.
pub trait Network {
    /// Whether these streams are TLS. If `security.protocol` asks for it and they are not, nothing is sent.
    fn is_encrypted(&self) -> bool {
        false
    }

    /// Starts to look up `address` and connect to it. Failure may also be reported by a later call.
    fn connect(&mut self, socket: usize, address: &Address) -> Result<(), Error>;

    /// Whether [`write`](Self::write) is worth trying. This saves gathering bytes for a full socket.
    fn is_writable(&mut self, socket: usize) -> bool;

    /// Takes as many of `bytes` as fit: 0 when still connecting or full.
    fn write(&mut self, socket: usize, bytes: &[u8]) -> Result<usize, Error>;

    /// The same for up to 32 pieces in a row, none empty. A host that can send them in one call saves some.
    fn write_pieces(&mut self, socket: usize, pieces: &[&[u8]]) -> Result<usize, Error> {
        pieces.first().map_or(Ok(0), |first| self.write(socket, first))
    }

    /// Fills `buffer` with what has arrived: 0 when nothing has. The end of the stream is
    /// [`LinkError::Closed`](crate::LinkError::Closed).
    fn read(&mut self, socket: usize, buffer: &mut [u8]) -> Result<usize, Error>;

    /// Ends the connection.
    fn close(&mut self, socket: usize);

    /// Ends the connection and drops whatever it has not sent, as a TCP reset does.
    fn abort(&mut self, socket: usize) {
        self.close(socket);
    }
}

/// The outside world during one turn of the loop.
pub(crate) struct Io<'a> {
    pub network: &'a mut dyn Network,
    pub now: Instant,
}

/// A broker's host and port. It parses from `host`, `host:port` or `[v6]:port`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    host: Arc<str>,
    port: u16,
}

impl Address {
    pub(crate) fn new(host: &str, port: u16) -> Self {
        Self { host: host.into(), port }
    }

    /// A name, or an IP address without brackets.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The TCP port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Parses addresses separated by commas or white space.
    pub(crate) fn parse_list(
        list: &str,
        protocol: SecurityProtocol,
    ) -> impl Iterator<Item = Result<Self, Error>> {
        list.split(|c: char| c == ',' || c.is_whitespace()).filter(|item| !item.is_empty()).map(move |item| {
            match split_scheme(item) {
                Some((scheme, rest)) if scheme.eq_ignore_ascii_case(&protocol.scheme()) => rest.parse(),
                _ => item.parse(),
            }
        })
    }

    pub(crate) fn is_legal_host(host: &str) -> bool {
        (1..=MAX_HOST_BYTES).contains(&host.len())
            && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:%".contains(&byte))
    }
}

/// Searches for a character, because the search for a string takes 2 KiB of code.
fn split_scheme(text: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = text.split_once(':')?;
    Some((scheme, rest.strip_prefix("//")?))
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let invalid = |why: &str| {
            Error::from(ErrorKind::InvalidSetting).with_detail(format_args!("broker address {text:?} {why}"))
        };
        if text.contains('@') {
            let rule = "a broker address cannot hold credentials: use sasl.username and sasl.password";
            return Err(Error::from(ErrorKind::InvalidSetting).with_detail(rule));
        }
        if split_scheme(text).is_some() {
            return Err(invalid("has a scheme that is not security.protocol: write host:port"));
        }
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !text.ends_with(']') => (host, port),
            _ => (text, "9092"),
        };
        let host = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
            Some(bracketed) => bracketed,
            None if host.contains(':') => return Err(invalid("needs brackets for IPv6, as in [::1]:9092")),
            None => host,
        };
        match port.parse() {
            Ok(0) | Err(_) => Err(invalid("needs a port from 1 to 65535")),
            Ok(_) if !Self::is_legal_host(host) => Err(invalid("needs a host name or an IP address")),
            Ok(port) => Ok(Self::new(host, port)),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(f, "[{}]:{}", self.host, self.port),
            false => write!(f, "{}:{}", self.host, self.port),
        }
    }
}
