//! Producing: one buffer for each partition, and one vectored write for each request.

use std::io::{IoSlice, Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::{Duration, Instant};

use pollka_peers::pace::Pace;
use pollka_peers::settings::{Entry, Result, required, traffic};

use crate::wire::{
    COUNT_AT, CRC_AT, LAST_DELTA_AT, LENGTH_AT, MAGIC_AT, PRODUCER_AT, RECORDS_AT, int, request, set_int,
};

const IN_FLIGHT: usize = 5;
/// Java's default limit. Larger requests would only push the buffers out of the cache.
const REQUEST_BYTES: usize = 1 << 20;
/// A partition's index and length come before its batch.
const BATCH_AT: usize = 8;
const PARTITION_REPLY_BYTES: usize = 22;

struct Partition {
    buffer: Vec<u8>,
    records: usize,
}

impl Partition {
    fn new(index: usize) -> Self {
        let mut buffer = vec![0; BATCH_AT + RECORDS_AT];
        set_int(&mut buffer, 0, index);
        buffer[BATCH_AT + MAGIC_AT] = 2;
        buffer[BATCH_AT + PRODUCER_AT..BATCH_AT + COUNT_AT].fill(255);
        Self { buffer, records: 0 }
    }

    /// Returns about how many bytes it added.
    fn push(&mut self, (key, value): Entry) -> usize {
        let buffer = &mut self.buffer;
        let key_len = key.map_or(0, <[u8]>::len);
        let len = 3
            + varint_len(self.records)
            + varint_len(key_len)
            + key_len
            + varint_len(value.len())
            + value.len();
        put_varint(buffer, len);
        buffer.extend([0, 0]);
        put_varint(buffer, self.records);
        match key {
            Some(key) => put_bytes(buffer, key),
            None => buffer.push(1),
        }
        put_bytes(buffer, value);
        buffer.push(0);
        self.records += 1;
        len
    }

    fn seal(&mut self) -> IoSlice<'_> {
        let len = self.buffer.len() - BATCH_AT;
        set_int(&mut self.buffer, BATCH_AT - 4, len);
        let batch = &mut self.buffer[BATCH_AT..];
        set_int(batch, LENGTH_AT, len - LENGTH_AT - 4);
        set_int(batch, LAST_DELTA_AT, self.records - 1);
        set_int(batch, COUNT_AT, self.records);
        set_int(batch, CRC_AT, crc32c::crc32c(&batch[CRC_AT + 4..]) as usize);
        IoSlice::new(&self.buffer)
    }

    fn clear(&mut self) {
        self.buffer.truncate(BATCH_AT + RECORDS_AT);
        self.records = 0;
    }
}

pub fn run(mut socket: TcpStream, topic: &str, partitions: usize, records: usize) -> Result {
    let batch_bytes: usize = required("BATCH_BYTES");
    let mut all: Vec<_> = (0..partitions).map(Partition::new).collect();
    let (mut bytes, mut in_flight) = (0, 0);
    for (key, value) in traffic().take(records) {
        let index = partition_of(key, partitions);
        if bytes >= REQUEST_BYTES || all[index].buffer.len() + value.len() >= batch_bytes {
            send(&mut socket, topic, &mut all)?;
            bytes = 0;
            in_flight += 1;
        }
        if in_flight == IN_FLIGHT {
            check_reply(&mut socket, topic)?;
            in_flight -= 1;
        }
        bytes += all[index].push((key, value));
    }
    send(&mut socket, topic, &mut all)?;
    (0..=in_flight).try_for_each(|_| check_reply(&mut socket, topic))
}

