//! The two programs that ADB (Greenplum) runs for its external tables.

mod columns;
pub mod consumer;
mod dialect;
mod encoding;
mod field;
mod flags;
mod greenplum;
mod log;
pub mod producer;
pub mod zookeeper;
