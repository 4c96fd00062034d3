/* Sends each line of its input as a message, and prints where it was stored.
 *
 *   cc producer.c $(pkg-config --cflags --libs rdkafka) -o producer
 *   seq 3 | ./producer localhost:9092 numbers */
#include <stdlib.h>
#include <string.h>

#include <librdkafka/rdkafka.h>

static void fail(const char *why) {
    fprintf(stderr, "producer: %s\n", why);
    exit(1);
}

static void on_report(rd_kafka_t *rk, const rd_kafka_message_t *message, void *opaque) {
    (void)rk, (void)opaque;
    if (message->err) fail(rd_kafka_err2str(message->err));
    printf("stored %.*s at offset %" PRId64 "\n", (int)message->len, (char *)message->payload, message->offset);
}

int main(int argc, char **argv) {
    char why[512];
    if (argc != 3) fail("usage: producer BROKERS TOPIC");

    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_dr_msg_cb(conf, on_report);
    if (rd_kafka_conf_set(conf, "bootstrap.servers", argv[1], why, sizeof why)) fail(why);
    rd_kafka_t *rk = rd_kafka_new(RD_KAFKA_PRODUCER, conf, why, sizeof why);
    if (!rk) fail(why);

    rd_kafka_topic_conf_t *topic_conf = rd_kafka_topic_conf_new();
    if (rd_kafka_topic_conf_set(topic_conf, "message.timeout.ms", "60000", why, sizeof why)) fail(why);
    rd_kafka_topic_t *topic = rd_kafka_topic_new(rk, argv[2], topic_conf);
    if (!topic) fail(rd_kafka_err2str(rd_kafka_last_error()));

    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t len; (len = getline(&line, &capacity, stdin)) > 0; rd_kafka_poll(rk, 0)) {
        if (line[len - 1] == '\n') len--;
        while (rd_kafka_produce(topic, RD_KAFKA_PARTITION_UA, RD_KAFKA_MSG_F_COPY, line, len, NULL, 0, NULL)) {
            rd_kafka_resp_err_t err = rd_kafka_last_error();
            if (err != RD_KAFKA_RESP_ERR__QUEUE_FULL) fail(rd_kafka_err2str(err));
            rd_kafka_poll(rk, 100);
        }
    }
    free(line);

    /* Every message is reported within its timeout, so this ends. */
    rd_kafka_flush(rk, -1);
    rd_kafka_topic_destroy(topic);
    rd_kafka_destroy(rk);
    return 0;
}
