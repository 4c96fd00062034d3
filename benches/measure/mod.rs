//! What a process costs, measured whole: start-up and connecting count.

use std::error::Error;
use std::ffi::OsStr;
use std::process::Command;
use std::time::Instant;

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[derive(Debug, Clone, Copy)]
pub struct Cost {
    /// User and system time for each record.
    pub cpu_ns: f64,
    pub records_per_s: f64,
    pub rss_mib: f64,
}

/// `program` under GNU time. As its own child, it would inherit this process's peak RSS.
pub fn timed(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("/usr/bin/time");
    command.args(["--format", "%M"]).arg(program);
    command
}

/// Runs a command from [`timed`] that moves `records`, and returns its cost and what it printed.
pub fn run(command: &mut Command, records: u64) -> Result<(Cost, String)> {
    let (start, cpu_before_s) = (Instant::now(), children_cpu_s());
    let output = command.output()?;
    let (seconds, stderr) = (start.elapsed().as_secs_f64(), String::from_utf8_lossy(&output.stderr));
    let rss_kib = stderr.lines().last().and_then(|line| line.parse::<f64>().ok());
    let Some(rss_kib) = rss_kib.filter(|_| output.status.success()) else {
        return Err(format!("{command:?} failed: {stderr}").into());
    };
    let records = records as f64;
    let cost = Cost {
        cpu_ns: (children_cpu_s() - cpu_before_s) * 1e9 / records,
        records_per_s: records / seconds,
        rss_mib: rss_kib / 1024.0,
    };
    Ok((cost, String::from_utf8(output.stdout)?))
}

/// To the microsecond, where GNU time gives hundredths of a second.
#[expect(unsafe_code, reason = "no safe call has it")]
fn children_cpu_s() -> f64 {
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    unsafe { libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage) };
    [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum()
}

pub fn median(figures: impl Iterator<Item = f64>) -> f64 {
    let mut figures: Vec<f64> = figures.collect();
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

impl Cost {
    pub fn median(costs: &[Self]) -> Self {
        let of = |figure: fn(&Self) -> f64| median(costs.iter().map(figure));
        Self { cpu_ns: of(|c| c.cpu_ns), records_per_s: of(|c| c.records_per_s), rss_mib: of(|c| c.rss_mib) }
    }
}
