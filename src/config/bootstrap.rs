//! Reading the addresses of the bootstrap list.

use core::str::FromStr;

use super::SecurityProtocol;
use crate::address::Address;
use crate::error::{Error, ErrorKind};

impl Address {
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
}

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
