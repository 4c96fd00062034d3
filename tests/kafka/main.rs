//! pollka against real Kafka, through its public API. `scripts/test` starts the clusters.

#[path = "../support/mod.rs"]
mod support;

#[path = "../../examples/bare/src/sockets.rs"]
mod sockets;

mod clients;
mod data;

mod addresses;
mod admin;
mod admin_mock;
mod admin_tools;
mod bad_input;
mod clocks;
mod cluster_changes;
mod consumer_memory;
mod consumer_positions;
mod event_loop;
mod fetching;
mod idle;
mod interop;
mod partitioning;
mod producer_queue;
mod producer_refusals;
mod producer_reports;
mod rebuilt;
mod round_trip;
mod services;
mod transactions;
