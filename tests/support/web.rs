//! HTTP on loopback: any scripted server, and an OIDC token endpoint whose tokens the secure cluster takes.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, SystemTime};

use super::process::run;
use super::secure::{PASSWORD, file};

#[derive(Debug, Clone)]
pub struct Request {
    /// Its first line and its headers.
    pub head: String,
    pub body: String,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(": "));
        headers.find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }
}

/// Answers each request with a status and a body, until the process ends.
pub fn serve(answer: impl Fn(&Request) -> (u16, String) + Send + Sync + 'static) -> SocketAddr {
    let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let answer = answer.clone();
            thread::spawn(move || {
                let (mut reader, mut request) =
                    (BufReader::new(&socket), Request { head: "".into(), body: "".into() });
                while reader.read_line(&mut request.head)? > 2 {}
                let len = request.header("content-length").map_or(0, |len| len.parse().unwrap());
                reader.take(len).read_to_string(&mut request.body)?;
                let (status, body) = answer(&request);
                let head =
                    format!("HTTP/1.1 {status} Said\r\nConnection: close\r\nContent-Length: {}", body.len());
                (&socket).write_all(format!("{head}\r\n\r\n{body}").as_bytes())
            });
        }
    });
    address
}

/// It knows the client `gateway`, whose secret is `PASSWORD`.
pub struct TokenServer {
    pub address: SocketAddr,
    pub state: Arc<State>,
}

#[derive(Default)]
pub struct State {
    pub requests: Mutex<Vec<Request>>,
    pub tokens: Mutex<Vec<String>>,
    pub delay_ms: AtomicU64,
    pub is_down: AtomicBool,
    /// Whether its tokens are for some other service.
    pub has_wrong_audience: AtomicBool,
}

impl TokenServer {
    pub fn new(lifetime_s: u64) -> Self {
        let state = Arc::new(State::default());
        let served = state.clone();
        Self { address: serve(move |request| served.answer(request, lifetime_s)), state }
    }

    pub fn url(&self) -> String {
        format!("http://{}/token", self.address)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.requests.lock().unwrap().clone()
    }

    /// A JWT for `gateway`, signed with the key that the broker trusts.
    pub fn sign(audience: &str, lifetime_s: u64) -> String {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 1;
        let claims = format!(
            r#"{{"sub":"gateway","iss":"tests","aud":"{audience}","iat":{},"exp":{}}}"#,
            now - 1,
            now + lifetime_s
        );
        let encode = |bytes: &[u8]| base64("--base64url", bytes).replace('=', "");
        let text = format!("{}.{}", encode(br#"{"alg":"RS256","kid":"tests"}"#), encode(claims.as_bytes()));
        let signature = run(
            Command::new("openssl").args(["dgst", "-sha256", "-sign", &file("jwt.key")]),
            text.as_bytes(),
        );
        format!("{text}.{}", encode(&signature))
    }
}

impl State {
    fn answer(&self, request: &Request, lifetime_s: u64) -> (u16, String) {
        self.requests.lock().unwrap().push(request.clone());
        thread::sleep(Duration::from_millis(self.delay_ms.load(Ordering::SeqCst)));
        let expected = format!("Basic {}", base64("--base64", format!("gateway:{PASSWORD}").as_bytes()));
        match request.header("authorization").unwrap_or_default() {
            _ if self.is_down.load(Ordering::SeqCst) => (503, "<html>".into()),
            _ if !request.body.starts_with("grant_type=client_credentials") => (400, "{}".into()),
            // Some servers repeat what they were sent.
            given if given != expected => {
                (401, format!(r#"{{"error":"invalid_client","error_description":"no client has {given}"}}"#))
            }
            _ => {
                let audience = if self.has_wrong_audience.load(Ordering::SeqCst) { "mail" } else { "kafka" };
                let token = TokenServer::sign(audience, lifetime_s);
                self.tokens.lock().unwrap().push(token.clone());
                (
                    200,
                    format!(
                        r#"{{"access_token":"{token}","token_type":"Bearer","expires_in":{lifetime_s}}}"#
                    ),
                )
            }
        }
    }
}

fn base64(alphabet: &str, bytes: &[u8]) -> String {
    String::from_utf8(run(Command::new("basenc").args([alphabet, "-w0"]), bytes)).unwrap()
}
