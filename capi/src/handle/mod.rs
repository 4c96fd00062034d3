//! `rd_kafka_t`: everything of one client, behind one lock.

mod client;
mod fatal;
mod life;
mod links;
mod stats;
mod tokens;
mod wait;

use std::ffi::{CString, c_char, c_int};
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::sync::{Condvar, Mutex};
use std::thread::JoinHandle;

pub use self::client::{Access, Client};
pub use self::life::{spawn, without_signals};
use self::links::Links;
use self::stats::Statistics;
pub use self::wait::Locked;
use self::wait::{Poller, Watcher};
use crate::admin::Admins;
use crate::code::Code;
use crate::conf::{Conf, OnLog};
use crate::consumer::Consuming;
use crate::ffi::{Opaque, Text, guard};
use crate::message::Store;
use crate::producer::{Producing, Reporting};
use crate::queue::{MAIN, Queues};
use crate::time::Timeout;
use crate::topic::Topics;

pub struct Handle {
    pub name: CString,
    pub conf: Conf,
    pub interceptors: crate::interceptors::OfHandle,
    /// The cluster that `test.mock.num.brokers` has asked for.
    pub mock: std::sync::OnceLock<crate::mock::MockCluster>,
    pub wire: crate::wire::Wire,
    pub is_consumer: bool,
    pub has_group: bool,
    pub has_io_thread: bool,
    pub queues_logs: bool,
    is_debugging: bool,
    pub log_level: AtomicI32,
    pub reporting: Reporting,
    /// The main queue was found empty, and the I/O thread has had no news since.
    pub is_quiet: AtomicBool,
    /// Only empty while the handle is being made or destroyed.
    state: Mutex<Option<State>>,
    /// Tells the threads that are not watching the sockets to look again.
    changed: Condvar,
    poller: Poller,
    threads: Mutex<Vec<JoinHandle<()>>>,
    pub has_background_thread: AtomicBool,
}

pub struct State {
    pub cx: Context,
    /// It has no clients in a consumer's handle.
    pub producer: Producing,
    pub consumer: Option<Box<Consuming>>,
    pub admins: Admins,
    statistics: Statistics,
    watcher: Watcher,
}

/// What the producer and the consumer both work with.
pub struct Context {
    pub handle: &'static Handle,
    pub queues: Queues,
    pub topics: Topics,
    pub store: Store,
    pub access: Access,
    pub logger: Option<OnLog>,
    /// A client has new work or an earlier deadline, so the sockets' watcher must be woken.
    pub needs_turn: bool,
    /// Something may have come that another thread is waiting for.
    pub has_news: bool,
    /// What has ended the handle, or its transactions.
    pub fatal: Option<Box<crate::error::Error>>,
    links: Links,
}

impl State {
    /// The clients that the handle drives, and what they share.
    fn clients(&mut self) -> (impl Iterator<Item = &mut dyn Client>, &mut Context) {
        let producers = self.producer.clients().map(|producer| producer as &mut dyn Client);
        let consumer = self.consumer.as_mut().map(|consumer| &mut consumer.client as &mut dyn Client);
        (producers.chain(consumer), &mut self.cx)
    }

    /// Moves what the clients have ready onto the queues that have run empty.
    #[inline]
    pub fn refill(&mut self) {
        match &mut self.consumer {
            Some(consumer) => consumer.feed(&mut self.cx),
            None => self.producer.collect(&mut self.cx),
        }
    }

    /// Messages that have not been reported, and events that have not been served.
    pub fn outstanding(&mut self) -> u64 {
        let events = self.cx.queues.get(MAIN).map_or(0, |queue| queue.len() - queue.messages);
        self.producer.queued() + events as u64
    }
}

impl Handle {
    /// Runs a call that only a consumer has.
    pub fn consume<T>(
        &self,
        call: impl FnOnce(&mut Consuming, &mut Context) -> Result<T, Code>,
    ) -> Result<T, Code> {
        let state = &mut *self.lock_to_change();
        call(state.consumer.as_mut().ok_or(Code::INVALID_ARG)?, &mut state.cx)
    }

    /// The same for one that needs `group.id`.
    pub fn in_group<T>(
        &self,
        call: impl FnOnce(&mut Consuming, &mut Context) -> Result<T, Code>,
    ) -> Result<T, Code> {
        if self.has_group { self.consume(call) } else { Err(Code::UNKNOWN_GROUP) }
    }

    /// Waits until the consumer `is_ready`, if there is one.
    pub fn await_consumer(
        &self,
        timeout: &mut Timeout,
        mut is_ready: impl FnMut(&mut Consuming, &mut Context) -> bool,
    ) -> Result<(), Code> {
        let mut state = self.lock();
        while let State { consumer: Some(consumer), cx, .. } = &mut *state
            && !is_ready(consumer, cx)
        {
            state = state.wait(timeout).ok_or(Code::TIMED_OUT)?;
        }
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_name(handle: &Handle) -> *const c_char {
    handle.name.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_type(handle: &Handle) -> c_int {
    handle.is_consumer.into()
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_opaque(handle: &Handle) -> Opaque {
    handle.conf.opaque
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_brokers_add(handle: &Handle, list: Text) -> c_int {
    guard(|| {
        let (mut state, list) = (handle.lock_to_change(), list.text());
        let mut added = 0;
        for address in list.split([',', ' ']).filter(|address| !address.is_empty()) {
            let (mut clients, cx) = state.clients();
            match clients.try_for_each(|client| client.add_brokers(address).map(drop)) {
                Ok(()) => {
                    cx.access.brokers.push(address.into());
                    added += 1;
                }
                Err(error) => cx.log(libc::LOG_WARNING, c"BROKER", error),
            }
        }
        added
    })
}
