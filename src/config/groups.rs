//! The values of the group settings.

use alloc::string::String;
use alloc::vec::Vec;

use super::values::{Limits, Value};

/// How a group's members agree on who reads what.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum GroupProtocol {
    /// One member assigns the partitions. Every broker has it.
    Classic,
    /// The broker assigns them, and members that keep theirs never stop (KIP-848). It needs Kafka 4.
    Consumer,
    /// Members share partitions, and the broker keeps each record's state (KIP-932). It needs Kafka 4.2.
    Share,
}

/// How the leader of a classic group divides the partitions. Each agrees with Java's and librdkafka's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Assignor {
    /// Each topic in ranges, so that a member gets the same partitions of topics that are equally large.
    Range,
    /// All partitions dealt out in turn.
    RoundRobin,
    /// Evenly, moving as few as possible. When it is the only one listed, members keep reading the rest.
    CooperativeSticky,
}

impl Assignor {
    pub(crate) const ALL: [Self; 3] = [Self::Range, Self::RoundRobin, Self::CooperativeSticky];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Range => "range",
            Self::RoundRobin => "roundrobin",
            Self::CooperativeSticky => "cooperative-sticky",
        }
    }
}

impl Value for Vec<Assignor> {
    fn parse(text: &str) -> Option<Self> {
        let named = |name: &str| {
            Assignor::ALL.into_iter().find(|known| known.name().eq_ignore_ascii_case(name.trim()))
        };
        text.split(',').map(named).collect()
    }

    fn show(&self) -> String {
        self.iter().map(|assignor| assignor.name()).collect::<Vec<_>>().join(",")
    }

    fn expected(_: Limits) -> String {
        "one or more of range, roundrobin and cooperative-sticky, separated by commas".into()
    }

    fn is_within(&self, _: Limits) -> bool {
        !self.is_empty() && self.iter().enumerate().all(|(index, assignor)| !self[..index].contains(assignor))
    }
}
