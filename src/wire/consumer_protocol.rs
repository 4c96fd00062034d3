//! What the members of a classic group tell each other, inside the bytes that the broker passes on.

use alloc::vec::Vec;

use byteorder::{BigEndian, ByteOrder};

/// Version 2 adds the generation. Every client reads a newer version as far as it knows it.
const VERSION: i16 = 2;

/// Partitions grouped by topic, still encoded. They have been checked.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Partitions<'a>(&'a [u8]);

impl<'a> Partitions<'a> {
    fn take(input: &mut &'a [u8]) -> Option<Self> {
        take_list(input, |input| take_topic(input).map(drop)).map(Self)
    }

    pub fn topics(mut self) -> impl Iterator<Item = (&'a str, impl Iterator<Item = i32> + 'a)> {
        let numbers = |bytes: &'a [u8]| bytes.chunks(4).map(BigEndian::read_i32);
        core::iter::from_fn(move || take_topic(&mut self.0)).map(move |(name, bytes)| (name, numbers(bytes)))
    }
}

/// One member's topics, and the partitions that it still has.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Subscription<'a> {
    topics: &'a [u8],
    pub owned: Partitions<'a>,
    /// The generation in which it got them.
    pub generation: i32,
}

impl<'a> Subscription<'a> {
    pub fn decode(mut input: &'a [u8]) -> Option<Self> {
        let version = take_int(&mut input, 2)?;
        let topics = take_list(&mut input, |input| take_name(input).map(drop))?;
        let user_data = take_sized(&mut input, 4, 1)?;
        let owned = if version >= 1 { Partitions::take(&mut input)? } else { Partitions::default() };
        // Before version 2, both Java's sticky assignor and librdkafka's end their own data with it.
        let fallback = user_data.last_chunk().map_or(-1, |bytes| i32::from_be_bytes(*bytes));
        Some(Self {
            topics,
            owned,
            generation: if version >= 2 { take_int(&mut input, 4)? } else { fallback },
        })
    }

    pub fn topics(mut self) -> impl Iterator<Item = &'a str> {
        core::iter::from_fn(move || take_name(&mut self.topics))
    }

    pub fn encode<'t>(
        topics: impl ExactSizeIterator<Item = &'t str>,
        owned: impl Iterator<Item = (&'t str, i32)>,
        generation: i32,
    ) -> Vec<u8> {
        let mut output = Vec::from(VERSION.to_be_bytes());
        output.extend((topics.len() as u32).to_be_bytes());
        topics.for_each(|name| put_name(&mut output, name));
        // An older Java leader looks for the generation here.
        output.extend([4, generation].map(i32::to_be_bytes).as_flattened());
        put_partitions(&mut output, owned);
        output.extend(generation.to_be_bytes());
        output
    }
}

/// A leader that gives a member nothing may send no bytes at all.
pub(crate) fn decode_assignment(mut input: &[u8]) -> Option<Partitions<'_>> {
    if input.is_empty() {
        return Some(Partitions::default());
    }
    take_int(&mut input, 2)?;
    Partitions::take(&mut input)
}

pub(crate) fn encode_assignment<'t>(partitions: impl Iterator<Item = (&'t str, i32)>) -> Vec<u8> {
    let mut output = Vec::from(0_i16.to_be_bytes());
    put_partitions(&mut output, partitions);
    output.extend((-1_i32).to_be_bytes()); // user data
    output
}

fn put_name(output: &mut Vec<u8>, name: &str) {
    output.extend((name.len() as u16).to_be_bytes());
    output.extend(name.as_bytes());
}

/// `partitions` come in order of topic.
fn put_partitions<'t>(output: &mut Vec<u8>, partitions: impl Iterator<Item = (&'t str, i32)>) {
    let count_up = |output: &mut Vec<u8>, at: usize| {
        let count = BigEndian::read_u32(&output[at..]) + 1;
        BigEndian::write_u32(&mut output[at..], count);
    };
    let (topics_at, mut count_at, mut last) = (output.len(), 0, None);
    output.extend([0; 4]);
    for (name, partition) in partitions {
        if last.replace(name) != Some(name) {
            count_up(output, topics_at);
            put_name(output, name);
            count_at = output.len();
            output.extend([0; 4]);
        }
        count_up(output, count_at);
        output.extend(partition.to_be_bytes());
    }
}

fn take_int(input: &mut &[u8], bytes: usize) -> Option<i32> {
    input.split_off(..bytes).map(|field| BigEndian::read_int(field, bytes) as i32)
}

/// A count of `count_bytes`, then that many items of `item_bytes`. Null counts as empty.
fn take_sized<'a>(input: &mut &'a [u8], count_bytes: usize, item_bytes: usize) -> Option<&'a [u8]> {
    let len = (take_int(input, count_bytes)?.max(0) as usize).checked_mul(item_bytes)?;
    input.split_off(..len)
}

fn take_name<'a>(input: &mut &'a [u8]) -> Option<&'a str> {
    str::from_utf8(take_sized(input, 2, 1)?).ok()
}

fn take_topic<'a>(input: &mut &'a [u8]) -> Option<(&'a str, &'a [u8])> {
    Some((take_name(input)?, take_sized(input, 4, 4)?))
}

/// Checks a list, and returns the bytes of its items.
fn take_list<'a>(input: &mut &'a [u8], item: impl Fn(&mut &'a [u8]) -> Option<()>) -> Option<&'a [u8]> {
    let count = take_int(input, 4)?;
    let start = *input;
    (0..count).try_for_each(|_| item(input))?;
    Some(&start[..start.len() - input.len()])
}
