//! Delivering each record exactly once, when the producer has a `transactional.id`.
//!
//! Durable records go in transactions, one at a time, each with the `position` that its backlogs then have. A run
//! starts from the positions that Kafka has. After any failure it takes the id over again, which aborts what was open.

use super::Spool;
use super::position::Position;
use super::route::Hold;
use crate::config::Settings;
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::producer::{Producer, Setback};
use crate::status::Event;
use crate::time::{Backoff, Instant};

/// Two seconds of 32 kbit/s. Later transactions follow the link's pace.
const FIRST_BYTES: usize = 8 << 10;
const MAX_GROWTH: usize = 8;
/// A transaction aims to take one part in this many of its timeout.
const TIMEOUT_PARTS: u32 = 6;
/// The default of the broker's `transaction.max.timeout.ms`.
const MAX_TIMEOUT_MS: u32 = 900_000;
/// A record is too large for its timeout only if the link may have needed that long for it.
const SLOWEST_BYTES_PER_MS: usize = 1;
/// What a send allowance keeps for a transaction's own requests. An eighth of the rest is for the batches' framing.
const COMMIT_BYTES: u64 = 2 << 10;
const BACKOFF: Backoff = Backoff { first_ms: 100, max_ms: 60_000 };

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// The id must be taken over before anything is sent.
    Unowned,
    TakingOver,
    Idle,
    /// Fetching positions.
    Locating,
    Filling,
    Committing,
}

#[derive(Debug)]
pub(super) struct Transactions {
    stage: Stage,
    /// Backlogs from this id on are this run's, so Kafka has no position for them.
    first_new_backlog: u64,
    wants_takeover: bool,
    wants_positions: bool,
    /// The last commit got no answer, so its positions must say whether it took effect.
    is_in_doubt: bool,
    /// A record has been set aside, and no position may pass it until that is durable.
    pub wants_sync: bool,
    is_closing: bool,
    waits_for_uplink: bool,
    max_bytes: usize,
    /// What the send allowance has for the records of the open transaction.
    allowed_bytes: usize,
    fed_bytes: usize,
    fed_records: u32,
    began_at: Instant,
    first_timeout_ms: u32,
    timeout_ms: u32,
    is_timeout_chosen: bool,
    retry_at: Instant,
    failures: u8,
    /// Why the last attempt failed, until one succeeds.
    pub error: Option<Error>,
}

impl Transactions {
    pub fn new(settings: &Settings, first_new_backlog: u64) -> Self {
        Self {
            stage: Stage::Unowned,
            first_new_backlog,
            wants_takeover: false,
            wants_positions: false,
            is_in_doubt: false,
            wants_sync: false,
            is_closing: false,
            waits_for_uplink: false,
            max_bytes: FIRST_BYTES,
            allowed_bytes: usize::MAX,
            fed_bytes: 0,
            fed_records: 0,
            began_at: Instant::PAST,
            first_timeout_ms: settings.transaction_timeout_ms(),
            timeout_ms: settings.transaction_timeout_ms(),
            is_timeout_chosen: settings.transaction_timeout_ms.is_some(),
            retry_at: Instant::PAST,
            failures: 0,
            error: None,
        }
    }

    /// Half of an allowance is kept for sending the records again.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.fed_bytes >= self.max_bytes.min(self.allowed_bytes.div_ceil(2))
    }

    /// Whether the send allowance covers one more record and the commit. If not, the transaction is full.
    #[inline]
    pub fn admits(&mut self, cost_bytes: usize, producer: &mut Producer) -> bool {
        if self.fed_bytes + cost_bytes <= self.allowed_bytes {
            return true;
        }
        self.allowed_bytes = 0;
        if self.fed_records == 0 {
            producer.cluster().change_meter(|meter| meter.is_spent = true);
        }
        false
    }

    #[inline]
    pub fn note_fed(&mut self, cost_bytes: usize) {
        self.fed_bytes += cost_bytes;
        self.fed_records += 1;
    }

    /// Notes that a record has been set aside, which was why the last transaction failed.
    pub fn note_set_aside(&mut self) {
        self.wants_sync = true;
        self.failures = 0;
        self.retry_at = Instant::PAST;
    }

    fn note_commit(&mut self, now: Instant) {
        let (aim_ms, elapsed_ms) =
            (self.first_timeout_ms / TIMEOUT_PARTS, now.millis_since(self.began_at).max(1));
        if self.fed_bytes >= self.max_bytes || elapsed_ms > aim_ms.into() {
            let paced_bytes = self.fed_bytes as u64 * u64::from(aim_ms) / elapsed_ms;
            let most_bytes = self.max_bytes.saturating_mul(MAX_GROWTH);
            // On a link whose delay alone passes the aim, smaller transactions would only carry less.
            self.max_bytes =
                usize::try_from(paced_bytes).unwrap_or(usize::MAX).max(FIRST_BYTES / 2).min(most_bytes);
        }
        self.failures = 0;
        self.error = None;
    }

    fn note_failure(&mut self, has_timed_out: bool) {
        let is_outlasted =
            self.fed_records == 1 && self.fed_bytes >= self.timeout_ms as usize * SLOWEST_BYTES_PER_MS;
        if has_timed_out && is_outlasted && !self.is_timeout_chosen {
            self.timeout_ms = MAX_TIMEOUT_MS.min(2 * self.timeout_ms);
        }
        self.max_bytes = (self.fed_bytes / 4).max(1);
    }
}

