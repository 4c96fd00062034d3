//! The queue's consumer: taking records from it one at a time, following rebalances, and committing.

use std::sync::Arc;

use super::store::{Content, Store};
use super::window::{Entry, Window};
use crate::config::Settings;
use crate::consumer::{Acknowledgement, Batch, Bookmark, Offset, RebalanceKind};
use crate::driver::{Consumer, Timeout, Watch};
use crate::error::Error;
use crate::status::Event;
use crate::time::Instant;

#[derive(Debug)]
pub(super) struct Intake {
    pub consumer: Consumer,
    /// The batch that is being handed out, and its next record.
    current: Option<(Batch, Bookmark)>,
    /// What came in place of a batch, for the next `receive`.
    error: Option<Error>,
    /// A revoke has been announced, and no `receive` has let it begin.
    is_revoke_waiting: bool,
    /// A transaction commits the offsets of the partitions whose copies it has.
    is_transactional: bool,
    commit_interval_ms: u32,
    commit_all_at: Instant,
}

impl Intake {
    pub fn new(consumer: Consumer, settings: &Settings) -> Self {
        Self {
            consumer,
            current: None,
            error: None,
            is_revoke_waiting: false,
            is_transactional: settings.transactional_id().is_some(),
            commit_interval_ms: settings.auto_commit_interval_ms(),
            commit_all_at: Instant::PAST,
        }
    }

    /// Does the consumer's I/O with no wait, and brings the window into line with the assignment.
    pub fn turn(&mut self, window: &mut Window) -> Result<(), Error> {
        let mut timeout = Timeout::after(0);
        self.consumer.turn(None, &mut timeout)?;
        // A share group's jobs stay with their worker whatever becomes of their partitions.
        if self.consumer.is_sharing() {
            return Ok(());
        }
        while let Some(rebalance) = self.consumer.next_rebalance() {
            if rebalance.kind() != RebalanceKind::Revoked {
                continue;
            }
            self.is_revoke_waiting = true;
            self.commit_all_at = Instant::PAST;
            for (topic, partition) in rebalance.partitions() {
                self.put_back(topic, partition)?;
                for entry in window.entries_mut() {
                    entry.is_revoked |= entry.content.is_in(topic, partition);
                }
            }
        }
        self.current.take_if(|(batch, _)| !self.consumer.owns(batch));
        window.retain(|entry| self.assignment_id(&entry.content) == Some(entry.assignment_id));
        self.consumer.core.hold_revoke(window.entries().iter().any(|entry| entry.is_revoked));
        if timeout.now >= self.commit_all_at {
            self.commit_all_at = timeout.now + self.commit_interval_ms;
            self.commit_all(window);
        }
        Ok(())
    }

    pub fn assignment_id(&self, content: &Content) -> Option<u32> {
        if self.consumer.is_sharing() {
            return None;
        }
        self.consumer.assignment_id(content.topic(), content.partition())
    }

    /// Lets a revoke begin, which then waits up to `group.revoke.wait.ms` for its jobs, and returns any error
    /// that waits for the application.
    pub fn finish_rebalance(&mut self) -> Result<(), Error> {
        if self.consumer.is_sharing() {
            return Ok(());
        }
        self.is_revoke_waiting = false;
        self.consumer.finish_rebalance()?;
        self.error.take().map_or(Ok(()), Err)
    }

    /// Moves the next record to the store.
    pub fn next(&mut self, store: &mut Store) -> Result<Option<Arc<Content>>, Error> {
        loop {
            self.take_batch()?;
            let Some((batch, at)) = &mut self.current else { return Ok(None) };
            let (record, next) = batch.record_at(*at);
            let content = self.consumer.core.hand_out(record.offset).then(|| store.add(record, batch, *at));
            match next {
                Some(next) => *at = next,
                None => self.current = None,
            }
            if content.is_some() {
                return Ok(content);
            }
        }
    }

    /// Forgets a job, and commits if it was the oldest of its partition. A share group is told how it ended.
    pub fn settle(&mut self, window: &mut Window, index: usize, how: Acknowledgement) -> Result<(), Error> {
        let content = window.remove(index).content;
        if self.consumer.is_sharing() {
            return self.acknowledge(&content, how);
        }
        let offset = self.first_unsettled(window, content.topic(), content.partition());
        if let Some(offset) = offset.filter(|&offset| offset > content.offset()) {
            // It fails only for a partition that is lost, whose next owner gets the job again.
            _ = self.consumer.request_commit_of(content.topic(), content.partition(), offset);
        }
        Ok(())
    }

