//! The partitions that a reply gives this member, as far as its table holds them.

use alloc::vec::Vec;

use crate::cluster::{ConnectionId, TopicId};
use crate::consumer::Reader;
use crate::consumer::assignment::Key;
use crate::error::{Error, LinkError};
use crate::network::Io;
use crate::wire::consumer_protocol::{Decoder, Item};

#[derive(Default)]
pub(super) struct Target {
    keys: Vec<Key>,
    is_cut: bool,
}

impl Target {
    pub fn add(&mut self, c: &Reader, key: Key) {
        if key.partition < 0 {
            return;
        }
        if self.keys.len() == c.settings.plan.partitions {
            self.is_cut = true;
            return;
        }
        self.keys.push(key);
    }

    pub fn refers_to(&self, topic: TopicId) -> bool {
        self.keys.iter().any(|key| key.topic == topic)
    }

    /// Whether there were more than the table holds.
    pub fn is_cut(&self) -> bool {
        self.is_cut
    }

    pub fn into_keys(self) -> Vec<Key> {
        self.keys
    }
}

/// Reads a target from the bytes of a SyncGroup reply.
pub(super) struct TargetReader {
    decoder: Decoder,
    target: Target,
    /// The topic whose partitions are being listed.
    topic: Option<TopicId>,
    failure: Option<Error>,
}

impl Default for TargetReader {
    fn default() -> Self {
        Self { decoder: Decoder::assignment(), target: Target::default(), topic: None, failure: None }
    }
}

impl TargetReader {
    pub fn refers_to(&self, topic: TopicId) -> bool {
        self.topic == Some(topic) || self.target.refers_to(topic)
    }

    /// False if it must wait for more bytes.
    pub fn read(&mut self, c: &mut Reader, id: ConnectionId, io: &mut Io<'_>) -> bool {
        // The bytes are copied out, because a topic may have to be added to the cluster's table.
        let mut buffer = [0; 128];
        loop {
            let wanted = c.cluster.connection(id).raw_left().min(buffer.len());
            if wanted == 0 {
                return true;
            }
            let len = c.cluster.read_raw(id, io, &mut buffer[..wanted]);
            if len == 0 {
                return c.cluster.connection(id).raw_left() == 0;
            }
            self.feed(c, &buffer[..len]);
        }
    }

    fn feed(&mut self, c: &mut Reader, bytes: &[u8]) {
        self.decoder.feed(bytes, |item| match item {
            _ if self.failure.is_some() => {}
            Item::Topic(name) => match c.cluster.topic(name) {
                Ok(topic) => self.topic = Some(topic),
                Err(error) => self.failure = Some(error),
            },
            Item::Partition(partition) => {
                if let Some(topic) = self.topic {
                    self.target.add(c, Key { topic, partition });
                }
            }
            Item::Subscribed(_) => {}
        });
    }

    pub fn finish(self) -> Result<Target, Error> {
        if !self.decoder.is_complete() {
            return Err(LinkError::Malformed("the group's leader sent an unreadable assignment").into());
        }
        self.failure.map_or(Ok(self.target), Err)
    }
}
