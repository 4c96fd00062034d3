/*
 * librdkafka's side of scripts/metered.
 *
 *   metered produce PORT TOPIC NAME=VALUE...   stores each line of its input, and prints a line for each report
 *   metered join PORT TOPIC NAME=VALUE...      reads the topic in a group, and prints a line for each record
 *
 * Every connection goes to the counting proxy on loopback's PORT, whatever the broker advertises.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <librdkafka/rdkafka.h>

enum { PATIENCE_MS = 120000 };

static struct sockaddr_in proxy;

static _Noreturn void fail(const char *reason) {
    fprintf(stderr, "librdkafka: %s\n", reason);
    _Exit(EXIT_FAILURE);
}

static void check(rd_kafka_resp_err_t code) {
    if (code)
        fail(rd_kafka_err2str(code));
}

static int connect_to_proxy(int socket, const struct sockaddr *broker, int len, const char *id, void *opaque) {
    (void)broker, (void)len, (void)id, (void)opaque;
    return connect(socket, (struct sockaddr *)&proxy, sizeof proxy) == 0 || errno == EINPROGRESS ? 0 : errno;
}

static void on_record(rd_kafka_t *client, const rd_kafka_message_t *message, void *opaque) {
    (void)client, (void)opaque;
    check(message->err);
    puts("record");
    fflush(stdout);
}

/* An empty line ends a group of readings, and waits for their reports. */
static void produce(rd_kafka_t *client, const char *topic) {
    char line[4096];
    while (fgets(line, sizeof line, stdin)) {
        if (line[0] == '\n')
            check(rd_kafka_flush(client, PATIENCE_MS));
        else
            check(rd_kafka_producev(client, RD_KAFKA_V_TOPIC(topic), RD_KAFKA_V_VALUE(line, strlen(line) - 1),
                                    RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_END));
    }
}

static _Noreturn void join(rd_kafka_t *client, const char *topic) {
    rd_kafka_topic_partition_list_t *topics = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(topics, topic, RD_KAFKA_PARTITION_UA);
    check(rd_kafka_poll_set_consumer(client));
    check(rd_kafka_subscribe(client, topics));
    for (;;) {
        rd_kafka_message_t *message = rd_kafka_consumer_poll(client, 1000);
        if (message) {
            on_record(client, message, NULL);
            rd_kafka_message_destroy(message);
        }
    }
}

int main(int argc, char **argv) {
    if (argc < 4)
        fail("usage: metered produce|join PORT TOPIC NAME=VALUE...");
    int producing = strcmp(argv[1], "produce") == 0;
    proxy.sin_family = AF_INET;
    proxy.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    proxy.sin_port = htons(atoi(argv[2]));

    char reason[512];
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    for (int index = 4; index < argc; index++) {
        char *value = argv[index];
        const char *name = strsep(&value, "=");
        if (rd_kafka_conf_set(conf, name, value, reason, sizeof reason) != RD_KAFKA_CONF_OK)
            fail(reason);
    }
    rd_kafka_conf_set_connect_cb(conf, connect_to_proxy);
    /* The cuts are on purpose, and a real failure shows as a missing record. */
    rd_kafka_conf_set_log_cb(conf, NULL);
    if (producing)
        rd_kafka_conf_set_dr_msg_cb(conf, on_record);
    rd_kafka_t *client = rd_kafka_new(producing ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER, conf, reason, sizeof reason);
    if (!client)
        fail(reason);
    if (!producing)
        join(client, argv[3]);
    produce(client, argv[3]);
}
