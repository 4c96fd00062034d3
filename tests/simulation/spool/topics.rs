//! No topic waits for another.

use std::collections::BTreeSet;

use pollka::{Config, ErrorCode, ErrorKind, ProduceError, Record};

use super::rig::{MINUTE_MS, Rig, config, filled, token_of, value};

fn names(count: usize) -> Vec<String> {
    (0..count).map(|index| format!("device-{index:03}")).collect()
}

/// A spool that several runs have filled, each with as many topics as its table holds.
fn with_backlogs(config: Config, names: &[String], per_run: usize, records: u64) -> Rig {
    let mut rig =
        Rig::new(config.spool_max_bytes(1 << 30), &Vec::from_iter(names.iter().map(String::as_str)));
    rig.set_online(false);
    for run in names.chunks(per_run) {
        run.iter().for_each(|name| rig.fill(name, 0..records, 100));
        rig.restart().unwrap();
    }
    rig.set_online(true);
    rig
}

#[test]
fn one_of_300_topics_is_denied_for_ten_minutes() {
    type Denial = fn(&mut Rig, &str, bool);
    let denials: [Denial; 4] = [
        |_, _, _| {},
        |rig, name, is_on| {
            rig.cluster().topic(name).unwrap().refusal =
                is_on.then_some(ErrorCode::TOPIC_AUTHORIZATION_FAILED)
        },
        |rig, name, is_on| rig.cluster().topic(name).unwrap().is_hidden = is_on,
        |rig, name, is_on| match is_on {
            true => _ = rig.cluster().delete_topic(name),
            false => _ = rig.cluster().create_topic(name, 1),
        },
    ];
    let (names, mut undisturbed_ms) = (names(300), None);
    let stuck = &*names[7];
    for deny in denials {
        let defaults = Config::new("broker-1:9092").spool_directory("unused");
        let mut rig = with_backlogs(defaults, &names, 150, 1_000);
        deny(&mut rig, stuck, true);
        let took_ms = rig.run_until(MINUTE_MS, |rig| rig.reports.len() >= 299 * 1_000);
        let Some(undisturbed_ms) = undisturbed_ms.replace(undisturbed_ms.unwrap_or(took_ms)) else {
            continue;
        };
        assert!(took_ms * 10 <= undisturbed_ms * 11, "{took_ms} ms against {undisturbed_ms}");

        let before = rig.traffic_bytes();
        rig.run(10 * MINUTE_MS);
        let bytes_a_minute = (rig.traffic_bytes() - before) / 10;
        println!("{took_ms} ms against {undisturbed_ms}, and then {bytes_a_minute} bytes a minute");
        assert!(bytes_a_minute < 1_000, "{bytes_a_minute}");
        let topics = rig.producer.topics(rig.now);
        assert_eq!((topics.len(), &*topics[0].name, topics[0].waiting_records), (1, stuck, 1_000));
        assert!(topics[0].oldest_age_ms.unwrap() >= 10 * MINUTE_MS);
        assert_eq!(Vec::from_iter(rig.errors.iter().map(|error| error.topic())), [Some(stuck)]);
        assert_eq!(topics[0].obstacle, Some(rig.errors[0].kind().to_string()));

        deny(&mut rig, stuck, false);
        assert!(rig.drain() <= MINUTE_MS + 1_000);
        names.iter().for_each(|name| assert_eq!(rig.stored(name), Vec::from_iter(0..1_000), "{name}"));
    }
}

#[test]
fn more_topics_and_partitions_than_the_tables_hold_take_turns() {
    let names = names(40);
    let mut rig = with_backlogs(config().memory(1 << 20).max_topics(4).max_partitions(20), &names, 2, 2_000);
    for name in &names {
        rig.cluster().delete_topic(name);
        rig.cluster().create_topic(name, 12);
    }
    // The application's own topic finds a place while the spool is busy.
    rig.cluster().create_topic("alarms", 1);
    rig.run(20);
    rig.produce("alarms", 0, 20).unwrap();
    rig.drain();
    assert_eq!(rig.stored("alarms"), [0]);
    for name in &names {
        let partitions = &rig.cluster().topic(name).unwrap().partitions;
        assert_eq!(partitions.iter().map(|partition| partition.end_offset()).sum::<i64>(), 2_000, "{name}");
    }
}

#[test]
fn the_applications_idle_topics_give_up_their_partitions_and_get_them_back() {
    let mut rig = Rig::new(config().memory(1 << 20).max_partitions(20), &[]);
    let names = names(3);
    names.iter().for_each(|name| _ = rig.cluster().create_topic(name, 12));
    for (round, name) in (0..).zip(names.iter().cycle().take(6)) {
        rig.fill(name, 100 * round..100 * (round + 1), 20);
        rig.drain();
    }
    for name in &names {
        let partitions = &rig.cluster().topic(name).unwrap().partitions;
        assert_eq!(partitions.iter().map(|partition| partition.end_offset()).sum::<i64>(), 200, "{name}");
    }
}

#[test]
fn a_topic_for_each_day_leaves_nothing_behind() {
    let mut rig = Rig::new(config(), &[]);
    for name in names(400) {
        rig.cluster().create_topic(&name, 1);
        rig.fill(&name, 0..3, 100);
        rig.restart().unwrap();
        rig.drain();
        rig.producer.sync().unwrap();
        assert_eq!((rig.stored(&name), rig.disk.files().size_bytes()), (vec![0, 1, 2], 8192));
    }
}

