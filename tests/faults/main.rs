//! A producer and a consumer at work while real brokers and their links fail.
//!
//! `scripts/test` runs the short form, and `scripts/soak` the long one. The tests take turns, because
//! they need the cluster and the process's memory figures to themselves.

#[path = "../support/mod.rs"]
mod support;

mod audit;
mod fault;
mod pace;
mod replicas;
mod tally;
mod traffic;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use pollka::Config;

use crate::pace::Pace;
use crate::support::{Cluster, Proxy};
use crate::traffic::Traffic;

const PARTITIONS: usize = 6;
/// The proxy's threads come and go in this process. A leak of a byte a record would be five times this
/// in the long form.
const MAX_GROWTH_KIB: usize = 2 << 10;
/// Long enough for a broker to start on a busy machine.
const PATIENCE: Duration = Duration::from_secs(240);

fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

#[test]
fn faults_lose_repeat_and_reorder_nothing_and_memory_stays_flat() {
    let _turn = take_turn();
    let is_soak = env::var_os("POLLKA_SOAK").is_some();
    let (records, faults) = if is_soak { (10_000_000, fault::long()) } else { (300_000, fault::short()) };
    let topic = Cluster::faults().topic_with("faults", PARTITIONS as i32, 3, &[("min.insync.replicas", "2")]);
    let (proxy, start) = (Proxy::default(), Instant::now());
    // One step more than there are faults, to show that the clients recover from the last.
    let pace = Pace::new(records, faults.len() as u64 + 1);
    let mut traffic =
        Traffic::new(Config::new(topic.cluster().bootstrap()).resolver(proxy.resolver()), &topic);

    let mut resident = Vec::new();
    for fault in &faults {
        pace.begin_step();
        let before = traffic.stored.records();
        thread::scope(|scope| {
            let harm = scope.spawn(|| fault.inflict(&topic, &proxy));
            traffic.run_until(&pace, |_| harm.is_finished());
        });
        // Faults must meet working clients, and not ones still waiting out the last.
        let accepted = traffic.accepted;
        traffic.run_until(&pace, |traffic| traffic.stored.records().min(traffic.seen.records()) >= accepted);
        assert!(traffic.stored.records() > before, "no records met {fault:?}");
        resident.push(resident_kib());
        println!(
            "{:4} s  {:8} records  {} KiB  {fault:?}",
            start.elapsed().as_secs(),
            accepted,
            resident_kib()
        );
    }
    pace.finish();
    traffic.run_until(&pace, |traffic| traffic.stored.records().min(traffic.seen.records()) >= records);
    resident.push(resident_kib());

    let log = audit::read(&topic);
    assert_eq!(log.records(), records);
    assert_eq!(traffic.stored, log, "the reports differ from the log");
    assert_eq!(traffic.seen, log, "what the consumer saw differs from the log");
    let (producer, consumer) = (traffic.producer.stats(), traffic.consumer.stats());
    assert!(producer.retries > 0 && consumer.connects > 3, "the faults missed: {producer:?} {consumer:?}");
    let growth_kib = resident.iter().max().unwrap() - resident[0];
    assert!(growth_kib < MAX_GROWTH_KIB, "resident KiB after each fault: {resident:?}");
    println!(
        "{records} records through {} faults in {} s: {} batches retried, {} connections, {growth_kib} KiB of growth",
        faults.len(),
        start.elapsed().as_secs(),
        producer.retries,
        producer.connects + consumer.connects,
    );
}

/// Memory that no file backs, so that code being paged in does not count.
fn resident_kib() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    status.split_once("RssAnon:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
}
