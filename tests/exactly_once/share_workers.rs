//! Ten small workers and Java's share consumer on one partition, whose batches are larger than their budgets.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{fs, iter};

use pollka::{Admin, Config, Event, GroupProtocol, WorkQueue};

use crate::child::{self, Child, tell};
use crate::common::{PATIENCE_MS, eventually, lag, size};
use crate::folder::Folder;
use crate::support::java::ShareWorker;
use crate::support::{Cluster, Group, Message, Topic, kcat, signal};

const WORKERS: usize = 10;
const BUDGET_BYTES: usize = 256 << 10;
const VALUE_BYTES: usize = 1_000;
/// The jobs of a round are written as batches of half of this.
const ROUND_JOBS: i64 = 1_200;
/// How many jobs a doomed worker holds when it is killed.
const HELD_JOBS: usize = 3;

/// A worker's number, and the name and the offset that it told.
type News = (usize, String, i64);

fn value(offset: i64) -> String {
    format!("{offset:VALUE_BYTES$}")
}

/// A `doomed` worker settles nothing. The others stop once `stop_file` exists.
fn work([brokers, topic, group, stop_file, role]: [String; 5]) {
    let config =
        Config::new(&brokers).group_id(&group).group_protocol(GroupProtocol::Share).memory(BUDGET_BYTES);
    let mut queue = WorkQueue::new(config, &[topic]).unwrap();
    let mut held = Vec::new();
    let parent = std::os::unix::process::parent_id();
    while !Path::new(&stop_file).exists() && std::os::unix::process::parent_id() == parent {
        for event in iter::from_fn(|| queue.next_event()) {
            assert!(!matches!(event, Event::Error(_)), "{event:?}");
        }
        if held.len() == HELD_JOBS {
            queue.keep_alive(100).unwrap();
            continue;
        }
        let Some(mut job) = queue.receive(100).unwrap() else { continue };
        let offset = job.record().offset;
        assert_eq!(job.record().value, Some(value(offset).as_bytes()));
        if role == "doomed" {
            tell("held", offset as u64);
            held.push(job);
            continue;
        }
        thread::sleep(Duration::from_millis(1));
        queue.acknowledge(&mut job).unwrap();
        tell(if job.attempt() == 1 { "done" } else { "redone" }, offset as u64);
    }
    queue.close(PATIENCE_MS).unwrap();
}

/// Passes on what a child tells, and returns the child at its end. Until then its process id is not reused.
fn listen(worker: usize, mut child: Child, news: Sender<News>) -> JoinHandle<Child> {
    thread::spawn(move || {
        for (name, offset) in &mut child {
            _ = news.send((worker, name, offset as i64));
        }
        child
    })
}

/// Who acknowledged each job, and whether that was at its first delivery.
#[derive(Default)]
struct Ledger {
    jobs: BTreeMap<i64, (usize, bool)>,
    held: Vec<i64>,
}

impl Ledger {
    fn note(&mut self, (worker, name, offset): News) {
        if name == "held" {
            return self.held.push(offset);
        }
        let before = self.jobs.insert(offset, (worker, name == "done"));
        assert_eq!(before, None, "worker {worker} acknowledged job {offset} again");
    }

    fn note_java(&mut self, (offset, deliveries): (i64, u32)) {
        self.note((WORKERS, if deliveries == 1 { "done" } else { "redone" }.into(), offset));
    }

    fn busy_workers(&self) -> usize {
        self.jobs.values().map(|&(worker, _)| worker).collect::<BTreeSet<_>>().len()
    }
}

fn write_round(topic: &Topic, first: i64) {
    let jobs: Vec<_> = (first..first + ROUND_JOBS).map(|offset| Message::new(value(offset))).collect();
    kcat::write(topic, &jobs, &[("linger.ms", "500"), ("batch.num.messages", &(ROUND_JOBS / 2).to_string())]);
}

