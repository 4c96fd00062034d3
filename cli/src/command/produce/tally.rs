//! What became of the records, so that a failure can say where to resume.

use std::fmt;

use pollka::{Outcome, Report};

use crate::command::numbering::Numbering;

/// Each record's token is its line number.
#[derive(Default)]
pub struct Tally {
    numbering: Numbering,
    stored: u64,
    sent: u64,
    not_stored: u64,
    possibly_stored: u64,
    /// The failure that was reported first. With several partitions, it may not be the earliest line's.
    cause: Option<(u64, Outcome)>,
    first_failed_line: Option<u64>,
}

impl Tally {
    pub fn new(numbering: Numbering) -> Self {
        Self { numbering, ..Self::default() }
    }

    pub fn delivered(&self) -> u64 {
        self.stored + self.sent
    }

    #[inline]
    pub fn count(&mut self, report: Report<'_>) {
        match report.outcome {
            Outcome::Stored { .. } => self.stored += 1,
            Outcome::Sent { .. } => self.sent += 1,
            Outcome::NotStored(_) => self.not_stored += 1,
            Outcome::PossiblyStored(_) => self.possibly_stored += 1,
        }
        if report.outcome.failure().is_some() {
            self.cause.get_or_insert((report.token, report.outcome));
            self.note_failed(report.token);
        }
    }

    pub fn note_failed(&mut self, line: u64) {
        self.first_failed_line = Some(self.first_failed_line.map_or(line, |first| first.min(line)));
    }

    pub fn cause(&self) -> Option<(u64, Outcome)> {
        self.cause
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} record{} stored", self.stored, if self.stored == 1 { "" } else { "s" })?;
        let others = [
            (self.sent, "sent without acknowledgement"),
            (self.possibly_stored, "possibly stored"),
            (self.not_stored, "not stored"),
        ];
        for (count, fate) in others.into_iter().filter(|&(count, _)| count > 0) {
            write!(f, ", {count} {fate}")?;
        }
        let first_failed = self.first_failed_line.map(|line| self.numbering.name(line));
        first_failed.iter().try_for_each(|name| write!(f, "; {name} is the first that failed"))
    }
}
