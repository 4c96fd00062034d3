//! A program that does jobs from a share group, and acknowledges each.

use pollka::core::Consumer;
use pollka::{Acknowledgement, Batch, Config};

use super::ledger::{Ledger, Place, value};
use super::{GROUP, JOBS};
use crate::stage::Stage;

/// A batch whose jobs are being done, in no particular order.
struct Work {
    batch: Batch,
    offsets: Vec<i64>,
    /// When the next of them is done.
    due_ms: u64,
}

pub struct Worker {
    pub consumer: Consumer,
    pub client: usize,
    pub asleep_until_ms: u64,
    /// The most that a batch's first jobs take. Meanwhile it calls only the I/O poll.
    pub job_ms: u64,
    /// The share of jobs that it releases or rejects.
    pub failing_percent: u64,
    /// It takes no more jobs, and leaves when it has done those at hand.
    pub is_leaving: bool,
    is_closing: bool,
    work: Option<Work>,
    /// The jobs that it has accepted since it was last settled.
    accepted: Vec<Place>,
}

impl Worker {
    pub fn new(config: &Config, stage: &mut Stage) -> Self {
        let mut consumer = Consumer::new(config, stage.random.next()).unwrap();
        consumer.subscribe(&[JOBS]).unwrap();
        Self {
            consumer,
            client: stage.add_client(),
            asleep_until_ms: 0,
            job_ms: stage.random.pick(&[0, 0, 50, 3_000]),
            failing_percent: stage.random.pick(&[0, 0, 20]),
            is_leaving: false,
            is_closing: false,
            work: None,
            accepted: Vec::new(),
        }
    }

    /// The jobs that it has been given and has not acknowledged.
    pub fn held(&self) -> Vec<Place> {
        let Some(work) = &self.work else { return Vec::new() };
        work.offsets.iter().map(|&offset| (work.batch.partition(), offset)).collect()
    }

    /// Has the job at hand, if there is one, take until then.
    pub fn dawdle(&mut self, until_ms: u64) {
        self.work.iter_mut().for_each(|work| work.due_ms = until_ms);
    }

    pub fn has_left(&self) -> bool {
        self.is_closing && self.consumer.is_settled()
    }

    pub fn wakes_at_ms(&self, stage: &Stage) -> Option<u64> {
        let is_polling = self.work.is_none() && !self.is_leaving;
        let deadline = if is_polling { self.consumer.deadline() } else { self.consumer.io_deadline() };
        let own_ms = match &self.work {
            Some(work) => Some(work.due_ms),
            None => (self.is_leaving && !self.is_closing).then_some(0),
        };
        Some(own_ms.into_iter().chain(stage.due_ms(self.client, deadline)).min()?.max(self.asleep_until_ms))
    }

    pub fn turn(&mut self, stage: &mut Stage, ledger: &mut Ledger) {
        let now = stage.now().instant;
        self.consumer.drive(&mut stage.host(self.client), now);
        while self.finish_jobs(stage, ledger) && !self.is_leaving {
            match self.consumer.next_batch() {
                Ok(Some(batch)) => self.take(batch, stage, ledger),
                Ok(None) => break,
                Err(error) => {
                    log::debug!("poll: {error}");
                    // An error that trying again need not mend pauses its partition. That may since have been revoked.
                    if let Some(partition) = error.partition() {
                        _ = self.consumer.resume(JOBS, partition);
                    }
                }
            }
        }
        if self.is_leaving && self.work.is_none() && !self.is_closing {
            self.consumer.begin_close();
            self.is_closing = true;
        }
        while self.consumer.next_event().is_some() {}
        self.consumer.assert_invariants();
        self.check_accepted(stage);
    }

    /// Once a consumer is settled, each acknowledgement has reached its broker or has been reported as failed.
    fn check_accepted(&mut self, stage: &mut Stage) {
        if !self.consumer.is_settled() {
            return;
        }
        let has_failed = self.consumer.take_commit_error().is_some();
        for (partition, offset) in self.accepted.drain(..) {
            let record = &stage.cluster.share_group(GROUP).records(JOBS, partition)[offset as usize];
            assert!(has_failed || record.accepts > 0, "an acknowledgement was lost in silence: {record:?}");
        }
    }

    fn take(&mut self, batch: Batch, stage: &mut Stage, ledger: &mut Ledger) {
        log::debug!("worker {} takes {batch:?}", self.client);
        let mut offsets = Vec::new();
        for record in &batch {
            let place = (batch.partition(), record.offset);
            assert!(record.value.unwrap().starts_with(&value(place, 0)), "job {place:?} has another's value");
            ledger.deliver(&mut stage.cluster, place, batch.delivery_count());
            offsets.push(record.offset);
        }
        let due_ms = stage.now_ms + stage.random.range(0..=self.job_ms);
        self.work = Some(Work { batch, offsets, due_ms });
    }

    /// Acknowledges the jobs that are done. True if none is left.
    fn finish_jobs(&mut self, stage: &mut Stage, ledger: &mut Ledger) -> bool {
        let random = &mut stage.random;
        let Some(work) = &mut self.work else { return true };
        while work.due_ms <= stage.now_ms && !work.offsets.is_empty() {
            let index = if random.percent(80) { 0 } else { random.below(work.offsets.len()) };
            let place = (work.batch.partition(), work.offsets.remove(index));
            let acknowledgement = match random.percent(self.failing_percent) {
                true => random.pick(&[
                    Acknowledgement::Release,
                    Acknowledgement::Release,
                    Acknowledgement::Reject,
                ]),
                false => Acknowledgement::Accept,
            };
            match self.consumer.acknowledge(JOBS, place.0, place.1, acknowledgement) {
                Ok(()) => {
                    ledger.acknowledge(place, acknowledgement);
                    self.accepted.extend((acknowledgement == Acknowledgement::Accept).then_some(place));
                }
                Err(error) => assert!(!ledger.is_clean(place), "job {place:?} met no fault: {error}"),
            }
            if work.offsets.len() < 4 {
                work.due_ms = stage.now_ms + random.range(0..=self.job_ms);
            }
        }
        self.work.take_if(|work| work.offsets.is_empty()).is_some()
    }
}
