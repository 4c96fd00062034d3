//! The part that would run on a microcontroller: it stores a record and reads it back, with no `std`.

#![no_std]

extern crate alloc;

use alloc::vec::Vec;

use pollka::core::{Consumer, Instant, Network, Now, Producer};
use pollka::{Config, Error, ErrorKind, Offset, Outcome, Record};

const BUDGET_BYTES: usize = 64 * 1024;
const PATIENCE_MS: u32 = 30_000;

/// What the firmware supplies, beside a heap.
pub trait Board {
    /// Sockets for one client, which numbers them from 0.
    fn network(&self, sockets: usize) -> impl Network;
    fn now(&self) -> Now;
    /// Differs from board to board, so that a fleet does not retry in step.
    fn seed(&self) -> u64;
    /// Returns when a socket may be ready, and by `deadline` at the latest.
    fn sleep(&self, deadline: Option<Instant>);
}

/// Sends one record to partition 0. The delivery timeout makes sure that there is an outcome.
pub fn store(board: &impl Board, brokers: &str, topic: &str, value: &[u8]) -> Result<Outcome, Error> {
    let config = Config::new(brokers).memory(BUDGET_BYTES).delivery_timeout_ms(PATIENCE_MS);
    let mut producer = Producer::new(&config, board.seed())?;
    let mut network = board.network(producer.plan().sockets());
    let topic = producer.topic(topic)?;
    producer.produce(Record::to(topic).partition(0).value(value), board.now())?;
    loop {
        producer.drive(&mut network, board.now().instant);
        if let Some(report) = producer.next_report() {
            return Ok(report.outcome);
        }
        board.sleep(producer.deadline());
    }
}

/// Reads the value at `offset` in partition 0.
pub fn load(board: &impl Board, brokers: &str, topic: &str, offset: i64) -> Result<Vec<u8>, Error> {
    let mut consumer = Consumer::new(&Config::new(brokers).memory(BUDGET_BYTES), board.seed())?;
    let mut network = board.network(consumer.plan().sockets());
    consumer.assign(topic, 0, Offset::At(offset))?;
    let give_up_at = board.now().instant + PATIENCE_MS;
    while board.now().instant < give_up_at {
        consumer.drive(&mut network, board.now().instant);
        if let Some(record) = consumer.next_batch()?.iter().flatten().next() {
            return Ok(record.value.unwrap_or_default().into());
        }
        board.sleep(Some(consumer.deadline().map_or(give_up_at, |deadline| deadline.min(give_up_at))));
    }
    Err(consumer.obstacle().unwrap_or(ErrorKind::NoAnswer.into()))
}
