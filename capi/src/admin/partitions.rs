//! Listing the offsets of partitions, deleting their records, and electing their leaders.

use std::ffi::c_int;

use pollka::{Election, OffsetSpec};

use super::options::Options;
use super::requests::{Fallible, Items, Request, code_of, invalid, items, partitions_of};
use crate::code::Code;
use crate::error::Error;
use crate::event::{Kind, Taken};
use crate::ffi::{Many, Out, destroyers, getters};
use crate::handle::Handle;
use crate::partitions::{Element, List, OFFSET_BEGINNING, OFFSET_END, OFFSET_INVALID};
use crate::queue::QueueRef;

const OFFSET_MAX_TIMESTAMP: i64 = -3;
const ELECTION_NOT_NEEDED: Code = Code(84);

/// How a request went for one partition.
struct Outcome {
    element: Element,
    error: Option<Box<Error>>,
}

fn outcomes(list: &List, results: Vec<Fallible<i64>>) -> Items<Outcome> {
    let outcome = |(asked, result): (&Element, Fallible<i64>)| {
        let mut element = Element::new(asked.topic_name(), asked.partition);
        (element.code, element.offset) = (code_of(&result), *result.as_ref().unwrap_or(&OFFSET_INVALID));
        Outcome { element, error: result.err() }
    };
    list.iter().zip(results).map(outcome).collect()
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_ListOffsets(
    handle: &Handle,
    list: &List,
    options: Option<&Options>,
    queue: &QueueRef,
) {
    let list = list.clone();
    Request(handle, options, queue).run(Kind::ListOffsets, move |asking| {
        let query = |((topic, partition), element): (_, &Element)| match element.offset {
            OFFSET_BEGINNING => Ok((topic, partition, OffsetSpec::Earliest)),
            OFFSET_END => Ok((topic, partition, OffsetSpec::Latest)),
            time_ms @ 0.. => Ok((topic, partition, OffsetSpec::Timestamp(time_ms))),
            OFFSET_MAX_TIMESTAMP => Ok((topic, partition, OffsetSpec::MaxTimestamp)),
            _ => Err(invalid("an offset is neither a time nor one of the header's specifications")),
        };
        let queries =
            partitions_of(&list)?.into_iter().zip(list.iter()).map(query).collect::<Fallible<Vec<_>>>()?;
        let results = asking.each(|admin, ms| admin.submit_list_offsets(&queries, ms))?;
        Ok(outcomes(&list, results.into_iter().map(|result| Ok(result?.unwrap_or(OFFSET_END))).collect()))
    });
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_DeleteRecords(
    handle: &Handle,
    lists: Many<&List>,
    count: usize,
    options: Option<&Options>,
    queue: &QueueRef,
) {
    let list = if let [list] = lists.slice(count) {
        Ok(List::clone(list))
    } else {
        Err(invalid("give exactly one list"))
    };
    Request(handle, options, queue).run(Kind::DeleteRecords, move |asking| {
        let mut list = list?;
        // pollka takes only a real offset, so the ends are looked up.
        let ending = list.iter().filter(|element| element.offset == OFFSET_END);
        let ending = Vec::from_iter(
            ending.map(|element| (element.topic_name(), element.partition, OffsetSpec::Latest)),
        );
        let ends = asking.each(|admin, ms| admin.submit_list_offsets(&ending, ms))?;
        for (element, end) in list.iter_mut().filter(|element| element.offset == OFFSET_END).zip(ends) {
            element.offset = end?.unwrap_or(0);
        }
        let named = partitions_of(&list)?.into_iter().zip(list.iter());
        let limits: Vec<_> =
            named.map(|((topic, partition), element)| (topic, partition, element.offset)).collect();
        let results = asking.each(|admin, ms| admin.submit_delete_records(&limits, ms))?;
        for (element, result) in list.iter_mut().zip(results) {
            (element.code, element.offset) = (code_of(&result), result.unwrap_or(OFFSET_INVALID));
        }
        Ok(list)
    });
}

#[derive(Clone)]
struct Elections(c_int, Option<List>);

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_ElectLeaders_new(kind: c_int, partitions: Option<&List>) -> Box<Elections> {
    Box::new(Elections(kind, partitions.cloned()))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_ElectLeaders(
    handle: &Handle,
    elections: &Elections,
    options: Option<&Options>,
    queue: &QueueRef,
) {
    let Elections(kind, list) = elections.clone();
    Request(handle, options, queue).run(Kind::ElectLeaders, move |asking| {
        let election =
            *[Election::Preferred, Election::Unclean].get(kind as usize).ok_or(Code::INVALID_ARG)?;
        let list = list.ok_or_else(|| {
            Error::new(Code::NOT_IMPLEMENTED, "pollka elects only for the partitions that are named")
        })?;
        let named = partitions_of(&list)?;
        let results = asking.each(|admin, ms| admin.submit_elect_leaders(election, &named, ms))?;
        let verdict = |result: Fallible<bool>| {
            if result? { Ok(OFFSET_INVALID) } else { Err(ELECTION_NOT_NEEDED.into()) }
        };
        Ok(outcomes(&list, results.into_iter().map(verdict).collect()))
    });
}

destroyers! {
    List: rd_kafka_DeleteRecords_destroy rd_kafka_DeleteRecords_destroy_array;
    Elections: rd_kafka_ElectLeaders_destroy;
}

getters! {
    rd_kafka_DeleteRecords_new(limits: List) -> Box<List> = Box::new(limits.clone());
    rd_kafka_DeleteRecords_result_offsets(taken: Taken) -> Option<&List> = taken.result();
    rd_kafka_ListOffsets_result_infos(taken: Taken, count: Out<usize>) -> *const Box<Outcome> = items(taken, count);
    rd_kafka_ListOffsetsResultInfo_topic_partition(outcome: Outcome) -> &Element = &outcome.element;
    // pollka does not keep the record's time.
    rd_kafka_ListOffsetsResultInfo_timestamp(_outcome: Outcome) -> i64 = -1;
    rd_kafka_ElectLeaders_result_partitions(taken: Taken, count: Out<usize>) -> *const Box<Outcome> = items(taken, count);
    rd_kafka_topic_partition_result_partition(outcome: Outcome) -> &Element = &outcome.element;
    rd_kafka_topic_partition_result_error(outcome: Outcome) -> Option<&Error> = outcome.error.as_deref();
}
