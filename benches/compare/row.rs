//! What describes a row.

use crate::clients::Client;
use crate::values::Values;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Produce,
    /// Producing by the clock.
    Paced,
    Consume,
    /// One record at a time, from producer to consumer.
    Latency,
    /// `poll(0)` with nothing to do.
    Idle,
}

impl Mode {
    /// As the programs take it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Produce => "produce",
            Self::Paced => "paced",
            Self::Consume => "consume",
            Self::Latency => "latency",
            Self::Idle => "idle",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Link {
    Plain,
    Tls,
    Delayed,
}

/// What [`Client::Spooled`] is timed doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Spool {
    Filling,
    Draining,
    PassingThrough,
}

#[derive(Clone)]
pub struct Row {
    pub name: String,
    pub clients: Vec<Client>,
    /// Who writes the log that every consumer reads.
    pub writer: Client,
    /// Each with its number of records. Consuming is cheaper, so it takes more to outweigh starting.
    pub modes: Vec<(Mode, u64)>,
    /// More than usual where figures are close, and a noisy minute could decide between them.
    pub rounds: usize,
    /// Neighbours with the same label are compared with each other, so they take turns.
    pub pair: Option<&'static str>,
    pub values: Values,
    pub partitions: i32,
    pub link: Link,
    pub spool: Spool,
    pub has_keys: bool,
    pub has_headers: bool,
    pub has_group: bool,
    pub has_share_group: bool,
    pub has_transactions: bool,
    /// Whether the size of each producer's log is a figure.
    pub is_weighed: bool,
    /// The variables of benches/peers/README.md that differ from the usual.
    pub settings: Vec<(&'static str, String)>,
}

impl Row {
    pub fn clients_in(&self, mode: Mode) -> Vec<Client> {
        // barnabas reads headers, but cannot write them.
        let is_able =
            |&client: &Client| client != Client::Barnabas || !self.has_headers || mode == Mode::Consume;
        self.clients.iter().copied().filter(is_able).collect()
    }
}
