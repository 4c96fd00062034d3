//! Drives pollka's core alone, with none of its features and no mio. This file plays the board.
//!
//! `cargo run --manifest-path examples/bare/Cargo.toml -- BROKERS TOPIC VALUE`

mod sockets;

use std::error::Error;
use std::hash::{BuildHasher, RandomState};
use std::time::{self, Duration, UNIX_EPOCH};

use bare::Board;
use pollka::Outcome;
use pollka::core::{Instant, Network, Now};

/// `std::net` cannot wait on several sockets. A board would sleep until its network's interrupt.
const TICK_MS: u64 = 5;

struct Desktop {
    booted: time::Instant,
}

impl Board for Desktop {
    fn network(&self, sockets: usize) -> impl Network {
        sockets::Sockets::new(sockets)
    }

    fn now(&self) -> Now {
        let instant = Instant::from_millis(self.booted.elapsed().as_millis() as u64);
        Now { instant, unix_ms: UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64 }
    }

    fn seed(&self) -> u64 {
        RandomState::new().hash_one(())
    }

    fn sleep(&self, deadline: Option<Instant>) {
        let wait_ms = deadline.map_or(u64::MAX, |deadline| deadline.millis_since(self.now().instant));
        std::thread::sleep(Duration::from_millis(wait_ms.min(TICK_MS)));
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [brokers, topic, value] = &args[..] else { return Err("usage: bare BROKERS TOPIC VALUE".into()) };
    let board = Desktop { booted: time::Instant::now() };
    let outcome = bare::store(&board, brokers, topic, value.as_bytes())?;
    let Outcome::Stored { offset, .. } = outcome else { return Err(outcome.to_string().into()) };
    println!("{outcome}");
    println!("read back: {}", String::from_utf8_lossy(&bare::load(&board, brokers, topic, offset)?));
    Ok(())
}
