//! Ctrl-C, SIGTERM and SIGHUP.

use std::fs::File;
use std::io::Read;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use rustix::io::ioctl_fionread;

use crate::commands::{on, pollka, produce};
use crate::results::contents;
use crate::running::{Finished, Running, eventually, run};
use crate::support::{Cluster, DeadPort, Message, Relay, Topic};
use crate::test_group::Group;

const HUP: i32 = 1;
const INT: i32 = 2;
const TERM: i32 = 15;

/// Holds lines in the queue for longer than a test waits.
const LINGER: [&str; 2] = ["-X", "linger.ms=140000"];

fn send(running: &Running, signals: &[i32]) {
    let script: String = signals.iter().map(|signal| format!("kill -{signal} {};", running.0.id())).collect();
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
}

#[track_caller]
fn stop(running: Running, signal: i32) -> Finished {
    send(&running, &[signal]);
    let finished = running.finish();
    assert_eq!(finished.signal, Some(signal), "{}", finished.stderr);
    finished
}

/// Returns once the command has read `input`, and so handles signals.
fn feed(running: &mut Running, input: &str) {
    running.feed(input);
    eventually("the input is read", || ioctl_fionread(running.0.stdin.as_ref().unwrap()).unwrap() == 0);
}

/// Runs `command` through `env` with `option`, because how SIGHUP is treated is inherited.
fn start_with(option: &str, command: &Command) -> Running {
    let mut env = Command::new("env");
    env.arg(option).arg(command.get_program()).args(command.get_args());
    env.stdin(Stdio::piped()).stderr(Stdio::piped());
    Running::start(env)
}

/// A producer that holds a line for a broker that has gone.
fn stranded(topic: &Topic, timeout: &str) -> Running {
    let relay = Relay::before(topic.cluster());
    let mut running =
        Running::start(pollka(&["produce", "-qb", &relay.address, "-t", topic.name(), "-m", timeout]));
    // The second is sent only once the first has been acknowledged.
    for count in [1, 2] {
        running.feed("a\n");
        eventually("the line is stored", || topic.watermarks(0).1 == count);
    }
    relay.die();
    feed(&mut running, "b\n");
    running
}

#[test]
fn a_producer_that_waits_for_input_sends_its_whole_lines_and_not_half_of_one() {
    for signal in [HUP, INT, TERM] {
        let topic = Cluster::auto().topic("cli-stop", 1);
        let mut running = start_with("--default-signal=HUP", &on(&topic, "produce", &LINGER));
        feed(&mut running, "a\nb\nhal");
        let said = stop(running, signal).stderr;
        assert!(said.contains("line 3 is not sent: the signal came 3 bytes into it"), "{said}");
        assert!(said.ends_with("2 records stored; nothing after line 2 was sent\n"), "{said}");
        assert_eq!(contents(&topic), ["a", "b"].map(Message::new));
    }
}

#[test]
fn a_hangup_stops_nothing_under_nohup() {
    let topic = Cluster::auto().topic("cli-nohup", 1);
    let mut running = start_with("--ignore-signal=HUP", &on(&topic, "produce", &["-m", "30"]));
    feed(&mut running, "a\n");
    send(&running, &[HUP]);
    feed(&mut running, "b\n");
    running.0.stdin = None;
    running.finish().ok();
    assert_eq!(contents(&topic), ["a", "b"].map(Message::new));
}

#[test]
fn lines_that_wait_in_the_pipe_are_sent_too() {
    let topic = Cluster::auto().topic("cli-stop-pipe", 1);
    let args = [&LINGER[..], &["-m", "30", "-X", "memory.budget.bytes=65536"]].concat();
    let mut running = Running::start(on(&topic, "produce", &args));
    running.feed("a line\n".repeat(100_000));
    _ = stop(running, TERM);
    assert_eq!(topic.watermarks(0), (0, 100_000));
}

#[test]
fn an_outage_after_a_signal_is_an_error_within_the_timeout() {
    let running = stranded(&Cluster::auto().topic("cli-stop-outage", 1), "5");
    send(&running, &[TERM]);
    let said = running.finish().fails(1, "cannot send what was queued when the signal came");
    assert!(said.contains("is the first that failed"), "{said}");
}

