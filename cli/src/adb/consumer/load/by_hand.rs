//! What a person or a program outside Greenplum does with the marks of a load.

use std::io::Write;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use pollka::Admin;

use super::ledger::{self, Ledger};
use super::mark::{Load, State};
use crate::adb::consumer::Source;
use crate::output;

/// A watcher that is alive reports within this time of its transaction's end.
const WATCHER_TIME: Duration = Duration::from_secs(8);
const RECHECK: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Verdict {
    Committed,
    RolledBack,
}

/// Gives the watcher of a load that has just ended the time to move the group's offsets.
pub fn await_watcher(source: &Source<'_>, admin: &mut Admin) -> Result<()> {
    let due = Instant::now() + WATCHER_TIME;
    while Instant::now() < due && undecided_load(&Ledger::read(source, admin)?).is_some() {
        thread::sleep(RECHECK);
    }
    Ok(())
}

fn undecided_load(ledger: &Ledger) -> Option<&Load> {
    ledger.unsettled_loads().into_iter().find(|load| ledger.depends_on_outcome(load))
}

/// `-settle`.
pub fn settle(source: &Source<'_>, verdict: Verdict) -> Result<()> {
    let admin = &mut Admin::new(source.config.clone())?;
    let ledger = Ledger::read(source, admin)?;
    let load = last_load(source, &ledger)?;
    // A settled mark no longer says whether its statement was complete, and one that rolled back may not be.
    let is_rolled_back = ledger.marks_of(load).all(|mark| mark.state == State::RolledBack);
    if is_rolled_back && verdict == Verdict::Committed {
        bail!("{load} is recorded as rolled back: set other offsets with `pollka group reset`");
    }
    let marks = ledger.settled(load, verdict == Verdict::Committed);
    ledger::write(source, admin, &marks)?;
    output::print(|output| {
        let outcome = if verdict == Verdict::Committed { "committed" } else { "rolled back" };
        writeln!(output, "{load} counts as {outcome} in group {}, topic {}", source.group, source.topic)?;
        marks
            .iter()
            .try_for_each(|mark| writeln!(output, "partition {}: at {}", mark.range.partition, mark.offset()))
    })
}

/// `-rewind`. The offsets of a load that did not commit have never moved, so it only checks.
pub fn rewind(source: &Source<'_>, admin: &mut Admin) -> Result<()> {
    await_watcher(source, admin)?;
    let ledger = Ledger::read(source, admin)?;
    let load = last_load(source, &ledger)?;
    let advice = "to read its rows again all the same, use -settle rolled-back";
    if undecided_load(&ledger).is_some() {
        bail!("{load} is not known to have ended, and the next query finds out by itself: {advice}");
    }
    if ledger.marks_of(load).any(|mark| mark.offset() != mark.begin) {
        bail!("the last query of topic {}, {load}, committed: {advice}", source.topic);
    }
    output::print(|output| {
        writeln!(
            output,
            "group {} is where {load} started on topic {}: nothing to rewind",
            source.group, source.topic
        )
    })
}

fn last_load<'a>(source: &Source<'_>, ledger: &'a Ledger) -> Result<&'a Load> {
    ledger
        .last_load()
        .with_context(|| format!("group {} has no query of topic {}", source.group, source.topic))
}
