//! A program that runs while a test feeds it and watches what it prints.

use std::fs;
use std::io::Write;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

const PATIENCE: Duration = Duration::from_secs(90);

/// It is killed when this is dropped, and a failing test shows what it complained of.
pub struct Running {
    child: Child,
    output: NamedTempFile,
    errors: NamedTempFile,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let [output, errors] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command.stdin(Stdio::piped()).stdout(output.reopen().unwrap()).stderr(errors.reopen().unwrap());
        let child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}; try scripts/setup"));
        Self { child, output, errors }
    }

    pub fn feed(&mut self, input: &str) -> &mut Self {
        self.child.stdin.as_mut().unwrap().write_all(input.as_bytes()).unwrap();
        self
    }

    pub fn output(&self) -> String {
        fs::read_to_string(&self.output).unwrap()
    }

    pub fn errors(&self) -> String {
        fs::read_to_string(&self.errors).unwrap()
    }

    /// Ends its input, and waits for it to exit.
    pub fn finish(&mut self) -> ExitStatus {
        self.child.stdin = None;
        wait_until("the program exits", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }

    /// The same for one that must succeed. Returns its output.
    pub fn succeed(&mut self) -> String {
        let status = self.finish();
        assert!(status.success(), "{status}");
        self.output()
    }

    /// The same for one that runs until SIGTERM.
    pub fn stop(&mut self) -> String {
        assert_eq!(self.child.try_wait().unwrap(), None, "it had already ended");
        // SAFETY: `kill` has no conditions.
        unsafe { libc::kill(self.child.id() as i32, libc::SIGTERM) };
        self.succeed()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = (self.child.kill(), self.child.wait());
        if thread::panicking() {
            eprintln!("the program said:\n{}", self.errors());
        }
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

/// For what several partitions or programs give in no fixed order.
pub fn sorted_lines(text: &str) -> Vec<String> {
    let mut lines: Vec<String> = text.lines().map(String::from).collect();
    lines.sort();
    lines
}

pub fn numbered_lines(numbers: std::ops::Range<usize>) -> String {
    numbers.map(|number| format!("line {number}\n")).collect()
}
