//! One blocking HTTP/1.1 exchange, for the threads that fetch tokens.
//!
//! It runs on the driver's own sockets, so that a token's server is verified just as a broker is. The usual
//! HTTP libraries bring a third TLS set-up, and the most used writes its traffic, secrets and all, to the log.

use std::fmt::Write;
use std::format;
use std::net::IpAddr;
use std::string::{String, ToString};
use std::vec::Vec;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{Request, Response, Uri};

use super::tls::Tls;
use super::{Driver, Timeout};
use crate::address::Address;
use crate::config::{Config, SecurityProtocol, invalid};
use crate::error::{Error, ErrorKind, LinkError, TlsError};
use crate::network::Network;

/// For a whole exchange. It is under the minute for which a login waits.
const TIMEOUT_MS: u32 = 30_000;
/// A cloud's metadata service is on this machine's own link, and where there is none, nothing answers.
const LINK_LOCAL_TIMEOUT_MS: u32 = 2_000;
const MAX_RESPONSE_BYTES: usize = 256 << 10;
const MAX_HEADERS: usize = 100;

/// The server that a URL names.
pub(super) struct Target {
    pub address: Address,
    pub has_tls: bool,
}

impl Target {
    /// `None` unless it is an HTTP URL with no user in it.
    pub fn of(uri: &Uri) -> Option<Self> {
        Self::of_any_user(uri)
            .filter(|_| uri.authority().is_some_and(|authority| !authority.as_str().contains('@')))
    }

    fn of_any_user(uri: &Uri) -> Option<Self> {
        let has_tls = match uri.scheme_str()? {
            "https" => true,
            "http" => false,
            _ => return None,
        };
        let host_and_port = uri.authority()?.as_str().rsplit('@').next()?;
        let address = match host_and_port == uri.host()? {
            true => format!("{host_and_port}:{}", if has_tls { 443 } else { 80 }).parse(),
            false => host_and_port.parse(),
        };
        Some(Self { address: address.ok()?, has_tls })
    }
}

/// Loads the CAs that `trust` names, so that a wrong file shows when the client is made.
#[cfg_attr(not(feature = "oidc"), expect(dead_code, reason = "AWS's servers have the system's CAs"))]
pub(super) fn check_trust(trust: &Config) -> Result<(), Error> {
    let has_own = trust.settings.ca_file.is_some() || trust.settings.ca_pem.is_some();
    let loaded = if has_own { Tls::new(trust).map(drop) } else { Ok(()) };
    loaded.map_err(|error| invalid(explain(&error)))
}

/// Redirects are not followed: they would carry the credentials elsewhere.
pub(super) fn send(trust: &Config, request: &Request<impl AsRef<[u8]>>) -> Result<Response<Vec<u8>>, String> {
    let (uri, body) = (request.uri(), request.body().as_ref());
    let target = Target::of(uri).ok_or("its URL is not one of HTTP")?;
    let path = uri.path_and_query().map_or("/", |path| path.as_str());
    let slash = if path.starts_with('/') { "" } else { "/" };
    let mut head = format!("{} {slash}{path} HTTP/1.1\r\nconnection: close\r\n", request.method());
    let (host, agent) =
        (uri.authority().map_or("", |host| host.as_str()), concat!("pollka/", env!("CARGO_PKG_VERSION")));
    for (name, value) in [("host", host), ("user-agent", agent), ("content-length", &body.len().to_string())]
    {
        if !request.headers().contains_key(name) {
            _ = write!(head, "{name}: {value}\r\n");
        }
    }
    for (name, value) in request.headers() {
        _ = write!(head, "{name}: {}\r\n", String::from_utf8_lossy(value.as_bytes()));
    }
    Link::open(trust, &target)?.exchange(&[head.as_bytes(), b"\r\n", body].concat(), false)
}

struct Link {
    driver: Driver,
    timeout: Timeout,
}

