//! `pollka produce`, with kcat as the reader.

use crate::run::{Running, eventually, on, produce};
use crate::support::{Cluster, Message, kcat};

fn stored(args: &[&str], input: &str) -> Vec<Message> {
    let topic = Cluster::auto().topic("cli-produce", 1);
    assert_eq!(produce(&topic, args, input).text(), "");
    kcat::read(&topic, &[]).iter().map(Message::content).collect()
}

#[test]
fn empty_lines_and_a_last_line_with_no_newline_are_records() {
    assert_eq!(stored(&["-"], "\na\r\n\nlast"), ["", "a\r", "", "last"].map(Message::new));
}

#[test]
fn no_input_is_no_records() {
    assert_eq!(stored(&[], ""), []);
}

#[test]
fn the_first_key_delimiter_splits_and_a_fixed_key_fills_in() {
    let expected = [("a", "b\tc"), ("fixed", "plain"), ("", "v"), ("k", "")];
    let expected = expected.map(|(key, value)| Message::new(value).with_key(key));
    assert_eq!(stored(&["-K", r"\t", "-k", "fixed"], "a\tb\tc\nplain\n\tv\nk\t\n"), expected);
}

#[test]
fn empty_keys_and_values_become_null_on_request() {
    let expected = [Message::new("v"), Message::default().with_key("k"), Message::default()];
    assert_eq!(stored(&["-K:", "-Z"], ":v\nk:\n\n"), expected);
}

#[test]
fn a_delimiter_may_be_several_escaped_bytes() {
    assert_eq!(stored(&["-D", r"\x00\r\n"], "a\nb\0\r\nc\0\0\r\n"), ["a\nb", "c\0"].map(Message::new));
}

#[test]
fn a_count_ends_it_while_the_input_is_open() {
    let topic = Cluster::auto().topic("cli-count", 1);
    let mut running = Running::start(on(&topic, "produce", &["-c", "2"]));
    running.feed("a\nb\nc\n");
    running.finish().ok();
    assert_eq!(topic.watermarks(0), (0, 2));
}

#[test]
fn a_chosen_partition_gets_everything() {
    let topic = Cluster::main().topic("cli-partition", 3);
    produce(&topic, &["-p", "2", "-K:"], "a:1\nb:2\nc:3\nd:4\n").ok();
    assert_eq!([0, 1, 2].map(|partition| topic.watermarks(partition).1), [0, 0, 4]);
}

#[test]
fn a_slow_pipes_lines_are_sent_without_waiting_for_more() {
    let topic = Cluster::main().topic("cli-slow", 1);
    let mut running = Running::start(on(&topic, "produce", &[]));
    for (count, input) in (1..).zip(["one\ntw", "o\n"]) {
        running.feed(input);
        eventually("the line is stored", || topic.watermarks(0).1 == count);
    }
    running.0.stdin = None;
    running.finish().ok();
    let values: Vec<_> = kcat::read(&topic, &[]).iter().map(Message::content).collect();
    assert_eq!(values, ["one", "two"].map(Message::new));
}

#[test]
fn the_end_of_the_input_ends_the_linger() {
    assert_eq!(stored(&["-X", "linger.ms=140000"], "a\n"), [Message::new("a")]);
}

#[test]
fn verbose_totals_tell_stored_from_merely_sent() {
    let topic = Cluster::auto().topic("cli-verbose", 1);
    for (acks, total) in [("acks=all", "2 records stored\n"), ("acks=0", "2 sent without acknowledgement\n")]
    {
        let finished = produce(&topic, &["-v", "-X", acks], "a\nb\n");
        assert_eq!(finished.code, Some(0));
        assert!(
            finished.stderr.contains("connected") && finished.stderr.ends_with(total),
            "{}",
            finished.stderr
        );
    }
    eventually("all are stored", || topic.watermarks(0).1 == 4);
}
