//! `pollka produce` with a transactional id and no spool.

use crate::commands::{on, produce};
use crate::running::{Running, eventually};
use crate::support::{Cluster, Topic, TransactionalId, kcat, signal};

struct Input {
    topic: Topic,
    id: TransactionalId,
    setting: String,
}

impl Input {
    fn on_each_version(configs: &[(&str, &str)]) -> [Self; 2] {
        [Cluster::auto(), Cluster::old()].map(|cluster| {
            let id = TransactionalId::new(cluster);
            let setting = format!("transactional.id={}", id.name);
            Self { topic: cluster.topic_with("cli-transaction", 1, 1, configs), id, setting }
        })
    }

    fn flags(&self) -> [&str; 4] {
        ["-m", "30", "-X", &self.setting]
    }

    /// A command whose first line is in the log, and which waits for more.
    fn begun(&self, args: &[&str]) -> Running {
        let mut running = Running::start(on(&self.topic, "produce", &[&self.flags()[..], args].concat()));
        running.feed("first\n");
        eventually("the line is in the log", || self.topic.watermarks(0).1 == 1);
        running
    }

    /// What a `read_committed` reader sees once the last transaction has ended in `state`.
    fn read_after(&self, state: &str) -> Vec<String> {
        eventually(state, || self.id.state() == state);
        kcat::read(&self.topic, &[])
            .into_iter()
            .map(|read| String::from_utf8(read.value.unwrap()).unwrap())
            .collect()
    }
}

#[test]
fn the_input_is_committed_at_its_end_and_not_before() {
    for input in Input::on_each_version(&[]) {
        let mut running = input.begun(&[]);
        assert_eq!(input.read_after("Ongoing"), [""; 0]);
        running.feed("second\n");
        drop(running.0.stdin.take());
        running.finish().ok();
        assert_eq!(input.read_after("CompleteCommit"), ["first", "second"]);
        produce(&input.topic, &input.flags(), "").ok();
    }
}

#[test]
fn a_signal_aborts_it() {
    for input in Input::on_each_version(&[]) {
        let running = input.begun(&[]);
        signal(running.0.id(), "TERM");
        let finished = running.finish();
        assert_eq!(finished.signal, Some(15), "{}", finished.stderr);
        assert!(
            finished.stderr.contains("stopped by a signal: the transaction is aborted"),
            "{}",
            finished.stderr
        );
        produce(&input.topic, &input.flags(), "later\n").ok();
        assert_eq!(input.read_after("CompleteCommit"), ["later"]);
    }
}

#[test]
fn a_line_that_the_command_or_the_broker_refuses_aborts_it() {
    for limit in ["message.max.bytes=2000", "message.max.bytes=100000"] {
        for input in Input::on_each_version(&[("max.message.bytes", "3000")]) {
            let mut running = input.begun(&["-X", limit]);
            running.feed("x".repeat(5_000) + "\n");
            let said = running.finish().fails(1, "line 2: ");
            assert!(
                said.ends_with("is aborted, and read_committed readers see none of the input\n"),
                "{said}"
            );
            produce(&input.topic, &input.flags(), "later\n").ok();
            assert_eq!(input.read_after("CompleteCommit"), ["later"]);
        }
    }
}

#[test]
fn a_second_command_with_the_same_id_fences_the_first() {
    for input in Input::on_each_version(&[]) {
        let mut running = input.begun(&[]);
        produce(&input.topic, &input.flags(), "second\n").ok();
        drop(running.0.stdin.take());
        running.finish().fails(1, "cannot commit: ");
        assert_eq!(input.read_after("CompleteCommit"), ["second"]);
    }
}