impl Link {
    fn open(trust: &Config, target: &Target) -> Result<Self, String> {
        let Some(proxy) = proxy_for(target, |name| std::env::var(name).ok()) else {
            return Self::connect(trust, target);
        };
        let proxy: Uri = proxy.parse().map_err(|_| "HTTPS_PROXY is not a URL")?;
        let through = Target::of_any_user(&proxy).filter(|through| !through.has_tls);
        let through = through.ok_or("HTTPS_PROXY is not an http:// URL")?;
        let mut head = format!("CONNECT {0} HTTP/1.1\r\nhost: {0}\r\n", target.address);
        if let Some((user, _)) = proxy.authority().and_then(|authority| authority.as_str().rsplit_once('@')) {
            let user: Vec<u8> = percent_encoding::percent_decode_str(user).collect();
            _ = write!(head, "proxy-authorization: Basic {}\r\n", STANDARD.encode(user));
        }
        let at_proxy = |why: String| format!("proxy {}: {why}", through.address);
        let mut link = Self::connect(trust, &through).map_err(at_proxy)?;
        let status = link.exchange((head + "\r\n").as_bytes(), true).map_err(at_proxy)?.status();
        if !status.is_success() {
            return Err(at_proxy(format!("it answered {status}")));
        }
        link.driver.sockets.begin_tls(0, trust, &target.address).map_err(|error| explain(&error))?;
        Ok(link)
    }

    fn connect(trust: &Config, target: &Target) -> Result<Self, String> {
        let protocol = if target.has_tls { SecurityProtocol::Ssl } else { SecurityProtocol::Plaintext };
        let mut driver =
            Driver::new(&trust.clone().security_protocol(protocol), 1).map_err(|error| explain(&error))?;
        driver.sockets.connect(0, &target.address).map_err(|error| explain(&error))?;
        let is_link_local = matches!(target.address.host().parse(), Ok(IpAddr::V4(ip)) if ip.is_link_local());
        Ok(Self {
            driver,
            timeout: Timeout::after(if is_link_local { LINK_LOCAL_TIMEOUT_MS } else { TIMEOUT_MS }),
        })
    }

    /// A proxy's answer to CONNECT `is_tunnel`, and has no body.
    fn exchange(&mut self, mut request: &[u8], is_tunnel: bool) -> Result<Response<Vec<u8>>, String> {
        let (mut received, mut buffer) = (Vec::new(), [0; 4096]);
        while !self.timeout.has_passed() {
            let sockets = &mut self.driver.sockets;
            let written = if request.is_empty() {
                0
            } else {
                sockets.write(0, request).map_err(|error| explain(&error))?
            };
            request = &request[written..];
            let (len, is_closed) = match sockets.read(0, &mut buffer) {
                Ok(len) => (len, false),
                Err(error) if error.kind() == ErrorKind::Link(LinkError::Closed) => (0, true),
                Err(error) => return Err(explain(&error)),
            };
            received.extend(&buffer[..len]);
            match parse(&received, is_closed || is_tunnel)? {
                Some(response) => return Ok(response),
                None if is_closed => return Err("it closed the connection before it had answered".into()),
                None if received.len() > MAX_RESPONSE_BYTES => return Err("its answer is too long".into()),
                None if written + len > 0 => self.timeout.now = super::clock::instant(),
                None => self.driver.sleep(None, &mut self.timeout).map_err(|error| explain(&error))?,
            }
        }
        Err("it does not answer".into())
    }
}

/// `None` until `bytes` hold a whole response. One that states no length is whole if `may_end`.
fn parse(mut bytes: &[u8], may_end: bool) -> Result<Option<Response<Vec<u8>>>, &'static str> {
    const NOT_HTTP: &str = "its answer is not HTTP";
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut head = httparse::Response::new(&mut []);
    // Interim responses, such as "100 Continue", come before the answer.
    while head.code.is_none_or(|code| code < 200) {
        head = httparse::Response::new(&mut headers);
        let httparse::Status::Complete(head_bytes) = head.parse(bytes).map_err(|_| NOT_HTTP)? else {
            return Ok(None);
        };
        bytes = &bytes[head_bytes..];
    }
    let mut response = Response::builder().status(head.code.unwrap_or_default());
    for header in &*head.headers {
        response = response.header(header.name, header.value);
    }
    let mut response = response.body(Vec::new()).map_err(|_| NOT_HTTP)?;
    let (headers, mut rest) = (response.headers(), bytes);
    if headers.contains_key("transfer-encoding") {
        loop {
            let httparse::Status::Complete((start, len)) =
                httparse::parse_chunk_size(rest).map_err(|_| NOT_HTTP)?
            else {
                return Ok(None);
            };
            if len == 0 {
                return Ok(Some(response));
            }
            let len = usize::try_from(len).map_err(|_| NOT_HTTP)?;
            let Some((chunk, [_, _, after @ ..])) = rest[start..].split_at_checked(len) else {
                return Ok(None);
            };
            response.body_mut().extend(chunk);
            rest = after;
        }
    }
    let body = match headers.get("content-length") {
        Some(len) => rest.get(..len.to_str().ok().and_then(|len| len.parse().ok()).ok_or(NOT_HTTP)?),
        None => Some(rest).filter(|_| may_end),
    };
    Ok(body.map(|body| response.map(|_| body.into())))
}

