//! Reading so that rows count as read only if their transaction commits.
//!
//! One process of a statement takes the `lock`, learns how the load before it ended, and stores a `plan`:
//! a `mark` on each partition, with the range to read. Each process reads its share, and marks it as taken.
//! The group's offsets move only when the transaction has committed, which a `watcher` stays to find out.
//! If it does not live to tell, the next query asks the segment.

mod by_hand;
mod ledger;
mod lock;
mod mark;
mod plan;
mod starts;
pub mod watcher;

use anyhow::{Context, Result, anyhow, bail, ensure};
use pollka::Admin;

pub use self::by_hand::{Verdict, await_watcher, rewind, settle};
use self::ledger::Ledger;
use self::lock::Lock;
use self::mark::{Load, Mark, Owner, State};
use self::plan::Planner;
use super::ranges::{Range, Reader};
use super::rows::Rows;
use super::{Source, cannot_follow, catch_signals, check_signals};
use crate::adb::greenplum::{COORDINATOR, Location, Process, Segment, Statement, Table};
use crate::adb::log::Log;
use crate::{output, signals};

/// This process's part in a statement.
pub struct Scan<'a> {
    source: &'a Source<'a>,
    process: &'a Process,
    owner: Owner,
    /// How many processes share the partitions. `None` if every segment has those that its number gives it.
    sharers: Option<u32>,
    /// A `SELECT` with a `LIMIT`, which consumes nothing.
    is_peek: bool,
}

pub fn run<'a>(
    source: &'a Source<'a>,
    mut segment: Segment<'a>,
    table: Option<&Table>,
    statement: Statement,
    rows: Rows<'a>,
    log: &'a mut Log,
) -> Result<()> {
    ensure!(
        !(statement.is_limited && statement.is_writing),
        "LIMIT would drop rows that count as read: put -max-rows in the table's command, or load every row"
    );
    let scan = Scan::new(source, &mut segment, table, statement).map_err(cannot_follow)?;
    let mut admin = Admin::new(source.config.clone())?;
    let mut reader = Reader::new(source, rows, log)?;
    catch_signals()?;

    let mut share = Vec::new();
    let read = scan.read(&mut segment, &mut admin, &mut reader, &mut share);
    let Err(error) = read.and_then(|()| reader.release()) else { return Ok(()) };
    if let Err(error) = scan.abandon(&mut admin, &share) {
        reader.log.detail(format_args!("cannot mark the query as failed: {error:#}"));
    }
    // The first failure is the one to report.
    _ = reader.release();
    match (output::is_closed(&error), statement.is_writing) {
        _ if signals::has_come() => Ok(()),
        (true, false) => {
            reader.log.detail("the query has stopped reading, and consumes nothing");
            Ok(())
        }
        (true, true) => {
            bail!("the query stopped reading before the last row, as LIMIT does: use -max-rows instead")
        }
        (false, _) => Err(anyhow!("{error:#}\nThe next query returns the rows of this one.")),
    }
}

impl<'a> Scan<'a> {
    fn new(
        source: &'a Source<'a>,
        segment: &mut Segment<'a>,
        table: Option<&Table>,
        statement: Statement,
    ) -> Result<Self> {
        let process = segment.process;
        let session_start =
            segment.session_start(process.session)?.context("the segment does not show its session")?;
        if let Some(transaction) = &process.transaction {
            ensure!(segment.is_open(transaction)?, "the segment does not show transaction {transaction}");
        }
        let sharers = match table.map(|table| (table.runs_everywhere(), table.location)) {
            Some((true, _)) => None,
            Some((_, Location::Count(count))) => Some(count.max(1)),
            _ => Some(process.segment_count),
        };
        let owner = Owner { segment: process.segment, session_start };
        Ok(Self { source, process, owner, sharers, is_peek: statement.is_limited })
    }

