/* Brokers that are away, and settings that disagree. */
#include "harness.h"

static atomic_int heard[200], debug_lines;

static void note_error(rd_kafka_t *rk, int err, const char *reason, void *opaque) { heard[err < 0 ? -err : 0]++; }

static void note_line(const rd_kafka_t *rk, int level, const char *facility, const char *text) { debug_lines += level == 7; }

static rd_kafka_t *open_heard(rd_kafka_type_t type, const char *settings, const char *address) {
    rd_kafka_conf_t *conf = counting(settings);
    memset(heard, 0, sizeof heard), debug_lines = 0;
    rd_kafka_conf_set_error_cb(conf, note_error);
    rd_kafka_conf_set_log_cb(conf, note_line);
    OK(rd_kafka_conf_set(conf, "bootstrap.servers", address, NULL, 0));
    return open_offline(type, conf);
}

static const char *refusing_address(void) {
    static char address[32];
    sprintf(address, "127.0.0.1:%d", refusing_port());
    return address;
}

SCENARIO(an_unused_handle_says_that_its_broker_is_down) {
    for (rd_kafka_type_t type = RD_KAFKA_PRODUCER; type <= RD_KAFKA_CONSUMER; type++) {
        rd_kafka_t *rk = open_heard(type, "debug=all", refusing_address());
        UNTIL(heard[-RD_KAFKA_RESP_ERR__TRANSPORT] && heard[-RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN] && debug_lines,
              rd_kafka_poll(rk, 10));
        rd_kafka_destroy(rk);
    }
}

SCENARIO(an_unused_handle_says_that_its_password_is_wrong) {
    rd_kafka_t *rk = open_heard(RD_KAFKA_PRODUCER, "", brokers);
    UNTIL(heard[-RD_KAFKA_RESP_ERR__AUTHENTICATION], rd_kafka_poll(rk, 10));
    rd_kafka_destroy(rk);
}

SCENARIO(an_admin_request_ends_at_its_timeout) {
    rd_kafka_t *rk = open_heard(RD_KAFKA_PRODUCER, "", refusing_address());
    rd_kafka_queue_t *queue = rd_kafka_queue_new(rk);
    rd_kafka_AdminOptions_t *options = rd_kafka_AdminOptions_new(rk, RD_KAFKA_ADMIN_OP_ANY);
    rd_kafka_DeleteTopic_t *deleted = rd_kafka_DeleteTopic_new(topic);
    OK(rd_kafka_AdminOptions_set_request_timeout(options, 300, NULL, 0));
    OK(rd_kafka_AdminOptions_set_operation_timeout(options, 2 * PATIENCE_MS, NULL, 0));
    rd_kafka_DeleteTopics(rk, &deleted, 1, options, queue);
    rd_kafka_event_t *event = rd_kafka_queue_poll(queue, PATIENCE_MS);
    CHECK(event);
    FAILS(rd_kafka_event_error(event), _TIMED_OUT);
    rd_kafka_event_destroy(event);
    rd_kafka_DeleteTopic_destroy(deleted);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_queue_destroy(queue);
    rd_kafka_destroy(rk);
}

SCENARIO(purging_what_is_in_flight_keeps_the_queue) {
    rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, counting("linger.ms=30000"));
    OK(send_text(rk, 0, "kept"));
    OK(rd_kafka_purge(rk, RD_KAFKA_PURGE_F_INFLIGHT));
    OK(rd_kafka_flush(rk, PATIENCE_MS));
    CHECK(delivered == 1 && !failed);
    rd_kafka_destroy(rk);
}

static int32_t need_key(const rd_kafka_topic_t *rkt, const void *key, size_t len, int32_t count, void *a, void *b) {
    CHECK(key);
    return 0;
}

