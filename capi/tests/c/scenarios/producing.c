/* The ways to produce, what they own, and their reports. */
#include "harness.h"

enum { COPY = RD_KAFKA_MSG_F_COPY, FREE = RD_KAFKA_MSG_F_FREE, ANY = RD_KAFKA_PARTITION_UA };

static pthread_t caller;

static void show_report(rd_kafka_t *rk, const rd_kafka_message_t *message, void *opaque) {
    CHECK(pthread_equal(pthread_self(), caller) && opaque == &caller);
    OK(strcmp(rd_kafka_topic_name(message->rkt), topic));
    /* It would hang if a lock were held. */
    CHECK(rd_kafka_outq_len(rk) >= 0);
    CHECK(message->err || (rd_kafka_message_latency(message) >= 0 && rd_kafka_message_broker_id(message) >= 0));
    printf("status %d, own payload %d, opaque %d: ", rd_kafka_message_status(message),
           message->_private && message->payload == message->_private, message->_private != NULL);
    show_message(message);
}

static rd_kafka_conf_t *showing(const char *settings) {
    rd_kafka_conf_t *conf = configure(settings);
    caller = pthread_self();
    rd_kafka_conf_set_opaque(conf, &caller);
    rd_kafka_conf_set_dr_msg_cb(conf, show_report);
    return conf;
}

static void finish(rd_kafka_t *rk, rd_kafka_topic_t *rkt) {
    if (rkt) rd_kafka_topic_destroy(rkt);
    OK(rd_kafka_flush(rk, PATIENCE_MS));
    EQUAL(rd_kafka_outq_len(rk), 0);
    rd_kafka_destroy(rk);
}

SCENARIO(payloads_are_copied_freed_or_borrowed_as_flagged) {
    rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, showing("message.max.bytes=1000"));
    rd_kafka_topic_t *rkt = open_topic(rk, topic, "");
    char copied[] = "copied", borrowed[] = "borrowed", key[] = "key", *freed = strdup("freed");
    OK(rd_kafka_produce(rkt, 0, COPY, copied, 6, key, 3, copied));
    copied[0] = key[0] = '!';
    OK(rd_kafka_produce(rkt, 0, FREE, freed, 5, NULL, 0, freed));
    OK(rd_kafka_produce(rkt, 0, 0, borrowed, 8, "", 0, borrowed));
    OK(rd_kafka_produce(rkt, 0, FREE, NULL, 0, key, 3, NULL));
    OK(rd_kafka_produce(rkt, 0, COPY, "", 0, NULL, 0, NULL));
    char *refused = calloc(2000, 1);
    REFUSED(rd_kafka_produce(rkt, 0, FREE, refused, 2000, NULL, 0, NULL), -1, MSG_SIZE_TOO_LARGE);
    EQUAL(errno, EMSGSIZE);
    free(refused);
    /* The topic goes while its messages are still queued. */
    finish(rk, rkt);
    show_partition(0, 5);
}

SCENARIO(payloads_are_freed_with_no_report_and_at_destroy) {
    rd_kafka_t *handles[] = {open_online(RD_KAFKA_PRODUCER, configure("")), open_offline(RD_KAFKA_PRODUCER, counting(""))};
    for (int at = 0; at < 2; at++) {
        OK(rd_kafka_producev(handles[at], RD_KAFKA_V_TOPIC(topic), RD_KAFKA_V_PARTITION(0),
                             RD_KAFKA_V_VALUE(strdup("freed"), 5), RD_KAFKA_V_MSGFLAGS(FREE), RD_KAFKA_V_END));
    }
    finish(handles[0], NULL);
    rd_kafka_destroy(handles[1]);
    EQUAL(delivered + failed, 0);
    show_partition(0, 1);
}

