//! Log lines: who gets them, and the two loggers that come with the library.

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_int};
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::Ordering;

use crate::code::Code;
use crate::conf::OnLog;
use crate::event::{Event, Kind, Notice};
use crate::ffi::{c_string, guard};
use crate::handle::{Context, Handle, State};
use crate::queue::{LOG, MAIN, QueueRef};
use crate::time::unix_time;

impl Context {
    /// The built-in loggers print at once. The application's own is called by the I/O thread or a poll.
    pub fn log(&mut self, level: c_int, facility: &'static CStr, text: impl Display) {
        let handle = self.handle;
        if level > handle.log_level.load(Ordering::Relaxed) {
            return;
        }
        (self.has_news, self.needs_turn) = (true, true);
        let line = Notice { number: level, facility, ..Notice::new(Kind::Log, Code::NONE, text) };
        let is_built_in =
            |logger: OnLog| [PRINT, SYSLOG].iter().any(|&built_in| std::ptr::fn_addr_eq(logger, built_in));
        match self.logger.filter(|&logger| is_built_in(logger) && !handle.queues_logs) {
            // SAFETY: it is one of the two loggers below, and both texts outlive the call.
            Some(logger) => unsafe { logger(handle, level, facility.as_ptr(), line.text.as_ptr()) },
            None => self.queues.post(LOG, line),
        }
    }
}

impl State {
    /// Unless the program has a queue for log lines, whoever finds one serves it.
    pub fn next_log_line(&mut self) -> Option<Event> {
        if self.cx.handle.queues_logs {
            return None;
        }
        self.cx.queues.get(LOG)?.pop(false)
    }
}

thread_local! {
    /// `log` has one logger for all handles, so a line is the handle's whose turn this thread is taking.
    static LINES: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// Collects the clients' own log lines during a turn.
pub struct DebugLines;

impl DebugLines {
    pub fn collect() -> Self {
        LINES.set(Some(Vec::new()));
        Self
    }

    pub fn log(self, cx: &mut Context) {
        LINES.take().into_iter().flatten().for_each(|line| cx.log(libc::LOG_DEBUG, c"DEBUG", line));
    }
}

impl log::Log for DebugLines {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        LINES.with_borrow(Option::is_some)
    }

    fn log(&self, record: &log::Record<'_>) {
        LINES.with_borrow_mut(|lines| {
            lines.iter_mut().for_each(|lines| lines.push(record.args().to_string()))
        });
    }

    fn flush(&self) {}
}

pub fn hear_debug_lines() {
    if log::set_logger(&DebugLines).is_ok() {
        log::set_max_level(log::LevelFilter::Debug);
    }
}

pub const PRINT: OnLog = rd_kafka_log_print;
const SYSLOG: OnLog = rd_kafka_log_syslog;

/// # Safety
/// The arguments are a logger's.
unsafe fn line(
    handle: *const Handle,
    facility: *const c_char,
    text: *const c_char,
    separator: &str,
) -> String {
    // SAFETY: a logger's handle is NULL or alive.
    let name = unsafe { handle.as_ref() }.map_or(c"", |handle| &handle.name);
    // SAFETY: a logger's texts are strings.
    let [facility, text] = [facility, text].map(|text| unsafe { CStr::from_ptr(text) }.to_string_lossy());
    format!("{facility}{separator}{}{separator} {text}", name.to_string_lossy())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rd_kafka_log_print(
    handle: *const Handle,
    level: c_int,
    facility: *const c_char,
    text: *const c_char,
) {
    let seconds = unix_time().as_secs_f64();
    // SAFETY: these are a logger's arguments.
    let line = unsafe { line(handle, facility, text, "|") };
    guard(|| _ = io::stderr().write_all(format!("%{level}|{seconds:.3}|{line}\n").as_bytes()));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rd_kafka_log_syslog(
    handle: *const Handle,
    level: c_int,
    facility: *const c_char,
    text: *const c_char,
) {
    // SAFETY: these are a logger's arguments.
    let line = c_string(unsafe { line(handle, facility, text, ":") });
    // SAFETY: the format takes one string.
    guard(|| unsafe { libc::syslog(level, c"%s".as_ptr(), line.as_ptr()) });
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_set_logger(handle: &Handle, logger: Option<OnLog>) {
    guard(|| handle.lock().cx.logger = logger);
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_set_log_level(handle: &Handle, level: c_int) {
    handle.log_level.store(level, Ordering::Relaxed);
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_set_log_queue(handle: &Handle, queue: Option<&QueueRef>) -> Code {
    let forward = || {
        let id = queue.map_or(Ok(MAIN), |queue| queue.id_for(handle))?;
        // Without `log.queue`, every poll would serve that queue, and take its other events too.
        handle.queues_logs.then_some(()).ok_or(Code::NOT_CONFIGURED)?;
        handle.lock_to_change().cx.queues.forward(LOG, Some(id));
        Ok(())
    };
    guard(|| Code::of(forward()))
}
