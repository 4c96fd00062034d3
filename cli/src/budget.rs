//! The default memory budget of the programs that consume.
//!
//! They must read whatever a topic holds, and so they reserve far more than the library does. The budget
//! is lazy: only the part that a large batch touches becomes resident.

use std::{fs, hint, iter};

use pollka::Config;

use crate::properties;

/// Its decompression space, the smallest share, holds a record of 100 MB, which is the most that kcat reads.
const MAX_BYTES: usize = 672 << 20;
/// The most to take where a reservation counts as use. It holds a compressed record of 5 MB.
const STRICT_BYTES: usize = 42 << 20;
/// Below this the library's default is as good.
const MIN_BYTES: usize = 16 << 20;
/// What is received ahead of a slow reader becomes resident. The socket's buffer holds more.
const QUEUE_BYTES: u32 = 512 << 10;
/// About what the library's default budget asks for. A broker sends a larger batch whole all the same.
const FETCH_BYTES: u32 = 7 << 20;

/// Gives a consumer the large budget, unless the user has named one or wants it resident.
pub fn for_consumer(mut config: Config) -> Config {
    let is_unset = |config: &Config, name| properties::value(config, name).is_empty();
    if !is_unset(&config, "memory.budget.bytes") || properties::value(&config, "memory.lazy") == "false" {
        return config;
    }
    let Some(budget_bytes) = largest_granted() else { return config };
    if is_unset(&config, "fetch.queue.bytes") {
        config = config.fetch_queue_bytes(QUEUE_BYTES);
    }
    if is_unset(&config, "fetch.max.bytes") {
        config = config.fetch_max_bytes(FETCH_BYTES);
    }
    config.memory(budget_bytes).lazy_memory(true)
}

/// A small machine, a 32-bit address space or `ulimit -v` may refuse the whole.
fn largest_granted() -> Option<usize> {
    // Greenplum's hosts are set up so, and every segment's consumer would take memory from the database.
    let is_strict = fs::read("/proc/sys/vm/overcommit_memory").is_ok_and(|mode| mode.starts_with(b"2"));
    let most_bytes = if is_strict { STRICT_BYTES } else { MAX_BYTES };
    let halves = iter::successors(Some(most_bytes), |bytes| Some(bytes / 2));
    // Asking for twice as much leaves room for the rest of the program.
    halves.take_while(|&bytes| bytes >= MIN_BYTES).find(|bytes| can_reserve(2 * bytes))
}

fn can_reserve(bytes: usize) -> bool {
    let mut trial = Vec::<u8>::new();
    let is_granted = trial.try_reserve_exact(bytes).is_ok();
    // The compiler may drop an allocation that nothing uses, and call it granted.
    hint::black_box(trial);
    is_granted
}
