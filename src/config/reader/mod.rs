//! The one reader of settings as text, in librdkafka's dialect or Java's.
//!
//! `syntax` cuts a file into names and values, `translate` turns each into pollka's own properties with the
//! help of `foreign` and `jaas`, and `unused` drops what the chosen protocol and login would ignore.

mod foreign;
mod hints;
mod jaas;
mod syntax;
#[cfg(test)]
mod tests;
mod translate;
mod unused;

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

pub use self::foreign::Treatment;
pub(super) use self::hints::unknown_property;
use self::translate::Problem;
use super::{Config, Property, invalid};
use crate::error::Error;

/// Stops a data file that was named by mistake from being swallowed. A file may hold a bundle of CAs.
const MAX_FILE_BYTES: usize = 1 << 20;
/// A file with more is not one of properties, and the rest would say nothing new.
const MAX_PROBLEMS: usize = 20;

/// Reads settings from files and from names and values, and tells all their problems at once.
///
/// A later setting overrides an earlier one. Nothing that it says quotes a value from a file.
///
/// ```no_run
/// let mut reader = pollka::ConfigReader::new(pollka::Config::default());
/// reader.file("client.properties").set("linger.ms", "20");
/// let (config, warning) = reader.finish()?;
/// # Ok::<(), pollka::Error>(())
/// ```
pub struct ConfigReader {
    config: Config,
    problems: Vec<Error>,
    skipped: Vec<String>,
}

impl ConfigReader {
    /// Starts from `defaults`.
    pub fn new(defaults: Config) -> Self {
        Self { config: defaults, problems: Vec::new(), skipped: Vec::new() }
    }

    /// Reads a file of properties, as kcat or a Java client would.
    #[cfg(feature = "std")]
    pub fn file(&mut self, path: impl AsRef<std::path::Path>) -> &mut Self {
        use std::io::Read;

        let (name, mut bytes) = (format!("{}", path.as_ref().display()), Vec::new());
        let read = std::fs::File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
        match read {
            Ok(_) => self.text(&name, &bytes),
            Err(error) => self.complain(format_args!("cannot read {name}: {error}")),
        }
    }

    /// Reads the content of such a file. `source` names it in messages.
    pub fn text(&mut self, source: &str, bytes: &[u8]) -> &mut Self {
        if bytes.len() > MAX_FILE_BYTES {
            return self.complain(format_args!("{source} is too large to be a file of properties"));
        }
        for (line, entry) in syntax::entries(bytes) {
            if let Err(why) = entry.map_err(String::from).and_then(|entry| self.apply_entry(&entry, line)) {
                self.complain(format_args!("{source}: line {line}: {why}"));
            }
        }
        self
    }

    /// Sets one property, as [`Config::set`] does.
    pub fn set(&mut self, name: &str, value: &str) -> &mut Self {
        match translate::apply(&mut self.config.settings, name, value) {
            Ok(skipped) => self.skipped.extend(skipped),
            Err(problem) => self.problems.push(problem.into_error(name, value)),
        }
        self
    }

    /// Returns the settings, and one warning if any were skipped.
    ///
    /// If `security.protocol` is set, what it and the login have no use for is skipped, as other clients do.
    pub fn finish(mut self) -> Result<(Config, Option<String>), Error> {
        if self.problems.len() > 1 {
            let listed =
                self.problems.iter().take(MAX_PROBLEMS).map(|error| format!("\n  {}", error.detail()));
            let rest = if self.problems.len() > MAX_PROBLEMS { "\n  and more" } else { "" };
            let (count, listed) = (self.problems.len(), String::from_iter(listed));
            return Err(invalid(format_args!("{count} problems:{listed}{rest}")));
        }
        if let Some(error) = self.problems.pop() {
            return Err(error);
        }
        self.skipped.extend(unused::settle(&mut self.config.settings).into_iter().map(String::from));
        Ok((self.config, warning(self.skipped)))
    }

    /// The names of librdkafka's and Java's that are not pollka's own, and what becomes of each.
    pub fn foreign_names() -> impl Iterator<Item = (&'static str, Treatment)> {
        foreign::all().map(|foreign| (foreign.name, foreign.treatment()))
    }

    /// The file holds passwords and keys, and a slip can put one anywhere, so the error never quotes it.
    fn apply_entry(&mut self, entry: &syntax::Entry, line: usize) -> Result<(), String> {
        let syntax::Entry { name, value, has_equals } = entry;
        let is_plain = !name.eq_ignore_ascii_case("sasl.jaas.config")
            && Property::find(name).is_none_or(|property| !property.is_secret());
        if let Some(other) = hints::swallowed(value).filter(|_| is_plain) {
            return Err(format!("{other} needs a line of its own, with no backslash ending the line before"));
        }
        let settings = &mut self.config.settings;
        match translate::apply(settings, name, value) {
            Ok(skipped) => self.skipped.extend(skipped),
            // A template's `group.id=` means that there is none.
            Err(Problem::Invalid { property, .. }) if value.is_empty() && property.is_text => {
                (property.clear)(settings);
            }
            Err(Problem::Unknown) if !has_equals && hints::nearest(name).is_none() => {
                return Err(syntax::EXPECTED_PAIR.into());
            }
            Err(Problem::Unknown) if jaas::is_option(name) && value.starts_with(['"', '\'']) => {
                return Err(
                    "this is part of sasl.jaas.config: end the line before it with a backslash".into()
                );
            }
            // Java's files also hold the application's own settings, and its client passes over them.
            Err(Problem::Unknown) if hints::is_unrelated(name) && !value.starts_with('=') => {
                self.skipped.push(if hints::is_safe_to_show(name) {
                    name.clone()
                } else {
                    format!("line {line}")
                });
            }
            Err(problem) => return Err(problem.without_quoting(name, value)),
        }
        Ok(())
    }

    fn complain(&mut self, why: impl fmt::Display) -> &mut Self {
        self.problems.push(invalid(why));
        self
    }
}

impl fmt::Debug for ConfigReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ConfigReader").field("config", &self.config).finish_non_exhaustive()
    }
}

fn warning(mut skipped: Vec<String>) -> Option<String> {
    skipped.sort();
    skipped.dedup();
    (!skipped.is_empty()).then(|| format!("these settings have no effect here: {}", skipped.join(", ")))
}

impl Config {
    /// Reads a file of properties that was written for kcat, librdkafka or a Java client.
    ///
    /// The error lists every problem. What is skipped is logged in one warning. See [`ConfigReader`] for more.
    #[cfg(feature = "std")]
    pub fn from_file(path: impl AsRef<std::path::Path>) -> Result<Self, Error> {
        let mut reader = ConfigReader::new(Self::default());
        reader.file(path);
        let (config, warning) = reader.finish()?;
        warning.iter().for_each(|warning| log::warn!("{warning}"));
        Ok(config)
    }

    /// Sets a property from text, by pollka's, librdkafka's or Java's name. Letter case in names and keywords,
    /// and space around them, is ignored. One that only tunes something that pollka lacks is logged and skipped.
    pub fn set(&mut self, name: &str, value: &str) -> Result<&mut Self, Error> {
        let skipped = translate::apply(&mut self.settings, name, value);
        let skipped = skipped.map_err(|problem| problem.into_error(name, value))?;
        warning(skipped).iter().for_each(|warning| log::warn!("{warning}"));
        Ok(self)
    }
}
