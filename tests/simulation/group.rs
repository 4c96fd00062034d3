//! One run of a consumer group: members come, stall, go and die under faults, and then it must settle.
//!
//! At every step, no partition has two owners whom the coordinator still counts, and no commit has
//! passed an unprocessed record. At the end every record has been processed, and only once if every
//! exit was clean. Once all is calm, the slowest handler must get through a large batch with no repeat.

use std::collections::BTreeMap;
use std::ops::Range;

use pollka::core::Instant;
use pollka::mock::{Api, Cluster, Fault};
use pollka::{Assignor, Config, ErrorCode, GroupProtocol};

use crate::batches;
use crate::member::{Ledger, Member, Place, RECORD_MS, SLOWEST_RECORD_MS};
use crate::network::{Host, Net};
use crate::profile::TOPICS;
use crate::random::Random;
use crate::world::Tally;

const GROUP: &str = "workers";
const MAX_MEMBERS: usize = 4;
/// At the slowest pace, this outlasts any session.
const LARGE_BATCH_RECORDS: usize = 600;

/// The codes that can come while the coordinator's own state is unchanged, and one that nobody knows.
const REFUSALS: &[(Api, &[i16])] = &[
    (Api::FindCoordinator, &[-1, 14, 15, 30, 999]),
    (Api::JoinGroup, &[-1, 14, 15, 16, 23, 26, 27, 30, 81, 999]),
    (Api::SyncGroup, &[-1, 14, 15, 16, 27, 30, 999]),
    (Api::Heartbeat, &[-1, 14, 15, 16, 27, 30, 999]),
    (Api::LeaveGroup, &[14, 15, 16]),
    (Api::OffsetCommit, &[-1, 3, 7, 12, 14, 15, 16, 22, 27, 28, 29, 30, 113, 999]),
    (Api::OffsetFetch, &[-1, 14, 15, 16, 29, 30, 88, 999]),
    (Api::ConsumerGroupHeartbeat, &[-1, 14, 15, 16, 30, 42, 81, 111, 112, 999]),
];

struct Run {
    random: Random,
    cluster: Cluster,
    net: Net,
    config: Config,
    /// By client number. One that has gone leaves its place empty.
    members: Vec<Option<Member>>,
    ledger: Ledger,
    /// Each partition's committed offset, as last seen.
    committed: BTreeMap<Place, usize>,
    now_ms: u64,
}

pub fn run(seed: u64) -> Tally {
    let mut run = Run::new(seed);
    // Runs with only the first few kinds have nothing that excuses a repeat.
    let kinds = run.random.pick(&[8, 11, 18]);
    for _ in 0..run.random.scale(80) {
        let until_ms = run.now_ms + run.random.scale(20_000);
        run.run_until(until_ms, |_| false);
        let kind = run.random.below(kinds);
        run.act(kind);
        run.vary_work(kinds > 8);
    }
    run.settle();
    run.check()
}

