//! The spool on a disk that fills up, fails and loses power.

mod flash;
mod gateway;

use std::collections::{BTreeMap, BTreeSet};
use std::vec::Vec;
use std::{format, vec};

use self::flash::Flash;
use self::gateway::Gateway;
use super::disk::Name;
use crate::config::{Config, SpoolOverflow};
use crate::error::{Error, ErrorKind, ProduceError, SpoolError};
use crate::time::{Instant, Random};

fn config() -> Config {
    Config::default().memory(512 << 10).lazy_memory(true).spool_directory("unused").spool_max_bytes(4 << 20)
}

fn filled(records: u64, len: usize) -> Flash {
    let flash = Flash::default();
    let mut gateway = Gateway::open(&flash, &config().spool_max_bytes(1 << 30)).unwrap();
    (0..records).for_each(|token| gateway.produce(token, len).unwrap());
    gateway.spool.sync(Instant::PAST).unwrap();
    flash
}

#[test]
fn power_cuts_lose_no_durable_record_and_repeat_none_reported_before_a_sync() {
    let (mut cuts, mut checked) = (0, 0);
    for seed in 0..60 {
        let (mut random, mut flash, mut next_token) = (Random(seed), Flash::default(), 0);
        let config = config().spool_sync_bytes([500, 100_000, 1 << 20][seed as usize % 3]);
        let max_len = [40, 3_000, 30_000][seed as usize / 3 % 3];
        // Durable and not reported; and reported before a sync.
        let (mut owed, mut forgotten) = (BTreeSet::new(), BTreeSet::<u64>::new());
        for _ in 0..6 {
            flash.files().fuse = Some(random.below(120));
            let (mut accepted, mut reported) = (Vec::new(), BTreeSet::new());
            let mut run = || -> Result<(), Error> {
                let mut gateway = Gateway::open(&flash, &config)?;
                for _ in 0..200 {
                    match random.below(8) {
                        0..=2 => (0..random.below(20)).try_for_each(|_| {
                            next_token += 1;
                            gateway
                                .produce(next_token, random.below(max_len) as usize)
                                .map(|()| accepted.push(next_token))
                        })?,
                        3 => assert!(
                            gateway.send().iter().all(|token| !forgotten.contains(token)),
                            "seed {seed}"
                        ),
                        4 | 5 => (0..random.below(gateway.pending.len() as u32 + 1)).for_each(|_| {
                            let token =
                                gateway.acknowledge(random.below(gateway.pending.len() as u32) as usize);
                            owed.remove(&token);
                            reported.insert(token);
                        }),
                        6 if random.below(8) == 0 => {
                            gateway.spool.sync(gateway.now.instant)?;
                            forgotten.extend(&reported);
                        }
                        _ => gateway.turn(random.below(700))?,
                    }
                    let status = gateway.spool.status();
                    let durable = accepted.iter().take_while(|&&token| Some(token) <= status.durable_token);
                    owed.extend(durable.filter(|token| !reported.contains(token)));
                    assert_eq!(status.lost_records, 0, "seed {seed}");
                }
                Ok(())
            };
            cuts += usize::from(run().is_err());
            flash = flash.after_power_cut(&mut random);

            let mut copy = Gateway::open(&flash.after_power_cut(&mut random), &config).unwrap();
            let (waiting, found) = (copy.spool.status().waiting_records, copy.drain());
            assert!(found.is_sorted_by(|a, b| a < b) && waiting == found.len() as u64, "seed {seed}");
            assert!(found.iter().all(|token| !forgotten.contains(token)), "seed {seed}: a repeat");
            assert!(owed.iter().all(|token| found.binary_search(token).is_ok()), "seed {seed}: a loss");
            assert!(
                !copy
                    .errors()
                    .iter()
                    .any(|kind| matches!(kind, ErrorKind::Spool(SpoolError::Damaged { .. })))
            );
            checked += owed.len();
        }
    }
    assert!(cuts > 200 && checked > 5_000, "{cuts} cuts, {checked} durable records");
}

