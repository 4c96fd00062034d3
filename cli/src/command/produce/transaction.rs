//! The start and end of the one transaction that `pollka produce` makes of its whole input.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use pollka::{Config, Error, ErrorKind, Producer};

use crate::command::args::Client;
use crate::command::console::Console;
use crate::command::startup::patiently;
use crate::{properties, signals};

const UNSEEN: &str = "read_committed readers see none of the input";

#[derive(Clone, Copy)]
pub struct Transaction {
    /// After this long the coordinator aborts it.
    timeout: Duration,
}

impl Transaction {
    /// `None` without a `transactional.id`.
    pub fn configured(config: &Config) -> Result<Option<Self>> {
        if properties::value(config, "transactional.id").is_empty() {
            return Ok(None);
        }
        let timeout_ms = properties::value(config, "transaction.timeout.ms").parse()?;
        Ok(Some(Self { timeout: Duration::from_millis(timeout_ms) }))
    }

    /// Commits if all of the input was `sent`, as `records` records, and no signal has come. Otherwise aborts.
    pub fn end(self, mut producer: Producer, client: &Client, sent: Result<()>, records: u64) -> Result<()> {
        let console = Console::new(client);
        let cause = match sent {
            Err(error) => error,
            Ok(()) if signals::has_come() => {
                console.note(format_args!("stopped by a signal: {}", abort(&mut producer, client)));
                return Ok(());
            }
            Ok(()) => match self.commit(&mut producer, client) {
                Ok(()) => {
                    let summary =
                        format!("{records} record{} committed", if records == 1 { "" } else { "s" });
                    if signals::has_come() {
                        console.note(format_args!("the signal came after the end of the input: {summary}"));
                    } else {
                        console.detail(summary);
                    }
                    return Ok(());
                }
                Err(error) if error.is_abortable() => anyhow::Error::from(error).context("cannot commit"),
                // Even after a refusal, an earlier EndTxn whose answer was lost may have got through.
                Err(error) => bail!(
                    "cannot commit: {error}\nno commit was confirmed: read_committed readers see all of the \
                     input or none"
                ),
            },
        };
        bail!("{cause:#}\n{}", abort(&mut producer, client))
    }

    /// An outage is waited out for as long as the transaction can last, or for `-m` after a signal.
    fn commit(self, producer: &mut Producer, client: &Client) -> Result<(), Error> {
        let start = Instant::now();
        loop {
            let is_last_try = signals::has_come() || start.elapsed() >= self.timeout;
            match producer.commit_transaction(client.timeout_ms, |_| {}) {
                Err(error) if is_unanswered(&error) && !is_last_try => Console::new(client).warn(error),
                committed => return committed,
            }
        }
    }
}

/// Fences any earlier producer with the same id, and aborts what that left open.
pub fn begin(producer: &mut Producer, client: &Client) -> Result<()> {
    patiently(client, producer, Producer::init_transactions).context("cannot start the transaction")?;
    Ok(producer.begin_transaction()?)
}

fn is_unanswered(error: &Error) -> bool {
    error.timed_out() || error.kind() == ErrorKind::Interrupted
}

/// Returns what to tell the user. A transaction that was never asked to commit ends aborted either way.
fn abort(producer: &mut Producer, client: &Client) -> String {
    match producer.abort_transaction(client.timeout_ms, |_| {}) {
        Ok(()) => format!("the transaction is aborted, and {UNSEEN}"),
        Err(error) if is_unanswered(&error) => format!(
            "the transaction is not committed, and {UNSEEN}; it may hold them up for transaction.timeout.ms, \
             since the abort failed: {error}"
        ),
        Err(_) => format!("the transaction is not committed, and {UNSEEN}"),
    }
}
