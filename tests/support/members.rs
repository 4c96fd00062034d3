//! Group members that are other clients: Java's, many to a JVM, and librdkafka's, through kcat.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;

use super::process::script;
use super::{Cluster, Group, Properties};

/// What a member has said so far.
#[derive(Debug, Clone, Default)]
pub struct View {
    pub owned: BTreeSet<i32>,
    /// The same with their topics, for a member that reads several.
    pub held: BTreeSet<(String, i32)>,
    /// Partitions and offsets.
    pub read: Vec<(i32, i64)>,
}

impl View {
    fn set_owned(&mut self, topic: &str, partition: i32, is_owned: bool) {
        if is_owned {
            self.owned.insert(partition);
            self.held.insert((topic.to_owned(), partition));
        } else {
            self.owned.remove(&partition);
            self.held.remove(&(topic.to_owned(), partition));
        }
    }
}

pub type SharedView = Arc<Mutex<View>>;

/// A JVM whose members run until it is dropped.
pub struct Java {
    process: Mutex<Process>,
    views: Arc<Mutex<Vec<SharedView>>>,
}

impl Java {
    pub fn start(cluster: &Cluster) -> Self {
        let mut command = script("java-peer");
        command.args(["members", cluster.bootstrap()]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let (mut child, views) = (command.spawn().unwrap(), Arc::<Mutex<Vec<SharedView>>>::default());
        let all = views.clone();
        follow(child.stdout.take().unwrap(), move |line| {
            let words: Vec<_> = line.split(' ').collect();
            let view = all.lock().unwrap()[words[0].parse::<usize>().unwrap()].clone();
            let (mut view, partition) = (view.lock().unwrap(), words[2].parse().unwrap());
            match words[1] {
                "assigned" => view.set_owned(words[3], partition, true),
                "revoked" => view.set_owned(words[3], partition, false),
                _ => view.read.push((partition, words[3].parse().unwrap())),
            }
        });
        Self { process: Mutex::new(Process(child)), views }
    }

    pub fn join(&self, group: &Group<'_>, properties: Properties) -> SharedView {
        self.join_on(group, &[group.topic.name()], properties)
    }

    /// Joins with other topics than the group's own.
    pub fn join_on(&self, group: &Group<'_>, topics: &[&str], properties: Properties) -> SharedView {
        let (view, mut views) = (SharedView::default(), self.views.lock().unwrap());
        let (name, brokers) = (views.len(), group.topic.cluster().bootstrap());
        views.push(view.clone());
        let mut line = format!("{name} {brokers} {} group.id={}", topics.join(","), group.id);
        line.extend(properties.iter().map(|(name, value)| format!(" {name}={value}")));
        writeln!(self.process.lock().unwrap().0.stdin.as_mut().unwrap(), "{line}").unwrap();
        view
    }
}

/// The class of Java's assignor that has this name in the protocol.
pub fn java_assignor(name: &str) -> &'static str {
    match name {
        "range" => "org.apache.kafka.clients.consumer.RangeAssignor",
        "roundrobin" => "org.apache.kafka.clients.consumer.RoundRobinAssignor",
        _ => "org.apache.kafka.clients.consumer.CooperativeStickyAssignor",
    }
}

/// Starts a librdkafka member, which runs until its process is dropped.
pub fn kcat(group: &Group<'_>, properties: Properties) -> (Process, SharedView) {
    kcat_on(group, &[group.topic.name()], properties)
}

/// The same with other topics than the group's own.
pub fn kcat_on(group: &Group<'_>, topics: &[&str], properties: Properties) -> (Process, SharedView) {
    let mut command = Command::new("kcat");
    command.args([
        "-F",
        "/dev/null",
        "-b",
        group.topic.cluster().bootstrap(),
        "-m",
        "30",
        "-u",
        "-f",
        "%p %o\n",
    ]);
    for (name, value) in properties {
        command.arg("-X").arg(format!("{name}={value}"));
    }
    command.args(["-G", &group.id]).args(topics).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (mut child, view) = (command.spawn().unwrap(), SharedView::default());
    let (reading, owning) = (view.clone(), view.clone());
    follow(child.stdout.take().unwrap(), move |line| {
        let (partition, offset) = line.split_once(' ').unwrap();
        reading.lock().unwrap().read.push((partition.parse().unwrap(), offset.parse().unwrap()));
    });
    // "% Group G rebalanced ...: assigned: T [0], T [1]", in other words when it is incremental.
    follow(child.stderr.take().unwrap(), move |line| {
        if line.contains(" rebalanced") {
            let (mut view, is_owned) = (owning.lock().unwrap(), !line.contains("revoke"));
            for (before, partition) in line.split(']').filter_map(|item| item.rsplit_once(" [")) {
                let topic = before.rsplit(' ').next().unwrap();
                partition
                    .parse()
                    .into_iter()
                    .for_each(|partition| view.set_owned(topic, partition, is_owned));
            }
        }
    });
    (Process(child), view)
}

/// A child that is killed when this is dropped.
pub struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn follow(output: impl Read + Send + 'static, mut on_line: impl FnMut(&str) + Send + 'static) {
    thread::spawn(move || {
        BufReader::new(output).lines().map_while(Result::ok).for_each(|line| on_line(&line))
    });
}
