//! `pollka consume -G` with a reader that is slow, stalls or dies.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};

use crate::commands::produce;
use crate::running::{Running, eventually, run};
use crate::support::{self, Cluster, Message, Topic, java, unique_name};
use crate::test_group::Group;

/// Takes one line and no more, as a shell's `read` does. It is empty at the end of the output.
fn read_line(output: &mut impl Read) -> String {
    let mut line = String::new();
    let mut byte = [0];
    while output.read(&mut byte).unwrap() == 1 && byte != *b"\n" {
        line.push(byte[0].into());
    }
    line.trim_end().into()
}

fn committed(group: &Group, topic: &Topic, partition: i32) -> i64 {
    support::Group { id: group.name.clone(), topic }.committed(partition)
}

fn classic_group() -> Group {
    Group { name: unique_name("cli-reader"), cluster: Cluster::auto(), protocol: "classic" }
}

/// The end to read from, and the end to write to.
fn channel(kind: &str) -> (File, OwnedFd) {
    match kind {
        "pipe" => io::pipe().map(|(reader, writer)| (OwnedFd::from(reader).into(), writer.into())).unwrap(),
        "socket" => UnixStream::pair().map(|(one, other)| (OwnedFd::from(one).into(), other.into())).unwrap(),
        _ => {
            let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
            pty::unlockpt(&master).unwrap();
            let name = pty::ptsname(&master, Vec::new()).unwrap();
            let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
            (master.into(), rustix::fs::open(name, flags, Mode::empty()).unwrap())
        }
    }
}

#[test]
fn a_member_whose_output_blocks_for_longer_than_its_session_stays_and_repeats_nothing() {
    const RECORDS: i32 = 80_000;
    let test = |kind: &str| {
        let group = classic_group();
        let topic = group.topic(1, RECORDS);
        let (mut output, input) = channel(kind);
        let mut command = group.member(&topic, &["-e", "-X", "session.timeout.ms=6000"]);
        command.stdout(input);
        let member = Running::start(command);
        assert_eq!(read_line(&mut output), "0-0");
        thread::sleep(Duration::from_secs(9));
        assert!(committed(&group, &topic, 0) > 0, "nothing is committed for a {kind}");
        let mut output = io::BufReader::new(output);
        for offset in 1..RECORDS {
            assert_eq!(read_line(&mut output), format!("0-{offset}"), "from a {kind}");
        }
        member.finish().ok();
        assert_eq!(committed(&group, &topic, 0), i64::from(RECORDS));
    };
    thread::scope(|scope| ["pipe", "socket", "terminal"].map(|kind| _ = scope.spawn(move || test(kind))));
}

#[test]
fn only_the_lines_that_the_reader_has_taken_whole_are_committed() {
    Group::of_each_kind(|group| {
        let topic = group.topic(1, 500);
        let mut member = Running::start(group.member(&topic, &["-e"]));
        let mut output = member.0.stdout.take().unwrap();
        assert_eq!([(); 2].map(|()| read_line(&mut output)), ["0-0", "0-1"]);
        eventually("the commit follows the reader", || committed(&group, &topic, 0) >= 2);
        assert_eq!(committed(&group, &topic, 0), 2);
        assert_eq!(read_line(&mut output), "0-2");
        output.read_exact(&mut [0; 2]).unwrap();
        drop(output);
        member.finish().ok();
        assert_eq!(committed(&group, &topic, 0), 3);
    });
}

#[test]
fn a_slow_reader_neither_holds_up_a_rebalance_nor_has_records_repeated() {
    const RECORDS: i32 = 20_000;
    Group::of_each_kind(|group| {
        let topic = group.topic(2, RECORDS);
        let mut slow = Running::start(group.member(&topic, &["-e"]));
        let mut output = slow.0.stdout.take().unwrap();
        let mut lines = vec![read_line(&mut output)];
        let other = group.member(&topic, &["-c", "100"]);
        let other = thread::spawn(|| run(other, "").text());
        // At this pace a full pipe lasts for four minutes.
        let start = Instant::now();
        while !other.is_finished() {
            lines.push(read_line(&mut output));
            thread::sleep(Duration::from_millis(30));
        }
        lines.extend(other.join().unwrap().lines().map(String::from));
        assert!(start.elapsed() < Duration::from_secs(28), "the other member waited for the pipe");
        lines.extend(io::read_to_string(output).unwrap().lines().map(String::from));
        slow.finish().ok();
        // It may have ended before the other's partition came back to it.
        lines.extend(group.consume(&topic, &["-e"]).lines().map(String::from));
        let count = lines.len();
        lines.sort_unstable();
        lines.dedup();
        assert_eq!([count, lines.len()], [2 * RECORDS as usize; 2]);
    });
}

#[test]
fn a_reader_that_has_stalled_holds_a_rebalance_up_only_for_the_revoke_wait() {
    let group = classic_group();
    let topic = group.topic(2, 20_000);
    let mut stalled = Running::start(group.member(&topic, &["-X", "group.revoke.wait.ms=500"]));
    eventually("it prints", || stalled.unread_bytes() > 0);
    assert!(group.consume(&topic, &["-c", "1"]).ends_with("-0\n"));
    let warning = read_line(stalled.0.stderr.as_mut().unwrap());
    assert!(warning.contains("may be printed again"), "{warning}");
}

#[test]
fn a_signal_commits_what_a_slow_reader_goes_on_to_take_and_not_what_it_leaves() {
    let group = classic_group();
    let topic = group.topic(1, 20_000);
    let mut member = Running::start(group.member(&topic, &[]));
    let mut output = member.0.stdout.take().unwrap();
    assert_eq!(read_line(&mut output), "0-0");
    eventually("more waits in the pipe", || rustix::io::ioctl_fionread(&output).unwrap() > 0);
    assert!(Command::new("kill").arg(member.0.id().to_string()).status().unwrap().success());
    let finished = member.finish();
    assert_eq!(finished.signal, Some(15), "{}", finished.stderr);
    assert!(finished.stderr.contains("may be printed again"), "{}", finished.stderr);
    assert_eq!(committed(&group, &topic, 0), 1);
}

#[test]
fn the_commit_passes_a_transactions_marker() {
    let group = classic_group();
    let topic = group.topic(1, 0);
    produce(&topic, &["-m", "30"], "plain\n").ok();
    let mut writer = java::Producer::start(group.cluster, &[("transactional.id", &unique_name("id"))]);
    writer.begin();
    writer.send(&topic, &[Message::new("in a transaction")]);
    writer.commit();
    let mut command = group.member(&topic, &[]);
    command.stdout(tempfile::tempfile().unwrap());
    let _member = Running::start(command);
    eventually("the commit reaches the end", || committed(&group, &topic, 0) == 3);
}
