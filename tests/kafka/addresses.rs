//! Finding the cluster by name, and saying what is wrong with an address that is not a broker's.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::{iter, thread};

use pollka::{Admin, Config, Consumer, ErrorKind, Event, LinkError};

use crate::clients::*;
use crate::data::*;
use crate::support::Cluster;

fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

/// A port that refuses connections. It is one end of a connection, so nobody else can listen on it.
fn closed_port() -> (impl Sized, SocketAddr) {
    let (listener, address) = listen();
    let stream = TcpStream::connect(address).unwrap();
    let address = stream.local_addr().unwrap();
    ((listener, stream), address)
}

/// A server that gives every client the same answer, for as long as the tests run.
fn answering(answer: &'static [u8]) -> SocketAddr {
    let (listener, address) = listen();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            _ = stream.read(&mut [0; 1024]).and_then(|_| stream.write_all(answer));
        }
    });
    address
}

/// Every client's waiting call must return in time, and come to name `address` and `cause`.
fn assert_blamed(config: Config, address: &str, cause: LinkError) {
    let mut sender = Sender::new(config.clone(), "topic");
    sender.send(&numbered(0..1, 20));
    let mut consumer = Consumer::new(config.clone()).unwrap();
    let mut admin = Admin::new(config).unwrap();
    let calls: [&mut dyn FnMut() -> pollka::Error; 3] = [
        &mut || sender.try_flush(200).unwrap_err(),
        &mut || consumer.partition_count("topic", 200).unwrap_err(),
        &mut || admin.metadata(None, 200).unwrap_err(),
    ];
    for call in calls {
        let error = until("a cause", || {
            Some(promptly(&mut *call)).filter(|error| error.kind() != ErrorKind::NoAnswer)
        });
        assert_eq!((error.kind(), error.timed_out()), (ErrorKind::Link(cause), true));
        assert!(error.to_string().contains(address), "{error}");
    }
    let events: Vec<_> = iter::from_fn(|| sender.producer.next_event()).collect();
    assert!(
        matches!(&events[..], [Event::LinkDown(why)] if why.kind() == ErrorKind::Link(cause)),
        "{events:?}"
    );
}

#[test]
fn a_closed_port_is_named_as_refusing() {
    let (_held, address) = closed_port();
    assert_blamed(Config::new(&address.to_string()), &address.to_string(), LinkError::Refused);
}

#[test]
fn a_silent_listener_is_named_as_not_answering() {
    let (_listener, address) = listen();
    let address = address.to_string();
    assert_blamed(Config::new(&address).connect_timeout_ms(100), &address, LinkError::ConnectTimeout);
    let error = promptly(|| Admin::new(Config::new(&address)).unwrap().metadata(None, 100)).unwrap_err();
    assert!(error.kind() == ErrorKind::NoAnswer && error.to_string().contains(&address), "{error}");
}

#[test]
fn other_servers_are_named_for_what_they_are() {
    for (answer, cause) in [
        (&b"HTTP/1.1 400 Bad Request\r\n\r\n"[..], LinkError::NotKafka),
        (b"\x15\x03\x03\x00\x02\x02\x50", LinkError::ExpectsTls),
        (b"", LinkError::Closed),
    ] {
        let address = answering(answer).to_string();
        assert_blamed(Config::new(&address), &address, cause);
    }
}

#[test]
fn a_name_with_no_address_is_named() {
    let config = Config::new("broker.invalid:9092").resolver(|_, _| Err(io::ErrorKind::NotFound.into()));
    assert_blamed(config, "broker.invalid:9092", LinkError::Lookup);
}

#[test]
fn a_host_name_is_looked_up() {
    let topic = Cluster::auto().topic("by-name", 1);
    let config = Config::new(&topic.cluster().bootstrap().replace("127.0.0.1", "localhost"));
    let written = write(config.clone(), &topic, &numbered(0..3, 20));
    assert_same(&read(config, &topic), &written);
}

#[test]
fn a_resolvers_dead_first_address_is_passed_over() {
    let topic = Cluster::auto().topic("resolved", 1);
    let live: SocketAddr = topic.cluster().bootstrap().parse().unwrap();
    let ((_held, closed), (_listener, silent)) = (closed_port(), listen());
    for dead in [closed, silent] {
        let config =
            Config::new("broker.invalid").connect_timeout_ms(500).resolver(move |_, _| Ok(vec![dead, live]));
        assert_eq!(write(config, &topic, &numbered(0..3, 20)).len(), 3);
    }
}

#[test]
fn dead_bootstrap_addresses_are_passed_over() {
    let topic = Cluster::auto().topic("seeds", 1);
    let ((_held, closed), (_listener, silent)) = (closed_port(), listen());
    let config = Config::new(&format!("{closed},{silent},{}", topic.cluster().bootstrap()));
    assert_eq!(promptly(|| write(config, &topic, &numbered(0..3, 20))).len(), 3);
}
