//! What goes to standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::iter;

use pollka::Event;

use crate::command::args::Client;
use crate::command::progress;

/// Prints at any verbosity. Unlike `eprintln!`, it survives a closed standard error.
pub fn say(message: impl Display) {
    // One write, so that the lines of commands in a pipeline do not mix.
    progress::above(|| _ = io::stderr().write_all(format!("pollka: {message}\n").as_bytes()));
}

#[derive(Clone, Copy)]
pub struct Console {
    is_quiet: bool,
    is_verbose: bool,
}

impl Console {
    pub fn new(client: &Client) -> Self {
        Self { is_quiet: client.quiet, is_verbose: client.verbose }
    }

    pub fn detail(self, message: impl Display) {
        if self.is_verbose {
            say(message);
        }
    }

    pub fn note(self, message: impl Display) {
        if !self.is_quiet {
            say(message);
        }
    }

    pub fn warn(self, message: impl Display) {
        self.note(format_args!("warning: {message}"));
    }

    /// Prints every event that a client holds.
    pub fn events(self, next_event: impl FnMut() -> Option<Event>) {
        iter::from_fn(next_event).for_each(|event| self.event(event));
    }

    pub fn event(self, event: Event) {
        match event {
            Event::LinkUp(address) => self.detail(format_args!("broker {address}: connected")),
            Event::LinkDown(error) | Event::Error(error) => self.warn(error),
            _ => {}
        }
    }
}
