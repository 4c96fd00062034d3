//! The application's control of the uplink: a pause, an allowance of bytes, and a limit on the rate.
//!
//! The connections' `Meter` enforces all three. This file shares a limited link between the brokers, sizes
//! requests for it, and keeps the wait from counting against the default delivery timeout.

use super::layout::{Layout, MOVE_BLOCKS};
use super::pace::MIN_REQUEST_BYTES;
use super::queue::Reserve;
use super::{MAX_WINDOW, Producer};
use crate::cluster::Role;
use crate::network::Io;
use crate::time::Instant;

/// More than the framing of a request with one batch, whatever the client id and the topic's name.
const FRAMING_BYTES: u64 = 1024;
/// Compression is trusted to shrink a request this much at most, as the next may not shrink at all.
const MAX_SHRINKAGE: usize = 32;
/// A piece of a batch ends in a partly filled block of records, of tokens and of origins.
pub(super) const BLOCKS_PER_CUT: usize = 3;

#[derive(Debug, Default)]
pub(super) struct Uplink {
    /// The blocks that are kept free for cutting batches to a slow link's size, and as many for late partitioning.
    cutting_blocks: usize,
    /// The broker that is offered the link first.
    first_leader: usize,
    /// By how many times compression shrank the last request.
    shrinkage: usize,
    /// The last request waited for the limit. Pacing would take that for a slow link, and leave it idle while
    /// each answer is on its way.
    pub is_bottleneck: bool,
    /// When the last pause ended, or `NEVER` during one. It is kept only for the default delivery timeout.
    resumed_at: Instant,
    /// No batch times out before this.
    pub patient_until: Instant,
}

impl Producer {
    /// Stops sending. No request or connection is started until [`resume_sending`](Self::resume_sending).
    ///
    /// A request or a login that has begun is finished, and answers are still taken. `produce` goes on
    /// accepting records while the queue or the spool has room. They time out meanwhile only if
    /// `delivery.timeout.ms` was set. `flush` and `close` wait for what is in flight, and no longer.
    pub fn pause_sending(&mut self) {
        self.set_paused(true);
    }

    /// Ends a pause. It does not renew a spent [allowance](Self::set_send_allowance).
    pub fn resume_sending(&mut self) {
        self.set_paused(false);
    }

    /// Whether sending is paused, by [`pause_sending`](Self::pause_sending) or by a spent allowance.
    pub fn is_sending_paused(&self) -> bool {
        self.cluster.meter().is_stopped()
    }

    /// Lets the requests that start from now on take `bytes` together, or any number with `None`.
    ///
    /// Sending pauses before the first request that does not fit whole, and `poll` then returns. Another
    /// call of this ends that pause. The bytes are those of [`Stats::bytes_sent`](crate::Stats::bytes_sent):
    /// TLS and TCP come on top.
    ///
    /// ```
    /// # let mut producer = pollka::core::Producer::new(&pollka::Config::new("broker:9092"), 1)?;
    /// producer.set_send_allowance(Some(50_000));
    /// assert_eq!(producer.send_allowance(), Some(50_000));
    /// # Ok::<(), pollka::Error>(())
    /// ```
    pub fn set_send_allowance(&mut self, bytes: Option<u64>) {
        self.cluster.change_meter(|meter| {
            meter.allowance_bytes = bytes;
            meter.is_spent = false;
        });
    }

    /// What is left of the allowance, if there is one.
    pub fn send_allowance(&self) -> Option<u64> {
        self.cluster.meter().allowance_bytes
    }

    /// Changes `max.send.bytes.per.second`, for a request that has begun too. 0 is no limit.
    pub fn set_max_send_bytes_per_s(&mut self, bytes_per_s: u32) {
        self.cluster.change_meter(|meter| meter.bytes_per_s = bytes_per_s);
    }

    /// Whether sending is paused with nothing in flight, so that waiting brings no more reports.
    #[cfg(feature = "std")]
    pub(crate) fn is_halted(&self) -> bool {
        self.is_sending_paused() && self.batches_in_flight == 0
    }

    fn set_paused(&mut self, is_paused: bool) {
        log::debug!("sending is {}", if is_paused { "paused" } else { "resumed" });
        self.cluster.change_meter(|meter| meter.is_paused = is_paused);
    }

