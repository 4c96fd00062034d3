/* The calls that consume many messages at once. */
#include "harness.h"

static rd_kafka_message_t *batch[1000];

struct waiting {
    rd_kafka_queue_t *queue;
    ssize_t count;
};

static void *wait_for_batch(void *argument) {
    struct waiting *waiting = argument;
    waiting->count = rd_kafka_consume_batch_queue(waiting->queue, PATIENCE_MS, batch, 1000);
    return NULL;
}

static void end_batch(pthread_t thread, struct waiting *waiting) {
    rd_kafka_queue_yield(waiting->queue);
    OK(pthread_join(thread, NULL));
}

SCENARIO(nothing_is_committed_while_a_batch_call_waits) {
    fill(0, 100, 10);
    rd_kafka_t *rk = open_online(RD_KAFKA_CONSUMER, grouped("auto.commit.interval.ms=20"));
    struct waiting waiting = {rd_kafka_queue_get_consumer(rk), 0};
    pthread_t thread;
    assign(rk, 0, 0);
    OK(pthread_create(&thread, NULL, wait_for_batch, &waiting));
    UNTIL(rd_kafka_queue_length(waiting.queue) == 100, usleep(10000));
    usleep(300000);
    EQUAL(committed(rk, 0), RD_KAFKA_OFFSET_INVALID);
    end_batch(thread, &waiting);
    EQUAL(waiting.count, 100);
    for (int at = 0; at < 100; at++) EQUAL(offset_of(batch[at]), at);
    UNTIL(committed(rk, 0) == 100, usleep(10000));
    rd_kafka_queue_destroy(waiting.queue);
    rd_kafka_destroy(rk);
}

SCENARIO(a_seek_or_an_unassign_withdraws_what_a_batch_call_has_gathered) {
    fill(0, 4, 10), fill(1, 5, 10);
    rd_kafka_t *rk = open_online(RD_KAFKA_CONSUMER, grouped(""));
    struct waiting waiting = {rd_kafka_queue_get_consumer(rk), 0};
    list_t *first = list_of(0, 0), *second = list_of(1, 0);
    pthread_t thread;
    CHECK(!rd_kafka_incremental_assign(rk, first) && !rd_kafka_incremental_assign(rk, second));
    OK(pthread_create(&thread, NULL, wait_for_batch, &waiting));
    UNTIL(rd_kafka_queue_length(waiting.queue) == 9, usleep(10000));
    first->elems[0].offset = 1;
    CHECK(!rd_kafka_incremental_unassign(rk, second) && !rd_kafka_seek_partitions(rk, first, PATIENCE_MS));
    UNTIL(rd_kafka_queue_length(waiting.queue) == 3, usleep(10000));
    end_batch(thread, &waiting);
    EQUAL(waiting.count, 3);
    for (int at = 0; at < 3; at++) EQUAL(offset_of(batch[at]), at + 1);
    rd_kafka_topic_partition_list_destroy(first), rd_kafka_topic_partition_list_destroy(second);
    rd_kafka_queue_destroy(waiting.queue);
    rd_kafka_destroy(rk);
}

SCENARIO(a_compressed_batch_of_60_megabytes_is_read) {
    enum { COUNT = 60, SIZE = 1000000 };
    const char *codecs[] = {"zstd", "gzip", "snappy"};
    char *text = memset(calloc(SIZE + 1, 1), 'x', SIZE);
    /* Only librdkafka writes such a batch, so its run fills the topic and pollka's reads it. */
    for (int partition = 0; partition < 3; partition++) {
        rd_kafka_t *rk;
        if (is_pollka()) {
            assign(rk = open_online(RD_KAFKA_CONSUMER, grouped("")), partition, 0);
            for (int at = 0; at < COUNT; at++) EQUAL(next_offset(rk), at);
        } else {
            rd_kafka_conf_t *conf = counting("message.max.bytes=100000000 batch.size=100000000 linger.ms=30000 batch.num.messages=60");
            OK(rd_kafka_conf_set(conf, "compression.type", codecs[partition], why, sizeof why));
            rk = open_online(RD_KAFKA_PRODUCER, conf);
            for (int at = 0; at < COUNT; at++) OK(send_text(rk, partition, text));
            UNTIL(delivered == COUNT * (partition + 1), rd_kafka_poll(rk, 10));
        }
        rd_kafka_destroy(rk);
    }
    free(text);
}
