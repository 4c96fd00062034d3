//! What the runs of transactions and of share groups have in common: a cluster, a network, a clock and their faults.

use pollka::core::{Instant, Now};
use pollka::mock::{Api, Cluster, Fault};
use pollka::{Config, ErrorCode};

use crate::network::{Host, Net};
use crate::random::Random;
use crate::world::{Pace, START_UNIX_MS};

/// Longer than any session, timeout and backoff together.
const CONVERGE_MS: u64 = 1_500_000;
/// No fault that ends by itself lasts longer.
pub const LONGEST_FAULT_MS: u64 = 70_000;

/// An API, the codes that it may be refused with, and those that may come although it was carried out.
pub type Failures = (Api, &'static [i16], &'static [i16]);

#[derive(Debug, Clone, Copy)]
enum Harm {
    Refusal,
    LostReply,
    LateRequest,
    CutLink,
    StalledLink,
    BlackHole,
    StoppedBroker,
    StaleMetadata,
    NewLeader,
    NewCoordinator,
}

const HARMS: [Harm; 14] = [
    Harm::Refusal,
    Harm::Refusal,
    Harm::LostReply,
    Harm::LostReply,
    Harm::LateRequest,
    Harm::LateRequest,
    Harm::LateRequest,
    Harm::CutLink,
    Harm::StalledLink,
    Harm::BlackHole,
    Harm::StoppedBroker,
    Harm::StaleMetadata,
    Harm::NewLeader,
    Harm::NewCoordinator,
];

/// What a run's faults may hit.
pub struct Targets {
    pub topics: &'static [&'static str],
    pub group: &'static str,
    pub transactional_ids: &'static [&'static str],
    pub requests: &'static [Failures],
}

pub struct Stage {
    pub random: Random,
    pub cluster: Cluster,
    pub net: Net,
    pub now_ms: u64,
    targets: &'static Targets,
    /// Each run has only some kinds of fault, so that rare ones meet each other.
    harms: Vec<Harm>,
}

impl Stage {
    pub fn new(mut random: Random, targets: &'static Targets) -> Self {
        let brokers = random.range(1..=3) as u32;
        let mut cluster = Cluster::new(brokers);
        cluster.options.replicas = Some(random.pick(&[1, 3]));
        cluster.options.adds_unknown_tags = random.percent(10);
        let net = Net::new(brokers, 0, &mut random);
        let mut harms = Vec::from_iter(HARMS.into_iter().filter(|_| random.percent(50)));
        harms.push(random.pick(&HARMS));
        Self { random, cluster, net, now_ms: 1, targets, harms }
    }

    /// Makes it Kafka 4 with either version of transactions, or Kafka 3.
    pub fn choose_transactions(&mut self) {
        let options = &mut self.cluster.options;
        options.has_old_transactions = self.random.percent(50);
        options.marker_delay_ms = Some(self.random.pick(&[0, 2, 2, 50, 1_500]));
        options.reverses_aborted = self.random.percent(50);
        log::debug!("{options:?}");
        if options.has_old_transactions && self.random.percent(50) {
            let produce = [(Api::Produce, 9), (Api::InitProducerId, 4), (Api::EndTxn, 3)];
            for (api, version) in
                produce.into_iter().chain([(Api::AddOffsetsToTxn, 3), (Api::TxnOffsetCommit, 3)])
            {
                self.cluster.limit_version(api, version);
            }
        }
        self.cluster.set_producer_epoch(self.random.pick(&[0, 0, i16::MAX - 4]));
    }

    /// The settings that every client starts from.
    pub fn config(&mut self) -> Config {
        let seeds = Vec::from_iter(self.cluster.broker_ids().map(|id| format!("broker-{id}:9092")));
        Config::new(&seeds.join(","))
            .lazy_memory(true)
            .socket_timeout_ms(self.random.pick(&[3_000, 15_000]))
            .metadata_max_age_ms(20_000)
            .allow_topic_creation(false)
    }

    /// The number of a new client, which is owed a first turn.
    pub fn add_client(&mut self) -> usize {
        self.net.is_signalled.push(true);
        self.net.is_signalled.len() - 1
    }

    pub fn now(&self) -> Now {
        Now { instant: Instant::from_millis(self.now_ms), unix_ms: START_UNIX_MS + self.now_ms as i64 }
    }

    /// When a client with this deadline is owed a turn.
    pub fn due_ms(&self, client: usize, deadline: Option<Instant>) -> Option<u64> {
        if self.net.is_signalled[client] {
            return Some(0);
        }
        deadline.map(|deadline| deadline.millis_since(Instant::default()))
    }

    pub fn is_due(&self, due_ms: Option<u64>) -> bool {
        due_ms.is_some_and(|due_ms| due_ms <= self.now_ms)
    }

