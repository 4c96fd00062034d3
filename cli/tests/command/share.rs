//! `pollka consume -G` and `pollka group` with a share group.

use std::io::Read;

use serde_json::json;

use crate::commands::{against, consume};
use crate::results::{rows, sorted};
use crate::running::{Running, eventually, run};
use crate::support::java::ShareWorker;
use crate::support::{self, Cluster, Topic, signal, unique_name};
use crate::test_group::Group;

const SHARE: [&str; 2] = ["-X", "group.protocol=share"];

/// A new group at the beginning of a topic whose records are `PARTITION-OFFSET`.
fn at_start(partitions: i32, records: i32) -> (Group, Topic) {
    let group = Group { name: unique_name("cli-share"), cluster: Cluster::auto(), protocol: "share" };
    let topic = group.topic(partitions, records);
    group.reset(&topic, &[&["-o", "beginning", "--create"][..], &SHARE].concat()).ok();
    (group, topic)
}

/// Each partition's end, lag and members. The start offset that a broker has stored trails the acknowledgements.
fn lags(group: &Group, topic: &Topic) -> Vec<String> {
    group.rows(topic).iter().map(|row| row.splitn(3, ' ').last().unwrap().into()).collect()
}

#[test]
fn each_run_takes_its_count_and_the_next_goes_on_from_there() {
    let (group, topic) = at_start(1, 12);
    // There are more runs than a job has deliveries, so one that gave back later jobs would lose them.
    for offset in 0..7 {
        assert_eq!(group.consume(&topic, &["-c", "1"]), format!("0-{offset}\n"));
    }
    assert_eq!(group.consume(&topic, &["-c", "2", "-f", r"%p@%o=%s\n"]), "0@7=0-7\n0@8=0-8\n");
    assert_eq!(
        group.consume(&topic, &["-c", "1", "-J"]),
        consume(&topic, &["-o", "9", "-c", "1", "-J"]).text()
    );
    assert_eq!(lags(&group, &topic), ["12 2 0"]);
}

#[test]
fn only_the_jobs_that_the_reader_took_are_acknowledged() {
    for is_killed in [false, true] {
        let (group, topic) = at_start(1, 6);
        let mut running = Running::start(group.member(&topic, &[]));
        let mut taken = [0; 8];
        running.0.stdout.as_mut().unwrap().read_exact(&mut taken).unwrap();
        assert_eq!(&taken, b"0-0\n0-1\n");
        eventually("those are acknowledged", || lags(&group, &topic) == ["6 4 1"]);
        if is_killed {
            drop(running);
        } else {
            drop(running.0.stdout.take());
            running.finish().ok();
        }
        assert_eq!(sorted(&group.consume(&topic, &["-c", "4"])), ["0-2", "0-3", "0-4", "0-5"]);
    }
}

#[test]
fn a_signal_leaves_the_jobs_of_a_stalled_reader_to_others() {
    let (group, topic) = at_start(1, 3);
    let mut running = Running::start(group.member(&topic, &[]));
    eventually("a job is printed", || running.unread_bytes() > 0);
    let _unread = running.0.stdout.take();
    signal(running.0.id(), "TERM");
    let finished = running.finish();
    assert_eq!(finished.signal, Some(15), "{}", finished.stderr);
    assert!(finished.stderr.contains("(1) are not acknowledged"), "{}", finished.stderr);
    assert_eq!(sorted(&group.consume(&topic, &["-c", "3"])), ["0-0", "0-1", "0-2"]);
}

#[test]
fn what_makes_no_sense_in_a_share_group_is_refused_by_name() {
    let group = Group { name: unique_name("cli-share"), cluster: Cluster::auto(), protocol: "share" };
    let topic = group.topic(1, 0);
    let cases: [(&[&str], i32, &str); 7] = [
        (&["-e"], 1, "-e cannot be used with group.protocol=share"),
        (&["-t", "^jobs.*"], 1, "a pattern in -t cannot be used with group.protocol=share"),
        (&["-t", "cli-share-absent"], 1, "topic does not exist"),
        (&["-X", "enable.auto.commit=false"], 1, "remove enable.auto.commit=false"),
        (&["-p", "0"], 2, "--partition"),
        (&["-o", "beginning"], 2, "--offset"),
        (&["--since", "1h"], 2, "--since"),
    ];
    for (args, code, cause) in cases {
        run(group.member(&topic, args), "").fails(code, cause);
    }
    consume(&topic, &SHARE).fails(1, "group.protocol=share needs -G");
    group.describe().fails(1, "does not exist");

    let old = Group { cluster: Cluster::old(), ..group };
    run(old.member(&old.topic(1, 0), &[]), "").fails(1, "Share");
}

#[test]
fn javas_group_is_listed_described_reset_and_deleted() {
    let (group, topic) = at_start(2, 3);
    assert_eq!(group.rows(&topic), ["0 0 3 3 0", "1 0 3 3 0"]);
    let java = ShareWorker::start(
        &support::Group { id: group.name.clone(), topic: &topic },
        &[("client.id", "java")],
    );
    eventually("Java has done every job", || lags(&group, &topic) == ["3 0 1", "3 0 1"]);
    let text = group.describe().text();
    assert!(text.contains("\nprotocol: share\n") && text.contains("\nmembers: 1\nlag: 0\n"), "{text}");
    assert!(text.ends_with(&format!("@127.0.0.1  {topic}:0,{topic}:1\n")), "{text}");
    let described = group.json(&["describe", "-G", &group.name]);
    let member = &described["members"][0];
    let start = described["partitions"][1]["start"].as_i64().unwrap();
    assert_eq!(member["client_id"], "java");
    assert_eq!(
        described["partitions"][1],
        json!({ "topic": topic.name(), "partition": 1, "start": start, "end": 3, "lag": 0, "members": [member["id"]] })
    );
    let listing = run(against(group.cluster, &["group", "list"], &[]), "").text();
    assert_eq!(rows(&listing, &group.name), ["Stable share"]);
    let delete = || run(against(group.cluster, &["group", "delete", "-G", &group.name], &[]), "");
    delete().fails(1, "the group still has members");
    group.reset(&topic, &["-o", "0"]).fails(1, "the group has members");
    assert_eq!(java.stop().len(), 6);

    group.reset(&topic, &["-o", "-1", "-p", "1"]).ok();
    assert_eq!(group.rows(&topic)[1], "1 2 3 1 0");
    assert_eq!(group.consume(&topic, &["-c", "1"]), "1-2\n");
    delete().ok();
    group.describe().fails(1, "does not exist");
}
