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
    /// Partitions and offsets.
    pub read: Vec<(i32, i64)>,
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
                "assigned" => _ = view.owned.insert(partition),
                "revoked" => _ = view.owned.remove(&partition),
                _ => view.read.push((partition, words[3].parse().unwrap())),
            }
        });
        Self { process: Mutex::new(Process(child)), views }
    }

    pub fn join(&self, group: &Group<'_>, properties: Properties) -> SharedView {
        let (view, mut views) = (SharedView::default(), self.views.lock().unwrap());
        let (name, brokers) = (views.len(), group.topic.cluster().bootstrap());
        views.push(view.clone());
        let mut line = format!("{name} {brokers} {} group.id={}", group.topic, group.id);
        line.extend(properties.iter().map(|(name, value)| format!(" {name}={value}")));
        writeln!(self.process.lock().unwrap().0.stdin.as_mut().unwrap(), "{line}").unwrap();
        view
    }
}

/// Starts a librdkafka member, which runs until its process is dropped.
pub fn kcat(group: &Group<'_>, properties: Properties) -> (Process, SharedView) {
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
    command.args(["-G", &group.id, group.topic.name()]).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (mut child, view) = (command.spawn().unwrap(), SharedView::default());
    let (reading, owning) = (view.clone(), view.clone());
    follow(child.stdout.take().unwrap(), move |line| {
        let (partition, offset) = line.split_once(' ').unwrap();
        reading.lock().unwrap().read.push((partition.parse().unwrap(), offset.parse().unwrap()));
    });
    // "% Group G rebalanced ...: assigned: T [0], T [1]", in other words when it is incremental.
    follow(child.stderr.take().unwrap(), move |line| {
        if line.contains(" rebalanced") {
            let owned = &mut owning.lock().unwrap().owned;
            for partition in line.split('[').filter_map(|rest| rest.split_once(']')?.0.parse().ok()) {
                _ = if line.contains("revoke") { owned.remove(&partition) } else { owned.insert(partition) };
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
