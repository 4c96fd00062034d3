//! A member's last commit, and its way out of the group.

use std::time::Instant;

use anyhow::{Context, Result};
use pollka::Consumer;

use crate::command::args;
use crate::command::console::Console;
use crate::command::startup::patiently;

/// Fails if the commits that were requested are not stored. Leaving is only a courtesy to the other members.
pub fn leave(mut consumer: Consumer, client: &args::Client) -> Result<()> {
    // Records that are fetched now would only stand in the way of the coordinator's answers.
    let assigned: Vec<_> = consumer.assignment().map(|(topic, index)| (topic.to_owned(), index)).collect();
    for (topic, index) in assigned {
        consumer.pause(&topic, index)?;
    }
    let start = Instant::now();
    let committed = patiently(client, &mut consumer, Consumer::wait_for_commits);
    let wait_ms = match &committed {
        // A coordinator that has not answered the commit would not answer now either.
        Err(error) if error.timed_out() => 0,
        _ if client.has_own_timeout() => client.timeout_ms,
        // The commit has shown how slow the link is.
        _ => client.timeout_ms.saturating_add(2 * start.elapsed().as_millis() as u32),
    };
    let left = consumer.close(wait_ms);
    committed.context("cannot commit, so the last records may be read again")?;
    if let Err(error) = left {
        Console::new(client)
            .warn(format_args!("the group may count this member until its session ends: {error}"));
    }
    Ok(())
}
