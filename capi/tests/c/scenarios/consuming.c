/* Consuming chosen partitions. */
#include "harness.h"

static rd_kafka_t *rk;
static rd_kafka_topic_t *rkt;

static void open_reader(rd_kafka_conf_t *conf, const char *topic_settings) {
    rk = open_online(RD_KAFKA_CONSUMER, conf);
    rkt = open_topic(rk, topic, topic_settings);
}

static void close_reader(int started) {
    for (int partition = 0; partition < started; partition++) OK(rd_kafka_consume_stop(rkt, partition));
    rd_kafka_topic_destroy(rkt);
    rd_kafka_destroy(rk);
}

static rd_kafka_message_t *next(int32_t partition) { return rd_kafka_consume(rkt, partition, PATIENCE_MS); }

SCENARIO(a_partition_starts_at_any_kind_of_offset) {
    fill(0, 10, 1);
    open_reader(configure("enable.partition.eof=true"), "");
    REFUSED(rd_kafka_consume(rkt, 7, 0), NULL, _UNKNOWN_PARTITION);
    int64_t starts[][2] = {{RD_KAFKA_OFFSET_BEGINNING, 0}, {4, 4}, {RD_KAFKA_OFFSET_TAIL(3), 7}, {RD_KAFKA_OFFSET_TAIL(30), 0},
                           {RD_KAFKA_OFFSET_END, 10}, {1000, 10}};
    for (int at = 0; at < 6; at++) {
        OK(rd_kafka_consume_start(rkt, 0, starts[at][0]));
        for (int64_t offset = starts[at][1]; offset < 10; offset++) EQUAL(offset_of(next(0)), offset);
        rd_kafka_message_t *end = next(0);
        CHECK(end && end->offset == 10 && end->rkt == rkt && rd_kafka_message_errstr(end));
        FAILS(error_of(end), _PARTITION_EOF);
        REFUSED(rd_kafka_consume(rkt, 0, 10), NULL, _TIMED_OUT);
        OK(rd_kafka_consume_stop(rkt, 0));
    }
    close_reader(0);
}

SCENARIO(an_offset_out_of_range_can_be_an_error) {
    open_reader(configure(""), "auto.offset.reset=error");
    OK(rd_kafka_consume_start(rkt, 0, 1000));
    FAILS(error_of(next(0)), _AUTO_OFFSET_RESET);
    close_reader(1);
}

SCENARIO(a_large_batch_of_messages_can_be_held) {
    enum { COUNT = 20000 };
    static rd_kafka_message_t *held[COUNT];
    fill(0, COUNT, 500);
    open_reader(configure(""), "");
    OK(rd_kafka_consume_start(rkt, 0, 0));
    EQUAL(rd_kafka_consume_batch(rkt, 0, PATIENCE_MS, held, COUNT), COUNT);
    EQUAL(rd_kafka_consume_batch(rkt, 0, 10, held, COUNT), 0);
    for (int at = COUNT; at--;) {
        CHECK(held[at]->len == 500 && atoi(held[at]->payload) == at);
        EQUAL(offset_of(held[at]), at);
    }
    close_reader(1);
}

SCENARIO(a_partition_that_is_ignored_holds_up_no_other) {
    enum { COUNT = 6000 };
    for (int partition = 0; partition < 2; partition++) fill(partition, COUNT, 1000);
    open_reader(configure("queued.max.messages.kbytes=1500"), "");
    for (int partition = 0; partition < 2; partition++) OK(rd_kafka_consume_start(rkt, partition, 0));
    for (int partition = 2; partition--;) {
        for (int offset = 0; offset < COUNT; offset++) EQUAL(offset_of(next(partition)), offset);
    }
    close_reader(2);
}

SCENARIO(seeking_drops_what_was_fetched) {
    fill(0, 10, 1);
    open_reader(configure(""), "");
    CHECK(rd_kafka_seek(rkt, 0, 3, PATIENCE_MS));
    OK(rd_kafka_consume_start(rkt, 0, 0));
    EQUAL(offset_of(next(0)), 0);
    int64_t seeks[][2] = {{7, 7}, {2, 2}, {RD_KAFKA_OFFSET_BEGINNING, 0}, {RD_KAFKA_OFFSET_TAIL(1), 9}};
    for (int at = 0; at < 4; at++) {
        OK(rd_kafka_seek(rkt, 0, seeks[at][0], PATIENCE_MS));
        EQUAL(offset_of(next(0)), seeks[at][1]);
    }
    close_reader(1);
}

