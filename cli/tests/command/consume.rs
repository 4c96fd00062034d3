//! `pollka consume`, with kcat as the writer.

use std::fs::File;

use crate::commands::{consume, on, pollka, produce};
use crate::running::{Running, eventually, first_line, run};
use crate::support::{Cluster, Message, Relay, Topic, kcat};

fn digits() -> Topic {
    let topic = Cluster::auto().topic("cli-digits", 1);
    kcat::write(&topic, &["0", "1", "2", "3", "4"].map(Message::new), &[]);
    topic
}

#[test]
fn each_kind_of_offset_starts_where_it_says() {
    let topic = digits();
    let cases = [
        ("beginning", "01234"),
        ("end", ""),
        ("3", "34"),
        ("5", ""),
        ("-1", "4"),
        ("-9", "01234"),
        ("-0", ""),
    ];
    for (offset, expected) in cases {
        assert_eq!(consume(&topic, &["-o", offset, "-D", ""]).text(), expected, "from {offset}");
    }
}

#[test]
fn a_count_stops_inside_a_batch() {
    assert_eq!(run(on(&digits(), "consume", &["-c", "2"]), "").text(), "0\n1\n");
}

#[test]
fn one_partition_is_read_alone_and_empty_ones_end_too() {
    let topic = Cluster::main().topic("cli-partitions", 4);
    kcat::write(&topic, &[Message::new("a").with_partition(0), Message::new("c").with_partition(2)], &[]);
    assert_eq!(consume(&topic, &["-p", "2"]).text(), "c\n");
    assert_eq!(consume(&topic, &["-p", "1"]).text(), "");
    let all = consume(&topic, &["-p", "-1", "-f", "%p%s"]).text();
    assert!(all == "0a2c" || all == "2c0a", "{all}");
}

#[test]
fn formats_and_delimiters_print_what_kcat_prints() {
    let topic = Cluster::auto().topic("cli-format", 1);
    let first = Message::new("value").with_key("key").with_header("a", Some(b"1")).with_header("b", None);
    kcat::write(&topic, &[first, Message::new("keyless"), Message::default().with_key("tombstone")], &[]);
    let format = r"%t [%p] %o %T %K:%k %S:%s %R %h 100%% \x25s \t\r\\\n";
    for args in
        [&["-f", format][..], &["-f", format, "-Z", "-K:"], &["-K", r"\t", "-D", "||"], &["-K=", "-Z"]]
    {
        let mut kcat = std::process::Command::new("timeout");
        kcat.args([
            "60",
            "kcat",
            "-Cqe",
            "-F",
            "/dev/null",
            "-b",
            topic.cluster().bootstrap(),
            "-t",
            topic.name(),
        ]);
        let expected = kcat.args(args).output().unwrap().stdout;
        assert!(!expected.is_empty());
        assert_eq!(
            consume(&topic, args).ok().escape_ascii().to_string(),
            expected.escape_ascii().to_string()
        );
    }
}

#[test]
fn null_differs_from_empty() {
    let topic = Cluster::auto().topic("cli-null", 1);
    produce(&topic, &[], "\n").ok();
    assert_eq!(consume(&topic, &["-Z", "-K:"]).text(), "NULL:\n");
}

#[test]
fn a_record_is_printed_as_it_arrives_and_a_closed_pipe_ends_the_wait() {
    let topic = Cluster::auto().topic("cli-follow", 1);
    let mut running = Running::start(on(&topic, "consume", &[]));
    kcat::write(&topic, &[Message::new("news")], &[]);
    assert_eq!(first_line(&mut running.0.stdout), "news");
    running.finish().ok();
}

#[test]
fn a_pipe_that_closes_during_a_write_ends_it_quietly() {
    let topic = Cluster::auto().topic("cli-head", 1);
    produce(&topic, &[], "a line\n".repeat(200_000)).ok();
    let mut running = Running::start(on(&topic, "consume", &[]));
    assert_eq!(first_line(&mut running.0.stdout), "a line");
    running.finish().ok();
}

#[test]
fn a_lost_link_is_a_warning_unless_quiet() {
    let topic = digits();
    let relay = Relay::before(topic.cluster());
    let [mut loud, mut quiet] = [&[][..], &["-q"]].map(|args| {
        let output = tempfile::NamedTempFile::new().unwrap();
        let mut command = pollka(&["consume", "-b", &relay.address, "-t", topic.name()]);
        command.args(args).stdout(File::create(&output).unwrap());
        let running = Running::start(command);
        eventually("the records are printed", || output.as_file().metadata().unwrap().len() == 10);
        running
    });
    relay.die();
    let warning = first_line(&mut loud.0.stderr);
    assert!(warning.starts_with(&format!("pollka: warning: broker {}: ", relay.address)), "{warning}");
    // Time for the other to warn too, and for either to give up.
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert!(loud.0.try_wait().unwrap().is_none() && quiet.0.try_wait().unwrap().is_none());
    quiet.0.kill().unwrap();
    assert_eq!(quiet.finish().stderr, "");
}
