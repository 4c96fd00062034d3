//! Full tables, small budgets and a state that cannot grow.

use pollka::{Compression, Config, ErrorCode, ErrorKind, Record};

use super::rig::{MINUTE_MS, Rig, config, value};

fn names(count: usize) -> Vec<String> {
    (0..count).map(|index| format!("device-{index:03}")).collect()
}

fn rig_with(config: Config, names: &[String]) -> Rig {
    Rig::new(config, &Vec::from_iter(names.iter().map(String::as_str)))
}

#[test]
fn the_same_settings_send_the_largest_record_after_a_restart() {
    for budget_bytes in [128 << 10, 256 << 10, 512 << 10, 1 << 20, 2 << 20, 4 << 20] {
        for codec in [Compression::None, Compression::Lz4] {
            let mut rig = Rig::new(config().memory(budget_bytes).compression(codec), &[]);
            rig.set_online(false);
            // As many as the table of topics holds.
            let names = names((budget_bytes / 16_384).min(256));
            for name in &names {
                rig.cluster().create_topic(name, 1);
                rig.fill(name, 0..1, 20);
            }
            let largest_bytes = rig.producer.core.plan().max_batch_bytes();
            rig.fill(&names[0], 1..2, largest_bytes - 100);
            rig.restart().unwrap();
            rig.set_online(true);
            rig.drain();
            assert_eq!(rig.stored(&names[0]), [0, 1], "{budget_bytes} bytes with {codec}");
        }
    }
}

#[test]
fn a_retry_never_sends_a_new_record_to_another_topic() {
    let names = names(12);
    let mut rig = rig_with(config().max_topics(2), &names);
    for name in &names[1..] {
        rig.cluster().topic(name).unwrap().needs_keys = true;
        rig.fill(name, 0..1, 20);
        rig.drain();
        rig.producer.sync().unwrap();
        rig.restart().unwrap();
        rig.cluster().topic(name).unwrap().needs_keys = false;
    }
    rig.fill(&names[0], 1..2, 20);
    rig.drain();
    rig.producer.sync().unwrap();
    // These take every place, and so that of the topic which has just been emptied.
    let retried = rig.producer.retry_refused(|_| true);
    let topic = rig.producer.core.topic(&names[0]).unwrap();
    let is_taken = rig.producer.produce(Record::to(topic).value(&value(2, 20)), rig.now).is_ok();
    rig.drain();
    assert_eq!(rig.stored(&names[0]), if is_taken { &[1, 2][..] } else { &[1] });
    assert!(matches!(retried.unwrap_err().kind(), ErrorKind::TableFull { .. }));
    for _ in 0..3 {
        rig.producer.sync().unwrap();
        _ = rig.producer.retry_refused(|_| true);
        rig.drain();
    }
    names[1..].iter().for_each(|name| assert_eq!(rig.stored(name), [0], "{name}"));
}

#[test]
fn a_full_disk_is_freed_although_every_topic_has_an_obstacle_to_note() {
    let names = names(150);
    let mut rig = rig_with(config().memory(4 << 20), &names);
    rig.set_online(false);
    names.iter().for_each(|name| rig.produce(name, 0, 100).unwrap());
    rig.fill(&names[0], 1..2_000, 1_000);
    let size_bytes = rig.disk.files().size_bytes();
    rig.disk.files().capacity_bytes = Some(size_bytes);
    for name in &names[1..] {
        rig.cluster().topic(name).unwrap().refusal = Some(ErrorCode::TOPIC_AUTHORIZATION_FAILED);
    }
    rig.cluster().topic(&names[0]).unwrap().is_hidden = true;
    rig.set_online(true);
    rig.run(MINUTE_MS);
    assert_eq!(rig.producer.discard_waiting(&names[0]), Ok(2_000));
    assert!(rig.disk.files().size_bytes() < size_bytes / 2);
}

#[test]
fn discarded_records_are_not_sent_once_their_topic_appears() {
    for timeout_ms in [0, 600_000] {
        let mut rig = Rig::new(config().delivery_timeout_ms(timeout_ms), &[]);
        rig.fill("mistyped", 0..100, 20);
        rig.run(1_000);
        assert_eq!(rig.producer.discard_waiting("mistyped"), Ok(100));
        rig.cluster().create_topic("mistyped", 1);
        rig.fill("mistyped", 100..101, 20);
        rig.drain();
        assert_eq!((rig.stored("mistyped"), rig.reports.len()), (vec![100], 1));
    }
}

#[test]
fn refused_records_survive_a_retry_and_can_be_discarded_on_a_full_disk() {
    let mut rig = Rig::new(config(), &["compacted"]);
    rig.cluster().topic("compacted").unwrap().needs_keys = true;
    rig.fill("compacted", 0..600, 1_000);
    rig.drain();
    rig.producer.sync().unwrap();
    let size_bytes = rig.disk.files().size_bytes();
    rig.disk.files().capacity_bytes = Some(size_bytes);
    assert!(rig.producer.retry_refused(|_| true).is_err());
    assert_eq!(rig.refused(), Vec::from_iter(0..600));
    assert_eq!(rig.producer.discard_refused(|_| true), Ok(600));
    assert_eq!(rig.disk.files().size_bytes(), 8192);
}

#[test]
fn an_outage_just_after_a_drain_keeps_no_delivered_record_on_disk() {
    let mut rig = Rig::new(config().spool_sync_ms(60_000), &["readings"]);
    rig.set_online(false);
    rig.fill("readings", 0..900, 1_000);
    rig.restart().unwrap();
    rig.set_online(true);
    rig.drain();
    rig.set_online(false);
    rig.fill("readings", 900..1_100, 1_000);
    let sizes = (rig.producer.status().waiting_bytes, rig.disk.files().size_bytes());
    assert!(sizes.0 < 220_000 && sizes.1 < 220_000 + (256 << 10), "{sizes:?}");
    rig.cut_power(1);
    rig.restart().unwrap();
    rig.set_online(true);
    rig.drain();
    assert_eq!(rig.stored("readings"), Vec::from_iter(0..1_100));
}
