//! The application in these tests.

use std::boxed::Box;
use std::vec::Vec;

use super::flash::Flash;
use crate::config::Config;
use crate::error::{Error, ErrorKind};
use crate::network::{Address, Network};
use crate::producer::{Producer, Report};
use crate::record::Record;
use crate::spool::Spool;
use crate::status::Event;
use crate::time::Now;

struct Offline;

impl Network for Offline {
    fn connect(&mut self, _: usize, _: &Address) -> Result<(), Error> {
        unreachable!("no brokers are configured")
    }

    fn is_writable(&mut self, _: usize) -> bool {
        false
    }

    fn write(&mut self, _: usize, _: &[u8]) -> Result<usize, Error> {
        Ok(0)
    }

    fn read(&mut self, _: usize, _: &mut [u8]) -> Result<usize, Error> {
        Ok(0)
    }

    fn close(&mut self, _: usize) {}
}

/// A producer with a spool. Purging its queue stands in for a broker, since any report settles a record.
pub struct Gateway {
    producer: Producer,
    pub spool: Spool,
    pub now: Now,
    /// Reports that have not been given to the spool yet, with the real tokens.
    pub pending: Vec<(Report<'static>, u64)>,
}

fn value(token: u64, len: usize) -> Vec<u8> {
    token.to_le_bytes().into_iter().chain((token as u8..=255).cycle()).take(len.max(8)).collect()
}

impl Gateway {
    pub fn open(flash: &Flash, config: &Config) -> Result<Self, Error> {
        let mut producer = Producer::build(config, 1)?;
        let spool = Spool::on(Box::new(flash.clone()), &config.settings, &mut producer)?;
        Ok(Self { producer, spool, now: Now::default(), pending: Vec::new() })
    }

    pub fn turn(&mut self, elapsed_ms: u32) -> Result<(), Error> {
        self.now.instant = self.now.instant + elapsed_ms;
        self.spool.drive(&mut self.producer, self.now)
    }

    pub fn produce(&mut self, token: u64, len: usize) -> Result<(), Error> {
        let (topic, value) = (self.producer.topic("readings")?, value(token, len));
        let record = Record::to(topic).value(&value).token(token);
        if self.spool.append(&mut self.producer, &record, self.now) != Ok(()) {
            self.turn(0)?;
            self.spool.append(&mut self.producer, &record, self.now)?;
        }
        Ok(())
    }

    /// Takes what is in the queue, and returns its tokens.
    pub fn send(&mut self) -> Vec<u64> {
        self.producer.purge(&mut Offline, self.now.instant);
        let before = self.pending.len();
        while let Some(Report { token, topic, outcome, record }) = self.producer.next_report() {
            let bytes = record.unwrap().value.unwrap();
            let real = u64::from_le_bytes(*bytes.first_chunk().unwrap());
            assert_eq!(bytes, value(real, bytes.len()));
            self.pending.push((Report { token, topic, outcome, record: None }, real));
        }
        self.pending[before..].iter().map(|&(_, real)| real).collect()
    }

    pub fn acknowledge(&mut self, index: usize) -> u64 {
        let (report, real) = self.pending.remove(index);
        assert_eq!(self.spool.settle(report).token, real);
        real
    }

    pub fn drain(&mut self) -> Vec<u64> {
        let mut tokens = Vec::new();
        while !self.spool.is_empty() {
            self.turn(1).unwrap();
            tokens.extend(self.send());
            (0..self.pending.len()).rev().for_each(|index| _ = self.acknowledge(index));
        }
        tokens
    }

    pub fn errors(&mut self) -> Vec<ErrorKind> {
        let events = std::iter::from_fn(|| self.producer.next_event());
        events
            .filter_map(|event| if let Event::Error(error) = event { Some(error.kind()) } else { None })
            .collect()
    }
}
