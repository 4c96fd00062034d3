//! One run: a fault phase, then a calm phase that must converge, then the checks.
//!
//! A client gets a turn only when its descriptor is raised or its deadline has come, as under a real
//! loop. So a lost wake-up shows as a run that never converges, and a busy loop as time standing still.

use pollka::Acks;
use pollka::core::{Instant, Now};
use pollka::mock::Cluster;

use crate::history::History;
use crate::network::{Host, Link, Net, Silence};
use crate::profile::{Profile, TOPICS};
use crate::random::Random;
use crate::reader::Reader;
use crate::writer::Writer;

pub const START_UNIX_MS: i64 = 1_800_000_000_000;
const FAULT_KINDS: u8 = 28;
/// Longer than any timeout and backoff together.
const CONVERGE_MS: u64 = 900_000;
const MAX_STEPS_AT_ONE_TIME: usize = 50_000;
const PRODUCER: usize = 0;
const CONSUMER: usize = 1;

#[derive(Default, Clone)]
pub struct Client {
    pub asleep_until_ms: u64,
}

pub struct World {
    pub profile: Profile,
    pub random: Random,
    pub cluster: Cluster,
    pub net: Net,
    pub history: History,
    pub writer: Writer,
    pub reader: Reader,
    pub clients: Vec<Client>,
    /// Each run has only some kinds of fault, so that rare ones meet each other.
    pub fault_kinds: Vec<u8>,
    pub recreates: bool,
    pub now_ms: u64,
    pub unix_skew_ms: i64,
    /// Records that the application has yet to get into the queue.
    backlog: usize,
    held_batches: usize,
}

/// What a run did, to show that runs do something.
#[derive(Debug, Default, PartialEq)]
pub struct Tally {
    pub stored: usize,
    pub failed: usize,
    pub delivered: usize,
    pub retries: u64,
    pub gathered_writes: usize,
    /// Runs of a group in which no record was allowed to repeat.
    pub clean_groups: usize,
    /// Records of transactions that processors committed.
    pub committed: usize,
    /// Records of transactions that spools committed.
    pub spooled: usize,
    /// Records that reached a log in a transaction that was aborted.
    pub aborted: usize,
    /// Jobs of share groups.
    pub accepted: usize,
}

impl Tally {
    pub fn add(&mut self, other: &Self) {
        self.stored += other.stored;
        self.failed += other.failed;
        self.delivered += other.delivered;
        self.retries += other.retries;
        self.gathered_writes += other.gathered_writes;
        self.clean_groups += other.clean_groups;
        self.committed += other.committed;
        self.spooled += other.spooled;
        self.aborted += other.aborted;
        self.accepted += other.accepted;
    }
}

/// Moves virtual time, and notices when it stands still.
#[derive(Default)]
pub struct Pace(usize);

impl Pace {
    /// Goes on to `due_ms`. False if `until_ms` comes first.
    pub fn step(&mut self, now_ms: &mut u64, due_ms: Option<u64>, until_ms: u64) -> bool {
        let next_ms = due_ms.unwrap_or(u64::MAX).max(*now_ms);
        self.0 = if next_ms == *now_ms { self.0 + 1 } else { 0 };
        assert!(self.0 < MAX_STEPS_AT_ONE_TIME, "something spins");
        *now_ms = next_ms.min(until_ms.max(*now_ms));
        next_ms <= until_ms || self.0 > 0
    }
}

pub fn run(seed: u64) -> Tally {
    let mut world = World::new(seed);
    log::debug!("{:#?}", world.profile);
    world.fault_phase();
    world.calm_phase();
    world.check()
}

impl World {
    fn new(seed: u64) -> Self {
        let mut random = Random(Random(seed).next());
        let profile = Profile::new(&mut random);
        let net = Net::new(profile.brokers, 2, &mut random);
        let mut world = Self {
            cluster: profile.cluster(&mut random),
            writer: Writer::new(&profile, &mut random),
            reader: Reader::new(&profile, &mut random),
            fault_kinds: (0..FAULT_KINDS).filter(|&kind| kind == 0 || random.percent(50)).collect(),
            recreates: random.percent(30),
            held_batches: random.pick(&[0, 1, 40]),
            clients: vec![Client::default(); 2],
            history: History::default(),
            now_ms: 1,
            unix_skew_ms: 0,
            backlog: 0,
            net,
            profile,
            random,
        };
        (0..TOPICS.len()).for_each(|topic| world.create_topic(topic));
        // A gateway often boots before its link is up.
        if world.random.percent(25) {
            world.net.black_holes_ms.fill(world.random.scale(world.profile.fault_phase_ms));
        }
        world
    }

