//! The bytes that members pass to each other.

use std::vec::Vec;

use bytes::Bytes;
use kafka_protocol::messages::{ConsumerProtocolAssignment, ConsumerProtocolSubscription};
use kafka_protocol::protocol::{Decodable, Encodable};

use super::partitions;
use crate::wire::consumer_protocol::{Partitions, Subscription, decode_assignment, encode_assignment};
use crate::wire::tests::TOPICS;

#[test]
fn subscriptions_and_assignments_agree_both_ways() {
    fn owned<'a>() -> impl Iterator<Item = (&'a str, i32)> {
        partitions().map(|(topic, partition)| (topic.name, partition))
    }
    let flatten = |listed: Partitions<'_>| {
        let all = listed.topics().flat_map(|(name, numbers)| numbers.map(move |number| (name, number)));
        all.collect::<Vec<_>>() == owned().collect::<Vec<_>>()
    };
    let ours = Subscription::encode(TOPICS.iter().map(|topic| topic.name), owned(), 7);
    let mut theirs = ConsumerProtocolSubscription::decode(&mut Bytes::from(ours).split_off(2), 2).unwrap();
    assert_eq!((theirs.topics.len(), theirs.generation_id), (3, 7));
    for v in 0..=3 {
        theirs.user_data = Some(Bytes::from_static(&[9, 9, 0, 0, 0, 6]));
        let mut bytes = Vec::from(i16::to_be_bytes(v));
        theirs.encode(&mut bytes, v).unwrap();
        let decoded = Subscription::decode(&bytes).unwrap();
        assert!(decoded.topics().eq(TOPICS.map(|topic| topic.name)) && flatten(decoded.owned) == (v >= 1));
        assert_eq!(decoded.generation, if v >= 2 { 7 } else { 6 });
        assert!((0..bytes.len() - 2).all(|len| Subscription::decode(&bytes[..len]).is_none()));
    }

    let theirs =
        ConsumerProtocolAssignment::decode(&mut Bytes::from(encode_assignment(owned())).split_off(2), 0)
            .unwrap();
    let mut bytes = Vec::from(3_i16.to_be_bytes());
    theirs.encode(&mut bytes, 3).unwrap();
    assert!(flatten(decode_assignment(&bytes).unwrap()));
}