    pub fn acknowledge(&mut self, content: &Content, how: Acknowledgement) -> Result<(), Error> {
        self.consumer.core.acknowledge(content.topic(), content.partition(), content.offset(), how)
    }

    /// Commits what no settled job would: a seek, transaction markers, and a commit that has failed.
    pub fn commit_all(&mut self, window: &Window) {
        if self.consumer.is_sharing() {
            return;
        }
        // Positions pass markers only on the way to a batch, but asking for one would let a revoke begin.
        if !self.is_revoke_waiting && self.error.is_none() {
            self.error = self.take_batch().err();
        }
        for index in 0.. {
            let Some((topic, partition)) = self.consumer.assigned_at(index) else { return };
            let is_copied = |entry: &Entry| entry.is_copy_queued() && entry.content.is_in(&topic, partition);
            if self.is_transactional && window.entries().iter().any(is_copied) {
                continue;
            }
            let offset = self.first_unsettled(window, &topic, partition);
            if let Some(offset) = offset.filter(|_| offset != self.consumer.committed(&topic, partition)) {
                _ = self.consumer.request_commit_of(&topic, partition, offset);
            }
        }
    }

    pub fn seek(&mut self, topic: &str, partition: i32, offset: Offset) -> Result<(), Error> {
        self.put_back(topic, partition)?;
        self.consumer.seek(topic, partition, offset)?;
        self.error.take_if(|error| error.topic() == Some(topic) && error.partition() == Some(partition));
        Ok(())
    }

    /// Whether the next job can be looked for before a turn. In a share group that saves a system call for each job,
    /// and lets the fetch that it asks for carry the last acknowledgements.
    pub fn can_skip_turn(&self, now: Instant) -> bool {
        self.consumer.is_sharing() && !(self.consumer.is_turn_due(now) && self.consumer.has_acquired_ahead())
    }

    pub fn watch(&self, wants_job: bool) -> Watch<'_> {
        if !wants_job {
            return self.consumer.watch_io();
        }
        if self.current.is_some() || self.error.is_some() {
            return Watch { timeout_ms: Some(0), ..self.consumer.watch_io() };
        }
        self.consumer.watch()
    }

    pub fn raise(&mut self, error: Error) {
        self.consumer.core.cluster().raise(Event::Error(error));
    }

    fn take_batch(&mut self) -> Result<(), Error> {
        if self.current.is_none() {
            // A shared batch counts as finished once it is dropped, though nothing iterates over it.
            self.current = self.consumer.next_batch()?.map(|batch| (batch.share(), Bookmark::default()));
        }
        Ok(())
    }

    /// The offset of the next record to hand out, if the current batch is of this partition.
    fn current_offset(&self, topic: &str, partition: i32) -> Option<i64> {
        let (batch, at) = self.current.as_ref()?;
        (batch.partition() == partition && batch.topic() == topic).then(|| batch.record_at(*at).0.offset)
    }

    fn first_unsettled(&self, window: &Window, topic: &str, partition: i32) -> Option<i64> {
        self.first_offset(window, topic, partition, |_| true)
    }

    /// The offset that can be committed, if only the jobs that `holds_back` picks are unsettled.
    pub fn first_offset(
        &self,
        window: &Window,
        topic: &str,
        partition: i32,
        holds_back: fn(&Entry) -> bool,
    ) -> Option<i64> {
        let position = self.consumer.position(topic, partition)?;
        let held =
            [window.lowest_offset(topic, partition, holds_back), self.current_offset(topic, partition)];
        Some(held.into_iter().flatten().fold(position, i64::min))
    }

    /// Returns a partition's records that have not been handed out, so that no commit covers them.
    fn put_back(&mut self, topic: &str, partition: i32) -> Result<(), Error> {
        let Some(offset) = self.current_offset(topic, partition) else { return Ok(()) };
        match self.current.take() {
            Some((batch, _)) if self.consumer.owns(&batch) => {
                self.consumer.seek(topic, partition, Offset::At(offset))
            }
            _ => Ok(()),
        }
    }
}
