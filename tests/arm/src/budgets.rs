//! Settings so large that sums of them overflow 32 bits.

use pollka::{Compression, Config, Consumer, ErrorKind, Producer};

const MAX_BUDGET_BYTES: usize = i32::MAX as usize;

fn largest_limits(budget_bytes: usize) -> [Config; 6] {
    let config = || Config::new("").memory(budget_bytes).lazy_memory(true);
    [
        config().max_brokers(10_000),
        config().max_topics(60_000),
        config().max_partitions(1_000_000),
        config().max_brokers(10_000).max_topics(60_000).max_partitions(1_000_000),
        config().max_record_bytes(1_000_000_000),
        config().max_record_bytes(1_000_000_000).batch_bytes(i32::MAX as _).compression(Compression::Lz4),
    ]
}

#[test]
fn the_largest_limits_do_not_fit_a_small_budget() {
    let is_refusal = |kind| matches!(kind, ErrorKind::BudgetTooSmall { .. } | ErrorKind::InvalidSetting);
    for (index, config) in largest_limits(1 << 20).into_iter().enumerate() {
        assert!(is_refusal(Producer::new(config).unwrap_err().kind()), "limits {index}");
    }
    for (index, config) in largest_limits(1 << 20).into_iter().enumerate().take(4) {
        assert!(is_refusal(Consumer::new(config).unwrap_err().kind()), "limits {index}");
    }
}

/// Whether half of the address space is free in one piece is up to the system.
#[test]
fn the_largest_budget_is_divided_or_refused_by_the_system() {
    let config = Config::new("").memory(MAX_BUDGET_BYTES).lazy_memory(true);
    let producer = Producer::new(config.clone()).map(|producer| producer.plan().max_batch_bytes());
    let consumer = Consumer::new(config).map(|consumer| consumer.plan().max_batch_bytes());
    for result in [producer, consumer] {
        match result {
            Ok(batch_bytes) => assert!((1_000_000..MAX_BUDGET_BYTES).contains(&batch_bytes)),
            Err(error) => assert!(error.to_string().contains("the system refuses"), "{error}"),
        }
    }
}
