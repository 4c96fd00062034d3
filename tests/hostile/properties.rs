//! Each fuzz target on its seeds, and on a fixed series of mutations of them.

use std::hint::black_box;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{fs, thread};

use proptest::collection::vec;
use proptest::prelude::{Strategy, any};
use proptest::sample::{Index, select};
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::harness::heap;

const CASES: u32 = 2_000;
/// Far longer than any input needs on a busy machine.
const HANG: Duration = Duration::from_secs(120);

macro_rules! targets {
    ($($name:ident),*) => {$(
        mod $name {
            use crate::harness::targets::$name::{run, seeds};

            #[test]
            fn records_get_through_in_every_seed() {
                for (index, seed) in seeds().into_iter().enumerate() {
                    assert!(super::watched(run, seed) > 0, "seed {index} got nowhere");
                }
            }

            #[test]
            fn mutated_seeds_cause_no_panic_hang_or_excess_heap() {
                super::mutate(run, seeds());
            }
        }
    )*};
}

targets!(admin, batches, codecs, config, connection, files, logins, responses, spool, stores, tokens);

#[test]
#[should_panic(expected = "the heap reached")]
fn memory_that_a_c_codec_takes_counts_against_the_budget() {
    heap::begin();
    drop(heap::charged(|| black_box(zstd::zstd_safe::DCtx::create())));
    heap::assert_within(10_000);
}

fn mutate(run: fn(&[u8]) -> usize, seeds: Vec<Vec<u8>>) {
    let mutated = (select(seeds), vec(any::<(Index, u8, u8)>(), 1..6)).prop_map(|(mut input, changes)| {
        for (place, change, byte) in changes {
            let at = place.index(input.len());
            match change % 8 {
                0 => input.insert(at, byte),
                1 if input.len() > 1 => _ = input.remove(at),
                2 => input.extend_from_within(at..input.len().min(at + usize::from(byte))),
                3 => input[at..].iter_mut().take(usize::from(byte % 9)).for_each(|old| *old = 0xff),
                4 | 5 => input[at] ^= 1 << (byte % 8),
                _ => input[at] = byte,
            }
        }
        input
    });
    let mut runner = TestRunner::deterministic();
    for _ in 0..CASES {
        watched(run, mutated.new_tree(&mut runner).unwrap().current());
    }
}

/// Runs a target on a thread of its own, so that a call that never returns fails the test too.
fn watched(run: fn(&[u8]) -> usize, input: Vec<u8>) -> usize {
    let ((sender, receiver), copy) = (mpsc::channel(), input.clone());
    thread::spawn(move || sender.send(run(&copy)));
    receiver.recv_timeout(HANG).unwrap_or_else(|error| {
        let path =
            Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("input-{:08x}", crc32c::crc32c(&input)));
        fs::write(&path, input).unwrap();
        let failure = if error == RecvTimeoutError::Timeout { "hangs" } else { "panics" };
        panic!("the target {failure} on the input in {}", path.display());
    })
}
