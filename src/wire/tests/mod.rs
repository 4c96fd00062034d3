//! The wire format against the `kafka-protocol` crate, which is generated from Kafka's definitions.
//!
//! A new API needs one arm for its request and one for its reply, and fails without them.

/// A `kafka-protocol` message. `field[7..]: value` sets a field in those versions only.
macro_rules! message {
    ($version:expr, $type:ty { $($field:ident $([$versions:expr])?: $value:expr),* $(,)? }) => {{
        let mut message = <$type>::default();
        let _: u8 = $version;
        $(if true $(&& ($versions).contains(&$version))? {
            message.$field = $value;
        })*
        message
    }};
}

/// A message with tagged fields that pollka has never heard of. Versions without tags leave them out.
macro_rules! tagged {
    ($version:expr, $type:ty { $($fields:tt)* }) => {
        message!($version, $type { unknown_tagged_fields: unknown_tags(), $($fields)* })
    };
}

#[cfg(feature = "groups")]
mod groups;
mod replies;
mod reply;
mod requests;

use std::collections::BTreeMap;
use std::vec::Vec;
use std::{format, vec};

use kafka_protocol::messages::TopicName;
use kafka_protocol::protocol::StrBytes;

use super::{Api, Uuid};

/// The longest name needs two bytes for its compact length.
const TOPICS: [Topic; 3] = [
    Topic { name: "a", id: [0xa1; 16], partitions: &[0, 70_000] },
    Topic { name: LONGEST_NAME, id: *b"0123456789abcdef", partitions: &[5] },
    Topic { name: "last", id: [0xc3; 16], partitions: &[3, 1, 2] },
];
const LONGEST_NAME: &str = match str::from_utf8(&[b'n'; 249]) {
    Ok(name) => name,
    Err(_) => unreachable!(),
};
/// Too large for 32 bits.
const OFFSET: i64 = 1 << 40;

#[derive(Clone, Copy)]
struct Topic {
    name: &'static str,
    id: Uuid,
    partitions: &'static [i32],
}

impl Topic {
    fn name(self) -> TopicName {
        TopicName(self.name.into())
    }

    /// The id as the other crate's type, which it does not export.
    fn id<T: core::str::FromStr<Err: core::fmt::Debug>>(self) -> T {
        format!("{:032x}", u128::from_be_bytes(self.id)).parse().unwrap()
    }

    fn each<T>(self, partition: impl FnMut(i32) -> T) -> Vec<T> {
        self.partitions.iter().copied().map(partition).collect()
    }
}

/// Of each API that pollka writes and parses itself.
fn every_version() -> impl Iterator<Item = (Api, u8)> {
    let is_own = |api: &&Api| api.spec().reply.len() > 1;
    Api::ALL
        .iter()
        .filter(is_own)
        .flat_map(|&api| (api.spec().min_version..=api.spec().max_version).map(move |v| (api, v)))
}

fn text(text: &str) -> StrBytes {
    StrBytes::from_string(text.into())
}

fn unknown_tags() -> BTreeMap<i32, bytes::Bytes> {
    [(90, vec![].into()), (1000, vec![0xff; 130].into())].into()
}
