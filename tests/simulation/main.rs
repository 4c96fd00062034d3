//! The real core against a simulated cluster, under virtual time and seeded faults.
//!
//! `SEEDS=0..100000` chooses the seeds. `SEEDS=17` replays one, and prints what happens in it. `SLOT=7` runs
//! only those that leave 7 when divided by 16, which all have the same scenario. `SPOOL_SEEDS` chooses the
//! seeds of the spool's own test in the same way.

#[path = "../support/batches.rs"]
#[allow(dead_code)]
mod batches;
mod faults;
mod garbled;
mod gateway;
mod group;
mod history;
mod lagging;
mod markers;
mod member;
mod network;
mod pipeline;
mod profile;
mod random;
mod reader;
mod share;
mod shortcuts;
mod spool;
mod stage;
mod world;
mod writer;

use std::cell::Cell;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use world::Tally;

const CI_SEEDS: Range<u64> = 0..800;
/// A broken client fails many seeds, and a few are enough.
const MAX_FAILURES: usize = 8;

thread_local!(static NOW_MS: Cell<u64> = const { Cell::new(0) });

struct Trace;

impl log::Log for Trace {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        println!("{:>8} ms  {}", NOW_MS.get(), record.args());
    }

    fn flush(&self) {}
}

/// Of sixteen seeds, two run processors in transactions, one a spool in transactions and one a share group. Four
/// run two consumer groups, and the other eight a producer and a consumer. Two of those also run two gateways, and
/// two a spool.
fn run(seed: u64) -> Tally {
    match seed % 16 {
        7 | 15 => return pipeline::run(seed),
        5 => return spool::transactions::run(seed),
        6 => return share::run(seed),
        _ => {}
    }
    if seed % 8 == 3 {
        spool::run(seed);
    }
    if seed % 8 == 1 {
        gateway::run(seed);
    }
    if seed.is_multiple_of(4) {
        garbled::run(seed);
    }
    if seed.is_multiple_of(4) { group::run(seed) } else { world::run(seed) }
}

fn chosen_seeds_or(variable: &str, usual: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var(variable) else { return usual };
    let number = |text: &str| text.trim().parse::<u64>().expect("seeds are N or FROM..TO");
    let Some((from, to)) = text.split_once("..") else {
        // Both variables may name one seed.
        _ = log::set_logger(&Trace);
        log::set_max_level(log::LevelFilter::Trace);
        return number(&text)..number(&text) + 1;
    };
    number(from)..number(to)
}

#[test]
fn nothing_is_lost_repeated_or_reordered() {
    let seeds = chosen_seeds_or("SEEDS", CI_SEEDS);
    let (next, total, failures) =
        (AtomicU64::new(seeds.start), Mutex::new(Tally::default()), Mutex::new(Vec::new()));
    let slot = std::env::var("SLOT").ok().map(|text| text.parse::<u64>().expect("SLOT is a number"));
    let work = || {
        while let seed = next.fetch_add(1, Ordering::Relaxed)
            && seed < seeds.end
            && failures.lock().unwrap().len() < MAX_FAILURES
        {
            if slot.is_some_and(|slot| seed % 16 != slot) {
                continue;
            }
            let Ok(tally) = std::panic::catch_unwind(|| run(seed)) else {
                println!("seed {seed} failed: replay it with SEEDS={seed}");
                failures.lock().unwrap().push(seed);
                continue;
            };
            total.lock().unwrap().add(&tally);
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    let total = total.into_inner().unwrap();
    println!("seeds {seeds:?}: {total:?}");
    assert_eq!(failures.into_inner().unwrap(), [0; 0], "these seeds failed");
    assert!(
        seeds.count() < 100
            || slot.is_some()
            || (total.failed > 0
                && total.clean_groups > 0
                && total.committed > 0
                && total.spooled > 0
                && total.aborted > 0
                && total.accepted > 0
                && total.retries > 0
                && total.gathered_writes > 0
                && total.stored > total.failed)
    );
}

/// Seeds past those of CI that have each shown a fault.
#[test]
fn rare_faults_stay_fixed() {
    // A fetch reply went on waiting for room after its partition's leader had changed.
    run(20_925);
    // A probe at a gap was taken for a repeat of the refused batch, and the record behind it was stored twice.
    run(43_742);
    // Reports of part of a batch made room for records that awaited it, and no turn was asked for.
    run(70_098);
    // A late InitProducerId made the coordinator forget a commit. It was reported as failed, and a spool repeated it.
    run(24_247);
    run(42_277);
    // A restored spool took another topic's backlog for the successor of its own, and skipped new records.
    run(4_357);
    // A share group's new assignment went to a late heartbeat, and a partition was left with no reader.
    run(17_190);
    // A fetch reply went on waiting for room after its partition had lost its leader.
    run(8_609);
    run(38_370);
}

#[test]
fn a_seed_replays_exactly() {
    for seed in (0..16).filter(|_| std::env::var_os("SEEDS").is_none()) {
        assert_eq!(run(seed), run(seed));
    }
}
