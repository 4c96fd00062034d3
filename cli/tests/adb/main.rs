//! The ADB connector against real Kafka, ZooKeeper and PostgreSQL.

#[path = "../../../tests/support/mod.rs"]
mod support;
mod zookeeper;