impl Spool {
    pub fn has_transactions(&self) -> bool {
        self.transactions.is_some()
    }

    /// Begins no more transactions, and gives up the open one unless all its records have been sent.
    pub fn stop_transactions(&mut self, producer: &mut Producer) {
        if let Some(transactions) = &mut self.transactions {
            transactions.is_closing = true;
            producer.fail_waiting();
            self.feed_at = Instant::PAST;
        }
    }

    /// Whether a transaction may be open at the coordinator, or its result is not known.
    pub fn is_in_transaction(&self) -> bool {
        self.routes.iter().any(|route| route.fed_until > 0)
    }

    /// Whether backlog `index` may queue records now. If so, a transaction is open.
    pub(super) fn may_transact(&mut self, index: usize, producer: &mut Producer) -> bool {
        let Some(transactions) = &mut self.transactions else { return true };
        let (backlog, route) = (&self.store.backlogs[index], &mut self.routes[index]);
        transactions.wants_takeover |= transactions.stage == Stage::Unowned;
        if !route.is_located {
            let mut older = self.store.backlogs.iter().filter(|other| other.log.id < backlog.log.id);
            if older.any(|other| other.name == backlog.name && !other.is_empty()) {
                return false;
            }
            route.is_located = backlog.log.id >= transactions.first_new_backlog;
            transactions.wants_positions |= !route.is_located;
        }
        transactions.waits_for_uplink = producer.is_sending_paused();
        let must_wait = transactions.wants_positions
            || transactions.waits_for_uplink
            || transactions.wants_sync
            || transactions.is_in_doubt
            || transactions.is_closing
            || producer.has_reports();
        let is_free = transactions.stage == Stage::Idle && !must_wait;
        if is_free && self.now.instant < transactions.retry_at {
            self.feed_at = self.feed_at.min(transactions.retry_at);
        } else if is_free {
            producer.begin_spooled();
            transactions.stage = Stage::Filling;
            transactions.began_at = self.now.instant;
            let allowed_bytes =
                producer.send_allowance().unwrap_or(u64::MAX).saturating_sub(COMMIT_BYTES) / 8 * 7;
            transactions.allowed_bytes = allowed_bytes.try_into().unwrap_or(usize::MAX).max(1);
            transactions.fed_bytes = 0;
            transactions.fed_records = 0;
        }
        transactions.stage == Stage::Filling && route.is_located && producer.setback().is_none()
    }

    /// Acts on the end of what was under way. It comes before feeding.
    pub(super) fn follow_transaction(&mut self, producer: &mut Producer) {
        let Some(transactions) = self.transactions.as_mut().filter(|own| own.stage != Stage::Unowned) else {
            return;
        };
        if transactions.waits_for_uplink && !producer.is_sending_paused() {
            transactions.waits_for_uplink = false;
            self.feed_at = Instant::PAST;
        }
        match producer.setback() {
            Some(setback) => self.take_setback(setback, producer),
            None if !producer.is_transaction_idle() => {}
            None => match core::mem::replace(&mut transactions.stage, Stage::Idle) {
                Stage::Committing => self.end_transaction(true, producer),
                Stage::TakingOver if !transactions.is_in_doubt => self.end_transaction(false, producer),
                Stage::Locating => self.take_positions(producer),
                _ => {}
            },
        }
    }

    /// Starts what feeding has shown to be due.
    pub(super) fn continue_transaction(&mut self, producer: &mut Producer) {
        let is_in_transaction = self.is_in_transaction();
        let Some(transactions) = &mut self.transactions else { return };
        let is_due = match transactions.stage {
            Stage::Filling if transactions.is_full() || self.feed_at != Instant::PAST => {
                return self.commit(producer);
            }
            Stage::Unowned => core::mem::take(&mut transactions.wants_takeover) || is_in_transaction,
            Stage::Idle => transactions.wants_positions || transactions.is_in_doubt,
            _ => false,
        };
        if !is_due {
            return;
        }
        if self.now.instant < transactions.retry_at {
            self.feed_at = self.feed_at.min(transactions.retry_at);
        } else if transactions.stage == Stage::Unowned {
            transactions.stage = Stage::TakingOver;
            producer.take_over(transactions.timeout_ms);
        } else {
            transactions.stage = Stage::Locating;
            transactions.wants_positions = false;
            self.locate(producer);
        }
    }

