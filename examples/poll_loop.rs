//! A consumer in a plain `poll(2)` loop, beside standard input. It prints partition 0 of a topic,
//! starts again at each Enter, and stops at the end of input.
//!
//! `cargo run --example poll_loop -- BROKERS TOPIC`

#![allow(unsafe_code, reason = "the point is to call poll(2) as a C program would")]

use std::error::Error;
use std::io::{self, BufRead, ErrorKind};
use std::os::fd::AsRawFd;

use pollka::{Config, Consumer, Offset};

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [brokers, topic] = &args[..] else { return Err("usage: poll_loop BROKERS TOPIC".into()) };
    let mut consumer = Consumer::new(Config::new(brokers))?;
    consumer.assign(topic, 0, Offset::Beginning)?;
    let mut input = io::stdin().lock();

    let readable = |fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
    let mut fds = [input.as_raw_fd(), consumer.watch().fd.as_raw_fd()].map(readable);
    loop {
        let timeout_ms = consumer.watch().timeout_ms.map_or(-1, |ms| ms.try_into().unwrap_or(i32::MAX));
        // SAFETY: the pointer and the length are those of `fds`.
        if unsafe { libc::poll(fds.as_mut_ptr(), fds.len() as libc::nfds_t, timeout_ms) } < 0 {
            match io::Error::last_os_error() {
                error if error.kind() == ErrorKind::Interrupted => continue,
                error => return Err(error.into()),
            }
        }

        if fds[0].revents != 0 {
            match input.fill_buf()?.len() {
                0 => return Ok(consumer.close(5_000)?),
                len => input.consume(len),
            }
            consumer.seek(topic, 0, Offset::Beginning)?;
        }

        // Whether or not its descriptor is ready, because its timeout may have passed.
        for record in consumer.poll(0)?.iter().flatten() {
            println!("{}: {}", record.offset, String::from_utf8_lossy(record.value.unwrap_or_default()));
        }
    }
}
