//! `pollka consume -G` in a share group: printing jobs, and acknowledging only those that the reader has taken.
//!
//! No write blocks, so the locks of the jobs that wait for a slow reader are renewed.

use std::collections::VecDeque;
use std::io;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use pollka::{Config, ErrorKind, GroupError, Job, WorkQueue};

use super::outbox::{Outbox, Partition};
use super::printer::Printer;
use super::sink::{STALL_TIMEOUT, STALLED};
use crate::command::console::Console;
use crate::command::startup::{FirstContact, check_topic};
use crate::command::{args, settings};
use crate::output::{self, WriteError};
use crate::{properties, signals};

/// How often the queue gets a turn while no job is wanted. Its own timeout is 0 as long as it has one to give.
const KEEP_ALIVE_MS: u32 = 50;

pub fn run(args: &args::Consume, mut config: Config) -> Result<()> {
    ensure!(args.group.is_some(), "group.protocol=share needs -G");
    ensure!(!args.exit, "-e cannot be used with group.protocol=share, whose members see no ends: use -c");
    ensure!(
        !args.topics.iter().any(|topic| args::Consume::is_pattern(topic)),
        "a pattern in -t cannot be used with group.protocol=share: name each topic"
    );
    if let Some(count) = args.count {
        // A job that is acquired and then given back has used up one of its deliveries.
        let window = properties::value(&config, "queue.window").parse::<u64>()?;
        config.set("queue.window", &window.min(count).to_string())?;
    }
    let queue = WorkQueue::new(config, &args.topics)?;
    check_topics(args)?;
    signals::catch()?;

    let mut worker = Worker {
        queue,
        console: Console::new(&args.client),
        printer: Printer::new(args)?,
        outbox: Outbox::open()?,
        jobs: VecDeque::new(),
        unwritten: VecDeque::new(),
        contact: FirstContact::new(args.client.timeout()),
        is_at_limit: false,
        is_stopping: false,
        signalled_at: None,
    };
    let printed = worker.print_all();
    if printed.as_ref().is_err_and(|error| !error.is::<WriteError>()) {
        // What came before the error is still printed. A second error would only hide the first.
        worker.is_stopping = true;
        _ = worker.print_all();
    }
    let acknowledged = worker.acknowledge_taken();
    worker.console.detail(format_args!("records printed: {}", worker.printer.printed()));
    // The broker releases the jobs that are still unsettled.
    let closed = worker.queue.close(args.client.timeout_ms);
    match printed.and(acknowledged) {
        Err(error) if !output::is_closed(&error) => Err(error),
        _ => closed.context("cannot acknowledge the last jobs, so they may be given out again"),
    }
}

/// A coordinator would wait in silence for a misspelt topic to be created.
fn check_topics(args: &args::Consume) -> Result<()> {
    let names: Vec<&str> = args.topics.iter().map(String::as_str).collect();
    let metadata = settings::admin(&args.client)?.metadata(Some(&names), args.client.timeout_ms)?;
    metadata.topics.iter().try_for_each(check_topic)
}

struct Worker {
    queue: WorkQueue,
    console: Console,
    printer: Printer,
    outbox: Outbox,
    /// The unsettled jobs, in the order printed. The outbox lists the last of them, which are yet to be taken.
    jobs: VecDeque<Job>,
    /// Those that a signal kept from being printed. The queue would warn of each if they were dropped.
    unwritten: VecDeque<Job>,
    contact: FirstContact,
    /// The queue gives no more until a job is settled.
    is_at_limit: bool,
    /// It takes no more jobs, and ends once the reader has the rest.
    is_stopping: bool,
    signalled_at: Option<Instant>,
}

impl Worker {
    fn print_all(&mut self) -> Result<()> {
        loop {
            let has_printed = self.print_received()?;
            if signals::has_come() && self.signalled_at.is_none() {
                self.signalled_at = Some(Instant::now());
                self.take_back();
            }
            self.outbox.write()?;
            self.acknowledge_taken()?;
            if self.has_finished() && self.jobs.is_empty() {
                return Ok(());
            }
            if self.signalled_at.is_some_and(|at| at.max(self.outbox.moved_at()).elapsed() >= STALL_TIMEOUT) {
                ensure!(!self.outbox.has_unwritten(), WriteError(io::Error::other(STALLED)));
                self.console.warn(format_args!(
                    "a signal came, so the jobs that the reader has yet to take ({}) are not acknowledged, \
                     and will be given out again",
                    self.jobs.len()
                ));
                return Ok(());
            }
            self.console.events(|| self.queue.next_event());
            self.printer.show_progress(self.queue.consumer());
            if !has_printed {
                self.wait()?;
            }
        }
    }

    fn has_finished(&self) -> bool {
        self.is_stopping || self.printer.is_done()
    }

    fn wants_job(&self) -> bool {
        !self.has_finished() && !self.is_at_limit && !self.outbox.is_full() && !self.queue.is_full()
    }

    /// Does the queue's I/O, and prints the jobs that it has. False if there was none.
    fn print_received(&mut self) -> Result<bool> {
        if !self.wants_job() {
            self.queue.keep_alive(0)?;
        }
        let mut has_printed = false;
        while self.wants_job() {
            let job = match self.queue.receive(0) {
                Ok(Some(job)) => job,
                Ok(None) => break,
                Err(error) if is_limit(error.kind()) && !self.jobs.is_empty() => {
                    self.is_at_limit = true;
                    break;
                }
                Err(error) => return Err(error.into()),
            };
            let record = job.record();
            // Each job is settled by itself, so the outbox need not tell topics apart.
            let partition = Partition { topic: 0, index: job.partition() };
            self.outbox.add(partition, record.offset, |buffer| self.printer.print(buffer, &job, &record))?;
            self.jobs.push_back(job);
            self.contact.made();
            has_printed = true;
        }
        Ok(has_printed)
    }

    /// The only way to an acknowledgement, so that none is for a job that the reader has yet to take.
    fn acknowledge_taken(&mut self) -> Result<()> {
        self.outbox.look()?;
        let taken = self.jobs.len() - self.outbox.len();
        for mut job in self.jobs.drain(..taken) {
            self.is_at_limit = false;
            match self.queue.acknowledge(&mut job) {
                // Its lock is gone, and the broker gives it out again.
                Err(error) if error.is_abortable() => self.console.warn(error),
                acknowledged => acknowledged?,
            }
        }
        Ok(())
    }

    /// Gives up the jobs of which nothing is written.
    fn take_back(&mut self) {
        let count = self.outbox.len();
        self.outbox.take_back();
        let unwritten = count - self.outbox.len();
        self.printer.uncount(unwritten);
        self.unwritten = self.jobs.split_off(self.jobs.len() - unwritten);
    }

    fn wait(&mut self) -> Result<()> {
        let wait_ms = self.contact.check(|| self.queue.consumer().obstacle())?.min(self.printer.wait_ms());
        // The other watch is for copies of rejected jobs, and none is rejected.
        let [mut watch, _] = self.queue.watch();
        if !self.wants_job() {
            watch.timeout_ms = Some(KEEP_ALIVE_MS);
        }
        Ok(self.outbox.wait(watch, wait_ms.min(self.outbox.recheck_ms()))?)
    }
}

fn is_limit(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::Group(GroupError::WindowFull | GroupError::JobsFillBudget))
}
