//! Takes a reading each minute and sends them in batches of ten minutes. SIGINT or SIGTERM makes it
//! send what it holds and stop; a second one gives that up.
//!
//! `cargo run --example signal_stop -- BROKERS TOPIC`

#![allow(unsafe_code, reason = "the standard library cannot install a signal handler")]

use std::error::Error;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use pollka::{Config, Producer, Record, Report, Waker};

const INTERVAL: Duration = Duration::from_secs(60);

static IS_STOPPING: AtomicBool = AtomicBool::new(false);
static WAKER: OnceLock<Waker> = OnceLock::new();

extern "C" fn on_signal(_: libc::c_int) {
    IS_STOPPING.store(true, Ordering::Relaxed);
    // The flag alone would be missed if the signal came just before `poll` fell asleep.
    if let Some(waker) = WAKER.get() {
        waker.wake();
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [brokers, topic] = &args[..] else { return Err("usage: signal_stop BROKERS TOPIC".into()) };
    let mut producer = Producer::new(Config::new(brokers).linger_ms(600_000).delivery_timeout_ms(0))?;
    let topic = producer.topic(topic)?;
    WAKER.get_or_init(|| producer.waker());
    for signal in [libc::SIGINT, libc::SIGTERM] {
        // SAFETY: the handler does only what is async-signal-safe.
        unsafe { libc::signal(signal, on_signal as *const () as libc::sighandler_t) };
    }

    let on_report = |report: Report<'_>| println!("reading {}: {}", report.token, report.outcome);
    let (mut number, mut due) = (0, Instant::now());
    while !IS_STOPPING.load(Ordering::Relaxed) {
        if Instant::now() >= due {
            producer.produce(Record::to(topic).value(&format!("reading {number}")).token(number))?;
            println!("reading {number}: queued");
            (number, due) = (number + 1, due + INTERVAL);
        }
        producer.poll(due.saturating_duration_since(Instant::now()).as_millis() as u32 + 1, on_report)?;
    }
    Ok(producer.close(30_000, on_report)?)
}
