//! The steps from an address to a broker's first answer.

use std::fmt;
use std::net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{io, thread};

use pollka::{Address, Admin, Config, Error, ErrorKind, Event, LinkError, LoginError, Metadata};

use crate::deadline::left;
use crate::properties;

/// `Admin` retries until its timeout, so it is given short ones to let a refusal show at once.
const SHORT_WAIT: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Step {
    Lookup,
    Connect,
    Tls,
    /// Getting a token, or a ticket for Kerberos.
    Token,
    Ticket,
    Login,
    Metadata,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Lookup => "lookup",
            Self::Connect => "connect",
            Self::Tls => "TLS",
            Self::Token => "token",
            Self::Ticket => "ticket",
            Self::Login => "login",
            Self::Metadata => "metadata",
        })
    }
}

#[derive(Clone, Copy)]
pub struct Timeout {
    pub duration: Duration,
    /// Whether it starts again when the broker sends something.
    pub is_for_silence: bool,
}

pub struct Failure {
    pub step: Step,
    /// What happened, and what to do about it.
    pub cause: String,
}

pub struct Probe {
    /// What each step found. It is `None` for one that the settings do not call for.
    pub passed: Vec<(Step, Option<String>)>,
    pub outcome: Result<Metadata, Failure>,
}

impl Probe {
    /// Tries `address` and no other.
    pub fn run(config: &Config, address: &Address, timeout: Timeout) -> Self {
        let mut passed = Vec::new();
        let outcome = walk(config, address, timeout, &mut passed);
        Self { passed, outcome }
    }
}

fn walk(
    config: &Config,
    address: &Address,
    timeout: Timeout,
    passed: &mut Vec<(Step, Option<String>)>,
) -> Result<Metadata, Failure> {
    let deadline = Instant::now() + timeout.duration;
    let sockets = look_up(address, deadline).map_err(|cause| Failure { step: Step::Lookup, cause })?;
    let ips: Vec<_> = sockets.iter().map(|socket| socket.ip().to_string()).collect();
    passed.push((Step::Lookup, address.host().parse::<IpAddr>().is_err().then(|| ips.join(", "))));

    let (socket, took) =
        connect(&sockets, deadline).map_err(|cause| Failure { step: Step::Connect, cause })?;
    passed.push((Step::Connect, Some(format!("{socket} in {} ms", took.as_millis()))));

    let security = Security::of(config);
    let mut is_up = false;
    let answer = ask(config, address, socket, deadline, timeout, &mut is_up);
    let (reached, failed) = match &answer {
        Ok(_) => (Step::Metadata, Step::Metadata),
        Err(error) => security.place(error.kind(), is_up),
    };
    let credential = security.credential.map(|(step, source)| (step, Some(source)));
    let steps = [Some((Step::Tls, security.tls)), credential, Some((Step::Login, security.login))];
    passed.extend(steps.into_iter().flatten().filter(|(step, _)| *step < reached));
    answer.map_err(|error| Failure { step: failed, cause: explain(&error, is_up) })
}

fn look_up(address: &Address, deadline: Instant) -> Result<Vec<SocketAddr>, String> {
    let (address, (sender, receiver)) = (address.clone(), mpsc::channel());
    // The resolver takes no timeout, so a lookup that hangs is left behind.
    thread::spawn(move || sender.send((address.host(), address.port()).to_socket_addrs()));
    match receiver.recv_timeout(left(deadline)) {
        Ok(Ok(sockets)) => Ok(sockets.collect()),
        Ok(Err(error)) => Err(format!("{error}: check the name, and this machine's DNS and /etc/hosts")),
        Err(_) => Err("no answer from the resolver: check this machine's DNS servers, or raise -m".into()),
    }
}

/// The library cannot say whether a silent peer has accepted the connection, so this makes its own.
fn connect(sockets: &[SocketAddr], deadline: Instant) -> Result<(SocketAddr, Duration), String> {
    let mut failure = io::ErrorKind::HostUnreachable.into();
    for (index, socket) in sockets.iter().enumerate() {
        // An address that stays silent leaves time for the others.
        let (start, share) = (Instant::now(), left(deadline) / (sockets.len() - index) as u32);
        match TcpStream::connect_timeout(socket, share.max(Duration::from_millis(1))) {
            Ok(_) => return Ok((*socket, start.elapsed())),
            Err(error) => failure = error,
        }
    }
    Err(match failure.kind() {
        io::ErrorKind::ConnectionRefused => LinkError::Refused.to_string(),
        io::ErrorKind::TimedOut => {
            "no answer: check the address and firewalls on the way, or raise -m".into()
        }
        _ => format!("{failure}: check the address, and this machine's routes"),
    })
}

