//! The two programs that ADB (Greenplum) runs for its external tables.

pub mod consumer;
mod dialect;
mod flags;
mod log;
pub mod producer;
pub mod zookeeper;
