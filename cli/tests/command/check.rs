//! `pollka check`, with a failure at each step.

use std::net::{SocketAddr, TcpListener};
use std::process::Command;

use crate::commands::{against, pollka};
use crate::running::{Finished, run};
use crate::support::secure::{Listener, PASSWORD, file};
use crate::support::{Cluster, DeadPort, Properties, Relay};

/// Longer than `run` waits, so a check that sits out its timeout after a refusal fails the test.
const PATIENT: &str = "600";
/// No DNS query can hold an empty label, so the resolver refuses this without asking anyone.
const NO_SUCH_HOST: &str = "a..b.test";

fn command(brokers: &str, seconds: &str, properties: Properties) -> Command {
    let mut command = pollka(&["check", "-b", brokers, "-m", seconds]);
    command.args(properties.iter().map(|(name, value)| format!("-X{name}={value}")));
    command
}

fn check(brokers: &str, properties: Properties) -> Finished {
    run(command(brokers, PATIENT, properties), "")
}

/// Each row's name and verdict, as in `lookup -, connect ok`.
pub fn verdicts(finished: &Finished) -> String {
    let rows = str::from_utf8(&finished.stdout).unwrap().lines().filter_map(|line| line.strip_prefix("  "));
    let cells = rows.map(|row| row[..18].split_whitespace().collect::<Vec<_>>().join(" "));
    cells.collect::<Vec<_>>().join(", ")
}

/// The last rows are `ending`, and the error's first line has `step` and `advice`.
#[track_caller]
pub fn assert_stops(finished: Finished, ending: &str, step: &str, advice: &str) {
    let rows = verdicts(&finished);
    assert!(rows.ends_with(ending), "{rows}\n{}", finished.stderr);
    let error = finished.fails(1, step);
    assert!(error.lines().count() == 1 && error.contains(advice), "{error}");
}

fn login<'a>(protocol: &'a str, mechanism: &'a str, password: &'a str) -> [(&'a str, &'a str); 4] {
    [
        ("security.protocol", protocol),
        ("sasl.mechanism", mechanism),
        ("sasl.username", "gateway"),
        ("sasl.password", password),
    ]
}

fn port(address: &str) -> u16 {
    address.parse::<SocketAddr>().unwrap().port()
}

#[test]
fn one_address_leads_to_every_broker() {
    let first = Cluster::main().brokers().next().unwrap();
    let finished = check(&format!("PLAINTEXT://{first}"), &[]);
    assert_eq!(
        verdicts(&finished),
        "lookup -, connect ok, TLS -, login -, metadata ok, broker 1 ok, broker 2 ok, broker 3 ok"
    );
    let text = finished.text();
    assert!(Cluster::main().brokers().all(|address| text.contains(address)), "{text}");
}

#[test]
fn every_step_passes_with_a_name_tls_and_a_login() {
    let (ca, address) = (file("ca.pem"), Listener::SaslTls.address().replace("127.0.0.1", "localhost"));
    let properties =
        [&login("SASL_SSL", "SCRAM-SHA-512", PASSWORD)[..], &[("ssl.ca.location", &ca)]].concat();
    let finished = check(&address, &properties);
    assert_eq!(verdicts(&finished), "lookup ok, connect ok, TLS ok, login ok, metadata ok, broker 1 ok");
    let text = finished.text();
    assert!(text.contains("host name are verified") && text.contains("SCRAM-SHA-512 as gateway"), "{text}");
    assert!(!text.contains(PASSWORD));
}

#[test]
fn what_tls_did_not_verify_is_said() {
    let (ca, ssl) = (file("ca.pem"), ("security.protocol", "ssl"));
    let any_host = [ssl, ("ssl.ca.location", &ca), ("ssl.endpoint.identification.algorithm", "none")];
    assert!(check(&Listener::CnOnly.address(), &any_host).text().contains("but not its host name"));
    let any = [ssl, ("enable.ssl.certificate.verification", "false")];
    assert!(check(&Listener::Tls.address(), &any).text().contains("the certificate is not verified"));
}

#[test]
fn a_name_with_no_address_fails_at_lookup() {
    assert_stops(check(NO_SUCH_HOST, &[]), "lookup FAILED", "lookup failed at a..b.test:9092", "DNS");
}

#[test]
fn a_closed_port_fails_at_connect() {
    let dead = DeadPort::new();
    let (address, ending) = (dead.address().to_string(), "lookup -, connect FAILED");
    assert_stops(check(&address, &[]), ending, &format!("connect failed at {address}"), "broker is running");
}

#[test]
fn each_tls_mistake_fails_at_tls() {
    let ca = file("ca.pem");
    let trusting = [("security.protocol", "ssl"), ("ssl.ca.location", &ca)];
    let cases: [(Listener, Properties, &str); 5] = [
        (Listener::Tls, &trusting[..1], "set ssl.ca.location"),
        (Listener::Tls, &[], "set security.protocol to ssl"),
        (Listener::Plain, &trusting, "does not answer in TLS"),
        (Listener::Mutual, &trusting, "wants a client certificate"),
        (Listener::Rsa1024, &trusting, "too weak"),
    ];
    for (listener, properties, advice) in cases {
        assert_stops(check(&listener.address(), properties), "connect ok, TLS FAILED", "TLS failed", advice);
    }
}

