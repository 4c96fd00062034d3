//! Transactions, in both versions of KIP-890.
//!
//! The application's `calls` move a transaction from phase to phase. `requests` sends what the phase needs to a
//! `coordinator`, one request at a time, and `replies` acts on the answers. `records` decides when batches may go,
//! and a group's `offsets` wait in memory until the commit.

mod calls;
mod coordinator;
mod offsets;
mod records;
mod replies;
mod requests;
#[cfg(feature = "spool")]
mod spool;

use alloc::string::String;

use self::coordinator::Coordinator;
pub use self::offsets::GroupMetadata;
use self::offsets::Offsets;
use self::records::Released;
#[cfg(feature = "spool")]
pub(crate) use self::spool::Setback;
use super::layout::Layout;
use super::queue::Queue;
use crate::cluster::Cluster;
use crate::config::{Settings, invalid};
use crate::error::{Error, ErrorCode, ErrorKind, TransactionError};
use crate::plan::Plan;
use crate::producer::partition_queue::Mode;
use crate::record::ProducerSequence;
use crate::time::{Backoff, Instant};
use crate::wire::Api;

/// The last transaction's markers take a few milliseconds, during which the next gets CONCURRENT_TRANSACTIONS.
const MARKER_BACKOFF: Backoff = Backoff { first_ms: 3, max_ms: 500 };

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Phase {
    Idle,
    /// Taking the id over, which aborts whatever was open under it.
    Initializing,
    Open,
    Committing,
    Aborting,
    /// Reading the offsets in which a spool keeps its position.
    #[cfg_attr(not(feature = "spool"), expect(dead_code))]
    Fetching,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Epoch {
    /// The coordinator has given none, or the id is being taken over again.
    Missing,
    /// A request of this epoch may still be on its way, so the next transaction needs a new one (KIP-360).
    Outdated,
    Current,
}

/// What is forgotten when a transaction ends.
#[derive(Debug, Default)]
struct Progress {
    /// When the coordinator may first have heard of the transaction. Until then there is nothing to end.
    started_at: Option<Instant>,
    /// Why it cannot commit.
    failure: Option<Error>,
    /// A partition has a batch, and is not yet in the transaction.
    wants_partitions: bool,
    has_group: bool,
    has_lost_records: bool,
    /// The coordinator may act on a request later than on those that followed it.
    has_stray_request: bool,
    /// One of those is an EndTxn that commits.
    has_stray_commit: bool,
    /// That is so, or such an EndTxn is in flight.
    may_be_committed: bool,
}

pub(super) struct Transaction {
    id: String,
    timeout_ms: u32,
    backoff: Backoff,
    /// What the partitions of one request may take.
    request_bytes: usize,
    /// The producer id and the epoch, with the first sequence.
    producer: ProducerSequence,
    epoch: Epoch,
    /// Version 2: leaders add partitions themselves, and each EndTxn brings a new epoch.
    is_version_2: bool,
    released: Released,
    phase: Phase,
    progress: Progress,
    offsets: Offsets,
    /// What every call returns until the id is taken over again.
    fatal: Option<Error>,
    /// The phase that has ended, and how, until the application takes it.
    result: Option<(Phase, Result<(), Error>)>,
    coordinator: Coordinator,
    group_coordinator: Coordinator,
    in_flight: Option<InFlight>,
    /// The time of the present turn.
    now: Instant,
    retry_at: Instant,
    failures: u8,
    /// The last retriable refusal, to explain a timeout.
    refusal: Option<ErrorCode>,
}

#[derive(Debug)]
struct InFlight {
    /// The request that was due. FindCoordinator goes in its place while its coordinator is unknown.
    due: Api,
    /// The id is being taken over again, so the answer no longer counts.
    is_superseded: bool,
    /// A retriable error that one of the reply's partitions had.
    refusal: Option<ErrorCode>,
}

impl Transaction {
    /// Adds the transaction's share, if there is one, and returns what its requests add to the control pool.
    pub fn plan(plan: &mut Plan, settings: &Settings) -> usize {
        let Some(id) = settings.transactional_id() else { return 0 };
        let head_bytes = id.len() + offsets::MAX_TEXT_BYTES;
        plan.add("transaction", size_of::<Self>() + head_bytes + Offsets::size_bytes(plan));
        head_bytes
    }

    pub fn new(settings: &Settings, layout: &Layout) -> Result<Option<Self>, Error> {
        let Some(id) = settings.transactional_id() else { return Ok(None) };
        if !settings.is_idempotent()? {
            return Err(invalid("transactional.id needs acks=all and enable.idempotence=true"));
        }
        Ok(Some(Self {
            id: id.into(),
            timeout_ms: settings.transaction_timeout_ms(),
            backoff: settings.retry_backoff(),
            request_bytes: layout.request_bytes / 2,
            producer: ProducerSequence::NONE,
            epoch: Epoch::Missing,
            is_version_2: false,
            released: Released::default(),
            phase: Phase::Idle,
            progress: Progress::default(),
            offsets: Offsets::new(&layout.plan),
            fatal: None,
            result: None,
            coordinator: Coordinator::default(),
            group_coordinator: Coordinator::default(),
            in_flight: None,
            now: Instant::PAST,
            retry_at: Instant::PAST,
            failures: 0,
            refusal: None,
        }))
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// What the request that is due is waiting for.
    pub fn obstacle(&self, cluster: &Cluster) -> Option<Error> {
        if self.in_flight.is_none() && self.failures == 0 {
            return None;
        }
        let link = self.coordinator.failure(cluster).or_else(|| self.group_coordinator.failure(cluster));
        link.or(self.refusal.map(|code| ErrorKind::Broker(code).into()))
    }

    /// Leaves the transaction nothing but to be aborted.
    fn fail(&mut self, cause: Error) {
        if matches!(self.phase, Phase::Open | Phase::Committing) && self.progress.failure.is_none() {
            log::debug!("transaction {}: it has failed: {cause}", self.id);
            self.progress.failure = Some(cause);
        }
    }

    /// The error for a transaction that cannot commit.
    fn check(&self) -> Result<(), Error> {
        self.fatal.clone().map_or(Ok(()), Err)?;
        let Some(cause) = &self.progress.failure else { return Ok(()) };
        let error = cause.clone().with_kind(ErrorKind::Transaction(TransactionError::Failed));
        Err(self.explain_age(error.with_detail(cause.cause())))
    }

    fn has_timed_out(&self) -> bool {
        self.progress.started_at.is_some_and(|started_at| self.now >= started_at + self.timeout_ms)
    }

    /// A coordinator does not say that it has aborted a transaction for its age.
    fn explain_age(&self, error: Error) -> Error {
        if !self.has_timed_out() {
            return error;
        }
        error.with_more_detail(format_args!(
            "the transaction has been open for longer than transaction.timeout.ms ({}), so it may have timed out",
            self.timeout_ms
        ))
    }

    /// Ends every transaction until the id is taken over again.
    fn stop(&mut self, error: Error, cluster: &mut Cluster) {
        log::warn!("transaction {}: {error}", self.id);
        self.fatal = Some(error.clone());
        if !matches!(self.phase, Phase::Idle | Phase::Open) {
            self.announce(Err(error), cluster);
        }
        self.phase = Phase::Idle;
    }

    fn announce(&mut self, result: Result<(), Error>, cluster: &mut Cluster) {
        self.result = Some((self.phase, result));
        cluster.status().needs_attention = true;
    }

    /// Notes that a commit, an abort or a takeover has succeeded.
    fn finish(&mut self, queue: &mut Queue, cluster: &mut Cluster) {
        log::debug!("transaction {}: done {:?}", self.id, self.phase);
        self.announce(Ok(()), cluster);
        self.phase = Phase::Idle;
        self.progress = Progress::default();
        queue.partition_queues.iter_mut().for_each(|partition| partition.mode = Mode::Usual);
    }
}
