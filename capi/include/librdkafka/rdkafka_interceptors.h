/* Interceptors. Include rdkafka.h, not this. Within a chain, each needs a name of its own. */
#ifndef POLLKA_RDKAFKA_INTERCEPTORS_H
#define POLLKA_RDKAFKA_INTERCEPTORS_H

#include "rdkafka_types.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum rd_kafka_thread_type_t {
    RD_KAFKA_THREAD_MAIN, RD_KAFKA_THREAD_BACKGROUND, RD_KAFKA_THREAD_BROKER
} rd_kafka_thread_type_t;

/* A copy of a configuration has only the interceptors that on_conf_dup adds to it. */
typedef rd_kafka_conf_res_t rd_kafka_interceptor_f_on_conf_set_t(rd_kafka_conf_t *conf, const char *name, const char *value,
    char *errstr, size_t errstr_size, void *opaque);
rd_kafka_resp_err_t rd_kafka_conf_interceptor_add_on_conf_set(rd_kafka_conf_t *conf, const char *name,
    rd_kafka_interceptor_f_on_conf_set_t *callback, void *opaque);

typedef rd_kafka_resp_err_t rd_kafka_interceptor_f_on_conf_dup_t(rd_kafka_conf_t *copy, const rd_kafka_conf_t *conf,
    size_t count, const char **filters, void *opaque);
rd_kafka_resp_err_t rd_kafka_conf_interceptor_add_on_conf_dup(rd_kafka_conf_t *conf, const char *name,
    rd_kafka_interceptor_f_on_conf_dup_t *callback, void *opaque);

typedef rd_kafka_resp_err_t rd_kafka_interceptor_f_on_conf_destroy_t(void *opaque);
rd_kafka_resp_err_t rd_kafka_conf_interceptor_add_on_conf_destroy(rd_kafka_conf_t *conf, const char *name,
    rd_kafka_interceptor_f_on_conf_destroy_t *callback, void *opaque);

typedef rd_kafka_resp_err_t rd_kafka_interceptor_f_on_new_t(rd_kafka_t *rk, const rd_kafka_conf_t *conf, void *opaque,
    char *errstr, size_t errstr_size);
rd_kafka_resp_err_t rd_kafka_conf_interceptor_add_on_new(rd_kafka_conf_t *conf, const char *name,
    rd_kafka_interceptor_f_on_new_t *callback, void *opaque);

/* These are added from on_new. They may run on any thread, and may make only the calls on messages and headers. */
typedef rd_kafka_resp_err_t rd_kafka_interceptor_f_on_destroy_t(rd_kafka_t *rk, void *opaque);
rd_kafka_resp_err_t rd_kafka_interceptor_add_on_destroy(rd_kafka_t *rk, const char *name,
    rd_kafka_interceptor_f_on_destroy_t *callback, void *opaque);

typedef rd_kafka_resp_err_t rd_kafka_interceptor_f_on_send_t(rd_kafka_t *rk,
    rd_kafka_message_t *message, void *opaque);
rd_kafka_resp_err_t rd_kafka_interceptor_add_on_send(rd_kafka_t *rk, const char *name,
    rd_kafka_interceptor_f_on_send_t *callback, void *opaque);

typedef rd_kafka_resp_err_t rd_kafka_interceptor_f_on_acknowledgement_t(rd_kafka_t *rk,
    rd_kafka_message_t *message, void *opaque);
rd_kafka_resp_err_t rd_kafka_interceptor_add_on_acknowledgement(rd_kafka_t *rk, const char *name,
    rd_kafka_interceptor_f_on_acknowledgement_t *callback, void *opaque);

typedef rd_kafka_resp_err_t rd_kafka_interceptor_f_on_consume_t(rd_kafka_t *rk,
    rd_kafka_message_t *message, void *opaque);
rd_kafka_resp_err_t rd_kafka_interceptor_add_on_consume(rd_kafka_t *rk, const char *name,
    rd_kafka_interceptor_f_on_consume_t *callback, void *opaque);

typedef rd_kafka_resp_err_t rd_kafka_interceptor_f_on_commit_t(rd_kafka_t *rk,
    const rd_kafka_topic_partition_list_t *list, rd_kafka_resp_err_t err, void *opaque);
rd_kafka_resp_err_t rd_kafka_interceptor_add_on_commit(rd_kafka_t *rk, const char *name,
    rd_kafka_interceptor_f_on_commit_t *callback, void *opaque);

typedef rd_kafka_resp_err_t rd_kafka_interceptor_f_on_thread_start_t(rd_kafka_t *rk, rd_kafka_thread_type_t type,
    const char *name, void *opaque);
rd_kafka_resp_err_t rd_kafka_interceptor_add_on_thread_start(rd_kafka_t *rk, const char *name,
    rd_kafka_interceptor_f_on_thread_start_t *callback, void *opaque);

typedef rd_kafka_resp_err_t rd_kafka_interceptor_f_on_thread_exit_t(rd_kafka_t *rk, rd_kafka_thread_type_t type,
    const char *name, void *opaque);
rd_kafka_resp_err_t rd_kafka_interceptor_add_on_thread_exit(rd_kafka_t *rk, const char *name,
    rd_kafka_interceptor_f_on_thread_exit_t *callback, void *opaque);

typedef rd_kafka_resp_err_t rd_kafka_interceptor_f_on_request_sent_t(rd_kafka_t *rk, int fd, const char *broker,
    int32_t broker_id, int16_t api, int16_t version, int32_t correlation_id, size_t size, void *opaque);
rd_kafka_resp_err_t rd_kafka_interceptor_add_on_request_sent(rd_kafka_t *rk, const char *name,
    rd_kafka_interceptor_f_on_request_sent_t *callback, void *opaque);

typedef rd_kafka_resp_err_t rd_kafka_interceptor_f_on_response_received_t(rd_kafka_t *rk, int fd,
    const char *broker, int32_t broker_id, int16_t api, int16_t version, int32_t correlation_id, size_t size,
    int64_t round_trip_us, rd_kafka_resp_err_t err, void *opaque);
rd_kafka_resp_err_t rd_kafka_interceptor_add_on_response_received(rd_kafka_t *rk, const char *name,
    rd_kafka_interceptor_f_on_response_received_t *callback, void *opaque);

typedef rd_kafka_resp_err_t rd_kafka_interceptor_f_on_broker_state_change_t(rd_kafka_t *rk, int32_t broker_id,
    const char *protocol, const char *host, int port, const char *state, void *opaque);
rd_kafka_resp_err_t rd_kafka_interceptor_add_on_broker_state_change(rd_kafka_t *rk, const char *name,
    rd_kafka_interceptor_f_on_broker_state_change_t *callback, void *opaque);

#ifdef __cplusplus
}
#endif

#endif
