//! Runs a producer that has a spool, and accounts for what leaves the spool.

use std::fmt::Write;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use indicatif::HumanCount;
use pollka::{Error, ErrorKind, ProduceError, Producer, Record, SpoolError, SpoolStatus, Watch};

use crate::command::console::Console;
use crate::command::numbering::Numbering;
use crate::command::progress::Progress;
use crate::deadline;
use crate::signals;

/// How long the sending goes on after a signal, so that a short queue is neither left nor repeated.
const LAST_SENDING: Duration = Duration::from_secs(1);

pub struct Sender {
    pub producer: Producer,
    /// When the last report came, or else the start.
    pub last_progress: Instant,
    console: Console,
    progress: Progress,
    numbering: Numbering,
    /// The last line of this run's input that the spool has taken.
    lines: u64,
    /// A line's token is this plus its number. It is random, to differ from what earlier runs spooled.
    base_token: u64,
    at_start: SpoolStatus,
    delivered: u64,
    failed: u64,
    first_failure: Option<String>,
}

impl Sender {
    pub fn new(producer: Producer, console: Console, progress: Progress, numbering: Numbering) -> Self {
        Self {
            at_start: producer.spool().unwrap_or_default(),
            producer,
            last_progress: Instant::now(),
            console,
            progress,
            numbering,
            lines: 0,
            base_token: RandomState::new().hash_one(()) >> 2,
            delivered: 0,
            failed: 0,
            first_failure: None,
        }
    }

    /// Spools a record whose token is its line's number.
    #[inline]
    pub fn take_line(&mut self, record: Record<'_>) -> Result<(), ProduceError> {
        self.producer.produce(record.token(self.base_token + record.token))?;
        self.lines = record.token;
        Ok(())
    }

    /// Sleeps until there is something to do, and does it. True if `input` is readable.
    pub fn turn(&mut self, input: Option<Watch<'_>>, until: Option<Instant>) -> Result<bool> {
        let wait_ms = until.map_or(u32::MAX, deadline::wait_ms).min(self.progress.wait_ms());
        let is_readable = signals::wait(input, self.producer.watch(), wait_ms)?;
        let polled = self.producer.poll_io(0);
        self.take_reports();
        self.console.events(|| self.producer.next_event());
        self.progress.show(self.delivered, "delivered", || {
            format!(", {} in the spool", HumanCount(self.producer.queued_records()))
        });
        match polled {
            // Deliveries may yet make room.
            Err(error)
                if matches!(error.kind(), ErrorKind::Spool(SpoolError::DiskFull | SpoolError::Disk)) =>
            {
                self.console.warn(error)
            }
            polled => polled?,
        }
        Ok(is_readable)
    }

    /// Sends until nothing waits or the time that `due` gives has come, which a signal brings forward.
    pub fn drain(&mut self, due: impl Fn(&Self) -> Instant) -> Result<()> {
        let (mut cutoff, mut announced) = (None, None);
        while self.producer.queued_records() > 0 {
            if cutoff.is_none() && signals::has_come() {
                // A second signal must find everything durable. `finish` reports a failure.
                _ = self.producer.sync();
                cutoff = Some(Instant::now() + LAST_SENDING);
            }
            let until = cutoff.into_iter().fold(due(self), Instant::min);
            if Instant::now() >= until {
                return Ok(());
            }
            // A record that is on its way when the run ends would be sent again by the next.
            if announced.replace(until) != Some(until) {
                self.producer.finish_within(deadline::wait_ms(until));
            }
            self.producer.end_linger();
            self.turn(None, Some(until))?;
        }
        // With `acks=0` a record leaves the spool once TLS has it, which may be before the kernel does.
        Ok(self.producer.flush(deadline::wait_ms(cutoff.unwrap_or(due(self))), |_| {})?)
    }

    /// The first line that is neither durable nor delivered, after a sync.
    pub fn first_unsafe_line(&mut self) -> u64 {
        // `finish` reports a failure.
        _ = self.producer.sync();
        let durable = self.producer.spool().and_then(|status| status.durable_token);
        durable.map_or(0, |token| token - self.base_token) + 1
    }

    /// Why the records that wait have not left.
    pub fn obstacle(&self) -> Error {
        self.producer.obstacle().unwrap_or(ErrorKind::NoAnswer.into()).after_timeout()
    }

    /// Syncs and sums up. It fails if `result` did, or if any record is neither delivered nor durable.
    pub fn finish(mut self, result: Result<()>) -> Result<()> {
        // This takes in answers that have arrived, so that a later run does not repeat those records.
        self.producer.purge();
        self.take_reports();
        let synced = self.producer.sync();
        let status = self.producer.spool().unwrap_or_default();
        let lost = status.lost_records - self.at_start.lost_records;

        let mut summary = format!("{} in the spool", super::records(status.waiting_records, "waits", "wait"));
        let counts = [
            (status.unsynced_records, "of them not durable"),
            (self.delivered, "delivered"),
            (self.failed, "failed"),
            (lost, "lost to damage"),
            (status.dropped_records - self.at_start.dropped_records, "dropped to make room"),
        ];
        for (count, fate) in counts.into_iter().filter(|&(count, _)| count > 0) {
            write!(summary, ", {count} {fate}")?;
        }
        let causes = [
            result.err(),
            synced.err().map(Into::into),
            self.first_failure.map(|failure| anyhow!(failure)),
            (self.failed > 0 && status.refused_records > 0)
                .then(|| anyhow!("refused records are kept aside: see `pollka spool refused`")),
            (lost > 0).then(|| anyhow!("the spool was damaged")),
        ];
        let causes: String = causes.iter().flatten().map(|cause| format!("{cause:#}\n")).collect();
        if !causes.is_empty() {
            bail!("{causes}{summary}");
        }
        self.console.note(summary);
        Ok(())
    }

    fn take_reports(&mut self) {
        if self.producer.has_reports() {
            self.last_progress = Instant::now();
        }
        while let Some(report) = self.producer.next_report() {
            let (topic, outcome) = (report.topic, report.outcome);
            if outcome.failure().is_none() {
                self.delivered += 1;
                continue;
            }
            let which = match report.token.wrapping_sub(self.base_token) {
                line if (1..=self.lines).contains(&line) => self.numbering.name(line),
                _ => {
                    let timestamp_ms = report.record.and_then(|record| record.timestamp_ms).unwrap_or(-1);
                    format!("an earlier run's record with timestamp {timestamp_ms}")
                }
            };
            let failure =
                format!("topic {}: {which}: {outcome}", self.producer.topic_name(topic).unwrap_or_default());
            self.console.warn(&failure);
            self.first_failure.get_or_insert(failure);
            self.failed += 1;
        }
    }
}
