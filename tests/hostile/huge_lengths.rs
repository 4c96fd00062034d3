//! A length of 2 GiB in each kind of field is refused, or streamed for as long as bytes come.

use crate::fake::Script;
use crate::harness::batch::{self, Batch};
use crate::harness::broker::{FETCH, METADATA};
use crate::harness::compress;
use crate::limited::{LIMIT_BYTES, Outcome, consume, divert_child};

/// Short of the largest frame by enough to fit inside one.
const HUGE: i64 = i32::MAX as i64 - 1_000;
const PADDING_BYTES: usize = LIMIT_BYTES + (1 << 20);

// Each API with the number of a field in its newest reply.
const BROKERS_LENGTH: (i16, usize) = (METADATA, 2);
const HOST_LENGTH: (i16, usize) = (METADATA, 4);
const RECORDS_LENGTH: (i16, usize) = (FETCH, 14);

#[test]
fn a_huge_frame_is_streamed() {
    divert_child();
    let (records, lie) = (one_record(0, &batch::records(1, 10)), Some((FETCH, Vec::new())));
    let outcome = consume(Script { records, lie, padding_bytes: PADDING_BYTES, port_shift: 0 }, 2);
    assert_eq!(outcome.records, 1);
    assert_streamed(&outcome);
}

#[test]
fn a_huge_array_is_refused() {
    divert_child();
    assert_refused(&claim(BROKERS_LENGTH, 0, Vec::new()), "an array is longer than its reply");
    // A frame with room for it gets as far as the first entry that makes no sense.
    assert_refused(&claim(BROKERS_LENGTH, PADDING_BYTES, Vec::new()), "BadAdvertisedAddress");
}

#[test]
fn a_huge_string_is_refused_or_streamed() {
    divert_child();
    assert_refused(&claim(HOST_LENGTH, 0, Vec::new()), "a field is longer than its reply");
    assert_streamed(&claim(HOST_LENGTH, PADDING_BYTES, Vec::new()));
}

#[test]
fn huge_records_are_refused() {
    divert_child();
    assert_refused(&claim(RECORDS_LENGTH, 0, Vec::new()), "a field is longer than its reply");
    assert_refused(&claim(RECORDS_LENGTH, PADDING_BYTES, Vec::new()), "UnreadableBatch");
}

#[test]
fn a_huge_batch_is_refused_with_its_size() {
    divert_child();
    let mut records = one_record(0, &batch::records(1, 10));
    records[8..12].copy_from_slice(&(HUGE as i32 - 12).to_be_bytes());
    let refusal = format!("BatchTooLarge {{ needed_bytes: {HUGE},");
    assert_refused(&claim(RECORDS_LENGTH, PADDING_BYTES, records.clone()), &refusal);
    assert_refused(&consume(Script { records, ..Script::default() }, 1), &refusal);
}

#[test]
fn a_huge_record_is_refused() {
    divert_child();
    let start = [batch::varint(HUGE), vec![0; 100]].concat();
    for records in [one_record(0, &start), one_record(1, &compress::gzip(&start))] {
        assert_refused(&consume(Script { records, ..Script::default() }, 1), "its records are malformed");
    }
}

fn one_record(attributes: i16, body: &[u8]) -> Vec<u8> {
    Batch { attributes, count: 1, body, ..Batch::default() }.encode()
}

fn claim((api, field): (i16, usize), padding_bytes: usize, records: Vec<u8>) -> Outcome {
    consume(Script { records, lie: Some((api, vec![(field, HUGE)])), padding_bytes, port_shift: 0 }, 1)
}

#[track_caller]
fn assert_refused(outcome: &Outcome, why: &str) {
    assert!(outcome.records == 0 && outcome.error.contains(why), "{outcome:?}");
}

#[track_caller]
fn assert_streamed(outcome: &Outcome) {
    assert!(outcome.received_bytes > LIMIT_BYTES && outcome.error == "Link(Closed)", "{outcome:?}");
}
