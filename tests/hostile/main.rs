//! Bad bytes from a broker: the fuzz targets on seeded inputs, and huge claims under `ulimit -v`.
//!
//! No Kafka is needed. The heap is counted at `malloc`, which needs Linux with glibc.

mod addresses;
mod bombs;
mod fake;
mod findings;
#[path = "../../fuzz/src/harness/mod.rs"]
mod harness;
mod huge_lengths;
mod limited;
mod properties;
