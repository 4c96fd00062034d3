//! Finding this process's share of its statement's plan, and making the plan if no other process has.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use pollka::Admin;

use super::Scan;
use super::ledger::{self, Ledger};
use super::lock::{self, Attempt, Lock};
use super::mark::{Load, Mark, State};
use super::starts::{Obstacle, Starts};
use crate::adb::consumer::ends::{self, Ends};
use crate::adb::consumer::ranges::{self, Reader};
use crate::adb::greenplum::Segment;

const FIRST_RECHECK: Duration = Duration::from_millis(4);
const MAX_RECHECK: Duration = Duration::from_millis(250);
/// Where every segment reads, the first plans. The others step in after this long, and some round trips.
const HEAD_START: Duration = Duration::from_secs(2);
const HEAD_START_ROUND_TRIPS: u32 = 40;

pub struct Share {
    pub load: Load,
    pub marks: Vec<Mark>,
    /// Whether every partition has an owner, so that no more can fall to this process.
    pub is_last: bool,
}

pub struct Planner<'a> {
    scan: &'a Scan<'a>,
    /// The partitions that earlier calls have given out.
    given: Vec<i32>,
    started_at: Instant,
    /// Since when another load or process has been in the way.
    held_since: Option<Instant>,
    is_lock_forbidden: bool,
    /// The number of the last load at the previous look at the ledger.
    last_seen: Option<u64>,
}

/// The end of one look at the ledger.
enum Step {
    Done(Share),
    /// The statement has no use for this process.
    Surplus,
    /// The marks have changed, and are worth another look at once.
    Again,
    Wait,
}

impl<'a> Planner<'a> {
    pub fn new(scan: &'a Scan<'a>) -> Self {
        Self {
            scan,
            given: Vec::new(),
            started_at: Instant::now(),
            held_since: None,
            is_lock_forbidden: false,
            last_seen: None,
        }
    }

    /// `None` if the statement has ended without this process, which has no partition.
    pub fn next_share(
        &mut self,
        segment: &mut Segment<'_>,
        admin: &mut Admin,
        reader: &mut Reader<'_>,
    ) -> Result<Option<Share>> {
        // A misspelt topic fails here, before it can leave anything in the cluster.
        reader.consumer.partition_count(self.scan.source.topic, self.scan.source.broker_timeout_ms)?;
        let mut recheck = FIRST_RECHECK;
        self.held_since = None;
        loop {
            match ledger::despite_members(self.scan.source, || self.step(segment, admin, reader))? {
                Step::Done(share) => {
                    self.given.extend(share.marks.iter().map(|mark| mark.range.partition));
                    self.given.sort_unstable();
                    return Ok(Some(share));
                }
                Step::Surplus => return Ok(None),
                Step::Again => {}
                Step::Wait => {
                    ends::rest(&reader.pipe, &mut reader.consumer, recheck)?;
                    recheck = MAX_RECHECK.min(recheck * 5 / 4);
                }
            }
        }
    }

    fn step(
        &mut self,
        segment: &mut Segment<'_>,
        admin: &mut Admin,
        reader: &mut Reader<'_>,
    ) -> Result<Step> {
        let Scan { source, process, sharers, .. } = *self.scan;
        let asked_at = Instant::now();
        let ledger = Ledger::read(source, admin)?;
        if let Some(load) = self.own_load(&ledger) {
            return self.join(admin, &ledger, load);
        }
        ensure!(self.given.is_empty(), "another query or program has taken topic {} over", source.topic);
        if self.last_seen.is_none() {
            reader.log.detail(format_args!("topic {} has no plan for this query yet", source.topic));
        }
        if self.has_missed_a_load(&ledger) && self.is_surplus(segment, reader, &ledger)? {
            return Ok(Step::Surplus);
        }
        let head_start = source.data_timeout + HEAD_START + asked_at.elapsed() * HEAD_START_ROUND_TRIPS;
        if sharers.is_none() && process.segment != 0 && self.started_at.elapsed() < head_start {
            return Ok(Step::Wait);
        }

        let is_overdue = self.held_for() >= source.busy_timeout;
        let starts = match Starts::find(&ledger, segment, is_overdue)? {
            Ok(starts) => starts,
            Err(obstacle) => return self.wait_for(&obstacle),
        };
        let due = self.started_at + source.data_timeout;
        let ends = Ends::await_data(
            source,
            &mut reader.consumer,
            &reader.pipe,
            |partition| starts.start(partition),
            due,
        )?;
        let Some(lock) = self.lock(admin)? else { return Ok(Step::Wait) };
        // What was read before the lock only told whether to take it.
        let ledger = Ledger::read(source, admin)?;
        if self.own_load(&ledger).is_some() {
            return Ok(Step::Again);
        }
        let Ok(starts) = Starts::find(&ledger, segment, is_overdue)? else { return Ok(Step::Again) };
        let mut marks = self.plan(admin, &ledger, &starts, &ends)?;
        let share = self.take_share(&mut marks)?;
        // Many partitions take several commits. The marks that show a failure must be the last to go.
        marks.sort_by_key(|mark| {
            ledger.mark(mark.range.partition).is_some_and(|old| old.state != State::Taken)
        });
        write(self.scan, admin, &lock, &marks)?;
        Ok(Step::Done(share))
    }

