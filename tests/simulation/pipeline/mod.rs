//! One run of exactly-once processing: a group's members transform records in transactions, while they are
//! killed, stopped and replaced by twins with the same transactional id.
//!
//! At every step the committed results are those of the inputs before the committed offsets, once each and in order.
//! No transaction is committed in part, unasked, by a zombie, or although it was said to have failed. A
//! `read_committed` consumer is given the committed records and no others.

mod ledger;
mod processor;

use std::collections::BTreeMap;

use pollka::core::Consumer;
use pollka::mock::{Api, LogRecord};
use pollka::{Assignor, Config, GroupProtocol, Offset};

use self::ledger::{Ledger, Origin};
use self::processor::{Processor, Takeovers};
use crate::markers::{
    ADD_OFFSETS, ADD_PARTITIONS, COMMIT_OFFSETS, END, FETCH_OFFSETS, FIND_COORDINATOR, INIT, PRODUCE,
};
use crate::random::Random;
use crate::stage::{LONGEST_FAULT_MS, Scenario, Stage, Targets};
use crate::world::Tally;

const INPUT: &str = "input";
const RESULTS: &str = "results";
const COPIES: &str = "copies";
const GROUP: &str = "pipeline";
const IDS: [&str; 3] = ["first", "second", "third"];
const MAX_PROCESSORS: usize = 4;

const TARGETS: Targets = Targets {
    topics: &[INPUT, RESULTS, COPIES],
    group: GROUP,
    transactional_ids: &IDS,
    requests: &[
        PRODUCE,
        PRODUCE,
        END,
        END,
        END,
        INIT,
        ADD_PARTITIONS,
        ADD_OFFSETS,
        COMMIT_OFFSETS,
        FETCH_OFFSETS,
        FIND_COORDINATOR,
        (Api::Heartbeat, &[14, 15, 16, 27], &[]),
    ],
};

struct Run {
    stage: Stage,
    config: Config,
    /// Oldest first.
    processors: Vec<Processor>,
    takeovers: Takeovers,
    ledger: Ledger,
    inputs: usize,
    is_calm: bool,
    /// A `read_committed` consumer of both outputs, and its number on the network.
    reader: (Consumer, usize),
    /// The offsets that it has been given.
    read: BTreeMap<(String, i32), Vec<i64>>,
}

