//! From pollka's events to librdkafka's error callback and log.

use std::fmt::Display;
use std::iter;
use std::time::{Duration, Instant};

use pollka::{ErrorKind, Event, LinkError, Stats};

use super::{Client, Context, State};
use crate::code::Code;
use crate::event::{Kind, Notice};
use crate::queue::MAIN;

/// How often an outage is told of again.
const REMINDER: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Links {
    reminder_at: Option<Instant>,
    throttled_ms: u64,
    /// When a connection will have been idle for too long.
    pub idle_at: Option<Instant>,
}

impl Context {
    pub fn raise(&mut self, code: Code, reason: impl Display) {
        match self.handle.conf.wants(Kind::Error) {
            true => self.queues.post(MAIN, Notice::new(Kind::Error, code, reason)),
            false => self.log(libc::LOG_ERR, c"ERROR", reason),
        }
    }

    pub fn hear(&mut self, client: &mut dyn Client) {
        for event in iter::from_fn(|| client.next_event()) {
            match event {
                Event::LinkUp(address) => {
                    self.log(libc::LOG_DEBUG, c"STATE", format_args!("broker {address}: connected"));
                }
                Event::LinkDown(error) => {
                    // The next attempt shows whether one lost connection was more than that.
                    if matches!(error.kind(), ErrorKind::Link(LinkError::Closed | LinkError::ReplyTimeout)) {
                        self.log(libc::LOG_INFO, c"FAIL", error);
                        continue;
                    }
                    // People search their logs for librdkafka's words.
                    let is_slow = error.kind() == ErrorKind::Link(LinkError::ConnectTimeout);
                    let heading = if is_slow { "Connection setup timed out: " } else { "" };
                    self.log(libc::LOG_ERR, c"FAIL", format_args!("{heading}{error}"));
                    if self.handle.conf.wants(Kind::Error) {
                        self.raise(Code::from(&error), error);
                    }
                }
                Event::Error(error) => self.log(libc::LOG_WARNING, c"WARN", error),
                _ => {}
            }
        }
    }
}

impl State {
    pub(super) fn stats(&mut self) -> impl Iterator<Item = Stats> {
        let consumer = self.consumer.as_ref().map(|consumer| consumer.client.stats());
        self.producer.clients().map(|producer| producer.stats()).chain(consumer)
    }

    /// Only a program that has set the limit has its idle connections closed on time, as that takes a wake-up.
    pub(super) fn close_idle(&mut self, now: Instant) {
        if !self.cx.handle.conf.is_set("connections.max.idle.ms") {
            return;
        }
        let (clients, cx) = self.clients();
        let (closed, waits_ms): (Vec<_>, Vec<_>) = clients.map(|client| client.close_idle()).unzip();
        cx.links.idle_at = waits_ms.into_iter().flatten().min().map(|ms| now + Duration::from_millis(ms));
        if closed.iter().any(|&count| count > 0) {
            cx.log(libc::LOG_DEBUG, c"FAIL", "Connection max idle time exceeded");
        }
    }

    pub(super) fn pass_on_events(&mut self, now: Instant) {
        let (clients, cx) = self.clients();
        clients.for_each(|client| cx.hear(client));
        let (is_offline, links_up, throttled_ms) = self.stats().fold((false, 0, 0), |sum, stats| {
            (sum.0 || stats.is_offline, sum.1 + stats.links_up, sum.2 + stats.throttled_ms)
        });
        let cx = &mut self.cx;
        if links_up > 0 {
            cx.links.reminder_at = None;
        } else if is_offline && cx.links.reminder_at.is_none_or(|at| now >= at) {
            cx.links.reminder_at = Some(now + REMINDER);
            cx.raise(Code::ALL_BROKERS_DOWN, "no broker can be reached");
        }
        let added_ms =
            throttled_ms.saturating_sub(std::mem::replace(&mut cx.links.throttled_ms, throttled_ms));
        if added_ms > 0 && cx.handle.conf.wants(Kind::Throttle) {
            cx.queues.post(
                MAIN,
                Notice { number: added_ms as i32, ..Notice::new(Kind::Throttle, Code::NONE, "") },
            );
        }
    }
}
