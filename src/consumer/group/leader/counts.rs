//! How many partitions the group's topics have. The leader asks the coordinator with Metadata requests of
//! its own and only counts, so that other members' topics take no place in the client's tables.

use super::{Leader, Stage};
use crate::cluster::{ConnectionId, TOPIC_FRAMING_BYTES, Update};
use crate::connection::GroupCall;
use crate::consumer::Reader;
use crate::consumer::group::Group;
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::network::Io;
use crate::time::{Backoff, Instant};
use crate::wire::fields;
use crate::wire::schema::Part;
use crate::wire::{Api, requests};

/// The longest wait between questions while a topic is missing.
const MISSING_INTERVAL_MS: u32 = 10_000;
/// What a topic takes in the request beside its name.
const NAME_FRAMING_BYTES: usize = 20;

/// One pass over the topics, which takes several requests if their names do not fit one.
#[derive(Default)]
pub(super) struct Counting {
    due_at: Instant,
    /// The topics before this one have been counted in this pass.
    next: usize,
    /// The end of those in the request in flight.
    asked_end: usize,
    /// How many passes in a row have found a topic missing.
    misses: u8,
    /// A topic no longer has the count that it was assigned by.
    has_changed: bool,
    /// A topic that only other members read, and that this one may not describe.
    forbidden: Option<usize>,
}

impl Leader {
    /// Whether a topic has grown, appeared or gone, which needs a new round.
    pub fn is_outdated(&self) -> bool {
        self.counting.has_changed
    }

    /// Counts again at once if the client's own metadata disagrees with the assignment.
    pub fn compare_counts(&mut self, c: &Reader) {
        for known in c.cluster.topics.ids().map(|id| &c.cluster.topics[id]).filter(|known| !known.is_retired)
        {
            if self
                .list
                .find(&known.name)
                .is_ok_and(|index| self.list.topics[index].count != known.live_count())
            {
                self.counting.due_at = Instant::PAST;
            }
        }
    }

    /// Sends the next request, if one is due.
    pub fn ask_for_counts(&mut self, group: &mut Group, c: &mut Reader, io: &mut Io<'_>) {
        if io.now < self.counting.due_at {
            return c.cluster.wake_by(self.counting.due_at);
        }
        let Some(call) = group.prepare(c, io, GroupCall::Membership, Api::Metadata, 0) else { return };
        let waiting = &self.list.topics[self.counting.next..];
        let room_bytes = c.settings.plan.topics * TOPIC_FRAMING_BYTES;
        let mut size_bytes = 0;
        let fitting = waiting.iter().take_while(|topic| {
            size_bytes += topic.name.len() + NAME_FRAMING_BYTES;
            size_bytes <= room_bytes
        });
        let asked = &waiting[..fitting.count()];
        self.counting.asked_end = self.counting.next + asked.len();
        let names = asked.iter().map(|topic| &*topic.name);
        group.send(c, io, call, |w, _, _| requests::metadata(w, Some(names), false));
    }

    /// It fails if the counts show that this member cannot lead. A request that was lost is asked again.
    pub fn receive_counts(
        &mut self,
        group: &mut Group,
        c: &mut Reader,
        id: ConnectionId,
        update: Update,
        now: Instant,
    ) -> Result<(), Error> {
        match update {
            Update::Part(_, Part::Topic) => self.take_count(group, c, id),
            Update::Done(request) if group.is_metadata_refused(c, id, request, now) => {}
            Update::Done(_) if self.counting.asked_end < self.list.topics.len() => {
                self.counting.next = self.counting.asked_end;
            }
            Update::Done(_) => return self.end_pass(group, c, now),
            _ => {}
        }
        Ok(())
    }

    fn take_count(&mut self, group: &Group, c: &Reader, id: ConnectionId) {
        let fields = c.cluster.fields(id);
        let Ok(index) = self.list.find(fields.text()) else { return };
        let ours = c.cluster.reply_topic(id);
        let listed = match fields.error() {
            None => fields.get(fields::COUNT) as u32,
            Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => 0,
            Some(code) if code.is_retriable() => self.list.topics[index].count,
            Some(code) => {
                let is_read = ours.is_some_and(|topic| group.subscription.contains(topic));
                if code == ErrorCode::TOPIC_AUTHORIZATION_FAILED && !is_read {
                    self.counting.forbidden = Some(index);
                }
                0
            }
        };
        // The coordinator may lag behind the broker that the client's own metadata came from.
        let count = listed.max(ours.map_or(0, |topic| c.cluster.topics[topic].live_count()));
        let topic = &mut self.list.topics[index];
        if self.stage == Stage::Counting {
            topic.count = count;
        } else if count != topic.count {
            log::info!("group {}: {} now has {count} partitions", group.identity.group, topic.name);
            self.counting.has_changed = true;
        }
    }

    fn end_pass(&mut self, group: &Group, c: &mut Reader, now: Instant) -> Result<(), Error> {
        let mut wait_ms = group.metadata_max_age_ms;
        if self.list.topics.iter().any(|topic| topic.count == 0) {
            let backoff = Backoff { first_ms: c.settings.backoff.first_ms, max_ms: MISSING_INTERVAL_MS };
            wait_ms = wait_ms.min(backoff.after_failure(&mut self.counting.misses, c.cluster.random()));
        }
        self.counting.due_at = now + wait_ms.max(c.settings.backoff.first_ms);
        self.counting.next = 0;
        if self.stage != Stage::Counting {
            return Ok(());
        }
        // Its readers would get none of it from this leader, and may from another.
        if let Some(index) = self.counting.forbidden {
            let denial = Error::from(ErrorKind::Broker(ErrorCode::TOPIC_AUTHORIZATION_FAILED));
            return Err(denial.in_topic(&(*self.list.topics[index].name).into()));
        }
        self.assign()
    }
}
