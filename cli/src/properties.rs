//! The library's properties, as every program takes them from `-F`, `-X` and its flag for brokers.

use std::path::Path;

use anyhow::Result;
use pollka::{Config, ConfigReader};

/// Each source overrides those before it. Beside the settings comes the warning, if some were skipped.
pub fn apply(
    defaults: Config,
    file: Option<&Path>,
    pairs: &[(String, String)],
    brokers: Option<&str>,
) -> Result<(Config, Option<String>)> {
    let mut reader = ConfigReader::new(defaults);
    if let Some(path) = file {
        reader.file(path);
    }
    for (name, value) in pairs {
        reader.set(name, value);
    }
    if let Some(brokers) = brokers {
        reader.set("bootstrap.servers", brokers);
    }
    Ok(reader.finish()?)
}

/// A property's value, which is empty if it has none.
pub fn value(config: &Config, name: &str) -> String {
    config.get(name).expect("the programs ask only for properties that exist").unwrap_or_default()
}
