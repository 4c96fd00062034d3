//! What a client tells its application apart from records: events and counters.

use crate::address::Address;
use crate::error::{Error, ErrorKind};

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
    events: heapless::Vec<Event, 8>,
    /// Changes of position for which there was no room: the latest, and how many.
    unlisted: Option<(Error, u64)>,
}

impl Status {
    pub fn raise(&mut self, event: Event) {
        match &event {
            Event::LinkUp(address) => log::info!("broker {address}: connected"),
            Event::LinkDown(error) | Event::Error(error) => log::warn!("{error}"),
            Event::TokenNeeded => log::debug!("a new token is needed"),
        }
        if self.events.is_full() {
            self.make_room();
        }
        self.events.extend([event]);
    }

    fn make_room(&mut self) {
        let place = self.events.iter().position(|event| !event.changes_position()).unwrap_or(0);
        self.stats.events_dropped += 1;
        let event = self.events.remove(place);
        if let (true, Event::Error(error)) = (event.changes_position(), event) {
            let count = self.unlisted.take().map_or(0, |(_, count)| count);
            self.unlisted = Some((error, count + 1));
        }
    }

    pub fn next_event(&mut self) -> Option<Event> {
        match self.unlisted.take() {
            Some((error, 1)) => Some(Event::Error(error)),
            Some((error, count)) => {
                let others = format_args!(
                    "{} more positions were lost before this one, which the log names",
                    count - 1
                );
                Some(Event::Error(error.with_detail(others)))
            }
            None => (!self.events.is_empty()).then(|| self.events.remove(0)),
        }
    }
}

impl Event {
    /// Whether it says that records were skipped or will come again, which no other event may push out.
    fn changes_position(&self) -> bool {
        let Self::Error(error) = self else { return false };
        matches!(
            error.kind(),
            ErrorKind::OffsetOutOfRange | ErrorKind::Truncated { .. } | ErrorKind::TopicRecreated
        )
    }
}

#[cfg(test)]
mod tests {
    use alloc::string::ToString;
    use alloc::vec::Vec;

    use super::*;

    fn take_errors(status: &mut Status) -> Vec<Error> {
        let events = core::iter::from_fn(|| status.next_event());
        events.filter_map(|event| if let Event::Error(error) = event { Some(error) } else { None }).collect()
    }

    #[test]
    fn a_lost_position_is_announced_however_many_events_follow() {
        let mut status = Status::default();
        status.raise(Event::Error(ErrorKind::OffsetOutOfRange.into()));
        (0..100).for_each(|_| status.raise(Event::LinkDown(ErrorKind::NoAnswer.into())));
        assert_eq!(take_errors(&mut status), [ErrorKind::OffsetOutOfRange.into()]);

        (0..100)
            .for_each(|end_offset| status.raise(Event::Error(ErrorKind::Truncated { end_offset }.into())));
        let errors = take_errors(&mut status);
        assert_eq!((errors.len(), errors[0].kind()), (9, ErrorKind::Truncated { end_offset: 91 }));
        assert!(errors[0].to_string().contains("91 more positions"));
    }
}
