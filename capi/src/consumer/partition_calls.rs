//! The calls of both interfaces that move, pause and ask about partitions.

use std::ffi::c_int;

use super::{Consuming, Key};
use crate::code::Code;
use crate::error::Error;
use crate::ffi::{Out, Text, guard};
use crate::handle::{Context, Handle};
use crate::partitions::{Element, List, OFFSET_INVALID};
use crate::queue::QueueRef;
use crate::topic::Topic;

/// Gives each element the result of `call` for its partition.
fn for_each(
    handle: &Handle,
    list: &mut List,
    mut call: impl FnMut(&mut Consuming, &mut Context, Key, &mut Element) -> Result<(), Code>,
) -> Code {
    let apply = |consumer: &mut Consuming, cx: &mut Context| {
        list.apply(|element| consumer.key_of(cx, element).and_then(|key| call(consumer, cx, key, element)));
        Ok(())
    };
    guard(|| Code::of(handle.consume(apply)))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_pause_partitions(handle: &Handle, list: &mut List) -> Code {
    for_each(handle, list, |consumer, cx, key, _| {
        consumer.pause(cx, key);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_resume_partitions(handle: &Handle, list: &mut List) -> Code {
    for_each(handle, list, |consumer, cx, key, _| {
        consumer.resume(cx, key);
        Ok(())
    })
}

/// It has taken effect on return, so there is nothing to wait for.
#[unsafe(no_mangle)]
extern "C" fn rd_kafka_seek(topic: &Topic, partition: i32, offset: i64, _timeout_ms: c_int) -> Code {
    guard(|| Code::of(topic.handle.consume(|consumer, cx| consumer.seek(cx, (topic.id, partition), offset))))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_seek_partitions(
    handle: &Handle,
    list: &mut List,
    _timeout_ms: c_int,
) -> Option<Box<Error>> {
    Error::guard(|| {
        for_each(handle, list, |consumer, cx, key, element| consumer.seek(cx, key, element.offset))
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_position(handle: &Handle, list: &mut List) -> Code {
    list.iter_mut().for_each(|element| element.offset = OFFSET_INVALID);
    for_each(handle, list, |consumer, _, key, element| {
        element.offset =
            consumer.partitions.get(&key).and_then(|partition| partition.position).unwrap_or(OFFSET_INVALID);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_get_watermark_offsets(
    handle: &Handle,
    topic: Text,
    partition: i32,
    low: Out<i64>,
    high: Out<i64>,
) -> Code {
    guard(|| {
        let ends = handle
            .lock()
            .consumer
            .as_ref()
            .and_then(|consumer| consumer.client.watermarks(&topic.text(), partition));
        low.set(ends.map_or(OFFSET_INVALID, |ends| ends.low));
        high.set(ends.map_or(OFFSET_INVALID, |ends| ends.high));
        Code::NONE
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_queue_get_partition(
    handle: &'static Handle,
    topic: Text,
    partition: i32,
) -> Option<Box<QueueRef>> {
    let find = |consumer: &mut Consuming, cx: &mut Context| {
        let key = (cx.topics.id_of(handle, &topic.text()), partition);
        Ok(consumer.partition_queue(cx, key))
    };
    guard(|| QueueRef::to(handle, handle.consume(find).ok()?))
}
