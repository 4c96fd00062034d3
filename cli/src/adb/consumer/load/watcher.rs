//! A process that outlives a query, to record how its transaction ended while the segment still knows.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use pollka::Admin;

use super::ledger::{self, Ledger};
use super::lock::{Lock, Member};
use super::mark::{Load, Mark, State};
use crate::adb::consumer::{Args, NAME, Source};
use crate::adb::greenplum::{COORDINATOR, Outcome, Process, Segment};
use crate::adb::log::{self, Log};

/// The watcher is this program again, with the same arguments and this variable.
const VARIABLE: &str = "ADB_KAFKA_WATCHER";
const READY: &str = "ready\n";

const FIRST_RECHECK: Duration = Duration::from_millis(2);
const MAX_RECHECK: Duration = Duration::from_millis(500);
/// How long it goes on trying a segment or a cluster that does not answer.
const MAX_OUTAGE: Duration = Duration::from_hours(1);
/// How long a watcher that finds no commit leaves the other segments' watchers to report one.
const REPORT_TIME: Duration = Duration::from_secs(5);
const RENEWAL_SECONDS: u64 = 3600;

pub fn is_this_process() -> bool {
    env::var_os(VARIABLE).is_some()
}

/// Returns once the watcher is sure to learn the outcome.
pub fn start(process: &Process) -> Result<()> {
    // Greenplum leaves its backend's sockets and pipes open in this process, and waits for some to close.
    close_fds::set_fds_cloexec(3, &[]);
    let errors =
        if log::is_file() { io::stderr().as_fd().try_clone_to_owned()?.into() } else { Stdio::null() };
    let (mut answer, output) = io::pipe()?;
    let mut arguments = env::args_os();
    // This path still works after an upgrade has replaced the file.
    Command::new("/proc/self/exe")
        .arg0(arguments.next().unwrap_or_default())
        .args(arguments)
        .env(VARIABLE, "1")
        // Under COPY, the variable that this process was given may not name the transaction.
        .envs(process.transaction.as_ref().map(|transaction| ("GP_XID", transaction)))
        .stdin(Stdio::null())
        .stdout(output)
        .stderr(errors)
        // A cancel signals the backend's whole process group.
        .process_group(0)
        .spawn()
        .context("cannot start the watcher")?;
    let mut text = [0; 512];
    let len = answer.read(&mut text)?;
    let text = String::from_utf8_lossy(&text[..len]);
    ensure!(text == READY, "the watcher did not start: {text}");
    Ok(())
}

pub fn run(args: &Args, log: &mut Log) -> Result<()> {
    let process = Process::from_environment()?.context("only a query starts a watcher")?;
    let pinned = pin(&process);
    let answer = pinned.as_ref().map_or_else(|error| format!("{error:#}"), |_| READY.into());
    io::stdout().write_all(answer.as_bytes()).and_then(|()| io::stdout().flush())?;
    let segment = match pinned? {
        Pinned::ByAnother => return Ok(()),
        Pinned::Needlessly => None,
        Pinned::Here(segment) => Some(*segment),
    };

    let mut watcher = Watcher { process: &process, segment, outcome: None };
    let (mut failed_since, mut recheck) = (None, MAX_RECHECK);
    loop {
        let Err(error) = watcher.settle(args, log) else { return Ok(()) };
        let outage = failed_since.get_or_insert_with(Instant::now).elapsed();
        if outage > MAX_OUTAGE || !process.data_folder.exists() {
            return Err(error.context("the watcher has given up"));
        }
        log.detail(format_args!("the watcher will try again: {error:#}"));
        thread::sleep(recheck);
        recheck = REPORT_TIME.min(recheck + outage / 60);
    }
}

enum Pinned<'a> {
    Here(Box<Segment<'a>>),
    /// An earlier statement of the transaction has left a watcher on this segment.
    ByAnother,
    /// There is no transaction.
    Needlessly,
}

fn pin<'a>(process: &'a Process) -> Result<Pinned<'a>> {
    let Some(transaction) = &process.transaction else { return Ok(Pinned::Needlessly) };
    let mut segment = Segment::connect(process)?;
    // The arguments name the cluster, the group and the topic. They may hold a password, so only a hash is sent.
    let name = BuildHasherDefault::<DefaultHasher>::new()
        .hash_one((transaction, env::args_os().collect::<Vec<_>>()));
    if !segment.try_lock(name as i64)? {
        return Ok(Pinned::ByAnother);
    }
    segment.pin_log()?;
    ensure!(segment.is_open(transaction)?, "transaction {transaction} has ended");
    Ok(Pinned::Here(Box::new(segment)))
}

