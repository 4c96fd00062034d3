//! One run of a share group: workers come, dawdle, leave and die, under faults or with none.
//!
//! The group finishes with a job only as a worker said, or at Kafka's delivery limit. A job that no fault has touched
//! comes again only if it is released, and is accepted once. Once all is calm, a job that takes several locks' time
//! is not given to another worker, and a dead worker's jobs are.

mod ledger;
mod worker;

use kafka_protocol::records::{Compression, RecordBatchDecoder, RecordBatchEncoder, RecordEncodeOptions};
use pollka::mock::{Api, Cluster, LogRecord, ShareState};
use pollka::{Config, GroupProtocol};

use self::ledger::{Job, Ledger, Place, value};
use self::worker::Worker;
use crate::batches;
use crate::random::Random;
use crate::stage::{LONGEST_FAULT_MS, Scenario, Stage, Targets};
use crate::world::Tally;

const JOBS: &str = "jobs";
const GROUP: &str = "workers";
const MAX_WORKERS: usize = 4;
/// Kafka's default.
const LOCK_MS: u64 = 30_000;
const SMALL_BUDGET_BYTES: usize = 160 << 10;
/// A large batch is larger than the whole of a small budget.
const LARGE_BATCH_RECORDS: usize = 60;
const LARGE_RECORD_BYTES: usize = 3_000;

const TARGETS: Targets = Targets {
    topics: &[JOBS],
    group: GROUP,
    transactional_ids: &[],
    requests: &[
        (Api::ShareFetch, &[-1, 3, 6, 29, 30, 56, 74, 100, 121, 122, 123, 133, 999], &[6, 56]),
        (Api::ShareAcknowledge, &[-1, 3, 6, 30, 56, 121, 122, 123, 999], &[6, 56]),
        (Api::ShareGroupHeartbeat, &[-1, 14, 15, 16, 25, 30, 81, 110, 999], &[]),
        (Api::Fetch, &[-1, 3, 6, 56, 74, 100], &[]),
        (Api::FindCoordinator, &[-1, 14, 15], &[]),
    ],
};

struct Run {
    stage: Stage,
    config: Config,
    workers: Vec<Worker>,
    ledger: Ledger,
    /// How many more large batches may come.
    large_batches: u32,
    /// That of half of the batches. A small budget has no room for a decoder.
    compression: Option<Compression>,
}

pub fn run(seed: u64) -> Tally {
    let mut run = Run::new(seed);
    // Runs with only the first few kinds have nothing that excuses a repeat.
    let kinds = run.stage.random.pick(&[5, 14, 14]);
    for _ in 0..run.stage.random.range(3..=25) {
        run.append();
        let pause_ms = run.stage.random.scale(300);
        run.run_for(pause_ms);
        let kind = run.stage.random.below(kinds);
        run.act(kind);
        let pause_ms = run.stage.random.scale(4_000);
        run.run_for(pause_ms);
    }
    run.settle();
    run.check_slow_job();
    run.check_dead_worker();
    run.finish()
}