#[test]
fn each_job_is_acknowledged_once_and_a_killed_workers_jobs_come_again() {
    if let Some(arguments) = child::arguments() {
        return work(arguments);
    }
    let (topic, stop_file) = (Cluster::main().topic("share-workers", 1), Folder::new());
    let group = Group::sharing(&topic);
    let start =
        |role| Child::start(&[topic.cluster().bootstrap(), topic.name(), &group.id, stop_file.path(), role]);
    let (sender, news) = mpsc::channel();
    let workers: Vec<_> =
        (0..WORKERS).map(|worker| listen(worker, start("steady"), sender.clone())).collect();
    let java = ShareWorker::start(&group, &[]);
    let mut admin = Admin::new(Config::new(topic.cluster().bootstrap())).unwrap();
    eventually("every worker has the partition", || {
        let members =
            admin.describe_group(&group.id, PATIENCE_MS).unwrap().map_or(Vec::new(), |info| info.members);
        members.iter().filter(|member| !member.partitions.is_empty()).count() == WORKERS + 1
    });

    let (began, mut ledger) = (Instant::now(), Ledger::default());
    let (mut jobs, mut kills, mut doomed) = (0, 0, None);
    eventually("every job is acknowledged", || {
        news.try_iter().for_each(|told| ledger.note(told));
        java.acknowledged.try_iter().for_each(|job| ledger.note_java(job));
        assert!(!workers.iter().any(JoinHandle::is_finished), "a worker failed: its panic is on stderr");
        // Five doomed workers in a row could get the same job, which the broker would then archive.
        let are_held_done = ledger.held.iter().all(|offset| ledger.jobs.contains_key(offset));
        if doomed.is_none() && kills < size(1, 10) && are_held_done {
            let child = start("doomed");
            doomed = Some((child.0.id(), listen(WORKERS + 1, child, sender.clone())));
        }
        if let Some((pid, listener)) = doomed.take_if(|_| ledger.held.len() == (kills + 1) * HELD_JOBS) {
            signal(pid, "KILL");
            listener.join().unwrap();
            kills += 1;
        }
        let has_enough = jobs >= size(6_000, 100_000) && doomed.is_none() && kills == size(1, 10);
        if has_enough && ledger.busy_workers() == WORKERS + 1 {
            return ledger.jobs.len() as i64 == jobs;
        }
        if jobs - (ledger.jobs.len() as i64) < 2 * ROUND_JOBS {
            write_round(&topic, jobs);
            jobs += ROUND_JOBS;
        }
        false
    });
    let seconds = began.elapsed().as_secs();

    // The broker's own account shows that the acknowledgements arrived, so that no job can come again.
    eventually("the broker has every acknowledgement", || lag(&group) == Some(0));
    fs::create_dir(&stop_file.0).unwrap();
    for worker in workers {
        assert!(worker.join().unwrap().0.wait().unwrap().success());
    }
    news.try_iter().for_each(|told| ledger.note(told));
    java.stop().into_iter().for_each(|job| ledger.note_java(job));
    assert!(ledger.jobs.keys().copied().eq(0..jobs));
    for offset in &ledger.held {
        assert!(
            !ledger.jobs[offset].1,
            "job {offset} was held by a killed worker, and came as a first delivery"
        );
    }
    let batches = topic.stored_batches(0);
    let is_large = |size_bytes| size_bytes > BUDGET_BYTES;
    let large: usize =
        batches.iter().filter(|batch| is_large(batch.size_bytes)).map(|batch| batch.records).sum();
    assert!(batches.iter().all(|batch| batch.codec == "none") && large as i64 > jobs / 2, "{batches:?}");

    let mut shares = [0; WORKERS + 1];
    ledger.jobs.values().for_each(|&(worker, _)| shares[worker] += 1);
    let redone = ledger.jobs.values().filter(|&&(_, is_first)| !is_first).count();
    println!(
        "{jobs} jobs in {seconds} s, {large} of them in batches over the budget: {kills} workers killed, \
         {redone} jobs delivered again; each worker's count, with Java's last: {shares:?}"
    );
}
