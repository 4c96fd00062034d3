//! Questions to the cluster, one at a time, each waiting for its answer.

mod attempt;
#[cfg(feature = "groups")]
mod groups;
mod metadata;
mod offsets;
#[cfg(feature = "groups")]
mod spread;
#[cfg(feature = "groups")]
mod topics;

use self::attempt::{Attempt, Target};
#[cfg(feature = "groups")]
pub use self::groups::{GroupInfo, GroupListing, GroupOffset, MemberInfo};
pub use self::metadata::{BrokerInfo, Metadata, PartitionInfo, TopicInfo};
#[cfg(feature = "groups")]
pub use self::topics::NewTopic;
use super::{Driver, Timeout, Waker, seed, with_crypto};
use crate::cluster::{Cluster, Sizes, Topics};
use crate::config::Config;
use crate::error::{Error, ErrorKind};
use crate::network::{Address, Io};
use crate::plan::Plan;
use crate::status::{Event, Stats};
use crate::time::{Backoff, Instant};
use crate::wire::Api;
use crate::wire::parser::Fields;
use crate::wire::schema::Part;
use crate::wire::writer::Writer;

const DEFAULT_BUDGET_BYTES: usize = 64 << 20;

/// Inspects a cluster, and changes its topics and groups. Each call does its own I/O, and returns by its timeout.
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
    is_patient: bool,
    /// The group whose coordinator was looked for last.
    #[cfg(feature = "groups")]
    last_group: std::string::String,
}

/// One request, and what its reply is gathered into.
trait Question {
    fn api(&self) -> Api;

    /// Fails if the newest version that the broker speaks cannot express the question.
    fn check_version(&self, _: u8) -> Result<(), Error> {
        Ok(())
    }

    /// `leader_epoch` is that of the partition asked about, or -1.
    fn write(&self, w: &mut Writer<'_>, leader_epoch: i32);

    /// Forgets a reply that was cut off, or is to be asked for again.
    fn reset(&mut self);

    /// Takes a part of the reply, and returns roughly how many bytes that added to the answer.
    fn read(&mut self, part: Part, fields: &Fields) -> usize;

    /// The same for a piece of raw bytes.
    #[cfg(feature = "groups")]
    fn read_bytes(&mut self, _: &[u8]) -> usize {
        0
    }

    /// Notes who is being asked.
    fn address_to(&mut self, _: Option<&Address>) {}

    /// Judges the whole reply. A retriable code has the question asked again.
    fn finish(&mut self, fields: &Fields) -> Result<(), Error>;
}

impl Admin {
    /// Allocates the tables. It does not connect.
    pub fn new(config: Config) -> Result<Self, Error> {
        let config = with_crypto(config).lazy_memory(true);
        let (plan, sizes) = Plan::make(&config, DEFAULT_BUDGET_BYTES, |mut plan| {
            plan.brokers += 1;
            let request_bytes = plan.budget_bytes() / 64;
            let sizes = Sizes::plan(&mut plan, false, request_bytes, 4096);
            plan.add_table("topics", plan.topics, Topics::TOPIC_COST_BYTES);
            plan.add_table("partitions", plan.partitions, Topics::PARTITION_COST_BYTES);
            Ok((plan.left_bytes() >= 4096).then_some((plan, sizes)))
        })?;
        #[cfg_attr(not(feature = "groups"), expect(unused_mut))]
        let mut cluster = Cluster::new(&config, &plan, sizes, false, seed())?;
        #[cfg(feature = "groups")]
        cluster.reserve_coordinator();
        Ok(Self {
            cluster,
            driver: Driver::new(&config, plan.sockets())?,
            answer_bytes: plan.left_bytes(),
            backoff: config.settings.retry_backoff(),
            is_patient: false,
            #[cfg(feature = "groups")]
            last_group: Default::default(),
        })
    }

    /// Has timeouts leave out each wait that ends with bytes from a broker. A call then takes as long as a
    /// slow link needs, and still gives up on silence or on refusals.
    pub fn set_patient(&mut self, is_patient: bool) {
        self.is_patient = is_patient;
    }

    /// Counters since it was made.
    pub fn stats(&self) -> Stats {
        self.cluster.stats()
    }

    /// Adds to the bootstrap list, and returns how many addresses `list` has.
    pub fn add_brokers(&mut self, list: &str) -> Result<usize, Error> {
        self.cluster.add_brokers(list)
    }

    /// Gives the OAUTHBEARER token to log in with from now on. It is good for `lifetime_ms`.
    #[cfg(feature = "sasl")]
    pub fn set_oauth_token(&mut self, token: &str, lifetime_ms: u64) -> Result<(), Error> {
        self.cluster.set_oauth_token(token, lifetime_ms, super::clock::instant())
    }

    /// Replaces `sasl.oauthbearer.extensions`, for the logins to come.
    #[cfg(feature = "sasl")]
    pub fn set_oauth_extensions(&mut self, list: &str) -> Result<(), Error> {
        self.cluster.set_oauth_extensions(list)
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
    fn ask(
        &mut self,
        target: Target<'_>,
        question: &mut dyn Question,
        timeout: &mut Timeout,
    ) -> Result<(), Error> {
        let mut attempt = Attempt::default();
        self.cluster.shared.wake_by(Instant::PAST);
        loop {
            let slept_at = timeout.now;
            let received_bytes = self.stats().bytes_received;
            self.driver.sleep(self.cluster.deadline(), timeout)?;
            let io = &mut Io { network: &mut self.driver.sockets, now: timeout.now };
            let outcome = attempt.receive(&mut self.cluster, io, target, question, self.answer_bytes);
            if self.is_patient && self.cluster.stats().bytes_received > received_bytes {
                timeout.until = timeout.until + timeout.now.millis_since(slept_at) as u32;
            }
            match outcome {
                Some(Err(error)) if is_retriable(&error) => {
                    let wait_ms =
                        self.backoff.after_failure(&mut attempt.failures, &mut self.cluster.shared.random);
                    attempt.retry_at = io.now + wait_ms;
                    attempt.refusal = Some(error).filter(|error| error.kind() != ErrorKind::NoAnswer);
                    self.cluster.want_metadata();
                    #[cfg(feature = "groups")]
                    self.cluster.forget_coordinator();
                }
                Some(outcome) => return outcome,
                None => {}
            }
            if self.cluster.is_due(io) {
                attempt.send(&mut self.cluster, io, target, question)?;
                self.cluster.end_turn(io);
            }
            self.driver.check(*timeout, || {
                attempt.refusal.clone().unwrap_or_else(|| target.obstacle(&self.cluster))
            })?;
        }
    }
}

impl std::fmt::Debug for Admin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Admin").field("stats", &self.cluster.stats()).finish_non_exhaustive()
    }
}

fn is_retriable(error: &Error) -> bool {
    match error.kind() {
        ErrorKind::Broker(code) => code.is_retriable(),
        kind => kind == ErrorKind::NoAnswer,
    }
}
