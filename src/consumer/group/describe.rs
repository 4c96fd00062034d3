//! Why a member has no partition. Its own replies cannot tell a handover that is slow from a group that
//! is too large, so it asks the coordinator who holds what.

use super::{Group, Protocol};
use crate::cluster::{ConnectionId, Topics, Update};
use crate::connection::GroupCall;
use crate::consumer::Reader;
use crate::error::GroupError;
use crate::network::Io;
use crate::status::Event;
use crate::time::Instant;
use crate::wire::consumer_protocol::{Decoder, Item};
use crate::wire::schema::Part;
use crate::wire::{Api, requests};

/// What the reply being read has said so far.
#[derive(Default)]
pub(super) struct Description {
    is_stable: bool,
    /// Partitions of the topics that this member reads. Others may read more.
    held: usize,
    /// The classic assignment being read. It is `None` while a subscription goes by.
    assignment: Option<Decoder>,
    /// Whether this member reads the topic whose partitions that assignment is listing.
    is_topic_read: bool,
}

impl Description {
    fn add_bytes(&mut self, bytes: &[u8], is_read: impl Fn(&str) -> bool) {
        let Some(assignment) = &mut self.assignment else { return };
        assignment.feed(bytes, |item| match item {
            Item::Topic(name) => self.is_topic_read = is_read(name),
            Item::Partition(_) => self.held += usize::from(self.is_topic_read),
            Item::Subscribed(_) => {}
        });
    }
}

impl Group {
    /// Asks, if it is time to and this member still has nothing.
    pub(super) fn send_describe(&mut self, c: &mut Reader, io: &mut Io<'_>) {
        if io.now < self.describe_at {
            return c.cluster.wake_by(self.describe_at);
        }
        let Ok(Some(id)) = c.cluster.coordinator(&self.identity.group, io) else { return };
        let (api, operations_since) = match self.protocol {
            Some(Protocol::Consumer(_)) => (Api::ConsumerGroupDescribe, 0),
            _ => (Api::DescribeGroups, 3),
        };
        self.describe_at = Instant::NEVER;
        if self.has_nothing(c)
            && c.cluster.version(id, api).is_ok()
            && let Some(call) = self.prepare(c, io, GroupCall::Describe, api, 0)
        {
            self.description = Description::default();
            self.describe_at = io.now + self.heartbeat_ms;
            self.send(c, io, call, |w, group, _| {
                requests::describe_group(w, &group.identity.group, operations_since)
            });
        }
    }

    /// False if it must wait for more bytes.
    pub(super) fn receive_describe(
        &mut self,
        c: &mut Reader,
        id: ConnectionId,
        update: Update,
        io: &mut Io<'_>,
    ) -> bool {
        let description = &mut self.description;
        let is_read =
            |name: &str, topics: &Topics| topics.find(name).is_some_and(|id| self.subscription.contains(id));
        match update {
            Update::Part(_, Part::State) => description.is_stable = c.cluster.fields(id).text() == "Stable",
            Update::Part(_, Part::Member) => description.assignment = None,
            Update::Part(_, Part::Head) => description.assignment = Some(Decoder::assignment()),
            Update::Part(_, Part::Partition) => {
                description.held += usize::from(is_read(c.cluster.fields(id).text(), &c.cluster.topics))
            }
            Update::Part(_, Part::Bytes) => {
                return c.cluster.pass_raw(id, io, |bytes, topics| {
                    description.add_bytes(bytes, |name| is_read(name, topics))
                });
            }
            Update::Done(_) => {
                let partitions = self
                    .subscription
                    .topics()
                    .iter()
                    .map(|&topic| c.cluster.topics[topic].live_count())
                    .sum();
                // A cooperative group is stable between its two rounds, while nobody holds what is to move.
                let is_crowded =
                    description.is_stable && partitions > 0 && description.held >= partitions as usize;
                if is_crowded && self.has_nothing(c) {
                    self.describe_at = Instant::NEVER;
                    let error = GroupError::NoPartitionsLeft { partitions };
                    c.cluster.raise(Event::Error(error.into()));
                }
            }
            _ => {}
        }
        true
    }

    fn has_nothing(&self, c: &Reader) -> bool {
        self.subscription.is_active() && self.target.is_none() && c.assignment.partitions.is_empty()
    }
}
