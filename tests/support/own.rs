//! A cluster that one test starts with properties of its own, and may destroy.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::Cluster;
use super::process::{run, script};

pub struct OwnCluster {
    name: &'static str,
    properties: &'static [&'static str],
    bootstrap: String,
    /// Each kind has one set of ports, so tests take turns.
    _turn: MutexGuard<'static, ()>,
}

impl OwnCluster {
    /// Kafka 4 with one broker, which creates topics on first use.
    pub fn kraft(properties: &'static [&'static str]) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        Self::new("own", properties, &TURN)
    }

    /// The same with Kafka 3 and ZooKeeper.
    pub fn zookeeper(properties: &'static [&'static str]) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        Self::new("old-own", properties, &TURN)
    }

    fn new(name: &'static str, properties: &'static [&'static str], turn: &'static Mutex<()>) -> Self {
        let turn = turn.lock().unwrap_or_else(PoisonError::into_inner);
        let mut cluster = Self { name, properties, bootstrap: String::new(), _turn: turn };
        cluster.rebuild(0);
        cluster
    }

    /// Deletes all data and starts again at the same address. Under KRaft, `serial` decides the cluster id.
    pub fn rebuild(&mut self, serial: u32) {
        self.stop();
        let mut start = script("kafka");
        start
            .env("POLLKA_CLUSTER_SERIAL", serial.to_string())
            .args(["start", self.name])
            .args(self.properties);
        self.bootstrap = String::from_utf8(run(&mut start, &[])).unwrap().trim().to_owned();
    }

    pub fn handle(&self) -> &'static Cluster {
        Cluster::at(&self.bootstrap)
    }

    fn stop(&self) {
        run(script("kafka").args(["stop", self.name]), &[]);
    }
}

impl Drop for OwnCluster {
    fn drop(&mut self) {
        self.stop();
    }
}
