/* A simulated cluster on loopback ports, for tests. Its brokers are numbered from 1, and -1 names all of them.
 * A topic that is used is made, with four partitions. An `api` is a key of Kafka's protocol. */
#ifndef POLLKA_RDKAFKA_MOCK_H
#define POLLKA_RDKAFKA_MOCK_H

#include "rdkafka.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rd_kafka_mock_cluster_s rd_kafka_mock_cluster_t;
typedef struct rd_kafka_mock_request_s rd_kafka_mock_request_t;
typedef struct rd_kafka_mock_cgrp_consumer_target_assignment_s rd_kafka_mock_cgrp_consumer_target_assignment_t;

/* ---- The cluster ---- */

rd_kafka_mock_cluster_t *rd_kafka_mock_cluster_new(rd_kafka_t *rk, int brokers);
void rd_kafka_mock_cluster_destroy(rd_kafka_mock_cluster_t *cluster);
rd_kafka_t *rd_kafka_mock_cluster_handle(const rd_kafka_mock_cluster_t *cluster);
/* The one that `test.mock.num.brokers` has made, or NULL. It ends with the handle. */
rd_kafka_mock_cluster_t *rd_kafka_handle_mock_cluster(const rd_kafka_t *rk);
const char *rd_kafka_mock_cluster_bootstraps(const rd_kafka_mock_cluster_t *cluster);

/* ---- Brokers ---- */

/* One that is down keeps its partitions. */
rd_kafka_resp_err_t rd_kafka_mock_broker_set_down(rd_kafka_mock_cluster_t *cluster, int32_t broker);
rd_kafka_resp_err_t rd_kafka_mock_broker_set_up(rd_kafka_mock_cluster_t *cluster, int32_t broker);
rd_kafka_resp_err_t rd_kafka_mock_broker_set_rtt(rd_kafka_mock_cluster_t *cluster, int32_t broker, int rtt_ms);
rd_kafka_resp_err_t rd_kafka_mock_broker_set_rack(rd_kafka_mock_cluster_t *cluster, int32_t broker, const char *rack);
void rd_kafka_mock_broker_set_host_port(rd_kafka_mock_cluster_t *cluster, int32_t broker, const char *host, int port);
rd_kafka_resp_err_t rd_kafka_mock_broker_decommission(rd_kafka_mock_cluster_t *cluster, int32_t broker);
/* Only one that was decommissioned can be added. */
rd_kafka_resp_err_t rd_kafka_mock_broker_add(rd_kafka_mock_cluster_t *cluster, int32_t broker);

/* ---- Requests ---- */

/* Each coming request gets the next error. RD_KAFKA_RESP_ERR__TRANSPORT closes its connection. */
void rd_kafka_mock_push_request_errors(rd_kafka_mock_cluster_t *cluster, int16_t api, size_t count, ...);
void rd_kafka_mock_push_request_errors_array(rd_kafka_mock_cluster_t *cluster, int16_t api, size_t count,
    const rd_kafka_resp_err_t *errors);
void rd_kafka_mock_clear_request_errors(rd_kafka_mock_cluster_t *cluster, int16_t api);
/* The same for one broker, with a delay in milliseconds after each error. */
rd_kafka_resp_err_t rd_kafka_mock_broker_push_request_error_rtts(rd_kafka_mock_cluster_t *cluster, int32_t broker,
    int16_t api, size_t count, ...);
rd_kafka_resp_err_t rd_kafka_mock_broker_error_stack_cnt(rd_kafka_mock_cluster_t *cluster, int32_t broker, int16_t api,
    size_t *count);
rd_kafka_resp_err_t rd_kafka_mock_set_apiversion(rd_kafka_mock_cluster_t *cluster, int16_t api, int16_t min, int16_t max);

void rd_kafka_mock_start_request_tracking(rd_kafka_mock_cluster_t *cluster);
void rd_kafka_mock_stop_request_tracking(rd_kafka_mock_cluster_t *cluster);
void rd_kafka_mock_clear_requests(rd_kafka_mock_cluster_t *cluster);
rd_kafka_mock_request_t **rd_kafka_mock_get_requests(rd_kafka_mock_cluster_t *cluster, size_t *count);
void rd_kafka_mock_request_destroy(rd_kafka_mock_request_t *request);
/* It frees the array too. */
void rd_kafka_mock_request_destroy_array(rd_kafka_mock_request_t **requests, size_t count);
/* The broker's id. */
int32_t rd_kafka_mock_request_id(rd_kafka_mock_request_t *request);
int16_t rd_kafka_mock_request_api_key(rd_kafka_mock_request_t *request);
/* In microseconds of the monotonic clock. */
int64_t rd_kafka_mock_request_timestamp(rd_kafka_mock_request_t *request);

/* ---- Topics ---- */

rd_kafka_resp_err_t rd_kafka_mock_topic_create(rd_kafka_mock_cluster_t *cluster, const char *topic, int partitions,
    int replicas);
void rd_kafka_mock_topic_set_error(rd_kafka_mock_cluster_t *cluster, const char *topic, rd_kafka_resp_err_t err);
rd_kafka_resp_err_t rd_kafka_mock_partition_set_leader(rd_kafka_mock_cluster_t *cluster, const char *topic,
    int32_t partition, int32_t broker);
rd_kafka_resp_err_t rd_kafka_mock_partition_set_follower(rd_kafka_mock_cluster_t *cluster, const char *topic,
    int32_t partition, int32_t broker);
/* The first and last offsets that the follower serves. -1 follows the leader. */
rd_kafka_resp_err_t rd_kafka_mock_partition_set_follower_wmarks(rd_kafka_mock_cluster_t *cluster, const char *topic,
    int32_t partition, int64_t low, int64_t high);

/* ---- Groups and transactions ---- */

/* `kind` is "group" or "transaction". */
rd_kafka_resp_err_t rd_kafka_mock_coordinator_set(rd_kafka_mock_cluster_t *cluster, const char *kind, const char *key,
    int32_t broker);
void rd_kafka_mock_group_initial_rebalance_delay_ms(rd_kafka_mock_cluster_t *cluster, int32_t delay_ms);
void rd_kafka_mock_set_group_consumer_session_timeout_ms(rd_kafka_mock_cluster_t *cluster, int timeout_ms);
void rd_kafka_mock_set_group_consumer_heartbeat_interval_ms(rd_kafka_mock_cluster_t *cluster, int interval_ms);
rd_kafka_mock_cgrp_consumer_target_assignment_t *rd_kafka_mock_cgrp_consumer_target_assignment_new(char **members,
    int count, rd_kafka_topic_partition_list_t **partitions);
void rd_kafka_mock_cgrp_consumer_target_assignment_destroy(rd_kafka_mock_cgrp_consumer_target_assignment_t *targets);
void rd_kafka_mock_cgrp_consumer_target_assignment(rd_kafka_mock_cluster_t *cluster, const char *group,
    rd_kafka_mock_cgrp_consumer_target_assignment_t *targets);

/* ---- Not supported: these return RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED. ---- */

rd_kafka_resp_err_t rd_kafka_mock_partition_push_leader_response(rd_kafka_mock_cluster_t *cluster, const char *topic,
    int partition, int32_t leader, int32_t leader_epoch);
rd_kafka_resp_err_t rd_kafka_mock_telemetry_set_requested_metrics(rd_kafka_mock_cluster_t *cluster, char **metrics,
    size_t count);
rd_kafka_resp_err_t rd_kafka_mock_telemetry_set_push_interval(rd_kafka_mock_cluster_t *cluster, int64_t interval_ms);

#ifdef __cplusplus
}
#endif

#endif