/// Wakes only when a record is due. It sends early rather than wake for its linger, and reads a reply when it next sends.
pub fn paced(mut socket: TcpStream, topic: &str, partitions: usize, records: usize) -> Result {
    let linger = Duration::from_millis(required("LINGER_MS"));
    let mut all: Vec<_> = (0..partitions).map(Partition::new).collect();
    let mut entries = traffic().take(records);
    let first = entries.next().ok_or("no records")?;
    all[partition_of(first.0, partitions)].push(first);
    send(&mut socket, topic, &mut all)?;
    socket.peek(&mut [0])?;
    let (pace, mut oldest) = (Pace::start(), None);
    for (number, entry) in (1..).zip(entries) {
        thread::sleep(pace.due(number).saturating_duration_since(Instant::now()));
        all[partition_of(entry.0, partitions)].push(entry);
        let send_by = pace.due(*oldest.get_or_insert(number)) + linger;
        if pace.due(number + 1) > send_by || number + 1 == records as u64 {
            check_reply(&mut socket, topic)?;
            send(&mut socket, topic, &mut all)?;
            oldest = None;
        }
    }
    check_reply(&mut socket, topic)?;
    pace.print_cpu();
    Ok(())
}

fn partition_of(key: Option<&[u8]>, partitions: usize) -> usize {
    key.map_or(0, |key| murmur2(key) % partitions as u32) as usize
}

fn send(socket: &mut TcpStream, topic: &str, all: &mut [Partition]) -> Result {
    let mut slices: Vec<_> =
        all.iter_mut().filter(|partition| partition.records > 0).map(Partition::seal).collect();
    // No transaction, acks=all, and a timeout.
    let mut head = request(0, 3, &[255, 255, 255, 255, 0, 0, 255, 255], topic, slices.len());
    let len = head.len() - 4 + slices.iter().map(|slice| slice.len()).sum::<usize>();
    set_int(&mut head, 0, len);
    slices.insert(0, IoSlice::new(&head));
    let mut rest = &mut slices[..];
    while !rest.is_empty() {
        let written = socket.write_vectored(rest)?;
        IoSlice::advance_slices(&mut rest, written);
    }
    all.iter_mut().for_each(Partition::clear);
    Ok(())
}

fn check_reply(socket: &mut TcpStream, topic: &str) -> Result {
    // This much is the whole of a reply for one partition, which so takes one read.
    let partitions_at = 18 + topic.len();
    let least = partitions_at + PARTITION_REPLY_BYTES + 4;
    let mut reply = vec![0; least];
    socket.read_exact(&mut reply)?;
    reply.resize(4 + int(&reply, 0), 0);
    socket.read_exact(&mut reply[least..])?;
    for partition in reply[partitions_at..].chunks_exact(PARTITION_REPLY_BYTES) {
        assert_eq!(partition[4..6], [0, 0], "the broker refused a batch");
    }
    Ok(())
}

fn put_bytes(buffer: &mut Vec<u8>, bytes: &[u8]) {
    put_varint(buffer, bytes.len());
    buffer.extend_from_slice(bytes);
}

fn put_varint(buffer: &mut Vec<u8>, value: usize) {
    let mut rest = value << 1;
    while rest >= 0x80 {
        buffer.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    buffer.push(rest as u8);
}

fn varint_len(value: usize) -> usize {
    (value << 1 | 1).ilog2() as usize / 7 + 1
}

/// With Kafka's seed, and without the sign bit.
fn murmur2(key: &[u8]) -> u32 {
    const FACTOR: u32 = 0x5bd1_e995;
    let (words, tail) = key.as_chunks();
    let mut hash = 0x9747_b28c ^ key.len() as u32;
    for &word in words {
        let word = u32::from_le_bytes(word).wrapping_mul(FACTOR);
        hash = hash.wrapping_mul(FACTOR) ^ (word ^ word >> 24).wrapping_mul(FACTOR);
    }
    if !tail.is_empty() {
        let word = tail.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte));
        hash = (hash ^ word).wrapping_mul(FACTOR);
    }
    hash = (hash ^ hash >> 13).wrapping_mul(FACTOR);
    (hash ^ hash >> 15) & 0x7fff_ffff
}
