//! Consuming: one fetch of all partitions at a time, whose batches pass through one buffer.

use std::io::{Read, Write};
use std::net::TcpStream;

use pollka_peers::settings::{Result, required};

use crate::wire::{COUNT_AT, CRC_AT, LENGTH_AT, RECORDS_AT, int, request, set_int};

/// A partition's index, error, two offsets, aborted transactions and length.
const PARTITION_HEAD_BYTES: usize = 30;
/// Enough of a batch to tell its length.
const PREFIX_BYTES: usize = LENGTH_AT + 4;

/// Reads a little past what is asked for, so that a batch takes one call and next to nothing is moved.
struct Reader {
    socket: TcpStream,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
}

impl Reader {
    fn peek(&mut self, len: usize) -> Result<&[u8]> {
        if self.end - self.start < len {
            self.buffer.copy_within(self.start..self.end, 0);
            self.end -= self.start;
            self.start = 0;
            let limit = len + PARTITION_HEAD_BYTES + PREFIX_BYTES;
            self.buffer.resize(self.buffer.len().max(limit), 0);
            while self.end < len {
                let read = self.socket.read(&mut self.buffer[self.end..limit])?;
                assert!(read > 0, "the broker closed the connection");
                self.end += read;
            }
        }
        Ok(&self.buffer[self.start..][..len])
    }

    fn take(&mut self, len: usize) -> Result<&[u8]> {
        self.peek(len)?;
        self.start += len;
        Ok(&self.buffer[self.start - len..self.start])
    }
}

pub fn run(socket: TcpStream, topic: &str, partitions: usize, records: usize) -> Result {
    let mut reader = Reader { socket, buffer: Vec::new(), start: 0, end: 0 };
    let (mut offsets, mut count, mut bytes) = (vec![0; partitions], 0, 0);
    let max_bytes = required("FETCH_BYTES");
    while count < records {
        reader.socket.write_all(&fetch(topic, &offsets, max_bytes))?;
        let head = reader.take(22 + topic.len())?;
        for _ in 0..int(head, head.len() - 4) {
            let head = reader.take(PARTITION_HEAD_BYTES)?;
            let (index, mut left) = (int(head, 0), int(head, PARTITION_HEAD_BYTES - 4));
            assert_eq!(head[4..6], [0, 0], "the broker refused a fetch");
            while left >= PREFIX_BYTES {
                let len = PREFIX_BYTES + int(reader.peek(PREFIX_BYTES)?, LENGTH_AT);
                if len > left {
                    break;
                }
                let batch = reader.take(len)?;
                bytes += value_bytes(batch);
                offsets[index] += int(batch, COUNT_AT);
                left -= len;
            }
            // A partition's last batch may be cut short.
            reader.take(left)?;
        }
        let total = offsets.iter().sum();
        assert!(total > count, "the broker sent no records");
        count = total;
    }
    println!("{bytes}");
    Ok(())
}

fn fetch(topic: &str, offsets: &[usize], max_bytes: i32) -> Vec<u8> {
    let max_bytes = max_bytes.to_be_bytes();
    // Not a replica, a wait of 500 ms for one byte, and every record.
    let fields = [&[255; 4][..], &500_i32.to_be_bytes(), &1_i32.to_be_bytes(), &max_bytes, &[0]].concat();
    let mut fetch = request(1, 4, &fields, topic, offsets.len());
    for (index, &offset) in offsets.iter().enumerate() {
        fetch.extend((index as u32).to_be_bytes());
        fetch.extend((offset as u64).to_be_bytes());
        fetch.extend(max_bytes);
    }
    let len = fetch.len() - 4;
    set_int(&mut fetch, 0, len);
    fetch
}

fn value_bytes(batch: &[u8]) -> usize {
    assert_eq!(crc32c::crc32c(&batch[CRC_AT + 4..]) as usize, int(batch, CRC_AT));
    let (mut at, mut bytes) = (RECORDS_AT, 0);
    while at < batch.len() {
        let end = take_varint(batch, &mut at) + at;
        at += 1;
        let [_timestamp, _offset, key_len] = [(); 3].map(|()| take_varint(batch, &mut at));
        at += key_len;
        bytes += take_varint(batch, &mut at);
        at = end;
    }
    bytes
}

/// Null, which is -1, reads as 0.
fn take_varint(bytes: &[u8], at: &mut usize) -> usize {
    let (mut value, mut shift) = (0, 0);
    loop {
        let byte = bytes[*at];
        *at += 1;
        value |= usize::from(byte & 0x7f) << shift;
        shift += 7;
        if byte < 0x80 {
            return value >> 1;
        }
    }
}
