//! Each failure exits with 1 in bounded time, and names its cause in the first line.

use std::net::TcpListener;

use crate::postgres::{self, Query, load};
use crate::programs::*;
use crate::running::{Running, eventually};
use crate::support::{Cluster, DeadPort, Group, Message, Relay, kcat};

#[track_caller]
fn assert_cause(error: &str, cause: &str) {
    assert!(error.lines().next().unwrap().contains(cause) && error.contains("exit code 1"), "{error}");
}

fn unload(rows: &str, command: &str) -> Result<(), String> {
    Query::new().start(1, &format!("copy ({rows}) to PROGRAM (format csv)"), command).finish()
}

#[test]
fn an_unreachable_cluster_fails_both_programs() {
    let (topic, dead) = (Cluster::auto().absent_topic("adb-unreachable"), DeadPort::new());
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    for (address, cause) in
        [(dead.address(), "connection refused"), (silent.local_addr().unwrap(), "no answer")]
    {
        let flags = format!("-kafka-brokers {address} -broker-timeout 1 -verbose");
        let command = postgres::consumer(&Group::of(&topic), &flags.replace("-verbose", ""));
        assert_cause(&load("a text", 1, &command, "format csv").unwrap_err(), cause);
        consume(&Group::of(&topic), &flags).fails(1, cause);
        produce(&topic, &flags, "row\n").fails(1, cause);
    }
}

#[test]
fn an_unreachable_zookeeper_fails_the_consumer() {
    let (dead, prefix) = (DeadPort::new(), postgres::folder());
    let flags = format!("-kafka-topic any -zookeeper-hosts {} -broker-timeout 1", dead.address());
    let command = format!("{prefix}/usr/lib/adbkafka/adb-kafka-consumer {flags}");
    let error = load("a text", 1, &command, "format csv").unwrap_err();
    assert_cause(&error, "ZooKeeper");
    assert_cause(&error, &dead.address().to_string());
}

#[test]
fn a_broker_that_advertises_a_dead_address_fails_both_programs() {
    let (topic, dead) = (Cluster::auto().topic("adb-advertised", 1), DeadPort::new());
    let relay = Relay::advertising(topic.cluster(), "127.0.0.1", dead.address().port());
    let flags = format!("-kafka-brokers {} -broker-timeout 3", relay.address);
    consume(&Group::of(&topic), &flags).fails(1, &format!("{}: connection refused", dead.address()));
    produce(&topic, &flags, "row\n").fails(1, "connection refused");
}

#[test]
fn an_unknown_topic_fails_both_programs() {
    let topic = Cluster::main().absent_topic("adb-unknown");
    let cause = format!("topic {topic}: the topic does not exist");
    assert_cause(
        &load("a text", 1, &postgres::consumer(&Group::of(&topic), ""), "format csv").unwrap_err(),
        &cause,
    );
    assert_cause(&unload("select 1", &postgres::producer(&topic, "")).unwrap_err(), &cause);
}

#[test]
fn an_oversized_row_fails_the_producer_after_the_rows_before_it() {
    let topic = Cluster::auto().topic("adb-oversized", 1);
    let error =
        unload("values ('first'), (repeat('x', 999990))", &postgres::producer(&topic, "")).unwrap_err();
    assert_cause(&error, "row 2: the record takes");
    let errors = produce(&topic, "", format!("second\n{}\nnever\n", "x".repeat(5_000_000)))
        .fails(1, "row 2: it is over");
    assert!(errors.contains("message.max.bytes") && errors.contains("1 of 1 sent"), "{errors}");
    produce(&topic, "", format!("\"{}", "x\n".repeat(1_000_000))).fails(1, "a quote is still open");
    assert_eq!(values(&topic), ["first", "second"]);
}

#[test]
fn a_row_that_the_broker_refuses_fails_the_producer() {
    let topic = Cluster::auto().topic_with("adb-small", 1, 1, &[("max.message.bytes", "1000")]);
    let error = unload("select repeat('x', 2000)", &postgres::producer(&topic, "")).unwrap_err();
    assert_cause(&error, "row 1: not stored");
}

#[test]
fn a_message_beyond_a_named_budget_fails_the_consumer_and_the_default_budget_reads_it() {
    let topic = Cluster::auto().topic_with("adb-large", 1, 1, &[("max.message.bytes", "9000000")]);
    let group = Group::of(&topic);
    kcat::write(&topic, &[Message::new("x".repeat(6_000_000))], &[("message.max.bytes", "9000000")]);
    consume(&group, "-X memory.budget.bytes=8388608").fails(1, "memory.budget.bytes");
    assert_eq!(consume(&group, "").ok().len(), 6_000_001);
}

#[test]
fn a_cut_off_last_row_is_not_sent() {
    let topic = Cluster::auto().topic("adb-cut-off", 1);
    let command = format!("head -c 8 | {}", postgres::producer(&topic, ""));
    assert_cause(&unload("values (1, 'a'), (2, 'bcdef')", &command).unwrap_err(), "row 2: it is cut off");
    produce(&topic, "", "3,a\n4,\"b\n").fails(1, "row 2: it is cut off");
    produce(&topic, "-format text", "5\ta\n6\tb\\").fails(1, "row 2: it is cut off");
    assert_eq!(values(&topic), ["1,a", "3,a", "5\ta"]);
}

#[test]
fn a_broker_that_dies_under_the_producer_fails_it_while_its_input_is_open() {
    let topic = Cluster::auto().topic("adb-dying", 1);
    let relay = Relay::before(topic.cluster());
    let flags = format!("-kafka-brokers {} -broker-timeout 4", relay.address);
    let mut running = Running::start(program(PRODUCER, &topic, &flags));
    running.feed("stored\n");
    eventually("the first is stored", || topic.watermarks(0).1 == 1);
    relay.die();
    running.feed("lost\n");
    running.finish().fails(1, "stored: timed out");
}

#[test]
fn rows_that_retention_has_removed_fail_the_query_unless_a_reset_is_chosen() {
    let topic = Cluster::auto().topic("adb-expired", 1);
    let group = Group::of(&topic);
    consume(&group, "").ok();
    put(&topic, 0, ["gone", "kept"]);
    topic.delete_records(0, 1);
    consume(&group, "").fails(1, "set auto.offset.reset");
    assert_eq!(consume(&group, "-X auto.offset.reset=earliest").text(), "kept\n");
}
