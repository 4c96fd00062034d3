//! The coordinator's side of the classic protocol.

use std::collections::BTreeMap;
use std::string::String;
use std::vec::Vec;

use bytes::Bytes;
use kafka_protocol::messages::ConsumerProtocolSubscription;
use kafka_protocol::protocol::Decodable;

use crate::error::ErrorCode;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(in crate::mock) enum State {
    #[default]
    Stable,
    /// Members that have not joined by then are dropped.
    Joining { until_ms: u64 },
    /// The leader has until then to send the assignment.
    Syncing { until_ms: u64 },
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Stable => "Stable",
            Self::Joining { .. } => "PreparingRebalance",
            Self::Syncing { .. } => "CompletingRebalance",
        }
    }
}

#[derive(Debug, Default)]
pub(in crate::mock) struct Member {
    pub client_id: String,
    /// Its assignors, each with its subscription.
    pub protocols: Vec<(String, Bytes)>,
    pub session_ms: u64,
    pub rebalance_ms: u64,
    pub heard_ms: u64,
    /// The coordinator holds its join or its sync, and meanwhile expects no heartbeat.
    pub is_held: bool,
    pub assignment: Bytes,
}

#[derive(Debug, Default)]
pub(in crate::mock) struct Classic {
    pub state: State,
    pub generation: i32,
    pub members: BTreeMap<String, Member>,
    pub leader: String,
    /// `consumer` for consumers, and empty if the group has only had commits.
    pub protocol_type: String,
    pub protocol: String,
    /// Until then, the first round waits for more members.
    pub gathers_until_ms: Option<u64>,
}

impl Classic {
    pub fn join(&mut self, id: &str, member: Member, now_ms: u64) -> Result<(), ErrorCode> {
        let others = || self.members.iter().filter(|(other, _)| *other != id);
        let is_shared = |(name, _): &(String, Bytes)| others().all(|(_, other)| other.offers(name));
        if !member.protocols.iter().any(is_shared) {
            return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
        }
        // A member that says nothing new has only lost its answer, unless it leads a stable group.
        let is_same = self.members.get(id).is_some_and(|known| known.protocols == member.protocols);
        match self.state {
            State::Syncing { .. } if is_same => return Ok(()),
            State::Stable if is_same && id != self.leader => return Ok(()),
            _ => self.begin_round(now_ms),
        }
        self.members.insert(id.into(), Member { is_held: true, ..member });
        self.tick(now_ms);
        Ok(())
    }

    pub fn leave(&mut self, id: &str, now_ms: u64) -> Result<(), ErrorCode> {
        self.members.remove(id).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?;
        self.begin_round(now_ms);
        self.tick(now_ms);
        Ok(())
    }

    /// Checks who is speaking, and notes that they are alive.
    pub fn hear(&mut self, id: &str, generation: i32, now_ms: u64) -> Result<&mut Member, ErrorCode> {
        let member = self.members.get_mut(id).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?;
        if generation != self.generation {
            return Err(ErrorCode::ILLEGAL_GENERATION);
        }
        member.heard_ms = now_ms;
        Ok(member)
    }

    pub fn check_committer(&self, id: &str, generation: i32) -> Result<(), ErrorCode> {
        match self.state {
            _ if !self.members.contains_key(id) => Err(ErrorCode::UNKNOWN_MEMBER_ID),
            _ if generation != self.generation => Err(ErrorCode::ILLEGAL_GENERATION),
            State::Syncing { .. } => Err(ErrorCode::REBALANCE_IN_PROGRESS),
            _ => Ok(()),
        }
    }

    pub fn is_subscribed_to(&self, topic: &str) -> bool {
        let names_topic = |(_, metadata): &(String, Bytes)| {
            // Every version of a subscription begins with its number and then the fields of version 0.
            let mut fields = metadata.get(2..).unwrap_or_default();
            let subscription = ConsumerProtocolSubscription::decode(&mut fields, 0);
            subscription
                .is_ok_and(|subscription| subscription.topics.iter().any(|name| name.as_str() == topic))
        };
        self.members.values().flat_map(|member| &member.protocols).any(names_topic)
    }

    /// Answers every held request, and moves on to `state`.
    pub fn release(&mut self, state: State, now_ms: u64) {
        self.state = state;
        for member in self.members.values_mut().filter(|member| member.is_held) {
            member.is_held = false;
            member.heard_ms = now_ms;
        }
    }

    fn round_ends_ms(&self, now_ms: u64) -> u64 {
        now_ms + self.members.values().map(|member| member.rebalance_ms).max().unwrap_or(0)
    }

    fn begin_round(&mut self, now_ms: u64) {
        if !matches!(self.state, State::Joining { .. }) {
            self.release(State::Joining { until_ms: self.round_ends_ms(now_ms) }, now_ms);
        }
    }

    pub fn tick(&mut self, now_ms: u64) {
        let (before, is_late) =
            (self.members.len(), self.round_deadline_ms().is_some_and(|until_ms| now_ms >= until_ms));
        self.members
            .retain(|_, member| member.is_held || (!is_late && now_ms < member.heard_ms + member.session_ms));
        if self.members.len() < before {
            self.begin_round(now_ms);
        }
        self.gathers_until_ms.take_if(|until_ms| now_ms >= *until_ms);
        if self.gathers_until_ms.is_some() {
            return;
        }
        if !matches!(self.state, State::Joining { .. }) || !self.members.values().all(|member| member.is_held)
        {
            return;
        }
        self.generation += 1;
        let Some((first, member)) = self.members.first_key_value() else { return self.state = State::Stable };
        if !self.members.contains_key(&self.leader) {
            self.leader = first.clone();
        }
        let is_shared = |name: &&String| self.members.values().all(|other| other.offers(name));
        self.protocol =
            member.protocols.iter().map(|(name, _)| name).find(is_shared).cloned().unwrap_or_default();
        self.release(State::Syncing { until_ms: self.round_ends_ms(now_ms) }, now_ms);
    }

    fn round_deadline_ms(&self) -> Option<u64> {
        match self.state {
            State::Joining { until_ms } | State::Syncing { until_ms } => Some(until_ms),
            State::Stable => None,
        }
    }

    pub fn deadline_ms(&self) -> Option<u64> {
        let sessions =
            self.members.values().filter(|member| !member.is_held).map(|m| m.heard_ms + m.session_ms);
        sessions.chain(self.gathers_until_ms.or(self.round_deadline_ms())).min()
    }
}

impl Member {
    /// What it sent with an assignor.
    pub fn subscription(&self, protocol: &str) -> Option<&Bytes> {
        self.protocols.iter().find(|(name, _)| name == protocol).map(|(_, subscription)| subscription)
    }

    fn offers(&self, protocol: &str) -> bool {
        self.subscription(protocol).is_some()
    }
}
