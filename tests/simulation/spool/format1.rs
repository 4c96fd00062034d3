//! Spools of format 1, written here from its description. tests/spool has one that the release wrote.

use crc32c::{crc32c, crc32c_append};
use pollka::mock::Disk;
use pollka::{ErrorKind, ProduceError, SpoolError};

use super::rig::{MINUTE_MS, Rig, config, value};
use crate::world::START_UNIX_MS;

const TOPICS: [&str; 2] = ["even", "odd"];
const RECORDS: u64 = 3_000;
/// The head, and a record that was reported ahead of it.
const HEAD: u64 = 10;
const REPORTED: u64 = 13;

fn put_varint(output: &mut Vec<u8>, number: i64) {
    let mut rest = ((number << 1) ^ (number >> 63)) as u64;
    while rest >= 0x80 {
        output.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    output.push(rest as u8);
}

fn old_spool(len_of: fn(u64) -> usize) -> Disk {
    old_spool_of(&TOPICS, len_of)
}

/// The last five records were written after the last sync.
fn old_spool_of(topics: &[&str], len_of: fn(u64) -> usize) -> Disk {
    let (mut stream, mut marks) = (Vec::new(), Vec::new());
    for number in 0..RECORDS {
        marks.push([stream.len() as u64, number]);
        let (topic, value, mut body) =
            (topics[number as usize % topics.len()], value(number, len_of(number)), Vec::new());
        [number as i64, number as i64, START_UNIX_MS, -1]
            .into_iter()
            .for_each(|field| put_varint(&mut body, field));
        body.push(topic.len() as u8);
        body.extend(topic.bytes());
        [-1, value.len() as i64].into_iter().for_each(|len| put_varint(&mut body, len));
        body.extend(value.into_iter().chain([0]));
        let head = [&[0xf5, 1], &(body.len() as u32).to_le_bytes()[..]].concat();
        let crc = crc32c_append(crc32c(&(stream.len() as u64).to_le_bytes()), &head);
        stream.extend(
            [&head, &crc.to_le_bytes()[..], &crc32c_append(crc, &body).to_le_bytes(), &body].concat(),
        );
    }
    let fields = [7].into_iter().chain(marks[HEAD as usize]).chain(marks[RECORDS as usize - 5]);
    let mut slot =
        Vec::from_iter(b"pollka spool\x01\0\0\0".iter().copied().chain(fields.flat_map(u64::to_le_bytes)));
    slot.resize(4092, 0);
    slot[128] = 1 << (REPORTED - HEAD);
    slot.extend(crc32c(&slot).to_le_bytes());

    let disk = Disk::default();
    let mut files = disk.files();
    files.cached.insert("state".into(), [vec![0; 4096], slot].concat());
    files.cached.extend(
        stream.chunks(1 << 20).enumerate().map(|(index, bytes)| (format!("{index:012}.spool"), bytes.into())),
    );
    files.sync_all();
    drop(files);
    disk
}

fn expected(parity: u64) -> Vec<u64> {
    Vec::from_iter((HEAD..RECORDS).filter(|&number| number % 2 == parity && number != REPORTED))
}

#[track_caller]
fn assert_drains_whole(rig: &mut Rig) {
    rig.set_online(true);
    rig.drain();
    rig.producer.sync().unwrap();
    assert!(rig.stored("even") == expected(0) && rig.stored("odd") == expected(1));
    assert_eq!((rig.producer.status().lost_records, rig.disk.files().cached.len()), (0, 1));
}

#[test]
fn a_migration_survives_a_power_cut_at_every_step() {
    let (old, mut rig) = (old_spool(|_| 800), Rig::new(config(), &TOPICS));
    let mut cuts = 0;
    for fuse in (0..).step_by(2) {
        rig.disk = old.after_power_cut(0);
        rig.disk.files().fuse = Some(fuse);
        if rig.restart().is_ok() {
            break;
        }
        cuts += 1;
        let mut survivor = Rig::on(rig.disk.after_power_cut(fuse.into()), config(), &TOPICS);
        assert_eq!(survivor.producer.status().waiting_records, RECORDS - HEAD - 1, "step {fuse}");
        assert_drains_whole(&mut survivor);
    }
    assert!(cuts > 50, "{cuts}");
    rig.disk.files().fuse = None;
    assert_drains_whole(&mut rig);
}

#[test]
fn a_migration_needs_little_room_and_a_full_disk_still_drains() {
    for (free_bytes, is_enough) in [(1_300_000, true), (100_000, false), (0, false)] {
        let disk = old_spool(|_| 1_500);
        let size_bytes = disk.files().size_bytes();
        disk.files().capacity_bytes = Some(size_bytes + free_bytes);
        let mut rig = Rig::on(disk, config().spool_max_bytes(1 << 30), &["even", "odd", "new"]);
        rig.set_online(false);
        rig.run(MINUTE_MS);
        rig.restart().unwrap();
        assert_eq!(rig.producer.status().waiting_records, RECORDS - HEAD - 1);
        let produced = rig.produce("new", 0, 20);
        assert_eq!(produced, if is_enough { Ok(()) } else { Err(ProduceError::SpoolFull) });
        assert_drains_whole(&mut rig);
    }
}

#[test]
fn a_record_too_large_for_the_migrating_run_is_kept_for_a_later_one() {
    let disk = old_spool(|number| if number == 100 { 70_000 } else { 100 });
    let mut rig = Rig::on(disk, config().max_record_bytes(20_000), &TOPICS);
    rig.run(MINUTE_MS);
    assert!(rig.stored("odd") == expected(1));
    assert!(matches!(rig.take_errors()[..], [ErrorKind::Spool(SpoolError::RecordTooLarge { .. })]));
    rig.config = config().memory(1 << 20);
    rig.restart().unwrap();
    assert_drains_whole(&mut rig);
}

#[test]
fn an_old_spool_with_no_state_and_some_damage_gives_all_that_is_left() {
    let disk = old_spool(|_| 800);
    disk.files().cached.remove("state");
    disk.files().cached.get_mut("000000000001.spool").unwrap()[5_000] ^= 1;
    let mut rig = Rig::on(disk, config(), &TOPICS);
    rig.drain();
    assert_eq!((rig.reports.len() as u64, rig.producer.status().lost_records), (RECORDS - 1, 1));
}

#[test]
fn an_old_spool_with_more_topics_than_the_tables_is_taken_over_at_once() {
    let names = Vec::from_iter((0..100).map(|index| format!("device-{index}")));
    let names = Vec::from_iter(names.iter().map(String::as_str));
    let mut rig = Rig::on(old_spool_of(&names, |_| 100), config().max_topics(8), &names);
    rig.set_online(false);
    assert_eq!(rig.produce("device-0", RECORDS, 100), Ok(()));
    rig.run(MINUTE_MS);
    let syncs = rig.disk.files().syncs;
    rig.run(MINUTE_MS);
    assert_eq!(rig.disk.files().syncs, syncs);
    rig.set_online(true);
    rig.drain();
    assert_eq!(rig.stored("device-0"), Vec::from_iter((100..=RECORDS).step_by(100)));
    assert_eq!(rig.reports.len() as u64, RECORDS - HEAD);
}

#[test]
fn power_cuts_lose_nothing_while_a_full_disk_drains() {
    for seed in 0..40 {
        let disk = old_spool(|_| 1_500);
        let capacity_bytes = Some(disk.files().size_bytes() + seed as usize % 4 * 150_000);
        disk.files().capacity_bytes = capacity_bytes;
        let mut rig = Rig::on(disk, config().spool_max_bytes(1 << 30).spool_sync_ms(5), &TOPICS);
        for round in 1..6 {
            rig.disk.files().fuse = Some((seed * round % 23) as u32);
            rig.run_until(3_000, |rig| rig.disk.files().fuse == Some(0));
            rig.cut_power(seed + round);
            rig.disk.files().capacity_bytes = capacity_bytes;
            rig.restart().unwrap();
        }
        rig.drain();
        for (parity, name) in TOPICS.into_iter().enumerate() {
            let (mut firsts, mut seen) = (rig.stored(name), std::collections::BTreeSet::new());
            firsts.retain(|&token| seen.insert(token));
            assert!(firsts == expected(parity as u64), "seed {seed}");
        }
        assert_eq!(rig.producer.status().lost_records, 0, "seed {seed}");
    }
}

#[test]
fn discarding_a_topic_reaches_the_old_files_on_a_full_disk() {
    let disk = old_spool_of(&["mistyped"], |_| 1_500);
    let size_bytes = disk.files().size_bytes();
    disk.files().capacity_bytes = Some(size_bytes);
    let mut rig = Rig::on(disk, config().spool_max_bytes(1 << 30), &[]);
    assert_eq!(rig.producer.discard_waiting("mistyped"), Ok(RECORDS - HEAD - 1));
    assert_eq!((rig.producer.status().waiting_records, rig.disk.files().size_bytes()), (0, 8192));
}
