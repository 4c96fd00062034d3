/* The queues beside the main one and the consumer's. */
#include "harness.h"

#include <time.h>

SCENARIO(a_queue_may_be_destroyed_after_its_handle) {
    rd_kafka_t *rk = open_offline(RD_KAFKA_PRODUCER, configure(""));
    rd_kafka_queue_t *own = rd_kafka_queue_new(rk), *main = rd_kafka_queue_get_main(rk);
    rd_kafka_destroy(rk);
    rd_kafka_queue_cb_event_enable(own, NULL, NULL);
    rd_kafka_queue_destroy(own), rd_kafka_queue_destroy(main);
}

static void count_call(rd_kafka_t *rk, void *calls) { ++*(atomic_int *)calls; }

SCENARIO(a_partition_has_a_queue_that_calls_back_when_it_fills) {
    fill(0, 2, 10), fill(1, 1, 10);
    atomic_int calls = 0;
    rd_kafka_t *rk = open_online(RD_KAFKA_CONSUMER, grouped("enable.partition.eof=true"));
    rd_kafka_queue_t *own = rd_kafka_queue_get_partition(rk, topic, 0);
    rd_kafka_queue_forward(own, NULL);
    rd_kafka_queue_cb_event_enable(own, count_call, &calls);
    list_t *list = list_of(0, 0);
    rd_kafka_topic_partition_list_add(list, topic, 1)->offset = 0;
    OK(rd_kafka_assign(rk, list));
    rd_kafka_message_t *other = rd_kafka_consumer_poll(rk, PATIENCE_MS);
    CHECK(other && other->partition == 1 && offset_of(other) == 0);
    UNTIL(calls, usleep(10000));
    for (int at = 0; at < 2; at++) EQUAL(offset_of(rd_kafka_consume_queue(own, PATIENCE_MS)), at);
    rd_kafka_event_t *end = rd_kafka_queue_poll(own, PATIENCE_MS);
    EQUAL(rd_kafka_event_type(end), RD_KAFKA_EVENT_ERROR);
    rd_kafka_topic_partition_t *ended = rd_kafka_event_topic_partition(end);
    CHECK(ended->err == RD_KAFKA_RESP_ERR__PARTITION_EOF && ended->partition == 0 && ended->offset == 2);
    rd_kafka_topic_partition_destroy(ended);
    rd_kafka_event_destroy(end);
    rd_kafka_topic_partition_list_destroy(list);
    rd_kafka_queue_destroy(own);
    rd_kafka_destroy(rk);
}

static void follow(rd_kafka_t *rk, rd_kafka_resp_err_t err, list_t *list, void *opaque) {
    printf("%s %d\n", rd_kafka_err2name(err), list->cnt);
    OK(rd_kafka_assign(rk, err == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS ? list : NULL));
}

SCENARIO(a_consumer_closes_through_a_queue) {
    fill(0, 1, 10);
    rd_kafka_conf_t *conf = grouped("");
    rd_kafka_conf_set_rebalance_cb(conf, follow);
    rd_kafka_t *rk = open_online(RD_KAFKA_CONSUMER, conf);
    rd_kafka_queue_t *queue = rd_kafka_queue_new(rk);
    subscribe(rk);
    EQUAL(next_offset(rk), 0);
    CHECK(!rd_kafka_consumer_closed(rk) && !rd_kafka_consumer_close_queue(rk, queue));
    UNTIL(rd_kafka_consumer_closed(rk), rd_kafka_queue_poll_callback(queue, 10));
    rd_kafka_queue_destroy(queue);
    rd_kafka_destroy(rk);
    rk = open_online(RD_KAFKA_CONSUMER, grouped(""));
    EQUAL(committed(rk, 0), 1);
    rd_kafka_destroy(rk);
}

static void give_token(rd_kafka_t *rk, const char *config, void *opaque) {
    OK(rd_kafka_oauthbearer_set_token(rk, "a.b.", time(NULL) * 1000LL + 600000, "me", NULL, 0, NULL, 0));
    delivered++;
}

SCENARIO(a_token_is_asked_for_in_the_background) {
    rd_kafka_conf_t *conf = configure("security.protocol=sasl_plaintext sasl.mechanism=OAUTHBEARER");
    rd_kafka_conf_set_oauthbearer_token_refresh_cb(conf, give_token);
    rd_kafka_conf_enable_sasl_queue(conf, 1);
    rd_kafka_t *rk = open_offline(RD_KAFKA_PRODUCER, conf);
    rd_kafka_queue_t *queue = rd_kafka_queue_get_sasl(rk);
    rd_kafka_poll(rk, 50);
    CHECK(!delivered && rd_kafka_queue_length(queue) == 1 && !rd_kafka_sasl_background_callbacks_enable(rk));
    UNTIL(delivered, usleep(10000));
    rd_kafka_queue_destroy(queue);
    rd_kafka_destroy(rk);
}