pub fn run(seed: u64) -> Tally {
    let mut run = Run::new(seed);
    let process_percent = run.stage.random.pick(&[0, 10, 30]);
    for _ in 0..run.stage.random.range(5..=50) {
        run.append();
        // Faults come close behind new input, when transactions are under way.
        let pause_ms = run.stage.random.scale(300);
        run.run_for(pause_ms);
        match run.stage.random.percent(process_percent) {
            true => run.harm_processor(),
            false => run.stage.disturb(),
        }
        let pause_ms = run.stage.random.scale(4_000);
        run.run_for(pause_ms);
    }
    run.settle();
    run.check()
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut stage = Stage::new(Random(Random(seed ^ 0x7478).next()), &TARGETS);
        stage.choose_transactions();
        let partitions = stage.random.range(1..=3) as u32;
        let common = stage.config().memory(400_000);
        let mut reader = Consumer::new(&common, stage.random.next()).unwrap();
        stage.cluster.create_topic(INPUT, partitions);
        for (topic, count) in [(RESULTS, partitions), (COPIES, 1)] {
            stage.cluster.create_topic(topic, count);
            (0..count as i32).for_each(|index| reader.assign(topic, index, Offset::Beginning).unwrap());
        }
        let config = common.group_id(GROUP).auto_commit(false);
        let assignor = stage.random.pick(&[Assignor::Range, Assignor::CooperativeSticky]);
        let config = match stage.random.percent(35) {
            true => config.group_protocol(GroupProtocol::Consumer),
            false => config.assignors(&[assignor]).session_timeout_ms(10_000),
        };
        log::debug!("{config:?}");
        let mut run = Self {
            reader: (reader, stage.add_client()),
            stage,
            config,
            processors: Vec::new(),
            takeovers: Takeovers::default(),
            ledger: Ledger::new(partitions as usize),
            inputs: 0,
            is_calm: false,
            read: BTreeMap::new(),
        };
        (0..run.stage.random.range(1..=2) as usize).for_each(|id| run.start(id));
        run
    }

    fn start(&mut self, id: usize) {
        self.processors.push(Processor::new(id, &self.config, &mut self.stage));
    }

    fn append(&mut self) {
        for partition in &mut self.stage.cluster.topic(INPUT).unwrap().partitions {
            let count = self.stage.random.pick(&[0, 1, 1, 2, 5]);
            partition.append_records(&vec![LogRecord::new("input"); count]);
            self.inputs += count;
        }
    }

    fn harm_processor(&mut self) {
        let random = &mut self.stage.random;
        let (index, kind) = (random.below(self.processors.len()), random.below(5));
        let until_ms = self.stage.now_ms + random.scale(LONGEST_FAULT_MS / 100) * 100;
        let (id, any_id) = (self.processors[index].id, random.below(IDS.len()));
        let has_room = self.processors.len() < MAX_PROCESSORS;
        log::debug!("harm {kind} to processor {index} of {}, until {until_ms} ms", IDS[id]);
        match kind {
            0 if has_room => self.start(any_id),
            // Its supervisor takes it for dead.
            1 | 2 if has_room => {
                self.processors[index].asleep_until_ms = until_ms;
                self.start(id);
            }
            3 => self.processors[index].asleep_until_ms = until_ms,
            _ => {
                self.processors.remove(index).kill(&mut self.stage);
                self.start(id);
            }
        }
    }

    /// A processor that has had a fatal error takes its id back or exits. Only its id's newest is started again.
    fn supervise(&mut self) {
        while let Some(index) = self.processors.iter().position(Processor::has_stopped) {
            let id = self.processors[index].id;
            let is_newest = self.processors[index + 1..].iter().all(|other| other.id != id);
            if (is_newest || !self.is_calm) && self.stage.random.percent(if is_newest { 80 } else { 30 }) {
                self.processors[index].take_id_back(self.stage.now_ms);
                continue;
            }
            self.processors.remove(index).kill(&mut self.stage);
            if is_newest {
                self.start(id);
            }
        }
    }

    fn read(&mut self) {
        let (consumer, client) = &mut self.reader;
        let now = self.stage.now().instant;
        consumer.drive(&mut self.stage.host(*client), now);
        while let Some(batch) = consumer.next_batch().unwrap() {
            for record in &batch {
                let origin = Origin::decode(record.value.unwrap());
                let attempt = &self.ledger.attempts[origin.attempt];
                assert!(attempt.committed > 0, "{origin:?} was read, and is not committed");
                self.read.entry((batch.topic().into(), batch.partition())).or_default().push(record.offset);
            }
        }
        while consumer.next_event().is_some() {}
    }

    fn settle(&mut self) {
        self.stage.heal();
        self.is_calm = true;
        self.processors.iter_mut().for_each(|processor| processor.is_fickle = false);
        // The second round shows that those who are left can go on.
        for _ in 0..2 {
            self.append();
            self.converge("every input has a result", |run| run.ledger.results() == run.inputs);
        }
        self.converge("every transaction has ended", |run| {
            run.processors.iter().all(Processor::is_idle)
                && IDS.iter().all(|id| !run.stage.cluster.transaction(id).is_open())
        });
        self.converge("the results are read", |run| run.read.values().flatten().count() >= 2 * run.inputs);
    }

    fn check(mut self) -> Tally {
        assert_eq!(self.stage.cluster.protocol_errors(), [""; 0]);
        self.ledger.check_claims();
        assert_eq!(self.ledger.results(), self.inputs);
        for ((topic, partition), read) in &self.read {
            let committed = self.stage.cluster.partition(topic, *partition).committed_records();
            assert!(
                committed.iter().map(|record| &record.offset).eq(read),
                "{topic} {partition} was misread"
            );
            let mut next = BTreeMap::new();
            for origin in committed.iter().map(|record| Origin::decode(record.value.as_ref().unwrap())) {
                let expected = next.insert(origin.partition, origin.offset + 1).unwrap_or(0);
                assert_eq!(origin.offset, expected, "{origin:?} is out of order in {topic}");
            }
        }
        Tally { committed: 2 * self.inputs, aborted: self.ledger.aborted_records, ..Tally::default() }
    }

    fn reader_due_ms(&self) -> Option<u64> {
        self.stage.due_ms(self.reader.1, self.reader.0.deadline())
    }
}

impl Scenario for Run {
    fn stage(&mut self) -> &mut Stage {
        &mut self.stage
    }

    fn step(&mut self) {
        self.ledger.audit(&mut self.stage.cluster);
        for processor in &mut self.processors {
            if self.stage.is_due(processor.wakes_at_ms(&self.stage)) {
                processor.turn(&mut self.stage, &mut self.ledger, &mut self.takeovers);
            }
        }
        self.supervise();
        if self.stage.is_due(self.reader_due_ms()) {
            self.read();
        }
    }

    fn wakes_at_ms(&self) -> Option<u64> {
        let processors = self.processors.iter().map(|processor| processor.wakes_at_ms(&self.stage));
        processors.chain([self.reader_due_ms()]).flatten().min()
    }
}
