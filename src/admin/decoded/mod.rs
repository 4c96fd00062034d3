//! The calls that `kafka-protocol` encodes and decodes, from a reply that is held whole.

pub(crate) mod acl_types;
pub(crate) mod acls;
pub(crate) mod cluster;
pub(crate) mod configs;
pub(crate) mod groups;
pub(crate) mod partitions;
#[cfg(feature = "sasl")]
pub(crate) mod scram;
pub(crate) mod share_groups;
#[cfg(test)]
mod tests;

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use bytes::{Buf, Bytes};
use kafka_protocol::messages::TopicName;
use kafka_protocol::protocol::buf::ByteBuf;
use kafka_protocol::protocol::{Decodable, Encodable, StrBytes};

use super::calls::offsets::Partition;
use super::question::{Body, Ending, Reply, explained_verdict};
use crate::error::{Error, ErrorCode, ErrorKind, LinkError};
use crate::varint::Sink;
use crate::wire::Api;

/// What a byte of a reply is counted as. The budget allows twice that, and the worst case, a structure of a
/// few bytes with a tagged field, decodes to about 64 times its size.
const DECODING_FACTOR: usize = 32;
/// What a byte of a reply is counted as once it has become an answer.
const ANSWER_FACTOR: usize = 4;
/// What the decoder reserves for one element of each of three nested arrays, at most.
const ELEMENT_BYTES: usize = 512;

/// A reply that is decoded when it has ended.
#[derive(Default)]
pub(super) struct Decoded<R> {
    bytes: Vec<u8>,
    message: R,
    max_bytes: usize,
}

impl<R: Decodable + Send + Sync> Reply for Decoded<R> {
    fn read_bytes(&mut self, bytes: &[u8]) -> usize {
        self.bytes.extend(bytes);
        bytes.len() * DECODING_FACTOR
    }

    fn kept_bytes(&self, counted_bytes: usize) -> usize {
        counted_bytes / DECODING_FACTOR * ANSWER_FACTOR
    }

    fn finish(&mut self, ending: &Ending<'_>) -> Result<(), Error> {
        self.max_bytes = ending.max_bytes;
        let mut window = Window {
            bytes: core::mem::take(&mut self.bytes).into(),
            width: (ending.max_bytes / ELEMENT_BYTES).max(i16::MAX as usize),
        };
        self.message = R::decode(&mut window, ending.version.into())
            .map_err(|cause| Error::from(LinkError::Malformed("it cannot be decoded")).with_detail(cause))?;
        Ok(())
    }
}

/// Shows only so much of a reply at a time. The decoder reserves room for as many elements as an array claims,
/// if that many bytes remain, so this bounds what a false count can reserve.
struct Window {
    bytes: Bytes,
    width: usize,
}

impl Buf for Window {
    fn remaining(&self) -> usize {
        self.bytes.len().min(self.width)
    }

    fn chunk(&self) -> &[u8] {
        &self.bytes[..self.remaining()]
    }

    fn advance(&mut self, count: usize) {
        self.bytes.advance(count);
    }
}

impl ByteBuf for Window {
    fn peek_bytes(&mut self, range: Range<usize>) -> Bytes {
        self.bytes.slice(range)
    }

    fn get_bytes(&mut self, size: usize) -> Bytes {
        self.bytes.split_to(size)
    }
}

/// The items were checked, so what cannot be encoded is a field that this version lacks.
fn encode(api: Api, request: &impl Encodable, version: u8) -> Result<Body<'static>, Error> {
    let mut bytes = Vec::new();
    request
        .encode(&mut bytes, version.into())
        .map_err(|cause| Error::from(ErrorKind::UnsupportedApi(api.spec().name)).with_detail(cause))?;
    Ok(Box::new(move |w| w.put(&bytes)))
}

fn text(text: &str) -> StrBytes {
    StrBytes::from_string(text.into())
}

fn owned(text: &StrBytes) -> String {
    text.as_str().into()
}

fn code(number: i16) -> Option<ErrorCode> {
    Some(ErrorCode(number)).filter(|&code| code != ErrorCode::NONE)
}

fn outcome(number: i16, message: &Option<StrBytes>) -> Result<(), Error> {
    explained_verdict(code(number), message.as_deref().unwrap_or(""))
}

/// Gathers each partition's part of a request under its topic.
fn by_topic<'a, T>(
    parts: impl Iterator<Item = (&'a Partition, T)>,
) -> impl Iterator<Item = (TopicName, Vec<T>)> {
    let mut topics = BTreeMap::<&str, Vec<T>>::new();
    for (partition, part) in parts {
        topics.entry(&partition.topic).or_default().push(part);
    }
    topics.into_iter().map(|(name, parts)| (TopicName(text(name)), parts))
}
