//! From the client's batches and errors to messages on queues, and from there to the application.

use std::fmt::Display;
use std::ptr;

use pollka::{Batch, Error, ErrorCode, ErrorKind, GroupError, Offset};

use super::markers::Backlog;
use super::{Consuming, Key};
use crate::code::Code;
use crate::event::Event;
use crate::handle::Context;
use crate::message::{Message, TimeKind};
use crate::partitions::{ANY_PARTITION, OFFSET_INVALID};
use crate::queue::{CONSUMER, QueueId};

/// Bounds one call while a queue stays empty and the others fill.
const BATCHES_AT_ONCE: usize = 64;

impl Message {
    #[inline]
    pub(super) fn key(&self) -> Option<Key> {
        // SAFETY: a handle keeps its topics for life, and this is on one of its queues.
        unsafe { self.visible.topic.as_ref() }.map(|topic| (topic.id, self.visible.partition))
    }
}

impl Context {
    /// Where `auto.offset.reset` sends a partition that has no position.
    pub(super) fn reset_offset(&self, key: Key) -> Option<Offset> {
        match &*self.topics[key.0].conf.read::<String>("auto.offset.reset") {
            "smallest" | "earliest" | "beginning" => Some(Offset::Beginning),
            "error" => None,
            _ => Some(Offset::End),
        }
    }

    /// A consumer's errors come as messages, with the reason for their value.
    pub(super) fn post_error(
        &mut self,
        queue: QueueId,
        key: Option<Key>,
        offset: i64,
        code: Code,
        reason: impl Display,
    ) {
        let topic = key.map_or(ptr::null(), |key| self.topics.pointer(key.0));
        let mut message = self.store.make(topic, None, Some(reason.to_string().as_bytes()));
        let visible = &mut message.visible;
        (visible.code, visible.partition, visible.offset) =
            (code, key.map_or(ANY_PARTITION, |key| key.1), offset);
        self.queues.post(queue, Event::Fetched(message));
    }
}

impl Consuming {
    /// Takes batches for as long as some partition's queue has no messages.
    pub fn feed(&mut self, cx: &mut Context) {
        if !self.pass_on_rebalance(cx) {
            return;
        }
        for _ in 0..BATCHES_AT_ONCE {
            if !self.is_hungry(cx) {
                return;
            }
            let next = self.client.next_batch();
            cx.needs_turn |= self.client.io_deadline() == Some(pollka::core::Instant::from_millis(0));
            match next {
                Ok(None) => return,
                Ok(Some(batch)) => self.copy(cx, &batch),
                Err(error) => self.handle_error(cx, &error),
            }
            cx.has_news = true;
        }
        // The rest is for the next turn, which no socket would bring.
        self.has_more = true;
        cx.needs_turn = true;
    }

    fn is_hungry(&mut self, cx: &mut Context) -> bool {
        if self.backlogged > 0 {
            let drained = self.partitions.iter().filter(|(_, partition)| {
                partition.is_backlogged && cx.queues.lacks_messages(partition.queue)
            });
            for key in drained.map(|(&key, _)| key).collect::<Vec<_>>() {
                self.change(cx, key, |partition| partition.is_backlogged = false);
            }
            self.backlogged = self.partitions.values().filter(|partition| partition.is_backlogged).count();
        }
        let mut last = None;
        let mut queues = self.partitions.values().map(|partition| partition.queue);
        queues.any(|queue| last.replace(queue) != Some(queue) && cx.queues.lacks_messages(queue))
    }

    fn copy(&mut self, cx: &mut Context, batch: &Batch) {
        let key = (cx.topics.id_of(cx.handle, batch.topic()), batch.partition());
        let Some(id) = self.partitions.get(&key).map(|partition| partition.queue) else { return };
        if batch.is_end() {
            let reason = format_args!("the end of the partition, at offset {}", batch.next_offset());
            return cx.post_error(id, Some(key), batch.next_offset(), Code::PARTITION_EOF, reason);
        }
        let (topic, broker) =
            (cx.topics.pointer(key.0), self.client.leader(batch.topic(), key.1).unwrap_or(-1));
        let time_kind = if batch.has_append_time() { TimeKind::Append } else { TimeKind::Create };
        let (max_messages, max_bytes) = self.queue_limits;
        let mut last_offset = 0;
        let is_full = cx.queues.get(id).is_none_or(|queue| {
            let had_messages = queue.messages > 0;
            for record in batch {
                let mut message = cx.store.make_with_headers(topic, record.key, record.value, record.headers);
                (message.visible.partition, message.visible.offset) = (key.1, record.offset);
                (message.timestamp_ms, message.time_kind, message.broker) =
                    (record.timestamp_ms, time_kind, broker);
                message.leader_epoch = batch.leader_epoch();
                queue.push(Event::Fetched(message));
                last_offset = record.offset;
            }
            had_messages && (queue.messages >= max_messages || queue.message_bytes >= max_bytes)
        });
        if let Some(partition) = self.partitions.get_mut(&key) {
            partition.backlog = Backlog::Queued(last_offset);
        }
        if is_full {
            self.change(cx, key, |partition| partition.is_backlogged = true);
            self.backlogged += 1;
        }
    }

