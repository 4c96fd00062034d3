//! What the kernel says of this process, read without allocating.

use std::fs::File;
use std::io::Read;
use std::thread;
use std::time::{Duration, Instant};

pub fn threads() -> usize {
    status("Threads:")
}

/// Resident memory that no file backs, so that code being paged in does not count.
pub fn resident_bytes() -> usize {
    status("RssAnon:") << 10
}

/// A thread that fed another program may still be ending.
pub fn await_one_thread() {
    let start = Instant::now();
    while threads() > 1 {
        assert!(start.elapsed().as_secs() < 60, "a second thread is running");
        thread::sleep(Duration::from_millis(1));
    }
}

fn status(name: &str) -> usize {
    let mut buffer = [0; 8192];
    let len = File::open("/proc/self/status").unwrap().read(&mut buffer).unwrap();
    let (_, rest) = str::from_utf8(&buffer[..len]).unwrap().split_once(name).unwrap();
    rest.split_whitespace().next().unwrap().parse().unwrap()
}
