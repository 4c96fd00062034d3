//! The default timeout, on a link where each answer comes in time and all of them together do not.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use crate::commands::{pollka, produce};
use crate::running::run;
use crate::support::{Cluster, Relay};

/// A connection's first two answers, ApiVersions and Metadata, then take longer than the default of `-m`.
const DELAY: Duration = Duration::from_millis(2_800);

/// Listens in front of the broker, holds back the first two answers on each connection, and returns its port.
fn delay(broker: &'static str) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for client in listener.incoming().map_while(Result::ok) {
            let broker = TcpStream::connect(broker).unwrap();
            let mut from = client.try_clone().unwrap();
            let mut to = broker.try_clone().unwrap();
            thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
            thread::spawn(move || pass_answers(broker, client));
        }
    });
    port
}

fn pass_answers(mut broker: TcpStream, mut client: TcpStream) -> io::Result<u64> {
    for _ in 0..2 {
        let mut size = [0; 4];
        broker.read_exact(&mut size)?;
        thread::sleep(DELAY);
        client.write_all(&size)?;
        io::copy(&mut (&broker).take(u32::from_be_bytes(size).into()), &mut client)?;
    }
    io::copy(&mut broker, &mut client)
}

#[test]
fn the_default_timeout_limits_silence_and_a_given_one_the_whole_wait() {
    let topic = Cluster::auto().topic("cli-slow-link", 1);
    produce(&topic, &["-m", "30"], "news\n").ok();
    let slow = format!("127.0.0.1:{}", delay(topic.cluster().bootstrap()));
    let commands: [&[&str]; 3] =
        [&["metadata", "-t", topic.name()], &["consume", "-t", topic.name(), "-e"], &["check"]];
    thread::scope(|scope| {
        for words in commands {
            let words = [words, &["-b", &slow]].concat();
            let hasty = pollka(&[&words[..], &["-m", "4"]].concat());
            scope.spawn(|| run(hasty, "").fails(1, "answer"));
            scope.spawn(move || assert!(!run(pollka(&words), "").ok().is_empty()));
        }
    });
}

#[test]
fn produce_waits_for_its_topic_while_answers_arrive() {
    let topic = Cluster::auto().topic("cli-slow-start", 1);
    let slow = format!("127.0.0.1:{}", delay(topic.cluster().bootstrap()));
    let words = ["produce", "-t", topic.name(), "-b", &slow];
    let hasty = pollka(&[&words[..], &["-m", "4"]].concat());
    thread::scope(|scope| {
        scope.spawn(|| run(hasty, "hasty\n").fails(1, "answer"));
        run(pollka(&words), "patient\n").ok();
    });
    assert_eq!(topic.watermarks(0), (0, 1));
}

#[test]
fn the_default_timeout_ends_the_wait_for_a_broker_that_falls_silent() {
    let relay = Relay::without_metadata(Cluster::auto());
    thread::scope(|scope| {
        for words in [&["metadata"][..], &["consume", "-t", "any"], &["produce", "-t", "any"], &["check"]] {
            let command = pollka(&[words, &["-b", &relay.address]].concat());
            scope.spawn(|| run(command, "").fails(1, "answer"));
        }
    });
}
