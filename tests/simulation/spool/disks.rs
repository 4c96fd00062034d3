//! What the spool writes, and what it does when its files are full, damaged or out of reach.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use pollka::mock::Disk;
use pollka::{Compression, ErrorKind, ProduceError, Record, SpoolError, SpoolOverflow};

use super::rig::{MAX_BYTES, MINUTE_MS, Rig, config, filled};
use crate::random::Random;

const STATE_BYTES: usize = 8192;

fn reopened_online(rig: &mut Rig) {
    rig.restart().unwrap();
    rig.set_online(true);
}

#[test]
fn damage_is_counted_once_and_the_rest_is_delivered() {
    type Harm = fn(&mut BTreeMap<String, Vec<u8>>);
    // A chunk holds sixteen of these records, and a file about 260.
    let harms: [(Harm, RangeInclusive<u64>); 5] = [
        (|files| files.get_mut("2-0.spool").unwrap()[5_000] ^= 1, 1..=1),
        (|files| files.get_mut("2-0.spool").unwrap()[3] ^= 1, 16..=16),
        (|files| files.get_mut("2-1.spool").unwrap()[..10_000].fill(0), 10..=32),
        (|files| _ = files.remove("2-1.spool"), 255..=290),
        // The last record was reported durable, so this is not a torn tail.
        (|files| *files.get_mut("2-11.spool").unwrap().iter_mut().nth_back(9).unwrap() ^= 1, 1..=1),
    ];
    for (harm, expected) in harms {
        let mut rig = filled(3_000, 1_000);
        harm(&mut rig.disk.files().cached);
        reopened_online(&mut rig);
        rig.produce("readings", 3_000, 8).unwrap();
        rig.drain();
        let (found, lost) = (rig.stored("readings"), rig.producer.status().lost_records);
        assert!(expected.contains(&lost) && found.is_sorted_by(|a, b| a < b), "{lost} lost");
        assert_eq!((found.len() as u64 + lost, found.last()), (3_001, Some(&3_000)));
        let errors = rig.take_errors();
        assert!(
            matches!(errors[..], [ErrorKind::Spool(SpoolError::Damaged { records, .. })] if records == lost)
        );
        rig.producer.sync().unwrap();
        rig.restart().unwrap();
        assert_eq!(rig.producer.status().lost_records, lost);
    }
}

#[test]
fn damage_in_the_journal_costs_only_its_chunk() {
    let mut rig = filled(2, 20);
    rig.fill("readings", 2..5, 20);
    rig.disk.files().cached.get_mut("0-0.spool").unwrap()[3] ^= 1;
    reopened_online(&mut rig);
    rig.drain();
    assert_eq!((rig.stored("readings"), rig.producer.status().lost_records), (vec![2, 3, 4], 2));
}

#[test]
fn either_slot_of_the_state_is_enough() {
    for offset in [100, 4_196] {
        let mut rig = filled(2_500, 1_000);
        rig.disk.files().cached.get_mut("state").unwrap()[offset] ^= 1;
        reopened_online(&mut rig);
        rig.drain();
        assert_eq!((rig.stored("readings"), rig.take_errors()), (Vec::from_iter(0..2_500), vec![]));
    }
}

#[test]
fn a_lost_state_file_is_rebuilt_from_the_records() {
    let mut rig = filled(2_500, 1_000);
    rig.fill("readings", 2_500..2_503, 20);
    rig.fill("alarms", 0..2, 20);
    rig.disk.files().cached.remove("state");
    reopened_online(&mut rig);
    rig.drain();
    assert_eq!(rig.take_errors(), [ErrorKind::Spool(SpoolError::StateLost)]);
    assert_eq!((rig.stored("readings"), rig.stored("alarms")), (Vec::from_iter(0..2_503), vec![0, 1]));
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    let mut rig = filled(3, 8);
    let mut files = rig.disk.files();
    let slot = &mut files.cached.get_mut("state").unwrap()[..4096];
    slot[12] = 3;
    let crc = crc32c::crc32c(&slot[..4092]);
    slot[4092..].copy_from_slice(&crc.to_le_bytes());
    let before = files.cached.clone();
    drop(files);
    assert_eq!(rig.restart().unwrap_err().kind(), ErrorKind::Spool(SpoolError::NewerFormat { version: 3 }));
    assert!(rig.disk.files().cached == before);
}

#[test]
fn opening_reads_the_same_however_large_the_backlog() {
    let [small, large] = [300, 30_000].map(|records| {
        let mut rig = filled(records, 1_000);
        rig.disk.files().read_bytes = 0;
        rig.restart().unwrap();
        assert_eq!(rig.producer.status().waiting_records, records);
        rig.disk.files().read_bytes
    });
    assert_eq!(small, large);
}