struct Watcher<'a> {
    process: &'a Process,
    /// The connection that has pinned the log, until it breaks or has served.
    segment: Option<Segment<'a>>,
    outcome: Option<Outcome>,
}

impl Watcher<'_> {
    fn settle(&mut self, args: &Args, log: &mut Log) -> Result<()> {
        let outcome = match self.outcome {
            Some(outcome) => outcome,
            None => self.await_outcome()?,
        };
        self.outcome = Some(outcome);
        let source = &Source::find(args, log)?;
        let admin = &mut Admin::new(source.config.clone())?;
        let ledger = Ledger::read(source, admin)?;
        let Some(load) = self.own_load(&ledger, outcome) else { return Ok(()) };
        let is_sure =
            self.process.segment == COORDINATOR || !ledger.marks_of(load).any(|mark| mark.needs_watchers);
        match outcome {
            Outcome::RolledBack if !is_sure => thread::sleep(REPORT_TIME),
            Outcome::Committed | Outcome::RolledBack => {}
            Outcome::Open | Outcome::Forgotten => {
                log.note(format_args!("the segment has forgotten {load}"));
                return Ok(());
            }
        }

        let is_needed =
            |admin: &mut Admin| Ok(self.own_load(&Ledger::read(source, admin)?, outcome).is_some());
        let Some(lock) = Lock::wait(source, admin, self.process, is_needed)? else { return Ok(()) };
        let ledger = Ledger::read(source, admin)?;
        let Some(load) = self.own_load(&ledger, outcome) else { return Ok(()) };
        let mut marks: Vec<Mark> = ledger.settled(load, outcome == Outcome::Committed);
        let is_renewing = is_renewal_due(&ledger);
        if is_renewing {
            marks.iter_mut().for_each(|mark| mark.renewed_at = Timestamp::now().as_second());
        }
        lock.check()?;
        ledger::write(source, admin, &marks)?;
        drop(lock);
        log.detail(format_args!("{load} has ended: {outcome:?}"));
        if is_renewing { renew(source, admin, log) } else { Ok(()) }
    }

    fn await_outcome(&mut self) -> Result<Outcome> {
        // A SELECT gets a watcher only once it has run to its end.
        let Some(transaction) = &self.process.transaction else { return Ok(Outcome::Committed) };
        let is_pinned = self.segment.is_some();
        let mut segment = self.segment.take().map_or_else(|| Segment::connect(self.process), Ok)?;
        let mut recheck = FIRST_RECHECK;
        loop {
            match segment.outcome(transaction)? {
                Outcome::Open => thread::sleep(recheck),
                Outcome::Forgotten if is_pinned => return Ok(Outcome::RolledBack),
                outcome => return Ok(outcome),
            }
            recheck = MAX_RECHECK.min(recheck * 5 / 4);
        }
    }

    /// The last load, if it is this watcher's and does not yet show the outcome.
    fn own_load<'b>(&self, ledger: &'b Ledger, outcome: Outcome) -> Option<&'b Load> {
        let Process { transaction, session, command, .. } = self.process;
        let load =
            ledger.last_load().filter(|load| load.transaction == *transaction && load.session == *session)?;
        let is_ours = transaction.is_some() || (load.command == *command && ledger.is_complete(load));
        // Another segment's watcher may have taken a commit that it could not see for a rollback.
        let is_mistaken = |mark: &Mark| {
            mark.needs_watchers && mark.state == State::RolledBack && outcome == Outcome::Committed
        };
        (is_ours && ledger.marks_of(load).any(|mark| !mark.is_settled() || is_mistaken(mark))).then_some(load)
    }
}

pub fn is_renewal_due(ledger: &Ledger) -> bool {
    // In either direction, since a clock may have been wrong.
    Timestamp::now().as_second().abs_diff(ledger.renewed_at()) >= RENEWAL_SECONDS
}

/// Once a group has had members, Kafka deletes its offsets `offsets.retention.minutes` after the last one
/// left, however often they have been committed since. Joining it for a moment starts that time again.
fn renew(source: &Source<'_>, admin: &mut Admin, log: &mut Log) -> Result<()> {
    let described = admin.describe_group(&source.group, source.broker_timeout_ms)?;
    if described.is_none_or(|group| group.kind.is_empty() || !group.members.is_empty()) {
        return Ok(());
    }
    let mut member = Member::join(source, &source.group, NAME)?;
    let due = Instant::now() + source.broker_timeout();
    while !member.poll(10)? {
        if Instant::now() >= due {
            bail!("cannot renew the offsets of group {}: {}", source.group, member.obstacle());
        }
    }
    log.detail(format_args!("renewed the offsets of group {}", source.group));
    Ok(())
}
