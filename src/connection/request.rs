//! Requests, who owns them, and what becomes of them.

use crate::time::Instant;
use crate::wire::Api;
use crate::wire::schema::Part;

/// The part of a client that sent a request, and so gets its reply. The API does not show this: four send Metadata.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Owner {
    /// The connection itself, for versions and logins.
    Handshake,
    /// The cluster, for its routes.
    Refresh,
    #[cfg(feature = "groups")]
    CoordinatorSearch,
    Producer(ProducerCall),
    Consumer(ConsumerCall),
    #[cfg(feature = "std")]
    Admin,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ProducerCall {
    Produce,
    ProducerId,
    #[cfg(feature = "transactions")]
    Transaction,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ConsumerCall {
    Fetch,
    /// Looking a position up, or checking it.
    Offsets,
    #[cfg(feature = "groups")]
    Group(GroupCall),
    /// A share group's fetches and acknowledgements.
    #[cfg(feature = "groups")]
    Share,
}

#[cfg(feature = "groups")]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum GroupCall {
    /// Joining, syncing, heartbeats and leaving, and a leader's counting of partitions.
    Membership,
    CommittedOffsets,
    TopicListing,
    Describe,
}

/// A request to send.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Call {
    pub owner: Owner,
    pub api: Api,
    pub version: u8,
    /// How long it may spend on the link and at the broker before the answer starts, or `None` if it never answers.
    pub wait_ms: Option<u32>,
}

/// A request that has not yet ended.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Request {
    pub call: Call,
    pub correlation: i32,
    /// A broker acts only on a request that it has whole.
    pub written: bool,
    pub(super) sent_at: Instant,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Incoming {
    /// The connection became ready for requests.
    Ready,
    Part(Request, Part),
    /// The reply has ended, or a request that gets none has been written.
    Done(Request),
    /// The connection closed first.
    Lost(Request),
    /// The connection failed; [`Connection::failure`](super::Connection::failure) says why. `Lost` requests follow.
    Failed,
}