#[test]
fn a_full_spool_refuses_until_records_are_delivered() {
    let mut rig = Rig::new(config(), &["readings"]);
    rig.set_online(false);
    let accepted = (0..).take_while(|&token| rig.produce("readings", token, 1_000).is_ok()).count() as u64;
    assert_eq!(rig.produce("readings", accepted, 1_000), Err(ProduceError::SpoolFull));
    rig.producer.sync().unwrap();
    // A sixteenth is kept for other topics and refused records, and another for the journal and for copies.
    let expected = MAX_BYTES / 16 * 14;
    let on_disk = rig.disk.files().size_bytes() - STATE_BYTES;
    assert!((expected - 3_000..=expected).contains(&on_disk), "{on_disk} of {expected}");
    rig.set_online(true);
    rig.drain();
    assert_eq!(rig.stored("readings"), Vec::from_iter(0..accepted));
    rig.produce("readings", accepted, 1_000).unwrap();
}

#[test]
fn dropping_the_oldest_counts_every_record_given_up_and_spares_a_small_topic() {
    for is_restarted in [false, true] {
        let mut rig = Rig::new(config().spool_overflow(SpoolOverflow::DropOldest), &["readings", "alarms"]);
        rig.set_online(false);
        rig.fill("alarms", 0..1, 20);
        for token in 0..20_000 {
            rig.produce("readings", token, 1_000).unwrap();
            assert!(rig.disk.files().size_bytes() <= MAX_BYTES + STATE_BYTES);
        }
        rig.producer.sync().unwrap();
        if is_restarted {
            rig.cut_power(0);
            rig.restart().unwrap();
        }
        let status = rig.producer.status();
        rig.set_online(true);
        rig.drain();
        let kept = rig.stored("readings");
        assert_eq!(
            (status.waiting_records, status.dropped_records),
            (kept.len() as u64 + 1, 20_000 - kept.len() as u64)
        );
        assert!(kept.len() >= 2_500 && kept.iter().copied().eq(20_000 - kept.len() as u64..20_000));
        assert_eq!(rig.stored("alarms"), [0]);
    }
}

#[test]
fn a_full_disk_with_no_link_refuses_new_records_and_loses_none() {
    let mut rig = filled(0, 0);
    rig.disk.files().capacity_bytes = Some(1_500_000);
    let accepted = (0..).take_while(|&token| rig.produce("readings", token, 1_000).is_ok()).count() as u64;
    assert_eq!(rig.produce("readings", accepted, 8), Err(ProduceError::SpoolFull));
    rig.run(MINUTE_MS);
    assert_eq!(rig.take_errors(), [ErrorKind::Spool(SpoolError::DiskFull)]);

    // The durable token says exactly what a power cut leaves.
    let status = rig.producer.status();
    let durable = status.durable_token.unwrap() + 1;
    assert!(durable > 1_300 && durable + status.unsynced_records == accepted, "{status:?}");
    let survivor = Rig::on(rig.disk.after_power_cut(0), config(), &[]);
    assert_eq!(survivor.producer.status().waiting_records, durable);

    rig.set_online(true);
    rig.drain();
    assert_eq!(rig.stored("readings"), Vec::from_iter(0..accepted));
    rig.set_online(false);
    rig.run(3_000);
    rig.fill("readings", accepted..accepted + 1, 1_000);
    rig.restart().unwrap();
    assert_eq!(rig.producer.status().waiting_records, 1);
}

#[test]
fn a_full_disk_does_not_stop_a_producer_whose_link_is_good() {
    for is_full_from_the_start in [false, true] {
        let disk = Disk::default();
        disk.files().capacity_bytes = is_full_from_the_start.then_some(0);
        let mut rig = Rig::on(disk, config(), &["readings"]);
        rig.disk.files().capacity_bytes = Some(0);
        for token in 0..20_000 {
            rig.produce("readings", token, 1_000).unwrap();
        }
        rig.drain();
        assert_eq!(rig.stored("readings"), Vec::from_iter(0..20_000));
        assert_eq!(rig.take_errors(), [ErrorKind::Spool(SpoolError::DiskFull)]);
    }
}

#[test]
fn a_lack_of_descriptors_is_waited_out() {
    let mut rig = filled(3_000, 1_000);
    reopened_online(&mut rig);
    rig.run_until(MINUTE_MS, |rig| !rig.reports.is_empty());
    rig.disk.files().lacks_descriptors = true;
    rig.produce("alarms", 0, 20).unwrap();
    rig.run(MINUTE_MS);
    assert_eq!(rig.stored("alarms"), [0]);
    assert_eq!(rig.reports.len(), rig.stored("readings").len() + 1);
    assert!(
        matches!(rig.errors.len(), 1..=2) && rig.errors[0].to_string().contains("open files"),
        "{:?}",
        rig.errors
    );
    rig.disk.files().lacks_descriptors = false;
    rig.drain();
    assert_eq!(rig.stored("readings"), Vec::from_iter(0..3_000));
}

