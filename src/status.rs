//! What a client tells its application apart from records: events and counters.

use crate::error::Error;
use crate::network::Address;

/// Something that happened. Each is also logged.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// A broker that was not known to be reachable now is.
    LinkUp(Address),
    /// A broker cannot be reached. It is not repeated until the cause changes or the link has been up.
    LinkDown(Error),
    /// The cluster refused something, or a position was reset. The client goes on by itself.
    Error(Error),
    /// The OAUTHBEARER token is growing old, or was refused: see `needs_oauth_token`.
    TokenNeeded,
}

/// Counters since the client was made, and the state of its queue.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Brokers that answered and have not failed since. Others may not have been tried.
    pub links_up: u32,
    /// Whether the last attempt at every known broker, and at the whole bootstrap list, has failed.
    pub is_offline: bool,
    /// Connections attempted.
    pub connects: u64,
    /// Requests sent.
    pub requests: u64,
    /// Replies received.
    pub replies: u64,
    /// The time that they took together, including any for which a broker was asked to wait.
    pub reply_wait_ms: u64,
    /// A producer's batches sent, counting each attempt.
    pub batches: u64,
    /// Their ages when they were sent, together.
    pub batch_wait_ms: u64,
    /// Bytes of Kafka's protocol written.
    pub bytes_sent: u64,
    /// Bytes of Kafka's protocol read.
    pub bytes_received: u64,
    /// Batches or partitions that had to be asked for again.
    pub retries: u64,
    /// Time for which brokers have throttled the client.
    pub throttled_ms: u64,
    /// Events that were overwritten before they were read.
    pub events_dropped: u64,
    /// Records acknowledged (a producer) or delivered (a consumer).
    pub records: u64,
    /// A producer's records that failed.
    pub records_failed: u64,
    /// A producer's records that were accepted and not yet reported.
    pub queued_records: u64,
    /// Bytes in use of a producer's send pool or a consumer's receive space.
    pub queued_bytes: usize,
    /// The size of that pool or space.
    pub queue_capacity_bytes: usize,
    /// The age of a producer's oldest record whose fate is not yet known.
    pub oldest_age_ms: Option<u64>,
}

#[derive(Debug, Default)]
pub(crate) struct Status {
    pub stats: Stats,
    /// The application has something to do, so its `poll` should return.
    #[cfg_attr(not(feature = "std"), allow(dead_code, reason = "only the driver needs it"))]
    pub needs_attention: bool,
    events: heapless::Deque<Event, 8>,
}

impl Status {
    pub fn raise(&mut self, event: Event) {
        match &event {
            Event::LinkUp(address) => log::info!("broker {address}: connected"),
            Event::LinkDown(error) | Event::Error(error) => log::warn!("{error}"),
            Event::TokenNeeded => log::debug!("a new token is needed"),
        }
        if let Err(event) = self.events.push_back(event) {
            self.events.pop_front();
            self.events.extend([event]);
            self.stats.events_dropped += 1;
        }
    }

    pub fn next_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }
}