#[test]
fn damage_is_counted_once_and_the_rest_is_delivered() {
    type Harm = fn(&mut BTreeMap<Name, Vec<u8>>);
    let harms: [(Harm, std::ops::RangeInclusive<u64>); 4] = [
        (|files| files.get_mut(&Name::Segment(0)).unwrap()[5_000] ^= 1, 1..=1),
        (|files| files.get_mut(&Name::Segment(1)).unwrap()[..10_000].fill(0), 10..=11),
        (|files| _ = files.remove(&Name::Segment(1)), 1_000..=1_020),
        // The last record was reported durable, so this is not a torn tail.
        (|files| *files.get_mut(&Name::Segment(2)).unwrap().last_mut().unwrap() ^= 1, 1..=1),
    ];
    for (harm, expected) in harms {
        let flash = filled(3_000, 1_000);
        harm(&mut flash.files().cached);
        let mut gateway = Gateway::open(&flash, &config()).unwrap();
        gateway.produce(3_000, 8).unwrap();
        let (found, lost) = (gateway.drain(), gateway.spool.status().lost_records);
        assert!(expected.contains(&lost) && found.is_sorted_by(|a, b| a < b), "{lost} lost");
        assert_eq!((found.len() as u64 + lost, found.last()), (3_001, Some(&3_000)));
        assert!(
            matches!(gateway.errors()[..], [ErrorKind::Spool(SpoolError::Damaged { records, .. })] if records == lost)
        );
        gateway.spool.sync(Instant::PAST).unwrap();
        assert_eq!(Gateway::open(&flash, &config()).unwrap().spool.status().lost_records, lost);
    }
}

#[test]
fn a_lost_state_file_is_rebuilt_from_the_records() {
    let flash = filled(2_500, 1_000);
    flash.files().cached.remove(&Name::State);
    let mut gateway = Gateway::open(&flash, &config()).unwrap();
    assert_eq!(gateway.errors(), [ErrorKind::Spool(SpoolError::StateLost)]);
    assert_eq!(gateway.drain(), Vec::from_iter(0..2_500));
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    let flash = filled(3, 8);
    let mut files = flash.files();
    let slot = &mut files.cached.get_mut(&Name::State).unwrap()[..4096];
    slot[12] = 2;
    let crc = crc32c::crc32c(&slot[..4092]);
    slot[4092..].copy_from_slice(&crc.to_le_bytes());
    let before = files.cached.clone();
    drop(files);
    let error = Gateway::open(&flash, &config()).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Spool(SpoolError::NewerFormat { version: 2 }));
    assert!(flash.files().cached == before);
}

#[test]
fn opening_reads_the_same_however_large_the_backlog() {
    let [small, large] = [300, 30_000].map(|records| {
        let flash = filled(records, 1_000);
        flash.files().read_bytes = 0;
        assert_eq!(Gateway::open(&flash, &config()).unwrap().spool.status().waiting_records, records);
        flash.files().read_bytes
    });
    assert_eq!(small, large);
}

#[test]
fn a_full_spool_refuses_until_records_are_delivered() {
    let flash = Flash::default();
    let mut gateway = Gateway::open(&flash, &config()).unwrap();
    let accepted = (0..).take_while(|&token| gateway.produce(token, 1_000).is_ok()).count() as u64;
    assert_eq!(
        gateway.produce(accepted, 1_000).unwrap_err().kind(),
        ErrorKind::Produce(ProduceError::SpoolFull)
    );
    gateway.spool.sync(Instant::PAST).unwrap();
    let on_disk: usize = flash.files().cached.values().map(Vec::len).sum();
    assert!(((4 << 20) - 2_000..=(4 << 20) + 8192).contains(&on_disk), "{on_disk}");
    assert_eq!(gateway.drain(), Vec::from_iter(0..accepted));
    gateway.produce(accepted, 1_000).unwrap();
}