/// Two brokers with no topics, and what every member is given.
pub fn choose_settings(random: &mut Random) -> (Cluster, Config) {
    let mut cluster = Cluster::new(2);
    let config = Config::new("broker-1:9092,broker-2:9092").memory(200_000).lazy_memory(true).group_id(GROUP);
    let config = config.metadata_max_age_ms(20_000).auto_commit_interval_ms(random.pick(&[100, 5_000]));
    let assignor = random.pick(&[Assignor::Range, Assignor::RoundRobin, Assignor::CooperativeSticky]);
    let config = match random.percent(35) {
        true => config.group_protocol(GroupProtocol::Consumer),
        false => config.assignors(&[assignor]).session_timeout_ms(random.pick(&[10_000, 45_000])),
    };
    if random.percent(25) {
        let oldest = [(Api::JoinGroup, 1), (Api::SyncGroup, 0), (Api::Heartbeat, 0), (Api::LeaveGroup, 0)];
        let more = [(Api::FindCoordinator, 0), (Api::OffsetCommit, 2), (Api::OffsetFetch, 2)];
        oldest.into_iter().chain(more).for_each(|(api, version)| cluster.limit_version(api, version));
    }
    (cluster, config)
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut random = Random(Random(!seed).next());
        let (cluster, config) = choose_settings(&mut random);
        let net = Net::new(2, 0, &mut random);
        let mut run = Self {
            random,
            cluster,
            net,
            config,
            members: Vec::new(),
            ledger: Ledger::default(),
            committed: BTreeMap::new(),
            now_ms: 1,
        };
        log::debug!("{:?}", run.config);
        // The second topic is created later.
        run.grow(0, 3);
        run.act(0);
        run
    }

    fn grow(&mut self, topic: usize, added: usize) {
        let count = self.cluster.topic(TOPICS[topic]).map_or(0, |topic| topic.partitions.len());
        self.cluster.create_topic(TOPICS[topic], (count + added) as u32);
        self.ledger
            .counts
            .extend((count..count + added).map(|index| ((TOPICS[topic].into(), index as i32), Vec::new())));
    }

    fn append(&mut self) {
        for ((topic, partition), counts) in &mut self.ledger.counts {
            for _ in 0..self.random.below(3) {
                self.cluster
                    .partition(topic, *partition)
                    .append(&batches::compacted(&[(0, b"a"), (1, b"b")], 2));
                counts.extend([0, 0]);
            }
        }
    }

    /// Returns its partition and its offsets.
    fn append_large(&mut self) -> (Place, Range<usize>) {
        let index = self.random.below(self.ledger.counts.len());
        let (place, counts) = self.ledger.counts.iter_mut().nth(index).unwrap();
        let values: Vec<_> = (0..LARGE_BATCH_RECORDS as i64).map(|delta| (delta, &b"a"[..])).collect();
        self.cluster.partition(&place.0, place.1).append(&batches::compacted(&values, values.len() as i32));
        let offsets = counts.len()..counts.len() + LARGE_BATCH_RECORDS;
        counts.resize(offsets.end, 0);
        (place.clone(), offsets)
    }

    /// Handlers change their pace or begin to fail, and large batches come.
    fn vary_work(&mut self, may_fail: bool) {
        if self.random.percent(4) {
            self.append_large();
        }
        for member in self.members.iter_mut().flatten() {
            if self.random.percent(10) {
                member.record_ms = self.random.pick(&RECORD_MS);
            }
            if may_fail && self.random.percent(5) {
                member.is_failing = true;
            }
        }
    }

    fn act(&mut self, kind: usize) {
        let alive: Vec<usize> =
            (0..self.members.len()).filter(|&client| self.members[client].is_some()).collect();
        let client = (!alive.is_empty()).then(|| self.random.pick(&alive));
        let (broker, duration_ms) = (self.random.range(1..=2) as i32, self.random.scale(90_000));
        log::debug!("act {kind}: client {client:?}, broker {broker}, {duration_ms} ms");
        self.append();
        match (kind, client.and_then(|client| self.members[client].as_mut())) {
            (0 | 1, _) if alive.len() < MAX_MEMBERS => {
                self.members.push(Some(Member::new(&self.config, &TOPICS, &mut self.random)));
                self.net.is_signalled.push(false);
            }
            (2, Some(member)) => {
                member.wrap_up(&mut self.ledger);
                member.consumer.begin_close();
                member.is_closing = true;
            }
            (3, Some(member)) => member.busy_until_ms = self.now_ms + duration_ms,
            (4, _) if self.ledger.counts.len() < 9 => self.grow(broker as usize - 1, 1),
            (5, Some(member)) if !member.is_closing => {
                member.consumer.subscribe(&TOPICS[..self.random.range(1..=2) as usize]).unwrap();
            }
            (6, _) => self.cluster.partition(TOPICS[0], 0).elect(broker),
            (7, _) => self.cluster.group(GROUP).move_coordinator(),
            (8 | 9, _) => {
                let (api, codes) = self.random.pick(REFUSALS);
                let refusal = Fault::Refuse(ErrorCode(self.random.pick(codes)));
                let fault = self.random.pick(&[
                    refusal,
                    refusal,
                    refusal,
                    Fault::DropReply,
                    Fault::Hang,
                    Fault::Throttle(900),
                ]);
                log::debug!("{api:?}: {fault:?}");
                self.cluster.inject(api, fault);
            }
            (10..=12, _) if !self.net.links.is_empty() => {
                let index = self.random.below(self.net.links.len());
                match kind {
                    10 | 11 => self.net.links[index].cut(&mut self.random),
                    _ => self.net.links[index].stalled_until_ms = self.now_ms + duration_ms,
                }
            }
            (13, Some(member)) => member.asleep_until_ms = self.now_ms + duration_ms,
            (14, Some(_)) => {
                self.ledger.is_unclean = true;
                client.into_iter().for_each(|client| self.remove(client));
            }
            (15, _) => self.cluster.stop_broker(broker),
            (16 | 17, _) => self.cluster.start_broker(broker),
            _ => {}
        }
    }

    fn remove(&mut self, client: usize) {
        self.members[client] = None;
        self.net.drop_client(client);
    }

    fn settle(&mut self) {
        log::debug!("calm");
        self.cluster.clear_faults();
        self.cluster.broker_ids().for_each(|broker| self.cluster.start_broker(broker));
        self.act(0);
        if self.members.iter().flatten().all(|member| member.is_closing) {
            self.run_until(self.now_ms + 400_000, |_| false);
            self.act(0);
        }
        for member in self.members.iter_mut().flatten().filter(|member| !member.is_closing) {
            member.consumer.subscribe(&TOPICS).unwrap();
        }
        let is_settled = |run: &Self| {
            let loads = || run.members.iter().flatten().map(|member| member.consumer.assignment().count());
            // Range may give one member the spare partition of each topic.
            let is_even = loads().max() <= loads().min().map(|least| least + TOPICS.len());
            is_even
                && loads().sum::<usize>() == run.ledger.counts.len()
                && !run.ledger.counts.values().flatten().any(|&n| n == 0)
        };
        assert!(self.run_until(self.now_ms + 1_500_000, is_settled), "the group did not settle");

        // Whoever is left reads on, and then leaves cleanly.
        self.append();
        assert!(self.run_until(self.now_ms + 1_500_000, is_settled), "the group did not read on");
        // Stalled links and sleeping members outlast the faults that began them.
        self.run_until(self.now_ms + 100_000, |_| false);
        assert!(self.run_until(self.now_ms + 1_500_000, is_settled), "the group did not stay settled");
        self.check_slowest_pace();
        for member in self.members.iter_mut().flatten() {
            member.wrap_up(&mut self.ledger);
            member.consumer.begin_close();
            member.is_closing = true;
        }
        let is_empty = |run: &Self| run.members.iter().all(Option::is_none);
        assert!(self.run_until(self.now_ms + 400_000, is_empty), "a member could not leave");
    }

    /// Every handler turns slow at once, and a large batch must still be processed once and committed.
    fn check_slowest_pace(&mut self) {
        log::debug!("slowest pace");
        for member in self.members.iter_mut().flatten() {
            member.record_ms = SLOWEST_RECORD_MS;
            member.is_failing = false;
        }
        let (place, offsets) = self.append_large();
        let is_done = |run: &Self| {
            run.committed[&place] > offsets.start && !run.ledger.counts[&place][offsets.clone()].contains(&0)
        };
        let limit_ms = 2 * LARGE_BATCH_RECORDS as u64 * SLOWEST_RECORD_MS;
        assert!(self.run_until(self.now_ms + limit_ms, is_done), "a slow handler made no progress");
        let counts = &self.ledger.counts[&place][offsets];
        assert!(counts.iter().all(|&count| count == 1), "a slow handler got records again");
    }

    fn check(mut self) -> Tally {
        assert_eq!(self.cluster.protocol_errors(), [""; 0]);
        let delivered = self.ledger.counts.values().flatten().sum::<u32>() as usize;
        for ((topic, partition), counts) in self.ledger.counts.iter().filter(|_| !self.ledger.is_unclean) {
            assert!(
                counts.iter().all(|&count| count == 1),
                "{topic} {partition} repeated records: {counts:?}"
            );
            let committed = self.cluster.group(GROUP).committed(topic, *partition).unwrap_or(0);
            assert_eq!(committed, counts.len() as i64, "{topic} {partition} was not committed to its end");
        }
        Tally { delivered, clean_groups: (!self.ledger.is_unclean).into(), ..Tally::default() }
    }

    fn check_invariants(&mut self) {
        let (group, mut owners) = (self.cluster.group(GROUP), BTreeMap::new());
        for member in self.members.iter().flatten() {
            let Some(id) = member.consumer.member_id().filter(|id| group.members().any(|known| known == *id))
            else {
                continue;
            };
            for place in member.consumer.assignment() {
                assert_eq!(owners.insert(place, id), None, "{place:?} also belongs to {id}");
            }
        }
        for ((topic, partition), counts) in &self.ledger.counts {
            let committed = group.committed(topic, *partition).unwrap_or(0) as usize;
            // Commits carry no sequence. An owner makes up for a late one, unless it has already let go.
            let earlier = self.committed.insert((topic.clone(), *partition), committed).unwrap_or(0);
            let has_gone_back = earlier > committed;
            self.ledger.is_unclean |= has_gone_back && !owners.contains_key(&(topic.as_str(), *partition));
            assert!(
                !counts[earlier.min(committed)..committed].contains(&0),
                "{topic} {partition} is committed past an unprocessed record"
            );
        }
    }

    fn wakes_at_ms(&self, client: usize) -> Option<u64> {
        let member = self.members[client].as_ref()?;
        let due_ms = if self.net.is_signalled[client] { 0 } else { member.wakes_at_ms(self.now_ms)? };
        Some(due_ms.max(member.asleep_until_ms).max(member.handling_until_ms))
    }

    fn run_until(&mut self, until_ms: u64, is_done: impl Fn(&Self) -> bool) -> bool {
        let mut pace = crate::world::Pace::default();
        loop {
            crate::NOW_MS.set(self.now_ms);
            self.net.advance(&mut self.cluster, self.now_ms);
            self.check_invariants();
            for client in 0..self.members.len() {
                if self.wakes_at_ms(client).is_some_and(|due_ms| due_ms <= self.now_ms) {
                    self.turn(client);
                }
            }
            if is_done(self) {
                return true;
            }
            let clients = (0..self.members.len()).map(|client| self.wakes_at_ms(client));
            let due = clients
                .chain([self.net.deadline_ms(self.now_ms), self.cluster.deadline_ms()])
                .flatten()
                .min();
            if !pace.step(&mut self.now_ms, due, until_ms) {
                return false;
            }
        }
    }

    fn turn(&mut self, client: usize) {
        let Some(member) = &mut self.members[client] else { return };
        self.net.is_signalled[client] = false;
        let host = &mut Host { net: &mut self.net, cluster: &mut self.cluster, client, now_ms: self.now_ms };
        member.consumer.drive(host, Instant::from_millis(self.now_ms));
        member.work(&mut self.ledger, self.now_ms, &mut self.random);
        member.consumer.assert_invariants();
        if member.is_closing && member.consumer.is_settled() {
            self.remove(client);
        }
    }
}
