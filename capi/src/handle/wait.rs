//! The lock, and waiting. One thread at a time watches the sockets, with the lock released, and then
//! drives the clients. With an I/O thread it is always that one.

use std::ffi::c_int;
use std::io;
use std::mem::{MaybeUninit, take};
use std::ops::{Deref, DerefMut};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::MutexGuard;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use rustix::event::{EventfdFlags, epoll, eventfd};

use super::{Handle, State};
use crate::ffi::guard;
use crate::logging::DebugLines;
use crate::time::Timeout;

const POISONED: &str = "an earlier call on this handle has panicked";
/// With no I/O thread, a program that is working through a full queue does I/O this often.
const BUSY_TURN: Duration = Duration::from_millis(1);

/// A limit as `poll(2)` takes it.
fn to_millis(limit: Option<Duration>) -> c_int {
    limit.map_or(-1, |limit| limit.as_micros().div_ceil(1000).try_into().unwrap_or(c_int::MAX))
}

/// One descriptor over those of every client, and a bell to end the wait.
pub struct Poller {
    epoll: OwnedFd,
    bell: OwnedFd,
}

impl Poller {
    pub fn new() -> io::Result<Self> {
        let bell = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        let poller = Self { epoll: epoll::create(epoll::CreateFlags::CLOEXEC)?, bell };
        poller.add(&poller.bell)?;
        Ok(poller)
    }

    fn add(&self, source: impl AsFd) -> io::Result<()> {
        Ok(epoll::add(&self.epoll, source, epoll::EventData::new_u64(0), epoll::EventFlags::IN)?)
    }

    pub fn ring(&self) {
        _ = rustix::io::write(&self.bell, &1_u64.to_ne_bytes());
    }

    /// False if only the time has ended it.
    fn sleep(&self, limit: Option<Duration>) -> bool {
        let mut event = MaybeUninit::uninit();
        // A signal only makes the turn come early. rustix's own call would draw a complaint from valgrind.
        // SAFETY: there is room for the one event.
        unsafe { libc::epoll_wait(self.epoll.as_raw_fd(), event.as_mut_ptr(), 1, to_millis(limit)) > 0 }
    }
}

pub struct Watcher {
    is_watching: bool,
    is_rung: bool,
    /// Threads that wait for the watcher's news.
    waiters: usize,
    turned_at: Instant,
    pub wakeups: u64,
    pub is_stopping: bool,
}

impl Watcher {
    pub fn new() -> Self {
        Self {
            is_watching: false,
            is_rung: false,
            waiters: 0,
            turned_at: Instant::now(),
            wakeups: 0,
            is_stopping: false,
        }
    }
}

/// The state, locked. Releasing it wakes whoever must hear of what changed.
pub struct Locked<'a>(Option<MutexGuard<'a, Option<State>>>);

impl Handle {
    #[inline]
    pub fn lock(&self) -> Locked<'_> {
        Locked(Some(self.state.lock().expect(POISONED)))
    }

    /// For a call after which the clients need a turn.
    pub fn lock_to_change(&self) -> Locked<'_> {
        let mut state = self.lock();
        (state.cx.needs_turn, state.cx.has_news) = (true, true);
        state
    }

    /// For a call on a queue, which may outlive its handle.
    pub fn lock_unless_destroyed(&self) -> Option<Locked<'_>> {
        Some(self.lock()).filter(|state| state.0.as_ref().is_some_and(|state| state.is_some()))
    }

    pub fn watch_also(&self, client: impl AsFd) -> io::Result<()> {
        self.poller.add(client)
    }

    pub(super) fn run_io(&self) {
        let mut state = self.lock();
        while !state.watcher.is_stopping {
            // As in librdkafka, a program gets its log lines whether or not it polls.
            if let Some(line) = state.next_log_line() {
                drop(state);
                self.dispatch(line);
                state = self.lock();
                continue;
            }
            state = state.watch(None);
        }
    }
}

