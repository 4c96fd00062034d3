//! Delivery reports. pollka hands each record back, so a message needs a ticket only for what a record
//! does not hold.

use std::hint::black_box;
use std::ptr;
use std::sync::LazyLock;
use std::time::Instant;

use pollka::{ErrorKind, Outcome, Report};

use super::Producing;
use crate::code::Code;
use crate::conf::Conf;
use crate::event::{Event, Kind};
use crate::ffi::Opaque;
use crate::handle::Context;
use crate::message::{Message, Status, TimeKind};
use crate::partitions::{ANY_PARTITION, OFFSET_INVALID};
use crate::queue::MAIN;
use crate::time::unix_time;
use crate::topic::TopicId;

/// How many reports become messages at a time. The rest wait in pollka's queue, where they are smaller.
const REPORTS_AT_ONCE: usize = 256;

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    None,
    Failures,
    All,
}

impl Wanted {
    pub fn of(conf: &Conf) -> Self {
        match (conf.wants(Kind::Report), conf.read("delivery.report.only.error")) {
            (false, _) => Self::None,
            (true, true) => Self::Failures,
            (true, false) => Self::All,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Ticket {
    pub opaque: Opaque,
    /// The application's own value, unless it asked for a copy.
    pub value: Opaque,
    /// When it was produced, in microseconds from `EPOCH`, above one bit for `frees_value`.
    packed: u64,
}

impl Ticket {
    #[inline]
    pub fn new(opaque: Opaque, value: Opaque, frees_value: bool) -> Self {
        Self { opaque, value, packed: frees_value.into() }
    }

    fn frees_value(&self) -> bool {
        self.packed & 1 == 1
    }

    /// A token that owns a copy of this, or 0 if none is needed.
    #[inline]
    pub fn issue(&self, is_read_later: bool, has_own_timestamp: bool) -> u64 {
        let says_something = !self.opaque.0.is_null() || !self.value.0.is_null() || has_own_timestamp;
        if !(self.frees_value() || is_read_later && says_something) {
            return 0;
        }
        let packed = self.packed | (EPOCH.elapsed().as_micros() as u64) << 1;
        Box::into_raw(Box::new(Self { packed, ..*self })).expose_provenance() as u64
    }

    /// Every token of a handle's clients is from `issue`, and is redeemed once.
    #[inline]
    pub fn redeem(token: u64) -> Option<Self> {
        // SAFETY: the token is a box from `issue`, and is redeemed once.
        (token != 0)
            .then(|| *unsafe { Box::from_raw(ptr::with_exposed_provenance_mut::<Self>(token as usize)) })
    }

    /// The opaque behind a token that has not been redeemed.
    pub fn opaque_of(token: u64) -> Opaque {
        // SAFETY: the token is 0, or a box from `issue` that is still alive.
        unsafe { ptr::with_exposed_provenance::<Self>(token as usize).as_ref() }
            .map(|ticket| ticket.opaque)
            .unwrap_or_default()
    }

    /// Ends a message that nobody hears of.
    fn discard(token: u64) {
        if let Some(ticket) = Self::redeem(token).filter(Self::frees_value) {
            // SAFETY: the application gave up this value, which is from `malloc`.
            unsafe { libc::free(ticket.value.0) };
        }
    }
}

impl Producing {
    #[inline]
    pub(super) fn waiting_reports(&self, cx: &mut Context) -> u64 {
        // Only near the limit is it worth looking.
        let may_matter =
            self.wanted != Wanted::None && self.queued() + REPORTS_AT_ONCE as u64 >= self.max_queued;
        may_matter.then(|| cx.queues.get(MAIN)).flatten().map_or(0, |queue| queue.reports as u64)
    }

    /// Turns reports into messages on the main queue, unless that still has some.
    #[inline]
    pub fn collect(&mut self, cx: &mut Context) {
        if self.senders.iter().any(|sender| sender.client.has_reports())
            && cx.queues.get(MAIN).is_some_and(|queue| queue.reports == 0)
        {
            self.collect_some(cx);
        }
    }

    fn collect_some(&mut self, cx: &mut Context) {
        let (mut room, mut queued) = (REPORTS_AT_ONCE, self.queued());
        let now_us = [EPOCH.elapsed(), unix_time()].map(|time| time.as_micros() as i64);
        for sender in &mut self.senders {
            // Reports come in runs of one topic.
            let mut last = 0;
            while room > 0
                && let Some(report) = sender.client.next_report()
            {
                let topic = report.topic;
                if sender.topics[last].0 != topic {
                    let found = sender.topics.iter().position(|known| known.0 == topic);
                    last = found.expect("a client has only the topics that it was given");
                }
                let id = sender.topics[last].1;
                self.routes[id].iter_mut().for_each(|route| route.queued -= 1);
                // Where no report is wanted pollka hands back no record, and the average stands for it.
                let record = report.record.as_ref().filter(|_| queued > 1);
                // Or the compiler looks into an absent record too, and valgrind reports that to the program's author.
                let size = record.map(|record| black_box(record).value.map_or(0, <[u8]>::len) as u64);
                self.value_bytes -=
                    size.unwrap_or_else(|| self.value_bytes / queued.max(1)).min(self.value_bytes);
                queued = queued.saturating_sub(1);
                let acknowledgement = &cx.handle.chains().acknowledgement;
                let is_wanted = self.wanted == Wanted::All
                    || (self.wanted == Wanted::Failures && report.outcome.failure().is_some());
                if !is_wanted && acknowledgement.is_empty() {
                    Ticket::discard(report.token);
                    continue;
                }
                let mut message = describe(cx, id, &report, now_us);
                if message.visible.code == Code::NONE {
                    message.broker = sender.client.leader(topic, message.visible.partition).unwrap_or(-1);
                }
                acknowledgement.show(cx.handle, &message);
                if is_wanted {
                    cx.queues.post(MAIN, Event::Report(message));
                    room -= 1;
                }
            }
            // A client may have been waiting for the room.
            cx.needs_turn |= sender.client.deadline() != sender.watched;
        }
        cx.has_news = true;
    }
}

/// `now_us` is the time from `EPOCH`, and from 1970.
#[inline]
fn describe(cx: &mut Context, topic: TopicId, report: &Report<'_>, now_us: [i64; 2]) -> Message {
    let (ticket, record) =
        (Ticket::redeem(report.token), report.record.unwrap_or(pollka::Record::to(report.topic)));
    let own_value = ticket.filter(|ticket| !ticket.value.0.is_null());
    let value = record.value.filter(|_| own_value.is_none());
    let mut message = cx.store.make_with_headers(cx.topics.pointer(topic), record.key, value, record.headers);
    message.is_report = true;
    if let Some(ticket) = own_value {
        (message.visible.value, message.frees_value) = (ticket.value.0.cast(), ticket.frees_value());
        message.visible.value_len = record.value.map_or(0, <[u8]>::len);
    }
    (message.timestamp_ms, message.time_kind) = (record.timestamp_ms.unwrap_or(-1), TimeKind::Create);
    // With no ticket, the timestamp is the time of the call.
    let produced_us = ticket.map(|ticket| (ticket.packed >> 1) as i64);
    message.latency_us =
        produced_us.map_or_else(|| now_us[1] - message.timestamp_ms * 1000, |at| now_us[0] - at).max(0);
    message.visible.opaque = ticket.unwrap_or_default().opaque;
    message.visible.partition = record.partition.unwrap_or(ANY_PARTITION);
    (message.status, message.visible.offset) = match report.outcome {
        Outcome::Stored { offset, .. } => (Status::Stored, if offset < 0 { OFFSET_INVALID } else { offset }),
        Outcome::Sent { .. } | Outcome::PossiblyStored(_) => (Status::PossiblyStored, OFFSET_INVALID),
        Outcome::NotStored(_) => (Status::NotStored, OFFSET_INVALID),
    };
    message.visible.code = match report.outcome {
        Outcome::PossiblyStored(failure) if failure.kind == ErrorKind::Purged => Code::PURGE_INFLIGHT,
        outcome => outcome.failure().map_or(Code::NONE, |failure| match failure.timed_out {
            true => Code::MSG_TIMED_OUT,
            false => failure.kind.into(),
        }),
    };
    message
}

impl Drop for Producing {
    fn drop(&mut self) {
        for client in self.clients() {
            client.purge();
            while let Some(report) = client.next_report() {
                Ticket::discard(report.token);
            }
        }
    }
}
