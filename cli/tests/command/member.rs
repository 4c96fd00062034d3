//! `pollka consume -G`.

use std::fs::{self, File};
use std::process::Stdio;
use std::time::Duration;
use std::{io, thread};

use pollka::mock::{self, Api, Server};

use crate::commands::{against, consume, pollka, produce};
use crate::results::{rows, sorted};
use crate::running::{Running, eventually, first_line, run};
use crate::support::{Cluster, unique_name};
use crate::test_group::Group;

/// Whether the group's description, once there is one, passes `test`.
fn shows(group: &Group, test: impl FnOnce(&str) -> bool) -> bool {
    test(str::from_utf8(&group.describe().stdout).unwrap())
}

#[test]
fn a_count_commits_exactly_what_was_printed_and_the_member_leaves() {
    Group::of_each_kind(|group| {
        let topic = group.topic(1, 5);
        assert_eq!(group.consume(&topic, &["-c", "2"]), "0-0\n0-1\n");
        assert!(group.describe().text().contains("members: 0\n"));
        assert_eq!(group.rows(&topic), ["0 2 5 3 -"]);
        assert_eq!(group.consume(&topic, &["-c", "1"]), "0-2\n");
        assert_eq!(group.consume(&topic, &["-e"]), "0-3\n0-4\n");
        assert_eq!(group.consume(&topic, &["-e"]), "");
    });
}

#[test]
fn every_partition_of_every_topic_is_read_to_its_end() {
    Group::of_each_kind(|group| {
        let (one, other, empty) = (group.topic(2, 2), group.topic(1, 1), group.topic(1, 0));
        let text = group.consume(&one, &["-t", other.name(), "-t", empty.name(), "-e"]);
        assert_eq!(sorted(&text), ["0-0", "0-0", "0-1", "1-0", "1-1"]);
        assert_eq!(group.rows(&one), ["0 2 2 0 -", "1 2 2 0 -"]);
        assert_eq!(group.rows(&other), ["0 1 1 0 -"]);
    });
}

#[test]
fn a_pattern_reads_and_commits_the_topics_that_it_matches() {
    Group::of_each_kind(|group| {
        let (one, other, unmatched) = (group.topic(2, 1), group.topic(1, 2), group.topic(1, 1));
        let protocol = format!("group.protocol={}", group.protocol);
        let read = |pattern: &str| {
            let words = ["consume", "-G", &group.name, "-t", pattern, "-e", "-X", &protocol];
            run(against(group.cluster, &words, &[]), "")
        };
        assert_eq!(sorted(&read(&format!("^({one}|{other})$")).text()), ["0-0", "0-0", "0-1", "1-0"]);
        assert_eq!(group.rows(&one), ["0 1 1 0 -", "1 1 1 0 -"]);
        assert_eq!(group.rows(&other), ["0 2 2 0 -"]);
        read(&format!("^{unmatched}-and-more")).fails(1, "no topic matches the pattern");
        read("^(").fails(1, "pattern ^( is not valid");
    });
    run(pollka(&["consume", "-b", "127.0.0.1:1", "-t", "^a"]), "").fails(1, "a pattern in -t needs -G");
}

#[test]
fn records_that_could_not_be_written_are_not_committed() {
    Group::of_each_kind(|group| {
        let topic = group.topic(1, 3);
        group.reset(&topic, &["-o", "1", "--create"]).ok();
        let mut full = group.member(&topic, &["-e"]);
        full.stdout(File::create("/dev/full").unwrap());
        run(full, "").fails(1, "cannot write to standard output");
        let mut closed = group.member(&topic, &["-e"]);
        closed.stdout(io::pipe().unwrap().1);
        run(closed, "").ok();
        assert_eq!(group.rows(&topic), ["0 1 3 2 -"]);
    });
}

#[test]
fn a_pipe_that_closes_in_mid_stream_leaves_the_rest_for_the_next_run() {
    Group::of_each_kind(|group| {
        let topic = group.topic(1, 0);
        // Each is larger than a pipe holds, so none can be written whole.
        produce(&topic, &["-m", "30"], format!("{}\n", "x".repeat(200_000)).repeat(2)).ok();
        let mut member = Running::start(group.member(&topic, &["-f", r"%o\n%s\n"]));
        assert_eq!(first_line(&mut member.0.stdout), "0");
        member.finish().ok();
        assert_eq!(group.consume(&topic, &["-e", "-f", r"%o\n"]), "0\n1\n");
    });
}