#[test]
fn a_second_signal_ends_it_at_once() {
    let mut running = stranded(&Cluster::auto().topic("cli-stop-twice", 1), "600");
    send(&running, &[INT]);
    thread::sleep(Duration::from_millis(300));
    assert!(running.0.try_wait().unwrap().is_none());
    eventually("a later signal ends it", || {
        send(&running, &[INT]);
        running.0.try_wait().unwrap().is_some()
    });
    assert_eq!(running.finish().signal, Some(INT));
}

#[test]
fn a_spool_is_synced_and_a_drain_stops() {
    let (topic, folder, dead) =
        (Cluster::auto().topic("cli-stop-spool", 1), tempfile::tempdir().unwrap(), DeadPort::new());
    let (directory, dead) =
        (format!("spool.directory={}", folder.path().display()), dead.address().to_string());
    let command = |words: &[&str], brokers: &str| {
        let limits = ["-X", "spool.max.bytes=16777216", "-X", "spool.sync.ms=600000", "--wait", "600"];
        pollka(&[words, &["-b", brokers, "-X", &directory], &limits].concat())
    };
    let mut running = Running::start(command(&["produce", "-t", topic.name()], &dead));
    feed(&mut running, "a\nb\n");
    assert!(stop(running, TERM).stderr.ends_with("2 records wait in the spool\n"));

    let running = Running::start(command(&["spool", "drain"], &dead));
    eventually("it warns", || ioctl_fionread(running.0.stderr.as_ref().unwrap()).unwrap() > 0);
    assert!(stop(running, INT).stderr.ends_with("2 records wait in the spool\n"));

    run(command(&["spool", "drain", "-q"], topic.cluster().bootstrap()), "").ok();
    assert_eq!(contents(&topic), ["a", "b"].map(Message::new));
}

#[test]
fn a_member_that_is_blocked_on_its_reader_commits_exactly_what_it_printed_and_leaves() {
    Group::of_each_kind(|group| {
        let topic = group.topic(1, 50_000);
        let running = Running::start(group.member(&topic, &[]));
        eventually("it prints", || running.unread_bytes() > 0);
        let finished = stop(running, INT);
        let printed = String::from_utf8(finished.stdout).unwrap();
        let count = printed.lines().count();
        assert!(count < 50_000, "{count}");
        assert_eq!(printed, (0..count).map(|offset| format!("0-{offset}\n")).collect::<String>());
        assert_eq!(group.rows(&topic), [format!("0 {count} 50000 {} -", 50_000 - count)]);
        assert_eq!(finished.stderr, "");
    });
}

#[test]
fn an_idle_member_leaves_even_when_the_signal_comes_twice_over() {
    Group::of_each_kind(|group| {
        let (topic, output) = (group.topic(1, 2), tempfile::NamedTempFile::new().unwrap());
        let mut command = group.member(&topic, &[]);
        command.stdout(File::create(&output).unwrap());
        let running = Running::start(command);
        eventually("it prints", || output.as_file().metadata().unwrap().len() == 8);
        // As `timeout` sends it.
        send(&running, &[TERM, TERM]);
        assert_eq!(running.finish().signal, Some(TERM));
        assert_eq!(group.rows(&topic), ["0 2 2 0 -"]);
    });
}

#[test]
fn a_reader_that_takes_nothing_is_given_up_and_loses_no_record() {
    Group::of_each_kind(|group| {
        let topic = group.topic(1, 0);
        produce(&topic, &["-m", "30"], "x".repeat(900_000)).ok();
        let mut running = Running::start(group.member(&topic, &[]));
        let mut stalled = running.0.stdout.take().unwrap();
        stalled.read_exact(&mut [0]).unwrap();
        send(&running, &[TERM]);
        running.finish().fails(1, "the reader takes nothing");
        assert_eq!(group.consume(&topic, &["-e", "-f", "%o"]), "0");
    });
}
