//! The examples that put a client in another host: `poll(2)`, Tokio, signals and a bare board.

#![allow(unsafe_code, reason = "signals have no safe interface")]

use std::io::Write;
use std::sync::OnceLock;
use std::thread;
use std::time::{Duration, Instant};

use pollka::{Config, Producer, Waker};

use crate::program::{Dialogue, cargo};
use crate::stored;
use crate::support::{Cluster, Message, Topic, kcat};

/// Starts an example that prints a partition, and sees it print an old record and then a new one.
fn follow(example: &str) -> (Dialogue, Topic) {
    let topic = Cluster::main().topic(example, 1);
    kcat::write(&topic, &[Message::new("old")], &[]);
    let program = Dialogue::start(example, &[topic.cluster().bootstrap(), topic.name()]);
    program.expect("0: old");
    // Long enough for its fetch to be parked, so that only the descriptor can wake it in time.
    thread::sleep(Duration::from_secs(1));
    kcat::write(&topic, &[Message::new("new")], &[]);
    program.expect("1: new");
    (program, topic)
}

#[test]
fn poll_loop_serves_both_the_consumer_and_its_input() {
    let (mut program, _topic) = follow("poll_loop");
    let mut input = program.child.stdin.take().unwrap();
    input.write_all(b"\n").unwrap();
    program.expect("0: old");
    program.expect("1: new");
    drop(input);
    program.expect_success();
}

#[test]
fn tokio_task_passes_on_more_than_its_budget_holds() {
    let (program, topic) = follow("tokio_task");
    let values: Vec<_> = (2..1_002).map(|offset| format!("{offset:010000}")).collect();
    kcat::write(&topic, &values.iter().map(|value| Message::new(value.as_str())).collect::<Vec<_>>(), &[]);
    (2..).zip(&values).for_each(|(offset, value)| program.expect(&format!("{offset}: {value}")));
}

#[test]
fn signal_stop_sends_what_it_holds_and_exits() {
    for signal in [libc::SIGINT, libc::SIGTERM] {
        let topic = Cluster::main().topic("signal_stop", 1);
        let program = Dialogue::start("signal_stop", &[topic.cluster().bootstrap(), topic.name()]);
        program.expect("reading 0: queued");
        assert_eq!(topic.watermarks(0), (0, 0));
        assert_eq!(unsafe { libc::kill(program.child.id() as libc::pid_t, signal) }, 0);
        program.expect("reading 0: stored in partition 0 at offset 0");
        program.expect_success();
        assert_eq!(stored(&topic), ["reading 0"]);
    }
}

/// In `signal_stop` the signal itself usually ends the wait. Here only the waker can.
#[test]
fn a_handler_wakes_a_poll_that_its_signal_does_not_interrupt() {
    static WAKER: OnceLock<Waker> = OnceLock::new();
    extern "C" fn on_signal(_: libc::c_int) {
        WAKER.get().unwrap().wake();
    }
    let mut producer = Producer::new(Config::new("")).unwrap();
    WAKER.set(producer.waker()).unwrap();
    unsafe { libc::signal(libc::SIGUSR1, on_signal as *const () as libc::sighandler_t) };
    let raise = || assert_eq!(unsafe { libc::raise(libc::SIGUSR1) }, 0);

    let start = Instant::now();
    raise();
    assert_eq!(producer.poll(60_000, |_| {}), Ok(0));
    thread::spawn(move || {
        thread::sleep(Duration::from_millis(50));
        raise();
    });
    assert_eq!(producer.poll(60_000, |_| {}), Ok(0));
    assert!(start.elapsed() < Duration::from_secs(30));
}

#[test]
fn bare_stores_and_reads_with_no_feature_and_no_mio() {
    let manifest = "--manifest-path=examples/bare/Cargo.toml";
    let tree = cargo(&["tree", manifest, "--edges=normal", "--prefix=none", "--format={lib} [{f}]"]);
    assert!(tree.contains("pollka []") && !tree.contains("mio"), "{tree}");

    let topic = Cluster::main().topic("bare", 1);
    kcat::write(&topic, &[Message::new("earlier")], &[]);
    let folder = concat!("--target-dir=", env!("CARGO_TARGET_TMPDIR"), "/bare");
    let printed = cargo(&["run", manifest, folder, "--", topic.cluster().bootstrap(), topic.name(), "41.5"]);
    assert_eq!(printed, "stored in partition 0 at offset 1\nread back: 41.5\n");
    assert_eq!(stored(&topic), ["earlier", "41.5"]);
}
