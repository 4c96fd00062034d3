//! The library and the command on Kafka 2, which `scripts/old-kafka` starts.

#![allow(dead_code, reason = "only a part of the other tests' helpers is used")]

#[path = "../../../tests/kafka/clients.rs"]
mod clients;
#[path = "../command/commands.rs"]
mod commands;
#[path = "../../../tests/kafka/data.rs"]
mod data;
#[path = "../running/mod.rs"]
mod running;
#[path = "../../../tests/support/mod.rs"]
mod support;

mod admin;
mod basics;
mod quirks;
