//! The spool on a disk that fills up, fails and loses power.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::vec::Vec;
use std::{format, vec};

use super::disk::Name;
use super::*;
use crate::config::Config;
use crate::error::ErrorKind;
use crate::network::{Address, Network};
use crate::producer::Report;
use crate::time::Random;

/// What the kernel has, and what would certainly survive a power cut.
#[derive(Default, Clone)]
struct Files {
    cached: BTreeMap<Name, Vec<u8>>,
    synced: BTreeMap<Name, Vec<u8>>,
    synced_names: BTreeSet<Name>,
    /// Changes left before the power goes.
    fuse: Option<u32>,
    free_bytes: Option<usize>,
    written_bytes: usize,
    read_bytes: usize,
    syncs: usize,
}

#[derive(Default, Clone)]
struct Flash(Arc<Mutex<Files>>);

impl Flash {
    fn files(&self) -> std::sync::MutexGuard<'_, Files> {
        self.0.lock().unwrap()
    }

    fn change<T>(&self, act: impl FnOnce(&mut Files) -> io::Result<T>) -> io::Result<T> {
        let mut files = self.files();
        if files.fuse == Some(0) {
            return Err(io::Error::other("no power"));
        }
        files.fuse = files.fuse.map(|left| left - 1);
        act(&mut files)
    }

    /// Each unsynced name, length and sector is kept, lost or garbled at random.
    fn after_power_cut(&self, random: &mut Random) -> Self {
        let files = self.files();
        let mut survivors = BTreeMap::new();
        for name in files.cached.keys().chain(&files.synced_names).copied().collect::<BTreeSet<_>>() {
            let is_certain = files.cached.contains_key(&name) && files.synced_names.contains(&name);
            let old = files.synced.get(&name).cloned().unwrap_or_default();
            let new = files.cached.get(&name).unwrap_or(&old);
            let len =
                old.len().min(new.len()) + random.below(old.len().abs_diff(new.len()) as u32 + 1) as usize;
            let mut bytes = old.clone();
            bytes.resize(if random.below(2) == 0 { len } else { new.len() }, 0);
            let keeps = random.below(101);
            for (index, (sector, written)) in bytes.chunks_mut(512).zip(new.chunks(512)).enumerate() {
                if sector != written && random.below(100) < keeps {
                    let len = sector.len().min(written.len());
                    sector[..len].copy_from_slice(&written[..len]);
                } else if index * 512 >= old.len() && random.below(4) == 0 {
                    sector.fill(frame::MARKER[0]);
                }
            }
            survivors.extend((is_certain || random.below(2) == 0).then_some((name, bytes)));
        }
        let synced_names = survivors.keys().copied().collect();
        Self(Arc::new(Mutex::new(Files {
            cached: survivors.clone(),
            synced: survivors,
            synced_names,
            ..Files::default()
        })))
    }
}

impl Disk for Flash {
    fn read(&mut self, name: Name, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let mut files = self.files();
        files.read_bytes += buffer.len();
        io::Read::read(
            &mut files.cached.get(&name).and_then(|file| file.get(offset as usize..)).unwrap_or_default(),
            buffer,
        )
    }

    fn write(&mut self, name: Name, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.change(|files| {
            let (file, offset) = (files.cached.entry(name).or_default(), offset as usize);
            let room = files.free_bytes.map_or(usize::MAX, |free| (file.len() + free).saturating_sub(offset));
            let (len, before) = (bytes.len().min(room), file.len());
            file.resize(before.max(offset + len), 0);
            file[offset..][..len].copy_from_slice(&bytes[..len]);
            files.free_bytes = files.free_bytes.map(|free| free.saturating_sub(file.len() - before));
            files.written_bytes += len;
            if len < bytes.len() { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
        })
    }

    fn truncate(&mut self, name: Name, len: u64) -> io::Result<()> {
        self.change(|files| {
            files.cached.entry(name).and_modify(|file| file.resize(len as usize, 0));
            Ok(())
        })
    }

    fn remove(&mut self, name: Name) -> io::Result<bool> {
        self.change(|files| {
            let removed = files.cached.remove(&name);
            files.free_bytes = files.free_bytes.map(|free| free + removed.as_ref().map_or(0, Vec::len));
            Ok(removed.is_some())
        })
    }

    fn sync(&mut self, name: Name) -> io::Result<()> {
        self.change(|files| {
            files.syncs += 1;
            files.synced.extend(files.cached.get(&name).map(|file| (name, file.clone())));
            files.synced_names = files.cached.keys().copied().collect();
            files.synced.retain(|name, _| files.synced_names.contains(name));
            Ok(())
        })
    }

    fn segments(&mut self) -> io::Result<Option<(u64, u64)>> {
        let files = self.files();
        let indexes = files
            .cached
            .keys()
            .filter_map(|name| if let Name::Segment(index) = *name { Some(index) } else { None });
        Ok(indexes.clone().min().zip(indexes.max()))
    }
}

struct Offline;

impl Network for Offline {
    fn connect(&mut self, _: usize, _: &Address) -> Result<(), Error> {
        unreachable!("no brokers are configured")
    }

