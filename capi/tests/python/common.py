"""Clients for the test's own topic, which has four partitions."""

import os
import time

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition

TOPIC = os.environ["TOPIC"]
CLUSTER = {"bootstrap.servers": os.environ["BROKERS"]}
PARTITIONS = range(4)
PATIENCE = 60


def settings(named):
    """Keywords have underscores where properties have dots. Callbacks keep theirs."""
    return {**CLUSTER, **{name if name.endswith(("_cb", "on_commit")) else name.replace("_", "."): value
                          for name, value in named.items()}}


def producer(**named):
    return Producer(settings(named))


def consumer(**named):
    usual = dict(group_id=TOPIC, auto_offset_reset="earliest", heartbeat_interval_ms=100, fetch_wait_max_ms=20)
    return Consumer(settings({**usual, **named}))


def at(partition, *offset):
    return TopicPartition(TOPIC, partition, *offset)


def fill(count, partitions=PARTITIONS):
    writer = producer(linger_ms=100)
    for partition in partitions:
        for number in range(count):
            writer.produce(TOPIC, str(number), partition=partition)
    assert writer.flush(PATIENCE) == 0


def until(is_so, step=lambda: time.sleep(0.02)):
    deadline = time.monotonic() + PATIENCE
    while not is_so():
        assert time.monotonic() < deadline, "gave up waiting"
        step()


def take(reader, count):
    messages = []
    until(lambda: len(messages) == count, lambda: messages.extend(filter(exists, [reader.poll(0.05)])))
    assert not any(message.error() for message in messages), [message.error() for message in messages]
    return messages


def exists(message):
    """A message with no value is false."""
    return message is not None


def offsets(messages):
    return [message.offset() for message in messages]


def committed(reader):
    return [found.offset for found in reader.committed([at(number) for number in PARTITIONS], PATIENCE)]


def raised(call, kind=KafkaException):
    try:
        call()
    except kind as error:
        return error.args[0]
    raise AssertionError(f"no {kind.__name__}")
