//! The file of `-F`. It holds passwords and keys, and a slip can put one anywhere, so errors never quote it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use pollka::Config;

/// Stops `-F` from swallowing a data file that was named by mistake.
const MAX_BYTES: u64 = 1 << 20;

pub fn apply(path: &Path, config: &mut Config) -> Result<()> {
    let (name, mut bytes) = (path.display(), Vec::new());
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {name}"))?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "{name} is too large to be a file of properties");
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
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
