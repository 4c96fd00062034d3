//! Test data, and a comparison whose failure can be read.

use std::ops::Range;

use pollka::Compression;

use crate::support::Message;

pub const CODECS: [(Compression, &str); 5] = [
    (Compression::None, "none"),
    (Compression::Gzip, "gzip"),
    (Compression::Snappy, "snappy"),
    (Compression::Lz4, "lz4"),
    (Compression::Zstd, "zstd"),
];

/// Distinct messages that compress well, with values of `size_bytes`.
pub fn numbered(numbers: Range<usize>, size_bytes: usize) -> Vec<Message> {
    numbers.map(|number| Message::new(format!("{number:08}{}", ".".repeat(size_bytes - 8)))).collect()
}

pub fn keyed(messages: Vec<Message>) -> Vec<Message> {
    let add_key = |(index, message): (usize, Message)| message.with_key(format!("key-{index}"));
    messages.into_iter().enumerate().map(add_key).collect()
}

/// Gives the messages to the partitions in turn.
pub fn dealt(messages: Vec<Message>, partitions: Range<i32>) -> Vec<Message> {
    let turns = messages.into_iter().zip(partitions.cycle());
    turns.map(|(message, partition)| message.with_partition(partition)).collect()
}

/// Bytes that no codec can shrink, the same for the same seed.
pub fn noise(seed: u64, len: usize) -> Vec<u8> {
    let mut state = seed;
    let next = |_| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 56) as u8
    };
    (0..len).map(next).collect()
}

/// Every pairing of a null, empty and binary key and value, and then every kind of header.
pub fn edge_cases() -> Vec<Message> {
    let fields = [None, Some(Vec::new()), Some(b"\0\xff\n".to_vec())];
    let mut messages = Vec::new();
    for key in &fields {
        let with =
            |value: &Option<_>| Message { key: key.clone(), value: value.clone(), ..Message::default() };
        messages.extend(fields.iter().map(with));
    }
    let headed = Message::new("headed")
        .with_header("twice", Some(b"1"))
        .with_header("null", None)
        .with_header("empty", Some(b""))
        .with_header("größe", Some(&[b'h'; 300]))
        .with_header("twice", Some(b"2"));
    messages.push(headed);
    messages
}

pub fn contents(messages: &[Message]) -> Vec<Message> {
    messages.iter().map(Message::content).collect()
}

pub fn offsets(messages: &[Message]) -> Vec<i64> {
    messages.iter().map(|message| message.offset).collect()
}

/// In order of partition. Each partition's messages keep their order.
pub fn by_partition(mut messages: Vec<Message>) -> Vec<Message> {
    messages.sort_by_key(|message| message.partition);
    messages
}

/// Shows only the first difference.
#[track_caller]
pub fn assert_same(found: &[Message], expected: &[Message]) {
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert_eq!(found, expected, "message {index}");
    }
    assert_eq!(found.len(), expected.len(), "the number of messages");
}
