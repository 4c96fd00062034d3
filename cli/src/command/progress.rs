//! The progress line, which only a terminal gets.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};

use crate::command::args::Client;
use crate::deadline;

/// The time between drawings, and before the first, so that a quick command draws nothing.
const INTERVAL: Duration = Duration::from_millis(500);

static LINE: OnceLock<ProgressBar> = OnceLock::new();

/// Runs `print` with the line out of its way.
pub fn above(print: impl FnOnce()) {
    match LINE.get() {
        Some(line) if !line.is_finished() => line.suspend(print),
        _ => print(),
    }
}

/// Dropping it erases the line.
pub struct Progress {
    line: Option<&'static ProgressBar>,
    drawn_at: Instant,
    drawn_records: u64,
}

impl Progress {
    /// `is_alone` says that no typing and no records share the terminal.
    pub fn new(client: &Client, is_alone: bool) -> Self {
        let line = (is_alone && !client.quiet).then(|| {
            let style = ProgressStyle::with_template("{wide_msg}").expect("the template is valid");
            LINE.get_or_init(|| ProgressBar::no_length().with_style(style))
        });
        Self { line: line.filter(|line| !line.is_hidden()), drawn_at: Instant::now(), drawn_records: 0 }
    }

    /// Draws the count and its rate if that is due, followed by `more`.
    pub fn show(&mut self, records: u64, verb: &str, more: impl FnOnce() -> String) {
        let Some(line) = self.line.filter(|_| self.drawn_at.elapsed() >= INTERVAL) else { return };
        let rate = records.saturating_sub(self.drawn_records) as f64 / self.drawn_at.elapsed().as_secs_f64();
        let noun = if records == 1 { "record" } else { "records" };
        let (count, rate) = (HumanCount(records), HumanCount(rate.round() as u64));
        line.set_message(format!("{count} {noun} {verb}, {rate}/s{}", more()));
        (self.drawn_at, self.drawn_records) = (Instant::now(), records);
    }

    /// How long the caller may sleep before the next drawing.
    pub fn wait_ms(&self) -> u32 {
        self.line.map_or(u32::MAX, |_| deadline::wait_ms(self.drawn_at + INTERVAL))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.line.inspect(|line| line.finish_and_clear());
    }
}
