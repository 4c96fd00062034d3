//! Each mistake ends the command soon, with its cause on the first line.

use std::fs::File;
use std::io::Write;
use std::net::TcpListener;

use crate::commands::{consume, on, pollka, produce};
use crate::running::{Running, eventually, run};
use crate::support::{Cluster, DeadPort, Relay};

const COMMANDS: [&str; 3] = ["produce", "consume", "metadata"];

#[test]
fn malformed_arguments_are_refused() {
    let topic = Cluster::auto().absent_topic("cli-arguments");
    let cases: [(&str, &[&str], i32, &str); 26] = [
        ("produce", &["-D", ""], 2, "cannot be empty"),
        ("produce", &["-D", r"\q"], 2, r"unknown escape \q"),
        ("produce", &["-K", r"\xzz"], 2, "hexadecimal"),
        ("produce", &["-K", r"\"], 2, "lone backslash"),
        ("produce", &["-K", r"\n"], 1, "contains the record delimiter"),
        ("produce", &["-p", "-2"], 2, "--partition"),
        ("produce", &["-c", "0"], 2, "--count"),
        ("produce", &["-z", "brotli"], 1, "brotli"),
        ("produce", &["-X", "acks"], 2, "NAME=VALUE"),
        ("produce", &["-X", "lingr.ms=1"], 1, "the nearest is linger.ms"),
        ("produce", &["-X", "linger.ms=soon"], 1, "linger.ms is \"soon\""),
        ("produce", &["-X", "acks=1", "-X", "enable.idempotence=true"], 1, "needs acks=all"),
        ("produce", &["no-such-file"], 1, "cannot open no-such-file"),
        ("produce", &["."], 1, "it is a directory"),
        ("produce", &["-D", r"\012"], 2, r"unknown escape \0"),
        ("produce", &["-H", "=value"], 2, "expected NAME=VALUE"),
        ("produce", &["one", "two"], 1, "several files need --whole"),
        ("produce", &["--whole", "-K:"], 2, "cannot be used with"),
        ("produce", &["--whole", "Cargo.toml", "no-such-file"], 1, "cannot open no-such-file"),
        ("consume", &["-J", "-f", "%s"], 2, "cannot be used with"),
        ("consume", &["-o", "stored"], 2, "expected beginning, end"),
        ("consume", &["-f", "%z"], 2, "unknown token %z"),
        ("consume", &["-f", "%"], 2, "lone %"),
        ("consume", &["-q", "-v"], 2, "cannot be used with"),
        ("metadata", &["-m", "0"], 2, "expected seconds"),
        ("metadata", &["-m", "nan"], 2, "expected seconds"),
    ];
    for (command, args, code, cause) in cases {
        run(on(&topic, command, args), "line\n").fails(code, cause);
    }
    assert!(!topic.exists());
}

#[test]
fn malformed_brokers_and_topic_names_are_refused() {
    for command in COMMANDS {
        run(pollka(&[command, "-t", "t"]), "").fails(1, "no brokers");
        run(pollka(&[command, "-t", "t", "-b", "127.0.0.1:port"]), "").fails(1, "127.0.0.1:port");
        run(pollka(&[command, "-t", "a b", "-b", Cluster::auto().bootstrap()]), "").fails(1, "a b");
    }
}

#[test]
fn an_impossible_budget_names_one_that_is_possible() {
    let topic = Cluster::auto().topic("cli-budget", 1);
    for command in ["produce", "consume"] {
        let budget = |bytes: &str| {
            let mut command = on(&topic, command, &["-c", "1", "-X"]);
            command.arg(format!("memory.budget.bytes={bytes}"));
            run(command, "line\n")
        };
        let error = budget("1000").fails(1, "memory budget is too small");
        budget(error.split_whitespace().last().unwrap()).ok();
    }
}

#[test]
fn a_wrong_address_fails_within_the_timeout() {
    let (dead, silent) = (DeadPort::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    for (address, cause) in
        [(dead.address(), "connection refused"), (silent.local_addr().unwrap(), "no answer")]
    {
        for command in COMMANDS {
            let address = address.to_string();
            let error =
                run(pollka(&[command, "-b", &address, "-t", "t", "-m", "0.5"]), "a\n").fails(1, cause);
            assert!(error.contains(&address), "{error}");
        }
    }
}

#[test]
fn a_wrong_advertised_address_fails_within_the_timeout() {
    let (topic, dead) = (Cluster::auto().topic("cli-advertised", 1), DeadPort::new());
    let relay = Relay::advertising(topic.cluster(), "127.0.0.1", dead.address().port());
    for command in ["produce", "consume"] {
        run(pollka(&[command, "-b", &relay.address, "-t", topic.name(), "-m", "2", "-q"]), "a\n")
            .fails(1, &format!("broker {}: connection refused", dead.address()));
    }
}

#[test]
fn an_unknown_topic_is_an_error_and_reading_does_not_create_it() {
    for cluster in Cluster::all() {
        let topic = cluster.absent_topic("cli-unknown");
        for command in &COMMANDS[usize::from(cluster.name().contains("auto"))..] {
            run(on(&topic, command, &["-m", "2"]), "a\n")
                .fails(1, &format!("{topic}: the topic does not exist"));
        }
        assert!(!topic.exists());
    }
}

#[test]
fn an_unknown_partition_is_an_error() {
    let topic = Cluster::main().topic("cli-no-partition", 2);
    for command in ["produce", "consume"] {
        run(on(&topic, command, &["-p", "2"]), "")
            .fails(1, "partition 2: no such partition: the topic has 2");
    }
}

#[test]
fn an_offset_outside_the_log_is_an_error() {
    consume(&Cluster::auto().topic("cli-range", 1), &["-o", "7"]).fails(1, "offset 7: the offset is outside");
}

#[test]
fn an_oversized_line_is_named_after_those_before_it_are_stored() {
    // The first is refused by the producer, and the second before its end is read.
    for len in [999_990, 3_000_000] {
        let topic = Cluster::main().topic("cli-oversized", 1);
        let input = format!("a\nb\n{}\nafter\n", "x".repeat(len));
        let error = produce(&topic, &[], input).fails(1, "line 3: the record");
        assert!(error.contains("2 records stored; line 3 is the first that failed"), "{error}");
        assert_eq!(consume(&topic, &[]).text(), "a\nb\n");
    }
}

#[test]
fn a_line_that_never_ends_is_not_read_for_ever() {
    let topic = Cluster::auto().topic("cli-endless", 1);
    let mut running = Running::start(on(&topic, "produce", &[]));
    let stdin = running.0.stdin.as_mut().unwrap();
    assert!((0..32).any(|_| stdin.write_all(&[b'x'; 1 << 16]).is_err()), "it read 2 MiB of one line");
    running.finish().fails(1, "line 1: the record is over the limit of 1000000 bytes");
}

#[test]
fn a_record_that_the_broker_refuses_ends_it_while_the_input_is_quiet() {
    let topic = Cluster::main().topic_with("cli-refused", 1, 3, &[("max.message.bytes", "1000")]);
    let mut running = Running::start(on(&topic, "produce", &[]));
    running.feed(format!("a\nb\n{}\n", "x".repeat(2000)));
    let error = running.finish().fails(1, "line 3: not stored");
    assert!(error.contains("2 records stored, 1 not stored; line 3 is the first that failed"), "{error}");
    assert_eq!(topic.watermarks(0), (0, 2));
}

#[test]
fn an_outage_longer_than_the_delivery_timeout_is_an_error() {
    let topic = Cluster::auto().topic("cli-outage", 1);
    let relay = Relay::before(topic.cluster());
    let args = ["produce", "-b", &relay.address, "-t", topic.name(), "-qX", "delivery.timeout.ms=3000"];
    let mut running = Running::start(pollka(&args));
    running.feed("a\n");
    eventually("the line is stored", || topic.watermarks(0).1 == 1);
    relay.die();
    running.feed("b\n");
    running.finish().fails(1, "stored: timed out");
}

#[test]
fn a_batch_too_large_for_the_budget_is_an_error_after_what_came_before() {
    let topic = Cluster::auto().topic("cli-large-batch", 1);
    produce(&topic, &[], "small\n").ok();
    produce(&topic, &[], "x".repeat(500_000)).ok();
    let finished = consume(&topic, &["-X", "memory.budget.bytes=131072"]);
    assert_eq!(finished.stdout, b"small\n");
    finished.fails(1, "raise memory.budget.bytes");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error() {
    let topic = Cluster::auto().topic("cli-full", 1);
    produce(&topic, &[], "a\n").ok();
    let mut command = on(&topic, "consume", &["-e"]);
    command.stdout(File::options().write(true).open("/dev/full").unwrap());
    run(command, "").fails(1, "cannot write to standard output: No space left");
}