#[test]
fn after_a_failed_sync_nothing_more_is_called_durable() {
    let mut rig = filled(0, 0);
    rig.produce("readings", 1, 8).unwrap();
    rig.disk.files().fuse = Some(1);
    rig.run(2_000);
    assert_eq!(rig.take_errors(), [ErrorKind::Spool(SpoolError::Broken)]);
    rig.disk.files().fuse = None;
    assert!(rig.producer.sync().is_err() && rig.produce("readings", 2, 8).is_err());
    assert_eq!(rig.producer.status().durable_token, None);
    rig.set_online(true);
    rig.drain();
    assert_eq!(rig.stored("readings"), [1]);
}

#[test]
fn a_good_link_writes_nothing_and_a_dead_one_syncs_once_a_period_for_all_topics() {
    let mut rig = Rig::new(config(), &["a", "b", "c"]);
    let wear = |rig: &Rig| {
        let files = rig.disk.files();
        (files.written_bytes, files.syncs)
    };
    let at_start = wear(&rig);
    for token in 0..600 {
        rig.produce("a", token, 100).unwrap();
        rig.run(100);
    }
    assert_eq!((wear(&rig), rig.reports.len()), (at_start, 600));
    rig.set_online(false);
    for token in 600..900 {
        rig.produce(["a", "b", "c"][token as usize % 3], token, 20).unwrap();
        rig.run(200);
        assert!(rig.producer.status().unsynced_records <= 6);
    }
    // The journal and then the state, for each of 60 seconds at most.
    assert!((100..=120).contains(&(wear(&rig).1 - at_start.1)), "{:?}", wear(&rig));
}

#[test]
fn a_record_too_large_for_a_later_budget_holds_up_only_its_topic() {
    // These stay in the journal, and those go to their topic's log.
    for large_records in [1, 5] {
        let mut rig = filled(3, 100);
        rig.fill("readings", 3..3 + large_records, 40_000);
        rig.fill("alarms", 0..1, 20);
        let roomy = std::mem::replace(&mut rig.config, config().max_record_bytes(20_000));
        reopened_online(&mut rig);
        rig.run(10 * MINUTE_MS);
        assert_eq!(
            (rig.stored("readings"), rig.stored("alarms"), rig.reports.len()),
            (vec![0, 1, 2], vec![0], 4)
        );
        assert!(rig.errors.len() == 1 && rig.errors[0].to_string().contains("raise memory.budget.bytes"));
        rig.config = roomy;
        rig.restart().unwrap();
        rig.drain();
        assert_eq!(rig.stored("readings"), Vec::from_iter(0..3 + large_records));
    }
}

#[test]
fn json_readings_take_a_third_of_their_text_with_zstd_and_any_later_run_reads_them() {
    // All at once, and one for each sync.
    for (count, interval_ms) in [(50_000, 0), (20_000, 1_000)] {
        let mut rig = Rig::new(config().memory(1 << 20).compression(Compression::Zstd), &["readings"]);
        rig.set_online(false);
        let (topic, random, mut text_bytes) =
            (rig.producer.core.topic("readings").unwrap(), &mut Random(1), 0);
        for token in 0..count {
            let (pump, bar, celsius) = (random.below(40), random.below(1_000), random.range(150..=900));
            let text = format!(
                r#"{{"device":"pump-{pump}","ts":{},"pressure":{},"temperature":{},"status":"ok"}}"#,
                rig.now.unix_ms + token as i64,
                bar as f64 / 100.0,
                celsius as f64 / 10.0,
            );
            assert!(text.len() < 100);
            text_bytes += text.len();
            rig.offer(Record::to(topic).value(&text).token(token)).unwrap();
            if interval_ms > 0 {
                rig.advance(interval_ms);
                rig.producer.sync().unwrap();
            }
        }
        rig.producer.sync().unwrap();
        let on_disk = rig.disk.files().size_bytes();
        println!("{text_bytes} bytes of text take {on_disk}");
        assert!(3 * on_disk <= text_bytes, "{on_disk} for {text_bytes}");

        rig.config = config();
        reopened_online(&mut rig);
        rig.drain();
        let records = rig.cluster().partition("readings", 0).records();
        assert_eq!(
            records.iter().map(|record| record.value.as_ref().unwrap().len()).sum::<usize>(),
            text_bytes
        );
    }
}
