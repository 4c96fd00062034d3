//! What the clients allocate, counted at `malloc`. This needs Linux with glibc.
//!
//! Each test runs in a process of its own, so that it starts with one thread and an unused heap.
//! Arguments select tests by part of their name. With none, those that need Kafka run only with the
//! feature `kafka-tests`.

mod budgets;
mod groups;
mod heap;
mod leader;
mod plans;
mod process;
mod residency;
mod spool;
mod steady;
#[path = "../support/mod.rs"]
mod support;
mod traffic;
mod transactions;

use std::env;
use std::process::{Command, ExitCode};

use pollka::Compression;

const CODECS: [Compression; 5] =
    [Compression::None, Compression::Gzip, Compression::Snappy, Compression::Lz4, Compression::Zstd];
/// Names the one test that a child process runs.
const CHOSEN: &str = "POLLKA_MEMORY_TEST";

macro_rules! tests {
    ($($module:ident::$name:ident,)*) => {
        &[$((concat!(stringify!($module), "::", stringify!($name)), $module::$name)),*]
    };
}

const TESTS: &[(&str, fn())] = tests![
    heap::allocations_by_rust_and_by_c_are_counted,
    plans::a_producer_with_full_tables_is_within_any_budget,
    plans::a_producer_in_a_lent_buffer_takes_no_more_heap_than_its_plan_says,
    plans::a_consumer_with_full_tables_is_within_any_budget,
    plans::the_default_producer_takes_a_million_byte_record_with_every_codec,
    plans::both_clients_fit_64_kibibytes,
    plans::the_default_consumer_has_room_for_what_a_default_broker_accepts,
    residency::the_default_budgets_are_lazy,
    residency::a_touched_budget_is_resident_from_the_start,
    spool::an_outage_with_600_topics_stays_within_the_budget,
    leader::leading_200_members_on_200_topics_stays_within_the_plan,
    leader::the_default_member_has_room_for_a_large_group_beside_its_batches,
];

const KAFKA_TESTS: &[(&str, fn())] = tests![
    residency::a_lazy_gibibyte_stays_small_while_records_pass,
    budgets::a_producer_works_in_64_kib,
    budgets::a_producer_reaches_2000_partitions_in_1_mib,
    budgets::a_consumer_reads_16_kib_batches_in_128_kib,
    steady::a_million_records_each_way_allocate_nothing_with_every_codec,
    steady::reading_what_java_wrote_allocates_nothing_with_every_codec,
    spool::draining_and_spooling_allocate_nothing,
    groups::consuming_heartbeats_and_commits_allocate_nothing_under_either_protocol,
    groups::a_work_queue_allocates_nothing,
    transactions::transactions_with_offsets_allocate_nothing_in_either_version,
    transactions::a_share_worker_allocates_nothing_and_stays_within_256_kib,
    groups::rebalances_stay_within_a_small_budget,
    groups::the_default_member_reads_mebibyte_batches_and_javas_zstd,
];

fn main() -> ExitCode {
    if let Ok(chosen) = env::var(CHOSEN) {
        TESTS.iter().chain(KAFKA_TESTS).find(|(name, _)| *name == chosen).expect("the test should exist").1();
        return ExitCode::SUCCESS;
    }
    let (flags, filters): (Vec<_>, Vec<_>) = env::args().skip(1).partition(|arg| arg.starts_with('-'));
    let is_selected = |name: &&str| filters.is_empty() || filters.iter().any(|part| name.contains(part));
    let has_kafka = cfg!(feature = "kafka-tests") || !filters.is_empty();
    let (kafka_tests, ignored) = if has_kafka { (KAFKA_TESTS, &[][..]) } else { (&[][..], KAFKA_TESTS) };
    let names = TESTS.iter().chain(kafka_tests).map(|&(name, _)| name).filter(is_selected);
    if flags.iter().any(|flag| flag == "--list") {
        names.for_each(|name| println!("{name}: test"));
        return ExitCode::SUCCESS;
    }
    ignored.iter().for_each(|(name, _)| println!("test {name} ... ignored, needs scripts/test"));
    let (passed, failed): (Vec<_>, Vec<_>) = names.partition(|name| passes(name));
    println!("{} passed, {} failed, {} ignored", passed.len(), failed.len(), ignored.len());
    if failed.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn passes(name: &str) -> bool {
    let status = Command::new(env::current_exe().unwrap()).env(CHOSEN, name).status().unwrap();
    println!("test {name} ... {}", if status.success() { "ok" } else { "FAILED" });
    status.success()
}
