//! Reading a real ZooKeeper, and servers that are not one.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::thread;
use std::time::Duration;

use pollka_cli::adb::zookeeper::Session;

use crate::support::{Cluster, unique_name, zookeeper};

const PATIENCE: Duration = Duration::from_secs(60);

fn message<T>(result: anyhow::Result<T>) -> String {
    format!("{:#}", result.err().expect("it should fail"))
}

/// Gives `reply` to its first caller, and then says nothing.
fn impostor(reply: &'static [u8]) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        let mut stream = listener.accept()?.0;
        stream.write_all(reply)?;
        stream.read_to_end(&mut Vec::new())
    });
    address
}

#[test]
fn the_broker_is_found_past_a_host_that_is_no_zookeeper() {
    let hosts = format!("{} , {}/", impostor(b"HTTP/1.1 400 Bad Request\r\n"), zookeeper::ADDRESS);
    let mut session = Session::open(&hosts, PATIENCE).unwrap();
    assert_eq!(session.brokers("plaintext").unwrap(), Cluster::old().bootstrap());
    assert!(message(session.brokers("ssl")).contains("no broker listens for ssl"));
}

#[test]
fn brokers_and_offsets_are_read_under_a_chroot() {
    let root = format!("/{}", unique_name("chroot"));
    let broker =
        r#"{"listener_security_protocol_map":{"OUT":"SSL"},"endpoints":["OUT://kafka:9093"],"host":null}"#;
    let nodes = [
        ("brokers/ids/7", broker),
        ("consumers/g/offsets/t/10", "12345678901"),
        ("consumers/g/offsets/t/2", "5"),
        ("consumers/g/offsets/t/3", "-1"),
        ("consumers/g/offsets/bad/0", "soon"),
    ];
    zookeeper::create(&nodes.map(|(path, data)| (format!("{root}/{path}"), data.into())));
    let mut session = Session::open(&format!("{}{root}", zookeeper::ADDRESS), PATIENCE).unwrap();
    assert_eq!(session.brokers("ssl").unwrap(), "kafka:9093");
    assert_eq!(session.offsets("g", "t").unwrap(), [(2, 5), (10, 12_345_678_901)]);
    for other in ["h", "h/../g", "..", "tab\t"] {
        assert_eq!(session.offsets(other, "t").unwrap(), []);
    }
    assert!(message(session.offsets("g", "bad")).contains("offsets/bad/0 is not a partition with an offset"));
}

#[test]
fn a_wrong_chroot_is_named() {
    let mut session = Session::open(&format!("{}/elsewhere", zookeeper::ADDRESS), PATIENCE).unwrap();
    assert!(
        message(session.brokers("plaintext"))
            .contains("no broker is registered under /elsewhere/brokers/ids")
    );
}

#[test]
fn a_server_that_is_silent_or_breaks_off_or_claims_too_much_is_given_up() {
    for reply in [&b""[..], b"\0\0\0\x25\0\0"] {
        let error = message(Session::open(&impostor(reply), Duration::from_millis(300)));
        assert!(error.starts_with("cannot reach ZooKeeper") && error.contains("timed out"), "{error}");
    }
    for reply in [&b"\x7f\xff\xff\xff"[..], b"\0\0\0\x01\0"] {
        assert!(message(Session::open(&impostor(reply), PATIENCE)).contains("the reply is not ZooKeeper's"));
    }
}
