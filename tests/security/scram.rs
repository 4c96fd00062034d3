//! SCRAM against a scripted broker that plays RFC 7677's example, rightly and wrongly.

use std::io::Write;
use std::net::TcpListener;
use std::thread;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::{ApiVersionsResponse, SaslAuthenticateResponse, SaslHandshakeResponse};
use kafka_protocol::protocol::Encodable;
use pollka::core::{Crypto, ScramHash};
use pollka::{Config, Error, LoginError};
use ring::{digest, hmac, pbkdf2};

use crate::clients::Sender;
use crate::front::read_frame;
use crate::setup::*;

const OUR_NONCE: &str = "rOprNGfwEbeRWgbNEkqO";
const CHALLENGE: &str =
    "r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0,s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096";
const PROOF: &str = "c=biws,r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0,p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=";
const SIGNATURE: &str = "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=";

const METADATA: i16 = 3;
const HANDSHAKE: i16 = 17;
const API_VERSIONS: i16 = 18;
const AUTHENTICATE: i16 = 36;

struct FixedNonce;

impl Crypto for FixedNonce {
    fn random(&self, bytes: &mut [u8]) -> bool {
        bytes.copy_from_slice(&BASE64.decode(OUR_NONCE).unwrap());
        true
    }

    fn hash(&self, _: ScramHash, data: &[u8]) -> Vec<u8> {
        digest::digest(&digest::SHA256, data).as_ref().into()
    }

    fn hmac(&self, _: ScramHash, key: &[u8], data: &[u8]) -> Vec<u8> {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), data).as_ref().into()
    }

    fn pbkdf2(&self, _: ScramHash, password: &[u8], salt: &[u8], rounds: u32) -> Vec<u8> {
        let mut key = vec![0; 32];
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, rounds.try_into().unwrap(), salt, password, &mut key);
        key
    }
}

/// Serves one connection until its first request after the login, and returns what the client said.
fn serve(listener: &TcpListener, replies: [&str; 2]) -> Vec<String> {
    let (mut socket, mut heard) = (listener.accept().unwrap().0, Vec::new());
    while let Ok(request) = read_frame(&mut socket) {
        let short = |at: usize| i16::from_be_bytes([request[at], request[at + 1]]);
        let (version, mut reply) = (short(6), request[8..12].to_vec());
        match short(4) {
            API_VERSIONS => {
                let offer = |key| ApiVersion::default().with_api_key(key).with_max_version(1);
                let offers = [METADATA, HANDSHAKE, AUTHENTICATE].map(offer);
                ApiVersionsResponse::default().with_api_keys(offers.into()).encode(&mut reply, version)
            }
            HANDSHAKE => SaslHandshakeResponse::default().encode(&mut reply, version),
            AUTHENTICATE => {
                let bytes = replies[heard.len()].to_owned().into();
                heard.push(String::from_utf8(request[14 + short(12) as usize + 4..].to_vec()).unwrap());
                SaslAuthenticateResponse::default().with_auth_bytes(bytes).encode(&mut reply, version)
            }
            _ => return [heard, vec!["a request".into()]].concat(),
        }
        .unwrap();
        socket.write_all(&[&(reply.len() as u32).to_be_bytes(), &reply[..]].concat()).unwrap();
    }
    heard
}

/// What the broker heard, and how the connection ended.
fn converse(challenge: &str, last: &str) -> (Vec<String>, Error) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let config = Config::new(&listener.local_addr().unwrap().to_string()).crypto(FixedNonce);
    let config =
        with(config, &[("security.protocol", "sasl_plaintext"), ("sasl.mechanism", "SCRAM-SHA-256")]);
    let mut sender = Sender::new(config.sasl_username("user").sasl_password("pencil"), "any");
    thread::scope(|scope| {
        let broker = scope.spawn(|| serve(&listener, [challenge, last]));
        let error = next_link_failure(&mut sender);
        (broker.join().unwrap(), error)
    })
}

#[test]
fn the_messages_are_those_of_rfc_7677() {
    assert_eq!(converse(CHALLENGE, SIGNATURE).0, [&format!("n,,n=user,r={OUR_NONCE}"), PROOF, "a request"]);
}

#[test]
fn a_bad_challenge_gets_no_proof() {
    for (challenge, why) in [
        (CHALLENGE.replace("rOpr", "xOpr"), "nonce"),
        (CHALLENGE.replace("%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0", ""), "nonce"),
        (CHALLENGE.replace("4096", "1"), "1 rounds"),
        (CHALLENGE.replace("4096", "4000000000"), "4000000000 rounds"),
        (CHALLENGE.replace("W22", "!!!"), "malformed"),
        (String::new(), "malformed"),
    ] {
        let (heard, error) = converse(&challenge, SIGNATURE);
        assert_eq!(
            (heard.len(), error.kind()),
            (1, Error::from(LoginError::BrokerUnproven).kind()),
            "{challenge}"
        );
        assert_says(&error, &[why]);
    }
}

#[test]
fn a_broker_with_a_wrong_signature_gets_no_request() {
    for last in [&SIGNATURE.replace("6rri", "7rri"), &SIGNATURE[..22], "v=", ""] {
        let (heard, error) = converse(CHALLENGE, last);
        assert_eq!(
            (heard.len(), error.kind()),
            (2, Error::from(LoginError::BrokerUnproven).kind()),
            "{last}"
        );
        assert_says(&error, &["signature"]);
    }
}
