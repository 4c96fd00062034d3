//! One wait for several clients, and ending a wait from outside.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;

use super::system_error;
use crate::error::Error;

/// What a loop waits for on behalf of a client: one descriptor to become readable, or a timeout.
///
/// Ask for it afresh before each wait, and call the client's `poll(0)` afterwards.
#[derive(Debug, Clone, Copy)]
pub struct Watch<'a> {
    /// The descriptor. It is the same for the client's whole life.
    pub fd: BorrowedFd<'a>,
    /// The longest that the loop may sleep; `None` is for ever, and 0 means that there is work now.
    pub timeout_ms: Option<u32>,
}

impl<'a> Watch<'a> {
    /// Waits for a socket, pipe or terminal of the application's own to become readable.
    pub fn readable(source: &'a impl AsFd) -> Self {
        Self { fd: source.as_fd(), timeout_ms: None }
    }
}

/// Sleeps until one of `watches` is ready, a signal arrives, or `timeout_ms` passes.
///
/// Returns which of them are ready. `None` in `watches` is ignored, so a loop can leave an input out
/// while it has no room for it.
///
/// ```no_run
/// # use pollka::{Config, Consumer, Producer};
/// let mut producer = Producer::new(Config::new("broker:9092"))?;
/// let mut consumer = Consumer::new(Config::new("broker:9092"))?;
/// loop {
///     pollka::wait([Some(producer.watch()), Some(consumer.watch())], 60_000)?;
///     producer.poll(0, |report| println!("{}", report.outcome))?;
///     if let Some(batch) = consumer.poll(0)? { /* ... */ }
/// }
/// # Ok::<(), pollka::Error>(())
/// ```
pub fn wait<const N: usize>(watches: [Option<Watch<'_>>; N], timeout_ms: u32) -> Result<[bool; N], Error> {
    let present = || watches.iter().flatten();
    let wait_ms = present().filter_map(|watch| watch.timeout_ms).fold(timeout_ms, u32::min);
    let timeout = Timespec { tv_sec: (wait_ms / 1000).into(), tv_nsec: (wait_ms % 1000 * 1_000_000) as _ };
    let mut fds: heapless::Vec<PollFd<'_>, N> =
        present().map(|watch| PollFd::new(&watch.fd, PollFlags::IN)).collect();
    let has_timed_out = match rustix::event::poll(&mut fds, Some(&timeout)) {
        Ok(ready) => ready == 0 || wait_ms == 0,
        Err(Errno::INTR) => false,
        Err(error) => return Err(system_error(error.into())),
    };
    let mut readable = fds.iter().map(|fd| !fd.revents().is_empty());
    let is_due = |watch: Watch<'_>| has_timed_out && watch.timeout_ms == Some(wait_ms);
    Ok(watches.map(|watch| watch.is_some_and(|watch| readable.next() == Some(true) || is_due(watch))))
}

/// Ends a client's wait from another thread or a signal handler.
#[derive(Debug, Clone)]
pub struct Waker(pub(super) Arc<Wake>);

#[derive(Debug)]
pub(super) struct Wake {
    pub is_raised: AtomicBool,
    pub waker: mio::Waker,
}

impl Waker {
    /// Makes the client's current or next waiting call return, and its descriptor readable.
    ///
    /// `poll` returns with nothing, and calls that wait for a result fail with
    /// [`Interrupted`](crate::ErrorKind::Interrupted). This is async-signal-safe.
    pub fn wake(&self) {
        self.0.is_raised.store(true, Ordering::Release);
        _ = self.0.waker.wake();
    }
}

/// Gives the client a turn without making its `poll` return.
impl std::task::Wake for Wake {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        _ = self.waker.wake();
    }
}
