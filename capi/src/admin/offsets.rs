//! Offsets that only the brokers know.

use std::ffi::c_int;

use pollka::{Admin, Error, GroupOffset};

use crate::code::Code;
use crate::ffi::{Out, Text, guard};
use crate::handle::Handle;
use crate::partitions::{Element, List, OFFSET_BEGINNING, OFFSET_END, OFFSET_INVALID};
use crate::time::Timeout;

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_query_watermark_offsets(
    handle: &Handle,
    topic: Text,
    partition: i32,
    low: Out<i64>,
    high: Out<i64>,
    timeout_ms: c_int,
) -> Code {
    guard(|| {
        let ends = handle.ask_within(timeout_ms, |admin, timeout| {
            admin.watermarks(&topic.text(), partition, timeout.left_ms())
        });
        Code::of(ends.map(|ends| (low.set(ends.low), high.set(ends.high))))
    })
}

/// As in Kafka's protocol, the two logical offsets stand for the ends of the log.
fn offset_for_time(admin: &mut Admin, element: &Element, timeout_ms: u32) -> Result<i64, Error> {
    let (topic, partition) = (element.topic(), element.partition);
    Ok(match element.offset {
        OFFSET_END => admin.watermarks(&topic, partition, timeout_ms)?.high,
        OFFSET_BEGINNING => admin.watermarks(&topic, partition, timeout_ms)?.low,
        time_ms => admin.offset_for_time(&topic, partition, time_ms, timeout_ms)?.unwrap_or(OFFSET_END),
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_offsets_for_times(handle: &Handle, list: &mut List, timeout_ms: c_int) -> Code {
    guard(|| {
        let asked = handle.ask_within(timeout_ms, |admin, timeout| {
            list.apply(|element| {
                element.offset = offset_for_time(admin, element, timeout.left_ms()).map_err(|error| {
                    match error.into() {
                        Code::UNKNOWN_TOPIC_OR_PART => Code::UNKNOWN_PARTITION,
                        code => code,
                    }
                })?;
                Ok(())
            });
            Ok(())
        });
        if asked.is_err() || list.iter().all(|element| element.code != Code::NONE) {
            return if list.is_empty() {
                Code::INVALID_ARG
            } else {
                asked.err().unwrap_or(list.first_error())
            };
        }
        // A caller that overlooked a failure would take its time for an offset.
        list.iter_mut()
            .filter(|element| element.code != Code::NONE)
            .for_each(|element| element.offset = OFFSET_INVALID);
        let mut codes = list.iter().map(|element| element.code);
        codes.find(|&code| code != Code::NONE && code != Code::UNKNOWN_PARTITION).unwrap_or_default()
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_committed(handle: &Handle, list: &mut List, timeout_ms: c_int) -> Code {
    let mut fetch = || {
        let group = Some(handle.conf.read::<String>("group.id"))
            .filter(|_| handle.has_group)
            .ok_or(Code::UNKNOWN_GROUP)?;
        let mut timeout = Timeout::new(timeout_ms);
        // The question goes on another connection, and must not overtake the commits made before it.
        handle.await_consumer(&mut timeout, |consumer, _| !consumer.is_committing())?;
        let offsets = handle.ask(|admin| admin.group_offsets(&group, timeout.left_ms()))?;
        fill_committed(list, &offsets);
        Ok(())
    };
    guard(|| Code::of(fetch()))
}

/// `offsets` are in order of topic and partition.
pub(super) fn fill_committed(list: &mut List, offsets: &[GroupOffset]) {
    list.apply(|element| {
        let key = (element.topic_name(), element.partition);
        let found = offsets
            .binary_search_by(|known| (&*known.topic, known.partition).cmp(&key))
            .ok()
            .map(|at| &offsets[at]);
        element.offset = found.map_or(OFFSET_INVALID, |found| found.offset);
        element.set_metadata(found.map_or(&[], |found| found.metadata.as_bytes()));
        Ok(())
    });
}
