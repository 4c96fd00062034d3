import os
from concurrent.futures import ThreadPoolExecutor

from confluent_kafka import OFFSET_INVALID, KafkaError

from common import PARTITIONS, PATIENCE, TOPIC, at, committed, consumer, exists, fill, offsets, raised, take, until


def commits_are_stored_and_reported():
    fill(10, [0])
    heard = []
    reader = consumer(enable_auto_commit=False, on_commit=lambda error, found: heard.append((error, found)))
    reader.subscribe([TOPIC])
    messages = take(reader, 10)
    assert committed(reader) == [OFFSET_INVALID] * 4
    assert [found.offset for found in reader.commit(messages[2], asynchronous=False)] == [3]
    assert committed(reader)[0] == 3
    for message in messages[3:6]:
        reader.commit(message, asynchronous=True)
    until(lambda: heard and heard[-1][1][0].offset == 6, lambda: reader.poll(0.05))
    assert [(error, found[0].offset) for error, found in heard[-3:]] == [(None, 4), (None, 5), (None, 6)]
    reader.commit(asynchronous=False)
    assert committed(reader)[0] == 10
    assert raised(lambda: reader.commit(asynchronous=False)).code() == KafkaError._NO_OFFSET
    reader.commit(offsets=[at(0, 1), at(3, 0)], asynchronous=True)
    reader.close()
    assert committed(consumer()) == [1, OFFSET_INVALID, OFFSET_INVALID, 0]


def a_commit_of_what_is_stored_counts_from_what_the_group_has():
    fill(5, [0])
    reader = consumer(enable_auto_commit=False)
    reader.subscribe([TOPIC])
    first, *_, last = take(reader, 5)
    for message in (last, first):
        reader.commit(message, asynchronous=False)
    reader.commit(asynchronous=False)
    assert committed(reader)[0] == 5
    reader.close()


def nothing_comes_of_a_subscription_that_has_ended():
    fill(100, [0])
    reader = consumer()
    for end in (lambda: reader.subscribe([TOPIC + "-missing"]), reader.unsubscribe):
        reader.subscribe([TOPIC])
        until(lambda: is_record(reader.poll(0.05)))
        end()
        assert not is_record(reader.poll(0))
        until(lambda: not reader.assignment(), lambda: reader.poll(0))
    reader.assign([at(0, 50)])
    assert offsets(take(reader, 1)) == [50]
    reader.close()


def is_record(message):
    return exists(message) and not message.error()


def closing_commits_only_what_was_stored():
    fill(100, [1])
    reader = consumer()
    reader.subscribe([TOPIC])
    take(reader, 7)
    reader.close()
    reader = consumer(enable_auto_offset_store=False)
    reader.subscribe([TOPIC])
    messages = take(reader, 5)
    assert offsets(messages) == [7, 8, 9, 10, 11]
    reader.store_offsets(messages[1])
    reader.close()
    assert committed(consumer())[1] == 9


def seeking_and_pausing_skip_nothing():
    fill(50, [0])
    reader = consumer(enable_partition_eof=True)
    reader.assign([at(0, 10)])
    assert offsets(take(reader, 2)) == [10, 11]
    reader.pause([at(0)])
    assert reader.poll(0.2) is None
    reader.resume([at(0)])
    assert offsets(take(reader, 2)) == [12, 13]
    assert reader.position([at(0)])[0].offset == 14
    reader.seek(at(0, 47))
    *messages, end = reader.consume(4, PATIENCE)
    assert offsets(messages) == [47, 48, 49]
    assert (end.error().code(), end.offset()) == (KafkaError._PARTITION_EOF, 50)
    assert reader.get_watermark_offsets(at(0), PATIENCE) == (0, 50)
    assert reader.get_watermark_offsets(at(0), cached=True)[1] == 50
    assert reader.offsets_for_times([at(0, 1)], PATIENCE)[0].offset == 0
    reader.close()


def threads_share_a_consumer():
    fill(2000)
    reader, read = consumer(), []
    reader.subscribe([TOPIC])

    def work(_):
        until(lambda: len(read) >= 8000, lambda: read.extend(filter(exists, [reader.poll(0.05)])))

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, range(4)))
    reader.close()
    places = sorted((message.partition(), message.offset()) for message in read)
    assert places == [(partition, offset) for partition in PARTITIONS for offset in range(2000)]
    assert committed(consumer()) == [2000] * 4


def an_exception_in_a_callback_reaches_the_caller():
    def refuse(*_):
        raise LookupError("from the callback")

    fill(1, [0])
    reader = consumer()
    reader.subscribe([TOPIC], on_assign=refuse)
    assert raised(lambda: reader.poll(PATIENCE), LookupError) == "from the callback"
    assert offsets(take(reader, 1)) == [0]
    reader.close()


def a_missing_topic_is_reported():
    reader = consumer()
    reader.subscribe([TOPIC + "-missing"])
    assert reader.poll(PATIENCE).error().code() == KafkaError.UNKNOWN_TOPIC_OR_PART
    reader.close()


def markers_are_passed():
    """Partition 0 has a committed record, 2 an aborted one, and 1 both. Each is followed by its marker."""
    reader = consumer(group_id=f"{TOPIC}-{os.getpid()}", auto_commit_interval_ms=100)
    reader.subscribe([TOPIC])
    assert offsets(take(reader, 2)) == [0, 0]
    until(lambda: committed(reader) == [2, 4, 2, OFFSET_INVALID], lambda: reader.poll(0.05))
    assert [found.offset for found in reader.position([at(0), at(1), at(2)])] == [2, 4, 2]
    reader.close()


def an_idle_consumer_renews_its_automatic_commit():
    fill(5, [0])
    reader, other = consumer(auto_commit_interval_ms=50), consumer(enable_auto_commit=False)
    reader.assign([at(0)])
    take(reader, 5)
    for _ in range(2):
        until(lambda: committed(other)[0] == 5, lambda: reader.poll(0.05))
        other.commit(offsets=[at(0, 1)], asynchronous=False)
    reader.close()
    other.close()
