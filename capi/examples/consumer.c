/* Prints a number of messages as a member of a group. The next run goes on from where this one stopped.
 *
 *   cc consumer.c $(pkg-config --cflags --libs rdkafka) -o consumer
 *   ./consumer localhost:9092 numbers readers 3 */
#include <stdlib.h>

#include <librdkafka/rdkafka.h>

static void fail(const char *why) {
    fprintf(stderr, "consumer: %s\n", why);
    exit(1);
}

static void check(rd_kafka_resp_err_t err) {
    if (err) fail(rd_kafka_err2str(err));
}

int main(int argc, char **argv) {
    char why[512];
    if (argc != 5) fail("usage: consumer BROKERS TOPIC GROUP COUNT");

    rd_kafka_topic_conf_t *topic_conf = rd_kafka_topic_conf_new();
    if (rd_kafka_topic_conf_set(topic_conf, "auto.offset.reset", "smallest", why, sizeof why)) fail(why);
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_default_topic_conf(conf, topic_conf);
    if (rd_kafka_conf_set(conf, "group.id", argv[3], why, sizeof why)) fail(why);
    rd_kafka_t *rk = rd_kafka_new(RD_KAFKA_CONSUMER, conf, why, sizeof why);
    if (!rk) fail(why);
    if (rd_kafka_brokers_add(rk, argv[1]) == 0) fail("no broker's address is valid");
    check(rd_kafka_poll_set_consumer(rk));

    rd_kafka_topic_partition_list_t *topics = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(topics, argv[2], RD_KAFKA_PARTITION_UA);
    check(rd_kafka_subscribe(rk, topics));
    rd_kafka_topic_partition_list_destroy(topics);

    for (int left = atoi(argv[4]); left > 0;) {
        rd_kafka_message_t *message = rd_kafka_consumer_poll(rk, 1000);
        if (!message) continue;
        if (message->err) fail(rd_kafka_message_errstr(message));
        printf("offset %" PRId64 ": %.*s\n", message->offset, (int)message->len, (char *)message->payload);
        rd_kafka_message_destroy(message);
        left--;
    }

    check(rd_kafka_consumer_close(rk));
    rd_kafka_destroy(rk);
    return 0;
}