    pub(super) fn handle_error(&mut self, cx: &mut Context, error: &Error) {
        let topic = error.topic().map(|name| cx.topics.id_of(cx.handle, name));
        let key = topic.map(|topic| (topic, error.partition().unwrap_or(ANY_PARTITION)));
        let mut code = Code::from(error);
        match (error.kind(), key) {
            (ErrorKind::Group(GroupError::NoOffset) | ErrorKind::OffsetOutOfRange, Some(key)) => {
                if let Some(offset) = cx.reset_offset(key) {
                    if error.kind() == ErrorKind::OffsetOutOfRange {
                        cx.log(
                            libc::LOG_WARNING,
                            c"OFFSET",
                            format_args!("{error}; it was reset to {offset:?}"),
                        );
                    }
                    _ = self.client.seek(cx.topics.name(key.0), key.1, offset);
                    // The old position must not be taken for the start of a run of markers.
                    self.pass_markers(cx, key);
                    return cx.needs_turn = true;
                }
                code = Code::AUTO_OFFSET_RESET;
            }
            (ErrorKind::Broker(ErrorCode::TOPIC_AUTHORIZATION_FAILED), Some(key))
                if self
                    .partitions
                    .get(&key)
                    .is_some_and(|partition| partition.backlog == Backlog::Unplaced)
                    && cx.reset_offset(key).is_none() =>
            {
                code = Code::AUTO_OFFSET_RESET;
            }
            (ErrorKind::Broker(ErrorCode::FENCED_INSTANCE_ID), _) => {
                cx.raise_fatal(&crate::error::Error::new(code, error));
                code = Code::FATAL;
            }
            // The client has found where the log now goes on.
            (ErrorKind::Truncated { .. } | ErrorKind::TopicRecreated, Some(key)) => {
                cx.log(libc::LOG_WARNING, c"OFFSET", error);
                return self.change(cx, key, |_| {});
            }
            _ => {}
        }
        let of_topic = topic.and_then(|topic| self.partitions.range((topic, 0)..=(topic, i32::MAX)).next());
        // A program that starts its partitions reads only their queues, so the group's errors go there too.
        let nearest = of_topic.or(self.partitions.first_key_value()).map(|(_, partition)| partition);
        let partition = key.and_then(|key| self.partitions.get(&key)).or(nearest);
        let queue = partition.map_or(CONSUMER, |partition| partition.queue);
        // Where the code is not the cause's, programs look for the cause's label in the text.
        let cause = Some(Code::from(error)).filter(|&cause| cause != code);
        let label = cause.map(|cause| format!(" ({})", cause.label().to_string_lossy())).unwrap_or_default();
        cx.post_error(
            queue,
            key,
            error.offset().unwrap_or(OFFSET_INVALID),
            code,
            format_args!("{error}{label}"),
        );
    }

    pub fn note_empty_poll(&mut self) {
        self.membership.has_polled = true;
    }

    /// Notes that the application has polled, and what it is being given.
    #[inline]
    pub fn note_poll(&mut self, cx: &mut Context, event: Option<&Event>) {
        self.membership.has_polled = true;
        let Some(Event::Fetched(message)) = event else { return };
        let Some(key) = message.key().filter(|_| message.visible.code == Code::NONE) else { return };
        let Some(partition) = self.partitions.get_mut(&key) else { return };
        cx.handle.chains().consume.show(cx.handle, message);
        let offset = message.visible.offset;
        partition.position = Some(offset + 1);
        if self.stores_offsets {
            self.commits.store(cx, partition, offset + 1);
        }
        if partition.backlog == Backlog::Queued(offset) {
            partition.backlog = Backlog::Taken(offset + 1);
            self.pass_markers(cx, key);
        }
    }
}