    /// `share` gains the marks of the partitions that this process takes on.
    fn read(
        &self,
        segment: &mut Segment<'_>,
        admin: &mut Admin,
        reader: &mut Reader<'_>,
        share: &mut Vec<Mark>,
    ) -> Result<()> {
        let mut planner = Planner::new(self);
        loop {
            let Some(next) = planner.next_share(segment, admin, reader)? else { return reader.finish() };
            let mut ranges: Vec<Range> = next.marks.iter().map(|mark| mark.range).collect();
            let first_new = share.len();
            share.extend(next.marks);
            // Before the first row if the statement has taken its locks by now, and otherwise after the last.
            self.needs_watchers(segment)?;
            reader.read(&mut ranges)?;
            share[first_new..].iter_mut().zip(ranges).for_each(|(mark, range)| mark.set_range(range));
            if next.is_last {
                reader.finish()?;
                return self.hand_over(segment, admin, &next.load, share);
            }
        }
    }

    /// Whether the commit may be recorded on some segments only, so that each must watch for it.
    fn needs_watchers(&self, segment: &mut Segment<'_>) -> Result<bool> {
        if self.process.transaction.is_none() || self.is_peek || self.process.segment_count == 1 {
            return Ok(false);
        }
        // The transaction may not have reached the segments yet, and they would take it for ended.
        if self.process.segment == COORDINATOR {
            return Ok(true);
        }
        let is_unlogged = segment.may_commit_unlogged()?;
        if is_unlogged && self.sharers.is_some() {
            return Err(cannot_follow(anyhow!(
                "it writes to a temporary or unlogged table: that needs ON ALL with a command of this program alone, \
                 or the table created or truncated in the same transaction"
            )));
        }
        Ok(is_unlogged)
    }

    /// Records that the database has taken this process's share, and leaves a watcher if the load needs one.
    fn hand_over(
        &self,
        segment: &mut Segment<'_>,
        admin: &mut Admin,
        load: &Load,
        share: &[Mark],
    ) -> Result<()> {
        if self.is_peek {
            return Ok(());
        }
        let needs_watchers = self.needs_watchers(segment)?;
        let taken = |mark: &Mark| Mark {
            state: State::Taken,
            owner: Some(self.owner),
            needs_watchers,
            ..mark.clone()
        };
        let ledger = ledger::despite_members(self.source, || {
            // Without fixed shares, another process may write these marks too.
            let needs_lock = self.sharers.is_some() && !share.is_empty();
            let _lock =
                if needs_lock { Lock::wait(self.source, admin, self.process, |_| Ok(true))? } else { None };
            let ledger = Ledger::read(self.source, admin)?;
            let mut marks = Vec::new();
            for mark in share {
                match ledger.mark(mark.range.partition).filter(|stored| stored.load == *load) {
                    Some(stored) if stored.state == State::Planned => marks.push(taken(mark)),
                    // Another scan of this statement has been here.
                    Some(_) => {}
                    None => {
                        bail!("another query or program has taken partition {} over", mark.range.partition)
                    }
                }
            }
            check_signals()?;
            if marks.is_empty() {
                return Ok(ledger);
            }
            ledger::write(self.source, admin, &marks)?;
            Ledger::read(self.source, admin)
        })?;
        // Each process reads after its own write, so the last of them sees that the load is complete.
        let is_last = !share.is_empty() && ledger.is_complete(load);
        let has_rows = ledger.marks_of(load).any(|mark| mark.begin != mark.range.end);
        if (has_rows && (is_last || needs_watchers)) || (is_last && watcher::is_renewal_due(&ledger)) {
            watcher::start(self.process)?;
        }
        Ok(())
    }

    /// Says that the statement has failed, where the end of a transaction would not.
    fn abandon(&self, admin: &mut Admin, share: &[Mark]) -> Result<()> {
        if share.is_empty() || self.is_peek {
            return Ok(());
        }
        let source = &Source { broker_timeout_ms: super::PARTING_MS, ..self.source.clone() };
        let ledger = Ledger::read(source, admin)?;
        // Every needless write of a process that outlives its query could land on the next one's marks.
        let is_misleading = |stored: &Mark| match stored.state {
            State::Planned => self.process.transaction.is_none(),
            state => matches!(state, State::Taken | State::Committed),
        };
        let stored = share
            .iter()
            .filter_map(|mark| ledger.mark(mark.range.partition).filter(|stored| stored.load == mark.load));
        let marks: Vec<Mark> = stored.filter(|stored| is_misleading(stored)).map(Mark::abandoned).collect();
        ledger::write(source, admin, &marks)
    }
}