SCENARIO(a_partitioner_is_not_called_with_no_key) {
    rd_kafka_conf_t *conf = counting("");
    rd_kafka_topic_conf_t *topic_conf = rd_kafka_topic_conf_new();
    rd_kafka_topic_conf_set_partitioner_cb(topic_conf, need_key);
    rd_kafka_conf_set_default_topic_conf(conf, topic_conf);
    rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, conf);
    OK(send_text(rk, RD_KAFKA_PARTITION_UA, "keyless"));
    UNTIL(delivered, rd_kafka_poll(rk, 10));
    rd_kafka_destroy(rk);
}

SCENARIO(settings_that_librdkafka_lets_disagree_are_accepted) {
    rd_kafka_destroy(open_offline(RD_KAFKA_CONSUMER, grouped("session.timeout.ms=3000 heartbeat.interval.ms=3000")));
    rd_kafka_destroy(open_offline(
        RD_KAFKA_PRODUCER,
        configure("security.protocol=ssl enable.ssl.certificate.verification=false ssl.ca.location=/etc/ssl/certs")));
}

static void change_topic(rd_kafka_t *rk, int creates) {
    rd_kafka_queue_t *queue = rd_kafka_queue_new(rk);
    rd_kafka_NewTopic_t *made = rd_kafka_NewTopic_new(topic, 3, 1, why, sizeof why);
    rd_kafka_DeleteTopic_t *deleted = rd_kafka_DeleteTopic_new(topic);
    creates ? rd_kafka_CreateTopics(rk, &made, 1, NULL, queue) : rd_kafka_DeleteTopics(rk, &deleted, 1, NULL, queue);
    rd_kafka_event_destroy(rd_kafka_queue_poll(queue, PATIENCE_MS));
    rd_kafka_NewTopic_destroy(made), rd_kafka_DeleteTopic_destroy(deleted);
    rd_kafka_queue_destroy(queue);
}

SCENARIO(a_topic_that_is_made_again_is_read_from_its_start) {
    fill(0, 30, 10);
    rd_kafka_t *rk = open_online(RD_KAFKA_CONSUMER, grouped("auto.offset.reset=largest"));
    assign(rk, 0, 29);
    EQUAL(next_offset(rk), 29);
    change_topic(rk, 0), change_topic(rk, 1);
    fill(0, 22, 10);
    for (int64_t next = 0, end_ms = now_ms() + PATIENCE_MS; next < 22; CHECK(now_ms() < end_ms)) {
        rd_kafka_message_t *message = rd_kafka_consumer_poll(rk, 100);
        if (message && !message->err) EQUAL(message->offset, next++);
        if (message) rd_kafka_message_destroy(message);
    }
    rd_kafka_destroy(rk);
}

SCENARIO(a_missing_partition_has_no_offset_for_a_time) {
    rd_kafka_t *rk = open_online(RD_KAFKA_CONSUMER, configure(""));
    list_t *list = list_of(99, 1000);
    FAILS(rd_kafka_offsets_for_times(rk, list, 5000), _UNKNOWN_PARTITION);
    rd_kafka_topic_partition_list_destroy(list);
    rd_kafka_destroy(rk);
}

SCENARIO(print_unknown_properties) {
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    for (char line[512]; fgets(line, sizeof line, stdin);) {
        size_t size;
        if (rd_kafka_conf_get(conf, strtok(line, "="), NULL, &size)) puts(line);
    }
    rd_kafka_conf_destroy(conf);
}

static int print_once(rd_kafka_t *rk, char *json, size_t len, void *opaque) {
    if (delivered == 1 && strstr(json, "\"desired\":true")) puts(json), delivered++;
    return 0;
}

SCENARIO(print_statistics) {
    fill(0, 1, 10);
    rd_kafka_conf_t *conf = grouped("statistics.interval.ms=50");
    rd_kafka_conf_set_stats_cb(conf, print_once);
    rd_kafka_t *rk = open_online(RD_KAFKA_CONSUMER, conf);
    assign(rk, 0, 0);
    EQUAL(next_offset(rk), 0);
    delivered = 1;
    UNTIL(delivered == 2, rd_kafka_poll(rk, 10));
    rd_kafka_destroy(rk);
}
