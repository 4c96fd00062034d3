//! The real binary against real Kafka.

mod bad_input;
mod check;
mod consume;
mod group;
mod help;
mod json;
mod member;
mod metadata;
mod produce;
mod progress;
mod property_file;
mod round_trip;
mod run;
mod signals;
mod spool;
#[path = "../../../tests/support/mod.rs"]
mod support;
mod time;
mod topic;
