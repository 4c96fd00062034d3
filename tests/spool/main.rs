//! The spool on real files, against real Kafka, with kcat as the reader.

mod backlog;
mod child;
mod files;
mod fixture;
mod folder;
mod kills;
mod outages;
mod refusals;
#[path = "../support/mod.rs"]
mod support;
