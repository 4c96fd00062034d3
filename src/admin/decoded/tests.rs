//! Replies that no broker would send.

use alloc::string::ToString;
use alloc::vec;

use kafka_protocol::messages::{DescribeAclsResponse, DescribeConfigsResponse};
use proptest::prelude::*;

use super::*;
use crate::wire::fields::Fields;

fn decode<R: Decodable + Default + Send + Sync>(bytes: &[u8], version: u8) -> Result<R, Error> {
    let mut reply = Decoded::<R>::default();
    reply.read_bytes(bytes);
    reply.finish(&Ending { fields: &Fields::default(), version, source: None, max_bytes: 1 << 20 })?;
    Ok(reply.message)
}

#[test]
fn a_false_count_is_refused_before_room_is_reserved_even_if_the_reply_is_that_long() {
    for count in [500_000, i32::MAX] {
        let bytes = [&[0; 4][..], &count.to_be_bytes(), &vec![0; 600_000]].concat();
        let error = decode::<DescribeConfigsResponse>(&bytes, 1).unwrap_err();
        assert!(error.to_string().contains(&alloc::format!("Array length ({count})")), "{error}");
    }
}

#[test]
fn the_longest_string_is_decoded_in_a_small_budget() {
    let message = Some(text(&"x".repeat(i16::MAX as usize)));
    let sent = DescribeAclsResponse::default().with_error_message(message);
    let mut bytes = Vec::new();
    sent.encode(&mut bytes, 3).unwrap();
    assert_eq!(decode(&bytes, 3), Ok(sent));
}

proptest! {
    #[test]
    fn any_bytes_are_decoded_or_called_malformed(
        bytes in prop::collection::vec(prop_oneof![0..4u8, any::<u8>()], 0..64),
        version in 1..=4u8,
    ) {
        if let Err(error) = decode::<DescribeConfigsResponse>(&bytes, version) {
            prop_assert!(matches!(error.kind(), ErrorKind::Link(LinkError::Malformed(_))));
        }
    }
}
