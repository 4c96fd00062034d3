//! Loads that follow their transactions, against real Kafka and stand-ins for Greenplum's views.

use std::time::Duration;

use pollka::{Admin, Config, GroupOffset};

use crate::programs::*;
use crate::running::{Running, eventually};
use crate::stand_in::{SEGMENTS, StandIn};
use crate::support::{Cluster, Group, OwnCluster, Shape, SlowLink, run, script};

const SOME_SEGMENTS: [i32; 2] = [1, 2];

fn committed(group: &Group<'_>, partitions: i32) -> i64 {
    (0..partitions).map(|partition| group.committed(partition)).sum()
}

#[test]
fn rows_count_as_read_only_if_their_transaction_commits() {
    for (cluster, segments) in [(Cluster::main(), &SEGMENTS[..]), (Cluster::old(), &SOME_SEGMENTS)] {
        let (topic, database) = (cluster.topic("adb-load", 4), StandIn::new());
        let (group, numbers) = (Group::of(&topic), put_numbers(&topic, 4, 0..50_000));
        let table = database.numbers(&consumer(&group, ""), segments);

        let transaction = database.begin();
        assert!(database.read_numbers(&table, Some(&transaction)) == numbers);
        let later = put_numbers(&topic, 4, 50_000..50_010);
        assert_eq!(database.read_numbers(&table, Some(&transaction)), later);
        assert_eq!(committed(&group, 4), 0);
        database.roll_back(&transaction);

        assert!(database.load(&table).into_iter().eq(0..50_010));
        assert_eq!(database.load(&table), [0; 0]);
        eventually("the offsets move", || committed(&group, 4) == 50_010);
        eventually("the watchers end", || processes(&topic, true).is_empty());
    }
}

#[test]
fn a_statement_that_one_segment_does_not_finish_consumes_nothing() {
    let (topic, database) = (Cluster::auto().topic("adb-unfinished", 3), StandIn::new());
    let (group, numbers) = (Group::of(&topic), put_numbers(&topic, 3, 0..99));
    let table = database.numbers(&consumer(&group, ""), &SEGMENTS);
    // The transaction commits all the same, as it may after a savepoint.
    for transaction in [None, Some(database.begin())] {
        for name in ["INT", "KILL"] {
            let mut scans = database.start(&table, transaction.as_deref(), "table TABLE");
            let stopped = scans.pop().unwrap();
            scans.into_iter().for_each(|scan| assert_eq!(scan.finish().text().lines().count(), 34));
            eventually("the last has rows", || stopped.unread_bytes() > 0);
            let mut stopped = stopped;
            signal(name, &stopped.0.id().to_string());
            stopped.0.wait().unwrap();
        }
        transaction.inspect(|transaction| database.commit(transaction));
    }
    assert_eq!(database.load(&table), numbers);
}

#[test]
fn a_select_consumes_unless_it_has_a_limit_and_is_not_mistaken_for_one_before_a_restart() {
    let (topic, database) = (Cluster::auto().topic("adb-select", 3), StandIn::new());
    let group = Group::of(&topic);
    let table = database.numbers(&consumer(&group, ""), &SEGMENTS);
    for numbers in [0..30, 30..60] {
        let numbers = put_numbers(&topic, 3, numbers);
        assert_eq!(database.read_numbers(&table, None), numbers);
        database.restart();
    }
    let numbers = put_numbers(&topic, 3, 60..90);
    database.begin();
    assert_eq!(database.rows(&table, None, "select * from TABLE limit 100").len(), 30);
    for scan in database.run(&table, Some(&database.begin()), "insert into t select * from TABLE limit 5") {
        scan.fails(1, "-max-rows");
    }
    assert_eq!(database.load(&table), numbers);
}

#[test]
fn without_its_watcher_a_load_is_judged_by_the_log_or_else_by_a_person() {
    let (topic, database) = (Cluster::auto().topic("adb-forgotten", 2), StandIn::new());
    let group = Group::of(&topic);
    let table = database.numbers(&consumer(&group, "-busy-timeout 500ms"), &[0]);
    let read_unwatched = || {
        let transaction = database.begin();
        let numbers = database.read_numbers(&table, Some(&transaction));
        kill_watchers(&topic);
        (transaction, numbers)
    };
    let fails = |cause: &str| database.run(&table, None, "table TABLE").remove(0).fails(1, cause);

    let numbers = put_numbers(&topic, 2, 0..10);
    let (transaction, _) = read_unwatched();
    fails(&format!("transaction {transaction} of session 7 has read topic {topic} and is still open"));
    database.roll_back(&transaction);
    let (transaction, read) = read_unwatched();
    assert_eq!(read, numbers);
    database.commit(&transaction);

    let numbers = put_numbers(&topic, 2, 10..20);
    let (transaction, read) = read_unwatched();
    assert_eq!(read, numbers);
    database.roll_back(&transaction);
    database.cut_log();
    fails("-settle rolled-back");
    consume(&group, "-settle rolled-back").ok();
    assert_eq!(database.load(&table), numbers);
    consume(&group, "-rewind").fails(1, "committed");
}

