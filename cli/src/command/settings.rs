//! The library's properties, as `-F`, `-X` and `-b` set them and `-X list` shows them.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use pollka::Config;

use crate::command::args::Client;
use crate::output::Output;
use crate::property_file;

pub fn properties(client: &Client) -> Result<Config> {
    let mut config = Config::default();
    if let Some(path) = &client.property_file {
        property_file::apply(path, &mut config)?;
    }
    for (name, value) in &client.properties {
        config.set(name, value)?;
    }
    if let Some(brokers) = &client.brokers {
        config.set("bootstrap.servers", brokers)?;
    }
    Ok(config)
}

/// The properties of a command that needs brokers.
pub fn config(client: &Client) -> Result<Config> {
    let config = properties(client)?;
    // The library would wait for brokers to be added.
    let brokers = config.get("bootstrap.servers")?.unwrap_or_default();
    ensure!(brokers.split(',').any(|broker| !broker.trim().is_empty()), "no brokers: give -b HOST:PORT");
    Ok(config)
}

pub fn list(output: &mut Output) -> io::Result<()> {
    for group in Config::properties().chunk_by(|one, next| one.scope() == next.scope()) {
        writeln!(output, "# {:?}\n", group[0].scope())?;
        for property in group {
            write!(output, "{}", property.name())?;
            property.aliases().iter().try_for_each(|alias| write!(output, ", {alias}"))?;
            writeln!(output, "\n    {}\n    Takes {}.", property.description(), property.expected())?;
            if let Some(default) = property.default().filter(|default| !default.is_empty()) {
                writeln!(output, "    The default is {default}.")?;
            }
            writeln!(output)?;
        }
    }
    Ok(())
}
