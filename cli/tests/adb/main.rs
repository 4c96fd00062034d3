//! The ADB connector against real Kafka, ZooKeeper and PostgreSQL.

mod columns;
mod commits;
mod failures;
mod files;
mod flags;
mod loads;
mod postgres;
mod programs;
mod rewind;
mod round_trip;
mod rows;
#[path = "../running/mod.rs"]
mod running;
mod stand_in;
#[path = "../../../tests/support/mod.rs"]
mod support;
mod wide;
mod zookeeper;
