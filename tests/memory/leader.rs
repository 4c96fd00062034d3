//! The leader of a large classic group stays within the group's shares of the plan.

use std::env;
use std::io::{BufRead, BufReader, Write, stdin};
use std::process::{Command, Stdio};
use std::time::Instant;

use pollka::{Config, Consumer, mock};

use crate::heap::{Meter, allocations};
use crate::plans::share;
use crate::support::{Cluster, Crowd, Group};
use crate::traffic::TIMEOUT_MS;

/// Set in the process that runs the brokers and the other members, whose heap must not be counted.
const ASSIGNOR: &str = "POLLKA_CROWD_ASSIGNOR";
const MEMBERS: usize = 200;
const TOPICS: usize = 200;
const PARTITIONS: usize = 40;

pub fn leading_200_members_on_200_topics_stays_within_the_plan() {
    let names: Vec<String> = (0..TOPICS).map(|index| format!("{index:060}")).collect();
    if let Ok(assignor) = env::var(ASSIGNOR) {
        return host(&assignor, &names);
    }
    for assignor in ["range", "roundrobin", "cooperative-sticky"] {
        let mut command = Command::new(env::current_exe().unwrap());
        let mut host =
            command.env(ASSIGNOR, assignor).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(host.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let (bootstrap, group) = line.split_once(' ').unwrap();
        let mut config = Config::new(bootstrap).group_id(group).lazy_memory(false);
        config.set("partition.assignment.strategy", assignor).unwrap();
        config.set("heartbeat.interval.ms", "100").unwrap().set("metadata.max.age.ms", "500").unwrap();

        let meter = Meter::start();
        let mut consumer = Consumer::new(config).unwrap();
        // Making a client tries to allocate its whole budget, which would be the peak.
        let built_bytes = meter.live_bytes();
        let meter = Meter::start();
        consumer.subscribe(&names).unwrap();
        await_share(&mut consumer, |count| count > 0);
        writeln!(host.stdin.as_mut().unwrap()).unwrap();
        // Under the range assignor the first 40 members get one partition of every topic.
        let even_share = if assignor == "range" { TOPICS } else { TOPICS * PARTITIONS / MEMBERS };
        await_share(&mut consumer, |count| count == even_share);
        // Rounds may still follow the last member's arrival. After them, counting again allocates nothing.
        let start = Instant::now();
        while allocates_while_idle(&mut consumer) {
            assert!(start.elapsed().as_millis() < TIMEOUT_MS.into(), "the leader goes on allocating");
        }
        // Nothing is compressed here, and the room for codecs would hide an excess.
        let plan = consumer.plan();
        meter.assert_within(plan.budget_bytes() - built_bytes - share(plan, "codec state").bytes, assignor);
        drop(host.stdin.take());
        assert!(host.wait().unwrap().success());
    }
}

pub fn the_default_member_has_room_for_a_large_group_beside_its_batches() {
    let config = Config::default().group_id("group");
    let (default, named) =
        (Consumer::new(config.clone()).unwrap(), Consumer::new(config.memory(8 << 20)).unwrap());
    assert!(default.plan().budget_bytes() <= 11 << 20);
    assert!(share(default.plan(), "receive space").bytes >= 3 * 1_048_600);
    for (plan, partitions) in [(default.plan(), 10_240), (named.plan(), 2_560)] {
        println!("{plan}");
        assert_eq!(share(plan, "topics").count, 256);
        assert_eq!(share(plan, "partitions").count, partitions);
        assert!(share(plan, "receive space").bytes > 2 * 1_048_600);
        assert!(share(plan, "decompression space").bytes > 1 << 20);
        assert!(share(plan, "codec state").bytes > 2_590_000);
    }
}

/// Prints the brokers and the group, starts the other members after a line of input, and ends with the input.
fn host(assignor: &str, names: &[String]) {
    let mut cluster = mock::Cluster::new(1);
    for name in names {
        cluster.create_topic(name, PARTITIONS as u32);
    }
    let server = mock::Server::start(cluster).unwrap();
    let topic = Cluster::at(&server.bootstrap()).absent_topic("unused");
    let group = Group::of(&topic);
    println!("{} {}", server.bootstrap(), group.id);
    let mut lines = stdin().lines();
    lines.next();
    let _crowd = Crowd::join(&group, MEMBERS - 1, assignor, names);
    lines.next();
}

fn await_share(consumer: &mut Consumer, is_wanted: impl Fn(usize) -> bool) {
    let start = Instant::now();
    while !is_wanted(consumer.assignment().count()) {
        assert!(start.elapsed().as_millis() < TIMEOUT_MS.into(), "it has {}", consumer.assignment().count());
        consumer.poll(100).unwrap();
    }
}

fn allocates_while_idle(consumer: &mut Consumer) -> bool {
    let before = allocations();
    assert!(consumer.poll(2_000).unwrap().is_none());
    allocations() != before
}
