//! Changes to the cluster through the release's own tools. Kafka 2 has no requests for some of them.

use std::process::Command;

use serde_json::{Value, json};

use crate::running::eventually;
use crate::support::{Cluster, Topic, kcat, repo_root, run, unique_name};

/// Two brokers and a ZooKeeper.
pub fn cluster() -> &'static Cluster {
    Cluster::named("ancient")
}

/// The 1 of Kafka 2.1.1.
pub fn minor_version() -> u32 {
    let version = std::env::var("POLLKA_OLD_KAFKA").expect("scripts/old-kafka should name the release");
    version.split('.').nth(1).unwrap().parse().unwrap()
}

/// Creates a topic whose partitions are led by broker 1, with a follower on broker 2.
pub fn topic(label: &str, partitions: usize, configs: &[&str]) -> Topic {
    let topic = cluster().absent_topic(label);
    let replicas = vec!["1:2"; partitions].join(",");
    let mut arguments = vec!["--create", "--topic", topic.name(), "--replica-assignment", &replicas];
    arguments.extend(configs.iter().flat_map(|config| ["--config", config]));
    tool("TopicCommand", &arguments);
    await_first_replica(&topic, 1);
    topic
}

/// Reassigns partition 0 to the same brokers in the other order. Neither its leader nor its in-sync
/// replicas change, either of which would make the controller refresh the leader epoch.
pub fn swap_replicas(topic: &Topic) {
    let target = json!({"topic": topic.name(), "partition": 0, "replicas": [2, 1]});
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!({"version": 1, "partitions": [target]}).to_string()).unwrap();
    let path = file.path().to_str().unwrap();
    tool("ReassignPartitionsCommand", &["--execute", "--reassignment-json-file", path]);
    await_first_replica(topic, 2);
}

/// Returns a new client id that may fetch so many bytes a second.
pub fn limited_client_id(bytes_per_second: u32) -> String {
    let client_id = unique_name("limited");
    let quota = format!("consumer_byte_rate={bytes_per_second}");
    let entity = ["--entity-type", "clients", "--entity-name", &client_id];
    tool("ConfigCommand", &[&["--alter", "--add-config", &quota], &entity[..]].concat());
    client_id
}

fn await_first_replica(topic: &Topic, broker: i32) {
    eventually("the replicas are listed", || {
        let listing: Value = serde_json::from_str(&kcat::attempt("-L", topic, &["-J"]).unwrap()).unwrap();
        listing["topics"][0]["partitions"][0]["replicas"][0]["id"] == broker
    });
}

fn tool(class: &str, arguments: &[&str]) {
    let mut command = Command::new(repo_root().join("scripts/kafka"));
    run(command.args(["admin", cluster().name(), class]).args(arguments), &[]);
}
