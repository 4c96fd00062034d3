//! Producing on default settings over a slow link with 600 ms of delay.
//!
//! `scripts/slow-links` runs every rate, with and without cuts, and checks how much of the link is used.

use std::ops::Range;
use std::process::Output;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use tempfile::TempDir;

use crate::commands::pollka;
use crate::support::{Cluster, Shape, SlowLink, Topic, kcat};

const LINE_BYTES: u64 = 200;

struct Case {
    shape: Shape,
    topic: Topic,
    link: SlowLink,
    folder: TempDir,
    lines: Range<u64>,
}

fn is_full() -> bool {
    env::var_os("POLLKA_SLOW_LINKS").is_some()
}

/// Runs the cases at the same time, each with an input that its link needs `seconds` for.
fn each_case(seconds: u64, check: impl Fn(&Case) + Sync) {
    let all = [32, 128, 1_000].into_iter().flat_map(|kbit| [(kbit, None), (kbit, Some(25))]);
    let cases: Vec<_> = if is_full() { all.collect() } else { vec![(64, Some(9))] };
    thread::scope(|scope| {
        for (kbit, lifetime_s) in cases {
            let (round_trip, lifetime) = (Duration::from_millis(600), lifetime_s.map(Duration::from_secs));
            let shape = Shape { kbit: Some(kbit), round_trip, lifetime, ..Shape::default() };
            let lines = 0..kbit * 125 * if is_full() { seconds } else { 12 } / LINE_BYTES;
            let check = &check;
            scope.spawn(move || {
                let topic = Cluster::auto().topic("cli-slow", 3);
                let (link, folder) = (SlowLink::before(topic.cluster(), shape), TempDir::new().unwrap());
                let input: String = lines.clone().map(|number| format!("{number:0199}\n")).collect();
                fs::write(folder.path().join("input"), input).unwrap();
                let case = Case { shape, topic, link, folder, lines };
                check(&case);
                case.assert_each_line_once();
            });
        }
    });
}

impl Case {
    fn path(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    fn run(&self, args: &[&str]) -> Output {
        let output = pollka(args).args(["-b", &self.link.address]).output().unwrap();
        assert!(output.status.success(), "{:?}: {}", self.shape, String::from_utf8_lossy(&output.stderr));
        output
    }

    fn assert_each_line_once(&self) {
        let number = |value: Vec<u8>| String::from_utf8(value).unwrap().parse::<u64>().unwrap();
        let read = kcat::read(&self.topic, &[]).into_iter();
        let mut found: Vec<_> =
            read.map(|message| (message.partition, number(message.value.unwrap()))).collect();
        assert!(found.is_sorted(), "{:?}: a partition is out of order", self.shape);
        found.sort_by_key(|&(_, number)| number);
        let is_exact = found.iter().map(|&(_, number)| number).eq(self.lines.clone());
        assert!(is_exact, "{:?}: {} records for {} lines", self.shape, found.len(), self.lines.end);
    }

    /// The input's size as a percentage of what the link could have carried since `start`.
    fn print_use(&self, how: &str, start: Instant) -> u64 {
        let (kbit, is_cut) = (self.shape.kbit.unwrap(), self.shape.lifetime.is_some());
        let percent = self.lines.end * LINE_BYTES * 800 / kbit / start.elapsed().as_millis() as u64;
        println!("| {how} | {kbit} kbit/s | {} | {percent}% |", if is_cut { "cut" } else { "not cut" });
        percent
    }

    /// Repeats `produce` with a spool until that is empty.
    fn produce_in_runs(&self, wait: &str) {
        let (spool, input) = (format!("spool.directory={}", self.path("spool")), self.path("input"));
        for input in [&*input].into_iter().chain(["/dev/null"; 100]) {
            let settings = ["-X", &spool, "-X", "spool.max.bytes=100000000", "--wait", wait];
            let output = self.run(&[&["produce", "-t", self.topic.name(), input], &settings[..]].concat());
            if String::from_utf8(output.stderr).unwrap().contains("pollka: 0 records wait") {
                return;
            }
        }
        panic!("{:?}: the spool did not empty", self.shape);
    }
}

#[test]
fn one_run_fills_the_link_and_repeats_nothing() {
    each_case(100, |case| {
        let start = Instant::now();
        case.run(&["produce", "-t", case.topic.name(), &case.path("input")]);
        assert!(case.print_use("One run", start) >= 70 || !is_full(), "{:?}", case.shape);
    });
}

#[test]
fn short_runs_with_a_spool_repeat_nothing() {
    each_case(40, |case| {
        let start = Instant::now();
        case.produce_in_runs(if is_full() { "10" } else { "8" });
        case.print_use("Runs of 10 s", start);
    });
}

/// Each run ends a few seconds after a cut, when the records that were in flight must have been settled.
#[test]
fn long_runs_with_a_spool_repeat_nothing() {
    each_case(100, |case| {
        let start = Instant::now();
        case.produce_in_runs(if is_full() { "54" } else { "40" });
        case.print_use("Runs of 54 s", start);
    });
}
