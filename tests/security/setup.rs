//! Configurations for the secure cluster, and the checks that most tests end with.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};
use std::{env, fs, ops, thread};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use pollka::{Config, Error, ErrorKind, Event, Producer, TlsBackend};

use crate::clients::{self, Sender, until};
use crate::data::assert_same;
use crate::support::secure::{Listener, PASSWORD, file};
use crate::support::{Cluster, Message, Properties, Topic, unique_name};

pub const PASSWORD_MECHANISMS: [&str; 3] = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"];

pub fn with(mut config: Config, properties: Properties) -> Config {
    for (name, value) in properties {
        config.set(name, value).unwrap();
    }
    config
}

pub fn at(listener: Listener, properties: Properties) -> Config {
    with(Config::new(&listener.address()).tls_backend(BACKEND.get()), properties)
}

thread_local!(pub static BACKEND: Cell<TlsBackend> = const { Cell::new(TlsBackend::Rustls) });

/// Runs `test` with OpenSSL behind every configuration that is made here. The others have rustls.
pub fn on_openssl<T>(test: impl FnOnce() -> T) -> T {
    println!("with OpenSSL");
    BACKEND.set(TlsBackend::OpenSsl);
    let result = test();
    BACKEND.set(TlsBackend::Rustls);
    result
}

pub fn on_both(test: impl Fn()) {
    test();
    on_openssl(test);
}

/// Runs the calling test again in a process of its own, which has `variables`. True in that process.
pub fn in_own_process(variables: Properties) -> bool {
    const CHILD: &str = "POLLKA_TEST_CHILD";
    if env::var_os(CHILD).is_some() {
        return true;
    }
    let mut child = Command::new(env::current_exe().unwrap());
    child
        .args(["--exact", thread::current().name().unwrap()])
        .env(CHILD, "1")
        .envs(variables.iter().copied());
    let output = child.output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && printed.contains("1 passed"), "{}\n{printed}", output.status);
    false
}

/// Trusts the cluster's CA.
pub fn tls(listener: Listener) -> Config {
    at(listener, &[("security.protocol", "ssl"), ("ssl.ca.location", &file("ca.pem"))])
}

pub fn mutual(listener: Listener, name: &str) -> Config {
    tls(listener).certificate_file(&file(&format!("{name}.pem"))).key_file(&file(&format!("{name}.key")))
}

/// Has no credentials yet.
pub fn sasl(listener: Listener, mechanism: &str) -> Config {
    let config = match listener {
        Listener::SaslTls => with(tls(listener), &[("security.protocol", "sasl_ssl")]),
        _ => at(listener, &[("security.protocol", "sasl_plaintext")]),
    };
    with(config, &[("sasl.mechanisms", mechanism)])
}

pub fn login(listener: Listener, mechanism: &str) -> Config {
    sasl(listener, mechanism).sasl_username("gateway").sasl_password(PASSWORD)
}

/// An unsigned JWT for `gateway`.
pub fn token(expires_at: SystemTime) -> String {
    let expiry = expires_at.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs_f64();
    let claims = format!(r#"{{"sub":"gateway","exp":{expiry:.3}}}"#);
    format!("{}.{}.", URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#), URL_SAFE_NO_PAD.encode(claims))
}

pub fn lasting_token() -> String {
    token(SystemTime::now() + Duration::from_secs(3_600))
}

pub fn topic() -> Topic {
    Cluster::secure().topic("secure", 1)
}

/// Each differs from its neighbours.
pub fn numbered(count: usize, value_bytes: usize) -> Vec<Message> {
    (0..count).map(|index| Message::new(vec![index as u8; value_bytes]).with_key(index.to_string())).collect()
}

/// Writes and reads back records that span several TLS records.
#[track_caller]
pub fn round_trip(config: Config) -> (Topic, Vec<Message>) {
    let topic = topic();
    let stored = clients::write(config.clone(), &topic, &numbered(100, 1_000));
    assert_eq!(stored.len(), 100);
    assert_same(&clients::read(config, &topic), &stored);
    (topic, stored)
}

#[track_caller]
pub fn assert_connects(config: Config) {
    let mut sender = Sender::new(config, "any");
    let event = until("an event", || {
        sender.poll(20);
        sender.producer.next_event()
    });
    assert!(matches!(event, Event::LinkUp(_)), "{event:?}");
}

#[track_caller]
pub fn next_link_failure(sender: &mut Sender) -> Error {
    until("a failure", || match sender.producer.next_event() {
        Some(Event::LinkDown(error)) => Some(error),
        Some(_) => None,
        None => {
            sender.poll(20);
            None
        }
    })
}

#[track_caller]
pub fn assert_says(error: &Error, words: &[&str]) {
    assert!(words.iter().all(|word| error.to_string().contains(word)), "{error} should say {words:?}");
}

/// The first connection fails as `kind`, with a message that has `words`.
#[track_caller]
pub fn assert_fails(config: Config, kind: impl Into<Error>, words: &[&str]) {
    let error = next_link_failure(&mut Sender::new(config, "any"));
    assert_eq!(error.kind(), kind.into().kind(), "{error}");
    assert!(error.broker().is_some(), "{error}");
    assert_says(&error, words);
}

#[track_caller]
pub fn assert_invalid(config: Config, words: &[&str]) {
    let error = Producer::new(config).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidSetting, "{error}");
    assert_says(&error, words);
}

pub fn text(name: &str) -> String {
    fs::read_to_string(file(name)).unwrap()
}

/// What an openssl command makes of one of the cluster's keys.
pub fn convert(key: &str, command: &str) -> String {
    let output = Command::new("openssl").args(command.split(' ')).args(["-in", &file(key)]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// A folder that is removed when it is dropped.
pub struct Scratch(PathBuf);

impl Scratch {
    pub fn new() -> Self {
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(unique_name("secure"));
        fs::create_dir_all(&path).unwrap();
        Self(path)
    }

    /// Returns the file's path.
    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) -> String {
        fs::write(self.0.join(name), text).unwrap();
        format!("{}/{name}", &**self)
    }
}

impl ops::Deref for Scratch {
    type Target = str;

    fn deref(&self) -> &str {
        self.0.to_str().unwrap()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.0);
    }
}