#[test]
fn offsets_and_marks_of_the_first_release_are_understood() {
    let (topic, database) = (Cluster::auto().topic("adb-old-marks", 3), StandIn::new());
    put_numbers(&topic, 3, 0..30);
    let mut admin = Admin::new(Config::new(topic.cluster().bootstrap())).unwrap();
    let ok = "adb 4 4 6 ok 0a1b2c3d4e5f 1700000000-0000000042";
    let earlier = "adb 3 3 2 ok 0a1b2c3d4e5f #3";
    let failed = "adb 4 4 6 failed 0a1b2c3d4e5f 1700000000-0000000042";
    for (marks, is_rewound, starts) in [
        ([ok, ok, ""], false, [8, 8, 8]),
        ([ok, ok, earlier], true, [6, 6, 8]),
        ([ok, failed, earlier], false, [6, 6, 8]),
    ] {
        let group = Group::of(&topic);
        let offset = |(partition, mark): (i32, &str)| GroupOffset {
            topic: topic.name().into(),
            partition,
            offset: 8,
            metadata: mark.into(),
        };
        admin
            .set_group_offsets(&group.id, &(0..).zip(marks).map(offset).collect::<Vec<_>>(), 30_000)
            .unwrap();
        if is_rewound {
            consume(&group, "-rewind").ok();
        }
        let table = database.numbers(&consumer(&group, ""), &SEGMENTS);
        let expected: Vec<u32> =
            (0..30).filter(|number| number / 3 >= starts[*number as usize % 3]).collect();
        let transaction = database.begin();
        assert_eq!(database.read_numbers(&table, Some(&transaction)), expected);
        database.roll_back(&transaction);
        assert_eq!(database.load(&table), expected);
    }
}

#[test]
fn a_group_that_has_had_members_is_joined_so_that_its_offsets_do_not_expire() {
    let (topic, database) = (Cluster::auto().topic("adb-renewal", 1), StandIn::new());
    let (group, log) = (Group::of(&topic), crate::postgres::scratch("log"));
    put_numbers(&topic, 1, 0..1);
    consume(&group, "").ok();
    // Only a file gets the watcher's lines.
    let mut command = std::process::Command::new("sh");
    let direct = consumer(&group, "-verbose");
    let words: Vec<_> = direct.get_args().map(|word| word.to_str().unwrap()).collect();
    command.args(["-c", &format!("exec {CONSUMER} {} 2>>{log}", words.join(" "))]);
    let table = database.numbers(&command, &[0]);
    for number in 1..3 {
        assert_eq!(put_numbers(&topic, 1, number..number + 1), database.load(&table));
        eventually("the watcher ends", || processes(&topic, true).is_empty());
    }
    assert_eq!(std::fs::read_to_string(log).unwrap().matches("renewed the offsets").count(), 1);
    assert_eq!(consume(&group, "").text(), "");
}

#[test]
fn a_load_waits_for_no_rebalance_and_needs_no_other_group_on_all_segments() {
    let cluster = OwnCluster::kraft(&[
        "group.initial.rebalance.delay.ms=600000",
        "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found=true",
    ]);
    let (topic, database) = (cluster.handle().topic("adb-acl", 3), StandIn::new());
    let group = Group::of(&topic);
    let [all, some] = [(&SEGMENTS[..], ""), (&SOME_SEGMENTS, "-timeout 0")]
        .map(|(segments, flags)| database.numbers(&consumer(&group, flags), segments));
    assert_eq!(put_numbers(&topic, 3, 0..10), database.load(&all));
    assert_eq!(put_numbers(&topic, 3, 10..20), database.load(&some));

    let lock = format!("{}.lock.{topic}", group.id);
    let mut tool = script("kafka");
    tool.args([
        "tool",
        "AclCommand",
        "--bootstrap-server",
        topic.cluster().bootstrap(),
        "--add",
        "--group",
        &lock,
    ]);
    run(tool.args(["--allow-principal", "User:other", "--operation", "Read"]), &[]);
    let numbers = put_numbers(&topic, 3, 20..30);
    database.run(&some, None, "table TABLE").remove(0).fails(1, &format!("not allowed to use group {lock}"));
    assert_eq!(database.load(&all), numbers);
    eventually("the offsets move", || committed(&group, 3) == 30);
}

