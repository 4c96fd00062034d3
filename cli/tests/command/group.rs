//! `pollka group`.

use std::time::Instant;

use pollka::{Admin, Config};
use serde_json::{Value, json};

use crate::commands::{against, produce};
use crate::results::rows;
use crate::running::{Running, eventually, run};
use crate::support::{Cluster, kcat, unique_name};
use crate::test_group::Group;

#[test]
fn a_reset_prints_what_it_set_and_the_group_reads_on_from_there() {
    Group::of_each_kind(|group| {
        let topic = group.topic(2, 5);
        group.consume(&topic, &["-e"]);
        topic.delete_records(0, 2);
        let cases: [(&[&str], &[&str]); 5] = [
            (&["-o", "beginning"], &["0 5 2", "1 5 0"]),
            (&["-o", "3"], &["0 2 3", "1 0 3"]),
            (&["-o", "-4"], &["0 3 2", "1 3 1"]),
            (&["-o", "end"], &["0 2 5", "1 1 5"]),
            (&["-o", "3", "-p", "1"], &["1 5 3"]),
        ];
        for (args, expected) in cases {
            assert_eq!(rows(&group.reset(&topic, args).text(), topic.name()), expected, "{args:?}");
        }
        assert_eq!(group.rows(&topic), ["0 5 5 0 -", "1 3 5 2 -"]);
        let listing = run(against(group.cluster, &["group", "list"], &[]), "").text();
        assert_eq!(rows(&listing, &group.name), ["Empty consumer"]);
        assert_eq!(group.consume(&topic, &["-e"]), "1-3\n1-4\n");
    });
}

#[test]
fn a_refused_reset_changes_nothing() {
    Group::of_each_kind(|group| {
        let topic = group.topic(2, 5);
        topic.delete_records(1, 2);
        group.reset(&topic, &["-o", "end"]).fails(1, "does not exist: check its name, or give --create");
        group.describe().fails(1, &format!("group {} does not exist", group.name));
        let created = group.reset(&topic, &["-o", "4", "-p", "0", "--create"]).text();
        assert_eq!(rows(&created, topic.name()), ["0 - 4"]);
        group.reset(&topic, &["-o", "6"]).fails(1, "offset 6 is outside the log, which runs from 0 to 5");
        group.reset(&topic, &["-o", "1"]).fails(1, "partition 1: offset 1 is outside the log");
        group.reset(&topic, &["-o", "0", "-p", "2"]).fails(1, "no such partition");
        group.reset(&topic, &["-o", "stored"]).fails(2, "expected beginning, end");
        group.reset(&group.cluster.absent_topic("cli-absent"), &["-o", "0"]).fails(1, "topic does not exist");
        assert_eq!(group.rows(&topic), ["0 4 5 1 -", "1 - 5 - -"]);
    });
}

#[test]
fn kcat_and_pollka_go_on_from_each_others_commits() {
    let group = Group { name: unique_name("cli-kcat"), cluster: Cluster::main(), protocol: "classic" };
    let topic = group.topic(1, 5);
    assert_eq!(group.consume(&topic, &["-c", "2"]), "0-0\n0-1\n");
    let read = kcat::attempt(&format!("-G{}", group.name), &topic, &["-e", topic.name()]);
    assert_eq!(read.unwrap(), "0-2\n0-3\n0-4\n");
    produce(&topic, &["-m", "30"], "later\n").ok();
    assert_eq!(group.rows(&topic), ["0 5 6 1 -"]);
    assert_eq!(group.consume(&topic, &["-e"]), "later\n");
}

#[test]
fn lag_is_summed_and_lined_up_and_an_unknown_one_is_not_taken_for_zero() {
    let group = Group { name: unique_name("cli-lag"), cluster: Cluster::main(), protocol: "classic" };
    let topic = group.topic(2, 12);
    group.reset(&topic, &["-o", "1", "-p", "0", "--create"]).ok();
    assert!(group.describe().text().contains("\nlag: at least 11\n"));
    assert_eq!(
        group.json(&["describe", "-G", &group.name])["partitions"],
        json!([
            { "topic": topic.name(), "partition": 0, "committed": 1, "end": 12, "lag": 11, "owner": null },
            { "topic": topic.name(), "partition": 1, "committed": null, "end": 12, "lag": null, "owner": null },
        ])
    );
    group.reset(&topic, &["-o", "10", "-p", "1"]).ok();
    let expected = format!(
        "lag: 13\n\n\
         {:width$}  PARTITION  COMMITTED  END  LAG  OWNER\n\
         {topic}          0          1   12   11  -\n\
         {topic}          1         10   12    2  -\n",
        "TOPIC",
        width = topic.name().len(),
    );
    let text = group.describe().text();
    assert!(text.ends_with(&expected), "{text}");
}

#[test]
fn odd_names_are_exact_in_json_and_stay_on_their_line_in_tables() {
    let (label, odd) = (unique_name("cli-odd"), "\"é\n\x1b[2J.");
    let group = Group { name: format!("{label}{odd}"), cluster: Cluster::main(), protocol: "consumer" };
    let topic = group.topic(1, 1);
    group.reset(&topic, &["-o", "0", "--create"]).ok();
    let _member = Running::start(group.member(&topic, &["-X", &format!("client.id=reader{odd}")]));
    let mut described = Value::Null;
    eventually("the member has the partition", || {
        described = group.json(&["describe", "-G", &group.name]);
        described["partitions"][0]["owner"].is_string()
    });
    assert_eq!((&described["group"], &described["protocol"]), (&json!(group.name), &json!("consumer")));
    assert_eq!(described["members"][0]["client_id"], format!("reader{odd}"));
    assert_eq!(described["members"][0]["id"], described["partitions"][0]["owner"]);
    let listed = json!({ "group": group.name, "state": "Stable", "kind": "consumer" });
    assert!(group.json(&["list"]).as_array().unwrap().contains(&listed));

    let escaped = r#""é\n\u{1b}[2J."#;
    let listing = run(against(group.cluster, &["group", "list"], &[]), "").text();
    assert_eq!(rows(&listing, &format!("{label}{escaped}")), ["Stable consumer"]);
    assert_eq!(group.describe().text().matches(escaped).count(), 2);
}

/// Offsets alone make a classic group, and its first member changes that while the questions go on.
#[test]
fn a_group_exists_throughout_a_change_of_protocol() {
    let cluster = Cluster::main();
    let topic = cluster.topic("cli-group", 1);
    let mut admin = Admin::new(Config::new(cluster.bootstrap())).unwrap();
    for _ in 0..16 {
        let group = Group { name: unique_name("cli-changing"), cluster, protocol: "consumer" };
        group.reset(&topic, &["-o", "0", "--create"]).ok();
        let _member = Running::start(group.member(&topic, &[]));
        let start = Instant::now();
        while admin.describe_group(&group.name, 30_000).unwrap().expect("it exists").members.is_empty() {
            assert!(start.elapsed().as_secs() < 60, "the member did not join");
        }
    }
}
