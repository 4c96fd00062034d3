//! Making a handle and destroying it.

use std::ffi::{CStr, c_int};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{io, iter, ptr, thread};

use super::links::Links;
use super::stats::Statistics;
use super::wait::{Poller, Watcher};
use super::{Access, Context, Handle, State};
use crate::code::Code;
use crate::conf::Conf;
use crate::consumer::Consuming;
use crate::ffi::{Buffer, c_string, guard};
use crate::message::Store;
use crate::producer::Producing;
use crate::queue::{BACKGROUND, Queues};
use crate::time::Timeout;

const IO_THREAD: &CStr = c"pollka-io";
const DESTROY_WITHOUT_CLOSE: c_int = 0x8;

static MADE: AtomicI32 = AtomicI32::new(0);
static ALIVE: AtomicI32 = AtomicI32::new(0);
static THREADS: AtomicI32 = AtomicI32::new(0);

/// A thread that `start` makes inherits a mask that blocks every signal.
pub fn without_signals<T>(start: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: the first two calls fill the sets before they are read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let started = start();
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut());
        started
    }
}

/// Starts a thread that the handle joins when it is destroyed. The program's signals never go to it.
pub fn spawn(
    handle: &'static Handle,
    name: &'static CStr,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<()> {
    // The header numbers the main thread 0, and the background thread 1.
    let kind = c_int::from(name != IO_THREAD);
    let run = move || {
        handle.chains().thread_start.show(handle, kind, name);
        guard(work);
        handle.chains().thread_exit.show(handle, kind, name);
        // After a panic, those who wait must learn that the lock is poisoned.
        handle.changed.notify_all();
        THREADS.fetch_sub(1, Ordering::Relaxed);
    };
    let spawned = without_signals(|| thread::Builder::new().name(name.to_string_lossy().into()).spawn(run))?;
    THREADS.fetch_add(1, Ordering::Relaxed);
    let mut threads = handle.threads.lock().unwrap_or_else(PoisonError::into_inner);
    threads.extract_if(.., |thread| thread.is_finished()).for_each(|thread| _ = thread.join());
    threads.push(spawned);
    Ok(())
}

impl Handle {
    fn new(is_consumer: bool, conf: Conf) -> io::Result<Self> {
        let role = if is_consumer { "consumer" } else { "producer" };
        let number = MADE.fetch_add(1, Ordering::Relaxed) + 1;
        let is_debugging = !conf.read::<String>("debug").is_empty();
        if is_debugging {
            crate::logging::hear_debug_lines();
        }
        Ok(Self {
            is_debugging,
            interceptors: Default::default(),
            mock: Default::default(),
            wire: Default::default(),
            name: c_string(format_args!("{}#{role}-{number}", conf.read::<String>("client.id"))),
            is_consumer,
            has_group: is_consumer && !conf.read::<String>("group.id").is_empty(),
            has_io_thread: conf.read("pollka.io.thread"),
            queues_logs: conf.read("log.queue"),
            log_level: AtomicI32::new(if is_debugging { libc::LOG_DEBUG } else { conf.read("log_level") }),
            reporting: Default::default(),
            is_quiet: false.into(),
            state: Mutex::new(None),
            changed: Condvar::new(),
            poller: Poller::new()?,
            threads: Mutex::default(),
            has_background_thread: false.into(),
            conf,
        })
    }

    fn start(&'static self) -> Result<(), Box<dyn std::error::Error>> {
        let (config, warning) = self.conf.common()?;
        self.intercept_new();
        let config = self.with_hooks(self.with_mock_cluster(config)?);
        let mut cx = Context {
            handle: self,
            queues: Queues::new(),
            topics: Default::default(),
            store: Store::new(),
            access: Access { config, brokers: Vec::new(), token: None, ask_at: Some(Instant::now()) },
            logger: self.conf.callbacks.log,
            needs_turn: false,
            has_news: false,
            fatal: None,
            links: Links::default(),
        };
        cx.log(
            libc::LOG_DEBUG,
            c"INIT",
            concat!("pollka ", env!("CARGO_PKG_VERSION"), " has made this handle"),
        );
        warning.iter().for_each(|warning| cx.log(libc::LOG_WARNING, c"CONFWARN", warning));
        let mut state = State {
            consumer: self.is_consumer.then(|| Consuming::new(&cx).map(Box::new)).transpose()?,
            producer: Producing::new(&cx)?,
            admins: Default::default(),
            statistics: Statistics::new(&self.conf),
            watcher: Watcher::new(),
            cx,
        };
        // As in librdkafka, a program hears of a dead broker or a wrong password before it has anything to send.
        state.clients().0.for_each(|client| client.connect());
        // The program's first poll must find the request for a token.
        state.ask_for_token(Instant::now());
        *self.state.lock().unwrap_or_else(PoisonError::into_inner) = Some(state);
        if self.has_io_thread {
            spawn(self, IO_THREAD, || self.run_io())?;
        }
        Ok(())
    }

