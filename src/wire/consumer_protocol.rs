//! What the members of a classic group tell each other, inside the bytes that the broker passes on.
//!
//! A subscription or an assignment can be larger than a small budget, so neither is ever held whole.

use crate::varint::Sink;

/// Version 2 adds the generation. Every client reads a newer version as far as it knows it.
const VERSION: i16 = 2;

/// What a [`Decoder`] has found. A name that is too long, or not UTF-8, reads as empty.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Item<'a> {
    /// A topic that the member reads.
    Subscribed(&'a str),
    /// The topic of the partitions that follow.
    Topic(&'a str),
    /// A partition that the member still has, or that it is given.
    Partition(i32),
}

/// The field being read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Field {
    SubscriptionVersion,
    SubscribedCount,
    SubscribedLength,
    SubscribedName,
    UserDataLength,
    UserData,
    AssignmentVersion,
    TopicCount,
    TopicLength,
    TopicName,
    PartitionCount,
    Partition,
    Generation,
    End,
}

/// Reads one subscription or assignment from pieces of any size.
#[derive(Debug)]
pub(crate) struct Decoder {
    field: Field,
    left_bytes: u32,
    /// The field's last four bytes so far.
    number: i32,
    name: heapless::Vec<u8, 255, u8>,
    /// The subscription's version, or 0 in an assignment.
    version: i16,
    topics_left: i32,
    partitions_left: i32,
    generation: i32,
}

impl Decoder {
    pub fn subscription() -> Self {
        Self::starting_at(Field::SubscriptionVersion)
    }

    pub fn assignment() -> Self {
        Self::starting_at(Field::AssignmentVersion)
    }

    fn starting_at(field: Field) -> Self {
        Self {
            field,
            left_bytes: 2,
            number: 0,
            name: heapless::Vec::new(),
            version: 0,
            topics_left: 0,
            partitions_left: 0,
            generation: -1,
        }
    }

    pub fn feed(&mut self, bytes: &[u8], mut found: impl FnMut(Item<'_>)) {
        for &byte in bytes {
            if self.field == Field::End {
                return;
            }
            self.number = self.number << 8 | i32::from(byte);
            if matches!(self.field, Field::SubscribedName | Field::TopicName) {
                _ = self.name.push(byte);
            }
            self.left_bytes -= 1;
            while self.left_bytes == 0 && self.field != Field::End {
                self.end_field(&mut found);
            }
        }
    }

    /// Whether nothing is missing. A leader that gives a member nothing may send no bytes at all.
    pub fn is_complete(&self) -> bool {
        self.field == Field::End || (self.field == Field::AssignmentVersion && self.left_bytes == 2)
    }

    /// The generation in which a subscription's member got its partitions, or -1. It comes last.
    pub fn generation(&self) -> i32 {
        self.generation
    }

    fn end_field(&mut self, found: &mut impl FnMut(Item<'_>)) {
        let number = core::mem::take(&mut self.number);
        // Null counts as empty.
        let name_bytes = (number as i16).max(0) as u32;
        match self.field {
            Field::SubscriptionVersion => {
                self.version = number as i16;
                self.expect(Field::SubscribedCount, 4);
            }
            Field::SubscribedCount => {
                self.topics_left = number;
                self.next_subscribed();
            }
            Field::SubscribedLength => self.expect(Field::SubscribedName, name_bytes),
            Field::SubscribedName => {
                found(Item::Subscribed(self.name()));
                self.next_subscribed();
            }
            Field::UserDataLength if number >= 4 => self.expect(Field::UserData, number as u32),
            Field::UserDataLength => {
                self.expect(Field::UserData, number.max(0) as u32);
                // Too short to hold a generation, so its bytes must leave the number negative.
                self.number = -1;
            }
            Field::UserData => {
                // Before version 2, both Java's sticky assignor and librdkafka's end their own data with it.
                self.generation = number.max(-1);
                self.expect(if self.version >= 1 { Field::TopicCount } else { Field::End }, 4);
            }
            Field::AssignmentVersion => self.expect(Field::TopicCount, 4),
            Field::TopicCount => {
                self.topics_left = number;
                self.next_topic();
            }
            Field::TopicLength => self.expect(Field::TopicName, name_bytes),
            Field::TopicName => {
                found(Item::Topic(self.name()));
                self.expect(Field::PartitionCount, 4);
            }
            Field::PartitionCount => {
                self.partitions_left = number;
                self.next_partition();
            }
            Field::Partition => {
                found(Item::Partition(number));
                self.next_partition();
            }
            Field::Generation => {
                self.generation = number;
                self.expect(Field::End, 0);
            }
            Field::End => {}
        }
    }

    fn next_subscribed(&mut self) {
        if self.topics_left <= 0 {
            return self.expect(Field::UserDataLength, 4);
        }
        self.topics_left -= 1;
        self.expect(Field::SubscribedLength, 2);
    }

    fn next_topic(&mut self) {
        if self.topics_left <= 0 {
            return self.expect(if self.version >= 2 { Field::Generation } else { Field::End }, 4);
        }
        self.topics_left -= 1;
        self.expect(Field::TopicLength, 2);
    }

    fn next_partition(&mut self) {
        if self.partitions_left <= 0 {
            return self.next_topic();
        }
        self.partitions_left -= 1;
        self.expect(Field::Partition, 4);
    }

    fn expect(&mut self, field: Field, size_bytes: u32) {
        self.field = field;
        self.left_bytes = size_bytes;
        self.name.clear();
    }

    fn name(&self) -> &str {
        if self.name.is_full() { "" } else { str::from_utf8(&self.name).unwrap_or_default() }
    }
}

pub(crate) fn encode_subscription<'t>(
    output: &mut dyn Sink,
    topics: impl ExactSizeIterator<Item = &'t str>,
    owned: impl Iterator<Item = (&'t str, impl Iterator<Item = i32> + Clone)> + Clone,
    generation: i32,
) {
    output.put(&VERSION.to_be_bytes());
    put_int(output, topics.len() as i32);
    topics.for_each(|name| put_name(output, name));
    // An older Java leader looks for the generation in the user data.
    put_int(output, 4);
    put_int(output, generation);
    put_partitions(output, owned);
    put_int(output, generation);
}

pub(crate) fn encode_assignment<'t>(
    output: &mut dyn Sink,
    topics: impl Iterator<Item = (&'t str, impl Iterator<Item = i32> + Clone)> + Clone,
) {
    output.put(&0_i16.to_be_bytes());
    put_partitions(output, topics);
    put_int(output, -1); // user data
}

/// A topic with no partitions is left out.
fn put_partitions<'t>(
    output: &mut dyn Sink,
    topics: impl Iterator<Item = (&'t str, impl Iterator<Item = i32> + Clone)> + Clone,
) {
    let topics = topics.filter(|(_, partitions)| partitions.clone().next().is_some());
    put_int(output, topics.clone().count() as i32);
    for (name, partitions) in topics {
        put_name(output, name);
        put_int(output, partitions.clone().count() as i32);
        partitions.for_each(|partition| put_int(output, partition));
    }
}

fn put_name(output: &mut dyn Sink, name: &str) {
    output.put(&(name.len() as u16).to_be_bytes());
    output.put(name.as_bytes());
}

fn put_int(output: &mut dyn Sink, value: i32) {
    output.put(&value.to_be_bytes());
}
