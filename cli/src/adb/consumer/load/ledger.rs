//! The group's offsets for the topic, read and written with their marks.

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use pollka::{Admin, ErrorKind, GroupError, GroupOffset};

use super::mark::{Load, Mark, State};
use crate::adb::consumer::{Source, check_signals, member};

const MEMBERS_RECHECK: Duration = Duration::from_millis(200);

pub struct Ledger {
    /// Where each partition starts if every load is settled.
    offsets: BTreeMap<i32, i64>,
    marks: BTreeMap<i32, Mark>,
}

impl Ledger {
    pub fn read(source: &Source<'_>, admin: &mut Admin) -> Result<Self> {
        let stored = source.offsets(admin)?;
        let mut offsets = source.inherited.clone();
        offsets.extend(stored.iter().map(|stored| (stored.partition, stored.offset)));
        offsets.extend(member::failed_starts(&stored));
        // Some tools move an offset and keep its metadata. The offset is then what was meant.
        let marks = stored.iter().filter_map(|stored| {
            let mark = Mark::parse(stored.partition, &stored.metadata)
                .filter(|mark| mark.offset() == stored.offset)?;
            Some((stored.partition, mark))
        });
        Ok(Self { offsets, marks: marks.collect() })
    }

    pub fn offset(&self, partition: i32) -> Option<i64> {
        self.offsets.get(&partition).copied()
    }

    pub fn mark(&self, partition: i32) -> Option<&Mark> {
        self.marks.get(&partition)
    }

    pub fn last_load(&self) -> Option<&Load> {
        self.marks.values().map(|mark| &mark.load).max_by_key(|load| load.number)
    }

    pub fn marks_of<'a>(&'a self, load: &'a Load) -> impl Iterator<Item = &'a Mark> {
        self.marks.values().filter(move |mark| mark.load == *load)
    }

    /// There is more than one only after a write of many partitions was cut short.
    pub fn unsettled_loads(&self) -> Vec<&Load> {
        let mut loads: Vec<&Load> =
            self.marks.values().filter(|mark| !mark.is_settled()).map(|mark| &mark.load).collect();
        loads.sort_by_key(|load| load.number);
        loads.dedup();
        loads
    }

    /// Whether the database took all of the load's rows. If not, its statement counts as failed.
    pub fn is_complete(&self, load: &Load) -> bool {
        self.marks_of(load).all(|mark| matches!(mark.state, State::Taken | State::Committed))
    }

    /// Whether the outcome of the load's transaction decides any offset.
    pub fn depends_on_outcome(&self, load: &Load) -> bool {
        let is_complete = self.is_complete(load);
        self.marks_of(load)
            .any(|mark| mark.begin != if is_complete { mark.range.end } else { mark.range.start })
    }

    pub fn renewed_at(&self) -> i64 {
        self.marks.values().map(|mark| mark.renewed_at).max().unwrap_or(0)
    }

    /// The load's marks as they stand once its transaction has ended.
    pub fn settled(&self, load: &Load, is_committed: bool) -> Vec<Mark> {
        let state = match (is_committed, self.is_complete(load)) {
            (true, true) => State::Committed,
            (true, false) => State::CommittedWithout,
            (false, _) => State::RolledBack,
        };
        self.marks_of(load).map(|mark| Mark { state, ..mark.clone() }).collect()
    }

    /// Fails if a late write of an earlier query has replaced a mark of one that committed.
    pub fn check_whole(&self, load: &Load) -> Result<()> {
        let mut covered = self.marks.range(..load.partitions);
        if let Some((partition, _)) = covered.find(|(_, mark)| mark.load.number < load.number) {
            bail!(
                "a delayed commit has overwritten how far {load} read partition {partition}: \
                 set that offset with `pollka group reset`"
            );
        }
        Ok(())
    }
}

/// Commits the marks. Kafka takes that from an outsider only while the group has no members.
pub fn write(source: &Source<'_>, admin: &mut Admin, marks: &[Mark]) -> Result<()> {
    let offset_of = |mark: &Mark| GroupOffset {
        topic: source.topic.into(),
        partition: mark.range.partition,
        offset: mark.offset(),
        metadata: mark.to_string(),
    };
    let offsets: Vec<GroupOffset> = marks.iter().map(offset_of).collect();
    admin
        .set_group_offsets(&source.group, &offsets, source.broker_timeout_ms)
        .with_context(|| format!("cannot commit for group {}", source.group))
}

/// Runs `attempt` again while its write fails because the group has members. It must read afresh each time.
pub fn despite_members<T>(source: &Source<'_>, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let due = Instant::now() + source.busy_timeout;
    loop {
        match attempt() {
            Err(error) if has_members(&error) && Instant::now() < due => thread::sleep(MEMBERS_RECHECK),
            Err(error) if has_members(&error) => {
                bail!(
                    "{error:#}\nGive other consumers, and tables with -ignore-transactions, a group of their own."
                )
            }
            result => return result,
        }
        check_signals()?;
    }
}

fn has_members(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<pollka::Error>()
        .is_some_and(|error| error.kind() == ErrorKind::Group(GroupError::HasMembers))
}
