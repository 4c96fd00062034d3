//! When a budget's pages become resident.

use pollka::{Config, Consumer, Producer};

use crate::plans::share;
use crate::process::resident_bytes;
use crate::support::Cluster;
use crate::traffic::{self, config, consume, produce};

pub fn a_lazy_gibibyte_stays_small_while_records_pass() {
    let topic = Cluster::main().topic_with("lazy", 1, 1, &[]);
    let config = config(&topic).memory(1 << 30).lazy_memory(true);
    let before = resident_bytes();
    let mut producer = Producer::new(config.clone()).unwrap();
    let mut consumer = traffic::consumer(config, &topic, 1);
    // Over 30 MB pass through each client, so both must be reusing their pages.
    for first in (0..250_000).step_by(5_000) {
        produce(&mut producer, &topic, 1, first..first + 5_000);
        assert_eq!(consume(&mut consumer, 1, 5_000), 5_000);
    }
    let grown_bytes = resident_bytes() - before;
    println!("  two lazy clients: {grown_bytes} bytes resident");
    assert!(grown_bytes < 24 << 20);
}

pub fn the_default_budgets_are_lazy() {
    let before = resident_bytes();
    let _clients = (Producer::new(Config::default()).unwrap(), Consumer::new(Config::default()).unwrap());
    let grown_bytes = resident_bytes().saturating_sub(before);
    println!("  two default clients: {grown_bytes} bytes resident");
    assert!(grown_bytes < 384 << 10);
}

pub fn a_touched_budget_is_resident_from_the_start() {
    const BUDGET_BYTES: usize = 64 << 20;
    let config = Config::default().memory(BUDGET_BYTES);
    let start = resident_bytes();
    let _producer = Producer::new(config.clone()).unwrap();
    let producer_bytes = resident_bytes() - start;
    let consumer = Consumer::new(config).unwrap();
    let consumer_bytes = resident_bytes() - start - producer_bytes;
    println!("  of {BUDGET_BYTES}: producer {producer_bytes} bytes resident, consumer {consumer_bytes}");
    assert!(producer_bytes > BUDGET_BYTES / 100 * 95);
    // Decoders are made when their codec is first met.
    assert!(consumer_bytes > (BUDGET_BYTES - share(consumer.plan(), "codec state").bytes) / 100 * 95);
}
