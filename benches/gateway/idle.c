/*
 * librdkafka's side of scripts/idle, on default settings.
 *
 *   idle produce BROKERS TOPIC              stores one record, then waits
 *   idle consume BROKERS TOPIC PARTITIONS   reads from the beginning, then waits
 *
 * Each prints a line for each record. The waits have no timeout and the consumer has no group, so
 * that librdkafka is charged neither for this thread nor for heartbeats.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <librdkafka/rdkafka.h>

enum { FOR_EVER = -1 };

static _Noreturn void fail(const char *reason) {
    fprintf(stderr, "librdkafka: %s\n", reason);
    _Exit(EXIT_FAILURE);
}

static void announce(const rd_kafka_message_t *message) {
    if (message->err)
        fail(rd_kafka_err2str(message->err));
    puts("record");
    fflush(stdout);
}

static void on_report(rd_kafka_t *client, const rd_kafka_message_t *message, void *opaque) {
    (void)client;
    (void)opaque;
    announce(message);
}

static _Noreturn void produce(rd_kafka_t *client, rd_kafka_topic_t *topic) {
    static char value[] = "reading";
    if (rd_kafka_produce(topic, RD_KAFKA_PARTITION_UA, 0, value, strlen(value), NULL, 0, NULL) != 0)
        fail(rd_kafka_err2str(rd_kafka_last_error()));
    for (;;)
        rd_kafka_poll(client, FOR_EVER);
}

static _Noreturn void consume(rd_kafka_t *client, rd_kafka_topic_t *topic, int partitions) {
    rd_kafka_queue_t *queue = rd_kafka_queue_new(client);
    for (int partition = 0; partition < partitions; partition++)
        if (rd_kafka_consume_start_queue(topic, partition, RD_KAFKA_OFFSET_BEGINNING, queue) != 0)
            fail(rd_kafka_err2str(rd_kafka_last_error()));
    for (;;) {
        rd_kafka_message_t *message = rd_kafka_consume_queue(queue, FOR_EVER);
        if (message) {
            announce(message);
            rd_kafka_message_destroy(message);
        }
    }
}

int main(int argc, char **argv) {
    int producing = argc == 4 && strcmp(argv[1], "produce") == 0;
    if (!producing && !(argc == 5 && strcmp(argv[1], "consume") == 0))
        fail("usage: idle produce BROKERS TOPIC | idle consume BROKERS TOPIC PARTITIONS");

    char reason[512];
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    if (rd_kafka_conf_set(conf, "bootstrap.servers", argv[2], reason, sizeof reason) != RD_KAFKA_CONF_OK)
        fail(reason);
    if (producing)
        rd_kafka_conf_set_dr_msg_cb(conf, on_report);
    rd_kafka_t *client = rd_kafka_new(producing ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER, conf, reason, sizeof reason);
    if (!client)
        fail(reason);
    rd_kafka_topic_t *topic = rd_kafka_topic_new(client, argv[3], NULL);
    if (!topic)
        fail(rd_kafka_err2str(rd_kafka_last_error()));

    if (producing)
        produce(client, topic);
    consume(client, topic, atoi(argv[4]));
}
