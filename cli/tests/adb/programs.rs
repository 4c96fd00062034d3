//! Running the two programs directly, and filling topics through kcat.

use std::fs;
use std::ops::Range;
use std::process::Command;

use crate::running::{Finished, eventually, piped, run};
use crate::support::{Group, Message, Topic, kcat};

pub const CONSUMER: &str = env!("CARGO_BIN_EXE_adb-kafka-consumer");
pub const PRODUCER: &str = env!("CARGO_BIN_EXE_adb-kafka-producer");

/// `flags` are separated by spaces, and override those that are given here.
pub fn program(path: &str, topic: &Topic, flags: &str) -> Command {
    let mut command = piped(path);
    command.args(["-kafka-brokers", topic.cluster().bootstrap(), "-kafka-topic", topic.name()]);
    command.args(flags.split_whitespace());
    command
}

pub fn consumer(group: &Group<'_>, flags: &str) -> Command {
    program(CONSUMER, group.topic, &format!("-consumer-group {} -timeout 0 {flags}", group.id))
}

pub fn consume(group: &Group<'_>, flags: &str) -> Finished {
    run(consumer(group, flags), "")
}

pub fn produce(topic: &Topic, flags: &str, input: impl AsRef<[u8]>) -> Finished {
    run(program(PRODUCER, topic, flags), input)
}

pub fn put(topic: &Topic, partition: i32, values: impl IntoIterator<Item = impl AsRef<[u8]>>) {
    let messages = values.into_iter().map(|value| Message::new(value).with_partition(partition));
    kcat::write(topic, &messages.collect::<Vec<_>>(), &[]);
}

/// Deals the numbers out to the first `partitions`, and returns them.
pub fn put_numbers(topic: &Topic, partitions: i32, numbers: Range<u32>) -> Vec<u32> {
    for partition in 0..partitions {
        let share = numbers.clone().skip(partition as usize).step_by(partitions as usize);
        put(topic, partition, share.map(|number| number.to_string()));
    }
    numbers.collect()
}

/// What kcat reads of a topic.
pub fn values(topic: &Topic) -> Vec<String> {
    let messages = kcat::read(topic, &[]).into_iter();
    messages
        .map(|message| String::from_utf8(message.value.expect("a row is no tombstone")).unwrap())
        .collect()
}

/// The ids of the consumers of a topic, or of its watchers.
pub fn processes(topic: &Topic, are_watchers: bool) -> Vec<String> {
    let is_wanted = |id: &String| {
        let read = |name| {
            String::from_utf8_lossy(&fs::read(format!("/proc/{id}/{name}")).unwrap_or_default()).into_owned()
        };
        let words = read("cmdline");
        words.split('\0').next().unwrap().ends_with("/adb-kafka-consumer")
            && words.contains(&format!("\0-kafka-topic\0{topic}\0"))
            && read("environ").contains("ADB_KAFKA_WATCHER=") == are_watchers
    };
    let ids = fs::read_dir("/proc").unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    ids.filter(is_wanted).collect()
}

pub fn kill_watchers(topic: &Topic) {
    let watchers = processes(topic, true);
    assert!(!watchers.is_empty(), "no watcher is running");
    watchers.iter().for_each(|id| signal("KILL", id));
    eventually("the watchers are gone", || processes(topic, true).is_empty());
}

/// The process may have ended by itself.
pub fn signal(name: &str, id: &str) {
    let mut kill = piped("sh");
    kill.args(["-c", &format!("kill -s {name} {id}")]);
    _ = run(kill, "");
}