static void stop_at_the_third(rd_kafka_message_t *message, void *count) {
    OK(message->err);
    if (++*(int *)count < 3) return;
    OK(rd_kafka_consume_stop(message->rkt, message->partition));
    rd_kafka_yield(rk);
}

SCENARIO(partitions_share_a_queue_and_stop_from_its_callback) {
    fill(0, 4, 1);
    fill(1, 4, 1);
    open_reader(configure(""), "");
    rd_kafka_queue_t *queue = rd_kafka_queue_new(rk);
    for (int partition = 0; partition < 2; partition++) OK(rd_kafka_consume_start_queue(rkt, partition, 0, queue));
    rd_kafka_message_t *batch[7];
    EQUAL(rd_kafka_consume_batch_queue(queue, PATIENCE_MS, batch, 7), 7);
    int64_t sum = offset_of(rd_kafka_consume_queue(queue, PATIENCE_MS));
    for (int at = 0; at < 7; at++) sum += offset_of(batch[at]);
    EQUAL(sum, 12);
    OK(rd_kafka_seek(rkt, 1, 0, PATIENCE_MS));
    int count = 0;
    UNTIL(count >= 3, rd_kafka_consume_callback_queue(queue, 100, stop_at_the_third, &count));
    EQUAL(rd_kafka_consume_queue(queue, 20), NULL);
    EQUAL(count, 3);
    rd_kafka_queue_destroy(queue);
    close_reader(1);
}

SCENARIO(stored_offsets_carry_on_in_the_next_handle) {
    fill(0, 10, 1);
    for (int round = 0; round < 2; round++) {
        open_reader(grouped("enable.auto.offset.store=false"), "auto.offset.reset=smallest");
        OK(rd_kafka_consume_start(rkt, 0, RD_KAFKA_OFFSET_STORED));
        for (int offset = 3 * round; offset < 8; offset++) EQUAL(offset_of(next(0)), offset);
        OK(rd_kafka_offset_store(rkt, 0, 3 * round + 2));
        close_reader(1);
    }
}

SCENARIO(timestamps_find_offsets_and_headers_outlive_their_message) {
    rd_kafka_t *producer = open_online(RD_KAFKA_PRODUCER, counting(""));
    int64_t base_ms = time(NULL) * 1000LL - 60000, low, high;
    for (int at = 0; at < 4; at++) {
        OK(rd_kafka_producev(producer, RD_KAFKA_V_TOPIC(topic), RD_KAFKA_V_PARTITION(0), RD_KAFKA_V_HEADER("h", "v", 1),
                             RD_KAFKA_V_TIMESTAMP(at < 3 ? base_ms + 1000 * at : 0), RD_KAFKA_V_END));
    }
    OK(rd_kafka_flush(producer, PATIENCE_MS));
    rd_kafka_destroy(producer);

    open_reader(configure(""), "");
    list_t *list = list_of(0, base_ms + 1500);
    rd_kafka_topic_partition_list_add(list, topic, 1)->offset = base_ms;
    OK(rd_kafka_offsets_for_times(rk, list, PATIENCE_MS));
    show_list("for times", list);
    OK(rd_kafka_consume_start(rkt, 0, list->elems[0].offset));
    rd_kafka_topic_partition_list_destroy(list);
    rd_kafka_message_t *stamped = next(0), *unstamped = next(0);
    rd_kafka_timestamp_type_t type;
    EQUAL(rd_kafka_message_timestamp(stamped, &type), base_ms + 2000);
    EQUAL(type, RD_KAFKA_TIMESTAMP_CREATE_TIME);
    CHECK(rd_kafka_message_timestamp(unstamped, NULL) >= base_ms + 60000);
    rd_kafka_headers_t *headers;
    OK(rd_kafka_message_detach_headers(stamped, &headers));
    offset_of(stamped), offset_of(unstamped);
    show_headers(headers);
    rd_kafka_headers_destroy(headers);

    OK(rd_kafka_get_watermark_offsets(rk, topic, 0, &low, &high));
    EQUAL(high, 4);
    OK(rd_kafka_query_watermark_offsets(rk, topic, 0, &low, &high, PATIENCE_MS));
    CHECK(low == 0 && high == 4);
    close_reader(1);
}

/* The test logs it in as a user who may do nothing. */
SCENARIO(a_started_partition_hears_that_its_group_is_refused) {
    open_reader(grouped(""), "");
    OK(rd_kafka_consume_start(rkt, 0, RD_KAFKA_OFFSET_STORED));
    while (error_of(next(0)) != RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED) continue;
    close_reader(1);
}
