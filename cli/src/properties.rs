//! The library's properties, as every program takes them from `-F`, `-X` and its flag for brokers.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use pollka::Config;

use crate::input::BYTE_ORDER_MARK;

/// Stops `-F` from swallowing a data file that was named by mistake.
const MAX_BYTES: u64 = 1 << 20;

/// Each source overrides those before it.
pub fn apply(
    mut config: Config,
    file: Option<&Path>,
    pairs: &[(String, String)],
    brokers: Option<&str>,
) -> Result<Config> {
    if let Some(path) = file {
        apply_file(path, &mut config)?;
    }
    for (name, value) in pairs {
        config.set(name, value)?;
    }
    if let Some(brokers) = brokers {
        config.set("bootstrap.servers", brokers)?;
    }
    Ok(config)
}

/// A property's value, which is empty if it has none.
pub fn value(config: &Config, name: &str) -> String {
    config.get(name).expect("the programs ask only for properties that exist").unwrap_or_default()
}

/// The file holds passwords and keys, and a slip can put one anywhere, so errors never quote it.
fn apply_file(path: &Path, config: &mut Config) -> Result<()> {
    let (name, mut bytes) = (path.display(), Vec::new());
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {name}"))?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "{name} is too large to be a file of properties");
    let text = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes);
    for (number, line) in (1..).zip(text.split(|&byte| byte == b'\n')) {
        apply_line(line.trim_ascii(), config).with_context(|| format!("{name}: line {number}"))?;
    }
    Ok(())
}

fn apply_line(line: &[u8], config: &mut Config) -> Result<()> {
    // Checked first, or a file with such line ends would pass for one long comment.
    ensure!(!line.contains(&b'\r') || line.contains(&0), "lines must end in LF or CRLF");
    if line.is_empty() || line.starts_with(b"#") {
        return Ok(());
    }
    let line = str::from_utf8(line).ok().filter(|line| !line.contains('\0'));
    let (name, value) = line
        .context("the text is not UTF-8: save the file as UTF-8")?
        .split_once('=')
        .context("expected NAME=VALUE")?;
    let value = value.trim_ascii();
    let Err(error) = config.set(name, value) else { return Ok(()) };
    let advice = if value.starts_with(['"', '\'']) { "; quotes count as part of a value" } else { "" };
    bail!("{}{advice}", without_quotes(name.trim(), &error))
}

fn without_quotes(name: &str, error: &pollka::Error) -> Error {
    let known = Config::properties().iter().find(|property| {
        property.aliases().iter().chain([&property.name()]).any(|known| known.eq_ignore_ascii_case(name))
    });
    match (known, error.to_string().rsplit_once("; the nearest is ")) {
        (Some(property), _) => anyhow!("{name} must be {}", property.expected()),
        (None, Some((_, nearest))) => anyhow!("unknown property; the nearest is {nearest}"),
        (None, None) => anyhow!("unknown property"),
    }
}