    /// Gives up the open transaction if a topic that is stuck keeps another's records from being committed.
    pub(super) fn step_aside(&mut self, index: usize, producer: &mut Producer) {
        let could_move = |other: usize| {
            let route = self.routes.get(other).copied().unwrap_or_default();
            !self.store.backlogs[other].is_empty() && !route.is_stuck && route.hold == Hold::None
        };
        let is_in_the_way = self.routes[index].fed_until > 0
            && !producer.cluster().stats().is_offline
            && self.store.topics().any(could_move);
        let trouble =
            self.routes[index].topic.filter(|_| is_in_the_way).and_then(|topic| producer.trouble(topic));
        if let Some(error) = trouble {
            self.hold(index, Hold::Refusal, error, producer);
            producer.fail_spooled();
        }
    }

    fn commit(&mut self, producer: &mut Producer) {
        for index in 0..self.routes.len() {
            let number = self.routes[index].fed_until;
            if number > 0 {
                let position = self.position_at(index, number, producer);
                let text: heapless::String<80> = heapless::format!("{position}").unwrap_or_default();
                producer.add_position(&self.store.backlogs[index].name, number, &text);
            }
        }
        producer.commit_spooled();
        self.transactions.iter_mut().for_each(|transactions| transactions.stage = Stage::Committing);
    }

    fn end_transaction(&mut self, is_committed: bool, producer: &mut Producer) {
        let has_records = self.is_in_transaction();
        producer.release_reports(is_committed, &mut |place| self.take_back(place));
        self.routes.iter_mut().for_each(|route| route.fed_until = 0);
        let Some(transactions) = &mut self.transactions else { return };
        transactions.is_in_doubt = false;
        if is_committed && has_records {
            transactions.note_commit(self.now.instant);
        } else if is_committed {
            // Nothing could be read, and the backlog's own retry or the next review says when to look again.
            transactions.retry_at = self.now.instant + BACKOFF.first_ms;
        }
    }

    fn take_setback(&mut self, setback: Setback, producer: &mut Producer) {
        let Setback { cause, may_be_committed, has_timed_out } = setback;
        let is_about_topic = matches!(
            cause.kind(),
            ErrorKind::Broker(ErrorCode::TOPIC_AUTHORIZATION_FAILED | ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)
        );
        let refused = cause.topic().filter(|_| is_about_topic).and_then(|name| self.store.find(name));
        if let Some(index) = refused {
            self.hold(index, Hold::Refusal, cause.clone(), producer);
        }
        let Some(transactions) = &mut self.transactions else { return };
        transactions.is_in_doubt |= may_be_committed;
        transactions.retry_at =
            self.now.instant + BACKOFF.after_failure(&mut transactions.failures, producer.cluster().random());
        if matches!(transactions.stage, Stage::Filling | Stage::Committing) {
            transactions.note_failure(has_timed_out);
            // The abort waits for no backoff, since the transaction holds consumers back.
            transactions.stage = Stage::TakingOver;
            producer.take_over(transactions.timeout_ms);
        } else {
            transactions.timeout_ms = transactions.first_timeout_ms;
            transactions.stage = Stage::Unowned;
        }
        // A topic's trouble has an event of its own, and a record's has its report.
        let is_told = refused.is_some() || cause.kind() == ErrorKind::Purged || cause.is_abortable();
        if !is_told
            && transactions.error.replace(cause.clone()).is_none_or(|last| last.kind() != cause.kind())
        {
            let status = producer.cluster().status();
            status
                .raise(Event::Error(cause.with_more_detail("the spool keeps its records, and tries again")));
            status.needs_attention = true;
        }
    }

    fn locate(&mut self, producer: &mut Producer) {
        producer.fetch_positions();
        for (route, backlog) in self.routes.iter().zip(&self.store.backlogs) {
            let is_new = !route.is_located && !backlog.is_empty();
            if route.fed_until > 0 || (is_new && route.topic.is_some_and(|topic| producer.is_present(topic)))
            {
                producer.add_position(&backlog.name, 0, "");
            }
        }
    }

    fn take_positions(&mut self, producer: &mut Producer) {
        let mut is_committed = None;
        for index in 0..self.routes.len() {
            let Some(found) = producer.fetched_position(&self.store.backlogs[index].name) else { continue };
            let route = self.routes[index];
            match found.map(Position::parse) {
                Err(code) => self.hold(index, Hold::Refusal, ErrorKind::Broker(code).into(), producer),
                Ok(position) if route.fed_until > 0 => {
                    let is_ours =
                        |found: Position| self.is_own(index, found) && found.number == route.fed_until;
                    // A topic that was deleted has lost its position, so one match is enough.
                    is_committed = is_committed.max(Some(position.is_some_and(is_ours)));
                }
                Ok(position) if !route.is_located => {
                    position.into_iter().for_each(|position| self.skip_committed(index, position, producer));
                    self.routes[index].is_located = true;
                }
                Ok(_) => {}
            }
        }
        match (is_committed, &mut self.transactions) {
            (Some(is_committed), _) => self.end_transaction(is_committed, producer),
            (None, Some(transactions)) if transactions.is_in_doubt => {
                let wait_ms = BACKOFF.after_failure(&mut transactions.failures, producer.cluster().random());
                transactions.retry_at = self.now.instant + wait_ms;
            }
            (None, _) => {}
        }
    }
}
