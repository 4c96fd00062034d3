//! TLS and SASL against the secure cluster, and against peers of our own where a broker will not misbehave.

#[allow(dead_code, reason = "shared with tests/kafka")]
#[path = "../kafka/clients.rs"]
mod clients;
#[allow(dead_code, reason = "shared with tests/kafka")]
#[path = "../kafka/data.rs"]
mod data;
#[path = "../support/mod.rs"]
mod support;

mod board;
mod certificates;
mod front;
mod kerberos;
mod keys;
mod listeners;
mod logins;
mod mechanisms;
mod oidc;
mod others_certificates;
mod renewal;
mod resumption;
mod scram;
mod secrets;
mod settings;
mod setup;
mod stores;
mod transport;