    /// Whether a load has come and gone since the previous look, as this statement's does if it is quick
    /// and another session is waiting.
    fn has_missed_a_load(&mut self, ledger: &Ledger) -> bool {
        let number = ledger.last_load().map_or(0, |load| load.number);
        self.last_seen.replace(number).is_some_and(|seen| number.saturating_sub(seen) > 1)
    }

    /// Whether this segment has neither a partition to read nor a commit to watch for.
    fn is_surplus(
        &self,
        segment: &mut Segment<'_>,
        reader: &mut Reader<'_>,
        ledger: &Ledger,
    ) -> Result<bool> {
        let Scan { source, process, sharers, .. } = *self.scan;
        let known = reader.consumer.partition_count(source.topic, source.broker_timeout_ms)? as i32;
        let partitions = ledger.last_load().map_or(known, |load| load.partitions.max(known));
        Ok(sharers.is_none() && process.segment >= partitions && !self.scan.needs_watchers(segment)?)
    }

    /// The plan that this statement has already made, if it has.
    fn own_load<'b>(&self, ledger: &'b Ledger) -> Option<&'b Load> {
        let Scan { process, owner, .. } = *self.scan;
        let load = ledger.last_load()?;
        let is_same = (&load.transaction, load.session, load.command)
            == (&process.transaction, process.session, process.command);
        // Sessions are numbered afresh after a restart, which only the id of a transaction shows.
        let mut owners = ledger.marks_of(load).filter_map(|mark| mark.owner);
        let is_of_another_run = load.transaction.is_none()
            && owners.any(|other| other.segment == owner.segment && other != owner);
        (is_same && !is_of_another_run).then_some(load)
    }

    /// Takes a share of a plan that is stored.
    fn join(&mut self, admin: &mut Admin, ledger: &Ledger, load: &Load) -> Result<Step> {
        let Scan { source, process, sharers, .. } = *self.scan;
        if sharers.is_some() && load.scan != process.scan {
            // The first scan may have run to its end by now.
            let _lock = Lock::wait(source, admin, process, |_| Ok(true))?;
            let ledger = Ledger::read(source, admin)?;
            ledger::write(source, admin, &ledger.marks_of(load).map(Mark::abandoned).collect::<Vec<_>>())?;
            bail!(
                "the statement scans topic {} twice: that needs ON ALL with a command of this program alone, \
                 or a copy in a temporary table",
                source.topic
            );
        }
        let mut marks: Vec<Mark> = ledger.marks_of(load).cloned().collect();
        if marks.len() < load.partitions as usize {
            ensure!(
                self.held_for() < source.broker_timeout(),
                "another query or program has taken topic {} over",
                source.topic
            );
            return Ok(self.hold());
        }
        if sharers.is_none() || marks.iter().all(|mark| mark.owner.is_some()) {
            return self.take_share(&mut marks).map(Step::Done);
        }

        let Some(lock) = self.lock(admin)? else { return Ok(Step::Wait) };
        let ledger = Ledger::read(source, admin)?;
        let mut marks: Vec<Mark> = ledger.marks_of(load).cloned().collect();
        if marks.len() < load.partitions as usize {
            return Ok(Step::Again);
        }
        let share = self.take_share(&mut marks)?;
        // The other marks are their owners' to change.
        marks.retain(|mark| ledger.mark(mark.range.partition) != Some(mark));
        write(self.scan, admin, &lock, &marks)?;
        Ok(Step::Done(share))
    }

    fn plan(
        &self,
        admin: &mut Admin,
        ledger: &Ledger,
        starts: &Starts<'_>,
        ends: &Ends,
    ) -> Result<Vec<Mark>> {
        let Scan { source, process, is_peek, .. } = *self.scan;
        let mut ranges = ends.ranges(source, admin, |partition| starts.start(partition))?;
        if let Some(max_rows) = source.max_rows {
            ranges::limit(&mut ranges, max_rows);
        }
        let load = Load {
            number: ledger.last_load().map_or(1, |last| last.number.saturating_add(1)),
            transaction: process.transaction.clone(),
            session: process.session,
            command: process.command,
            scan: process.scan,
            partitions: ranges.len() as i32,
        };
        let renewed_at = ledger.renewed_at();
        let marks = ranges.into_iter().map(|range| {
            let earlier = starts.earlier_statement(range.partition);
            Mark {
                load: load.clone(),
                state: if is_peek { State::Abandoned } else { State::Planned },
                begin: earlier.map_or(range.start, |mark| mark.begin),
                range,
                owner: None,
                needs_watchers: earlier.is_some_and(|mark| mark.needs_watchers),
                renewed_at,
            }
        });
        Ok(marks.collect())
    }

    /// Where the segments' numbers do not divide the partitions, this makes the process the owner of some.
    ///
    /// It comes back for more once it has read those, since no process knows that the others will come.
    fn take_share(&self, marks: &mut [Mark]) -> Result<Share> {
        let Scan { source, process, owner, sharers, .. } = *self.scan;
        let load =
            marks.first().ok_or_else(|| anyhow!("topic {} has no partitions", source.topic))?.load.clone();
        let Some(sharers) = sharers else {
            let own = marks.iter().filter(|mark| process.has_share_of(mark.range.partition));
            return Ok(Share { load, marks: own.cloned().collect(), is_last: true });
        };
        let share_len = marks.len().div_ceil(sharers as usize);
        marks
            .iter_mut()
            .filter(|mark| mark.owner.is_none())
            .take(share_len)
            .for_each(|mark| mark.owner = Some(owner));
        let is_new = |mark: &&Mark| {
            mark.owner == Some(owner) && self.given.binary_search(&mark.range.partition).is_err()
        };
        Ok(Share {
            load,
            marks: marks.iter().filter(is_new).cloned().collect(),
            is_last: marks.iter().all(|mark| mark.owner.is_some()),
        })
    }

    /// `None` while another process has it.
    fn lock(&mut self, admin: &mut Admin) -> Result<Option<Lock>> {
        let Scan { source, process, sharers, .. } = *self.scan;
        let attempt = if self.is_lock_forbidden { Attempt::Forbidden } else { Lock::attempt(source, admin)? };
        self.is_lock_forbidden = matches!(attempt, Attempt::Forbidden);
        match attempt {
            Attempt::Taken(lock) => return Ok(Some(lock)),
            Attempt::Forbidden if sharers.is_some() => bail!(
                "not allowed to use group {}: grant Read on it, or use ON ALL with a command of this program alone",
                lock::group(source)
            ),
            // Only the first segment plans then, so a lock of its own is enough.
            Attempt::Forbidden if process.segment == 0 => return Lock::local(process).map(Some),
            Attempt::Forbidden | Attempt::Busy => {}
        }
        let limit = source.busy_timeout + source.broker_timeout();
        ensure!(self.held_for() < limit, "no segment could get the lock of group {}", lock::group(source));
        self.hold();
        Ok(None)
    }

    fn wait_for(&mut self, obstacle: &Obstacle) -> Result<Step> {
        let Scan { source, .. } = *self.scan;
        match obstacle {
            _ if self.held_for() < source.busy_timeout => Ok(self.hold()),
            // The next look takes it for dead.
            Obstacle::Open(Load { transaction: None, .. }) => Ok(Step::Again),
            Obstacle::Open(load) => {
                bail!(
                    "{load} has read topic {} and is still open: end it, or raise -busy-timeout",
                    source.topic
                )
            }
            Obstacle::Unknown(load) => bail!(
                "{load} read topic {}, and the segment cannot tell whether it committed. Look for its rows, \
                 then run this table's command once with -settle committed or -settle rolled-back",
                source.topic
            ),
        }
    }

    fn hold(&mut self) -> Step {
        self.held_since.get_or_insert_with(Instant::now);
        Step::Wait
    }

    fn held_for(&self) -> Duration {
        self.held_since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}

fn write(scan: &Scan<'_>, admin: &mut Admin, lock: &Lock, marks: &[Mark]) -> Result<()> {
    super::check_signals()?;
    lock.check()?;
    ledger::write(scan.source, admin, marks)?;
    lock.check()
}
