//! Handles for the clusters that `scripts/kafka` runs.

use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use super::process::{run, script, signal};
use super::{Properties, Topic};

/// A running cluster. Asking for one that is down panics with the command that starts it.
#[derive(Debug)]
pub struct Cluster {
    name: String,
    bootstrap: String,
}

impl Cluster {
    /// Kafka 4 with three brokers, which does not create topics by itself.
    pub fn main() -> &'static Self {
        Self::named("main")
    }

    /// Kafka 4 with one broker, which creates topics on first use.
    pub fn auto() -> &'static Self {
        Self::named("auto")
    }

    /// Kafka 3 with ZooKeeper and one broker, which does not create topics by itself.
    pub fn old() -> &'static Self {
        Self::named("old")
    }

    /// Kafka 3 with ZooKeeper and one broker, which creates topics on first use.
    pub fn old_auto() -> &'static Self {
        Self::named("old-auto")
    }

    /// Kafka 4 with three brokers that fail over quickly, for the tests that take turns to harm them.
    pub fn faults() -> &'static Self {
        Self::named("faults")
    }

    /// The same with Kafka 3, whose transactions are of version 1.
    pub fn old_faults() -> &'static Self {
        Self::named("old-faults")
    }

    /// Kafka 4 with one broker, an authorizer, and the listeners of [`super::secure`].
    pub fn secure() -> &'static Self {
        Self::named("secure")
    }

    /// The clusters that tests share.
    pub fn all() -> [&'static Self; 4] {
        [Self::main(), Self::auto(), Self::old(), Self::old_auto()]
    }

    pub fn named(name: &str) -> &'static Self {
        static FOUND: Mutex<Vec<&'static Cluster>> = Mutex::new(Vec::new());
        // One cluster being down should not fail the tests of the others.
        let mut found = FOUND.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(cluster) = found.iter().find(|cluster| cluster.name == name) {
            return cluster;
        }
        let status = script("kafka").args(["status", name]).output().expect("scripts/kafka should run");
        assert!(
            status.status.success(),
            "Kafka cluster '{name}' is not running: run `scripts/kafka start {name}`, or test with `scripts/test`\n{}",
            String::from_utf8_lossy(&status.stderr),
        );
        let bootstrap = String::from_utf8(status.stdout).unwrap().trim().to_owned();
        let cluster = Box::leak(Box::new(Self { name: name.to_owned(), bootstrap }));
        found.push(cluster);
        cluster
    }

    /// Brokers that the test runs itself, such as simulated ones.
    pub fn at(bootstrap: &str) -> &'static Self {
        Box::leak(Box::new(Self { name: bootstrap.to_owned(), bootstrap: bootstrap.to_owned() }))
    }

    /// Whether topics need deleting. Only `scripts/kafka`'s clusters have names of their own.
    pub(super) fn outlives_tests(&self) -> bool {
        self.name != self.bootstrap
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Every broker's address, separated by commas.
    pub fn bootstrap(&self) -> &str {
        &self.bootstrap
    }

    /// Every broker's address, in the order of their ids, which start at 1.
    pub fn brokers(&self) -> impl Iterator<Item = &str> {
        self.bootstrap.split(',')
    }

    /// Creates a topic with a unique name and a replica on every broker.
    pub fn topic(&'static self, label: &str, partitions: i32) -> Topic {
        self.topic_with(label, partitions, self.brokers().count() as i16, &[])
    }

    /// Creates a topic with a unique name.
    pub fn topic_with(
        &'static self,
        label: &str,
        partitions: i32,
        replicas: i16,
        configs: Properties,
    ) -> Topic {
        let topic = self.absent_topic(label);
        topic.create(partitions, replicas, configs);
        topic
    }

    /// Names a topic without creating it.
    pub fn absent_topic(&'static self, label: &str) -> Topic {
        Topic::new(self, label)
    }

    /// Kills a broker, which disturbs every other test that is using this cluster.
    pub fn kill_broker(&self, id: i32) {
        self.control("down", id);
    }

    /// Shuts a broker down in good order, so that it hands its partitions over first.
    pub fn stop_broker(&self, id: i32) {
        run(script("kafka").args(["down", &self.name, &id.to_string(), "TERM"]), &[]);
    }

    /// Freezes a broker for a while. Its sockets stay open, and it wakes believing that it still leads.
    pub fn freeze_broker(&self, id: i32, duration: Duration) {
        let pid = self.broker_pid(id);
        signal(pid, "STOP");
        thread::sleep(duration);
        signal(pid, "CONT");
    }

    /// Brings a broker back with its data, and waits until the others list it.
    pub fn restart_broker(&self, id: i32) {
        self.control("up", id);
    }

    /// The output of one of Kafka's own tools. Arguments are separated by spaces, and the brokers come last.
    pub fn tool(&self, class: &str, arguments: &str) -> String {
        let mut command = script("kafka");
        command
            .args(["tool", class])
            .args(arguments.split(' '))
            .args(["--bootstrap-server", self.bootstrap()]);
        String::from_utf8(run(&mut command, &[])).unwrap()
    }

    pub fn broker_pid(&self, id: i32) -> u32 {
        self.control("pid", id).trim().parse().unwrap()
    }

    fn control(&self, command: &str, id: i32) -> String {
        String::from_utf8(run(script("kafka").args([command, &self.name, &id.to_string()]), &[])).unwrap()
    }
}
