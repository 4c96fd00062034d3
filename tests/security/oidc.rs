//! Tokens from an endpoint, against Kafka's own validation of JWTs.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::Ordering;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use pollka::{Config, ErrorKind, LoginError};

use crate::clients::{Sender, until};
use crate::front::Front;
use crate::renewal::assert_load_passes;
use crate::setup::*;
use crate::support::secure::{Listener, PASSWORD, file};
use crate::support::{DeadPort, TokenServer, serve};

pub fn oidc(url: &str) -> Config {
    let config =
        with(tls(Listener::Jwt), &[("security.protocol", "sasl_ssl"), ("sasl.mechanism", "OAUTHBEARER")]);
    config.token_endpoint(url).oidc_client_id("gateway").oidc_client_secret(PASSWORD)
}

#[test]
fn one_token_serves_every_client_of_the_process() {
    let server = TokenServer::new(3_600);
    let config = || oidc(&server.url()).oidc_scope("read write&more").oidc_audience("kafka");
    thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(|| round_trip(config()))));
    round_trip(config());
    let [request] = &server.requests()[..] else { panic!("{:?}", server.requests()) };
    assert_eq!(request.body, "grant_type=client_credentials&scope=read+write%26more&audience=kafka");
    // Other credentials must not be given that token.
    assert_fails(config().oidc_client_secret("guess"), LoginError::TokenUnavailable, &[]);
}

#[test]
fn tokens_are_renewed_under_load_on_the_same_connections() {
    let server = TokenServer::new(8);
    assert_load_passes(Duration::from_secs(25), oidc(&server.url()), oidc(&server.url()));
    assert!((3..=7).contains(&server.requests().len()), "{}", server.requests().len());
}

