//! `rd_kafka_queue_t`. The queues live in their handle, and C holds their numbers.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::c_int;
use std::ptr;
use std::sync::Arc;

use crate::code::Code;
use crate::event::{Event, Kind};
use crate::ffi::{Opaque, array, guard};
use crate::handle::{Context, Handle};
use crate::message::Message;

pub type QueueId = u64;

pub const MAIN: QueueId = 0;
pub const CONSUMER: QueueId = 1;
pub const LOG: QueueId = 2;
/// A thread of its own serves it.
pub const BACKGROUND: QueueId = 3;
/// Requests for tokens, if the program has asked to have them apart.
pub const SASL: QueueId = 4;

/// A program that never polls must not be made to hoard what it did not ask for.
const MAX_UNASKED: usize = 1000;

#[derive(Default)]
pub struct Queue {
    events: VecDeque<Event>,
    /// How many of them are fetched messages, and their size since there last were none.
    pub messages: usize,
    pub message_bytes: usize,
    pub reports: usize,
    forward: Option<QueueId>,
    is_destroyed: bool,
    signal: Option<Signal>,
    pub is_yielded: bool,
    /// How many messages a batch call is waiting for.
    pub wanted: usize,
}

type OnReady = unsafe extern "C" fn(*const Handle, Opaque);

/// What happens when a queue stops being empty.
enum Signal {
    Write(c_int, Vec<u8>),
    Call(OnReady, &'static Handle, Opaque),
}

impl Signal {
    fn give(&self) {
        match *self {
            // SAFETY: the bytes are a slice, and a descriptor that has been closed only fails the call.
            Self::Write(fd, ref bytes) => _ = unsafe { libc::write(fd, bytes.as_ptr().cast(), bytes.len()) },
            // SAFETY: the application gave the callback for these arguments.
            Self::Call(call, handle, opaque) => unsafe { call(handle, opaque) },
        }
    }
}

impl Queue {
    pub fn len(&self) -> usize {
        self.events.len()
    }

    #[inline]
    pub fn push(&mut self, event: Event) {
        if let Some(signal) = self.signal.as_ref().filter(|_| self.events.is_empty()) {
            signal.give();
        }
        match &event {
            Event::Fetched(message) => {
                self.message_bytes =
                    message.visible.value_len + if self.messages > 0 { self.message_bytes } else { 0 };
                self.messages += 1;
            }
            Event::Report(_) => self.reports += 1,
            Event::Notice(_) if self.messages > 0 => return self.push_before_records(event),
            Event::Notice(_) => {}
        }
        self.events.push_back(event);
    }

    /// A slow program may take minutes over its records, and a rebalance or a token cannot wait for that.
    #[cold]
    fn push_before_records(&mut self, notice: Event) {
        let is_record =
            |event: &Event| matches!(event, Event::Fetched(message) if message.visible.code == Code::NONE);
        self.events.insert(self.events.iter().position(is_record).unwrap_or(self.events.len()), notice);
    }

    /// The first event, or the first that is not a fetched message.
    #[inline]
    pub fn pop(&mut self, takes_messages: bool) -> Option<Event> {
        let event = match takes_messages || self.messages == 0 {
            true => self.events.pop_front()?,
            false if self.events.len() == self.messages => return None,
            false => self.events.remove(self.events.iter().position(|event| event.kind() != Kind::Fetch)?)?,
        };
        self.messages -= usize::from(event.kind() == Kind::Fetch);
        self.reports -= usize::from(event.kind() == Kind::Report);
        Some(event)
    }

    pub fn drop_messages(&mut self, mut is_dropped: impl FnMut(&Message) -> bool) {
        let before = self.events.len();
        self.events.retain(|event| !matches!(event, Event::Fetched(message) if is_dropped(message)));
        self.messages -= before - self.events.len();
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.events.len() > self.messages && self.events.iter().any(|event| event.kind() == kind)
    }

    /// False if there was no notice of this kind.
    pub fn withdraw(&mut self, kind: Kind) -> bool {
        self.events
            .iter()
            .position(|event| event.kind() == kind)
            .and_then(|at| self.events.remove(at))
            .is_some()
    }
}

pub struct Queues {
    /// Numbers are never used again, so an event for a queue that has gone cannot reach another.
    queues: BTreeMap<QueueId, Queue>,
    last_id: QueueId,
}

impl Queues {
    pub fn new() -> Self {
        Self { queues: (MAIN..=SASL).map(|id| (id, Queue::default())).collect(), last_id: SASL }
    }

    pub fn add(&mut self) -> QueueId {
        self.last_id += 1;
        self.queues.insert(self.last_id, Queue::default());
        self.last_id
    }

    pub fn remove(&mut self, id: QueueId) {
        self.queues.entry(id).and_modify(|queue| (queue.is_destroyed, queue.signal) = (true, None));
        self.drop_if_unreachable(id);
    }

    /// A destroyed queue stays while it can be served through one that is forwarded to it. No call serves
    /// the log's.
    fn drop_if_unreachable(&mut self, id: QueueId) {
        let is_reachable = self.queues.iter().any(|(&from, queue)| from != LOG && queue.forward == Some(id));
        if !is_reachable
            && self.queues.get(&id).is_some_and(|queue| queue.is_destroyed)
            && let Some(next) = self.queues.remove(&id).and_then(|queue| queue.forward)
        {
            self.drop_if_unreachable(next);
        }
    }

    /// The queue in which the events of `id` end up.
    #[inline]
    pub fn get(&mut self, id: QueueId) -> Option<&mut Queue> {
        self.queues.get_mut(&self.resolve(id))
    }

