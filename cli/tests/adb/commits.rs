//! When a query ends, and that no row is committed while it is in the pipe.

use std::io::{Read, Write};
use std::process::Command;

use crate::postgres::{self, Query, load_numbers, table};
use crate::programs::*;
use crate::running::{Running, eventually, first_line};
use crate::support::{Cluster, Group, Message, Relay, java, unique_name};

/// The shortest session that a broker allows.
const SHORT_SESSION: &str = "-X session.timeout.ms=6000";

/// Starts a consumer whose rows nobody reads, and waits for some to be in its pipe.
fn start_unread(command: Command) -> Running {
    let running = Running::start(command);
    eventually("rows are in the pipe", || running.unread_bytes() > 0);
    running
}

#[test]
fn a_reader_that_closes_early_leaves_every_row_for_the_next_query() {
    // All of the first fit the pipe, and the second do not.
    for rows in [100, 100_000] {
        let topic = Cluster::auto().topic("adb-closed", 1);
        let (group, numbers) = (Group::of(&topic), put_numbers(&topic, 1, 0..rows));
        let mut running = start_unread(consumer(&group, ""));
        running.0.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
        running.finish().ok();
        assert_eq!(group.committed(0), 0);
        assert!(load_numbers(&group, 1) == numbers);
    }
}

#[test]
fn a_load_that_the_database_breaks_off_commits_nothing() {
    let topic = Cluster::auto().topic("adb-refused", 1);
    let (group, numbers) = (Group::of(&topic), put_numbers(&topic, 1, 0..100_000));
    let statement = format!("copy {} from PROGRAM (format csv)", table("(n int check (n < 5))"));
    let error = Query::new().start(1, &statement, &postgres::consumer(&group, "")).finish().unwrap_err();
    assert!(error.contains("violates check constraint"), "{error}");
    assert!(load_numbers(&group, 1) == numbers);
}

#[test]
fn a_killed_consumer_has_committed_nothing_that_was_in_its_pipe() {
    let topic = Cluster::auto().topic("adb-killed", 1);
    let (group, numbers) = (Group::of(&topic), put_numbers(&topic, 1, 0..100));
    drop(start_unread(consumer(&group, SHORT_SESSION)));
    assert_eq!(group.committed(0), 0);
    assert_eq!(load_numbers(&group, 2), numbers);
}

#[test]
fn a_dead_broker_fails_the_query_and_nothing_is_committed() {
    // The first is stopped at its commit, and the second in its reading.
    for (rows, cause) in [(100, "cannot commit"), (600_000, "cannot read topic")] {
        let topic = Cluster::auto().topic("adb-dead", 1);
        let (group, relay) = (Group::of(&topic), Relay::before(topic.cluster()));
        put_numbers(&topic, 1, 0..rows);
        let flags =
            format!("-kafka-brokers {} -broker-timeout 4 -X memory.budget.bytes=2000000", relay.address);
        let running = start_unread(consumer(&group, &flags));
        relay.die();
        let errors = running.finish().fails(1, cause);
        assert!(
            errors.lines().next().unwrap().contains(&relay.address) && errors.contains("-rewind"),
            "{errors}"
        );
        assert_eq!(group.committed(0), 0);
    }
}

#[test]
fn a_member_that_was_dropped_from_the_group_fails_instead_of_repeating_rows() {
    let topic = Cluster::auto().topic("adb-dropped", 1);
    let (group, numbers) = (Group::of(&topic), put_numbers(&topic, 1, 0..100_000));
    let stalled = start_unread(consumer(&group, &format!("{SHORT_SESSION} -X max.poll.interval.ms=1000")));
    let command = postgres::consumer(&group, "-X max.poll.interval.ms=2000");
    assert!(postgres::numbers_in(&postgres::load("n int", 1, &command, "format csv").unwrap()) == numbers);
    stalled.finish().fails(1, "lost");
}

#[test]
fn a_reader_that_rests_for_longer_than_the_session_and_the_timeouts_gets_every_row_once() {
    let topic = Cluster::auto().topic("adb-resting", 2);
    let (group, numbers) = (Group::of(&topic), put_numbers(&topic, 2, 0..100_000));
    let consumer = postgres::consumer(&group, &format!("{SHORT_SESSION} -broker-timeout 6"));
    let command = format!("{consumer} | {{ head -c 1; sleep 7; cat; }}");
    assert!(postgres::numbers_in(&postgres::load("n int", 1, &command, "format csv").unwrap()) == numbers);
    assert_eq!([group.committed(0), group.committed(1)], [50_000; 2]);
}

#[test]
fn a_query_stops_at_the_end_that_the_topic_had_when_it_started() {
    let topic = Cluster::auto().topic("adb-busy", 1);
    let group = Group::of(&topic);
    put_numbers(&topic, 1, 0..100_000);
    let running = start_unread(consumer(&group, "-timeout 1h"));
    let later = put_numbers(&topic, 1, 100_000..100_010);
    assert_eq!(running.finish().text().lines().count(), 100_000);
    assert_eq!(load_numbers(&group, 1), later);
}

#[test]
fn a_query_with_nothing_to_read_waits_for_data_or_for_its_reader_to_leave() {
    let topic = Cluster::auto().topic("adb-idle", 2);
    let group = Group::of(&topic);
    let mut left = Running::start(consumer(&group, "-timeout 1h"));
    eventually("it has joined", || group.committed(0) == 0);
    left.0.stdout = None;
    left.finish().ok();

    let group = Group::of(&topic);
    let waiting = Running::start(consumer(&group, "-timeout 1h"));
    eventually("it has joined", || group.committed(0) == 0);
    put(&topic, 1, ["news"]);
    assert_eq!(waiting.finish().text(), "news\n");
    assert_eq!(consume(&group, "-timeout 300ms").text(), "");
}

#[test]
fn an_open_transaction_does_not_hold_a_query_up_and_an_aborted_one_gives_no_rows() {
    let topic = Cluster::auto().topic("adb-transactions", 1);
    let group = Group::of(&topic);
    let mut writer = java::Producer::start(topic.cluster(), &[("transactional.id", &unique_name("adb"))]);
    put(&topic, 0, ["before"]);
    writer.begin();
    writer.send(&topic, &[Message::new("aborted")]);
    assert_eq!(consume(&group, "").text(), "before\n");
    writer.abort();
    put(&topic, 0, ["after"]);
    assert_eq!(consume(&group, "-timeout 1h").text(), "after\n");
}

#[test]
fn verbose_logging_never_waits_for_a_full_pipe() {
    let topic = Cluster::auto().topic("adb-verbose", 1);
    put(&topic, 0, ["row"]);
    let (unread, mut errors) = std::io::pipe().unwrap();
    rustix::io::ioctl_fionbio(&errors, true).unwrap();
    while errors.write(&[0; 4096]).is_ok() {}
    rustix::io::ioctl_fionbio(&errors, false).unwrap();
    let mut command = consumer(&Group::of(&topic), "-verbose");
    command.stderr(errors);
    assert_eq!(Running::start(command).finish().text(), "row\n");
    drop(unread);
}

#[test]
fn verbose_logging_reaches_a_file_at_once() {
    let topic = Cluster::auto().topic("adb-log", 1);
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut command = consumer(&Group::of(&topic), "-verbose -timeout 1h");
    command.stderr(log.reopen().unwrap());
    let mut running = Running::start(command);
    eventually("it logs", || std::fs::read_to_string(&log).unwrap().contains("Assigned partitions [0]"));
    put(&topic, 0, ["row"]);
    assert_eq!(first_line(&mut running.0.stdout), "row");
}
