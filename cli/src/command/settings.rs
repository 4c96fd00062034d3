//! The library's properties, as `-F`, `-X` and `-b` set them and `-X list` shows them.

use std::io::{self, Write};
use std::sync::Once;

use anyhow::{Result, ensure};
use pollka::{Admin, Config};

use crate::command::args::Client;
use crate::command::console::Console;
use crate::output::Output;
use crate::properties;

pub fn offline_config(client: &Client) -> Result<Config> {
    let Client { property_file, properties: pairs, brokers, .. } = client;
    let (config, warning) =
        properties::apply(Config::default(), property_file.as_deref(), pairs, brokers.as_deref())?;
    // Some commands read their settings for each client that they make.
    static WARNED: Once = Once::new();
    WARNED.call_once(|| warning.into_iter().for_each(|warning| Console::new(client).warn(warning)));
    Ok(config)
}

/// The properties of a command that needs brokers.
pub fn config(client: &Client) -> Result<Config> {
    let config = offline_config(client)?;
    // The library would wait for brokers to be added.
    let brokers = properties::value(&config, "bootstrap.servers");
    ensure!(brokers.split(',').any(|broker| !broker.trim().is_empty()), "no brokers: give -b HOST:PORT");
    Ok(config)
}

pub fn has_share_protocol(config: &Config) -> bool {
    properties::value(config, "group.protocol") == "share"
}

pub fn admin(client: &Client) -> Result<Admin> {
    let mut admin = Admin::new(config(client)?)?;
    admin.set_patient(!client.has_own_timeout());
    Ok(admin)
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
