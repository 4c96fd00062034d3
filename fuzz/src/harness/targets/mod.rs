//! One module for each target. Each has two functions:
//!
//! - `run(input)` panics if the library misbehaves, and returns how many records got through.
//! - `seeds()` makes valid inputs. Records must get through in each, which shows that it reaches deep.

pub mod admin;
pub mod batches;
pub mod codecs;
pub mod config;
pub mod connection;
pub mod files;
pub mod logins;
pub mod responses;
pub mod spool;
pub mod stores;
pub mod tokens;

use pollka::Config;

/// The first broker's address, so that the bootstrap connection is adopted.
fn base_config(budget_bytes: usize) -> Config {
    Config::new("127.0.0.1:9092").memory(budget_bytes).lazy_memory(true)
}
