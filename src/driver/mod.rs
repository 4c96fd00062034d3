//! The clients that own their sockets: the core, driven by mio and the system's clocks.

mod admin;
mod clock;
mod consumer;
mod delegate;
#[cfg(feature = "groups")]
mod group;
#[cfg(any(feature = "oidc", feature = "aws-msk-iam"))]
mod http;
#[cfg(feature = "sasl")]
mod login;
mod producer;
mod resolver;
mod sockets;
#[cfg(feature = "spool")]
mod spooling;
mod stream;
#[cfg(feature = "tls")]
mod tls;
#[cfg(feature = "transactions")]
mod transaction;
mod wait;
#[cfg(feature = "groups")]
mod work_queue;

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use mio::{Events, Poll, Token};

pub use self::admin::Admin;
pub use self::consumer::Consumer;
#[cfg(feature = "sasl")]
use self::login::with_login;
pub use self::producer::Producer;
use self::sockets::Sockets;
use self::wait::Wake;
pub use self::wait::{Waker, Watch, wait};
#[cfg(feature = "groups")]
pub use self::work_queue::{Job, Rejection, WorkQueue};
use crate::cluster::Cluster;
use crate::config::Config;
use crate::error::{Error, ErrorKind};
use crate::time::Instant;

const WAKER: Token = Token(usize::MAX);

/// One client's sockets, behind one descriptor.
struct Driver {
    poll: Poll,
    events: Events,
    sockets: Sockets,
    wake: Arc<Wake>,
}

/// The end of a call's wait.
#[derive(Debug, Clone, Copy)]
struct Timeout {
    /// The clock as it was last read.
    now: Instant,
    until: Instant,
    is_signalled: bool,
}

impl Timeout {
    fn after(timeout_ms: u32) -> Self {
        let now = clock::instant();
        // The clock is cut to whole milliseconds, and a wait must not end early.
        Self { now, until: now + timeout_ms + timeout_ms.min(1), is_signalled: false }
    }

    fn has_passed(self) -> bool {
        self.now >= self.until
    }
}

impl Driver {
    fn new(config: &Config, sockets: usize) -> Result<Self, Error> {
        let poll = Poll::new().map_err(system_error)?;
        let waker = mio::Waker::new(poll.registry(), WAKER).map_err(system_error)?;
        let wake = Arc::new(Wake { is_raised: AtomicBool::new(false), waker });
        let registry = poll.registry().try_clone().map_err(system_error)?;
        Ok(Self {
            // One call takes every event, so that an edge-triggered outer loop misses none.
            events: Events::with_capacity(sockets + 1),
            sockets: Sockets::new(config, sockets, registry, wake.clone().into())?,
            wake,
            poll,
        })
    }

    /// Sleeps until a socket is ready, the client's `deadline` or the call's `timeout`.
    fn sleep(&mut self, deadline: Option<Instant>, timeout: &mut Timeout) -> Result<(), Error> {
        let until = deadline.map_or(timeout.until, |deadline| deadline.min(timeout.until));
        let wait_ms = if self.is_woken() { 0 } else { until.millis_since(timeout.now) };
        match self.poll.poll(&mut self.events, Some(Duration::from_millis(wait_ms))) {
            Ok(()) => self.events.iter().for_each(|event| self.sockets.note(event)),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {
                timeout.is_signalled = true;
                // A process that was stopped must see what arrived meanwhile before it looks at its timers.
                timeout.now = clock::instant();
                return self.sleep(Some(Instant::PAST), timeout);
            }
            Err(error) => return Err(system_error(error)),
        }
        if wait_ms > 0 || timeout.until > timeout.now {
            timeout.now = clock::instant();
        }
        Ok(())
    }

    /// Whether a waker has asked for the current call to end.
    #[inline]
    fn is_woken(&self) -> bool {
        self.wake.is_raised.load(Ordering::Relaxed)
    }

    fn take_wake(&self) -> bool {
        self.is_woken() && self.wake.is_raised.swap(false, Ordering::Acquire)
    }

    /// Whether a `poll` with nothing to deliver should return.
    fn is_over(&self, timeout: Timeout, cluster: &mut Cluster) -> bool {
        let needs_attention = std::mem::take(&mut cluster.status().needs_attention);
        self.take_wake() || needs_attention || timeout.is_signalled || timeout.has_passed()
    }

    /// Ends a call that waits for a result, if it was woken or has run out of time.
    fn check(&self, timeout: Timeout, obstacle: impl FnOnce() -> Error) -> Result<(), Error> {
        match (self.take_wake(), timeout.has_passed()) {
            (true, _) => Err(ErrorKind::Interrupted.into()),
            (false, true) => Err(obstacle().after_timeout()),
            (false, false) => Ok(()),
        }
    }

    fn watch(&self, deadline: Option<Instant>) -> Watch<'_> {
        let timeout_ms =
            |deadline: Instant| deadline.millis_since(clock::instant()).try_into().unwrap_or(u32::MAX);
        Watch { fd: self.poll.registry().as_fd(), timeout_ms: deadline.map(timeout_ms) }
    }

    fn waker(&self) -> Waker {
        Waker(self.wake.clone())
    }
}

impl std::fmt::Debug for Driver {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.poll.fmt(f)
    }
}

#[cfg(not(feature = "sasl"))]
fn with_login(config: Config) -> Result<Config, Error> {
    Ok(config)
}

fn seed() -> u64 {
    RandomState::new().hash_one(())
}

fn system_error(error: io::Error) -> Error {
    Error::from(ErrorKind::System).with_detail(error)
}