#[test]
fn poll_returns_while_the_endpoint_is_silent_and_says_what_it_waits_for() {
    let (release, released) = mpsc::channel();
    let released = std::sync::Mutex::new(released);
    let address = serve(move |_| {
        released.lock().unwrap().recv().unwrap();
        (200, format!(r#"{{"access_token":"{}"}}"#, TokenServer::sign("kafka", 600)))
    });
    let topic = topic();
    // The wait for a token is not the broker's silence, which this would cut short.
    let mut sender = Sender::new(oidc(&format!("http://{address}")).connect_timeout_ms(3_000), topic.name());
    sender.send(&numbered(3, 10));
    until("the wait", || {
        (sender.try_flush(20).unwrap_err().kind() == ErrorKind::Login(LoginError::Waiting)).then_some(())
    });
    let connects = sender.producer.stats().connects;
    assert!(sender.try_flush(4_000).is_err());
    assert_eq!(sender.producer.stats().connects, connects);
    release.send(()).unwrap();
    assert_eq!(sender.finish().len(), 3);
}

#[test]
fn records_wait_through_a_dead_endpoint_and_a_refused_token() {
    let (server, topic) = (TokenServer::new(3_600), topic());
    server.state.is_down.store(true, Ordering::SeqCst);
    let mut sender = Sender::new(oidc(&server.url()), topic.name());
    sender.send(&numbered(3, 10));
    let error = next_link_failure(&mut sender);
    assert!(error.is_retriable());
    assert_says(&error, &["no token could be had", &server.address.to_string(), "503"]);
    server.state.has_wrong_audience.store(true, Ordering::SeqCst);
    server.state.is_down.store(false, Ordering::SeqCst);
    assert_says(&next_link_failure(&mut sender), &["refused the token", "audience"]);
    server.state.has_wrong_audience.store(false, Ordering::SeqCst);
    assert_eq!(sender.finish().len(), 3);
}

#[test]
fn each_failure_of_the_endpoint_is_named() {
    let (server, dead) = (TokenServer::new(3_600), DeadPort::new());
    let answering =
        |status, body: String| oidc(&format!("http://{}/", serve(move |_| (status, body.clone()))));
    for (config, words) in [
        (
            oidc(&server.url()).oidc_client_secret("guess"),
            "401 Unauthorized, invalid_client: check sasl.oauthbearer.client.id",
        ),
        (oidc(&format!("http://{}", dead.address())), "connection refused"),
        (answering(200, "<html>".into()), "not JSON with an access_token"),
        (answering(302, "".into()), "check sasl.oauthbearer.token.endpoint.url"),
        (answering(200, "x".repeat(1 << 20)), "too long"),
        (answering(200, r#"{"access_token":"a b"}"#.into()), "printable ASCII"),
        (oidc("file:/no/such/token"), "cannot read /no/such/token"),
    ] {
        assert_fails(config, LoginError::TokenUnavailable, &[words]);
    }
    for url in
        ["ftp://127.0.0.1/", "127.0.0.1/token", "http://user:word@127.0.0.1/", "http://127.0.0.1:99999/"]
    {
        assert_invalid(oidc(url), &["sasl.oauthbearer.token.endpoint.url must be"]);
    }
    assert_invalid(sasl(Listener::Sasl, "OAUTHBEARER").token_endpoint(&server.url()), &["client.id"]);
}

#[test]
fn the_endpoint_is_verified_as_a_broker_is_but_by_its_own_settings() {
    let server = TokenServer::new(3_600);
    let behind = |name| {
        oidc(&format!(
            "https://localhost:{}/token",
            Front::before_web_server(name, server.address).address.port()
        ))
    };
    let trusting = |name| behind(name).https_ca_file(&file("trust.jks"));
    on_both(|| {
        assert_connects(trusting("broker"));
        let asked = server.requests().len();
        assert_fails(behind("broker"), LoginError::TokenUnavailable, &["unknown CA: set https.ca.location"]);
        assert_fails(
            trusting("wrong-host"),
            LoginError::TokenUnavailable,
            &["the server's certificate is for another host"],
        );
        assert_fails(trusting("expired"), LoginError::TokenUnavailable, &["has expired"]);
        assert_eq!(server.requests().len(), asked, "the secret went to a server that was not verified");
        assert_invalid(behind("broker").https_ca_file("none.pem"), &["https.ca.location none.pem"]);
    });
    on_openssl(|| assert_connects(trusting("v1")));
}

#[test]
fn the_endpoint_is_reached_through_the_proxy_that_the_environment_names() {
    // The secure cluster's node 0 has this port to spare.
    let port = Listener::Plain.address().rsplit_once(':').unwrap().1.parse::<u16>().unwrap() - 9;
    if !in_own_process(&[
        ("https_proxy", &format!("http://me:p%40ss@127.0.0.1:{port}")),
        ("no_proxy", "other.invalid"),
    ]) {
        return;
    }
    let front = Front::before_web_server("wrong-host", TokenServer::new(3_600).address).address;
    let (proxy, (tell, told)) = (TcpListener::bind(("127.0.0.1", port)).unwrap(), mpsc::channel());
    thread::spawn(move || {
        let (mut client, mut head) = (proxy.accept()?.0, [0; 1024]);
        let len = client.read(&mut head)?;
        tell.send(String::from_utf8_lossy(&head[..len]).into_owned()).unwrap();
        client.write_all(b"HTTP/1.1 200 Connected\r\n\r\n")?;
        let server = TcpStream::connect(front)?;
        thread::scope(|scope| {
            scope.spawn(|| io::copy(&mut &client, &mut &server));
            io::copy(&mut &server, &mut &client)
        })
    });
    assert_connects(oidc("https://elsewhere.invalid/token").https_ca_file(&file("ca.pem")));
    let head = told.recv().unwrap();
    assert!(
        head.starts_with("CONNECT elsewhere.invalid:443 ") && head.contains("Basic bWU6cEBzcw=="),
        "{head}"
    );
}

#[test]
fn a_token_in_a_file_is_read_again_when_it_is_replaced() {
    let (folder, topic) = (Scratch::new(), topic());
    let path = folder.write("a token", TokenServer::sign("mail", 600));
    let mut sender = Sender::new(oidc(&format!("file://{}", path.replace(' ', "%20"))), topic.name());
    sender.send(&numbered(1, 10));
    assert_eq!(next_link_failure(&mut sender).kind(), ErrorKind::Login(LoginError::TokenRefused));
    folder.write("a token", TokenServer::sign("kafka", 600) + "\r\n");
    assert_eq!(sender.finish().len(), 1);
}
