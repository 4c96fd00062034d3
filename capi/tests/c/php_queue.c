/* The calls that php-rdkafka makes for a work queue written with enqueue/rdkafka.
 *
 *   php_queue send BROKERS TOPIC COUNT [PROPERTY VALUE]
 *   php_queue work BROKERS TOPIC GROUP
 *
 * A worker prints each message, and on standard error how many partitions it is reading, until SIGTERM. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <librdkafka/rdkafka.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(1)))

static volatile sig_atomic_t is_stopping;

static void stop(int number) { is_stopping = number; }

static void set(rd_kafka_conf_t *conf, const char *name, const char *value) {
    REQUIRE(rd_kafka_conf_set(conf, name, value, NULL, 0) == RD_KAFKA_CONF_OK);
}

/* PHP keeps its own configuration, and gives each handle a copy. */
static rd_kafka_t *open_handle(rd_kafka_type_t type, rd_kafka_conf_t *conf) {
    rd_kafka_t *handle = rd_kafka_new(type, rd_kafka_conf_dup(conf), NULL, 0);
    REQUIRE(handle);
    return handle;
}

static void send_all(rd_kafka_conf_t *conf, const char *name, int count) {
    set(conf, "group.id", "made-up-by-enqueue");
    set(conf, "socket.timeout.ms", "50");
    rd_kafka_t *producer = open_handle(RD_KAFKA_PRODUCER, conf);
    for (int number = 0; number < count; number++) {
        char body[32];
        size_t size = (size_t)snprintf(body, sizeof body, "hello world!%d", number);
        rd_kafka_topic_t *topic = rd_kafka_topic_new(producer, name, NULL);
        REQUIRE(!rd_kafka_producev(producer, RD_KAFKA_V_RKT(topic), RD_KAFKA_V_PARTITION(RD_KAFKA_PARTITION_UA),
                                   RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_VALUE(body, size),
                                   RD_KAFKA_V_KEY(NULL, 0), RD_KAFKA_V_TIMESTAMP(0),
                                   RD_KAFKA_V_HEADERS(rd_kafka_headers_new(0)), RD_KAFKA_V_OPAQUE(NULL),
                                   RD_KAFKA_V_END));
        rd_kafka_poll(producer, 0);
        rd_kafka_topic_destroy(topic);
    }
    REQUIRE(!rd_kafka_flush(producer, -1));
    REQUIRE(!rd_kafka_purge(producer, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT));
    REQUIRE(!rd_kafka_flush(producer, 0));
    rd_kafka_destroy(producer);
}

static void acknowledge(rd_kafka_t *consumer, const rd_kafka_message_t *message) {
    rd_kafka_topic_partition_list_t *offsets = rd_kafka_topic_partition_list_new(1);
    const char *topic = rd_kafka_topic_name(message->rkt);
    rd_kafka_topic_partition_list_add(offsets, topic, message->partition)->offset = message->offset + 1;
    REQUIRE(!rd_kafka_commit(consumer, offsets, 1));
    rd_kafka_topic_partition_list_destroy(offsets);
}

/* Not one of PHP's calls. What is sent before a worker has found the end of its partitions is skipped. */
static void tell_readiness(rd_kafka_t *consumer) {
    rd_kafka_topic_partition_list_t *assigned;
    REQUIRE(!rd_kafka_assignment(consumer, &assigned));
    int fetching = 0;
    for (int index = 0; index < assigned->cnt; index++) {
        int64_t low, high = -1;
        rd_kafka_topic_partition_t *partition = &assigned->elems[index];
        rd_kafka_get_watermark_offsets(consumer, partition->topic, partition->partition, &low, &high);
        fetching += high >= 0;
    }
    fprintf(stderr, "reading %d of %d\n", fetching, assigned->cnt);
    rd_kafka_topic_partition_list_destroy(assigned);
}

static void work(rd_kafka_conf_t *conf, const char *name, const char *group) {
    set(conf, "auto.offset.reset", "latest");
    set(conf, "group.id", group);
    set(conf, "enable.auto.commit", "false");
    size_t size;
    REQUIRE(rd_kafka_conf_get(conf, "group.id", NULL, &size) == RD_KAFKA_CONF_OK && size == strlen(group) + 1);
    rd_kafka_t *consumer = open_handle(RD_KAFKA_CONSUMER, conf);
    REQUIRE(!rd_kafka_poll_set_consumer(consumer));
    rd_kafka_topic_partition_list_t *topics = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(topics, name, RD_KAFKA_PARTITION_UA);
    REQUIRE(!rd_kafka_subscribe(consumer, topics));
    rd_kafka_topic_partition_list_destroy(topics);
    signal(SIGTERM, stop);
    while (!is_stopping) {
        rd_kafka_message_t timed_out = {.err = RD_KAFKA_RESP_ERR__TIMED_OUT};
        rd_kafka_message_t *message = rd_kafka_consumer_poll(consumer, 100);
        rd_kafka_timestamp_type_t kind;
        REQUIRE((rd_kafka_message_timestamp(message ? message : &timed_out, &kind) > 0) == !!message);
        if (!message) {
            tell_readiness(consumer);
            continue;
        }
        REQUIRE(!message->err);
        printf("%.*s\n", (int)message->len, (const char *)message->payload);
        fflush(stdout);
        /* The worker acknowledges and then rejects, and both commit. */
        acknowledge(consumer, message);
        acknowledge(consumer, message);
        rd_kafka_message_destroy(message);
    }
    REQUIRE(!rd_kafka_consumer_close(consumer));
    rd_kafka_destroy(consumer);
}

int main(int count, char **arguments) {
    REQUIRE(count == 5 || count == 7);
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    set(conf, "metadata.broker.list", arguments[2]);
    if (count == 7) set(conf, arguments[5], arguments[6]);
    if (!strcmp(arguments[1], "send")) send_all(conf, arguments[3], atoi(arguments[4]));
    else work(conf, arguments[3], arguments[4]);
    rd_kafka_conf_destroy(conf);
    return 0;
}
