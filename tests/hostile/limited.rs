//! A consumer in a child process whose address space is far too small for what the broker claims.

use std::hint::black_box;
use std::process::{self, Command};
use std::time::{Duration, Instant};
use std::{env, thread};

use pollka::{Config, Consumer, Event, Offset};

use crate::fake::{self, Script};
use crate::harness::broker::TOPICS;

pub const LIMIT_BYTES: usize = 128 << 20;
/// lz4 shrinks nothing below 1/255, so a gibibyte needs more receive space than the default has.
const BUDGET_BYTES: usize = 16 << 20;
/// Makes a test the child. It holds the port, and the number of records at which to stop.
const CHILD: &str = "POLLKA_HOSTILE_CHILD";
const MARK: &str = "outcome: ";

#[derive(Debug)]
pub struct Outcome {
    pub records: usize,
    pub value_bytes: usize,
    pub received_bytes: usize,
    /// The kind of the first error or lost link, as `Debug` prints it.
    pub error: String,
}

/// Runs the calling test again as the child, which reads until an error or `max_records`.
pub fn consume(script: Script, max_records: usize) -> Outcome {
    let output = Command::new("sh")
        .args(["-c", &format!("ulimit -v {} && exec \"$@\"", LIMIT_BYTES >> 10), "sh"])
        .arg(env::current_exe().unwrap())
        .args(["--exact", "--nocapture", thread::current().name().unwrap()])
        .env(CHILD, format!("{} {max_records}", fake::start(script)))
        // glibc would reserve 64 MiB for the test's thread.
        .env("MALLOC_ARENA_MAX", "1")
        .output()
        .unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{}\n{log}", output.status);
    let line = log.lines().find_map(|line| line.strip_prefix(MARK)).expect("the child should report");
    let mut fields = line.splitn(4, ' ');
    let [records, value_bytes, received_bytes] = [(); 3].map(|()| fields.next().unwrap().parse().unwrap());
    Outcome { records, value_bytes, received_bytes, error: fields.collect() }
}

/// A test that uses [`consume`] calls this first. In the child it does not return.
pub fn divert_child() {
    let Ok(orders) = env::var(CHILD) else { return };
    let (port, max_records) = orders.split_once(' ').unwrap();
    assert!(black_box(&mut Vec::<u8>::new()).try_reserve(LIMIT_BYTES).is_err(), "the limit is not in force");

    let mut consumer = Consumer::new(Config::new(&format!("127.0.0.1:{port}")).memory(BUDGET_BYTES)).unwrap();
    consumer.assign(TOPICS[0], 0, Offset::At(0)).unwrap();
    let (start, mut records, mut value_bytes, mut error) = (Instant::now(), 0, 0, None);
    while error.is_none() && records < max_records.parse().unwrap() {
        assert!(start.elapsed() < Duration::from_secs(120), "stuck after {records} records");
        match consumer.poll(20) {
            Ok(batch) => {
                for record in batch.iter().flatten() {
                    assert_eq!(record.offset, records);
                    (records, value_bytes) = (records + 1, value_bytes + record.value.unwrap().len());
                }
            }
            Err(refusal) => error = Some(refusal),
        }
        while let Some(event) = consumer.next_event() {
            if let Event::LinkDown(cause) = event {
                error.get_or_insert(cause);
            }
        }
    }
    let error = error.map(|error| format!("{:?}", error.kind())).unwrap_or_default();
    eprintln!("{MARK}{records} {value_bytes} {} {error}", consumer.stats().bytes_received);
    process::exit(0);
}
