/* librdkafka's C interface, as pollka provides it. It declares what the library exports, and no more.
 *
 * A timeout is in milliseconds: 0 does not wait, and -1 waits for ever. An `errstr` may be NULL. A handle may
 * be used from any thread. Most callbacks run inside the calls that poll, on the thread that made the call. */
#ifndef POLLKA_RDKAFKA_H
#define POLLKA_RDKAFKA_H

#include <inttypes.h>
#include <stdio.h>
#include <sys/types.h>

#include "rdkafka_errors.h"
#include "rdkafka_types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- The library ---- */

int rd_kafka_version(void);
const char *rd_kafka_version_str(void);
const char *rd_kafka_get_debug_contexts(void);
int rd_kafka_thread_cnt(void);
/* There are no such tests here, so it returns 1. */
int rd_kafka_unittest(void);
/* Writes the statistics. */
void rd_kafka_dump(FILE *file, rd_kafka_t *rk);
/* The caller frees the array. */
int32_t *rd_kafka_brokers_learned_ids(rd_kafka_t *rk, size_t *count);
/* Returns 0 once every handle has been destroyed, or -1. */
int rd_kafka_wait_destroyed(int timeout_ms);
void *rd_kafka_mem_malloc(rd_kafka_t *rk, size_t size);
void *rd_kafka_mem_calloc(rd_kafka_t *rk, size_t count, size_t size);
void rd_kafka_mem_free(rd_kafka_t *rk, void *memory);

/* ---- Errors ---- */

const char *rd_kafka_err2str(rd_kafka_resp_err_t err);
const char *rd_kafka_err2name(rd_kafka_resp_err_t err);
/* The table has gaps, in which `desc` is NULL. */
void rd_kafka_get_err_descs(const struct rd_kafka_err_desc **descs, size_t *count);
/* Why this thread's last call that returns only -1 or NULL has failed. */
rd_kafka_resp_err_t rd_kafka_last_error(void);
int rd_kafka_errno(void);
rd_kafka_resp_err_t rd_kafka_errno2err(int number);
rd_kafka_resp_err_t rd_kafka_fatal_error(rd_kafka_t *rk, char *errstr, size_t errstr_size);
rd_kafka_resp_err_t rd_kafka_test_fatal_error(rd_kafka_t *rk, rd_kafka_resp_err_t err, const char *reason);