    fn fault_phase(&mut self) {
        // Faults come close behind bursts of records, when there is most to break.
        let (mut events, mut left) = (Vec::new(), self.profile.records);
        while left > 0 {
            let burst = self.random.scale(left as u64) as usize;
            events.push((self.random.range(1..=self.profile.fault_phase_ms), burst));
            left -= burst;
        }
        for _ in 0..self.profile.faults {
            let (burst_ms, _) = self.random.pick(&events);
            events.push(((burst_ms + self.random.scale(600)).saturating_sub(self.random.scale(20)), 0));
        }
        events.sort_unstable();
        for (time_ms, burst) in events {
            self.run_until(time_ms, |_| false);
            self.backlog += burst;
            if burst == 0 {
                self.inject_fault();
            }
        }
    }

    fn calm_phase(&mut self) {
        log::debug!("calm");
        self.heal();
        self.held_batches = 0;
        let is_flushed = |world: &mut Self| world.backlog == 0 && world.writer.producer.queued_records() == 0;
        self.converge("the producer", is_flushed);
        // Timeouts of half-open connections, and backoffs, run out.
        self.run_until(self.now_ms + 200_000, |_| false);
        // A broker that hangs on a request which needs no answer is as dead, and as quiet.
        let may_hang = |link: &Link| self.profile.acks == Acks::None && link.belongs_to(PRODUCER);
        for link in
            self.net.links.iter_mut().filter(|link| link.stalled_until_ms == u64::MAX || may_hang(link))
        {
            link.stalled_until_ms = 0;
            link.cut(&mut self.random);
        }
        self.run_until(self.now_ms + 20_000, |_| false);
        assert_eq!(self.writer.producer.deadline(), None, "an idle producer has a timer");

        if self.profile.has_patience() {
            self.writer.expect_success();
        }
        self.backlog = 10;
        self.converge("the producer", is_flushed);
        // With acks=0, records are still on their way.
        self.run_until(self.now_ms + 1_000, |_| false);
        self.converge("the consumer", |world| world.reader.has_caught_up(&mut world.cluster));
        self.run_until(self.now_ms + 1_000, |_| false);
        self.reader.take_batches(&mut self.cluster, 100, 0);
    }

    fn converge(&mut self, who: &str, is_done: impl Fn(&mut Self) -> bool) {
        let has_converged = self.run_until(self.now_ms + CONVERGE_MS, is_done);
        assert!(
            has_converged,
            "{who} did not converge; the producer waits for {:?}",
            self.writer.producer.obstacle()
        );
    }

    fn check(mut self) -> Tally {
        assert_eq!(self.cluster.protocol_errors(), [""; 0]);
        (0..TOPICS.len()).for_each(|topic| self.history.note_topic(&mut self.cluster, topic));
        self.writer.check(&self.profile, &self.history);
        self.reader.check(&mut self.cluster);
        let retries = self.writer.producer.stats(Instant::default()).retries;
        Tally {
            stored: self.writer.stored,
            failed: self.writer.failed,
            delivered: self.reader.delivered,
            retries,
            gathered_writes: self.net.gathered_writes,
            ..Tally::default()
        }
    }

    /// Runs until `is_done`, or else until `until_ms`.
    fn run_until(&mut self, until_ms: u64, is_done: impl Fn(&mut Self) -> bool) -> bool {
        let mut pace = Pace::default();
        loop {
            crate::NOW_MS.set(self.now_ms);
            self.net.advance(&mut self.cluster, self.now_ms);
            self.run_producer();
            self.run_consumer();
            self.audit();
            if is_done(self) {
                return true;
            }
            let deadlines = [PRODUCER, CONSUMER].map(|client| self.wakes_at_ms(client));
            let others = [self.net.deadline_ms(self.now_ms), self.cluster.deadline_ms()];
            if !pace.step(&mut self.now_ms, deadlines.into_iter().chain(others).flatten().min(), until_ms) {
                return false;
            }
        }
    }