#[test]
fn a_second_member_takes_a_share_and_no_record_repeats() {
    Group::of_each_kind(|group| {
        let topic = group.topic(2, 2);
        let mut first = Running::start(group.member(&topic, &["-c", "5", "-v", "-X", "client.id=first"]));
        let first_output = first.0.stdout.take().unwrap();
        let first_output = thread::spawn(|| io::read_to_string(first_output).unwrap());
        let count =
            |text: &str, cells| rows(text, topic.name()).iter().filter(|row| row.contains(cells)).count();
        eventually("the first has committed", || shows(&group, |text| count(text, " 2 2 0 first-") == 2));
        let second = Running::start(group.member(&topic, &["-c", "1", "-X", "client.id=second"]));
        eventually("each has a partition", || {
            shows(&group, |text| (count(text, " first-"), count(text, " second-")) == (1, 1))
        });
        group.reset(&topic, &["-o", "0"]).fails(1, "the group has members");
        for partition in ["0", "1"] {
            produce(&topic, &["-m", "30", "-p", partition], format!("{partition}-2\n")).ok();
        }
        let (second, first) = (second.finish().text(), first.finish());
        assert_eq!(first.code, Some(0), "{}", first.stderr);
        for line in [format!("assigned: {topic} [0], {topic} [1]\n"), format!("revoked: {topic} [")] {
            assert!(first.stderr.contains(&line), "{}", first.stderr);
        }
        let all = second + &first_output.join().unwrap();
        assert_eq!(sorted(&all), ["0-0", "0-1", "0-2", "1-0", "1-1", "1-2"]);
        assert_eq!(group.rows(&topic), ["0 3 3 0 -", "1 3 3 0 -"]);
    });
}

#[test]
fn a_member_that_is_given_nothing_is_shown_says_why_and_ends() {
    Group::of_each_kind(|group| {
        let topic = group.topic(1, 1);
        // The range assignor favours the first id, and the broker's own keeps what is assigned.
        let mut owner = group.member(&topic, &["-X", "client.id=a"]);
        owner.stdout(Stdio::null());
        let _owner = Running::start(owner);
        eventually("the owner has committed", || {
            shows(&group, |text| rows(text, topic.name()).concat().starts_with("0 1 1 0 a-"))
        });
        let _idle = Running::start(group.member(&topic, &["-X", "client.id=b"]));
        eventually("the idle member is shown", || {
            shows(&group, |text| text.contains("state: Stable") && text.contains("no partitions:\n  b-"))
        });
        let late = run(group.member(&topic, &["-e", "-X", "client.id=c"]), "");
        assert_eq!(late.stdout, b"");
        late.fails(0, "warning: this member has nothing to read");
    });
}

/// The cluster is simulated, to show when a fetch that brought nothing has been answered.
#[test]
fn a_member_that_has_had_nothing_to_print_outlasts_an_outage_that_ends_its_session() {
    let mut cluster = mock::Cluster::new(1);
    cluster.create_topic("quiet", 1);
    let (server, log) = (Server::start(cluster).unwrap(), tempfile::NamedTempFile::new().unwrap());
    let common = ["-b", &server.bootstrap(), "-t", "quiet"];
    let mut command = pollka(&["consume", "-G", "group", "-c", "1", "-v", "-m", "4"]);
    command.args(common).args(["-X", "session.timeout.ms=4000", "-X", "heartbeat.interval.ms=200"]);
    command.stderr(log.reopen().unwrap());
    let member = Running::start(command);
    eventually("it fetches again", || server.with(|cluster| cluster.requests(Api::Fetch)) >= 2);
    server.with(|cluster| cluster.stop_broker(1));
    eventually("its session ends", || fs::read_to_string(&log).unwrap().contains("lost: quiet [0]"));
    // Time for it to give up, if it is going to.
    thread::sleep(Duration::from_secs(1));
    server.with(|cluster| cluster.start_broker(1));
    run(pollka(&[&["produce", "-m", "30"], &common[..]].concat()), "news\n").ok();
    let finished = member.finish();
    assert_eq!(finished.stdout, b"news\n", "{}", fs::read_to_string(&log).unwrap());
}

#[test]
fn mistakes_are_refused_and_only_the_flag_makes_a_group() {
    let (cluster, name) = (Cluster::old(), unique_name("cli-mistakes"));
    let (topic, absent) = (cluster.topic("cli-mistakes", 1), cluster.absent_topic("cli-absent"));
    let cases: [(&[&str], i32, &str); 7] = [
        (&["-G", &name, "-p", "0"], 2, "cannot be used with"),
        (&["-G", &name, "-o", "end"], 2, "cannot be used with"),
        (&["-G", ""], 1, "group.id"),
        (&["-G", &name, "-t", absent.name()], 1, "does not exist"),
        (&["-G", &name, "-X", "enable.auto.commit=false"], 1, "-G commits what it prints"),
        (&["-G", &name, "-X", "group.protocol=consumer"], 1, "support"),
        (&["-t", "other"], 1, "only with -G"),
    ];
    for (args, code, cause) in cases {
        consume(&topic, args).fails(code, cause);
    }
    produce(&topic, &["-m", "30"], "one\n").ok();
    assert_eq!(consume(&topic, &["-m", "30", "-X", &format!("group.id={name}")]).text(), "one\n");
    run(against(cluster, &["group", "describe", "-G", &name], &[]), "").fails(1, "does not exist");
}

#[test]
fn reading_to_the_end_fails_for_a_member_that_cannot_hold_every_partition() {
    Group::of_each_kind(|group| {
        let topic = group.topic(6, 1);
        let member = group.member(&topic, &["-e", "-X", "memory.max.partitions=4"]);
        run(member, "").fails(1, "cannot read every partition");
    });
}
