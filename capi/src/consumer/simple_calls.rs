//! The older interface, in which the program starts each partition and reads it from a queue.

use std::ffi::c_int;

use super::Origin;
use crate::code::Code;
use crate::conf::OnMessage;
use crate::ffi::{Opaque, guard};
use crate::message::Message;
use crate::partitions::{OFFSET_INVALID, to_offset};
use crate::poll;
use crate::queue::{QueueId, QueueRef};
use crate::topic::Topic;

fn queue_of(topic: &Topic, partition: i32) -> Result<QueueId, Code> {
    let state = topic.handle.lock();
    let partition =
        state.consumer.as_ref().and_then(|consumer| consumer.partitions.get(&(topic.id, partition)));
    partition.map(|partition| partition.queue).ok_or(Code::UNKNOWN_PARTITION)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_consume_start_queue(
    topic: &Topic,
    partition: i32,
    offset: i64,
    queue: Option<&QueueRef>,
) -> c_int {
    let start = || {
        topic.handle.consume(|consumer, cx| {
            let key = (topic.id, partition);
            let offset = match to_offset(offset)? {
                _ if partition < 0 => return Err(Code::UNKNOWN_PARTITION),
                _ if offset == OFFSET_INVALID => return Err(Code::INVALID_ARG),
                _ if consumer.membership.is_member => return Err(Code::CONFLICT),
                offset => offset,
            };
            let given = queue.map(|queue| queue.id_for(topic.handle)).transpose()?;
            // Starting again moves the partition.
            consumer.stop(cx, &[key].into());
            consumer.hand_over_commits(cx);
            if let Some(&own) = consumer.partition_queues.get(&key) {
                cx.queues.forward(own, given);
            }
            let given = consumer.partition_queues.get(&key).copied().or(given);
            let id = given.unwrap_or_else(|| cx.queues.add());
            let started =
                consumer.start(cx, key, offset, id, Origin::Started { owns_queue: given.is_none() });
            if started.is_err() && given.is_none() {
                cx.queues.remove(id);
            }
            started
        })
    };
    guard(|| Code::remember(start()).map_or(-1, |()| 0))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_consume_start(topic: &Topic, partition: i32, offset: i64) -> c_int {
    rd_kafka_consume_start_queue(topic, partition, offset, None)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_consume_stop(topic: &Topic, partition: i32) -> c_int {
    let stop = || {
        topic.handle.consume(|consumer, cx| {
            consumer.stop(cx, &[(topic.id, partition)].into());
            consumer.hand_over_commits(cx);
            if partition < 0 { Err(Code::INVALID_ARG) } else { Ok(()) }
        })
    };
    guard(|| Code::remember(stop()).map_or(-1, |()| 0))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_consume(topic: &Topic, partition: i32, timeout_ms: c_int) -> Option<Message> {
    let next = |queue| topic.handle.next_message(queue, &mut poll::start(timeout_ms));
    guard(|| Code::remember(queue_of(topic, partition).and_then(next)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rd_kafka_consume_batch(
    topic: &Topic,
    partition: i32,
    timeout_ms: c_int,
    messages: *mut Message,
    size: usize,
) -> isize {
    // SAFETY: the header asks for room for `size` messages.
    let fill = |queue| unsafe { topic.handle.next_messages(queue, timeout_ms, messages, size) };
    guard(|| Code::remember(queue_of(topic, partition).map(fill)).unwrap_or(-1))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_consume_callback(
    topic: &Topic,
    partition: i32,
    timeout_ms: c_int,
    call: OnMessage,
    opaque: Opaque,
) -> c_int {
    let serve = |queue| topic.handle.serve(queue, &mut poll::start(timeout_ms), Some((call, opaque)));
    guard(|| Code::remember(queue_of(topic, partition).map(serve)).unwrap_or(-1))
}