SCENARIO(fields_and_headers_go_through_producev_and_produceva) {
    rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, showing(""));
    rd_kafka_topic_t *rkt = open_topic(rk, topic, "");
    OK(rd_kafka_producev(rk, RD_KAFKA_V_RKT(rkt), RD_KAFKA_V_PARTITION(1), RD_KAFKA_V_KEY("k", 1),
                         RD_KAFKA_V_VALUE("listed", 6), RD_KAFKA_V_HEADER("a", "1", -1), RD_KAFKA_V_HEADER("b", NULL, 0),
                         RD_KAFKA_V_TIMESTAMP(0), RD_KAFKA_V_OPAQUE(rk), RD_KAFKA_V_END));
    rd_kafka_headers_t *headers = rd_kafka_headers_new(1);
    rd_kafka_header_add(headers, "c", -1, "3", -1);
    /* After each failure the headers are still the caller's. */
    FAILS(rd_kafka_producev(rk, RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_END), _INVALID_ARG);
    FAILS(rd_kafka_producev(rk, RD_KAFKA_V_RKT(rkt), RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_HEADER("a", "1", 1),
                            RD_KAFKA_V_END), _CONFLICT);
    rd_kafka_vu_t fields[] = {{RD_KAFKA_VTYPE_PARTITION, {.i32 = 1}}, {RD_KAFKA_VTYPE_VALUE, {.mem = {"given", 5}}},
                              {RD_KAFKA_VTYPE_HEADERS, {.headers = headers}}, {RD_KAFKA_VTYPE_TOPIC, {.cstr = topic}}};
    rd_kafka_error_t *error = rd_kafka_produceva(rk, fields, 2);
    FAILS(rd_kafka_error_code(error), _INVALID_ARG);
    puts(rd_kafka_error_name(error));
    rd_kafka_error_destroy(error);
    EQUAL(rd_kafka_produceva(rk, fields, 4), NULL);
    finish(rk, rkt);
    show_partition(1, 2);
}

SCENARIO(a_batch_gives_each_message_its_own_result) {
    rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, showing("message.max.bytes=1000 queue.buffering.max.messages=3"));
    rd_kafka_topic_t *rkt = open_topic(rk, topic, "");
    static char large[2000];
    rd_kafka_message_t batch[6] = {0};
    for (int at = 0; at < 6; at++) batch[at] = (rd_kafka_message_t){.partition = 2, .payload = &"abcdef"[at], .len = 1};
    batch[1].payload = large, batch[1].len = sizeof large, batch[2]._private = rk;
    EQUAL(rd_kafka_produce_batch(rkt, ANY, COPY | RD_KAFKA_MSG_F_PARTITION, batch, 6), 3);
    for (int at = 0; at < 6; at++) puts(rd_kafka_err2name(batch[at].err));
    finish(rk, rkt);
}

static int partition_of[40];

static void note_partition(rd_kafka_t *rk, const rd_kafka_message_t *message, void *opaque) {
    *(int *)message->_private = message->err ? message->err : message->partition;
}

static int32_t choose(const rd_kafka_topic_t *rkt, const void *key, size_t len, int32_t count, void *topic_opaque,
                      void *message_opaque) {
    CHECK(count == 3 && topic_opaque == partition_of && rd_kafka_topic_opaque(rkt) == partition_of);
    CHECK(len > 4 && !memcmp(key, "key ", 4) && !rd_kafka_topic_partition_available(rkt, -1));
    return ((int *)message_opaque - partition_of) % 4;
}

static void place_keys(const char *settings, int is_custom) {
    rd_kafka_conf_t *conf = configure(settings);
    rd_kafka_conf_set_dr_msg_cb(conf, note_partition);
    rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, conf);
    rd_kafka_topic_conf_t *own = is_custom ? rd_kafka_default_topic_conf_dup(rk) : NULL;
    if (own) rd_kafka_topic_conf_set_partitioner_cb(own, choose), rd_kafka_topic_conf_set_opaque(own, partition_of);
    rd_kafka_topic_t *rkt = rd_kafka_topic_new(rk, topic, own);
    for (int at = 0; at < 40; at++) {
        /* Half go before the partitions are known, and half after. */
        if (at == 20) OK(rd_kafka_flush(rk, PATIENCE_MS));
        char key[16];
        if (rd_kafka_produce(rkt, ANY, COPY, "v", 1, key, sprintf(key, "key %d", at), &partition_of[at])) {
            partition_of[at] = rd_kafka_last_error();
        }
    }
    finish(rk, rkt);
    for (int at = 0; at < 40; at++) {
        printf("%d%c", partition_of[at], at < 39 ? ' ' : '\n');
        if (is_custom) EQUAL(partition_of[at], at % 4 < 3 ? at % 4 : RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION);
    }
}

