//! The calls that store offsets and commit them.

use std::ffi::c_int;

use super::commits::Listener;
use super::{Consuming, Key};
use crate::code::Code;
use crate::conf::OnCommit;
use crate::error::Error;
use crate::event::{Event, Kind};
use crate::ffi::{Opaque, guard};
use crate::handle::{Context, Handle};
use crate::message::Visible;
use crate::partitions::List;
use crate::queue::QueueRef;
use crate::time::Timeout;
use crate::topic::Topic;

impl Consuming {
    fn store(&mut self, cx: &mut Context, key: Key, offset: i64) -> Result<(), Code> {
        let partition = self.partitions.get_mut(&key).ok_or(Code::STATE)?;
        if offset >= 0 {
            self.commits.store(cx, partition, offset);
        }
        Ok(())
    }
}

impl Handle {
    /// If it `waits` for the result and the listener has no queue, it runs the callback itself.
    fn commit(
        &self,
        offsets: Option<&List>,
        listener: impl FnOnce(&Context) -> Listener,
        waits: bool,
    ) -> Result<(), Code> {
        let (own_queue, asked) = self.in_group(|consumer, cx| {
            let stored = || consumer.take_uncommitted(cx);
            let offsets = offsets.cloned().unwrap_or_else(stored);
            let (own_queue, asked) = (waits.then(|| cx.queues.add()), listener(cx));
            consumer.commit(cx, offsets, Listener { queue: own_queue.or(asked.queue), ..asked });
            Ok((own_queue, asked))
        })?;
        let Some(own_queue) = own_queue else { return Ok(()) };
        let mut state = self.lock();
        let result = loop {
            match state.cx.queues.get(own_queue).and_then(|queue| queue.pop(false)) {
                Some(Event::Notice(result)) => break result,
                _ => state = state.wait(&mut Timeout::Never).ok_or(Code::TIMED_OUT)?,
            }
        };
        state.cx.queues.remove(own_queue);
        let code = result.code;
        match asked.queue {
            Some(queue) => state.cx.queues.post(queue, Event::Notice(result)),
            None => {
                drop(state);
                self.dispatch(Event::Notice(result));
            }
        }
        if code == Code::NONE { Ok(()) } else { Err(code) }
    }
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_offset_store(topic: &Topic, partition: i32, offset: i64) -> Code {
    let store = || {
        // Called for each message, so it does not ask for a turn.
        let state = &mut *topic.handle.lock();
        state.consumer.as_mut().ok_or(Code::INVALID_ARG)?.store(
            &mut state.cx,
            (topic.id, partition),
            offset.saturating_add(1),
        )
    };
    guard(|| Code::of(store()))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_offset_store_message(message: &Visible) -> Option<Box<Error>> {
    // SAFETY: a handle keeps its topics for life, and its messages are destroyed before it.
    let topic = unsafe { message.topic.as_ref() }.filter(|_| message.code == Code::NONE);
    Error::guard(|| {
        topic.map_or(Code::INVALID_ARG, |topic| {
            rd_kafka_offset_store(topic, message.partition, message.offset)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_offsets_store(handle: &Handle, list: &mut List) -> Code {
    let mut store = || {
        let state = &mut *handle.lock();
        let consumer =
            state.consumer.as_mut().filter(|consumer| !consumer.stores_offsets).ok_or(Code::INVALID_ARG)?;
        list.apply(|element| {
            let key = consumer.key_of(&state.cx, element).map_err(|_| Code::STATE)?;
            consumer.store(&mut state.cx, key, element.offset)
        });
        let has_stored = list.is_empty() || list.iter().any(|element| element.code == Code::NONE);
        if has_stored { Ok(()) } else { Err(list.first_error()) }
    };
    guard(|| Code::of(store()))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_commit(handle: &Handle, offsets: Option<&List>, is_async: c_int) -> Code {
    guard(|| Code::of(handle.commit(offsets, Listener::usual, is_async == 0)))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_commit_message(handle: &Handle, message: &Visible, is_async: c_int) -> Code {
    // SAFETY: a handle keeps its topics for life, and its messages are destroyed before it.
    guard(|| match unsafe { message.topic.as_ref() } {
        Some(topic) if message.code == Code::NONE => {
            let offsets = [(&topic.name, message.partition, message.offset + 1)].into_iter().collect();
            rd_kafka_commit(handle, Some(&offsets), is_async)
        }
        _ => Code::INVALID_ARG,
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_commit_queue(
    handle: &Handle,
    offsets: Option<&List>,
    queue: Option<&QueueRef>,
    callback: Option<OnCommit>,
    opaque: Opaque,
) -> Code {
    let is_heard = callback.is_some() || handle.conf.wants(Kind::Commit);
    let commit = || {
        let id = queue.map(|queue| queue.id_for(handle)).transpose()?;
        let listener = Listener { queue: id.filter(|_| is_heard), callback, opaque };
        handle.commit(offsets, |_| listener, id.is_none())
    };
    guard(|| Code::of(commit()))
}
