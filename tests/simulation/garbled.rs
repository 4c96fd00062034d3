//! A consumer group whose replies have wrong bytes inside right frames.
//!
//! Nothing can be promised of its records. Its members must not panic or spin, and once the replies are
//! right again, each must be able to leave.

use pollka::core::{Consumer, Instant};
use pollka::mock::Cluster;

use crate::batches;
use crate::group::choose_settings;
use crate::network::{Host, Net};
use crate::profile::TOPICS;
use crate::random::Random;
use crate::world::Pace;

const MEMBERS: usize = 3;

struct Run {
    cluster: Cluster,
    net: Net,
    members: Vec<Consumer>,
    now_ms: u64,
}

pub fn run(seed: u64) {
    let mut random = Random(seed);
    let (mut cluster, config) = choose_settings(&mut random);
    TOPICS.iter().for_each(|topic| _ = cluster.create_topic(topic, 3));
    let net = Net { garbled_percent: Some(random.pick(&[2, 10, 30])), ..Net::new(2, MEMBERS, &mut random) };
    let members = (0..MEMBERS).map(|_| Consumer::new(&config, random.next()).unwrap()).collect();
    let mut run = Run { cluster, net, members, now_ms: 1 };

    // Each change of subscription brings a rebalance, and each append a commit.
    for _ in 0..12 {
        let topics = &TOPICS[..random.range(1..=2) as usize];
        run.members[random.below(MEMBERS)].subscribe(topics).unwrap();
        let partition = run.cluster.partition(random.pick(&TOPICS), random.below(3) as i32);
        partition.append(&batches::compacted(&[(0, b"a"), (1, b"b")], 2));
        run.run_for(random.scale(20_000), |_| false);
    }

    // A connection keeps the versions that it was told of, right or wrong.
    run.net.garbled_percent = None;
    run.net.links.iter_mut().for_each(|link| link.cut(&mut random));
    run.members.iter_mut().for_each(Consumer::begin_close);
    run.run_for(1_500_000, Consumer::is_settled);
    for (client, member) in run.members.iter().enumerate() {
        assert!(member.is_settled(), "member {client} could not leave: {:?}", member.group_obstacle());
    }
}

impl Run {
    /// Ends early once every member `is_done`.
    fn run_for(&mut self, duration_ms: u64, is_done: fn(&Consumer) -> bool) {
        let (until_ms, mut pace) = (self.now_ms + duration_ms, Pace::default());
        loop {
            crate::NOW_MS.set(self.now_ms);
            self.net.advance(&mut self.cluster, self.now_ms);
            (0..MEMBERS).for_each(|client| self.turn(client));
            if self.members.iter().all(is_done) {
                return;
            }
            let members = self.members.iter().map(|member| member.deadline());
            let due = members
                .map(|deadline| deadline.map(|deadline| deadline.millis_since(Instant::default())))
                .chain([self.net.deadline_ms(self.now_ms), self.cluster.deadline_ms()]);
            if !pace.step(&mut self.now_ms, due.flatten().min(), until_ms) {
                return;
            }
        }
    }

    fn turn(&mut self, client: usize) {
        let host = &mut Host { net: &mut self.net, cluster: &mut self.cluster, client, now_ms: self.now_ms };
        let member = &mut self.members[client];
        member.drive(host, Instant::from_millis(self.now_ms));
        while let Some(rebalance) = member.next_rebalance() {
            log::debug!("member {client}: {rebalance:?}");
        }
        while let Some(polled) = member.next_batch().transpose() {
            log::debug!("member {client}: {polled:?}");
        }
    }
}
