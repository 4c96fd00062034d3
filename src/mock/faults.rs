//! Making requests fail or take longer, and seeing which have come.

use std::vec::Vec;

use super::{Api, Cluster};
use crate::error::ErrorCode;

/// What the cluster does with one request, instead of answering as it should.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// Refuses it, with no effect.
    Refuse(ErrorCode),
    /// Carries it out, then answers with an error all the same.
    FailAfterwards(ErrorCode),
    /// Carries it out, then closes the connection without answering.
    DropReply,
    /// Closes the connection, with no effect.
    Disconnect,
    /// Carries it out, and never answers it or anything behind it.
    Hang,
    /// Answers, and asks the client to keep quiet for this many milliseconds.
    Throttle(u32),
    /// Closes the connection, and carries the request out this many milliseconds later, as when a proxy
    /// has held it up. The client may have sent it again and gone on by then.
    Late(u32),
}

/// What one request meets. The default is an ordinary answer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Injection {
    /// Only a request to this broker meets it.
    pub broker: Option<i32>,
    /// What goes wrong.
    pub fault: Option<Fault>,
    /// How long the answer takes, in place of the broker's latency.
    pub delay_ms: Option<u32>,
}

/// A request that has reached a broker.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct SeenRequest {
    /// The broker.
    pub broker: i32,
    /// Its API.
    pub api: Api,
    /// The cluster's clock when it was served.
    pub at_ms: u64,
}

impl Cluster {
    /// Has the next request of `api` that has no fault yet meet this one.
    pub fn inject(&mut self, api: Api, fault: Fault) {
        self.injections(api).push_back(Injection { fault: Some(fault), ..Injection::default() });
    }

    /// What the coming requests of `api` will meet, in order.
    pub fn injections(&mut self, api: Api) -> &mut std::collections::VecDeque<Injection> {
        self.faults.entry(api).or_default()
    }

    /// Forgets the faults that have not happened yet.
    pub fn clear_faults(&mut self) {
        self.faults.clear();
    }

    /// Cuts a broker off from its clients, or joins it again. It keeps its partitions, and stays in the metadata.
    pub fn set_reachable(&mut self, broker: i32, is_reachable: bool) {
        self.broker(broker).is_reachable = is_reachable;
        if !is_reachable {
            self.close_connections(broker);
        }
    }

    /// Has each of a broker's answers take this long.
    pub fn set_latency(&mut self, broker: i32, latency_ms: u32) {
        self.broker(broker).latency_ms = latency_ms;
    }

    /// The list to which each request is added. There is none until the caller puts one here.
    pub fn seen_requests(&mut self) -> &mut Option<Vec<SeenRequest>> {
        &mut self.seen_requests
    }

    /// Notes a request, and takes what it is to meet.
    pub(super) fn meet(&mut self, broker: i32, api: Api) -> Injection {
        *self.requests.entry(api).or_default() += 1;
        if let Some(seen) = &mut self.seen_requests {
            seen.push(SeenRequest { broker, api, at_ms: self.now_ms });
        }
        let Some(waiting) = self.faults.get_mut(&api) else { return Injection::default() };
        let first_for = |target| waiting.iter().position(|injection| injection.broker == target);
        let place = first_for(Some(broker)).or_else(|| first_for(None));
        place.and_then(|place| waiting.remove(place)).unwrap_or_default()
    }
}
