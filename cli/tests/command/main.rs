//! The real binary against real Kafka.

mod admin;
mod aws;
mod bad_input;
mod check;
mod commands;
mod consume;
mod default_timeout;
mod group;
mod help;
mod json;
mod large;
mod member;
mod metadata;
mod produce;
mod progress;
mod property_file;
mod providers;
mod results;
mod round_trip;
#[path = "../running/mod.rs"]
mod running;
mod share;
mod signals;
mod slow_links;
mod slow_reader;
mod spool;
#[path = "../../../tests/support/mod.rs"]
mod support;
mod test_group;
mod time;
mod topic;
mod transaction;
