//! Transactions, the spool with a `transactional.id`, and share groups, on real Kafka.
