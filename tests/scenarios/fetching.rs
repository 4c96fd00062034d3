//! Logs with holes, markers, and replies that end in the middle of a batch.

use std::thread;
use std::time::Duration;

use pollka::{ErrorCode, ErrorKind, Event, IsolationLevel, Offset};

use crate::batches::{compacted, marker, transactional};
use crate::clients::*;
use crate::data::*;
use crate::mock::Mock;
use crate::support::{Cluster, java, kcat, unique_name};

fn with_log(batches: &[Vec<u8>]) -> Mock {
    let mock = Mock::new(1);
    mock.partition(0, |partition| batches.iter().for_each(|batch| _ = partition.append(batch)));
    mock
}

/// Reads from every offset, with one batch in each fetch and with all of them.
#[track_caller]
fn assert_delivers(mock: &Mock, isolation: IsolationLevel, expected: &[i64]) {
    let end = mock.partition(0, |partition| partition.end_offset());
    for (start, fetch_bytes) in (0..=end).flat_map(|start| [(start, 1), (start, 1 << 20)]) {
        let config = config(&mock.topic).isolation_level(isolation).fetch_max_bytes(fetch_bytes);
        let mut reader = consumer(config.memory(256 << 10).partition_eof(true), &mock.topic);
        reader.seek(mock.topic.name(), 0, Offset::At(start)).unwrap();
        let rest: Vec<_> = expected.iter().copied().filter(|&offset| offset >= start).collect();
        assert_eq!(offsets(&read_to_end(&mut reader)), rest, "from {start}, {fetch_bytes} bytes at a time");
        assert_eq!(reader.position(mock.topic.name(), 0), Some(end));
    }
}