#[test]
fn each_login_mistake_fails_at_login() {
    let (ca, plain) = (file("ca.pem"), login("sasl_plaintext", "PLAIN", PASSWORD));
    let wrong = [&login("sasl_ssl", "SCRAM-SHA-256", "wrong")[..], &[("ssl.ca.location", &ca)]].concat();
    let no_token = [("security.protocol", "sasl_ssl"), ("sasl.mechanism", "OAUTHBEARER")];
    let cases: [(Listener, Properties, &str, &str); 5] = [
        (Listener::SaslTls, &wrong, "TLS ok", "check sasl.username and sasl.password"),
        (Listener::OnlyScram512, &plain, "TLS -", "it offers SCRAM-SHA-512"),
        (Listener::Plain, &plain, "TLS -", "takes no login"),
        (Listener::Sasl, &[], "TLS -", "may want a login"),
        (Listener::SaslTls, &no_token, "connect ok", "sasl.oauthbearer.token"),
    ];
    for (listener, properties, before, advice) in cases {
        let ending = format!("{before}, login FAILED");
        assert_stops(check(&listener.address(), properties), &ending, "login failed", advice);
    }
}

#[test]
fn a_broker_that_gives_no_metadata_fails_at_metadata() {
    let relay = Relay::without_metadata(Cluster::secure());
    let finished = run(command(&relay.address, "3", &[]), "");
    assert_stops(finished, "login -, metadata FAILED", "metadata failed", "raise -m");
}

#[test]
fn a_silent_port_fails_at_the_first_step_that_needs_an_answer() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let cases: [(Properties, &str); 3] = [
        (&[], "metadata"),
        (&login("sasl_plaintext", "PLAIN", PASSWORD), "login"),
        (&[("security.protocol", "ssl")], "TLS"),
    ];
    for (properties, step) in cases {
        let finished = run(command(&silent.local_addr().unwrap().to_string(), "1", properties), "");
        assert_stops(finished, &format!("{step} FAILED"), &format!("{step} failed"), "but no answer");
    }
}

#[test]
fn a_wrong_advertised_address_is_named_with_its_broker_and_step() {
    let dead = DeadPort::new();
    let cases = [
        (NO_SUCH_HOST, dead.address().port(), "lookup failed"),
        ("127.0.0.1", dead.address().port(), "connect failed: connection refused"),
        ("127.0.0.1", port(&Listener::Tls.address()), "TLS failed: the listener expects TLS"),
        ("127.0.0.1", port(&Listener::Sasl.address()), "login failed"),
        ("127.0.0.1", port(Cluster::auto().bootstrap()), "metadata failed: it is in cluster"),
    ];
    for (host, port, cause) in cases {
        let relay = Relay::advertising(Cluster::secure(), host, port);
        let step = format!("advertised address {host}:{port} of broker 1: {cause}");
        assert_stops(
            check(&relay.address, &[]),
            "metadata ok, broker 1 FAILED",
            &step,
            "advertised.listeners",
        );
    }
}

#[test]
fn an_advertised_port_of_zero_fails_at_metadata_with_its_remedy() {
    let relay = Relay::advertising(Cluster::secure(), NO_SUCH_HOST, 0);
    let finished = check(&relay.address, &[]);
    assert_stops(finished, "metadata FAILED", "not a host and a port", "advertised.listeners");
}

#[test]
fn one_bad_bootstrap_address_fails_and_the_rest_is_still_checked() {
    let (dead, good) = (DeadPort::new(), Cluster::secure().bootstrap());
    let finished = check(&format!("{}, {good}", dead.address()), &[]);
    assert_stops(finished, "metadata ok, broker 1 ok", "connect failed", &dead.address().to_string());
    let finished = check(&format!("{good},{}", Cluster::auto().bootstrap()), &[]);
    assert_stops(finished, "metadata FAILED, broker 1 ok", "metadata failed", "it is in cluster");
}

#[test]
fn bad_settings_are_refused_before_any_step() {
    let missing = [("security.protocol", "ssl"), ("ssl.ca.location", "no-such-file")];
    let finished = check(&Listener::Tls.address(), &missing);
    assert_eq!(finished.stdout, b"");
    finished.fails(1, "no-such-file");
}

#[test]
fn a_quiet_check_that_passes_prints_nothing() {
    assert_eq!(run(against(Cluster::old(), &["check", "-q"], &[]), "").text(), "");
}

#[test]
fn a_closed_pipe_does_not_hide_a_failure() {
    let mut command = command(NO_SUCH_HOST, PATIENT, &[]);
    command.stdout(std::io::pipe().unwrap().1);
    run(command, "").fails(1, "lookup failed");
}
