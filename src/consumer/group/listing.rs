//! Finding the topics that a pattern matches.
//!
//! The coordinator is asked for the metadata of all topics. The reply streams by, and only the names that
//! match are kept. Under KIP-848 this is also how the topic ids of an assignment get their names.

use alloc::vec::Vec;
use core::iter::Empty;

use super::Group;
use crate::cluster::{ConnectionId, TopicId, Update};
use crate::connection::GroupCall;
use crate::consumer::Reader;
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::network::Io;
use crate::status::Event;
use crate::time::Instant;
use crate::wire::schema::Part;
use crate::wire::{Api, requests};

/// The longest wait for the next listing while matches have no place. Revoked topics may have left some.
const INCOMPLETE_INTERVAL_MS: u32 = 10_000;

#[derive(Default)]
pub(super) struct Listing {
    due_at: Instant,
    /// Whether the present pattern has been matched once. The member does not join before that.
    is_done: bool,
    /// The reply being read.
    reply: Option<Matches>,
    /// What the application was last told: that nothing matches, or too much.
    reported: Option<ErrorKind>,
}

#[derive(Default)]
struct Matches {
    topics: Vec<TopicId>,
    /// How many that match were left out, and why the first was.
    left_out: usize,
    failure: Option<Error>,
    /// The subscription has changed since the request.
    is_outdated: bool,
}

impl Listing {
    /// Starts again for a new subscription.
    pub fn restart(&mut self) {
        self.due_at = Instant::PAST;
        self.is_done = false;
        self.reported = None;
        if let Some(reply) = &mut self.reply {
            reply.is_outdated = true;
        }
    }

    /// Has the topics listed without waiting for `metadata.max.age.ms`.
    pub fn hurry(&mut self) {
        self.due_at = Instant::PAST;
    }

    pub fn refers_to(&self, topic: TopicId) -> bool {
        self.reply.as_ref().is_some_and(|reply| reply.topics.contains(&topic))
    }
}

impl Group {
    /// Whether the subscription's topics are not known yet.
    pub(super) fn awaits_listing(&self) -> bool {
        self.subscription.pattern().is_some() && !self.listing.is_done
    }

    /// Asks for all topics, if that is due. True if it was sent.
    pub(super) fn send_listing(&mut self, c: &mut Reader, io: &mut Io<'_>) -> bool {
        if self.subscription.pattern().is_none() {
            return false;
        }
        if io.now < self.listing.due_at {
            c.cluster.wake_by(self.listing.due_at);
            return false;
        }
        let Some(call) = self.prepare(c, io, GroupCall::TopicListing, Api::Metadata, 0) else { return false };
        let is_sent = self.send(c, io, call, |w, _, _| requests::metadata(w, None::<Empty<&str>>, false));
        self.listing.reply = is_sent.then(Matches::default);
        is_sent
    }

    /// True if the subscription's topics have changed. A request that was lost is sent again.
    pub(super) fn receive_listing(
        &mut self,
        c: &mut Reader,
        id: ConnectionId,
        update: Update,
        now: Instant,
    ) -> bool {
        if let Update::Part(_, part) = update {
            if part == Part::Topic {
                self.match_topic(c, id);
            }
            return false;
        }
        let reply = self.listing.reply.take().filter(|reply| !reply.is_outdated);
        let (Update::Done(request), Some(reply)) = (update, reply) else { return false };
        !self.is_metadata_refused(c, id, request, now) && self.take_matches(c, reply, now)
    }

    fn match_topic(&mut self, c: &mut Reader, id: ConnectionId) {
        let (Some(pattern), Some(reply)) = (self.subscription.pattern(), &mut self.listing.reply) else {
            return;
        };
        let fields = c.cluster.fields(id);
        // A topic that has no leader yet is listed with a retriable error.
        let is_missing =
            |code: ErrorCode| code == ErrorCode::UNKNOWN_TOPIC_OR_PARTITION || !code.is_retriable();
        if reply.is_outdated || fields.error().is_some_and(is_missing) || !pattern.matches(fields.text()) {
            return;
        }
        // The name is copied, because it lies in the cluster that it is added to.
        let Ok(name) = heapless::String::<255>::try_from(fields.text()) else { return };
        match c.cluster.topic(&name) {
            Ok(topic) if reply.topics.contains(&topic) => {}
            Ok(topic) => reply.topics.push(topic),
            Err(error) => {
                reply.left_out += 1;
                reply.failure.get_or_insert_with(|| error.in_topic(&(*name).into()));
            }
        }
    }

    fn take_matches(&mut self, c: &mut Reader, reply: Matches, now: Instant) -> bool {
        let is_incomplete = reply.failure.is_some();
        let has_changed = self.subscription.set_matches(reply.topics, is_incomplete);
        let mut wait_ms = self.metadata_max_age_ms;
        if is_incomplete {
            wait_ms = wait_ms.min(INCOMPLETE_INTERVAL_MS);
        }
        // Joins and commits go between two listings, however short the interval is.
        self.listing.due_at = now + wait_ms.max(c.settings.backoff.first_ms).max(1);
        self.listing.is_done = true;
        if has_changed {
            let count = self.subscription.topics().len();
            log::debug!("group {}: the subscription now has {count} topics", self.identity.group);
        }
        // Topics that no longer match keep their places until they are revoked, and the next listing has those.
        let will_fit =
            is_incomplete && self.subscription.topics().len() + reply.left_out <= c.settings.plan.topics;
        if !will_fit {
            self.report_matches(c, reply.failure);
        }
        has_changed
    }

    /// Tells the application once that a match was left out, or that there is nothing to read.
    fn report_matches(&mut self, c: &mut Reader, failure: Option<Error>) {
        let is_empty = self.subscription.topics().is_empty();
        let problem = failure.as_ref().map(Error::kind).or(is_empty.then_some(ErrorKind::UnknownTopic));
        if core::mem::replace(&mut self.listing.reported, problem) == problem {
            return;
        }
        if let Some(error) = failure {
            self.error =
                Some(error.with_more_detail(format_args!("it matches the pattern, and is not read")));
        } else if let Some(pattern) = self.subscription.pattern().filter(|_| is_empty) {
            let error = Error::from(ErrorKind::UnknownTopic).in_topic(&pattern.text().into());
            c.cluster.raise(Event::Error(error.with_detail("no topic matches the pattern")));
        }
    }
}
