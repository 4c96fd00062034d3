//! The ADB (Greenplum) connector.

pub mod zookeeper;
