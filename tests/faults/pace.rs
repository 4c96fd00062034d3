//! Spreads the records over the faults, however long each takes.

use std::cell::Cell;
use std::time::Instant;

/// Half of a step's share is due after this long.
const HALF_TIME_S: f64 = 4.0;

pub struct Pace {
    records: u64,
    steps: u64,
    /// How many steps have begun, and when the last did.
    begun: Cell<(u64, Instant)>,
}

impl Pace {
    pub fn new(records: u64, steps: u64) -> Self {
        Self { records, steps, begun: Cell::new((0, Instant::now())) }
    }

    pub fn begin_step(&self) {
        self.begun.set((self.begun.get().0 + 1, Instant::now()));
    }

    /// Makes every record due.
    pub fn finish(&self) {
        self.begun.set((self.steps + 1, Instant::now()));
    }

    /// A step's share never quite runs out, so records flow throughout. The rest comes as a burst at
    /// the start of the next, just as its fault strikes.
    pub fn due(&self) -> u64 {
        let (begun, since) = self.begun.get();
        let elapsed_s = since.elapsed().as_secs_f64();
        let steps = begun as f64 - HALF_TIME_S / (HALF_TIME_S + elapsed_s);
        self.records.min((self.records as f64 * steps / self.steps as f64) as u64)
    }
}
