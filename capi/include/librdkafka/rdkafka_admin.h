/* Topic administration, and the calls that exist only to be refused. Include rdkafka.h, not this. */
#ifndef POLLKA_RDKAFKA_ADMIN_H
#define POLLKA_RDKAFKA_ADMIN_H

#include "rdkafka_types.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rd_kafka_AdminOptions_s rd_kafka_AdminOptions_t;
typedef struct rd_kafka_NewTopic_s rd_kafka_NewTopic_t;
typedef struct rd_kafka_NewPartitions_s rd_kafka_NewPartitions_t;
typedef struct rd_kafka_DeleteTopic_s rd_kafka_DeleteTopic_t;
typedef struct rd_kafka_topic_result_s rd_kafka_topic_result_t;
typedef struct rd_kafka_ConfigEntry_s rd_kafka_ConfigEntry_t;
typedef struct rd_kafka_ConfigResource_s rd_kafka_ConfigResource_t;
typedef rd_kafka_event_t rd_kafka_CreateTopics_result_t;
typedef rd_kafka_event_t rd_kafka_CreatePartitions_result_t;
typedef rd_kafka_event_t rd_kafka_DeleteTopics_result_t;
typedef rd_kafka_event_t rd_kafka_AlterConfigs_result_t;
typedef rd_kafka_event_t rd_kafka_DescribeConfigs_result_t;

typedef enum rd_kafka_admin_op_t {
    RD_KAFKA_ADMIN_OP_ANY,
    RD_KAFKA_ADMIN_OP_CREATETOPICS,
    RD_KAFKA_ADMIN_OP_DELETETOPICS,
    RD_KAFKA_ADMIN_OP_CREATEPARTITIONS,
    RD_KAFKA_ADMIN_OP_ALTERCONFIGS,
    RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS
} rd_kafka_admin_op_t;

typedef enum rd_kafka_ResourceType_t {
    RD_KAFKA_RESOURCE_UNKNOWN,
    RD_KAFKA_RESOURCE_ANY,
    RD_KAFKA_RESOURCE_TOPIC,
    RD_KAFKA_RESOURCE_GROUP,
    RD_KAFKA_RESOURCE_BROKER,
    RD_KAFKA_RESOURCE__CNT
} rd_kafka_ResourceType_t;

typedef enum rd_kafka_ConfigSource_t {
    RD_KAFKA_CONFIG_SOURCE_UNKNOWN_CONFIG,
    RD_KAFKA_CONFIG_SOURCE_DYNAMIC_TOPIC_CONFIG,
    RD_KAFKA_CONFIG_SOURCE_DYNAMIC_BROKER_CONFIG,
    RD_KAFKA_CONFIG_SOURCE_DYNAMIC_DEFAULT_BROKER_CONFIG,
    RD_KAFKA_CONFIG_SOURCE_STATIC_BROKER_CONFIG,
    RD_KAFKA_CONFIG_SOURCE_DEFAULT_CONFIG,
    RD_KAFKA_CONFIG_SOURCE__CNT
} rd_kafka_ConfigSource_t;

/* ---- Topics. Each request copies its arguments, and answers with one event on `queue`. ---- */

rd_kafka_AdminOptions_t *rd_kafka_AdminOptions_new(rd_kafka_t *rk, rd_kafka_admin_op_t operation);
void rd_kafka_AdminOptions_destroy(rd_kafka_AdminOptions_t *options);
void rd_kafka_AdminOptions_set_opaque(rd_kafka_AdminOptions_t *options, void *opaque);
rd_kafka_resp_err_t rd_kafka_AdminOptions_set_request_timeout(rd_kafka_AdminOptions_t *options,
    int timeout_ms, char *errstr, size_t errstr_size);
rd_kafka_resp_err_t rd_kafka_AdminOptions_set_operation_timeout(rd_kafka_AdminOptions_t *options,
    int timeout_ms, char *errstr, size_t errstr_size);

/* With `replicas` -1, the broker's default. */
rd_kafka_NewTopic_t *rd_kafka_NewTopic_new(const char *name, int partitions, int replicas, char *errstr,
    size_t errstr_size);
rd_kafka_resp_err_t rd_kafka_NewTopic_set_config(rd_kafka_NewTopic_t *topic, const char *name,
    const char *value);
void rd_kafka_NewTopic_destroy(rd_kafka_NewTopic_t *topic);
void rd_kafka_NewTopic_destroy_array(rd_kafka_NewTopic_t **topics, size_t count);
void rd_kafka_CreateTopics(rd_kafka_t *rk, rd_kafka_NewTopic_t **topics, size_t count,
    const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *queue);
const rd_kafka_CreateTopics_result_t *rd_kafka_event_CreateTopics_result(rd_kafka_event_t *event);
const rd_kafka_topic_result_t **rd_kafka_CreateTopics_result_topics(
    const rd_kafka_CreateTopics_result_t *result, size_t *count);

rd_kafka_NewPartitions_t *rd_kafka_NewPartitions_new(const char *name, size_t total, char *errstr,
    size_t errstr_size);
void rd_kafka_NewPartitions_destroy(rd_kafka_NewPartitions_t *topic);
void rd_kafka_NewPartitions_destroy_array(rd_kafka_NewPartitions_t **topics, size_t count);
void rd_kafka_CreatePartitions(rd_kafka_t *rk, rd_kafka_NewPartitions_t **topics, size_t count,
    const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *queue);
