//! Transactions, a transactional spool and share groups on real Kafka, with Java as the judge.
//!
//! `scripts/test` runs the short forms, and `scripts/exactly-once` the long ones.

mod acls;
#[path = "../spool/child.rs"]
mod child;
mod common;
#[expect(dead_code, reason = "only the folder itself is used")]
#[path = "../spool/folder.rs"]
mod folder;
mod pipeline;
#[expect(dead_code, reason = "only its way of running Cargo is used")]
#[path = "../examples/program.rs"]
mod program;
mod share_calls;
mod share_workers;
mod spool;
#[path = "../support/mod.rs"]
mod support;
mod transactions;
