//! The least that stores a record: a producer in plain text, with a budget of 24 KiB.

#![no_std]
#![no_main]

use firmware::{BROKER, Board, WINDOW_BYTES, give_heap, now, print_peaks, seed, static_bytes};
use pollka::board::Tcp;
use pollka::core::Producer;
use pollka::{Config, Error, Outcome, Record};
use semihosting::{println, process};
use smoltcp::iface::SocketStorage;

/// One to bootstrap, and one for the leader.
const SOCKETS: usize = 2;

fn store() -> Result<Outcome, Error> {
    let mut places = [SocketStorage::EMPTY; SOCKETS];
    let mut board = Board::start(&mut places);
    let sockets = board.add_sockets(static_bytes!(SOCKETS * 2 * WINDOW_BYTES));
    let mut tcp = Tcp::new(sockets, seed()).host("127.0.0.1", BROKER);

    let config = Config::new("127.0.0.1:19810").memory(24 * 1024).max_brokers(1).max_topics(1);
    let mut producer = Producer::new(&config, seed())?;
    let topic = producer.topic("first")?;
    producer.produce(Record::to(topic).value("hello from a board"), now())?;
    loop {
        producer.drive(&mut tcp.on(&mut board.interface, &mut board.sockets), now().instant);
        if let Some(report) = producer.next_report() {
            return Ok(report.outcome);
        }
        board.wait();
    }
}

#[cortex_m_rt::entry]
fn main() -> ! {
    give_heap(static_bytes!(24 * 1024));
    match store() {
        Ok(outcome) => println!("{outcome}"),
        Err(error) => println!("error: {error}"),
    }
    print_peaks();
    process::exit(0)
}
