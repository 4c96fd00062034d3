//! The poll-like calls: taking events from a queue, and running their callbacks on the caller's thread.

use std::cell::Cell;
use std::ffi::c_int;
use std::ptr;
use std::sync::atomic::Ordering;

use crate::code::Code;
use crate::conf::OnMessage;
use crate::consumer::rebalance_by_default;
use crate::event::{Event, Kind, Notice, Taken};
use crate::ffi::{Opaque, guard, malloced};
use crate::handle::{Handle, Locked, State};
use crate::message::{Message, Visible};
use crate::queue::{BACKGROUND, CONSUMER, MAIN, QueueId, QueueRef};
use crate::time::Timeout;

thread_local! {
    /// A callback has asked the call that runs it to return.
    static IS_YIELDED: Cell<bool> = const { Cell::new(false) };
}

pub fn take_yield() -> bool {
    IS_YIELDED.replace(false)
}

impl State {
    /// Without `takes_messages`, fetched messages stay where they are.
    #[inline]
    fn pop(&mut self, id: QueueId, takes_messages: bool) -> Option<Event> {
        if self.cx.queues.get(id).is_none_or(|queue| queue.len() == 0) {
            self.refill();
            if id != BACKGROUND
                && let Some(line) = self.next_log_line()
            {
                return Some(line);
            }
        }
        let event = self.cx.queues.get(id)?.pop(takes_messages);
        match (&mut self.consumer, &event) {
            (Some(consumer), _) if takes_messages && (id != BACKGROUND || event.is_some()) => {
                consumer.note_poll(&mut self.cx, event.as_ref())
            }
            (None, Some(event)) => self.cx.note_taken(event),
            _ => {}
        }
        event
    }
}

impl Handle {
    /// Waits for the next event.
    #[inline]
    pub fn take(&self, id: QueueId, takes_messages: bool, timeout: &mut Timeout) -> Option<Event> {
        let mut state = self.lock();
        state.keep_moving();
        loop {
            if let Some(event) = state.pop(id, takes_messages) {
                return Some(event);
            }
            if id == MAIN && self.has_io_thread && !self.is_consumer {
                self.is_quiet.store(true, Ordering::Relaxed);
            }
            if std::mem::take(&mut state.cx.queues.get(id)?.is_yielded) {
                return None;
            }
            state = state.wait(timeout)?;
        }
    }

    /// Runs the event's callback. A fetched message has none, and is returned.
    #[inline]
    pub fn dispatch(&self, event: Event) -> Option<Message> {
        let (callbacks, opaque) = (&self.conf.callbacks, self.conf.opaque);
        match event {
            Event::Fetched(message) => return Some(message),
            Event::Report(report) => {
                match (callbacks.report, callbacks.bare_report) {
                    // SAFETY: the application gave each callback for these arguments, and the report outlives it.
                    (Some(on_report), _) => unsafe { on_report(self, report.lend().as_ptr(), opaque) },
                    // SAFETY: as above.
                    (None, Some(on_report)) => unsafe {
                        let Visible { value, value_len, code, opaque: own_opaque, .. } = report.visible;
                        on_report(self, value, value_len, code, opaque, own_opaque)
                    },
                    (None, None) => {}
                }
                self.end_report();
            }
            Event::Notice(notice) => self.notify(*notice),
        }
        None
    }

    fn notify(&self, mut notice: Notice) {
        let (callbacks, opaque) = (&self.conf.callbacks, self.conf.opaque);
        let (code, text) = (notice.code, notice.text.as_ptr());
        let partitions = notice.partitions.as_mut().map_or(ptr::null_mut(), ptr::from_mut);
        // SAFETY: each callback is the application's, and gets the arguments that the header promises it.
        unsafe {
            match notice.kind {
                Kind::Log => {
                    let logger = self.lock().cx.logger;
                    logger.inspect(|log| log(self, notice.number, notice.facility.as_ptr(), text));
                }
                Kind::Error => _ = callbacks.error.inspect(|call| call(self, code, text, opaque)),
                Kind::Throttle => {
                    _ = callbacks.throttle.inspect(|call| call(self, text, -1, notice.number, opaque))
                }
                Kind::TokenRefresh => {
                    let text = if notice.text.is_empty() { ptr::null() } else { text };
                    callbacks.token_refresh.inspect(|call| call(self, text, opaque));
                }
                Kind::Stats => {
                    let json = malloced(notice.text.as_bytes());
                    // A callback that keeps the text says so, and frees it later.
                    if callbacks
                        .stats
                        .is_none_or(|call| call(self, json, notice.text.count_bytes(), opaque) == 0)
                    {
                        libc::free(json.cast());
                    }
                }
                Kind::Commit => match notice.on_commit {
                    Some(call) => call(self, code, partitions, notice.opaque),
                    None => _ = callbacks.commit.inspect(|call| call(self, code, partitions, opaque)),
                },
                Kind::Rebalance => {
                    match callbacks.rebalance {
                        Some(call) => call(self, code, partitions, opaque),
                        None => rebalance_by_default(self, code, &*partitions),
                    }
                    _ = self.consume(|consumer, cx| {
                        consumer.end_rebalance(cx);
                        Ok(())
                    });
                }
                _ => {}
            }
        }
    }

