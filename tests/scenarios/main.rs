//! Situations that have broken other Kafka clients, on real brokers where they can be made to
//! misbehave, and otherwise on the simulated cluster, which is itself checked against Kafka here.

#[path = "../support/batches.rs"]
mod batches;
#[allow(dead_code)]
#[path = "../kafka/clients.rs"]
mod clients;
#[allow(dead_code)]
#[path = "../kafka/data.rs"]
mod data;
#[path = "../support/mod.rs"]
mod support;

mod mock;

#[cfg(feature = "admin")]
mod admin;
mod connections;
mod fetching;
mod metadata;
mod mock_fidelity;
mod outages;
mod producing;
mod seeing;
mod tables;
mod uplink;
