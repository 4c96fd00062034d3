//! The bodies of the fuzz targets, shared by libFuzzer and by `tests/hostile`.

pub mod batch;
pub mod broker;
pub mod compress;
pub mod heap;
pub mod host;
pub mod input;
pub mod loopback;
pub mod network;
pub mod reader;
pub mod targets;
pub mod writer;