    /// Waits for an event, then runs the callbacks of those that are there. Returns how many.
    pub fn serve(
        &self,
        id: QueueId,
        timeout: &mut Timeout,
        on_message: Option<(OnMessage, Opaque)>,
    ) -> c_int {
        // On a busy topic there is always one more.
        const MAX_EVENTS: c_int = 100_000;
        let (mut count, mut no_wait) = (0, Timeout::new(0));
        while count < MAX_EVENTS && !IS_YIELDED.get() {
            let timeout = if count == 0 { &mut *timeout } else { &mut no_wait };
            let Some(event) = self.take(id, on_message.is_some(), timeout) else { break };
            if let Some((message, (call, opaque))) = self.dispatch(event).zip(on_message) {
                // SAFETY: the application gave the callback for these arguments, and the message outlives it.
                unsafe { call(message.lend().as_ptr(), opaque) };
            }
            count += 1;
        }
        count
    }

    /// Runs callbacks until a fetched message comes.
    #[inline]
    pub fn next_message(&self, id: QueueId, timeout: &mut Timeout) -> Result<Message, Code> {
        while !IS_YIELDED.get() {
            if let Some(message) = self.dispatch(self.take(id, true, timeout).ok_or(Code::TIMED_OUT)?) {
                return Ok(message);
            }
        }
        Err(Code::INTERRUPTED)
    }

    /// Runs callbacks until the queue has `size` messages or the time is up. They stay on the queue meanwhile, so
    /// that none is committed, and a seek or a revoke can withdraw them.
    fn await_messages(&self, id: QueueId, size: usize, timeout: &mut Timeout) -> Option<Locked<'_>> {
        let (mut state, mut is_over) = (self.lock(), false);
        state.keep_moving();
        loop {
            state.cx.queues.get(id)?.wanted = size;
            state.refill();
            if let Some(event) = state.pop(id, false) {
                drop(state);
                self.dispatch(event);
                state = self.lock();
                is_over |= IS_YIELDED.get();
                continue;
            }
            let queue = state.cx.queues.get(id)?;
            if is_over || queue.messages >= size || std::mem::take(&mut queue.is_yielded) {
                queue.wanted = 0;
                return Some(state);
            }
            state = state.wait(timeout).unwrap_or_else(|| {
                is_over = true;
                self.lock()
            });
        }
    }

    /// Fills `messages`, or as much of it as the time allows.
    ///
    /// # Safety
    /// `messages` has room for `size`.
    pub unsafe fn next_messages(
        &self,
        id: QueueId,
        timeout_ms: c_int,
        messages: *mut Message,
        size: usize,
    ) -> isize {
        let Some(mut state) = self.await_messages(id, size, &mut start(timeout_ms)) else { return 0 };
        let count = state.cx.queues.get(id).map_or(0, |queue| queue.messages.min(size));
        for index in 0..count {
            let Some(Event::Fetched(message)) = state.pop(id, true) else { return index as isize };
            // SAFETY: `index` is below `size`.
            unsafe { messages.add(index).write(message) };
        }
        state.consumer.iter_mut().for_each(|consumer| consumer.note_empty_poll());
        count as isize
    }

    fn poll_callbacks(&self, id: QueueId, timeout_ms: c_int) -> c_int {
        let on_message = self.conf.callbacks.consume.map(|call| (call, self.conf.opaque));
        guard(|| self.serve(id, &mut start(timeout_ms), on_message))
    }
}

/// The start of a poll-like call.
#[inline]
pub fn start(timeout_ms: c_int) -> Timeout {
    take_yield();
    Timeout::new(timeout_ms)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_yield(_: Opaque) {
    IS_YIELDED.set(true);
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_poll(handle: &'static Handle, timeout_ms: c_int) -> c_int {
    // Programs call this after every message.
    if timeout_ms == 0 && handle.is_quiet.load(Ordering::Relaxed) {
        return 0;
    }
    handle.poll_callbacks(MAIN, timeout_ms)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_queue_poll_callback(queue: &QueueRef, timeout_ms: c_int) -> c_int {
    queue.handle.poll_callbacks(queue.id, timeout_ms)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_queue_poll(
    &QueueRef { handle, id, .. }: &QueueRef,
    timeout_ms: c_int,
) -> Option<Box<Taken>> {
    guard(|| {
        let mut timeout = start(timeout_ms);
        while !IS_YIELDED.get() {
            match handle.take(id, true, &mut timeout)? {
                event if handle.conf.is_for_callback(&event) => _ = handle.dispatch(event),
                event => return Some(Taken::new(event)),
            }
        }
        None
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_consumer_poll(handle: &'static Handle, timeout_ms: c_int) -> Option<Message> {
    guard(|| match handle.has_group {
        true => handle.next_message(CONSUMER, &mut start(timeout_ms)).ok(),
        false => {
            let mut message = handle.lock().cx.store.make(ptr::null(), None, None);
            message.visible.code = Code::UNKNOWN_GROUP;
            Some(message)
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_consume_queue(queue: &QueueRef, timeout_ms: c_int) -> Option<Message> {
    guard(|| Code::remember(queue.handle.next_message(queue.id, &mut start(timeout_ms))))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rd_kafka_consume_batch_queue(
    queue: &QueueRef,
    timeout_ms: c_int,
    messages: *mut Message,
    size: usize,
) -> isize {
    // SAFETY: the header asks for room for `size` messages.
    guard(|| unsafe { queue.handle.next_messages(queue.id, timeout_ms, messages, size) })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_consume_callback_queue(
    queue: &QueueRef,
    timeout_ms: c_int,
    call: OnMessage,
    opaque: Opaque,
) -> c_int {
    guard(|| queue.handle.serve(queue.id, &mut start(timeout_ms), Some((call, opaque))))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_outq_len(handle: &Handle) -> c_int {
    guard(|| handle.lock().outstanding().try_into().unwrap_or(c_int::MAX))
}
