//! Standard error. Greenplum reads it only at the end, and shows only its start.

use std::collections::VecDeque;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;
use pollka::Event;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, fstat};

const HELD_LINES: usize = 100;
/// What a writable pipe takes without blocking.
const PIPE_BUF_BYTES: usize = 4096;
const MAX_WAIT: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

pub struct Log {
    program: &'static str,
    is_verbose: bool,
    /// The latest lines for a pipe, which wait so that the cause of a failure can go first.
    held: Option<VecDeque<String>>,
}

impl Log {
    /// Runs a program, and reports its failure on standard error and in Greenplum's `error_pipe`.
    pub fn around(
        program: &'static str,
        is_verbose: bool,
        error_pipe: Option<File>,
        run: impl FnOnce(&mut Self) -> Result<()>,
    ) -> ExitCode {
        let held = (!is_file() && !io::stderr().is_terminal()).then(VecDeque::new);
        let mut log = Self { program, is_verbose, held };
        let result = run(&mut log);
        let cause = result.as_ref().err().map(|error| format!("{program}: {error:#}\n"));
        if let Some(cause) = &cause {
            tell_greenplum(error_pipe, cause);
        }
        write(&cause.into_iter().chain(log.held.into_iter().flatten()).collect::<String>());
        if result.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }

    pub fn note(&mut self, message: impl Display) {
        let line = format!("{}: {:.3} {message}\n", self.program, Timestamp::now());
        let Some(held) = &mut self.held else { return write(&line) };
        if held.len() == HELD_LINES {
            held.pop_front();
        }
        held.push_back(line);
    }

    pub fn detail(&mut self, message: impl Display) {
        if self.is_verbose {
            self.note(message);
        }
    }

    pub fn event(&mut self, event: &Event) {
        match event {
            Event::LinkUp(address) => self.detail(format_args!("broker {address}: connected")),
            Event::LinkDown(error) | Event::Error(error) => self.detail(error),
            _ => {}
        }
    }
}

pub fn is_file() -> bool {
    fstat(io::stderr()).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_file())
}

/// An empty pipe takes this much without blocking, and Greenplum shows less.
pub fn tell_greenplum(error_pipe: Option<File>, cause: &str) {
    if let Some(mut pipe) = error_pipe {
        _ = pipe.write_all(&cause.as_bytes()[..cause.len().min(PIPE_BUF_BYTES)]);
    }
}

/// Drops what nobody takes.
fn write(text: &str) {
    let stderr = io::stderr();
    for piece in text.as_bytes().chunks(PIPE_BUF_BYTES) {
        let has_room = poll(&mut [PollFd::new(&stderr, PollFlags::OUT)], Some(&MAX_WAIT)) == Ok(1);
        if !has_room || (&stderr).write_all(piece).is_err() {
            return;
        }
    }
}