SCENARIO(keys_go_to_the_same_partitions) {
    place_keys("", 0);
    place_keys("partitioner=murmur2_random", 0);
    place_keys("partitioner=fnv1a", 0);
}

SCENARIO(a_custom_partitioner_gets_both_opaques) { place_keys("", 1); }

SCENARIO(a_missing_partition_or_topic_fails_its_messages) {
    rd_kafka_t *rk = open_offline(RD_KAFKA_PRODUCER, counting("topic.metadata.propagation.max.ms=100"));
    OK(send_text(rk, 9, "early"));
    EQUAL(rd_kafka_brokers_add(rk, brokers), 3);
    OK(rd_kafka_flush(rk, PATIENCE_MS));
    FAILS(last_failure, _UNKNOWN_PARTITION);
    FAILS(send_text(rk, 9, "late"), _UNKNOWN_PARTITION);
    char absent[300];
    sprintf(absent, "%s-absent", topic);
    OK(rd_kafka_producev(rk, RD_KAFKA_V_TOPIC(absent), RD_KAFKA_V_END));
    finish(rk, NULL);
    EQUAL(failed, 2);
    puts(rd_kafka_err2name(last_failure));
}

SCENARIO(a_topic_has_its_own_timeout) {
    rd_kafka_t *rk = open_offline(RD_KAFKA_PRODUCER, showing(""));
    rd_kafka_topic_t *hasty = open_topic(rk, topic, "message.timeout.ms=50"), *patient = open_topic(rk, "patient", "");
    OK(rd_kafka_produce(patient, 0, COPY, "waits", 5, NULL, 0, NULL));
    OK(rd_kafka_produce(hasty, 0, COPY, "expires", 7, NULL, 0, NULL));
    UNTIL(rd_kafka_outq_len(rk) == 1, rd_kafka_poll(rk, 100));
    FAILS(rd_kafka_flush(rk, 20), _TIMED_OUT);
    rd_kafka_topic_destroy(hasty);
    rd_kafka_topic_destroy(patient);
    rd_kafka_destroy(rk);
}

/* The test looks at how the batch was stored. */
SCENARIO(a_topic_has_its_own_codec_and_acks) {
    rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, showing("compression.codec=gzip"));
    rd_kafka_topic_t *rkt = open_topic(rk, topic, "compression.codec=lz4 acks=0");
    char text[400];
    OK(rd_kafka_produce(rkt, 0, COPY, memset(text, 'z', sizeof text), sizeof text, NULL, 0, NULL));
    OK(rd_kafka_flush(rk, PATIENCE_MS));
    show_partition(0, 1);
    finish(rk, rkt);
}

SCENARIO(purging_reports_what_was_queued) {
    rd_kafka_t *rk = open_offline(RD_KAFKA_PRODUCER, showing(""));
    OK(send_text(rk, 0, "one"));
    OK(send_text(rk, 0, "two"));
    FAILS(rd_kafka_flush(rk, 0), _TIMED_OUT);
    FAILS(rd_kafka_purge(rk, 0x80), _INVALID_ARG);
    EQUAL(rd_kafka_outq_len(rk), 2);
    OK(rd_kafka_purge(rk, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT));
    OK(rd_kafka_flush(rk, 0));
    rd_kafka_destroy(rk);
}

SCENARIO(flush_does_not_wait_for_linger) {
    rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, counting("linger.ms=200000"));
    for (int round = 1; round <= 2; round++) {
        OK(send_text(rk, 0, "now"));
        OK(rd_kafka_flush(rk, PATIENCE_MS));
        EQUAL(delivered, round);
    }
    rd_kafka_destroy(rk);
}

static void on_bare_report(rd_kafka_t *rk, void *payload, size_t len, rd_kafka_resp_err_t err, void *opaque,
                           void *message_opaque) {
    delivered += !err && len == 4 && !memcmp(payload, "bare", 4) && message_opaque == why;
}