/* A call that returns one of these returns NULL for success. The caller destroys any other. */
rd_kafka_resp_err_t rd_kafka_error_code(const rd_kafka_error_t *error);
const char *rd_kafka_error_name(const rd_kafka_error_t *error);
const char *rd_kafka_error_string(const rd_kafka_error_t *error);
int rd_kafka_error_is_fatal(const rd_kafka_error_t *error);
int rd_kafka_error_is_retriable(const rd_kafka_error_t *error);
void rd_kafka_error_destroy(rd_kafka_error_t *error);
rd_kafka_error_t *rd_kafka_error_new(rd_kafka_resp_err_t code, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* ---- Configuration ---- */

rd_kafka_conf_t *rd_kafka_conf_new(void);
rd_kafka_conf_t *rd_kafka_conf_dup(const rd_kafka_conf_t *conf);
/* Without the properties whose names start with one of the `filters`. */
rd_kafka_conf_t *rd_kafka_conf_dup_filter(const rd_kafka_conf_t *conf, size_t count, const char **filters);
void rd_kafka_conf_destroy(rd_kafka_conf_t *conf);
/* A topic's property goes to the default topic configuration. */
rd_kafka_conf_res_t rd_kafka_conf_set(rd_kafka_conf_t *conf, const char *name, const char *value,
    char *errstr, size_t errstr_size);
/* Sets `size` to what the value needs, with its NUL. `value` may be NULL. */
rd_kafka_conf_res_t rd_kafka_conf_get(const rd_kafka_conf_t *conf, const char *name, char *value,
    size_t *size);
/* Names and values in turn. */
const char **rd_kafka_conf_dump(rd_kafka_conf_t *conf, size_t *count);
void rd_kafka_conf_dump_free(const char **texts, size_t count);
void rd_kafka_conf_properties_show(FILE *file);
/* Takes `topic_conf`, which replaces every topic property that has been set on `conf`. */
void rd_kafka_conf_set_default_topic_conf(rd_kafka_conf_t *conf, rd_kafka_topic_conf_t *topic_conf);
rd_kafka_topic_conf_t *rd_kafka_conf_get_default_topic_conf(rd_kafka_conf_t *conf);
/* The last argument of most callbacks. */
void rd_kafka_conf_set_opaque(rd_kafka_conf_t *conf, void *opaque);
/* Which RD_KAFKA_EVENT_ bits to return from rd_kafka_queue_poll. */
void rd_kafka_conf_set_events(rd_kafka_conf_t *conf, int events);

/* The message lasts until the callback returns. Its `_private` is the opaque that it was produced with. */
void rd_kafka_conf_set_dr_msg_cb(rd_kafka_conf_t *conf,
    void (*callback)(rd_kafka_t *rk, const rd_kafka_message_t *message, void *opaque));
void rd_kafka_conf_set_dr_cb(rd_kafka_conf_t *conf,
    void (*callback)(rd_kafka_t *rk, void *payload, size_t len, rd_kafka_resp_err_t err, void *opaque,
    void *msg_opaque));
void rd_kafka_conf_set_consume_cb(rd_kafka_conf_t *conf,
    void (*callback)(rd_kafka_message_t *message, void *opaque));
/* The callback must assign or unassign, as `err` says. */
void rd_kafka_conf_set_rebalance_cb(rd_kafka_conf_t *conf,
    void (*callback)(rd_kafka_t *rk, rd_kafka_resp_err_t err, rd_kafka_topic_partition_list_t *list,
    void *opaque));
void rd_kafka_conf_set_offset_commit_cb(rd_kafka_conf_t *conf,
    void (*callback)(rd_kafka_t *rk, rd_kafka_resp_err_t err, rd_kafka_topic_partition_list_t *list,
    void *opaque));
void rd_kafka_conf_set_error_cb(rd_kafka_conf_t *conf,
    void (*callback)(rd_kafka_t *rk, int err, const char *reason, void *opaque));
void rd_kafka_conf_set_throttle_cb(rd_kafka_conf_t *conf,
    void (*callback)(rd_kafka_t *rk, const char *broker_name, int32_t broker_id, int throttle_ms,
    void *opaque));
void rd_kafka_conf_set_log_cb(rd_kafka_conf_t *conf,
    void (*callback)(const rd_kafka_t *rk, int level, const char *facility, const char *text));
/* The callback returns 0, or 1 to keep `json` and free it later with rd_kafka_mem_free. */
void rd_kafka_conf_set_stats_cb(rd_kafka_conf_t *conf,
    int (*callback)(rd_kafka_t *rk, char *json, size_t len, void *opaque));
void rd_kafka_conf_set_oauthbearer_token_refresh_cb(rd_kafka_conf_t *conf,
    void (*callback)(rd_kafka_t *rk, const char *config, void *opaque));
/* Has requests for tokens go to the SASL queue, which nothing serves unless the program sees to it. */
void rd_kafka_conf_enable_sasl_queue(rd_kafka_conf_t *conf, int is_enabled);
/* Takes only PEM. */
rd_kafka_conf_res_t rd_kafka_conf_set_ssl_cert(rd_kafka_conf_t *conf, rd_kafka_cert_type_t type,
    rd_kafka_cert_enc_t encoding, const void *bytes, size_t size, char *reason, size_t reason_size);
/* Not supported: this returns RD_KAFKA_CONF_INVALID, and with any of the four that follow rd_kafka_new fails. */
rd_kafka_conf_res_t rd_kafka_conf_set_ssl_cert_verify_cb(rd_kafka_conf_t *conf,
    int (*callback)(rd_kafka_t *rk, const char *broker, int32_t broker_id, int *x509_error, int depth,
        const char *bytes, size_t size, char *reason, size_t reason_size, void *opaque));
void rd_kafka_conf_set_socket_cb(rd_kafka_conf_t *conf, int (*callback)(int domain, int type, int protocol, void *opaque));
struct sockaddr;
struct addrinfo;
void rd_kafka_conf_set_connect_cb(rd_kafka_conf_t *conf,
    int (*callback)(int fd, const struct sockaddr *address, int size, const char *id, void *opaque));
void rd_kafka_conf_set_closesocket_cb(rd_kafka_conf_t *conf, int (*callback)(int fd, void *opaque));
void rd_kafka_conf_set_resolve_cb(rd_kafka_conf_t *conf,
    int (*callback)(const char *host, const char *port, const struct addrinfo *hints, struct addrinfo **found,
        void *opaque));
/* These serve offset files and OpenSSL's engines, whose properties are refused. */
void rd_kafka_conf_set_open_cb(rd_kafka_conf_t *conf,
    int (*callback)(const char *path, int flags, mode_t mode, void *opaque));
void rd_kafka_conf_set_engine_callback_data(rd_kafka_conf_t *conf, void *data);
/* Gets the events of the background queue, on that queue's thread, and destroys them. */
void rd_kafka_conf_set_background_event_cb(rd_kafka_conf_t *conf,
    void (*callback)(rd_kafka_t *rk, rd_kafka_event_t *event, void *opaque));

rd_kafka_topic_conf_t *rd_kafka_topic_conf_new(void);
rd_kafka_topic_conf_t *rd_kafka_topic_conf_dup(const rd_kafka_topic_conf_t *topic_conf);
rd_kafka_topic_conf_t *rd_kafka_default_topic_conf_dup(rd_kafka_t *rk);
void rd_kafka_topic_conf_destroy(rd_kafka_topic_conf_t *topic_conf);
rd_kafka_conf_res_t rd_kafka_topic_conf_set(rd_kafka_topic_conf_t *topic_conf, const char *name,
    const char *value, char *errstr, size_t errstr_size);
rd_kafka_conf_res_t rd_kafka_topic_conf_get(const rd_kafka_topic_conf_t *topic_conf, const char *name,
    char *value, size_t *size);
const char **rd_kafka_topic_conf_dump(rd_kafka_topic_conf_t *topic_conf, size_t *count);
void rd_kafka_topic_conf_set_opaque(rd_kafka_topic_conf_t *topic_conf, void *opaque);

/* ---- Handles and topics ---- */

/* Takes `conf` if it succeeds. */
rd_kafka_t *rd_kafka_new(rd_kafka_type_t type, rd_kafka_conf_t *conf, char *errstr, size_t errstr_size);
/* Drops what has not been delivered. Destroy the handle's messages, events and topics first. */
void rd_kafka_destroy(rd_kafka_t *rk);
void rd_kafka_destroy_flags(rd_kafka_t *rk, int flags);
const char *rd_kafka_name(const rd_kafka_t *rk);
rd_kafka_type_t rd_kafka_type(const rd_kafka_t *rk);
const rd_kafka_conf_t *rd_kafka_conf(rd_kafka_t *rk);
void *rd_kafka_opaque(const rd_kafka_t *rk);
/* Takes `host` or `host:port`, with commas between, and returns how many it added. */
int rd_kafka_brokers_add(rd_kafka_t *rk, const char *list);
/* Runs the callbacks that are due, and returns how many events it served. */
int rd_kafka_poll(rd_kafka_t *rk, int timeout_ms);
/* From a callback, makes the call that runs it return. */
void rd_kafka_yield(rd_kafka_t *rk);
/* Messages that have not been reported, and events that have not been served. */
int rd_kafka_outq_len(rd_kafka_t *rk);

/* With pollka.io.thread=false, the program's own loop waits until this descriptor is readable or this many
 * milliseconds have passed (-1 is no limit), and then polls the handle with a timeout of 0. Ask for the time
 * again before each wait. A handle that has an I/O thread has no such descriptor, and gives -1. */
int pollka_fd(rd_kafka_t *rk);
int pollka_timeout_ms(rd_kafka_t *rk);

void rd_kafka_set_log_level(rd_kafka_t *rk, int level);
rd_kafka_resp_err_t rd_kafka_set_log_queue(rd_kafka_t *rk, rd_kafka_queue_t *queue);
void rd_kafka_set_logger(rd_kafka_t *rk,
    void (*logger)(const rd_kafka_t *rk, int level, const char *facility, const char *text));
void rd_kafka_log_print(const rd_kafka_t *rk, int level, const char *facility, const char *text);
void rd_kafka_log_syslog(const rd_kafka_t *rk, int level, const char *facility, const char *text);

/* The token expires at a time in milliseconds from 1970. `extensions` are names and values in turn. */
rd_kafka_resp_err_t rd_kafka_oauthbearer_set_token(rd_kafka_t *rk, const char *token, int64_t expires_at_ms,
    const char *principal, const char **extensions, size_t extension_count, char *errstr, size_t errstr_size);
rd_kafka_resp_err_t rd_kafka_oauthbearer_set_token_failure(rd_kafka_t *rk, const char *reason);
/* For PLAIN and SCRAM. Connections keep their sessions, and the logins to come use these. */
rd_kafka_error_t *rd_kafka_sasl_set_credentials(rd_kafka_t *rk, const char *username, const char *password);

/* Takes `topic_conf`, which may be NULL. A topic that is in use keeps the settings that it has. */
rd_kafka_topic_t *rd_kafka_topic_new(rd_kafka_t *rk, const char *name, rd_kafka_topic_conf_t *topic_conf);
void rd_kafka_topic_destroy(rd_kafka_topic_t *rkt);
const char *rd_kafka_topic_name(const rd_kafka_topic_t *rkt);
void *rd_kafka_topic_opaque(const rd_kafka_topic_t *rkt);

/* ---- Lists of partitions ---- */

rd_kafka_topic_partition_list_t *rd_kafka_topic_partition_list_new(int capacity);
rd_kafka_topic_partition_list_t *rd_kafka_topic_partition_list_copy(
    const rd_kafka_topic_partition_list_t *list);
void rd_kafka_topic_partition_list_destroy(rd_kafka_topic_partition_list_t *list);
/* The element may move when the list next changes. */
rd_kafka_topic_partition_t *rd_kafka_topic_partition_list_add(rd_kafka_topic_partition_list_t *list,
    const char *topic, int32_t partition);
void rd_kafka_topic_partition_list_add_range(rd_kafka_topic_partition_list_t *list, const char *topic,
    int32_t first, int32_t last);
rd_kafka_topic_partition_t *rd_kafka_topic_partition_list_find(const rd_kafka_topic_partition_list_t *list,
    const char *topic, int32_t partition);
rd_kafka_resp_err_t rd_kafka_topic_partition_list_set_offset(rd_kafka_topic_partition_list_t *list,
    const char *topic, int32_t partition, int64_t offset);
/* An element only keeps its epoch: pollka finds truncation by the epochs that it has fetched itself. */
void rd_kafka_topic_partition_set_leader_epoch(rd_kafka_topic_partition_t *partition, int32_t epoch);
int32_t rd_kafka_topic_partition_get_leader_epoch(const rd_kafka_topic_partition_t *partition);
/* These return 1 if there was such an element. */
int rd_kafka_topic_partition_list_del(rd_kafka_topic_partition_list_t *list, const char *topic,
    int32_t partition);
int rd_kafka_topic_partition_list_del_by_idx(rd_kafka_topic_partition_list_t *list, int index);
/* With no `compare`, by topic and partition. */
void rd_kafka_topic_partition_list_sort(rd_kafka_topic_partition_list_t *list,
    int (*compare)(const void *one, const void *other, void *opaque), void *opaque);

/* ---- Messages and headers ---- */

void rd_kafka_message_destroy(rd_kafka_message_t *message);
const char *rd_kafka_message_errstr(const rd_kafka_message_t *message);
int64_t rd_kafka_message_timestamp(const rd_kafka_message_t *message, rd_kafka_timestamp_type_t *type);
const char *rd_kafka_message_produce_errstr(const rd_kafka_message_t *message);
int32_t rd_kafka_message_leader_epoch(const rd_kafka_message_t *message);
/* Microseconds from producing to the report. */
int64_t rd_kafka_message_latency(const rd_kafka_message_t *message);
int32_t rd_kafka_message_broker_id(const rd_kafka_message_t *message);
rd_kafka_msg_status_t rd_kafka_message_status(const rd_kafka_message_t *message);
/* The message keeps its headers, unless they are detached. */
rd_kafka_resp_err_t rd_kafka_message_headers(const rd_kafka_message_t *message, rd_kafka_headers_t **headers);
rd_kafka_resp_err_t rd_kafka_message_detach_headers(rd_kafka_message_t *message,
    rd_kafka_headers_t **headers);
void rd_kafka_message_set_headers(rd_kafka_message_t *message, rd_kafka_headers_t *headers);

rd_kafka_headers_t *rd_kafka_headers_new(size_t capacity);
rd_kafka_headers_t *rd_kafka_headers_copy(const rd_kafka_headers_t *headers);
void rd_kafka_headers_destroy(rd_kafka_headers_t *headers);
size_t rd_kafka_header_cnt(const rd_kafka_headers_t *headers);
/* A size of -1 means up to the NUL. */
rd_kafka_resp_err_t rd_kafka_header_add(rd_kafka_headers_t *headers, const char *name, ssize_t name_size,
    const void *value, ssize_t value_size);
rd_kafka_resp_err_t rd_kafka_header_remove(rd_kafka_headers_t *headers, const char *name);
rd_kafka_resp_err_t rd_kafka_header_get(const rd_kafka_headers_t *headers, size_t index, const char *name,
    const void **value, size_t *size);
rd_kafka_resp_err_t rd_kafka_header_get_last(const rd_kafka_headers_t *headers, const char *name,
    const void **value, size_t *size);
rd_kafka_resp_err_t rd_kafka_header_get_all(const rd_kafka_headers_t *headers, size_t index,
    const char **name, const void **value, size_t *size);

/* ---- Producing ---- */

/* Returns 0, or -1 with the cause in rd_kafka_last_error. After a failure the payload is still the caller's. */
int rd_kafka_produce(rd_kafka_topic_t *rkt, int32_t partition, int flags, void *payload, size_t len,
    const void *key, size_t key_len, void *msg_opaque);
/* Takes RD_KAFKA_V_ fields, the last being RD_KAFKA_V_END. It takes a list of headers only if it succeeds. */
rd_kafka_resp_err_t rd_kafka_producev(rd_kafka_t *rk, ...);
rd_kafka_error_t *rd_kafka_produceva(rd_kafka_t *rk, const rd_kafka_vu_t *fields, size_t count);
/* Returns how many were accepted, and sets `err` in each. */
int rd_kafka_produce_batch(rd_kafka_topic_t *rkt, int32_t partition, int flags, rd_kafka_message_t *messages,
    int count);
/* Sends without lingering, and polls until nothing is outstanding. */
rd_kafka_resp_err_t rd_kafka_flush(rd_kafka_t *rk, int timeout_ms);
rd_kafka_resp_err_t rd_kafka_purge(rd_kafka_t *rk, int flags);

/* The callback may run on any thread, and may call only the partitioners and the function that follow. */
/* Not supported: a topic that has one is refused. */
void rd_kafka_topic_conf_set_msg_order_cmp(rd_kafka_topic_conf_t *topic_conf,
    int (*compare)(const rd_kafka_message_t *one, const rd_kafka_message_t *other));
void rd_kafka_topic_conf_set_partitioner_cb(rd_kafka_topic_conf_t *topic_conf,
    int32_t (*callback)(const rd_kafka_topic_t *rkt, const void *key, size_t key_len, int32_t count,
    void *topic_opaque, void *msg_opaque));
int rd_kafka_topic_partition_available(const rd_kafka_topic_t *rkt, int32_t partition);
int32_t rd_kafka_msg_partitioner_random(const rd_kafka_topic_t *rkt, const void *key, size_t key_len,
    int32_t count, void *topic_opaque, void *msg_opaque);
int32_t rd_kafka_msg_partitioner_consistent(const rd_kafka_topic_t *rkt, const void *key, size_t key_len,
    int32_t count, void *topic_opaque, void *msg_opaque);
int32_t rd_kafka_msg_partitioner_consistent_random(const rd_kafka_topic_t *rkt, const void *key,
    size_t key_len, int32_t count, void *topic_opaque, void *msg_opaque);
int32_t rd_kafka_msg_partitioner_murmur2(const rd_kafka_topic_t *rkt, const void *key, size_t key_len,
    int32_t count, void *topic_opaque, void *msg_opaque);
int32_t rd_kafka_msg_partitioner_murmur2_random(const rd_kafka_topic_t *rkt, const void *key, size_t key_len,
    int32_t count, void *topic_opaque, void *msg_opaque);
int32_t rd_kafka_msg_partitioner_fnv1a(const rd_kafka_topic_t *rkt, const void *key, size_t key_len,
    int32_t count, void *topic_opaque, void *msg_opaque);
int32_t rd_kafka_msg_partitioner_fnv1a_random(const rd_kafka_topic_t *rkt, const void *key, size_t key_len,
    int32_t count, void *topic_opaque, void *msg_opaque);

/* ---- Transactions. After a timeout, which is retriable, the same call goes on waiting. ---- */

rd_kafka_error_t *rd_kafka_init_transactions(rd_kafka_t *rk, int timeout_ms);
rd_kafka_error_t *rd_kafka_begin_transaction(rd_kafka_t *rk);
rd_kafka_error_t *rd_kafka_send_offsets_to_transaction(rd_kafka_t *rk,
    const rd_kafka_topic_partition_list_t *list, const rd_kafka_consumer_group_metadata_t *group,
    int timeout_ms);
rd_kafka_error_t *rd_kafka_commit_transaction(rd_kafka_t *rk, int timeout_ms);
rd_kafka_error_t *rd_kafka_abort_transaction(rd_kafka_t *rk, int timeout_ms);
int rd_kafka_error_txn_requires_abort(const rd_kafka_error_t *error);
rd_kafka_consumer_group_metadata_t *rd_kafka_consumer_group_metadata(rd_kafka_t *rk);
rd_kafka_consumer_group_metadata_t *rd_kafka_consumer_group_metadata_new(const char *group);
rd_kafka_consumer_group_metadata_t *rd_kafka_consumer_group_metadata_new_with_genid(const char *group,
    int32_t generation, const char *member, const char *instance);
const char *rd_kafka_consumer_group_metadata_group_id(const rd_kafka_consumer_group_metadata_t *group);
int32_t rd_kafka_consumer_group_metadata_generation_id(const rd_kafka_consumer_group_metadata_t *group);
const char *rd_kafka_consumer_group_metadata_member_id(const rd_kafka_consumer_group_metadata_t *group);
const char *rd_kafka_consumer_group_metadata_group_instance_id(const rd_kafka_consumer_group_metadata_t *group);
void rd_kafka_consumer_group_metadata_destroy(rd_kafka_consumer_group_metadata_t *group);
rd_kafka_error_t *rd_kafka_consumer_group_metadata_write(const rd_kafka_consumer_group_metadata_t *group,
    void **bytes, size_t *size);
rd_kafka_error_t *rd_kafka_consumer_group_metadata_read(rd_kafka_consumer_group_metadata_t **group,
    const void *bytes, size_t size);

/* ---- Consuming in a group ---- */

/* Has rd_kafka_consumer_poll serve the main queue too. */
rd_kafka_resp_err_t rd_kafka_poll_set_consumer(rd_kafka_t *rk);
/* Topics by name. One that starts with ^ is a regular expression. */
rd_kafka_resp_err_t rd_kafka_subscribe(rd_kafka_t *rk, const rd_kafka_topic_partition_list_t *list);
rd_kafka_resp_err_t rd_kafka_unsubscribe(rd_kafka_t *rk);
rd_kafka_resp_err_t rd_kafka_subscription(rd_kafka_t *rk, rd_kafka_topic_partition_list_t **topics);
/* A record, an error in `err`, or NULL when the time is up. The caller destroys it. */
rd_kafka_message_t *rd_kafka_consumer_poll(rd_kafka_t *rk, int timeout_ms);
/* Commits what automatic commits would, and leaves the group. */
rd_kafka_resp_err_t rd_kafka_consumer_close(rd_kafka_t *rk);
/* Starts the same. Poll `queue` until the consumer is closed. */
rd_kafka_error_t *rd_kafka_consumer_close_queue(rd_kafka_t *rk, rd_kafka_queue_t *queue);
int rd_kafka_consumer_closed(rd_kafka_t *rk);
/* NULL unassigns everything. A cooperative group uses the incremental calls. */
rd_kafka_resp_err_t rd_kafka_assign(rd_kafka_t *rk, const rd_kafka_topic_partition_list_t *list);
rd_kafka_error_t *rd_kafka_incremental_assign(rd_kafka_t *rk, const rd_kafka_topic_partition_list_t *list);
rd_kafka_error_t *rd_kafka_incremental_unassign(rd_kafka_t *rk, const rd_kafka_topic_partition_list_t *list);
rd_kafka_resp_err_t rd_kafka_assignment(rd_kafka_t *rk, rd_kafka_topic_partition_list_t **partitions);
int rd_kafka_assignment_lost(rd_kafka_t *rk);
const char *rd_kafka_rebalance_protocol(rd_kafka_t *rk);
/* Free it with rd_kafka_mem_free. */
char *rd_kafka_memberid(const rd_kafka_t *rk);

/* With no list, these commit the stored offsets. */
rd_kafka_resp_err_t rd_kafka_commit(rd_kafka_t *rk, const rd_kafka_topic_partition_list_t *list,
    int is_async);
rd_kafka_resp_err_t rd_kafka_commit_queue(rd_kafka_t *rk, const rd_kafka_topic_partition_list_t *list,
    rd_kafka_queue_t *queue,
    void (*callback)(rd_kafka_t *rk, rd_kafka_resp_err_t err, rd_kafka_topic_partition_list_t *list,
    void *opaque), void *opaque);
rd_kafka_resp_err_t rd_kafka_commit_message(rd_kafka_t *rk, const rd_kafka_message_t *message, int is_async);
rd_kafka_resp_err_t rd_kafka_committed(rd_kafka_t *rk, rd_kafka_topic_partition_list_t *list, int timeout_ms);
/* Needs enable.auto.offset.store=false. It stores the offsets as they are. */
rd_kafka_resp_err_t rd_kafka_offsets_store(rd_kafka_t *rk, rd_kafka_topic_partition_list_t *list);
rd_kafka_error_t *rd_kafka_offset_store_message(rd_kafka_message_t *message);
/* Stores `offset` + 1. */
rd_kafka_resp_err_t rd_kafka_offset_store(rd_kafka_topic_t *rkt, int32_t partition, int64_t offset);
rd_kafka_resp_err_t rd_kafka_position(rd_kafka_t *rk, rd_kafka_topic_partition_list_t *list);
rd_kafka_resp_err_t rd_kafka_seek(rd_kafka_topic_t *rkt, int32_t partition, int64_t offset, int timeout_ms);
rd_kafka_error_t *rd_kafka_seek_partitions(rd_kafka_t *rk, rd_kafka_topic_partition_list_t *list,
    int timeout_ms);
rd_kafka_resp_err_t rd_kafka_pause_partitions(rd_kafka_t *rk, rd_kafka_topic_partition_list_t *list);
rd_kafka_resp_err_t rd_kafka_resume_partitions(rd_kafka_t *rk, rd_kafka_topic_partition_list_t *list);

/* ---- Consuming chosen partitions ---- */

int rd_kafka_consume_start(rd_kafka_topic_t *rkt, int32_t partition, int64_t offset);
int rd_kafka_consume_start_queue(rd_kafka_topic_t *rkt, int32_t partition, int64_t offset,
    rd_kafka_queue_t *queue);
int rd_kafka_consume_stop(rd_kafka_topic_t *rkt, int32_t partition);
rd_kafka_message_t *rd_kafka_consume(rd_kafka_topic_t *rkt, int32_t partition, int timeout_ms);
rd_kafka_message_t *rd_kafka_consume_queue(rd_kafka_queue_t *queue, int timeout_ms);
/* These wait until they have `size` messages or the time is up. */
ssize_t rd_kafka_consume_batch(rd_kafka_topic_t *rkt, int32_t partition, int timeout_ms,
    rd_kafka_message_t **messages, size_t size);
ssize_t rd_kafka_consume_batch_queue(rd_kafka_queue_t *queue, int timeout_ms, rd_kafka_message_t **messages,
    size_t size);
/* The message lasts until the callback returns. */
int rd_kafka_consume_callback(rd_kafka_topic_t *rkt, int32_t partition, int timeout_ms,
    void (*callback)(rd_kafka_message_t *message, void *opaque), void *opaque);
int rd_kafka_consume_callback_queue(rd_kafka_queue_t *queue, int timeout_ms,
    void (*callback)(rd_kafka_message_t *message, void *opaque), void *opaque);

/* ---- Queues and events ---- */

rd_kafka_queue_t *rd_kafka_queue_new(rd_kafka_t *rk);
rd_kafka_queue_t *rd_kafka_queue_get_main(rd_kafka_t *rk);
rd_kafka_queue_t *rd_kafka_queue_get_consumer(rd_kafka_t *rk);
rd_kafka_queue_t *rd_kafka_queue_get_background(rd_kafka_t *rk);
/* It leads to the consumer's queue until it is forwarded elsewhere, or to NULL. */
rd_kafka_queue_t *rd_kafka_queue_get_partition(rd_kafka_t *rk, const char *topic, int32_t partition);
rd_kafka_queue_t *rd_kafka_queue_get_sasl(rd_kafka_t *rk);
/* Forwards the SASL queue to the background queue. */
rd_kafka_error_t *rd_kafka_sasl_background_callbacks_enable(rd_kafka_t *rk);
void rd_kafka_queue_destroy(rd_kafka_queue_t *queue);
/* A NULL `to` ends the forwarding. Every call that takes a queue needs one of the same handle. */
void rd_kafka_queue_forward(rd_kafka_queue_t *from, rd_kafka_queue_t *to);
size_t rd_kafka_queue_length(rd_kafka_queue_t *queue);
/* Writes `bytes` to `fd` whenever the queue stops being empty. -1 turns that off. */
void rd_kafka_queue_io_event_enable(rd_kafka_queue_t *queue, int fd, const void *bytes, size_t size);
/* The same with a callback, which may run on any thread and must not call back in. NULL turns that off. */
void rd_kafka_queue_cb_event_enable(rd_kafka_queue_t *queue, void (*callback)(rd_kafka_t *rk, void *opaque), void *opaque);
/* Makes a call that waits on the queue return. */
void rd_kafka_queue_yield(rd_kafka_queue_t *queue);
int rd_kafka_queue_poll_callback(rd_kafka_queue_t *queue, int timeout_ms);
/* The caller destroys the event, and with it whatever the event has given out. */
rd_kafka_event_t *rd_kafka_queue_poll(rd_kafka_queue_t *queue, int timeout_ms);

void rd_kafka_event_destroy(rd_kafka_event_t *event);
rd_kafka_event_type_t rd_kafka_event_type(const rd_kafka_event_t *event);
const char *rd_kafka_event_name(const rd_kafka_event_t *event);
rd_kafka_resp_err_t rd_kafka_event_error(rd_kafka_event_t *event);
const char *rd_kafka_event_error_string(rd_kafka_event_t *event);
int rd_kafka_event_error_is_fatal(rd_kafka_event_t *event);
void *rd_kafka_event_opaque(rd_kafka_event_t *event);
size_t rd_kafka_event_message_count(rd_kafka_event_t *event);
const rd_kafka_message_t *rd_kafka_event_message_next(rd_kafka_event_t *event);
size_t rd_kafka_event_message_array(rd_kafka_event_t *event, const rd_kafka_message_t **messages,
    size_t size);
rd_kafka_topic_partition_list_t *rd_kafka_event_topic_partition_list(rd_kafka_event_t *event);
/* The partition of a consumer's error. The caller destroys it. */
rd_kafka_topic_partition_t *rd_kafka_event_topic_partition(rd_kafka_event_t *event);
void rd_kafka_topic_partition_destroy(rd_kafka_topic_partition_t *partition);
int rd_kafka_event_log(rd_kafka_event_t *event, const char **facility, const char **text, int *level);
int rd_kafka_event_debug_contexts(rd_kafka_event_t *event, char *contexts, size_t size);
const char *rd_kafka_event_stats(rd_kafka_event_t *event);
const char *rd_kafka_event_config_string(rd_kafka_event_t *event);

/* ---- Asking about the cluster ---- */

/* Every topic, or else `rkt`, or with neither those that the handle knows. */
rd_kafka_resp_err_t rd_kafka_metadata(rd_kafka_t *rk, int all_topics, rd_kafka_topic_t *rkt,
    const struct rd_kafka_metadata **metadata, int timeout_ms);
void rd_kafka_metadata_destroy(const struct rd_kafka_metadata *metadata);
/* A NULL `group` lists them all. */
rd_kafka_resp_err_t rd_kafka_list_groups(rd_kafka_t *rk, const char *group,
    const struct rd_kafka_group_list **groups, int timeout_ms);
void rd_kafka_group_list_destroy(const struct rd_kafka_group_list *groups);
/* Free it with rd_kafka_mem_free. */
char *rd_kafka_clusterid(rd_kafka_t *rk, int timeout_ms);
int32_t rd_kafka_controllerid(rd_kafka_t *rk, int timeout_ms);
rd_kafka_resp_err_t rd_kafka_query_watermark_offsets(rd_kafka_t *rk, const char *topic, int32_t partition,
    int64_t *low, int64_t *high, int timeout_ms);
/* As of the last fetch. */
rd_kafka_resp_err_t rd_kafka_get_watermark_offsets(rd_kafka_t *rk, const char *topic, int32_t partition,
    int64_t *low, int64_t *high);
/* Each `offset` goes in as a time in milliseconds, and comes back as the first offset from then on. */
rd_kafka_resp_err_t rd_kafka_offsets_for_times(rd_kafka_t *rk, rd_kafka_topic_partition_list_t *list,
    int timeout_ms);

#ifdef __cplusplus
}
#endif

#include "rdkafka_admin.h"
#include "rdkafka_interceptors.h"

#endif