/// Asks for the brokers, up to the first failure. `is_up` is set once TLS and the login have passed.
fn ask(
    config: &Config,
    address: &Address,
    socket: SocketAddr,
    mut deadline: Instant,
    timeout: Timeout,
    is_up: &mut bool,
) -> Result<Metadata, Error> {
    // Otherwise another broker might answer in this one's place.
    let config = config.clone().brokers(&address.to_string()).resolver(move |_, _| Ok(vec![socket]));
    let (mut admin, start) = (Admin::new(config)?, Instant::now());
    loop {
        // A timeout abandons the request, so its wait goes by how slow the link has been.
        let wait = if *is_up { 4 * start.elapsed() } else { SHORT_WAIT };
        let received_bytes = admin.stats().bytes_received;
        let error = match admin.metadata(Some(&[]), wait.min(left(deadline)).as_millis() as u32) {
            Err(error) if error.timed_out() => error,
            ended => {
                *is_up = true;
                return ended;
            }
        };
        while let Some(event) = admin.next_event() {
            match event {
                Event::LinkUp(_) => *is_up = true,
                Event::LinkDown(error) if error.broker() == Some(address) => return Err(error),
                _ => {}
            }
        }
        // A wait for a token ends by itself, with the reason if it fails.
        let is_waiting = error.kind() == ErrorKind::Login(LoginError::Waiting);
        if timeout.is_for_silence && (is_waiting || admin.stats().bytes_received > received_bytes) {
            deadline = Instant::now() + timeout.duration;
        }
        if left(deadline).as_millis() == 0 || error.kind() == ErrorKind::Login(LoginError::NoToken) {
            return Err(error);
        }
    }
}

fn explain(error: &Error, is_up: bool) -> String {
    // The caller names the address.
    let text = error.cause();
    let silence = |limit| match is_up {
        true => format!("the broker stopped answering: look at its load and its log, or raise {limit}"),
        false => format!("connected, but no answer: check that the port is a broker's, or raise {limit}"),
    };
    match error.kind() {
        ErrorKind::NoAnswer => silence("-m"),
        ErrorKind::Link(LinkError::ConnectTimeout) => silence("socket.connection.setup.timeout.ms"),
        ErrorKind::Link(LinkError::ReplyTimeout) => silence("socket.timeout.ms"),
        ErrorKind::Link(LinkError::Closed) => {
            format!("{text}: check the port and security.protocol, and look at the broker's log")
        }
        _ => text.to_string(),
    }
}

/// What passing each of these steps proves, if the settings call for it.
struct Security {
    tls: Option<String>,
    credential: Option<(Step, String)>,
    login: Option<String>,
}

impl Security {
    fn of(config: &Config) -> Self {
        let get = |name| properties::value(config, name);
        let tls = if get("enable.ssl.certificate.verification") == "false" {
            "encrypted, but the certificate is not verified"
        } else if get("ssl.endpoint.identification.algorithm") == "none" {
            "the certificate is verified, but not its host name"
        } else {
            "the certificate and its host name are verified"
        };
        let (protocol, mechanism, user) =
            (get("security.protocol"), get("sasl.mechanism"), get("sasl.username"));
        let credential = credential(config).filter(|_| protocol.starts_with("sasl"));
        let login = if user.is_empty() { mechanism } else { format!("{mechanism} as {user}") };
        Self {
            tls: protocol.ends_with("ssl").then(|| tls.into()),
            credential,
            login: protocol.starts_with("sasl").then_some(login),
        }
    }

    /// The first step that is not known to have passed, and the step that failed.
    fn place(&self, kind: ErrorKind, is_up: bool) -> (Step, Step) {
        let step = match kind {
            // With no token, nothing is sent.
            ErrorKind::Login(LoginError::NoToken) => return (Step::Tls, Step::Login),
            ErrorKind::Tls(_) | ErrorKind::Link(LinkError::ExpectsTls) => Step::Tls,
            ErrorKind::Login(LoginError::TokenUnavailable | LoginError::Kerberos | LoginError::Waiting) => {
                self.credential.as_ref().map_or(Step::Login, |(step, _)| *step)
            }
            ErrorKind::Login(_) => Step::Login,
            _ if is_up => Step::Metadata,
            // The other kinds come of bytes that were decrypted.
            ErrorKind::NoAnswer
            | ErrorKind::Link(LinkError::ConnectTimeout | LinkError::Closed | LinkError::Other)
                if self.tls.is_some() =>
            {
                Step::Tls
            }
            _ if self.login.is_some() => Step::Login,
            _ => Step::Metadata,
        };
        (step, step)
    }
}

/// The step that gets what the login presents, and where from, if the settings call for one.
fn credential(config: &Config) -> Option<(Step, String)> {
    let get = |name| Some(properties::value(config, name)).filter(|value| !value.is_empty());
    if get("sasl.mechanism")? == "GSSAPI" {
        let source = get("sasl.kerberos.keytab").unwrap_or("the ticket cache".into());
        return Some((Step::Ticket, format!("from {source}")));
    }
    match (get("sasl.oauthbearer.method").as_deref(), get("sasl.oauthbearer.token.endpoint.url")) {
        (Some("aws_msk_iam"), _) => Some((Step::Token, "signed with AWS credentials".into())),
        // Its query might hold a secret.
        (_, Some(url)) => Some((Step::Token, format!("from {}", url.split('?').next().unwrap_or_default()))),
        _ => None,
    }
}
