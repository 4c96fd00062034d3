//! The admin client that owns its sockets.

mod cluster;
#[cfg(feature = "groups")]
mod groups;
#[cfg(feature = "admin")]
mod security;
#[cfg(feature = "groups")]
mod topics;

use super::{Driver, Timeout, Waker, Watch, clock, seed, with_login};
use crate::admin::{self, CallId, CallOptions, Results, Step};
use crate::config::Config;
use crate::error::{Error, ErrorKind};
use crate::network::Io;
use crate::status::{Event, Stats};
use crate::time::Instant;

/// Inspects a cluster, and changes its topics, groups, configs, ACLs and users.
///
/// A `submit_` method returns at once. Its call goes on inside [`poll`](Self::poll), and ends by its timeout.
/// The other methods submit a call of one item, and wait for it.
///
/// Unlike the other clients it allocates its answers, each call as far as the budget (64 MiB by default) goes.
///
/// ```no_run
/// let mut admin = pollka::Admin::new(pollka::Config::new("broker:9092"))?;
/// for topic in admin.metadata(None, 5_000)?.topics {
///     println!("{} has {} partitions", topic.name, topic.partitions.len());
/// }
///
/// let call = admin.submit_watermarks(&[("jobs", 0), ("jobs", 1)], 5_000);
/// let results = loop {
///     admin.poll(1_000)?;
///     if let Some(results) = admin.take(call) {
///         break results?;
///     }
/// };
/// # Ok::<(), pollka::Error>(())
/// ```
pub struct Admin {
    core: admin::Admin,
    driver: Driver,
    #[cfg(all(feature = "admin", feature = "sasl"))]
    crypto: Option<std::sync::Arc<dyn crate::config::Crypto>>,
}

impl Admin {
    /// Allocates the tables. It does not connect.
    pub fn new(config: Config) -> Result<Self, Error> {
        let config = with_login(config)?.lazy_memory(true);
        let (core, sockets) = admin::Admin::new(&config, seed())?;
        Ok(Self {
            core,
            driver: Driver::new(&config, sockets)?,
            #[cfg(all(feature = "admin", feature = "sasl"))]
            crypto: config.crypto.clone(),
        })
    }

    /// Moves every call on, until one ends, a waker or a signal comes, or `timeout_ms` passes.
    pub fn poll(&mut self, timeout_ms: u32) -> Result<(), Error> {
        let mut timeout = Timeout::after(timeout_ms);
        loop {
            self.turn(self.poll_deadline(), &mut timeout)?;
            let is_over = self.driver.is_over(timeout, self.core.cluster_mut());
            if self.core.announce() || is_over {
                return Ok(());
            }
        }
    }

    /// Takes a call's result, or returns `None` while the call goes on. It does no I/O.
    ///
    /// A call of many items fails as a whole if an argument is invalid, and then none was sent.
    pub fn take<T: 'static>(&mut self, call: CallId<T>) -> Option<Result<T, Error>> {
        self.core.take(call)
    }

    /// Moves every call on until this one ends, and takes its result. A waker cancels it.
    pub fn wait<T: 'static>(&mut self, call: CallId<T>) -> Result<T, Error> {
        // The call has a deadline of its own.
        let mut timeout = Timeout::after(u32::MAX);
        if let Some(result) = self.core.take(call) {
            return result;
        }
        let error = loop {
            if let Err(error) = self.turn(self.core.deadline(), &mut timeout) {
                break error;
            }
            if let Some(result) = self.core.take(call) {
                return result;
            }
            if self.driver.take_wake() {
                break ErrorKind::Interrupted.into();
            }
        };
        self.core.cancel(call);
        Err(error)
    }

    /// Gives up on a call, or drops its result. What has been sent may still be carried out.
    pub fn cancel<T>(&mut self, call: CallId<T>) {
        self.core.cancel(call);
    }

    /// What another loop should wait for before it calls `poll(0)`.
    pub fn watch(&self) -> Watch<'_> {
        self.driver.watch(self.poll_deadline())
    }

    /// Has timeouts leave out each wait that ends with bytes from a broker. A call then takes as long as a
    /// slow link needs, and still gives up on silence or on refusals.
    pub fn set_patient(&mut self, is_patient: bool) {
        self.core.set_patient(is_patient);
    }

    /// Sets the options of the calls that are made from now on.
    pub fn set_options(&mut self, options: CallOptions) {
        self.core.set_options(options);
    }

    /// Counters since it was made.
    pub fn stats(&self) -> Stats {
        self.core.cluster().stats()
    }

    /// Adds to the bootstrap list, and returns how many addresses `list` has.
    pub fn add_brokers(&mut self, list: &str) -> Result<usize, Error> {
        self.core.cluster_mut().add_brokers(list)
    }

    /// Logs in with the SASL settings of `config` from now on. They must be for the same mechanism.
    ///
    /// A connection keeps its session until that ends, and one that was refused tries again at once.
    #[cfg(feature = "sasl")]
    pub fn replace_credentials(&mut self, config: &Config) -> Result<(), Error> {
        self.core.cluster_mut().replace_credentials(&with_login(config.clone())?)
    }

    /// Gives the OAUTHBEARER token to log in with from now on. It is good for `lifetime_ms`.
    #[cfg(feature = "sasl")]
    pub fn set_oauth_token(&mut self, token: &str, lifetime_ms: u64) -> Result<(), Error> {
        self.core.cluster_mut().set_oauth_token(token, lifetime_ms, clock::instant())
    }

    /// Replaces `sasl.oauthbearer.extensions`, for the logins to come.
    #[cfg(feature = "sasl")]
    pub fn set_oauth_extensions(&mut self, list: &str) -> Result<(), Error> {
        self.core.cluster_mut().set_oauth_extensions(list)
    }

    /// Takes the oldest event. The last eight are kept.
    pub fn next_event(&mut self) -> Option<Event> {
        self.core.cluster_mut().status().next_event()
    }

    /// A handle that ends a wait from another thread or a signal handler.
    pub fn waker(&self) -> Waker {
        self.driver.waker()
    }

    fn submit<T>(&mut self, step: Step<T>, timeout_ms: u32) -> CallId<T> {
        self.core.submit(step, clock::instant(), timeout_ms)
    }

    fn run<T: 'static>(&mut self, step: Step<T>, timeout_ms: u32) -> Result<T, Error> {
        let call = self.submit(step, timeout_ms);
        self.wait(call)
    }

    /// Runs a call that has one item.
    fn run_one<T: 'static>(&mut self, step: Step<Results<T>>, timeout_ms: u32) -> Result<T, Error> {
        self.run(step, timeout_ms)?.remove(0)
    }

    fn poll_deadline(&self) -> Option<Instant> {
        if self.core.has_unannounced() { Some(Instant::PAST) } else { self.core.deadline() }
    }

    fn turn(&mut self, deadline: Option<Instant>, timeout: &mut Timeout) -> Result<(), Error> {
        self.driver.sleep(deadline, timeout)?;
        self.core.drive(&mut Io { network: &mut self.driver.sockets, now: timeout.now });
        Ok(())
    }
}

impl std::fmt::Debug for Admin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Admin").field("stats", &self.stats()).finish_non_exhaustive()
    }
}
