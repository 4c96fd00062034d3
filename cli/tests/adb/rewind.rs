//! Getting back the rows of a query that rolled back.

use std::path::Path;

use crate::postgres::*;
use crate::programs::{self, consume, put, put_numbers};
use crate::running::{Running, eventually};
use crate::support::{Cluster, Group};

#[test]
fn one_command_makes_the_next_query_return_the_rows_of_one_that_rolled_back() {
    let topic = Cluster::main().topic("adb-rewind", 4);
    let (group, target) = (Group::of(&topic), table("(n int)"));
    let kept = put_numbers(&topic, 4, 0..100);
    assert_eq!(load_numbers(&group, 3), kept);

    // The last partition has nothing new, and the last segment starts after the others have committed.
    let (lost, mut query) = (put_numbers(&topic, 3, 100..50_000), Query::new());
    let statement = format!("begin; copy {target} from PROGRAM (format csv); rollback");
    query.start(3, &statement, &consumer(&group, "")).finish().unwrap();
    query.start(1, &statement, &consumer(&group, "")).finish().unwrap();
    assert_eq!((0..4).map(|partition| group.committed(partition)).sum::<i64>(), 50_000);

    assert!(consume(&group, "-rewind").text().contains("partition 3: from 25 to 25\n"));
    assert!(consume(&group, "-rewind").text().contains("partition 0: from 25 to 25\n"));
    assert!(load_numbers(&group, 3) == lost);
    assert_eq!(load_numbers(&group, 3), [0; 0]);
}

#[test]
fn rewinding_a_query_that_returned_nothing_repeats_nothing() {
    let topic = Cluster::old().topic("adb-rewind-empty", 1);
    let group = Group::of(&topic);
    put(&topic, 0, ["1"]);
    assert_eq!(consume(&group, "").text(), "1\n");
    assert_eq!(consume(&group, "").text(), "");
    consume(&group, "-rewind").ok();
    assert_eq!(consume(&group, "").text(), "");
}

#[test]
fn rewinding_leaves_the_groups_other_topics_alone() {
    let topics = [(); 2].map(|()| Cluster::auto().topic("adb-rewind-two", 1));
    let one = Group::of(&topics[0]);
    let other = Group { id: one.id.clone(), topic: &topics[1] };
    for group in [&one, &other] {
        put(group.topic, 0, ["1"]);
        consume(group, "").ok();
    }
    consume(&one, "-rewind").ok();
    assert_eq!([one.committed(0), other.committed(0)], [0, 1]);
}

#[test]
fn rewinding_is_refused_before_the_first_query_and_during_one() {
    let topic = Cluster::auto().topic("adb-rewind-refused", 1);
    let group = Group::of(&topic);
    consume(&group, "-rewind").fails(1, "has no query of topic");
    let _reading = Running::start(programs::consumer(&group, "-timeout 1h"));
    eventually("it has joined", || group.committed(0) == 0);
    consume(&group, "-rewind -broker-timeout 3").fails(1, "is being read");
}

#[test]
fn queries_that_a_consumer_fails_lose_none_of_the_rows_that_other_segments_committed() {
    let topic = Cluster::main().topic("adb-failed", 2);
    let group = Group::of(&topic);
    let kept = put_numbers(&topic, 2, 0..10);
    assert_eq!(load_numbers(&group, 2), kept);

    // Each query's first segment commits some rows before a later one meets the bad message.
    let statement = format!("copy {} from PROGRAM (format csv)", table("(n int)"));
    for (numbers, flags) in [(10..20, ""), (20..30, "-skip 1:10")] {
        put_numbers(&topic, 2, numbers);
        let mut query = Query::new();
        query.start(1, &statement, &consumer(&group, flags)).finish().unwrap();
        put(&topic, 1, ["\"open"]);
        let error = query.start(1, &statement, &consumer(&group, flags)).finish().unwrap_err();
        assert!(error.contains("The next query returns the rows of this one too"), "{error}");
    }
    let rows = load("n int", 2, &consumer(&group, "-skip 1:10,1:16"), "format csv").unwrap();
    assert_eq!(numbers_in(&rows), (10..30).collect::<Vec<_>>());
    assert_eq!(load_numbers(&group, 2), [0; 0]);
}

#[test]
fn outside_greenplum_processes_that_overlap_are_rewound_together() {
    let topic = Cluster::auto().topic("adb-rewind-plain", 4);
    let group = Group::of(&topic);
    let kept = put_numbers(&topic, 4, 0..100);
    assert_eq!(load_numbers(&group, 1), kept);

    let (lost, mut query, gate) = (put_numbers(&topic, 4, 100..300_000), Query::new(), scratch("gate"));
    let statement = format!("begin; copy {} from PROGRAM (format csv); rollback", table("(n int)"));
    let command = format!("env -u GP_XID {}", consumer(&group, ""));
    let started = format!("head -c 1; touch {gate}.started");
    query.start(1, &statement, &format!("{command} | {{ {started}; {}; }}", crawl_until(&gate)));
    eventually("the first has started", || Path::new(&format!("{gate}.started")).exists());
    query.start(2, &statement, &format!("{command} && touch {gate}")).finish().unwrap();

    consume(&group, "-rewind").ok();
    assert!(load_numbers(&group, 1) == lost);
}