    #[inline]
    fn resolve(&self, mut id: QueueId) -> QueueId {
        while let Some(next) = self.queues.get(&id).and_then(|queue| queue.forward) {
            id = next;
        }
        id
    }

    #[inline]
    pub fn lacks_messages(&mut self, id: QueueId) -> bool {
        self.get(id).is_some_and(|queue| queue.messages < queue.wanted.max(1))
    }

    pub fn post(&mut self, id: QueueId, event: impl Into<Event>) {
        let event = event.into();
        let is_unasked = matches!(event.kind(), Kind::Log | Kind::Error | Kind::Stats | Kind::Throttle);
        if let Some(queue) =
            self.get(id).filter(|queue| !is_unasked || queue.len() - queue.messages < MAX_UNASKED)
        {
            queue.push(event);
        }
    }

    pub fn forward(&mut self, from: QueueId, to: Option<QueueId>) {
        if let Some(former) = self.queues.get_mut(&from).and_then(|queue| queue.forward.take()) {
            self.drop_if_unreachable(former);
        }
        // A circle would have no end to resolve to.
        let Some(to) = to.filter(|&to| self.resolve(to) != from) else { return };
        let Some(queue) = self.queues.get_mut(&from) else { return };
        (queue.forward, queue.messages, queue.reports) = (Some(to), 0, 0);
        std::mem::take(&mut queue.events).into_iter().for_each(|event| self.post(to, event));
    }

    pub fn have_events(&self) -> bool {
        self.queues.values().any(|queue| queue.len() > 0)
    }
}

/// It holds a count of its handle, because programs destroy the two in either order.
pub struct QueueRef {
    pub handle: &'static Handle,
    pub id: QueueId,
    /// The program made the queue, which so ends with this.
    is_owner: bool,
}

impl QueueRef {
    pub fn to(handle: &'static Handle, id: QueueId) -> Option<Box<Self>> {
        // SAFETY: every handle is made in an `Arc`, and the caller's count keeps it alive.
        unsafe { Arc::increment_strong_count(handle) };
        Some(Box::new(Self { handle, id, is_owner: false }))
    }

    /// Its number, for the events of `handle`. In another handle that would be some other queue's, and
    /// nothing serves the background queue of one that has no threads.
    pub fn id_for(&self, handle: &Handle) -> Result<QueueId, Code> {
        let is_served = self.id != BACKGROUND || handle.has_io_thread;
        (ptr::eq(self.handle, handle) && is_served).then_some(self.id).ok_or(Code::NOT_IMPLEMENTED)
    }

    fn change(&self, change: impl FnOnce(&mut Queues)) {
        guard(|| {
            if let Some(mut state) = self.handle.lock_unless_destroyed() {
                (state.cx.needs_turn, state.cx.has_news) = (true, true);
                change(&mut state.cx.queues);
            }
        });
    }

    fn set_signal(&self, signal: Option<Signal>) {
        self.change(|queues| _ = queues.get(self.id).map(|queue| queue.signal = signal));
    }
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_queue_new(handle: &'static Handle) -> Option<Box<QueueRef>> {
    let mut queue = guard(|| QueueRef::to(handle, handle.lock().cx.queues.add()))?;
    queue.is_owner = true;
    Some(queue)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_queue_destroy(queue: Option<Box<QueueRef>>) {
    let Some(queue) = queue else { return };
    if queue.is_owner {
        queue.change(|queues| queues.remove(queue.id));
    }
    let handle = ptr::from_ref(queue.handle);
    drop(queue);
    // SAFETY: this is the count that `QueueRef::to` took.
    guard(|| unsafe { Arc::decrement_strong_count(handle) });
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_queue_get_main(handle: &'static Handle) -> Option<Box<QueueRef>> {
    QueueRef::to(handle, MAIN)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_queue_get_consumer(handle: &'static Handle) -> Option<Box<QueueRef>> {
    handle.has_group.then(|| QueueRef::to(handle, CONSUMER))?
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_queue_forward(from: &QueueRef, to: Option<&QueueRef>) {
    const REFUSAL: &str =
        "pollka cannot forward to another handle's queue, or to the background with pollka.io.thread=false";
    match to.map(|to| to.id_for(from.handle)).transpose() {
        Ok(to) => from.change(|queues| queues.forward(from.id, to)),
        Err(_) => guard(|| from.handle.lock().cx.log(libc::LOG_ERR, c"QUEUE", REFUSAL)),
    }
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_poll_set_consumer(handle: &'static Handle) -> Code {
    let forward = |_: &mut _, cx: &mut Context| {
        cx.queues.forward(MAIN, Some(CONSUMER));
        Ok(())
    };
    guard(|| Code::of(handle.in_group(forward)))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_queue_length(queue: &QueueRef) -> usize {
    guard(|| queue.handle.lock_unless_destroyed()?.cx.queues.get(queue.id).map(|queue| queue.len()))
        .unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_queue_yield(queue: &QueueRef) {
    queue.change(|queues| queues.get(queue.id).into_iter().for_each(|queue| queue.is_yielded = true));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rd_kafka_queue_io_event_enable(
    queue: &QueueRef,
    fd: c_int,
    bytes: *const u8,
    len: usize,
) {
    // SAFETY: the header asks for `len` bytes.
    let bytes = unsafe { array(bytes, len) }.filter(|_| fd >= 0);
    queue.set_signal(bytes.map(|bytes| Signal::Write(fd, bytes.to_vec())));
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_queue_cb_event_enable(queue: &QueueRef, call: Option<OnReady>, opaque: Opaque) {
    queue.set_signal(call.map(|call| Signal::Call(call, queue.handle, opaque)));
}
