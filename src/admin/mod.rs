//! The admin client with no I/O of its own: calls are submitted, driven, and their results taken.
//!
//! A call is a chain of [`Step`]s. Each step is a batch of questions of one kind, which are grouped into
//! requests by the broker that can answer them, and are retried one by one.

mod attempt;
mod batch;
pub(crate) mod calls;
#[cfg(feature = "admin")]
pub(crate) mod decoded;
mod links;
mod options;
mod question;
mod routes;
mod step;

use alloc::collections::{BTreeMap, BTreeSet};
use core::sync::atomic::{AtomicUsize, Ordering};

use self::batch::Job;
use self::links::{Limits, Links};
pub use self::options::CallOptions;
use self::routes::Routes;
pub(crate) use self::step::Step;
pub use self::step::{CallId, Results};
use self::step::{Output, State};
use crate::cluster::{Cluster, Sizes, Topics};
use crate::config::Config;
use crate::error::{Error, LoginError};
use crate::network::Io;
use crate::plan::Plan;
use crate::time::Instant;

const DEFAULT_BUDGET_BYTES: usize = 64 << 20;

/// Shared by all clients, so that one client's id never finds another's result.
static NEXT_CALL: AtomicUsize = AtomicUsize::new(0);

pub(crate) struct Admin {
    cluster: Cluster,
    routes: Routes,
    limits: Limits,
    calls: BTreeMap<usize, Call>,
    results: BTreeMap<usize, Output>,
    /// The results for which no `poll` has returned yet.
    unannounced: BTreeSet<usize>,
    is_patient: bool,
    options: CallOptions,
}

/// A call that has not ended.
struct Call {
    job: alloc::boxed::Box<dyn Job>,
    timeout_ms: u32,
    options: CallOptions,
    deadline: Instant,
    driven_at: Instant,
}

impl Admin {
    /// Also returns how many sockets it may have.
    pub fn new(config: &Config, seed: u64) -> Result<(Self, usize), Error> {
        let (plan, sizes) = Plan::make(config, DEFAULT_BUDGET_BYTES, |mut plan| {
            plan.size_partitions(&config.settings, Topics::PARTITION_COST_BYTES, plan.budget_bytes() / 8);
            plan.max_id_bytes = i16::MAX as u16;
            let request_bytes = plan.budget_bytes() / 64;
            let sizes = Sizes::plan(&mut plan, false, request_bytes, 4096);
            plan.add_table("topics", plan.topics, Topics::TOPIC_COST_BYTES);
            plan.add_table("partitions", plan.partitions, Topics::PARTITION_COST_BYTES);
            Ok((plan.left_bytes() >= 4096).then_some((plan, sizes)))
        })?;
        let admin = Self {
            cluster: Cluster::new(config, &plan, sizes, false, seed, &mut Default::default())?,
            routes: Routes::new(&plan),
            limits: Limits::new(config, &plan, seed),
            calls: BTreeMap::new(),
            results: BTreeMap::new(),
            unannounced: BTreeSet::new(),
            is_patient: false,
            options: CallOptions::default(),
        };
        Ok((admin, plan.sockets()))
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    pub fn cluster_mut(&mut self) -> &mut Cluster {
        &mut self.cluster
    }

    pub fn set_patient(&mut self, is_patient: bool) {
        self.is_patient = is_patient;
    }

    pub fn set_options(&mut self, options: CallOptions) {
        self.options = options;
    }

    pub fn submit<T>(&mut self, step: Step<T>, now: Instant, timeout_ms: u32) -> CallId<T> {
        let number = NEXT_CALL.fetch_add(1, Ordering::Relaxed);
        match step.into_state() {
            State::Ended(output) => self.end(number, output),
            State::Asking(job) => {
                log::debug!("admin call {number}: submitted");
                // The clock is cut to whole milliseconds, and a wait must not end early.
                let deadline = now + timeout_ms + timeout_ms.min(1);
                self.calls.insert(
                    number,
                    Call { job, timeout_ms, options: self.options, deadline, driven_at: now },
                );
                self.cluster.wake();
            }
        }
        CallId::new(number)
    }

    pub fn take<T: 'static>(&mut self, id: CallId<T>) -> Option<Result<T, Error>> {
        if self.calls.contains_key(&id.number()) {
            return None;
        }
        self.unannounced.remove(&id.number());
        Some(id.open(self.results.remove(&id.number())))
    }

    pub fn cancel<T>(&mut self, id: CallId<T>) {
        log::debug!("admin call {}: cancelled", id.number());
        self.calls.remove(&id.number());
        self.results.remove(&id.number());
        self.unannounced.remove(&id.number());
    }

    /// Whether a call has ended since this was last asked, and its result is still there.
    pub fn announce(&mut self) -> bool {
        !core::mem::take(&mut self.unannounced).is_empty()
    }

    pub fn has_unannounced(&self) -> bool {
        !self.unannounced.is_empty()
    }

    /// When `drive` is due even if every socket stays quiet.
    pub fn deadline(&self) -> Option<Instant> {
        self.calls.values().map(|call| call.deadline).chain(self.cluster.deadline()).min()
    }

    pub fn drive(&mut self, io: &mut Io<'_>) {
        // A login that waits for a token ends by itself, with the reason if it fails.
        let was_waiting = self.cluster.login_obstacle() == Some(LoginError::Waiting);
        let received_bytes = self.cluster.stats().bytes_received;
        let mut links = Links::new(&mut self.cluster, io, &self.limits);
        links.receive(|links, key, arrival| {
            let mut jobs = self.calls.values_mut().map(|call| &mut call.job);
            let Some(job) = jobs.find(|job| job.awaits(key)) else { return links.ignore(key, arrival) };
            job.receive(links, &mut self.routes, key, arrival)
        });
        let has_progress = was_waiting || self.cluster.stats().bytes_received > received_bytes;
        let is_excused = self.is_patient && has_progress;
        for call in self.calls.values_mut() {
            if is_excused {
                call.deadline = call.deadline + io.now.millis_since(call.driven_at) as u32;
            }
            call.driven_at = io.now;
        }
        let has_expired = self.calls.values().any(|call| io.now >= call.deadline);
        if !self.cluster.is_due(io) && !has_expired {
            return;
        }
        for (number, call) in core::mem::take(&mut self.calls) {
            self.advance(number, call, io);
        }
        self.cluster.end_turn(io);
    }

    /// Sends what a call has to send, and moves it on through each step that has ended.
    fn advance(&mut self, number: usize, mut call: Call, io: &mut Io<'_>) {
        loop {
            let mut links = Links::new(&mut self.cluster, io, &self.limits);
            call.job.send(&mut links, &self.routes, call.timeout_ms, call.options);
            if links.now() >= call.deadline {
                call.job.expire(&links);
            }
            if !call.job.has_ended() {
                self.calls.insert(number, call);
                return;
            }
            match call.job.finish() {
                State::Asking(job) => call.job = job,
                State::Ended(output) => return self.end(number, output),
            }
        }
    }

    fn end(&mut self, number: usize, output: Output) {
        log::debug!("admin call {number}: ended");
        self.results.insert(number, output);
        self.unannounced.insert(number);
    }
}