#[test]
fn a_load_works_on_a_slow_link() {
    let (topic, database) = (Cluster::auto().topic("adb-slow", 3), StandIn::new());
    let (group, numbers) = (Group::of(&topic), put_numbers(&topic, 3, 0..3000));
    let shape = Shape { kbit: Some(256), round_trip: Duration::from_millis(300), ..Shape::default() };
    let link = SlowLink::before(topic.cluster(), shape);
    let table = database.numbers(&consumer(&group, &format!("-kafka-brokers {}", link.address)), &SEGMENTS);
    assert!(database.load(&table) == numbers);
    eventually("the offsets move", || committed(&group, 3) == 3000);
}

#[test]
fn a_plan_of_more_partitions_than_one_commit_holds_is_read_whole() {
    let (topic, database) = (Cluster::auto().topic("adb-many", 450), StandIn::new());
    let rows: String = (0..2000).map(|number| format!("{number}\n")).collect();
    produce(&topic, "-X sticky.partitioning.linger.ms=0", rows).ok();
    for segments in [&SEGMENTS[..], &SOME_SEGMENTS] {
        let table = database.numbers(&consumer(&Group::of(&topic), "-max-rows 1500"), segments);
        let loads = [(); 3].map(|()| database.load(&table));
        assert_eq!(loads.each_ref().map(Vec::len), [1500, 500, 0]);
        let mut numbers = loads.concat();
        numbers.sort_unstable();
        assert!(numbers.into_iter().eq(0..2000));
    }
}

#[test]
fn messages_that_were_deleted_unread_fail_a_load_until_it_is_told_to_go_on() {
    let (topic, database) = (Cluster::auto().topic("adb-deleted", 1), StandIn::new());
    let group = Group::of(&topic);
    let table = database.numbers(&consumer(&group, ""), &[0]);
    assert_eq!(put_numbers(&topic, 1, 0..5), database.load(&table));
    put_numbers(&topic, 1, 5..10);
    topic.delete_records(0, 8);
    database.run(&table, None, "table TABLE").remove(0).fails(1, "offset 5 is out of the range 8 to 10");
    assert_eq!(
        database.load(&database.numbers(&consumer(&group, "-X auto.offset.reset=earliest"), &[0])),
        [8, 9]
    );
}

#[test]
fn offsets_in_the_querys_first_comment_leave_the_group_alone() {
    let (topic, database) = (Cluster::auto().topic("adb-given", 2), StandIn::new());
    let group = Group::of(&topic);
    put_numbers(&topic, 2, 0..4);
    let table = database.numbers(&consumer(&group, "-position"), &SEGMENTS);
    assert_eq!(
        database.rows(&table, None, "/* adb-kafka-offsets 1:1 */ table TABLE"),
        ["0,0,0", "0,1,2", "1,1,3"]
    );
    assert_eq!(database.rows(&table, None, "select '/* adb-kafka-offsets 1:1 */', * from TABLE").len(), 4);
    assert_eq!(database.rows(&table, None, "/* adb-kafka-offsets 1:1; 1 2 1 */ table TABLE"), ["1,1,3"]);
    database.run(&table, None, "/* adb-kafka-offsets 0:1,1").remove(0).fails(1, "cut off");
}

#[test]
fn a_signal_makes_a_member_leave_its_group_and_commit_nothing() {
    let topic = Cluster::auto().topic("adb-signal", 1);
    let (group, numbers) = (Group::of(&topic), put_numbers(&topic, 1, 0..100_000));
    let mut running = Running::start(consumer(&group, "-X session.timeout.ms=300000"));
    eventually("rows are in the pipe", || running.unread_bytes() > 0);
    signal("TERM", &running.0.id().to_string());
    running.0.wait().unwrap();
    assert_eq!((group.stable_members(), group.committed(0)), (0, 0));
    assert_eq!(consume(&group, "").text().lines().count(), numbers.len());
}

#[test]
fn a_skipped_message_stays_skipped_though_the_load_stores_nothing() {
    let (topic, database) = (Cluster::auto().topic("adb-skip", 2), StandIn::new());
    let group = Group::of(&topic);
    let [plain, skipping, lenient] =
        ["", "-skip 0:0", "-skip-invalid"].map(|flags| database.numbers(&consumer(&group, flags), &SEGMENTS));
    // A transaction that stores nothing leaves no commit in the log.
    let read_unlogged = |table| {
        let transaction = database.begin();
        let scans = database.run(table, Some(&transaction), "table TABLE");
        database.roll_back(&transaction);
        let rows: Vec<u8> = scans.into_iter().flat_map(|scan| scan.stdout).collect();
        String::from_utf8(rows).unwrap().lines().filter_map(|row| row.parse().ok()).collect::<Vec<u32>>()
    };
    put(&topic, 0, ["\"open"]);
    put(&topic, 1, ["1"]);
    assert_eq!(read_unlogged(&lenient), [1]);
    assert_eq!(group.committed(0), 0, "a trial with the wrong format must lose nothing");
    assert_eq!(read_unlogged(&skipping), [1]);
    assert_eq!(database.load(&plain), [1]);
}
