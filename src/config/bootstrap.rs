//! Reading the addresses of the bootstrap list.

use core::str::FromStr;

use super::values::Value;
use super::{SecurityProtocol, invalid};
use crate::address::Address;
use crate::error::Error;

impl Address {
    /// Parses addresses separated by commas or white space.
    pub(crate) fn parse_list(
        list: &str,
        protocol: SecurityProtocol,
    ) -> impl Iterator<Item = Result<Self, Error>> {
        list.split(|c: char| c == ',' || c.is_whitespace()).filter(|item| !item.is_empty()).map(move |item| {
            let Some((scheme, rest)) = split_scheme(item) else { return item.parse() };
            // Java ignores a scheme, so it may be a listener's name. One that promises protection must get it.
            let is = |word: &str| scheme.eq_ignore_ascii_case(word);
            let lacks_tls = (is("ssl") || is("sasl_ssl") || is("https")) && !protocol.has_tls();
            let lacks_sasl = (is("sasl_plaintext") || is("sasl_ssl")) && !protocol.has_sasl();
            if lacks_tls || lacks_sasl {
                return Err(invalid(format_args!(
                    "a broker address starts with {scheme}://, but security.protocol is {}: set it to match",
                    protocol.show()
                )));
            }
            match scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)) {
                true => rest.parse(),
                false => item.parse(),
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
        if text.bytes().any(|byte| byte == b'@' || byte == b'=') {
            return Err(invalid(
                "a broker address cannot hold credentials or other settings: use sasl.username and sasl.password",
            ));
        }
        let invalid = |why: &str| invalid(format_args!("broker address {text:?} {why}"));
        if text.bytes().any(|byte| byte == b'"' || byte == b'\'') {
            return Err(invalid("has a quote: write host:port without any"));
        }
        if text.contains(';') {
            return Err(invalid("has a semicolon: separate addresses with commas"));
        }
        let text = text.strip_suffix('/').unwrap_or(text);
        if text.contains('/') {
            return Err(invalid("has a scheme or a path: write host:port"));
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
