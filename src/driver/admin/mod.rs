//! Questions to the cluster, one at a time, each waiting for its answer.

mod metadata;
mod offsets;

pub use self::metadata::{BrokerInfo, Metadata, PartitionInfo, TopicInfo};
use super::{Driver, Timeout, Waker, seed, with_crypto};
use crate::cluster::{Cluster, ConnectionId, Role, Sizes, TopicId, Topics, Update};
use crate::config::Config;
use crate::connection::{Call, Request};
use crate::error::{Error, ErrorKind};
use crate::network::Io;
use crate::plan::Plan;
use crate::pool::Pool;
use crate::status::Event;
use crate::time::{Backoff, Instant};
use crate::wire::Api;
use crate::wire::parser::Fields;
use crate::wire::schema::Part;
use crate::wire::writer::Writer;

const DEFAULT_BUDGET_BYTES: usize = 64 << 20;

/// Inspects a cluster. Each call does its own I/O, and returns by its timeout.
///
/// Unlike the other clients it allocates its answers, as far as its budget (64 MiB by default) goes.
///
/// ```no_run
/// let mut admin = pollka::Admin::new(pollka::Config::new("broker:9092"))?;
/// for topic in admin.metadata(None, 5_000)?.topics {
///     println!("{} has {} partitions", topic.name, topic.partitions.len());
/// }
/// # Ok::<(), pollka::Error>(())
/// ```
pub struct Admin {
    cluster: Cluster,
    driver: Driver,
    answer_bytes: usize,
    backoff: Backoff,
}

/// Who is to be asked.
#[derive(Debug, Clone, Copy)]
enum Target {
    Any,
    Leader(TopicId, i32),
}

/// One request, and what its reply is gathered into.
trait Question {
    const API: Api;

    /// `leader_epoch` is that of the partition asked about, or -1.
    fn write(&self, w: &mut Writer<'_>, leader_epoch: i32);

    /// Forgets a reply that was cut off, or is to be asked for again.
    fn reset(&mut self);

    /// Takes a part of the reply, and returns roughly how many bytes that added to the answer.
    fn read(&mut self, part: Part, fields: &Fields) -> usize;

    /// Judges the whole reply. A retriable code has the question asked again.
    fn finish(&mut self, fields: &Fields) -> Result<(), Error>;
}

/// How far one attempt has come.
#[derive(Debug, Default)]
struct Attempt {
    asked: Option<(ConnectionId, i32)>,
    answer_bytes: usize,
    retry_at: Instant,
    failures: u8,
    refusal: Option<Error>,
}

impl Admin {
    /// Allocates the tables. It does not connect.
    pub fn new(config: Config) -> Result<Self, Error> {
        let config = with_crypto(config).lazy_memory(true);
        let (plan, sizes) = Plan::make(&config, DEFAULT_BUDGET_BYTES, |mut plan| {
            let request_bytes = plan.budget_bytes() / 64;
            let sizes = Sizes::plan(&mut plan, false, request_bytes, 4096);
            plan.add_table("topics", plan.topics, Topics::TOPIC_COST_BYTES);
            plan.add_table("partitions", plan.partitions, Topics::PARTITION_COST_BYTES);
            Ok((plan.left_bytes() >= 4096).then_some((plan, sizes)))
        })?;
        Ok(Self {
            cluster: Cluster::new(&config, &plan, sizes, false, seed())?,
            driver: Driver::new(&config, plan.sockets())?,
            answer_bytes: plan.left_bytes(),
            backoff: config.settings.retry_backoff(),
        })
    }

    /// Adds to the bootstrap list, and returns how many addresses `list` has.
    pub fn add_brokers(&mut self, list: &str) -> Result<usize, Error> {
        self.cluster.add_brokers(list)
    }

    /// Gives the OAUTHBEARER token to log in with from now on. It is good for `lifetime_ms`.
    #[cfg(feature = "sasl")]
    pub fn set_token(&mut self, token: &str, lifetime_ms: u64) -> Result<(), Error> {
        self.cluster.set_token(token, lifetime_ms, super::clock::instant())
    }

    /// Takes the oldest event. The last eight are kept.
    pub fn next_event(&mut self) -> Option<Event> {
        self.cluster.shared.status.next_event()
    }

    /// A handle that ends a call from another thread or a signal handler.
    pub fn waker(&self) -> Waker {
        self.driver.waker()
    }