SCENARIO(the_older_report_callback_gets_the_payload) {
    rd_kafka_conf_t *conf = configure("");
    rd_kafka_conf_set_dr_cb(conf, on_bare_report);
    rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, conf);
    rd_kafka_topic_t *rkt = open_topic(rk, topic, "");
    OK(rd_kafka_produce(rkt, ANY, COPY, "bare", 4, NULL, 0, why));
    EQUAL(rd_kafka_poll(rk, PATIENCE_MS), 1);
    EQUAL(delivered, 1);
    finish(rk, rkt);
}

SCENARIO(only_failures_are_reported_if_asked) {
    rd_kafka_t *rk = open_offline(RD_KAFKA_PRODUCER, counting("delivery.report.only.error=true"));
    OK(send_text(rk, 0, "stored"));
    OK(send_text(rk, 9, "lost"));
    rd_kafka_brokers_add(rk, brokers);
    finish(rk, NULL);
    CHECK(delivered == 0 && failed == 1);
}

static int fill_queue(const char *settings, size_t size) {
    rd_kafka_t *rk = open_offline(RD_KAFKA_PRODUCER, counting(settings));
    rd_kafka_topic_t *rkt = open_topic(rk, topic, "");
    static char value[10000];
    int count = 0;
    while (!rd_kafka_produce(rkt, ANY, COPY, value, size, NULL, 0, NULL)) count++;
    EQUAL(errno, ENOBUFS);
    FAILS(rd_kafka_last_error(), _QUEUE_FULL);
    EQUAL(rd_kafka_outq_len(rk), count);
    rd_kafka_topic_destroy(rkt);
    rd_kafka_destroy(rk);
    return count;
}

SCENARIO(the_queue_is_full_at_its_limits) {
    EQUAL(fill_queue("queue.buffering.max.messages=10", 1), 10);
    EQUAL(fill_queue("queue.buffering.max.kbytes=103", 10000), 10);
}

SCENARIO(delivery_makes_room_in_the_queue) {
    for (int is_reported = 0; is_reported < 2; is_reported++) {
        rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, (is_reported ? counting : configure)("queue.buffering.max.kbytes=1"));
        rd_kafka_topic_t *rkt = open_topic(rk, topic, "");
        static char value[1000];
        for (int round = 0; round < 3; round++) {
            OK(rd_kafka_produce(rkt, 0, COPY, value, 23, NULL, 0, NULL));
            OK(rd_kafka_produce(rkt, 0, COPY, value, 1000, NULL, 0, NULL));
            OK(rd_kafka_flush(rk, PATIENCE_MS));
        }
        finish(rk, rkt);
    }
}

SCENARIO(a_burst_while_offline_is_delivered_later) {
    rd_kafka_t *rk = open_offline(RD_KAFKA_PRODUCER, counting(""));
    char text[201] = {0};
    memset(text, 'b', 200);
    for (int count = 0; count < 100000; count++) OK(send_text(rk, ANY, text));
    FAILS(send_text(rk, ANY, text), _QUEUE_FULL);
    rd_kafka_brokers_add(rk, brokers);
    finish(rk, NULL);
    EQUAL(delivered, 100000);
}

SCENARIO(a_large_message_goes_there_and_back) {
    enum { SIZE = 20 << 20 };
    char *value = malloc(SIZE);
    for (int at = 0; at < SIZE; at++) value[at] = at % 251;
    rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, counting("message.max.bytes=25000000"));
    OK(rd_kafka_producev(rk, RD_KAFKA_V_TOPIC(topic), RD_KAFKA_V_PARTITION(0), RD_KAFKA_V_VALUE(value, SIZE), RD_KAFKA_V_END));
    finish(rk, NULL);
    EQUAL(delivered, 1);
    rk = open_online(RD_KAFKA_CONSUMER, grouped(""));
    assign(rk, 0, 0);
    rd_kafka_message_t *message = rd_kafka_consumer_poll(rk, PATIENCE_MS);
    CHECK(message && message->len == SIZE && !memcmp(message->payload, value, SIZE));
    offset_of(message);
    rd_kafka_destroy(rk);
    free(value);
}
