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

pub fn is_set(name: &str) -> bool {
    env::var_os(name).is_some()
}

/// A record's key and value.
pub type Entry = (Option<&'static [u8]>, &'static [u8]);

/// The records to send, without end.
pub fn traffic() -> impl Iterator<Item = Entry> {
    let keys = if is_set("KEYS") { lines("KEYS").map(Some).collect() } else { vec![None] };
    let values: Vec<_> = lines("VALUES").collect();
    keys.leak().iter().copied().cycle().zip(values.leak().iter().copied().cycle())
}

/// The name and value of each header that every record has.
pub fn headers() -> Vec<(&'static str, &'static str)> {
    let list: &str = optional::<String>("HEADERS").unwrap_or_default().leak();
    list.split(',').filter_map(|header| header.split_once('=')).collect()
}

fn lines(name: &str) -> impl Iterator<Item = &'static [u8]> + use<> {
    let text = fs::read_to_string(required::<String>(name));
    text.unwrap_or_else(|error| panic!("cannot read {name}: {error}")).leak().lines().map(str::as_bytes)
}
