//! Leaves a row's topics and files ready, and prints pollka's commands, for running under a profiler.

use std::ffi::OsStr;
use std::process::Command;

use crate::clients::Client;
use crate::job::{Job, new_topic};
use crate::measure::Result;
use crate::row::{Link, Mode, Row};

pub fn row(row: &Row) -> Result<()> {
    let clients: Vec<Client> =
        row.clients.iter().copied().filter(|&client| !client.is_peer() && client != Client::Floor).collect();
    let mut row = row.clone();
    if row.link == Link::Delayed {
        println!("# The delayed link ends with this program, so these commands go straight to the broker.");
        row.link = Link::Plain;
    }
    for &(mode, records) in &row.modes {
        // Each mode has a topic of its own, so that producing leaves the consumer's log as it is.
        let topic = Box::leak(Box::new(new_topic(&row)));
        let job = Job { row: &row, client: row.writer, mode, records, topic };
        if mode == Mode::Consume {
            job.fill_topic()?;
        }
        for &client in &clients {
            println!("# {}: {}, {}", row.name, mode.name(), client.name());
            if row.has_group || row.has_share_group || mode == Mode::Latency {
                println!("# This works once, as it moves the group or the end of the log.");
            }
            Job { client, ..job }.commands()?.iter().for_each(|command| println!("{}", line(command)));
        }
    }
    Ok(())
}

fn line(command: &Command) -> String {
    let variables =
        command.get_envs().filter_map(|(name, value)| Some(format!("{}={}", name.display(), quoted(value?))));
    let words = [command.get_program()].into_iter().chain(command.get_args()).map(quoted);
    variables.chain(words).collect::<Vec<_>>().join(" ")
}

fn quoted(word: &OsStr) -> String {
    let word = word.to_string_lossy();
    if word.chars().all(|letter| letter.is_ascii_alphanumeric() || "/.,:=_-".contains(letter)) {
        return word.into_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}