const rd_kafka_CreatePartitions_result_t *rd_kafka_event_CreatePartitions_result(rd_kafka_event_t *event);
const rd_kafka_topic_result_t **rd_kafka_CreatePartitions_result_topics(
    const rd_kafka_CreatePartitions_result_t *result, size_t *count);

rd_kafka_DeleteTopic_t *rd_kafka_DeleteTopic_new(const char *name);
void rd_kafka_DeleteTopic_destroy(rd_kafka_DeleteTopic_t *topic);
void rd_kafka_DeleteTopic_destroy_array(rd_kafka_DeleteTopic_t **topics, size_t count);
void rd_kafka_DeleteTopics(rd_kafka_t *rk, rd_kafka_DeleteTopic_t **topics, size_t count,
    const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *queue);
const rd_kafka_DeleteTopics_result_t *rd_kafka_event_DeleteTopics_result(rd_kafka_event_t *event);
const rd_kafka_topic_result_t **rd_kafka_DeleteTopics_result_topics(
    const rd_kafka_DeleteTopics_result_t *result, size_t *count);

const char *rd_kafka_topic_result_name(const rd_kafka_topic_result_t *result);
rd_kafka_resp_err_t rd_kafka_topic_result_error(const rd_kafka_topic_result_t *result);
const char *rd_kafka_topic_result_error_string(const rd_kafka_topic_result_t *result);

/* ---- Not supported. The requests give RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED at once. ---- */

rd_kafka_resp_err_t rd_kafka_AdminOptions_set_validate_only(rd_kafka_AdminOptions_t *options, int is_on,
    char *errstr, size_t errstr_size);
rd_kafka_resp_err_t rd_kafka_AdminOptions_set_broker(rd_kafka_AdminOptions_t *options, int32_t broker_id,
    char *errstr, size_t errstr_size);
rd_kafka_resp_err_t rd_kafka_NewTopic_set_replica_assignment(rd_kafka_NewTopic_t *topic, int32_t partition,
    int32_t *broker_ids, size_t count, char *errstr, size_t errstr_size);
rd_kafka_resp_err_t rd_kafka_NewPartitions_set_replica_assignment(rd_kafka_NewPartitions_t *topic,
    int32_t index, int32_t *broker_ids, size_t count, char *errstr, size_t errstr_size);

void rd_kafka_AlterConfigs(rd_kafka_t *rk, rd_kafka_ConfigResource_t **resources, size_t count,
    const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *queue);
const rd_kafka_AlterConfigs_result_t *rd_kafka_event_AlterConfigs_result(rd_kafka_event_t *event);
const rd_kafka_ConfigResource_t **rd_kafka_AlterConfigs_result_resources(
    const rd_kafka_AlterConfigs_result_t *result, size_t *count);
void rd_kafka_DescribeConfigs(rd_kafka_t *rk, rd_kafka_ConfigResource_t **resources, size_t count,
    const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *queue);
const rd_kafka_DescribeConfigs_result_t *rd_kafka_event_DescribeConfigs_result(rd_kafka_event_t *event);
const rd_kafka_ConfigResource_t **rd_kafka_DescribeConfigs_result_resources(
    const rd_kafka_DescribeConfigs_result_t *result, size_t *count);
rd_kafka_ConfigResource_t *rd_kafka_ConfigResource_new(rd_kafka_ResourceType_t type, const char *name);
void rd_kafka_ConfigResource_destroy(rd_kafka_ConfigResource_t *resource);
void rd_kafka_ConfigResource_destroy_array(rd_kafka_ConfigResource_t **resources, size_t count);
rd_kafka_resp_err_t rd_kafka_ConfigResource_set_config(rd_kafka_ConfigResource_t *resource, const char *name,
    const char *value);
rd_kafka_ResourceType_t rd_kafka_ConfigResource_type(const rd_kafka_ConfigResource_t *resource);
const char *rd_kafka_ConfigResource_name(const rd_kafka_ConfigResource_t *resource);
const rd_kafka_ConfigEntry_t **rd_kafka_ConfigResource_configs(const rd_kafka_ConfigResource_t *resource,
    size_t *count);
rd_kafka_resp_err_t rd_kafka_ConfigResource_error(const rd_kafka_ConfigResource_t *resource);
const char *rd_kafka_ConfigResource_error_string(const rd_kafka_ConfigResource_t *resource);
const char *rd_kafka_ConfigEntry_name(const rd_kafka_ConfigEntry_t *entry);
const char *rd_kafka_ConfigEntry_value(const rd_kafka_ConfigEntry_t *entry);
rd_kafka_ConfigSource_t rd_kafka_ConfigEntry_source(const rd_kafka_ConfigEntry_t *entry);
int rd_kafka_ConfigEntry_is_read_only(const rd_kafka_ConfigEntry_t *entry);
int rd_kafka_ConfigEntry_is_default(const rd_kafka_ConfigEntry_t *entry);
int rd_kafka_ConfigEntry_is_sensitive(const rd_kafka_ConfigEntry_t *entry);
int rd_kafka_ConfigEntry_is_synonym(const rd_kafka_ConfigEntry_t *entry);
const rd_kafka_ConfigEntry_t **rd_kafka_ConfigEntry_synonyms(const rd_kafka_ConfigEntry_t *entry,
    size_t *count);

#ifdef __cplusplus
}
#endif

#endif
