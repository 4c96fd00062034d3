/* Copies a number of messages from one topic's first partition to another topic, in the program's own poll
 * loop and with no other thread. This needs pollka: librdkafka has no such mode.
 *
 *   cc event_loop.c $(pkg-config --cflags --libs rdkafka) -o event_loop
 *   ./event_loop localhost:9092 numbers copies 3 */
#include <poll.h>
#include <stdlib.h>

#include <librdkafka/rdkafka.h>

static int stored;

static void fail(const char *why) {
    fprintf(stderr, "event_loop: %s\n", why);
    exit(1);
}

static void on_report(rd_kafka_t *rk, const rd_kafka_message_t *message, void *opaque) {
    (void)rk, (void)opaque;
    if (message->err) fail(rd_kafka_err2str(message->err));
    stored++;
}

static rd_kafka_t *open_handle(rd_kafka_type_t type, const char *brokers) {
    char why[512];
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_dr_msg_cb(conf, on_report);
    if (rd_kafka_conf_set(conf, "bootstrap.servers", brokers, why, sizeof why)) fail(why);
    if (rd_kafka_conf_set(conf, "pollka.io.thread", "false", why, sizeof why)) fail(why);
    rd_kafka_t *rk = rd_kafka_new(type, conf, why, sizeof why);
    if (!rk) fail(why);
    return rk;
}

/* -1 is no limit. */
static int earlier(int one_ms, int other_ms) {
    return one_ms < 0 || (other_ms >= 0 && other_ms < one_ms) ? other_ms : one_ms;
}

int main(int argc, char **argv) {
    if (argc != 5) fail("usage: event_loop BROKERS FROM TO COUNT");
    rd_kafka_t *consumer = open_handle(RD_KAFKA_CONSUMER, argv[1]);
    rd_kafka_t *producer = open_handle(RD_KAFKA_PRODUCER, argv[1]);
    rd_kafka_topic_t *from = rd_kafka_topic_new(consumer, argv[2], NULL);
    if (!from || rd_kafka_consume_start(from, 0, RD_KAFKA_OFFSET_BEGINNING)) {
        fail(rd_kafka_err2str(rd_kafka_last_error()));
    }

    for (int count = atoi(argv[4]), taken = 0; stored < count;) {
        /* The consumer is left out while the producer has enough to do. */
        int has_room = taken < count && taken - stored < 100;
        struct pollfd watched[] = {{pollka_fd(producer), POLLIN, 0}, {pollka_fd(consumer), POLLIN, 0}};
        poll(watched, 1 + has_room, earlier(pollka_timeout_ms(producer), has_room ? pollka_timeout_ms(consumer) : -1));

        rd_kafka_message_t *message = has_room ? rd_kafka_consume(from, 0, 0) : NULL;
        if (message) {
            if (message->err) fail(rd_kafka_message_errstr(message));
            rd_kafka_resp_err_t err = rd_kafka_producev(
                producer, RD_KAFKA_V_TOPIC(argv[3]), RD_KAFKA_V_KEY(message->key, message->key_len),
                RD_KAFKA_V_VALUE(message->payload, message->len), RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
                RD_KAFKA_V_END);
            if (err) fail(rd_kafka_err2str(err));
            rd_kafka_message_destroy(message);
            taken++;
        }
        rd_kafka_poll(producer, 0);
    }
    printf("copied %d messages, with %d threads of the library's\n", stored, rd_kafka_thread_cnt());

    rd_kafka_consume_stop(from, 0);
    rd_kafka_topic_destroy(from);
    rd_kafka_destroy(consumer);
    rd_kafka_destroy(producer);
    return 0;
}
