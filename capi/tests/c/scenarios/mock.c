/* The mock cluster. */
#include "harness.h"

#include <librdkafka/rdkafka_mock.h>

enum { PRODUCE = 0, NOT_LEADER = 6 };

SCENARIO(a_handles_own_mock_cluster_refuses_delays_and_goes_down) {
    rd_kafka_t *rk = open_offline(RD_KAFKA_PRODUCER, counting("test.mock.num.brokers=3 log_level=0"));
    rd_kafka_mock_cluster_t *cluster = rd_kafka_handle_mock_cluster(rk);
    CHECK(rd_kafka_mock_cluster_handle(cluster) == rk);
    OK(rd_kafka_mock_topic_create(cluster, topic, 2, 3));
    FAILS(rd_kafka_mock_topic_create(cluster, topic, 2, 3), TOPIC_ALREADY_EXISTS);
    OK(rd_kafka_mock_partition_set_leader(cluster, topic, 0, 2));
    rd_kafka_mock_push_request_errors(cluster, PRODUCE, 3, NOT_LEADER, RD_KAFKA_RESP_ERR__TRANSPORT, RD_KAFKA_RESP_ERR_INVALID_RECORD);
    OK(send_text(rk, 0, "refused"));
    UNTIL(failed, rd_kafka_poll(rk, 10));
    FAILS(last_failure, INVALID_RECORD);

    int64_t started_ms = now_ms();
    OK(rd_kafka_mock_broker_push_request_error_rtts(cluster, 2, PRODUCE, 1, 0, 400));
    OK(send_text(rk, 0, "delayed"));
    UNTIL(delivered, rd_kafka_poll(rk, 10));
    CHECK(now_ms() - started_ms >= 399);

    OK(rd_kafka_mock_broker_set_down(cluster, 2));
    OK(send_text(rk, 0, "held"));
    FAILS(rd_kafka_flush(rk, 300), _TIMED_OUT);
    OK(rd_kafka_mock_broker_set_up(cluster, 2));
    UNTIL(delivered == 2, rd_kafka_poll(rk, 10));
    rd_kafka_destroy(rk);
}

SCENARIO(a_mock_cluster_serves_other_handles_from_a_follower) {
    rd_kafka_t *owner = open_offline(RD_KAFKA_PRODUCER, configure("log_level=0"));
    rd_kafka_mock_cluster_t *cluster = rd_kafka_mock_cluster_new(owner, 2);
    const char *real = brokers;
    brokers = rd_kafka_mock_cluster_bootstraps(cluster);
    OK(rd_kafka_mock_coordinator_set(cluster, "group", topic, 2));
    fill(0, 3, 10);
    OK(rd_kafka_mock_partition_set_leader(cluster, topic, 0, 1));
    OK(rd_kafka_mock_partition_set_follower(cluster, topic, 0, 2));
    rd_kafka_t *rk = open_online(RD_KAFKA_CONSUMER, grouped("client.rack=near"));
    subscribe(rk);
    for (int at = 0; at < 3; at++) EQUAL(next_offset(rk), at);
    OK(rd_kafka_commit(rk, NULL, 0));
    EQUAL(committed(rk, 0), 3);
    rd_kafka_destroy(rk);
    brokers = real;
    rd_kafka_mock_cluster_destroy(cluster);
    rd_kafka_destroy(owner);
}

SCENARIO(a_mock_cluster_lists_its_requests) {
    rd_kafka_t *rk = open_offline(RD_KAFKA_PRODUCER, counting("test.mock.num.brokers=2"));
    rd_kafka_mock_cluster_t *cluster = rd_kafka_handle_mock_cluster(rk);
    size_t count, produces = 0;
    OK(rd_kafka_mock_partition_set_leader(cluster, topic, 0, 2));
    rd_kafka_mock_start_request_tracking(cluster);
    OK(send_text(rk, 0, "one"));
    UNTIL(delivered, rd_kafka_poll(rk, 10));
    rd_kafka_mock_request_t **requests = rd_kafka_mock_get_requests(cluster, &count);
    for (size_t at = 0; at < count; at++) {
        produces += rd_kafka_mock_request_api_key(requests[at]) == PRODUCE && rd_kafka_mock_request_id(requests[at]) == 2;
        CHECK(llabs(rd_kafka_mock_request_timestamp(requests[at]) / 1000 - now_ms()) < PATIENCE_MS);
    }
    EQUAL(produces, 1);
    rd_kafka_mock_request_destroy_array(requests, count);
    int32_t *ids = rd_kafka_brokers_learned_ids(rk, &count);
    CHECK(count == 2 && ids[0] == 1 && ids[1] == 2);
    free(ids);
    rd_kafka_destroy(rk);
}

SCENARIO(an_assignment_starts_after_a_commit_that_is_still_on_its_way) {
    rd_kafka_t *rk = open_offline(RD_KAFKA_CONSUMER, grouped("test.mock.num.brokers=1 test.mock.broker.rtt=50"));
    const char *real = brokers;
    brokers = rd_kafka_mock_cluster_bootstraps(rd_kafka_handle_mock_cluster(rk));
    fill(0, 9, 10);
    list_t *earlier = list_of(0, 2), *later = list_of(0, 7);
    OK(rd_kafka_commit(rk, earlier, 1) || rd_kafka_commit(rk, later, 1));
    assign(rk, 0, RD_KAFKA_OFFSET_STORED);
    EQUAL(next_offset(rk), 7);
    rd_kafka_topic_partition_list_destroy(earlier), rd_kafka_topic_partition_list_destroy(later);
    brokers = real;
    rd_kafka_destroy(rk);
}