impl Locked<'_> {
    /// Sleeps until something may have changed. `None`, with the lock released, if the time is up.
    #[inline]
    pub fn wait(mut self, timeout: &mut Timeout) -> Option<Self> {
        let (handle, left) = (self.cx.handle, timeout.left());
        let may_watch = !handle.has_io_thread && !self.watcher.is_watching;
        if left == Some(Duration::ZERO) {
            // With no I/O thread, even a call that does not wait must have had one turn.
            let is_first =
                matches!(std::mem::replace(timeout, Timeout::At(self.watcher.turned_at)), Timeout::After(_));
            return (may_watch && is_first).then(|| {
                self.turn();
                self
            });
        }
        if may_watch {
            return Some(self.watch(left));
        }
        self.announce();
        self.watcher.waiters += 1;
        let state = self.0.take()?;
        self.0 = Some(match left {
            Some(left) => handle.changed.wait_timeout(state, left).expect(POISONED).0,
            None => handle.changed.wait(state).expect(POISONED),
        });
        self.watcher.waiters -= 1;
        Some(self)
    }

    fn watch(mut self, limit: Option<Duration>) -> Self {
        let (handle, limit) = (self.cx.handle, self.idle_time().into_iter().chain(limit).min());
        (self.cx.needs_turn, self.watcher.is_watching) = (false, true);
        self.announce_to_waiters();
        drop(self);
        let is_woken = handle.poller.sleep(limit);
        let mut state = handle.lock();
        state.watcher.is_watching = false;
        state.watcher.wakeups += u64::from(is_woken);
        state.turn();
        state
    }

    /// With no I/O thread, keeps heartbeats going in a program that always finds a message waiting.
    #[inline]
    pub fn keep_moving(&mut self) {
        if !self.cx.handle.has_io_thread
            && !self.watcher.is_watching
            && self.watcher.turned_at.elapsed() > BUSY_TURN
        {
            self.turn();
        }
    }

    #[inline]
    fn announce(&mut self) {
        // Without an I/O thread, the watcher is itself waiting for news.
        let concerns_watcher = self.cx.needs_turn || (self.cx.has_news && !self.cx.handle.has_io_thread);
        if concerns_watcher && self.watcher.is_watching && !std::mem::replace(&mut self.watcher.is_rung, true)
        {
            self.cx.handle.poller.ring();
        }
        self.announce_to_waiters();
    }

    #[inline]
    fn announce_to_waiters(&mut self) {
        if take(&mut self.cx.has_news) {
            self.cx.handle.is_quiet.store(false, Ordering::Relaxed);
            if self.watcher.waiters > 0 {
                self.cx.handle.changed.notify_all();
            }
        }
    }
}

impl State {
    pub fn is_stopping(&self) -> bool {
        self.watcher.is_stopping
    }

    /// Does the I/O that is possible now, and acts on what came of it.
    fn turn(&mut self) {
        if take(&mut self.watcher.is_rung) {
            _ = rustix::io::read(&self.cx.handle.poller.bell, &mut [0; 8]);
        }
        let now = Instant::now();
        self.watcher.turned_at = now;
        let lines = self.cx.handle.is_debugging.then(DebugLines::collect);
        self.producer.drive(&mut self.cx);
        if let Some(consumer) = &mut self.consumer {
            let own_waiters = usize::from(self.cx.handle.has_background_thread.load(Ordering::Relaxed));
            consumer.drive(&mut self.cx, now, self.watcher.waiters > own_waiters);
        }
        lines.into_iter().for_each(|lines| lines.log(&mut self.cx));
        self.pass_on_events(now);
        self.close_idle(now);
        self.note_broker_ids();
        self.ask_for_token(now);
        self.post_statistics(now);
        self.refill();
        self.cx.has_news = true;
    }

    /// How long no turn is needed unless a socket becomes ready; `None` is for ever.
    fn idle_time(&mut self) -> Option<Duration> {
        let consumer = self.consumer.as_ref();
        let clients_ms =
            [self.producer.idle_ms(), consumer.and_then(|consumer| consumer.client.watch_io().timeout_ms)];
        let timers = [
            consumer.and_then(|consumer| consumer.deadline()),
            self.statistics.due_at,
            self.cx.links.idle_at,
            self.token_deadline(),
        ];
        let timers = timers.into_iter().flatten().map(|at| at.saturating_duration_since(Instant::now()));
        clients_ms.into_iter().flatten().map(|ms| Duration::from_millis(ms.into())).chain(timers).min()
    }
}

impl Drop for Locked<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.0.as_ref().is_some_and(|state| state.is_some()) {
            self.announce();
        }
    }
}

impl Deref for Locked<'_> {
    type Target = State;

    #[inline]
    fn deref(&self) -> &State {
        self.0.as_ref().and_then(|state| state.as_ref()).expect("the handle has been destroyed")
    }
}

impl DerefMut for Locked<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut State {
        self.0.as_mut().and_then(|state| state.as_mut()).expect("the handle has been destroyed")
    }
}

#[unsafe(no_mangle)]
extern "C" fn pollka_fd(handle: &Handle) -> c_int {
    if handle.has_io_thread { -1 } else { handle.poller.epoll.as_raw_fd() }
}

#[unsafe(no_mangle)]
extern "C" fn pollka_timeout_ms(handle: &Handle) -> c_int {
    guard(|| {
        let mut state = handle.lock();
        state.refill();
        let idle = if state.cx.queues.have_events() { Some(Duration::ZERO) } else { state.idle_time() };
        to_millis(idle)
    })
}
