//! A broker's side of every login: the handshake, SCRAM's two messages, and the verdict on a token.
//!
//! The input is the client and its mechanism, then steps. Each scripts the next reply to a login, and
//! says how long to wait after it. Other requests get honest answers.

use pollka::core::{Crypto, ScramHash};
use pollka::{Config, Mechanism, Offset, SecurityProtocol};

use super::super::broker::{API_VERSIONS, Broker, Edit, Reply, api_versions, frame};
use super::super::host::{App, Host};
use super::super::input::Input;
use super::super::network::PIECES;
use super::super::reader::Reader;
use super::super::writer::Writer;
use super::base_config;

const HANDSHAKE: i16 = 17;
const AUTHENTICATE: i16 = 36;
const MAX_REQUESTS: usize = 60;
const MECHANISMS: [Mechanism; 4] =
    [Mechanism::ScramSha256, Mechanism::ScramSha512, Mechanism::OAuthBearer, Mechanism::Plain];

/// What [`Constant`] makes of our nonce, and of the broker's signature.
const NONCE: &str = "AAAAAAAAAAAAAAAAAAAA";
const SIGNATURE: &str = "v=BwcHBwcH";

/// Costs nothing, and gives a signature that an input can hold.
struct Constant;

impl Crypto for Constant {
    fn random(&self, bytes: &mut [u8]) -> bool {
        bytes.fill(0);
        true
    }

    fn hash(&self, _: ScramHash, _: &[u8]) -> Vec<u8> {
        vec![7; 6]
    }

    fn hmac(&self, _: ScramHash, _: &[u8], _: &[u8]) -> Vec<u8> {
        vec![7; 6]
    }

    fn pbkdf2(&self, _: ScramHash, _: &[u8], _: &[u8], rounds: u32) -> Vec<u8> {
        assert!((4096..=65_536).contains(&rounds), "{rounds} rounds would be weak, or stall the loop");
        vec![7; 6]
    }
}

pub fn run(input: &[u8]) -> usize {
    let has_signature = input.windows(SIGNATURE.len()).any(|window| window == SIGNATURE.as_bytes());
    let input = &mut Input(input);
    let (mechanism, is_reader, newest) = (input.pick(&MECHANISMS), input.flag(), input.pick(&[2, 1, 0]));
    let is_scram = matches!(mechanism, Mechanism::ScramSha256 | Mechanism::ScramSha512);
    let mut app: Box<dyn App> = match is_reader {
        true => Box::new(Reader::new(&config(mechanism, 256 << 10), 2, Offset::Beginning).unwrap()),
        false => Box::new(Writer::new(&config(mechanism, 192 << 10).linger_ms(0)).unwrap()),
    };
    let (mut host, mut broker) = (Host::new(&mut *app), Broker { nodes: 1, ..Broker::default() });
    host.sockets.piece_bytes = input.pick(&PIECES);
    for _ in 0..MAX_REQUESTS {
        // The first socket is served until it is quiet, so that logins take their steps one after another.
        let Some((request, socket)) =
            host.sockets.open().find_map(|socket| Some((socket.take_request()?, socket)))
        else {
            host.sleep_until_deadline();
            continue;
        };
        let [key, version] = [0, 2].map(|at| i16::from_be_bytes([request[at], request[at + 1]]));
        let (body, wait_ms) = match key {
            API_VERSIONS => (versions(&broker, version, newest), 0),
            HANDSHAKE | AUTHENTICATE => step(input, key, version),
            _ => {
                assert!(has_signature || !is_scram, "a broker that proved nothing got request {key}");
                socket.to_client.extend(broker.answer(&request, &mut socket.session, &[]));
                host.settle();
                continue;
            }
        };
        socket.to_client.extend(frame(&request, &body));
        host.settle();
        host.sleep(wait_ms);
    }
    host.finish()
}

fn config(mechanism: Mechanism, budget_bytes: usize) -> Config {
    let config = base_config(budget_bytes).security_protocol(SecurityProtocol::SaslPlaintext);
    match mechanism {
        Mechanism::OAuthBearer => config.oauth_token("token"),
        _ => config.sasl_username("user").sasl_password("pencil").crypto(Constant),
    }
    .sasl_mechanism(mechanism)
}

pub(super) fn versions(broker: &Broker, version: i16, newest_authenticate: i16) -> Vec<u8> {
    let mut reply = Reply::new(version >= 3, &[]);
    let logins = [(HANDSHAKE, 1), (AUTHENTICATE, newest_authenticate)];
    api_versions(broker.offers().chain(logins), version, &mut reply);
    reply.tags();
    reply.bytes
}

/// The body of a reply, and the wait after it.
fn step(input: &mut Input<'_>, key: i16, version: i16) -> (Vec<u8>, u32) {
    let error = input.pick(&[0, 0, 0, 0, 33, 34, 58, -1]);
    let (wait_ms, lifetime_ms) = (input.pick(&[0, 0, 1_200, 40_000]), input.number());
    let edits: Vec<Edit> =
        (0..input.byte() % 3).map(|_| ((input.byte() % 8).into(), input.number())).collect();
    let (text, bytes) = (String::from_utf8_lossy(input.bytes()), input.bytes());
    let mut reply = Reply::new(key == AUTHENTICATE && version >= 2, &edits);
    reply.tags();
    reply.int16(error);
    if key == HANDSHAKE {
        reply.array(text.split(','), Reply::string);
    } else {
        reply.string(&text);
        reply.sized(|reply| reply.bytes.extend(bytes));
        if version >= 1 {
            reply.int64(lifetime_ms);
        }
    }
    reply.tags();
    (reply.bytes, wait_ms)
}

pub fn seeds() -> Vec<Vec<u8>> {
    let sized = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let step =
        |error: u8, text: &str, bytes: &str| [vec![error, 0, 100, 0], sized(text), sized(bytes)].concat();
    let (offer, says) = (step(0, "PLAIN,SCRAM-SHA-256", ""), |bytes: &str| step(0, "", bytes));
    let challenge = |nonce: &str| says(&format!("r={NONCE}{nonce},s=c2FsdA==,i=4096"));
    let scram = |nonce: &str| [offer.clone(), challenge(nonce), says(SIGNATURE)].concat();
    let (accepted, refusal) = ([offer.clone(), says("")].concat(), step(6, "Authentication failed", ""));
    // Each begins with a login that fails. The second goes on with the longest challenge that is read.
    let scripts = [
        [step(4, "GSSAPI,PLAIN", ""), scram("xyz").repeat(4)].concat(),
        [offer.clone(), challenge(&"x".repeat(4_000)), scram(&"x".repeat(980)).repeat(3)].concat(),
        [offer.clone(), says(r#"{"status":"invalid_token"}"#), refusal.clone(), accepted.repeat(4)].concat(),
        [offer.clone(), refusal, accepted.repeat(4)].concat(),
    ];
    let kinds = [[0, 0, 0], [1, 1, 5], [0, 2, 6]];
    (0..)
        .zip(&scripts)
        .flat_map(|(mechanism, script)| kinds.map(|kind| [&[mechanism][..], &kind, script].concat()))
        .collect()
}
