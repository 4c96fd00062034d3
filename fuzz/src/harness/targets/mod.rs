//! One module for each target. Each has two functions:
//!
//! - `run(input)` panics if the library misbehaves, and returns how many records got through.
//! - `seeds()` makes valid inputs. Records must get through in each, which shows that it reaches deep.

// tests/arm builds the rest, with a library that has no TLS and no mock.
#[cfg(not(target_arch = "arm"))]
pub mod admin;
pub mod batches;
pub mod codecs;
pub mod config;
pub mod connection;
pub mod files;
pub mod logins;
pub mod responses;
pub mod spool;
#[cfg(not(target_arch = "arm"))]
pub mod stores;
#[cfg(not(target_arch = "arm"))]
pub mod tokens;

use pollka::Config;

/// The first broker's address, so that the bootstrap connection is adopted.
fn base_config(budget_bytes: usize) -> Config {
    Config::new("127.0.0.1:9092").memory(budget_bytes).lazy_memory(true)
}
