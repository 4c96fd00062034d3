//! The bytes that members pass to each other.

use std::format;
use std::string::String;
use std::vec::Vec;

use bytes::Bytes;
use kafka_protocol::messages::{ConsumerProtocolAssignment, ConsumerProtocolSubscription};
use kafka_protocol::protocol::{Decodable, Encodable};

use crate::time::Random;
use crate::varint::Sink;
use crate::wire::consumer_protocol::{Decoder, Item, encode_assignment, encode_subscription};
use crate::wire::tests::TOPICS;

fn owned() -> impl Iterator<Item = (&'static str, impl Iterator<Item = i32> + Clone)> + Clone {
    TOPICS.into_iter().map(|topic| (topic.name, topic.partitions.iter().copied()))
}

fn owned_items() -> impl Iterator<Item = Item<'static>> {
    let listed = owned().filter(|(_, partitions)| partitions.clone().count() > 0);
    listed
        .flat_map(|(name, partitions)| [Item::Topic(name)].into_iter().chain(partitions.map(Item::Partition)))
}

/// The bytes after the version.
fn body(encode: impl FnOnce(&mut dyn Sink)) -> Bytes {
    let mut buffer = [0; 4096];
    let mut space = &mut buffer[..];
    encode(&mut space);
    let len = 4096 - space.len();
    Bytes::copy_from_slice(&buffer[2..len])
}

fn assert_finds<'a>(decoder: &mut Decoder, bytes: &[u8], expected: impl Iterator<Item = Item<'a>>) {
    let mut found = Vec::new();
    for byte in bytes.chunks(1) {
        decoder.feed(byte, |item| found.push(format!("{item:?}")));
    }
    assert_eq!(found, expected.map(|item| format!("{item:?}")).collect::<Vec<String>>());
    assert!(decoder.is_complete());
}

#[test]
fn subscriptions_agree_both_ways() {
    let names = TOPICS.map(|topic| topic.name);
    let mut ours = body(|output| encode_subscription(output, names.into_iter(), owned(), 7));
    let mut theirs = ConsumerProtocolSubscription::decode(&mut ours, 2).unwrap();
    assert_eq!((theirs.topics.len(), theirs.generation_id), (3, 7));
    for v in 0..=3 {
        for (user_data, fallback) in [(Some(&[9, 9, 0, 0, 0, 6][..]), 6), (Some(&[0, 6]), -1), (None, -1)] {
            theirs.user_data = user_data.map(Bytes::from_static);
            let mut bytes = Vec::from(i16::to_be_bytes(v));
            theirs.encode(&mut bytes, v).unwrap();
            let expected = names.map(Item::Subscribed).into_iter().chain(owned_items().filter(|_| v >= 1));
            let mut decoder = Decoder::subscription();
            assert_finds(&mut decoder, &bytes, expected);
            assert_eq!(decoder.generation(), if v >= 2 { 7 } else { fallback });
            for len in 0..bytes.len() - 2 {
                let mut decoder = Decoder::subscription();
                decoder.feed(&bytes[..len], |_| {});
                assert!(!decoder.is_complete());
            }
        }
    }
}

#[test]
fn assignments_agree_both_ways() {
    let mut ours = body(|output| encode_assignment(output, owned()));
    let theirs = ConsumerProtocolAssignment::decode(&mut ours, 0).unwrap();
    let mut bytes = Vec::from(3_i16.to_be_bytes());
    theirs.encode(&mut bytes, 3).unwrap();
    assert_finds(&mut Decoder::assignment(), &bytes, owned_items());
    assert_finds(&mut Decoder::assignment(), &[], [].into_iter());
}

#[test]
fn random_bytes_give_no_more_items_than_they_have_room_for() {
    let mut random = Random(1);
    for _ in 0..20_000 {
        let bytes: Vec<u8> =
            (0..60).map(|_| [0, 0, 0, 0, 0, 1, 2, 0x7f, 0xff][random.below(9) as usize]).collect();
        for mut decoder in [Decoder::subscription(), Decoder::assignment()] {
            let mut items = 0;
            decoder.feed(&bytes, |_| items += 1);
            assert!(items <= bytes.len() / 2);
        }
    }
}
