//! Building and running the examples.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{env, thread};

/// Less than the 25 s for which a fetch is parked, so that an example which misses a wake-up fails.
const PATIENCE: Duration = Duration::from_secs(20);

/// Runs an example that must succeed, and returns the lines that it printed.
pub fn output(name: &str, args: &[&str]) -> Vec<String> {
    let output = example(name).args(args).output().unwrap();
    assert!(output.status.success(), "{name} failed: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout.lines().map(Result::unwrap).collect()
}

/// An example that the test talks to. It is killed if it outlives this.
pub struct Dialogue {
    pub child: Child,
    lines: Receiver<String>,
}

impl Dialogue {
    pub fn start(name: &str, args: &[&str]) -> Self {
        let mut child =
            example(name).args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (output, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), mpsc::channel());
        thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { child, lines }
    }

    /// Starts a server, whose first line says where it listens.
    pub fn listening(name: &str, args: &[&str]) -> (Self, SocketAddr) {
        let server = Self::start(name, args);
        let address: SocketAddr = server.next_line().trim_start_matches("listening on ").parse().unwrap();
        assert!(address.ip().is_loopback());
        (server, address)
    }

    /// Takes the lines printed so far, up to one with `text`. False if there is none.
    pub fn has_printed(&self, text: &str) -> bool {
        self.lines.try_iter().any(|line| line.contains(text))
    }

    #[track_caller]
    pub fn next_line(&self) -> String {
        self.lines.recv_timeout(PATIENCE).expect("the example should print a line")
    }

    #[track_caller]
    pub fn expect(&self, line: &str) {
        assert_eq!(self.next_line(), line);
    }

    #[track_caller]
    pub fn expect_success(mut self) {
        assert_eq!(self.lines.recv_timeout(PATIENCE), Err(RecvTimeoutError::Disconnected));
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Dialogue {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// Runs Cargo in the repository, and returns what it printed.
pub fn cargo(args: &[&str]) -> String {
    let mut cargo = Command::new(env!("CARGO"));
    // Build scripts that watch this package's variables would run again, and their users be rebuilt.
    for (name, _) in
        env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    let output = cargo.args(args).current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Cargo does not build examples for a test that is run alone, so they might be missing or stale.
fn example(name: &str) -> Command {
    // The flags of `scripts/test`, so that nothing is built twice.
    static ARTIFACTS: LazyLock<String> = LazyLock::new(|| {
        cargo(&["build", "--workspace", "--all-features", "--examples", "--message-format=json"])
    });
    let mut paths = ARTIFACTS.split(r#""executable":""#).skip(1).filter_map(|rest| rest.split('"').next());
    Command::new(paths.find(|path| path.ends_with(&format!("/{name}"))).expect("the example should exist"))
}
