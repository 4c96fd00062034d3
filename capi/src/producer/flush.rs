//! Flushing, which ends once every report has been through its callback, on whichever thread.

use std::ffi::c_int;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use crate::code::Code;
use crate::event::{Event, Kind};
use crate::ffi::guard;
use crate::handle::{Context, Handle, State};
use crate::poll;
use crate::queue::{LOG, MAIN};
use crate::time::Timeout;

/// Outside the lock, which a callback's end takes only if a flush may be waiting for it.
#[derive(Default)]
pub struct Reporting {
    /// Reports that have left their queue, and whose callbacks have not returned.
    running: AtomicUsize,
    flushes: AtomicUsize,
}

impl Context {
    /// A producer's event has left its queue.
    #[inline]
    pub fn note_taken(&mut self, event: &Event) {
        // Another thread may be flushing, or blocked on the room that a report took.
        self.has_news = true;
        if event.kind() == Kind::Report && self.handle.calls_back() {
            self.handle.reporting.running.fetch_add(1, SeqCst);
        }
    }
}

impl Handle {
    /// A program that takes its reports as events polls for them itself.
    fn calls_back(&self) -> bool {
        !self.conf.has_event(Kind::Report)
    }

    #[inline]
    pub fn end_report(&self) {
        let Reporting { running, flushes } = &self.reporting;
        if self.calls_back() && running.fetch_sub(1, SeqCst) == 1 && flushes.load(SeqCst) > 0 {
            self.lock().cx.has_news = true;
        }
    }

    pub(super) fn flush(&self, timeout: &mut Timeout) -> Code {
        self.reporting.flushes.fetch_add(1, SeqCst);
        let code = guard(|| Code::of(self.await_reports(timeout)));
        self.reporting.flushes.fetch_sub(1, SeqCst);
        code
    }

    fn await_reports(&self, timeout: &mut Timeout) -> Result<(), Code> {
        let mut state = self.lock();
        loop {
            let State { producer, cx, .. } = &mut *state;
            producer.end_linger(cx);
            state.refill();
            let outstanding = state.outstanding();
            if outstanding == 0 && self.reporting.running.load(SeqCst) == 0 {
                return Ok(());
            }
            let has_lines =
                !self.queues_logs && state.cx.queues.get(LOG).is_some_and(|lines| lines.len() > 0);
            if (outstanding == state.producer.queued() && !has_lines) || !self.calls_back() {
                state = state.wait(timeout).ok_or(Code::TIMED_OUT)?;
                continue;
            }
            drop(state);
            self.serve(MAIN, &mut Timeout::new(0), None);
            state = self.lock();
            let must_end = poll::take_yield() || timeout.left() == Some(Duration::ZERO);
            if must_end && state.outstanding() > 0 {
                return Err(Code::TIMED_OUT);
            }
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_flush(handle: &Handle, timeout_ms: c_int) -> Code {
    if handle.is_consumer {
        return Code::NOT_IMPLEMENTED;
    }
    handle.flush(&mut poll::start(timeout_ms))
}