    fn is_writable(&mut self, _: usize) -> bool {
        false
    }

    fn write(&mut self, _: usize, _: &[u8]) -> Result<usize, Error> {
        Ok(0)
    }

    fn read(&mut self, _: usize, _: &mut [u8]) -> Result<usize, Error> {
        Ok(0)
    }

    fn close(&mut self, _: usize) {}
}

/// A producer with a spool. Purging its queue stands in for a broker, since any report settles a record.
struct Gateway {
    producer: Producer,
    spool: Spool,
    now: Now,
    /// Reports that have not been given to the spool yet, with the real tokens.
    pending: Vec<(Report<'static>, u64)>,
}

fn config() -> Config {
    Config::default().memory(512 << 10).lazy_memory(true).spool_directory("unused").spool_max_bytes(4 << 20)
}

fn value(token: u64, len: usize) -> Vec<u8> {
    token.to_le_bytes().into_iter().chain((token as u8..=255).cycle()).take(len.max(8)).collect()
}

impl Gateway {
    fn open(flash: &Flash, config: &Config) -> Result<Self, Error> {
        let mut producer = Producer::build(config, 1)?;
        let spool = Spool::on(Box::new(flash.clone()), &config.settings, &mut producer)?;
        Ok(Self { producer, spool, now: Now::default(), pending: Vec::new() })
    }

    fn turn(&mut self, elapsed_ms: u32) -> Result<(), Error> {
        self.now.instant = self.now.instant + elapsed_ms;
        self.spool.drive(&mut self.producer, self.now)
    }

    fn produce(&mut self, token: u64, len: usize) -> Result<(), Error> {
        let (topic, value) = (self.producer.topic("readings")?, value(token, len));
        let record = Record::to(topic).value(&value).token(token);
        if self.spool.append(&mut self.producer, &record, self.now) != Ok(()) {
            self.turn(0)?;
            self.spool.append(&mut self.producer, &record, self.now)?;
        }
        Ok(())
    }

    /// Takes what is in the queue, and returns its tokens.
    fn send(&mut self) -> Vec<u64> {
        self.producer.purge(&mut Offline, self.now.instant);
        let before = self.pending.len();
        while let Some(Report { token, topic, outcome, record }) = self.producer.next_report() {
            let bytes = record.unwrap().value.unwrap();
            let real = u64::from_le_bytes(*bytes.first_chunk().unwrap());
            assert_eq!(bytes, value(real, bytes.len()));
            self.pending.push((Report { token, topic, outcome, record: None }, real));
        }
        self.pending[before..].iter().map(|&(_, real)| real).collect()
    }

    fn acknowledge(&mut self, index: usize) -> u64 {
        let (report, real) = self.pending.remove(index);
        assert_eq!(self.spool.settle(report).token, real);
        real
    }

    fn drain(&mut self) -> Vec<u64> {
        let mut tokens = Vec::new();
        while !self.spool.is_empty() {
            self.turn(1).unwrap();
            tokens.extend(self.send());
            (0..self.pending.len()).rev().for_each(|index| _ = self.acknowledge(index));
        }
        tokens
    }

    fn errors(&mut self) -> Vec<ErrorKind> {
        let events = std::iter::from_fn(|| self.producer.next_event());
        events
            .filter_map(|event| if let Event::Error(error) = event { Some(error.kind()) } else { None })
            .collect()
    }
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