#[test]
fn batches_that_compaction_emptied_or_shortened_are_passed() {
    let (tailless, headless) = (compacted(&[(0, b"a")], 4), compacted(&[(2, b"b")], 3));
    let mock =
        with_log(&[tailless, compacted(&[], 3), headless, compacted(&[(1, b"c")], 3), compacted(&[], 2)]);
    assert_delivers(&mock, IsolationLevel::ReadCommitted, &[0, 9, 11]);
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_log_that_kafka_compacted_is_read_as_kcat_reads_it() {
    let configs = [("cleanup.policy", "compact"), ("segment.ms", "100"), ("min.cleanable.dirty.ratio", "0")];
    let topic = Cluster::auto().topic_with("compacted", 1, 1, &configs);
    // The first batch loses its tail. The second loses everything, and is kept as its producer's last.
    for keys in [["kept", "a", "b"], ["a", "b", "c"], ["a", "b", "c"]] {
        write(config(&topic), &topic, &keys.map(|key| numbered(0..1, 20).remove(0).with_key(key)));
    }
    // The cleaner leaves the newest segment alone, and a later timestamp starts another.
    let later = keyed(numbered(0..1, 20)).remove(0).with_timestamp(TIMESTAMP_MS + 60_000);
    write(config(&topic), &topic, &[later]);
    let survivors = until("the cleaner", || {
        thread::sleep(Duration::from_millis(300));
        Some(kcat::read(&topic, &[])).filter(|found| offsets(found) == [0, 6, 7, 8, 9])
    });
    assert_same(&read(config(&topic), &topic), &survivors);
    assert_same(&read(config(&topic).fetch_max_bytes(1), &topic), &survivors);
}

#[test]
fn markers_are_hidden_and_passed_at_either_isolation_level() {
    // The first two have no transaction, and so no entry in the list of aborted ones.
    let (stray, records) = ([marker(7, false), marker(8, true)], transactional(7, &[b"a"]));
    let ends = [marker(7, true), records.clone(), marker(7, false), marker(7, false)];
    let mock = with_log(&[&stray[..], &[records], &ends].concat());
    assert_delivers(&mock, IsolationLevel::ReadCommitted, &[2]);
    assert_delivers(&mock, IsolationLevel::ReadUncommitted, &[2, 4]);
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_fetch_may_start_on_the_abort_marker_of_deleted_records() {
    let topic = Cluster::auto().topic("marker", 1);
    let mut java = java::Producer::start(topic.cluster(), &[("transactional.id", &unique_name("id"))]);
    java.begin();
    java.send(&topic, &numbered(0..3, 20));
    java.abort();
    java.begin();
    let committed = java.send(&topic, &numbered(3..6, 20));
    java.commit();
    topic.delete_records(0, 3);
    assert_eq!(offsets(&committed), [4, 5, 6]);
    assert_same(&take(&mut consumer(config(&topic).fetch_max_bytes(1), &topic), 3), &committed);
}

#[test]
fn an_unsorted_list_of_aborted_transactions_leaks_nothing() {
    let record = |producer| transactional(producer, &[b"r"]);
    let first = [record(1), record(2), record(3), marker(1, false), record(1), marker(3, false)];
    let second = [marker(1, true), record(1), marker(2, false), marker(1, false), record(2), marker(2, true)];
    let mock = with_log(&[first, second].concat());
    mock.server.with(|cluster| cluster.options.reverses_aborted = true);
    assert_delivers(&mock, IsolationLevel::ReadCommitted, &[4, 10]);
}

#[test]
fn more_open_transactions_than_the_table_holds_name_a_budget_that_reads_them() {
    let records = (1..=300).map(|producer| transactional(producer, &[b"r"]));
    let markers = (1..=300).map(|producer| marker(producer, producer == 300));
    let mock = with_log(&records.chain(markers).collect::<Vec<_>>());
    let mut reader = consumer(config(&mock.topic).memory(256 << 10), &mock.topic);
    let error = reader.poll(30_000).unwrap_err();
    let ErrorKind::BatchTooLarge { budget_bytes, .. } = error.kind() else { panic!("{error}") };
    assert_eq!(offsets(&read(config(&mock.topic).memory(budget_bytes as usize), &mock.topic)), [299]);
}

fn assert_every_cut_is_harmless(cuts_first_batch: bool) {
    let mock = Mock::new(2);
    // With one leader, the next partition's bytes follow the cut.
    mock.partition(1, |partition| partition.elect(1));
    let written = write(config(&mock.topic).batch_records(2), &mock.topic, &dealt(numbered(0..12, 10), 0..2));
    let (written, batch_bytes) = (by_partition(written), mock.topic.stored_batches(0)[0].size_bytes as u32);
    mock.server.with(|cluster| cluster.options.cuts_first_batch = cuts_first_batch);
    for limit in 1..=2 * batch_bytes {
        let config = config(&mock.topic).memory(256 << 10).partition_fetch_bytes(limit).retry_backoff_ms(1);
        assert_same(&read(config, &mock.topic), &written);
    }
}

#[test]
fn a_last_batch_cut_at_any_byte_is_fetched_again() {
    assert_every_cut_is_harmless(false);
}

#[test]
fn a_first_batch_cut_at_any_byte_is_asked_for_with_a_higher_limit() {
    assert_every_cut_is_harmless(true);
}

#[test]
fn a_batch_that_never_comes_whole_is_reported_and_not_fetched_in_a_tight_loop() {
    let mut batch = compacted(&[(0, b"value")], 1);
    batch.pop();
    let mock = with_log(&[batch]);
    let mut reader = consumer(config(&mock.topic).retry_backoff_ms(10), &mock.topic);
    let error = until("a complaint", || {
        assert!(reader.poll(100).unwrap().is_none());
        assert!(reader.stats().requests < 100, "{:?}", reader.stats());
        if let Event::Error(error) = reader.next_event()? { Some(error) } else { None }
    });
    assert_eq!((error.kind(), error.offset()), (ErrorKind::Broker(ErrorCode::CORRUPT_MESSAGE), Some(0)));
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn batches_that_kafka_cuts_short_are_fetched_again() {
    for cluster in [Cluster::auto(), Cluster::old()] {
        let topic = cluster.topic("cut", 2);
        let written = write(config(&topic).batch_records(2), &topic, &dealt(numbered(0..20, 50), 0..2));
        let batch_bytes = topic.stored_batches(0)[0].size_bytes as u32;
        // In the offset, the length, the rest of the header, and the records.
        for extra in [1, 10, 12, 60, 61, batch_bytes - 1] {
            let config = config(&topic).partition_fetch_bytes(batch_bytes + extra);
            assert_same(&read(config, &topic), &by_partition(written.clone()));
        }
    }
}

#[test]
fn fetching_ahead_stops_at_the_limit_and_goes_on_while_batches_are_held() {
    let mock = Mock::new(1);
    let written = write(config(&mock.topic).batch_records(1), &mock.topic, &numbered(0..40, 1_000));
    let batch_bytes = mock.topic.stored_batches(0)[0].size_bytes;
    // A batch beyond the limit comes alone.
    for (limit, ahead) in [(1, 1), (5 * batch_bytes, 5)] {
        let mut reader = consumer(config(&mock.topic).fetch_queue_bytes(limit as u32), &mock.topic);
        until("the queue to fill", || {
            reader.poll_io(20).unwrap();
            (reader.stats().queued_bytes >= ahead * batch_bytes).then_some(())
        });
        reader.poll_io(100).unwrap();
        assert!(reader.stats().queued_bytes < (ahead + 1) * batch_bytes, "{:?}", reader.stats());
        assert_ne!(reader.watch_io().timeout_ms, Some(0));
        let held: Vec<_> = written.iter().map(|_| promptly(|| next_batch(&mut reader))).collect();
        assert_same(&held.iter().flat_map(messages).collect::<Vec<_>>(), &written);
    }
}
