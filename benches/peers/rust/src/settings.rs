//! What the harness asks of a client: see ../../README.md.

use std::str::FromStr;
use std::{env, fs};

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

pub fn optional<T: FromStr>(name: &str) -> Option<T> {
    env::var(name).ok()?.parse().ok()
}

pub fn required<T: FromStr>(name: &str) -> T {
    optional(name).unwrap_or_else(|| panic!("{name} is missing or malformed"))
}

pub fn mode() -> String {
    env::args().nth(1).unwrap_or_default()
}

pub fn values() -> Vec<&'static [u8]> {
    let text = fs::read_to_string(required::<String>("VALUES")).expect("VALUES should be a file");
    text.leak().lines().map(str::as_bytes).collect()
}
