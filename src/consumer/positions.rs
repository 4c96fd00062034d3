//! The application's calls that assign, seek and pause partitions, and ask where they stand.

use super::assignment::{Assigned, Key, Offset, Watermarks};
use super::{Consumer, Reader};
use crate::config::invalid;
use crate::error::{Error, ErrorKind};
use crate::time::Instant;

impl Consumer {
    /// Starts reading a partition at `offset`. For one that is already assigned, this is a seek and a resume.
    ///
    /// It does no I/O. If the topic or the partition does not exist, a later `poll` says so.
    pub fn assign(&mut self, topic: &str, partition: i32, offset: Offset) -> Result<(), Error> {
        self.check_start(offset)?;
        self.check_manual()?;
        if partition < 0 {
            return Err(Error::from(ErrorKind::InvalidArgument).with_detail("a partition cannot be negative"));
        }
        let key = Key { topic: self.add_topic(topic)?, partition };
        self.reader.topic_use.set_counted(None);
        if let Err(kind) = self.reader.assignment.insert(key) {
            self.release_all_unused();
            return Err(kind.into());
        }
        self.seek(topic, partition, offset)?;
        self.resume(topic, partition)
    }

    /// Stops reading a partition. Nothing more of it is delivered.
    pub fn unassign(&mut self, topic: &str, partition: i32) -> Result<(), Error> {
        self.check_manual()?;
        let index = self.reader.change(topic, partition)?;
        self.reader.remove_partition(index);
        Ok(())
    }

    fn check_manual(&self) -> Result<(), Error> {
        if self.is_subscribed() {
            return Err(Error::from(ErrorKind::InvalidArgument)
                .with_detail("the group assigns a subscriber's partitions"));
        }
        Ok(())
    }

    fn check_start(&self, offset: Offset) -> Result<(), Error> {
        if self.is_sharing() {
            let why = "a share group's member has no position: reset the group's offsets instead";
            return Err(Error::from(ErrorKind::InvalidArgument).with_detail(why));
        }
        #[cfg(feature = "groups")]
        if self.group.is_some() {
            return check_offset(offset);
        }
        if offset == Offset::Committed {
            Err(invalid("Offset::Committed needs group.id"))
        } else {
            check_offset(offset)
        }
    }

    /// Moves the position. Nothing from the old one is delivered after this call.
    ///
    /// A partition that an error paused is resumed; one that [`pause`](Self::pause) paused is not.
    pub fn seek(&mut self, topic: &str, partition: i32, offset: Offset) -> Result<(), Error> {
        self.check_start(offset)?;
        let index = self.reader.change(topic, partition)?;
        let assigned = &mut self.reader.assignment.partitions[index];
        assigned.is_halted = false;
        assigned.error = None;
        assigned.has_reported = false;
        assigned.retry_at = Instant::PAST;
        assigned.failures = 0;
        log::debug!("topic {topic} partition {partition}: seeking to {offset:?}");
        self.reader.assignment.seek(index, offset);
        #[cfg(feature = "groups")]
        self.reader.close_gap_by_seek(index, offset);
        Ok(())
    }

    /// Stops delivering and fetching a partition, and keeps its position.
    pub fn pause(&mut self, topic: &str, partition: i32) -> Result<(), Error> {
        let index = self.reader.change(topic, partition)?;
        log::debug!("topic {topic} partition {partition}: paused");
        self.reader.assignment.partitions[index].is_paused = true;
        self.reader.assignment.rewind(index);
        Ok(())
    }

    /// Goes on from the position, after [`pause`](Self::pause) or an error that paused the partition.
    pub fn resume(&mut self, topic: &str, partition: i32) -> Result<(), Error> {
        let index = self.reader.change(topic, partition)?;
        let assigned = &mut self.reader.assignment.partitions[index];
        if assigned.is_paused || assigned.is_halted {
            log::debug!("topic {topic} partition {partition}: resumed");
        }
        assigned.is_paused = false;
        // An error that has yet to be returned must not be passed over.
        assigned.is_halted &= assigned.error.is_some();
        Ok(())
    }

    /// The assigned partitions.
    pub fn assignment(&self) -> impl Iterator<Item = (&str, i32)> {
        self.reader
            .assignment
            .partitions
            .iter()
            .map(|a| (&*self.reader.cluster.topics[a.key.topic].name, a.key.partition))
    }

    /// The offset of the next record to deliver; `None` if unassigned or still being looked up.
    pub fn position(&self, topic: &str, partition: i32) -> Option<i64> {
        self.assigned(topic, partition)?.offset()
    }

    /// The ends of an assigned partition, as of its last fetch.
    pub fn watermarks(&self, topic: &str, partition: i32) -> Option<Watermarks> {
        Some(self.assigned(topic, partition)?.watermarks).filter(|watermarks| watermarks.high >= 0)
    }

    /// How many offsets lie between the position and the readable end, as of the last fetch.
    pub fn lag(&self, topic: &str, partition: i32) -> Option<u64> {
        let assigned = self.assigned(topic, partition).filter(|assigned| assigned.end_offset >= 0)?;
        Some((assigned.end_offset - assigned.offset()?).max(0) as u64)
    }

    /// The id of the broker that leads a partition, as far as is known.
    pub fn leader(&self, topic: &str, partition: i32) -> Option<i32> {
        self.reader.cluster.leader(self.reader.cluster.topics.find(topic)?, partition)
    }

    fn assigned(&self, topic: &str, partition: i32) -> Option<&Assigned> {
        self.reader.index_of(topic, partition).map(|index| &self.reader.assignment.partitions[index])
    }
}

impl Reader {
    pub(super) fn remove_partition(&mut self, index: usize) {
        let assigned = self.assignment.remove(index);
        let Key { topic, partition } = assigned.key;
        log::debug!("topic {} partition {partition}: unassigned", self.cluster.topics[topic].name);
        self.leave_session(assigned.session);
        self.topic_use.note_change();
    }

    pub(super) fn index_of(&self, topic: &str, partition: i32) -> Option<usize> {
        self.assignment.find(Key { topic: self.cluster.topics.find(topic)?, partition })
    }

    /// Finds a partition that is about to change, and has the next turn look at it.
    pub(super) fn change(&mut self, topic: &str, partition: i32) -> Result<usize, Error> {
        self.cluster.wake();
        let unassigned = || Error::from(ErrorKind::NotAssigned).in_partition(&topic.into(), partition);
        self.index_of(topic, partition).ok_or_else(unassigned)
    }
}

pub(super) fn check_offset(offset: Offset) -> Result<(), Error> {
    match offset {
        Offset::At(..0) | Offset::Timestamp(..0) => Err(Error::from(ErrorKind::InvalidArgument)
            .with_detail("an offset or a timestamp cannot be negative")),
        _ => Ok(()),
    }
}