    /// The network for one turn of a client. It takes the signal.
    pub fn host(&mut self, client: usize) -> Host<'_> {
        self.net.is_signalled[client] = false;
        Host { net: &mut self.net, cluster: &mut self.cluster, client, now_ms: self.now_ms }
    }

    /// Brings about one fault of the network or the cluster.
    pub fn disturb(&mut self) {
        let (random, cluster) = (&mut self.random, &mut self.cluster);
        let harm = random.pick(&self.harms);
        let broker = random.range(1..=*cluster.broker_ids().end() as u64) as i32;
        let until_ms = self.now_ms + random.scale(LONGEST_FAULT_MS);
        let link = random.below(self.net.links.len().max(1));
        log::debug!("fault {harm:?}: broker {broker}, until {until_ms} ms");
        match (harm, self.net.links.get_mut(link)) {
            (Harm::Refusal | Harm::LostReply | Harm::LateRequest, _) => self.fail_request(harm),
            (Harm::CutLink, Some(link)) => link.cut(random),
            (Harm::StalledLink, Some(link)) => link.stalled_until_ms = link.stalled_until_ms.max(until_ms),
            (Harm::CutLink | Harm::StalledLink, None) => {}
            (Harm::BlackHole, _) => self.net.black_holes_ms[broker as usize - 1] = until_ms,
            (Harm::StoppedBroker, _) => match cluster.broker_ids().find(|&id| !cluster.is_running(id)) {
                Some(stopped) => cluster.start_broker(stopped),
                None => cluster.stop_broker(broker),
            },
            (Harm::StaleMetadata, _) => cluster.set_lagging(broker, random.percent(50)),
            (Harm::NewLeader, _) => {
                let partitions = &mut cluster.topic(random.pick(self.targets.topics)).unwrap().partitions;
                let index = random.below(partitions.len());
                partitions[index].elect(broker);
            }
            (Harm::NewCoordinator, _) => match self.targets.transactional_ids {
                ids @ [_, ..] if random.percent(60) => {
                    cluster.transaction(random.pick(ids)).move_coordinator()
                }
                _ => cluster.group(self.targets.group).move_coordinator(),
            },
        }
    }

    fn fail_request(&mut self, harm: Harm) {
        let random = &mut self.random;
        let (api, refusals, afterwards) = random.pick(self.targets.requests);
        let fault = match (harm, random.below(6)) {
            (Harm::LateRequest, _) => Fault::Late(random.scale(40) as u32 * 100),
            (Harm::LostReply, 0) => Fault::Hang,
            (Harm::LostReply, 1 | 2) if !afterwards.is_empty() => {
                Fault::FailAfterwards(ErrorCode(random.pick(afterwards)))
            }
            (Harm::LostReply, _) => Fault::DropReply,
            (_, 0) => Fault::Throttle(random.scale(3_000) as u32),
            _ => Fault::Refuse(ErrorCode(random.pick(refusals))),
        };
        log::debug!("{api:?}: {fault:?}");
        (0..random.pick(&[1, 1, 1, 3])).for_each(|_| self.cluster.inject(api, fault));
    }

    /// Ends every fault but those that end by themselves.
    pub fn heal(&mut self) {
        log::debug!("calm");
        self.cluster.clear_faults();
        self.net.black_holes_ms.fill(0);
        for broker in self.cluster.broker_ids() {
            self.cluster.start_broker(broker);
            self.cluster.set_lagging(broker, false);
        }
    }
}

/// Programs on a stage. As under a real loop, one gets a turn only when its descriptor is raised or its deadline has come.
pub trait Scenario: Sized {
    fn stage(&mut self) -> &mut Stage;

    /// Checks what the cluster has just done, and gives a turn to each program that is owed one.
    fn step(&mut self);

    /// When the next is owed one.
    fn wakes_at_ms(&self) -> Option<u64>;

    /// Runs until `is_done`, or else for `duration_ms`.
    fn run_until(&mut self, duration_ms: u64, is_done: impl Fn(&mut Self) -> bool) -> bool {
        let until_ms = self.stage().now_ms + duration_ms;
        let mut pace = Pace::default();
        loop {
            let stage = self.stage();
            crate::NOW_MS.set(stage.now_ms);
            stage.net.advance(&mut stage.cluster, stage.now_ms);
            self.step();
            if is_done(self) {
                return true;
            }
            let programs_ms = self.wakes_at_ms();
            let stage = self.stage();
            let due = [programs_ms, stage.net.deadline_ms(stage.now_ms), stage.cluster.deadline_ms()];
            if !pace.step(&mut stage.now_ms, due.into_iter().flatten().min(), until_ms) {
                return false;
            }
        }
    }

    fn run_for(&mut self, duration_ms: u64) {
        self.run_until(duration_ms, |_| false);
    }

    #[track_caller]
    fn converge(&mut self, what: &str, is_done: impl Fn(&mut Self) -> bool) {
        assert!(
            self.run_until(CONVERGE_MS, is_done),
            "with no fault left, it never came to pass that {what}"
        );
    }
}