fn compressed(records: &[LogRecord], compression: Compression) -> Vec<u8> {
    let mut scratch = Cluster::new(1);
    let partition = &mut scratch.create_topic(JOBS, 1).partitions[0];
    partition.append_records(records);
    let records = RecordBatchDecoder::decode(&mut partition.batches().next().unwrap()).unwrap().records;
    let mut batch = Vec::new();
    RecordBatchEncoder::encode(&mut batch, &records, &RecordEncodeOptions { version: 2, compression })
        .unwrap();
    batch
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut stage = Stage::new(Random(Random(seed ^ 0x7368).next()), &TARGETS);
        let partitions = stage.random.pick(&[1, 1, 3]);
        stage.cluster.create_topic(JOBS, partitions);
        stage.cluster.share_group(GROUP).start_at_earliest();
        let large_batches = stage.random.pick(&[0, 0, 2]);
        if large_batches > 0 {
            stage.net.piece_bytes = stage.net.piece_bytes.max(1_500);
        }
        let config = stage.config().group_id(GROUP).group_protocol(GroupProtocol::Share);
        let ledger = Ledger::new(partitions as usize);
        let compression =
            stage.random.pick(&[None, None, None, None, Some(Compression::Gzip), Some(Compression::Lz4)]);
        let mut run = Self { stage, config, workers: Vec::new(), ledger, large_batches, compression };
        (0..run.stage.random.range(1..=3)).for_each(|_| run.start());
        run
    }

    fn start(&mut self) {
        let is_small = self.compression.is_none() && self.stage.random.percent(70);
        let budget_bytes = if is_small { SMALL_BUDGET_BYTES } else { 1 << 20 };
        self.workers.push(Worker::new(&self.config.clone().memory(budget_bytes), &mut self.stage));
    }

    /// Appends one batch of jobs.
    fn append_jobs(&mut self, index: i32, count: usize, padding_bytes: usize) {
        let partition = self.stage.cluster.partition(JOBS, index);
        let offsets = (partition.end_offset()..).take(count);
        let records =
            Vec::from_iter(offsets.map(|offset| LogRecord::new(value((index, offset), padding_bytes))));
        match self.compression.filter(|_| self.stage.random.percent(50)) {
            Some(compression) => partition.append(&compressed(&records, compression)),
            None => partition.append_records(&records),
        };
        self.ledger.jobs[index as usize].extend(vec![Job { exists: true, ..Job::default() }; count]);
    }

    fn append(&mut self) {
        for _ in 0..self.stage.random.scale(4) {
            let index = self.stage.random.below(self.ledger.jobs.len()) as i32;
            let partition = self.stage.cluster.partition(JOBS, index);
            let (offset, jobs) = (partition.end_offset(), &mut self.ledger.jobs[index as usize]);
            match self.stage.random.below(12) {
                0 => {
                    partition.append(&batches::marker(9_000, true));
                    jobs.push(Job::default());
                }
                1 => {
                    let [first, second] = [1, 4].map(|delta| value((index, offset + delta), 0));
                    partition.append(&batches::compacted(&[(1, &first), (4, &second)], 7));
                    jobs.extend(
                        (0..7).map(|delta| Job { exists: delta == 1 || delta == 4, ..Job::default() }),
                    );
                }
                2 if self.large_batches > 0 => {
                    self.large_batches -= 1;
                    self.append_jobs(index, LARGE_BATCH_RECORDS, LARGE_RECORD_BYTES);
                }
                _ => {
                    let count = self.stage.random.scale(12) as usize;
                    self.append_jobs(index, count, 20);
                }
            }
        }
    }

    fn act(&mut self, kind: usize) {
        let index = self.stage.random.below(self.workers.len().max(1));
        let until_ms = self.stage.now_ms + self.stage.random.scale(LONGEST_FAULT_MS / 100) * 100;
        log::debug!("act {kind}: worker {index}, until {until_ms} ms");
        if kind >= 5 {
            self.ledger.clean_from = None;
        }
        let has_room = self.workers.len() < MAX_WORKERS;
        match (kind, self.workers.get_mut(index)) {
            (0 | 1, _) if has_room => self.start(),
            (2, Some(worker)) if !worker.is_leaving => {
                worker.is_leaving = true;
                self.ledger.departures += 1;
            }
            (3, Some(worker)) => worker.dawdle(until_ms),
            (4, _) => self.stage.cluster.group(GROUP).move_coordinator(),
            (5, Some(worker)) => worker.asleep_until_ms = until_ms,
            (6, Some(_)) => self.kill(index),
            (7, _) if self.stage.random.percent(30) => self.stage.cluster.evict_share_sessions(),
            (7.., _) => self.stage.disturb(),
            _ => {}
        }
    }

    /// Half of the time its machine goes with it, so that no broker sees its connections close.
    fn kill(&mut self, index: usize) {
        let client = self.workers.remove(index).client;
        if self.stage.random.percent(50) {
            for link in self.stage.net.links.iter_mut().filter(|link| link.belongs_to(client)) {
                link.stalled_until_ms = self.stage.now_ms + 2 * LOCK_MS;
            }
        }
        self.stage.net.drop_client(client);
    }

    fn settle(&mut self) {
        self.stage.heal();
        while self.workers.iter().filter(|worker| !worker.is_leaving).count() < 2 {
            self.start();
        }
        self.converge("every job is done", |run| run.ledger.is_done());
        if self.ledger.clean_from.is_none() {
            // Stalled links and sleeping workers outlast the faults that began them.
            self.run_for(LONGEST_FAULT_MS + LOCK_MS);
            self.ledger.clean_from = Some(self.ledger.jobs.iter().map(Vec::len).collect());
        }
        self.converge("the workers that were leaving have left", |run| {
            run.workers.iter().all(|worker| !worker.is_leaving)
        });
        self.ledger.departures = 0;
        self.workers.iter_mut().for_each(|worker| worker.failing_percent = 0);
        self.append();
        self.converge("new jobs are done", |run| run.ledger.is_done());
    }

    /// Adds a job, and returns the worker that has it and will not be done with it soon.
    fn give_long_job(&mut self) -> (usize, Place) {
        self.workers.iter_mut().for_each(|worker| worker.job_ms = u32::MAX.into());
        let place = (0, self.ledger.jobs[0].len() as i64);
        self.append_jobs(0, 1, 20);
        let holder = |run: &Self| run.workers.iter().position(|worker| worker.held().contains(&place));
        self.converge("a worker has the job", |run| holder(run).is_some());
        self.workers.iter_mut().for_each(|worker| worker.job_ms = 0);
        (holder(self).unwrap(), place)
    }

    fn check_slow_job(&mut self) {
        log::debug!("a slow job");
        let (index, _) = self.give_long_job();
        self.workers[index].dawdle(self.stage.now_ms + 2 * LOCK_MS + 5_000);
        self.converge("the slow job is done", |run| run.ledger.is_done());
        self.ledger.check_accepted_once(&mut self.stage.cluster);
    }

    fn check_dead_worker(&mut self) {
        log::debug!("a dead worker");
        let (index, place) = self.give_long_job();
        self.ledger.clean_from = None;
        self.kill(index);
        self.converge("the dead worker's job is done", |run| run.ledger.is_done());
        let state = self.stage.cluster.share_group(GROUP).records(JOBS, 0)[place.1 as usize].state;
        let job = self.ledger.job(place);
        assert_eq!((state, job.accepts), (ShareState::Accepted, 1), "{job:?}");
        assert!(job.delivery_count > 1, "the dead worker's delivery was not counted: {job:?}");
    }

    fn finish(mut self) -> Tally {
        self.workers.iter_mut().for_each(|worker| worker.is_leaving = true);
        self.converge("every worker has left", |run| run.workers.is_empty());
        assert_eq!(self.stage.cluster.protocol_errors(), [""; 0]);
        let accepted = self.ledger.jobs.iter().flatten().filter(|job| job.accepts > 0).count();
        Tally { accepted, ..Tally::default() }
    }
}

impl Scenario for Run {
    fn stage(&mut self) -> &mut Stage {
        &mut self.stage
    }

    fn step(&mut self) {
        self.ledger.audit(&mut self.stage.cluster);
        self.workers.retain_mut(|worker| {
            if !self.stage.is_due(worker.wakes_at_ms(&self.stage)) {
                return true;
            }
            worker.turn(&mut self.stage, &mut self.ledger);
            if worker.has_left() {
                self.stage.net.drop_client(worker.client);
            }
            !worker.has_left()
        });
    }

    fn wakes_at_ms(&self) -> Option<u64> {
        self.workers.iter().filter_map(|worker| worker.wakes_at_ms(&self.stage)).min()
    }
}
