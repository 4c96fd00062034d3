//! The least that any client must do: frame or walk the records in one reused buffer, checksum them, and
//! cross a blocking socket once. It knows one partition, and has no metadata, idempotence, clock or reports.

use std::io::{Read, Write};
use std::net::TcpStream;

use pollka_peers::settings::{Result, mode, required, values};

const IN_FLIGHT: usize = 5;
const BATCH_HEADER_BYTES: usize = 61;
/// Where a batch has its checksum, which covers all that follows.
const CRC_AT: usize = 17;

fn main() -> Result {
    let socket = TcpStream::connect(required::<String>("BROKERS"))?;
    socket.set_nodelay(true)?;
    let (topic, records) = (required::<String>("TOPIC"), required("RECORDS"));
    if mode() == "produce" { produce(socket, &topic, records) } else { consume(socket, &topic, records) }
}

/// A request up to partition 0 of its one topic, with its length left open.
fn request(api: i16, version: i16, fields: &[u8], topic: &str) -> Vec<u8> {
    let (one, name_len) = (1_i32.to_be_bytes(), (topic.len() as i16).to_be_bytes());
    let head = [&[0; 4][..], &api.to_be_bytes(), &version.to_be_bytes(), &[0; 6]].concat();
    [&head, fields, &one, &name_len, topic.as_bytes(), &one, &[0; 4]].concat()
}

fn set_int(buffer: &mut [u8], at: usize, value: usize) {
    buffer[at..at + 4].copy_from_slice(&(value as u32).to_be_bytes());
}

fn int(buffer: &[u8], at: usize) -> usize {
    u32::from_be_bytes([buffer[at], buffer[at + 1], buffer[at + 2], buffer[at + 3]]) as usize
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

/// Null, which is -1, reads as 0.
fn take_varint(bytes: &[u8], at: &mut usize) -> usize {
    let (mut value, mut shift) = (0, 0);
    loop {
        let byte = bytes[*at];
        (*at, value, shift) = (*at + 1, value | usize::from(byte & 0x7f) << shift, shift + 7);
        if byte < 0x80 {
            return value >> 1;
        }
    }
}

fn produce(mut socket: TcpStream, topic: &str, mut left: usize) -> Result {
    // No transaction, acks=all, and a timeout.
    let mut buffer = request(0, 3, &[255, 255, 255, 255, 0, 0, 255, 255], topic);
    let (batch_at, batch_bytes, all) = (buffer.len() + 4, required::<usize>("BATCH_BYTES"), values());
    buffer.resize(batch_at + BATCH_HEADER_BYTES, 0);
    buffer[batch_at + 16] = 2;
    buffer[batch_at + 43..batch_at + 57].fill(255);
    let (mut values, mut in_flight, mut reply) =
        (all.iter().cycle().peekable(), 0, vec![0; 44 + topic.len()]);
    while left > 0 || in_flight > 0 {
        if left == 0 || in_flight == IN_FLIGHT {
            socket.read_exact(&mut reply)?;
            assert_eq!(reply[22 + topic.len()..][..2], [0, 0], "the broker refused a batch");
            in_flight -= 1;
            continue;
        }
        buffer.truncate(batch_at + BATCH_HEADER_BYTES);
        let mut count = 0;
        while let Some(value) =
            values.next_if(|value| count < left && buffer.len() + value.len() < batch_bytes)
        {
            put_varint(&mut buffer, 4 + varint_len(count) + varint_len(value.len()) + value.len());
            buffer.extend([0, 0]);
            put_varint(&mut buffer, count);
            buffer.push(1);
            put_varint(&mut buffer, value.len());
            buffer.extend_from_slice(value);
            buffer.push(0);
            count += 1;
        }
        let len = buffer.len() - batch_at;
        set_int(&mut buffer, 0, len + batch_at - 4);
        set_int(&mut buffer, batch_at - 4, len);
        let batch = &mut buffer[batch_at..];
        [(8, len - 12), (23, count - 1), (57, count)]
            .into_iter()
            .for_each(|(at, value)| set_int(batch, at, value));
        set_int(batch, CRC_AT, crc32c::crc32c(&batch[CRC_AT + 4..]) as usize);
        socket.write_all(&buffer)?;
        (left, in_flight) = (left - count, in_flight + 1);
    }
    Ok(())
}

fn consume(mut socket: TcpStream, topic: &str, records: usize) -> Result {
    let max_bytes = required::<i32>("FETCH_BYTES").to_be_bytes();
    // Not a replica, a wait of 500 ms for one byte, and every record.
    let fields = [&[255; 4][..], &500_i32.to_be_bytes(), &1_i32.to_be_bytes(), &max_bytes, &[0]].concat();
    let (mut count, mut bytes, mut batch) = (0, 0, Vec::new());
    while count < records {
        let mut fetch =
            [&request(1, 4, &fields, topic)[..], &(count as i64).to_be_bytes(), &max_bytes].concat();
        let len = fetch.len() - 4;
        set_int(&mut fetch, 0, len);
        socket.write_all(&fetch)?;
        let mut head = vec![0; 52 + topic.len()];
        socket.read_exact(&mut head)?;
        let mut left = int(&head, head.len() - 4);
        assert!(left > 0, "the broker sent no records");
        while left > 0 {
            let mut start = [0; 12];
            socket.read_exact(&mut start[..left.min(12)])?;
            left = left.saturating_sub(12);
            let len = int(&start, 8).min(left);
            batch.resize(batch.len().max(len), 0);
            socket.read_exact(&mut batch[..len])?;
            left -= len;
            // The last batch of a reply may be cut short.
            if len == 0 || len < int(&start, 8) {
                break;
            }
            assert_eq!(crc32c::crc32c(&batch[CRC_AT - 8..len]) as usize, int(&batch, CRC_AT - 12));
            let mut at = BATCH_HEADER_BYTES - 12;
            while at < len {
                let end = take_varint(&batch, &mut at) + at;
                at += 1;
                let [_timestamp, _offset, key_len] = [(); 3].map(|()| take_varint(&batch, &mut at));
                at += key_len;
                (bytes, count, at) = (bytes + take_varint(&batch, &mut at), count + 1, end);
            }
        }
    }
    println!("{bytes}");
    Ok(())
}
