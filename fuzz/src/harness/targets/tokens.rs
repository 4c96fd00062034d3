//! The input as a token endpoint's HTTP response. The login must end in a token or in an error.

use std::net::Shutdown;
use std::sync::atomic::{AtomicU64, Ordering};

use pollka::{ErrorKind, Event, LoginError, Mechanism, Producer, SecurityProtocol};

use super::super::broker::{API_VERSIONS, Broker, frame};
use super::super::loopback::Loopback;
use super::logins::versions;

const HANDSHAKE: i16 = 17;

pub fn run(input: &[u8]) -> usize {
    // Clients with the same id would share a token.
    static RUNS: AtomicU64 = AtomicU64::new(0);
    let (mut broker, mut endpoint) = (Loopback::open(), Loopback::open());
    let config = broker
        .config()
        .memory(256 << 10)
        .security_protocol(SecurityProtocol::SaslPlaintext)
        .sasl_mechanism(Mechanism::OAuthBearer)
        .token_endpoint(&format!("http://{}/", endpoint.address()))
        .oidc_client_id(&RUNS.fetch_add(1, Ordering::Relaxed).to_string())
        .oidc_client_secret("secret");
    let mut producer = Producer::new(config).unwrap();
    producer.start_probe(60_000);
    let mut has_answered = false;
    loop {
        producer.poll_io(0).unwrap();
        if let Some(Event::LinkDown(error)) = producer.next_event() {
            assert_eq!(error.kind(), ErrorKind::Login(LoginError::TokenUnavailable), "{error}");
            return 0;
        }
        for (peer, request) in broker.requests() {
            let request = &request[4..];
            let body = match [0, 2].map(|at| i16::from_be_bytes([request[at], request[at + 1]])) {
                [API_VERSIONS, version] => versions(&Broker::default(), version, 1),
                [HANDSHAKE, _] => vec![0; 6],
                _ => return 1,
            };
            broker.send(peer, &frame(request, &body));
        }
        if !has_answered
            && endpoint.receive().first().is_some_and(|(_, request)| request.ends_with(b"credentials"))
        {
            endpoint.send(0, input);
            _ = endpoint.receive()[0].0.shutdown(Shutdown::Write);
            has_answered = true;
        }
        std::thread::yield_now();
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let body = r#"{"access_token":"e30.eyJpYXQiOjEsImV4cCI6Mn0.c2ln","expires_in":"1"}"#;
    let responses = [
        format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len()),
        format!(
            "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n{:x}\r\n{body}\r\n0\r\n\r\n",
            body.len()
        ),
        "HTTP/1.0 200 OK\r\n\r\n{\"id_token\":\"e30.eyJleHAiOjF9.\",\"expires_in\":1,\"error\":\"x\"}".into(),
    ];
    responses.map(String::into_bytes).into()
}