    /// Times batches out. The default timeout is for a cluster that fails, so it starts again after a wait
    /// that the application asked for.
    pub(super) fn expire_unless_held(&mut self, io: &mut Io<'_>) {
        if let (Some(timeout_ms), false) =
            (self.settings.delivery_timeout_ms, self.settings.is_timeout_chosen)
        {
            if self.is_sending_paused() {
                self.uplink.resumed_at = Instant::NEVER;
                self.uplink.patient_until = Instant::NEVER;
            } else if self.uplink.resumed_at == Instant::NEVER {
                self.uplink.resumed_at = io.now;
                self.uplink.patient_until = io.now + timeout_ms;
            }
        }
        if io.now >= self.uplink.patient_until {
            self.expire(io);
        }
    }

    /// Offers each broker the link. Under a limit they take turns, so that none is starved.
    pub(super) fn send_in_turn(&mut self, io: &mut Io<'_>) {
        let leaders = self.cluster.broker_ids();
        let count = leaders.clone().count();
        for leader in leaders.clone().cycle().skip(self.uplink.first_leader).take(count) {
            if self.is_held_back() {
                break;
            }
            self.send_to(leader, io);
            if self.is_held_back() {
                self.uplink.first_leader = leader.index() + 1;
            }
        }
        if !self.is_held_back() {
            return;
        }
        self.uplink.is_bottleneck = true;
        // A broker that only waits for its turn is not failing, so the default timeout starts again.
        for leader in leaders {
            if self.cluster.connection(self.cluster.id_of(leader, Role::Control)).failure().is_none() {
                self.leaders[leader].stored_at = io.now;
            }
        }
    }

    /// Whether a request waits for the limit. No other starts then: they would only delay each other.
    pub(super) fn is_held_back(&self) -> bool {
        self.cluster.meter().bytes_per_s > 0
            && self.cluster.connection_ids().any(|id| self.cluster.connection(id).is_held_back())
    }

    /// Has `produce` leave room for cutting batches, unless a request of `request_bytes` holds a whole one.
    pub(super) fn keep_room_to_cut(&mut self, request_bytes: usize) {
        self.reserve =
            self.uplink.reserve(self.settings.split_reserve, request_bytes < self.settings.batch_bytes);
    }

    /// The blocks that `produce` leaves free for that.
    pub(super) fn cutting_blocks(&self) -> usize {
        self.reserve.blocks - self.settings.split_reserve.blocks - MOVE_BLOCKS
    }

    /// The bytes of records that a request should keep to: a second's worth, so that brokers take short turns
    /// and a pause comes soon, and what the allowance is sure to cover.
    pub(super) fn metered_bytes(&self) -> usize {
        let meter = self.cluster.meter();
        let by_rate = match meter.bytes_per_s {
            0 => usize::MAX,
            rate => (rate as usize).saturating_mul(self.uplink.shrinkage.max(1)),
        };
        by_rate.min(self.allowed_bytes()).max(MIN_REQUEST_BYTES)
    }

    /// The most that a request's topics and batches may take of the allowance.
    pub(super) fn allowed_bytes(&self) -> usize {
        let left_bytes = self.send_allowance().unwrap_or(u64::MAX);
        left_bytes.saturating_sub(FRAMING_BYTES).try_into().unwrap_or(usize::MAX)
    }
}

impl Uplink {
    pub fn new(layout: &Layout) -> Self {
        // The largest record must still fit, and a small queue must not shrink by much.
        let largest_blocks = layout.plan.max_batch_bytes.div_ceil(layout.block_bytes);
        let spare_blocks = layout.blocks - largest_blocks - layout.split_reserve.blocks - MOVE_BLOCKS;
        Self { cutting_blocks: (spare_blocks / 4).min(2 * BLOCKS_PER_CUT * MAX_WINDOW), ..Self::default() }
    }

    /// What `produce` leaves free. On a slow link the queue is usually full, and with no room to spare it would
    /// be cut into batches of one record, which are mostly framing.
    pub fn reserve(&self, split_reserve: Reserve, is_cutting: bool) -> Reserve {
        let cutting_blocks = if is_cutting { self.cutting_blocks } else { 0 };
        Reserve {
            blocks: split_reserve.blocks + MOVE_BLOCKS + cutting_blocks,
            batches: split_reserve.batches + 1 + cutting_blocks / (2 * BLOCKS_PER_CUT),
        }
    }

    /// Whether a record accepted then has its timeout counted from the end of a pause. All such records time
    /// out together, so they can share a batch however far apart they came.
    pub fn covers(&self, accepted_at: Instant) -> bool {
        accepted_at < self.resumed_at
    }

    pub fn note_request(&mut self, record_bytes: usize, compressed_bytes: usize) {
        self.is_bottleneck = false;
        self.shrinkage = (record_bytes / compressed_bytes.max(1)).min(MAX_SHRINKAGE);
    }
}