#[test]
fn an_alarm_overtakes_a_backlog() {
    let mut rig = filled(50_000, 1_000);
    rig.restart().unwrap();
    rig.set_online(true);
    rig.run_until(MINUTE_MS, |rig| rig.reports.len() > 1_000);
    for (token, len) in [(1 << 40, 20), (1 << 41, rig.producer.core.plan().max_batch_bytes() - 200)] {
        rig.produce("alarms", token, len).unwrap();
        let before = rig.reports.len();
        rig.run_until(MINUTE_MS, |rig| rig.reports[before..].iter().any(|report| report.0 == token));
        assert!(rig.reports.len() - before < 2_000, "{} records went first", rig.reports.len() - before);
    }
    assert_eq!(rig.stored("alarms").len(), 2);
}

#[test]
fn topics_with_no_leader_or_no_link_delay_no_other() {
    for is_leaderless in [true, false] {
        let names = names(12);
        let mut rig = with_backlogs(config(), &names, 12, 3_000);
        rig.cluster().create_topic("readings", 1).partitions[0].elect(1);
        names
            .iter()
            .for_each(|name| rig.cluster().partition(name, 0).elect(if is_leaderless { -1 } else { 2 }));
        if !is_leaderless {
            // The other broker goes on saying that it leads.
            rig.cluster().set_lagging(1, true);
            rig.cluster().stop_broker(2);
        }
        rig.run(MINUTE_MS);
        rig.fill("readings", 0..20_000, 100);
        let took_ms = rig.run_until(MINUTE_MS, |rig| rig.reports.len() == 20_000);
        assert!(took_ms < 2_000, "{took_ms} ms");

        rig.cluster().set_lagging(1, false);
        names.iter().for_each(|name| rig.cluster().partition(name, 0).elect(1));
        rig.drain();
        names.iter().for_each(|name| assert_eq!(rig.stored(name), Vec::from_iter(0..3_000), "{name}"));
    }
}

#[test]
fn a_partition_with_no_leader_holds_up_its_topic_only_a_window_later() {
    let mut rig = Rig::new(config(), &[]);
    rig.cluster().create_topic("readings", 2).partitions[1].elect(-1);
    let topic = rig.producer.core.topic("readings").unwrap();
    for token in 0..500 {
        rig.offer(Record::to(topic).partition((token == 0).into()).value(&value(token, 20))).unwrap();
        rig.run(100);
    }
    assert_eq!(rig.stored("readings"), Vec::from_iter(1..500));
    assert_eq!(rig.take_errors(), [ErrorKind::NoLeader]);
    // What was stored ahead of the first is remembered.
    rig.producer.sync().unwrap();
    rig.restart().unwrap();
    assert_eq!(rig.producer.status().waiting_records, 1);
}

#[test]
fn a_stuck_topic_that_fills_the_spool_keeps_out_no_other() {
    let mut rig = Rig::new(config(), &["denied", "readings"]);
    rig.cluster().topic("denied").unwrap().refusal = Some(ErrorCode::TOPIC_AUTHORIZATION_FAILED);
    let accepted = (0..).take_while(|&token| rig.produce("denied", token, 1_000).is_ok()).count() as u64;
    for token in 0..20_000 {
        rig.produce("readings", token, 1_000).unwrap();
    }
    assert_eq!(rig.produce("denied", accepted, 1_000), Err(ProduceError::SpoolFull));
    rig.run(1_000);
    assert_eq!(rig.stored("readings"), Vec::from_iter(0..20_000));

    assert_eq!(rig.producer.discard_waiting("denied"), Ok(accepted));
    assert_eq!((rig.producer.status().dropped_records, rig.disk.files().size_bytes()), (accepted, 8192));
}

#[test]
fn keyless_records_are_spread_and_keep_their_order_when_runs_end_halfway() {
    let mut rig = Rig::new(config().batch_bytes(4_000), &[]);
    rig.cluster().create_topic("readings", 3);
    rig.set_online(false);
    rig.fill("readings", 0..6_000, 100);
    rig.set_online(true);
    while rig.producer.status().waiting_records > 0 {
        rig.restart().unwrap();
        let before = rig.reports.len();
        rig.run_until(MINUTE_MS, |rig| rig.reports.len() > before);
        rig.producer.sync().unwrap();
    }
    for partition in 0..3 {
        let (records, mut seen) = (rig.cluster().partition("readings", partition).records(), BTreeSet::new());
        let firsts = Vec::from_iter(records.iter().map(token_of).filter(|&token| seen.insert(token)));
        assert!(firsts.is_sorted() && (1_900..2_100).contains(&firsts.len()), "{}", firsts.len());
    }
}

#[test]
fn topics_with_no_leader_do_not_keep_the_table_from_others() {
    let names = names(6);
    let mut rig = with_backlogs(config().max_topics(4), &names, 2, 10);
    names[..5].iter().for_each(|name| rig.cluster().partition(name, 0).elect(-1));
    rig.run(10_000);
    assert_eq!(rig.stored(&names[5]), Vec::from_iter(0..10));
    names.iter().for_each(|name| rig.cluster().partition(name, 0).elect(1));
    rig.drain();
    names.iter().for_each(|name| assert_eq!(rig.stored(name), Vec::from_iter(0..10), "{name}"));
}
