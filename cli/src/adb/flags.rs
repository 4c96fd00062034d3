//! Go's style of flags, and the flags that both programs have. The doc comments here are their help.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, Args, Parser};
use jiff::SignedDuration;
use pollka::Config;

use super::columns;
use super::greenplum::error_pipe;
use super::log::{self, Log};
use crate::properties;

#[derive(Args)]
pub struct Common {
    /// The topic (required)
    #[arg(long, value_name = "TOPIC", display_order = 0)]
    kafka_topic: Option<String>,

    /// Brokers to start from, as host:port separated by commas
    #[arg(long, value_name = "BROKERS", display_order = 1)]
    kafka_brokers: Option<String>,

    /// How long the cluster may fail to answer; a bare number is seconds
    #[arg(long = "broker-timeout", value_name = "TIME", default_value = "30", value_parser = seconds)]
    pub broker_timeout_ms: u32,

    /// Read client properties, such as those of TLS and SASL, from a file for kcat or Java
    #[arg(short = 'F', value_name = "FILE")]
    property_file: Option<PathBuf>,

    /// Set a client property, overriding the file
    #[arg(short = 'X', value_name = "NAME=VALUE")]
    properties: Vec<String>,

    /// Log connections and progress to standard error
    #[arg(long)]
    pub verbose: bool,

    #[command(flatten)]
    pub columns: columns::Flags,
}

impl Common {
    /// clap would name a missing flag only in its second line.
    pub fn topic(&self) -> Result<&str> {
        self.kafka_topic.as_deref().context("-kafka-topic is required")
    }

    /// Lays the user's properties over the program's.
    pub fn config(&self, defaults: Config, log: &mut Log) -> Result<Config> {
        let brokers = self.kafka_brokers.as_deref();
        ensure!(brokers.is_none_or(|brokers| !brokers.trim().is_empty()), "-kafka-brokers is empty");
        let mut pairs = Vec::new();
        for property in &self.properties {
            // clap's error would quote it, and it may be a password.
            let (name, value) = property.split_once('=').context("-X takes NAME=VALUE")?;
            pairs.push((name.into(), value.trim_ascii().into()));
        }
        let (config, warning) = properties::apply(defaults, self.property_file.as_deref(), &pairs, brokers)?;
        warning.into_iter().for_each(|warning| log.note(warning));
        Ok(config)
    }
}

/// Parses the command line, taking `-name` for `--name` and `-switch=false` as Go does.
pub fn parse<T: Parser>() -> T {
    let command = T::command().args_override_self(true).mut_args(|arg| match arg.get_action() {
        ArgAction::SetTrue => switch(arg),
        _ if arg.is_require_equals_set() => arg,
        _ => arg.allow_hyphen_values(true),
    });
    let takes_value = |word: &str| {
        let name = word.trim_start_matches('-');
        let is_named = |arg: &&Arg| {
            arg.get_long() == Some(name) || arg.get_short().is_some_and(|short| name.parse() == Ok(short))
        };
        command.get_arguments().find(is_named).is_some_and(|arg| !arg.is_require_equals_set())
    };
    let mut is_value = true;
    let words: Vec<OsString> = env::args_os()
        .map(|word| {
            let flag = word.to_str().filter(|_| !is_value).unwrap_or_default();
            is_value = flag.starts_with('-') && takes_value(flag);
            match flag.as_bytes() {
                [b'-', b'a'..=b'z', _, ..] => format!("-{flag}").into(),
                _ => word,
            }
        })
        .collect();
    let parsed = command.try_get_matches_from(words).and_then(|matches| T::from_arg_matches(&matches));
    parsed.unwrap_or_else(|error| {
        log::tell_greenplum(error_pipe::open(), &error.to_string());
        error.exit()
    })
}

fn switch(arg: Arg) -> Arg {
    arg.action(ArgAction::Set)
        .num_args(0..=1)
        .require_equals(true)
        .value_name("BOOL")
        .value_parser(BoolishValueParser::new())
        .default_value("false")
        .default_missing_value("true")
        .hide_default_value(true)
        .hide_possible_values(true)
}

pub fn seconds(text: &str) -> Result<u32> {
    time_ms(text, Duration::from_secs)
}

pub fn milliseconds(text: &str) -> Result<u32> {
    time_ms(text, Duration::from_millis)
}

fn time_ms(text: &str, bare: fn(u64) -> Duration) -> Result<u32> {
    let with_unit = || text.parse::<SignedDuration>().ok()?.try_into().ok();
    let time = text
        .parse()
        .map(bare)
        .ok()
        .or_else(with_unit)
        .context("expected a whole number, or a time such as 500ms or 5s")?;
    ensure!(time <= Duration::from_hours(24), "the limit is 24 hours");
    Ok(time.as_millis() as u32)
}