    /// Asks until there is an answer, a lasting refusal, or no time left.
    fn ask<Q: Question>(
        &mut self,
        target: Target,
        question: &mut Q,
        timeout: &mut Timeout,
    ) -> Result<(), Error> {
        let mut attempt = Attempt::default();
        self.cluster.shared.wake_by(Instant::PAST);
        loop {
            self.driver.sleep(self.cluster.deadline(), timeout)?;
            let io = &mut Io { network: &mut self.driver.sockets, now: timeout.now };
            let outcome = attempt.receive(&mut self.cluster, io, target, question, self.answer_bytes);
            match outcome {
                Some(Err(error)) if is_passing(&error) => {
                    let wait_ms =
                        self.backoff.after_failure(&mut attempt.failures, &mut self.cluster.shared.random);
                    attempt.retry_at = io.now + wait_ms;
                    attempt.refusal = Some(error).filter(|error| error.kind() != ErrorKind::NoAnswer);
                    self.cluster.want_metadata();
                }
                Some(outcome) => return outcome,
                None => {}
            }
            if self.cluster.is_due(io) {
                attempt.send(&mut self.cluster, io, target, question)?;
                self.cluster.end_turn(io);
            }
            self.driver.check(*timeout, || {
                attempt.refusal.clone().unwrap_or_else(|| match target {
                    Target::Any => self.cluster.obstacle(),
                    Target::Leader(topic, partition) => self.cluster.obstacle_to(topic, Some(partition)),
                })
            })?;
        }
    }
}

impl std::fmt::Debug for Admin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Admin").field("stats", &self.cluster.stats()).finish_non_exhaustive()
    }
}

fn is_passing(error: &Error) -> bool {
    match error.kind() {
        ErrorKind::Broker(code) => code.is_retriable(),
        kind => kind == ErrorKind::NoAnswer,
    }
}

impl Attempt {
    fn send<Q: Question>(
        &mut self,
        cluster: &mut Cluster,
        io: &mut Io<'_>,
        target: Target,
        question: &mut Q,
    ) -> Result<(), Error> {
        if self.asked.is_some() {
            return Ok(());
        }
        if io.now < self.retry_at {
            cluster.shared.wake_by(self.retry_at);
            return Ok(());
        }
        let (connection, leader_epoch) = match target {
            Target::Any => (cluster.any_connection(io), -1),
            Target::Leader(topic, partition) => {
                let route = cluster.topics.route(topic, partition);
                if route.leader.is_none() {
                    cluster.want_metadata();
                }
                (
                    route.leader.and_then(|leader| cluster.connection_to(leader, Role::Control, io)),
                    route.epoch,
                )
            }
        };
        let Some(id) = connection else { return Ok(()) };
        let version = cluster.connections[id.0].version(Q::API)?;
        let correlation = cluster.connections[id.0].next_correlation();
        question.reset();
        let call = Call { api: Q::API, version, wait_ms: Some(0) };
        if !cluster.connections[id.0]
            .send(&mut cluster.shared, io.now, call, |w| question.write(w, leader_epoch))
        {
            return Err(ErrorKind::BudgetTooSmall { needed_bytes: DEFAULT_BUDGET_BYTES }.into());
        }
        (self.asked, self.answer_bytes) = (Some((id, correlation)), 0);
        cluster.flush_control(id, io);
        Ok(())
    }

    /// Reads every connection, and returns how the attempt ended if it has.
    fn receive(
        &mut self,
        cluster: &mut Cluster,
        io: &mut Io<'_>,
        target: Target,
        question: &mut impl Question,
        max_bytes: usize,
    ) -> Option<Result<(), Error>> {
        let mut outcome = None;
        for id in cluster.connection_ids() {
            cluster.begin_turn(id, io, &Pool::default());
            while let Some(update) = cluster.receive(id, io) {
                let is_ours = |request: Request| self.asked == Some((id, request.correlation));
                let ended = match (update, target) {
                    (Update::Part(request, part), _) if is_ours(request) => {
                        self.answer_bytes += question.read(part, cluster.fields(id));
                        // Growing lists take up to twice what they hold.
                        let needed_bytes = 8 * max_bytes;
                        (2 * self.answer_bytes > max_bytes)
                            .then(|| Err(ErrorKind::BudgetTooSmall { needed_bytes }.into()))
                    }
                    (Update::Done(request), _) if is_ours(request) => {
                        Some(question.finish(cluster.fields(id)))
                    }
                    (Update::Lost(request), _) if is_ours(request) => Some(Err(ErrorKind::NoAnswer.into())),
                    (Update::TopicFailed(failed, _), Target::Leader(topic, _)) if failed == topic => {
                        Some(Err(cluster.obstacle_to(topic, None)))
                    }
                    (Update::Topic { topic: updated, .. }, Target::Leader(topic, partition))
                        if updated == topic =>
                    {
                        let is_missing = cluster.topics[topic].slot(partition).is_none();
                        is_missing.then(|| Err(cluster.obstacle_to(topic, Some(partition))))
                    }
                    _ => None,
                };
                if let Update::Part(_, Part::Bytes) = update {
                    cluster.connections[id.0].skip_raw();
                }
                if ended.is_some() && outcome.is_none() {
                    (self.asked, outcome) = (None, ended);
                }
            }
        }
        outcome
    }
}
