//! A consumer group that is joined, described and reset through the command.

use std::process::Command;

use serde_json::Value;

use crate::commands::{against, produce};
use crate::results::rows;
use crate::running::{Finished, run};
use crate::support::{Cluster, Topic, unique_name};

pub struct Group {
    pub name: String,
    pub cluster: &'static Cluster,
    pub protocol: &'static str,
}

impl Group {
    /// Runs `test` side by side on Kafka 4 with each protocol, and on Kafka 3.
    pub fn of_each_kind(test: impl Fn(Self) + Sync) {
        let kinds =
            [(Cluster::main(), "classic"), (Cluster::main(), "consumer"), (Cluster::old(), "classic")];
        std::thread::scope(|scope| {
            for (cluster, protocol) in kinds {
                let (test, label) = (&test, format!("cli-{}-{protocol}", cluster.name()));
                let group = Self { name: unique_name(&label), cluster, protocol };
                std::thread::Builder::new().name(label).spawn_scoped(scope, move || test(group)).unwrap();
            }
        });
    }

    /// A topic whose records are `PARTITION-OFFSET`, so many in each partition.
    pub fn topic(&self, partitions: i32, records: i32) -> Topic {
        let topic = self.cluster.topic("cli-group", partitions);
        for partition in 0..partitions {
            let lines: String = (0..records).map(|offset| format!("{partition}-{offset}\n")).collect();
            produce(&topic, &["-m", "30", "-p", &partition.to_string()], lines).ok();
        }
        topic
    }

    pub fn member(&self, topic: &Topic, args: &[&str]) -> Command {
        let protocol = format!("group.protocol={}", self.protocol);
        let words = ["consume", "-G", &self.name, "-t", topic.name(), "-X", &protocol];
        against(self.cluster, &[&words[..], &["-X", "heartbeat.interval.ms=500"]].concat(), args)
    }

    pub fn consume(&self, topic: &Topic, args: &[&str]) -> String {
        run(self.member(topic, args), "").text()
    }

    pub fn describe(&self) -> Finished {
        run(against(self.cluster, &["group", "describe", "-G", &self.name], &[]), "")
    }

    pub fn json(&self, words: &[&str]) -> Value {
        let command = against(self.cluster, &[&["group"], words].concat(), &["-J"]);
        serde_json::from_slice(&run(command, "").ok()).unwrap()
    }

    /// Each partition's number, committed offset, end, lag and owner.
    pub fn rows(&self, topic: &Topic) -> Vec<String> {
        rows(&self.describe().text(), topic.name())
    }

    pub fn reset(&self, topic: &Topic, args: &[&str]) -> Finished {
        run(against(self.cluster, &["group", "reset", "-G", &self.name, "-t", topic.name()], args), "")
    }
}