    fn wakes_at_ms(&self, client: usize) -> Option<u64> {
        let deadline = match client {
            _ if self.net.is_signalled[client] => Some(Instant::default()),
            PRODUCER if self.writer.producer.has_reports() => Some(Instant::default()),
            PRODUCER if self.backlog > 0 && self.writer.producer.queued_records() == 0 => {
                Some(Instant::default())
            }
            PRODUCER => self.writer.producer.deadline(),
            _ => self.reader.consumer.deadline(),
        };
        Some(deadline?.millis_since(Instant::default()).max(self.clients[client].asleep_until_ms))
    }

    /// Whether `client` is owed a turn. It takes the signal.
    fn is_woken(&mut self, client: usize) -> bool {
        let is_woken = self.wakes_at_ms(client).is_some_and(|due_ms| due_ms <= self.now_ms);
        self.net.is_signalled[client] &= !is_woken;
        is_woken
    }

    fn now(&self) -> Now {
        let unix_ms = START_UNIX_MS + self.now_ms as i64 + self.unix_skew_ms;
        Now { instant: Instant::from_millis(self.now_ms), unix_ms }
    }

    fn run_producer(&mut self) {
        let now = self.now();
        if self.is_woken(PRODUCER) {
            let host = &mut Host {
                net: &mut self.net,
                cluster: &mut self.cluster,
                client: PRODUCER,
                now_ms: self.now_ms,
            };
            self.writer.producer.drive(host, now.instant);
            self.writer.take_reports(self.random.scale(1_000) as usize);
            self.writer.producer.assert_invariants();
        }
        while self.backlog > 0
            && self.now_ms >= self.clients[PRODUCER].asleep_until_ms
            && self.writer.produce(&self.profile, now, &mut self.random)
        {
            self.backlog -= 1;
        }
    }

    /// Checks that neither client sleeps with something to send.
    fn audit(&mut self) {
        if self.now_ms >= self.profile.ages_at_ms {
            return;
        }
        let now = Instant::from_millis(self.now_ms);
        for client in [PRODUCER, CONSUMER] {
            let deadline = if client == PRODUCER {
                self.writer.producer.deadline()
            } else {
                self.reader.consumer.deadline()
            };
            let is_asleep = self.now_ms < self.clients[client].asleep_until_ms;
            if is_asleep || self.net.is_signalled[client] || deadline.is_some_and(|deadline| deadline <= now)
            {
                continue;
            }
            let (producer, consumer) = (&mut self.writer.producer, &mut self.reader.consumer);
            log::trace!("client {client} is given a turn that it has not asked for");
            let before = [producer.stats(now), consumer.stats()][client].requests;
            if client == PRODUCER {
                producer.force_turn();
                producer.drive(&mut Silence, now);
            } else {
                consumer.force_turn();
                consumer.drive(&mut Silence, now);
            }
            let after = [producer.stats(now), consumer.stats()][client].requests;
            assert_eq!(before, after, "client {client} had a request to send, and asked for no turn");
        }
    }

    pub fn purge(&mut self) {
        let host = &mut Host {
            net: &mut self.net,
            cluster: &mut self.cluster,
            client: PRODUCER,
            now_ms: self.now_ms,
        };
        self.writer.producer.purge(host, Instant::from_millis(self.now_ms));
    }

    fn run_consumer(&mut self) {
        self.reader.release(self.held_batches);
        if self.is_woken(CONSUMER) {
            let host = &mut Host {
                net: &mut self.net,
                cluster: &mut self.cluster,
                client: CONSUMER,
                now_ms: self.now_ms,
            };
            self.reader.consumer.drive(host, Instant::from_millis(self.now_ms));
            self.reader.take_batches(&mut self.cluster, self.random.scale(100) as usize, self.held_batches);
            self.reader.release(self.held_batches);
            self.reader.consumer.assert_invariants();
        }
    }
}
