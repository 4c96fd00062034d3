//! Where a statement starts, which depends on how the load before it ended.

use std::collections::BTreeMap;

use anyhow::Result;

use super::ledger::Ledger;
use super::mark::{Load, Mark, State};
use crate::adb::greenplum::{COORDINATOR, Outcome, Segment};

/// Why a statement cannot start yet.
pub enum Obstacle {
    /// The load is still reading, or its transaction is open.
    Open(Load),
    /// Its transaction has ended, and only a watcher can say how.
    Unknown(Load),
}

pub struct Starts<'a> {
    ledger: &'a Ledger,
    /// The marks of the loads that the ledger has yet to settle, as they will be.
    settled: BTreeMap<i32, Mark>,
    /// The transaction of the statement that is starting.
    transaction: Option<String>,
}

impl<'a> Starts<'a> {
    /// With `is_overdue`, a `SELECT` that has not finished is taken for dead. It fails if it was not.
    pub fn find(
        ledger: &'a Ledger,
        segment: &mut Segment<'_>,
        is_overdue: bool,
    ) -> Result<Result<Self, Obstacle>> {
        let mut settled = BTreeMap::new();
        for load in ledger.unsettled_loads() {
            let is_committed = match outcome(ledger, segment, load, is_overdue)? {
                Outcome::Committed => true,
                Outcome::RolledBack => false,
                Outcome::Open => return Ok(Err(Obstacle::Open(load.clone()))),
                Outcome::Forgotten => return Ok(Err(Obstacle::Unknown(load.clone()))),
            };
            settled.extend(
                ledger.settled(load, is_committed).into_iter().map(|mark| (mark.range.partition, mark)),
            );
        }
        let starts = Self { ledger, settled, transaction: segment.process.transaction.clone() };
        if let Some(load) = ledger.last_load() {
            let mut marks = ledger.marks_of(load).filter_map(|mark| starts.mark(mark.range.partition));
            if marks.any(|mark| mark.state == State::Committed && mark.range.start != mark.range.end) {
                ledger.check_whole(load)?;
            }
        }
        Ok(Ok(starts))
    }

    fn mark(&self, partition: i32) -> Option<&Mark> {
        self.settled.get(&partition).or(self.ledger.mark(partition))
    }

    pub fn start(&self, partition: i32) -> Option<i64> {
        self.settled.get(&partition).map(Mark::offset).or(self.ledger.offset(partition))
    }

    /// The mark that an earlier statement of the same transaction left, whose rows stand or fall with these.
    pub fn earlier_statement(&self, partition: i32) -> Option<&Mark> {
        let is_ours = |mark: &&Mark| self.transaction.is_some() && mark.load.transaction == self.transaction;
        self.settled.get(&partition).filter(is_ours)
    }
}

/// The load's outcome, as far as it matters to the statement that is starting.
fn outcome(ledger: &Ledger, segment: &mut Segment<'_>, load: &Load, is_overdue: bool) -> Result<Outcome> {
    let process = segment.process;
    let Some(transaction) = &load.transaction else {
        let is_over = ledger.is_complete(load)
            || ledger.marks_of(load).any(|mark| mark.state == State::Abandoned)
            || load.session == process.session
            || is_overdue
            || segment.session_start(load.session)?.is_none();
        return Ok(if is_over { Outcome::Committed } else { Outcome::Open });
    };
    if process.transaction.as_ref() == Some(transaction) {
        return Ok(Outcome::Committed);
    }
    if !ledger.depends_on_outcome(load) {
        let is_reading =
            ledger.marks_of(load).any(|mark| mark.state == State::Planned) && segment.is_open(transaction)?;
        return Ok(if is_reading { Outcome::Open } else { Outcome::Committed });
    }
    let needs_watchers =
        ledger.marks_of(load).any(|mark| mark.needs_watchers) && process.segment != COORDINATOR;
    Ok(match segment.outcome(transaction)? {
        Outcome::RolledBack if needs_watchers => Outcome::Forgotten,
        outcome => outcome,
    })
}
