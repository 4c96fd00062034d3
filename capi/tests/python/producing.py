import base64
import json
import logging
import logging.handlers
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from confluent_kafka import TIMESTAMP_CREATE_TIME, KafkaError

from common import PARTITIONS, PATIENCE, TOPIC, at, consumer, producer, raised, take, until


def reports_and_messages_have_what_was_sent():
    now = int(time.time() * 1000)
    headers = [("a", b"1"), ("none", None), ("a", b"")]
    sent = [(b"key", b"\0value"), (None, b""), (b"", None), (b"large", bytes(900_000))]
    reports = []
    writer = producer()
    for key, value in sent:
        writer.produce(TOPIC, value, key, 2, lambda *report: reports.append(report), timestamp=now, headers=headers)
    assert len(writer) == len(sent) and not reports
    assert writer.flush(PATIENCE) == 0
    assert [error for error, _ in reports] == [None] * len(sent)
    reader = consumer()
    reader.assign([at(2)])
    read = take(reader, len(sent))
    for messages in (read, [message for _, message in reports]):
        assert [(message.key(), message.value()) for message in messages] == sent
        for offset, message in enumerate(messages):
            assert (message.topic(), message.partition(), message.offset()) == (TOPIC, 2, offset)
            assert message.timestamp() == (TIMESTAMP_CREATE_TIME, now)
    assert all(message.headers() == headers for message in read)
    reader.close()


def refusals_and_failed_deliveries_have_their_codes():
    assert raised(lambda: producer(no_such_thing=1)).code() == KafkaError._INVALID_ARG
    codes = []

    def note(error, _):
        codes.append(error.code())

    writer = producer(queue_buffering_max_messages=2, linger_ms=100_000)
    assert raised(lambda: writer.produce(TOPIC, bytes(2_000_000))).code() == KafkaError.MSG_SIZE_TOO_LARGE
    for _ in range(2):
        writer.produce(TOPIC, "waits", on_delivery=note)
    raised(lambda: writer.produce(TOPIC, "one too many"), BufferError)
    writer.purge()
    assert writer.flush(PATIENCE) == 0
    assert codes == [KafkaError._PURGE_QUEUE] * 2

    writer = producer()
    writer.produce(TOPIC, "nowhere", partition=99, on_delivery=note)
    assert writer.flush(PATIENCE) == 0
    assert codes[2:] == [KafkaError._UNKNOWN_PARTITION]


def threads_share_a_producer_while_another_polls():
    count, reports, writer = 2000, [], producer(queue_buffering_max_messages=500)

    def note(error, message):
        reports.append((error, message.partition(), message.offset(), int(message.value())))

    def send(partition):
        number = 0
        while number < count:
            try:
                writer.produce(TOPIC, str(number), partition=partition, on_delivery=note)
                number += 1
            except BufferError:
                time.sleep(0.001)

    with ThreadPoolExecutor() as pool:
        senders = pool.map(send, PARTITIONS)
        until(lambda: len(reports) == count * len(PARTITIONS), lambda: writer.poll(-1))
        list(senders)
    assert set(reports) == {(None, partition, at, at) for partition in PARTITIONS for at in range(count)}


def logs_and_statistics_come_on_the_polling_thread():
    logger, lines, statistics = logging.Logger("kafka"), logging.handlers.BufferingHandler(100_000), []
    logger.addHandler(lines)
    writer = producer(logger=logger, debug="broker", client_id="counted", statistics_interval_ms=50,
                      stats_cb=lambda text: statistics.append(json.loads(text)))
    writer.produce(TOPIC, "one")
    until(lambda: lines.buffer and statistics and statistics[-1]["txmsgs"] == 1, lambda: writer.poll(0.05))
    assert {line.thread for line in lines.buffer} == {threading.get_ident()}
    assert (statistics[-1]["client_id"], statistics[-1]["type"]) == ("counted", "producer")
    assert any(broker["state"] == "UP" for broker in statistics[-1]["brokers"].values())


def tokens_come_from_the_callback():
    asked = []

    def token(config):
        asked.append(config)
        now = time.time()
        parts = [{"alg": "none"}, {"sub": "gateway", "iat": int(now), "exp": int(now) + 600}]
        encoded = [base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts]
        # The first one soon needs replacing.
        return ".".join(encoded) + ".", now + (2 if len(asked) == 1 else 600)

    login = dict(security_protocol="sasl_plaintext", sasl_mechanisms="OAUTHBEARER", oauth_cb=token,
                 sasl_oauthbearer_config="for the callback")
    writer = producer(**login)
    writer.produce(TOPIC, "let in", partition=0)
    until(lambda: len(asked) == 2 and len(writer) == 0, lambda: writer.poll(0.05))
    assert TOPIC in writer.list_topics(TOPIC, PATIENCE).topics
    reader = consumer(**login)
    reader.subscribe([TOPIC])
    assert take(reader, 1)[0].value() == b"let in"
    reader.close()
    assert asked == ["for the callback"] * 3
