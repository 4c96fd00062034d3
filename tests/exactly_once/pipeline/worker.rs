//! One running copy of the example.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use pollka::TransactionError;

use crate::program::cargo;
use crate::support::{Group, Topic, TransactionalId, signal};

/// The shortest that the brokers allow.
pub const SESSION: Duration = Duration::from_secs(3);

/// Dropping it kills the process.
pub struct Worker<'a> {
    pub id: &'a TransactionalId,
    pub restarts: u32,
    group: &'a Group<'a>,
    output: &'a Topic,
    child: Child,
    last_words: Option<JoinHandle<String>>,
}

impl<'a> Worker<'a> {
    pub fn start(group: &'a Group<'a>, output: &'a Topic, id: &'a TransactionalId) -> Self {
        let mut child = Command::new(&*EXAMPLE)
            .args([output.cluster().bootstrap(), group.topic.name(), output.name(), &group.id, &id.name])
            .arg(format!("session.timeout.ms={}", SESSION.as_millis()))
            .args(["heartbeat.interval.ms=300", "transaction.timeout.ms=30000"])
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (errors, pid) = (BufReader::new(child.stderr.take().unwrap()), child.id());
        let last_words = thread::spawn(move || {
            let lines = errors.lines().map_while(Result::ok);
            lines.inspect(|line| eprintln!("worker {pid}: {line}")).last().unwrap_or_default()
        });
        Self { id, restarts: 0, group, output, child, last_words: Some(last_words) }
    }

    /// Starts another with the same transactional id.
    pub fn twin(&self) -> Self {
        let mut twin = Self::start(self.group, self.output, self.id);
        twin.restarts = self.restarts;
        twin
    }

    pub fn stop(&self) {
        signal(self.child.id(), "STOP");
    }

    pub fn wake(&self) {
        signal(self.child.id(), "CONT");
    }

    /// Being fenced is the only reason to end that these faults give.
    pub fn has_ended(&mut self) -> bool {
        let Some(status) = self.child.try_wait().unwrap() else { return false };
        let last_words = self.last_words.take().unwrap().join().unwrap();
        let is_fenced = last_words.contains(&TransactionError::Fenced.to_string());
        assert!(status.code() == Some(1) && is_fenced, "{status}: {last_words}");
        true
    }

    pub fn restart_if_ended(&mut self) {
        if self.has_ended() {
            self.restarts += 1;
            *self = self.twin();
        }
    }
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// Cargo does not build examples for a test that is run alone. The flags are those of `scripts/test`.
static EXAMPLE: LazyLock<String> = LazyLock::new(|| {
    let arguments =
        ["build", "--workspace", "--all-features", "--example", "exactly_once", "--message-format=json"];
    let artifacts = cargo(&arguments);
    let (_, rest) = artifacts.rsplit_once(r#""executable":""#).expect("the example should exist");
    rest.split('"').next().unwrap().to_owned()
});