    /// It works after a panic too, so it takes the lock whatever its state.
    fn stop(&self) {
        let lock = || self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(state) = &mut *lock() {
            state.watcher.is_stopping = true;
            state.admins.interrupt();
            state.cx.queues.forward(BACKGROUND, None);
            state.cx.queues.get(BACKGROUND).into_iter().for_each(|queue| queue.is_yielded = true);
        }
        self.changed.notify_all();
        self.poller.ring();
        // A background callback that is still running may start another.
        let next_thread = || self.threads.lock().unwrap_or_else(PoisonError::into_inner).pop();
        iter::from_fn(next_thread).for_each(|thread| _ = thread.join());
        let next_line = || lock().as_mut()?.next_log_line();
        while let Some(line) = next_line() {
            self.dispatch(line);
        }
    }
}

/// Ends the handle's threads, which borrow it, and its clients. The rest lasts as long as its queues do.
///
/// # Safety
/// `handle` is from `Arc::into_raw`, and the caller gives up that count.
unsafe fn free(handle: *const Handle) {
    // SAFETY: as the caller promises.
    let handle = unsafe { Arc::from_raw(handle) };
    guard(|| handle.stop());
    guard(|| handle.intercept_destroy());
    guard(|| drop(handle.state.lock().unwrap_or_else(PoisonError::into_inner).take()));
    guard(|| handle.mock.get().into_iter().for_each(|cluster| cluster.stop()));
    guard(|| drop(handle));
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_new(
    kind: c_int,
    conf: Option<Box<Conf>>,
    reason: Buffer,
    size: usize,
) -> *const Handle {
    // The configuration stays the caller's unless this succeeds.
    let conf = ManuallyDrop::new(conf);
    let make = || -> Result<_, Box<dyn std::error::Error>> {
        let copy = conf.as_deref().cloned().unwrap_or_default();
        let handle = Arc::into_raw(Arc::new(Handle::new(kind == 1, copy)?));
        // SAFETY: the count from `into_raw` keeps the handle alive until `free`, which ends its threads first.
        unsafe { (*handle).start().map(|()| handle).inspect_err(|_| free(handle)) }
    };
    let handle = guard(|| {
        Code::remember(make().map_err(|error| reason.write(size, error)).map_err(|()| Code::INVALID_ARG))
    });
    if handle.is_some() {
        ALIVE.fetch_add(1, Ordering::Relaxed);
        drop(ManuallyDrop::into_inner(conf));
    }
    handle.unwrap_or_default()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rd_kafka_destroy_flags(handle: *mut Handle, flags: c_int) {
    if flags & DESTROY_WITHOUT_CLOSE == 0 {
        // SAFETY: the handle is from `rd_kafka_new`, and has not been destroyed.
        guard(|| unsafe { &*handle }.close_consumer());
    }
    // SAFETY: the handle is still alive. Its configuration is the caller's no longer, and ends after it.
    let conf = unsafe { &*handle }.conf.clone();
    // SAFETY: the caller gives up the count that `rd_kafka_new` gave it.
    unsafe { free(handle) };
    guard(|| conf.intercept_destroy());
    ALIVE.fetch_sub(1, Ordering::Relaxed);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rd_kafka_destroy(handle: *mut Handle) {
    // SAFETY: the conditions are the same.
    unsafe { rd_kafka_destroy_flags(handle, 0) }
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_thread_cnt() -> c_int {
    THREADS.load(Ordering::Relaxed)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_wait_destroyed(timeout_ms: c_int) -> c_int {
    let mut timeout = Timeout::new(timeout_ms);
    guard(|| {
        while ALIVE.load(Ordering::Relaxed) > 0 {
            if timeout.left() == Some(Duration::ZERO) {
                return Code::remember(Err(Code::TIMED_OUT)).unwrap_or(-1);
            }
            thread::sleep(Duration::from_millis(10));
        }
        0
    })
}