/// The URL of the proxy that the environment names for `target`, by curl's rules, which librdkafka follows.
fn proxy_for(target: &Target, variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    let either = |name: &str| {
        variable(name).or_else(|| variable(&name.to_uppercase())).filter(|value| !value.is_empty())
    };
    let host = target.address.host().to_ascii_lowercase();
    let is_local = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    let is_exempt = either("no_proxy").unwrap_or_default().split(',').any(|domain| {
        let domain = domain.trim().trim_start_matches('.').to_ascii_lowercase();
        domain == "*"
            || host == domain
            || host.strip_suffix(&domain).is_some_and(|start| start.ends_with('.'))
    });
    let url = either("https_proxy").filter(|_| target.has_tls && !is_local && !is_exempt)?;
    Some(if url.contains("://") { url } else { format!("http://{url}") })
}

/// The library's errors speak of a broker and its settings, and these are about another server.
fn explain(error: &Error) -> String {
    let text = match error.kind() {
        ErrorKind::Link(LinkError::Refused) => return "connection refused".into(),
        ErrorKind::Tls(TlsError::NotTls) => return "it does not answer in TLS".into(),
        _ => error.detail().to_string(),
    };
    ["ca.", "truststore.", "endpoint."]
        .into_iter()
        .fold(text, |text, name| text.replace(&format!("ssl.{name}"), &format!("https.{name}")))
        .replace("the broker", "the server")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const RESPONSES: [&str; 4] = [
        "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\ntoken",
        "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\ntoken",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nto\r\n3;x=y\r\nken\r\n0\r\n",
        "HTTP/1.0 200 OK\r\n\r\ntoken",
    ];

    #[test]
    fn a_response_is_whole_only_at_its_end() {
        for text in RESPONSES {
            assert_eq!(parse(text.as_bytes(), true).unwrap().unwrap().body(), b"token");
            assert!(
                (0..text.len()).all(|len| parse(&text.as_bytes()[..len], false).unwrap().is_none()),
                "{text}"
            );
        }
        assert!(parse(&RESPONSES[0].as_bytes()[..40], true).unwrap().is_none());
    }

    #[test]
    fn only_https_to_another_machine_goes_through_a_proxy() {
        let proxy = |url: &str, exempt: &str| {
            proxy_for(&Target::of(&url.parse().unwrap()).unwrap(), |name| match name {
                "HTTPS_PROXY" => Some("proxy.invalid:3128".into()),
                "no_proxy" => Some(exempt.into()),
                _ => None,
            })
        };
        assert_eq!(proxy("https://id.corp.invalid/t", "rp.invalid").unwrap(), "http://proxy.invalid:3128");
        assert_eq!(proxy("https://id.corp.invalid/t", "x, .CORP.invalid"), None);
        for url in
            ["http://id.corp.invalid/t", "https://127.0.0.1/t", "https://[::1]:8443", "https://localhost"]
        {
            assert_eq!(proxy(url, ""), None);
        }
    }

    proptest! {
        #[test]
        fn a_damaged_response_gives_no_more_than_was_received(
            text in prop::sample::select(&RESPONSES[..]),
            at: prop::sample::Index,
            noise in "[0-9a-f\r\n;: -]{0,20}",
        ) {
            let mut text = text.to_string();
            text.insert_str(at.index(text.len()), &noise);
            if let Ok(Some(response)) = parse(text.as_bytes(), true) {
                prop_assert!(response.body().len() < text.len());
            }
        }
    }
}