#[test]
fn dropping_the_oldest_counts_every_record_given_up() {
    let (flash, config) = (Flash::default(), config().spool_overflow(SpoolOverflow::DropOldest));
    let mut gateway = Gateway::open(&flash, &config).unwrap();
    for token in 0..20_000 {
        gateway.produce(token, 1_000).unwrap();
        assert!(flash.files().cached.values().map(Vec::len).sum::<usize>() <= (4 << 20) + 8192);
    }
    gateway.spool.sync(Instant::PAST).unwrap();
    let restarted = Gateway::open(&flash.after_power_cut(&mut Random(0)), &config).unwrap();
    for mut gateway in [restarted, gateway] {
        let (status, found) = (gateway.spool.status(), gateway.drain());
        assert_eq!(
            (status.waiting_records, status.dropped_records),
            (found.len() as u64, 20_000 - found.len() as u64)
        );
        assert!(found.is_sorted() && found.ends_with(&Vec::from_iter(17_500..20_000)));
    }
}

#[test]
fn a_full_disk_refuses_new_records_and_loses_none() {
    let flash = Flash::default();
    let mut gateway = Gateway::open(&flash, &config()).unwrap();
    flash.files().free_bytes = Some(1_500_000);
    let (accepted, error) =
        (0..).find_map(|token| Some((token, gateway.produce(token, 1_000).err()?))).unwrap();
    assert_eq!(error.kind(), ErrorKind::Spool(SpoolError::DiskFull));
    assert_eq!(gateway.produce(accepted, 8).unwrap_err().kind(), ErrorKind::Produce(ProduceError::SpoolFull));
    assert!(gateway.spool.status().unsynced_records > 0);
    assert_eq!(gateway.drain(), Vec::from_iter(0..accepted));
    (0..3).for_each(|_| gateway.turn(1_000).unwrap());
    gateway.produce(accepted, 1_000).unwrap();
    gateway.spool.sync(Instant::PAST).unwrap();
    assert_eq!(Gateway::open(&flash, &config()).unwrap().drain(), [accepted]);
}

#[test]
fn after_a_failed_sync_nothing_more_is_called_durable() {
    let flash = Flash::default();
    let mut gateway = Gateway::open(&flash, &config()).unwrap();
    gateway.produce(1, 8).unwrap();
    flash.files().fuse = Some(1);
    assert_eq!(gateway.turn(1_000).unwrap_err().kind(), ErrorKind::Spool(SpoolError::Broken));
    flash.files().fuse = None;
    assert!(gateway.spool.sync(Instant::PAST).is_err() && gateway.produce(2, 8).is_err());
    assert_eq!(gateway.spool.status().durable_token, None);
    assert_eq!(gateway.drain(), [1]);
}

#[test]
fn a_good_link_writes_nothing_and_a_dead_one_syncs_once_a_period() {
    let flash = Flash::default();
    let mut gateway = Gateway::open(&flash, &config()).unwrap();
    let wear = || {
        let files = flash.files();
        (files.written_bytes, files.syncs)
    };
    let at_start = wear();
    for token in 0..600 {
        gateway.produce(token, 100).unwrap();
        assert_eq!(gateway.drain(), [token]);
        gateway.turn(100).unwrap();
    }
    assert_eq!(wear(), at_start);
    for token in 600..1_200 {
        gateway.produce(token, 100).unwrap();
        gateway.turn(100).unwrap();
        assert!(gateway.spool.status().unsynced_records <= 10);
    }
    // The records and then the state, for each of 60 seconds.
    assert_eq!(wear().1 - at_start.1, 120);
}

#[test]
fn a_record_too_large_for_a_later_budget_is_kept() {
    let flash = filled(2, 40_000);
    let mut small = Gateway::open(&flash, &config().max_record_bytes(20_000)).unwrap();
    let error = small.turn(0).unwrap_err();
    assert!(format!("{error}").contains("raise memory.budget.bytes"), "{error}");
    small.spool.sync(Instant::PAST).unwrap();
    assert_eq!(Gateway::open(&flash, &config()).unwrap().drain(), vec![0, 1]);
}

#[test]
fn a_purge_sends_again_only_what_was_not_reported() {
    let mut gateway = Gateway::open(&filled(5, 8), &config()).unwrap();
    gateway.turn(0).unwrap();
    gateway.send();
    assert_eq!(gateway.acknowledge(2), 2);
    gateway.pending.clear();
    gateway.spool.rewind();
    assert_eq!(gateway.drain(), [0, 1, 3, 4]);
}
