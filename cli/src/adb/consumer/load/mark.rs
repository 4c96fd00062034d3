//! What a load keeps of each partition, in the metadata of the group's commit.

use std::fmt;
use std::str::FromStr;

use crate::adb::consumer::ranges::Range;

/// A member's marks start with `adb`.
const PREFIX: &str = "adb2 ";
const ABSENT: &str = "-";

/// One statement's reading of the topic. All of its marks agree on this.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Load {
    /// One more than that of the load before, so that no clocks need agree.
    pub number: u64,
    pub transaction: Option<String>,
    pub session: i32,
    pub command: u32,
    /// The scan that planned it.
    pub scan: u32,
    pub partitions: i32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// The database has yet to take all of the range.
    Planned,
    Taken,
    /// The statement failed, or did not want every row.
    Abandoned,
    /// The group's offset is final: `end`, `start` or `begin`, in the order of these three.
    Committed,
    CommittedWithout,
    RolledBack,
}

const STATE_NAMES: [(State, &str); 6] = [
    (State::Planned, "planned"),
    (State::Taken, "taken"),
    (State::Abandoned, "abandoned"),
    (State::Committed, "committed"),
    (State::CommittedWithout, "committed-without"),
    (State::RolledBack, "rolled-back"),
];

/// The process that has a partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Owner {
    pub segment: i32,
    /// See [`Segment::session_start`](crate::adb::greenplum::Segment::session_start).
    pub session_start: i64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mark {
    pub load: Load,
    pub state: State,
    /// Where the transaction's first statement started.
    pub begin: i64,
    pub range: Range,
    pub owner: Option<Owner>,
    /// Not every segment's log may show the commit, so only the watchers can tell the outcome.
    pub needs_watchers: bool,
    /// When the group's offsets were last renewed, in seconds since 1970.
    pub renewed_at: i64,
}

impl Mark {
    /// The group's offset, which other clients and tools see. It moves only when the outcome is known.
    pub fn offset(&self) -> i64 {
        match self.state {
            State::Committed => self.range.end,
            State::CommittedWithout => self.range.start,
            _ => self.begin,
        }
    }

    /// Takes the range as it was read. Offsets that held no row are passed for good, because a load that
    /// stores nothing looks like a rollback.
    pub fn set_range(&mut self, range: Range) {
        if self.begin == self.range.start {
            self.begin = range.start;
        }
        self.range = range;
    }

    pub fn abandoned(&self) -> Self {
        Self { state: State::Abandoned, ..self.clone() }
    }

    pub fn is_settled(&self) -> bool {
        matches!(self.state, State::Committed | State::CommittedWithout | State::RolledBack)
    }

    pub fn parse(partition: i32, text: &str) -> Option<Self> {
        let words: Vec<&str> = text.strip_prefix(PREFIX)?.split(' ').collect();
        let [state, number, transaction, session, command, scan, partitions, rest @ ..] = &words[..] else {
            return None;
        };
        let [begin, start, end, max_rows, segment, session_start, needs_watchers, renewed_at] = rest else {
            return None;
        };
        let load = Load {
            number: number.parse().ok()?,
            transaction: optional(transaction)?,
            session: session.parse().ok()?,
            command: command.parse().ok()?,
            scan: scan.parse().ok()?,
            partitions: partitions.parse().ok()?,
        };
        let offset = |word: &str| word.parse().ok().filter(|offset: &i64| *offset >= 0);
        let owner = optional(segment)?.zip(optional(session_start)?);
        Some(Self {
            load,
            state: STATE_NAMES.iter().find(|(_, name)| name == state)?.0,
            begin: offset(begin)?,
            range: Range {
                partition,
                start: offset(start)?,
                end: offset(end)?,
                max_rows: optional(max_rows)?,
            },
            owner: owner.map(|(segment, session_start)| Owner { segment, session_start }),
            needs_watchers: needs_watchers.parse().ok()?,
            renewed_at: renewed_at.parse().ok()?,
        })
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { load, state, begin, range, owner, needs_watchers, renewed_at } = self;
        let Load { number, transaction, session, command, scan, partitions } = load;
        let state = STATE_NAMES.iter().find(|(listed, _)| listed == state).map_or("", |(_, name)| name);
        write!(
            f,
            "{PREFIX}{state} {number} {} {session} {command} {scan} {partitions} ",
            word(transaction.as_ref())
        )?;
        write!(f, "{begin} {} {} {} ", range.start, range.end, word(range.max_rows))?;
        write!(
            f,
            "{} {} ",
            word(owner.map(|owner| owner.segment)),
            word(owner.map(|owner| owner.session_start))
        )?;
        write!(f, "{needs_watchers} {renewed_at}")
    }
}

impl fmt::Display for Load {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.transaction {
            Some(transaction) => write!(f, "transaction {transaction} of session {}", self.session),
            None => write!(f, "a SELECT of session {}", self.session),
        }
    }
}

fn word(value: Option<impl ToString>) -> String {
    value.map_or(ABSENT.into(), |value| value.to_string())
}

/// The outer `None` is a word that cannot be read.
fn optional<T: FromStr>(word: &str) -> Option<Option<T>> {
    if word == ABSENT { Some(None) } else { word.parse().ok().map(Some) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_marks_keep_their_meaning() {
        for (text, offset) in [
            ("adb2 planned 1 - 7 2 0 3 10 10 20 - - - false 0", 10),
            ("adb2 taken 9 1798790985-0000000012 7 2 0 3 5 10 20 100 -1 1798790985000000 true 1798790985", 5),
            ("adb2 committed 9 1798790985-0000000012 7 2 0 3 5 10 20 - 2 1 false 0", 20),
            ("adb2 committed-without 9 1798790985-0000000012 7 2 0 3 5 10 20 - 2 1 false 0", 10),
            ("adb2 rolled-back 9 1798790985-0000000012 7 2 0 3 5 10 20 - 2 1 false 0", 5),
        ] {
            let mark = Mark::parse(0, text).unwrap();
            assert_eq!((mark.to_string().as_str(), mark.offset()), (text, offset));
            assert_eq!(Mark::parse(0, text.rsplit_once(' ').unwrap().0), None);
        }
    }
}
