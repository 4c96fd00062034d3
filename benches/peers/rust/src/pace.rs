//! The clock of a paced run, and the CPU that the run takes.

use std::time::{Duration, Instant};

use crate::settings::required;

pub struct Pace {
    start: Instant,
    start_cpu: Duration,
    records_per_s: u32,
}

impl Pace {
    /// To be called once record 0 has its report, so that starting and connecting are left out.
    pub fn start() -> Self {
        Self { records_per_s: required("RATE"), start: Instant::now(), start_cpu: cpu() }
    }

    /// Times count from the start, so a client that wakes late catches up.
    pub fn due(&self, number: u64) -> Instant {
        self.start + Duration::from_secs(number) / self.records_per_s
    }

    pub fn print_cpu(self) {
        println!("{}", (cpu() - self.start_cpu).as_nanos());
    }
}

/// User and system time of all threads.
fn cpu() -> Duration {
    // SAFETY: `rusage` holds only integers, so zeros are a valid one.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: the call writes one `rusage`, and is given one.
    unsafe { libc::getrusage(libc::RUSAGE_SELF, &mut usage) };
    let times = [usage.ru_utime, usage.ru_stime];
    times.iter().map(|time| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000)).sum()
}
