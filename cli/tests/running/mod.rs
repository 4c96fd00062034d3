//! Running a program, with a limit on every wait.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::io::ioctl_fionread;

/// Far below the delivery timeout, and enough for a busy machine.
const LIMIT: Duration = Duration::from_secs(60);

pub fn piped(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub fn run(command: Command, input: impl AsRef<[u8]>) -> Finished {
    let mut running = Running::start(command);
    let (mut stdin, input) = (running.0.stdin.take().unwrap(), input.as_ref().to_vec());
    thread::spawn(move || stdin.write_all(&input));
    running.finish()
}

pub fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < LIMIT, "timed out waiting until {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

/// Takes the first line of a pipe, and closes it.
pub fn first_line(pipe: &mut Option<impl Read + Send + 'static>) -> String {
    let mut lines = BufReader::new(pipe.take().unwrap()).lines();
    let reader = thread::spawn(move || lines.next().expect("a line should come").unwrap());
    eventually("a line comes", || reader.is_finished());
    reader.join().unwrap()
}

/// Dropping it kills the process.
pub struct Running(pub Child);

impl Running {
    pub fn start(mut command: Command) -> Self {
        Self(command.spawn().unwrap())
    }

    pub fn feed(&mut self, input: impl AsRef<[u8]>) {
        self.0.stdin.as_mut().unwrap().write_all(input.as_ref()).unwrap();
    }

    /// What waits in the pipe of its output.
    pub fn unread_bytes(&self) -> u64 {
        ioctl_fionread(self.0.stdout.as_ref().unwrap()).unwrap()
    }

    /// Waits for the exit, and leaves the input open meanwhile.
    pub fn finish(mut self) -> Finished {
        let (stdout, stderr) = (drain(self.0.stdout.take()), drain(self.0.stderr.take()));
        eventually("the command exits", || self.0.try_wait().unwrap().is_some());
        let stderr = String::from_utf8(stderr.join().unwrap()).unwrap();
        let status = self.0.wait().unwrap();
        Finished { code: status.code(), signal: status.signal(), stdout: stdout.join().unwrap(), stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn drain(pipe: Option<impl Read + Send + 'static>) -> JoinHandle<Vec<u8>> {
    thread::spawn(move || {
        let mut bytes = Vec::new();
        if let Some(mut pipe) = pipe {
            pipe.read_to_end(&mut bytes).unwrap();
        }
        bytes
    })
}

#[must_use]
pub struct Finished {
    pub code: Option<i32>,
    pub signal: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Finished {
    /// Asserts success with nothing on standard error, and returns the output.
    #[track_caller]
    pub fn ok(self) -> Vec<u8> {
        assert_eq!((self.code, &*self.stderr), (Some(0), ""));
        self.stdout
    }

    #[track_caller]
    pub fn text(self) -> String {
        String::from_utf8(self.ok()).unwrap()
    }

    /// Asserts the exit code and that the first line of standard error holds `cause`, and returns all of it.
    #[track_caller]
    pub fn fails(self, code: i32, cause: &str) -> String {
        let names_cause = self.stderr.lines().next().is_some_and(|line| line.contains(cause));
        let ending = (self.code, self.signal);
        assert!(ending == (Some(code), None) && names_cause, "wanted {cause:?}: {ending:?} {}", self.stderr);
        self.stderr
    }
}
