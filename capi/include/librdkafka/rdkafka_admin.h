/* The admin calls. Include rdkafka.h, not this. Each request copies its arguments, and answers with one event on
 * `queue`. What a result gives out lasts until that event is destroyed. */
#ifndef POLLKA_RDKAFKA_ADMIN_H
#define POLLKA_RDKAFKA_ADMIN_H

#include "rdkafka_admin_types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Options ---- */

/* These return RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED when they are turned on: validate_only, broker,
 * require_stable_offsets, include_authorized_operations and read_committed. */
void rd_kafka_AdminOptions_destroy(rd_kafka_AdminOptions_t *options);
rd_kafka_AdminOptions_t *rd_kafka_AdminOptions_new(rd_kafka_t *rk, rd_kafka_admin_op_t operation);
rd_kafka_resp_err_t rd_kafka_AdminOptions_set_broker(rd_kafka_AdminOptions_t *options, int32_t id, char *errstr,
    size_t errstr_size);
rd_kafka_error_t *rd_kafka_AdminOptions_set_include_authorized_operations(rd_kafka_AdminOptions_t *options,
    int is_on);
rd_kafka_error_t *rd_kafka_AdminOptions_set_isolation_level(rd_kafka_AdminOptions_t *options,
    rd_kafka_IsolationLevel_t level);
rd_kafka_error_t *rd_kafka_AdminOptions_set_match_consumer_group_states(rd_kafka_AdminOptions_t *options,
    const rd_kafka_consumer_group_state_t *states, size_t count);
rd_kafka_error_t *rd_kafka_AdminOptions_set_match_consumer_group_types(rd_kafka_AdminOptions_t *options,
    const rd_kafka_consumer_group_type_t *types, size_t count);
void rd_kafka_AdminOptions_set_opaque(rd_kafka_AdminOptions_t *options, void *opaque);
rd_kafka_resp_err_t rd_kafka_AdminOptions_set_operation_timeout(rd_kafka_AdminOptions_t *options,
    int timeout_ms, char *errstr, size_t errstr_size);
rd_kafka_resp_err_t rd_kafka_AdminOptions_set_request_timeout(rd_kafka_AdminOptions_t *options, int timeout_ms,
    char *errstr, size_t errstr_size);
rd_kafka_error_t *rd_kafka_AdminOptions_set_require_stable_offsets(rd_kafka_AdminOptions_t *options, int is_on);
rd_kafka_resp_err_t rd_kafka_AdminOptions_set_validate_only(rd_kafka_AdminOptions_t *options, int is_on,
    char *errstr, size_t errstr_size);

/* ---- Topics ---- */

/* With `replicas` -1, the broker's default. Replica assignments are refused. */
void rd_kafka_CreatePartitions(rd_kafka_t *rk, rd_kafka_NewPartitions_t **items, size_t count,
    const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *queue);
const rd_kafka_topic_result_t **rd_kafka_CreatePartitions_result_topics(const rd_kafka_CreatePartitions_result_t *result,
    size_t *count);
void rd_kafka_CreateTopics(rd_kafka_t *rk, rd_kafka_NewTopic_t **items, size_t count,
    const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *queue);
const rd_kafka_topic_result_t **rd_kafka_CreateTopics_result_topics(const rd_kafka_CreateTopics_result_t *result,
    size_t *count);
void rd_kafka_DeleteTopic_destroy(rd_kafka_DeleteTopic_t *value);
void rd_kafka_DeleteTopic_destroy_array(rd_kafka_DeleteTopic_t **items, size_t count);
rd_kafka_DeleteTopic_t *rd_kafka_DeleteTopic_new(const char *name);
void rd_kafka_DeleteTopics(rd_kafka_t *rk, rd_kafka_DeleteTopic_t **items, size_t count,
    const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *queue);
const rd_kafka_topic_result_t **rd_kafka_DeleteTopics_result_topics(const rd_kafka_DeleteTopics_result_t *result,
    size_t *count);
void rd_kafka_NewPartitions_destroy(rd_kafka_NewPartitions_t *value);
void rd_kafka_NewPartitions_destroy_array(rd_kafka_NewPartitions_t **items, size_t count);
rd_kafka_NewPartitions_t *rd_kafka_NewPartitions_new(const char *name, size_t total, char *errstr,
    size_t errstr_size);
rd_kafka_resp_err_t rd_kafka_NewPartitions_set_replica_assignment(rd_kafka_NewPartitions_t *value, int32_t partition,
    int32_t *broker_ids, size_t count, char *errstr, size_t errstr_size);
void rd_kafka_NewTopic_destroy(rd_kafka_NewTopic_t *value);
void rd_kafka_NewTopic_destroy_array(rd_kafka_NewTopic_t **items, size_t count);
rd_kafka_NewTopic_t *rd_kafka_NewTopic_new(const char *name, int partitions, int replicas, char *errstr,
    size_t errstr_size);
rd_kafka_resp_err_t rd_kafka_NewTopic_set_config(rd_kafka_NewTopic_t *change, const char *name,
    const char *value);
rd_kafka_resp_err_t rd_kafka_NewTopic_set_replica_assignment(rd_kafka_NewTopic_t *value, int32_t partition,
    int32_t *broker_ids, size_t count, char *errstr, size_t errstr_size);
const rd_kafka_CreatePartitions_result_t *rd_kafka_event_CreatePartitions_result(rd_kafka_event_t *event);
const rd_kafka_CreateTopics_result_t *rd_kafka_event_CreateTopics_result(rd_kafka_event_t *event);
const rd_kafka_DeleteTopics_result_t *rd_kafka_event_DeleteTopics_result(rd_kafka_event_t *event);
rd_kafka_resp_err_t rd_kafka_topic_result_error(const rd_kafka_topic_result_t *result);
const char *rd_kafka_topic_result_error_string(const rd_kafka_topic_result_t *result);
const char *rd_kafka_topic_result_name(const rd_kafka_topic_result_t *result);

/* ---- Configs ---- */

/* AlterConfigs resets each config that it does not name. Entries have no synonyms. */
void rd_kafka_AlterConfigs(rd_kafka_t *rk, rd_kafka_ConfigResource_t **items, size_t count,
    const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *queue);
const rd_kafka_ConfigResource_t **rd_kafka_AlterConfigs_result_resources(const rd_kafka_AlterConfigs_result_t *result,
    size_t *count);
int rd_kafka_ConfigEntry_is_default(const rd_kafka_ConfigEntry_t *entry);
int rd_kafka_ConfigEntry_is_read_only(const rd_kafka_ConfigEntry_t *entry);
int rd_kafka_ConfigEntry_is_sensitive(const rd_kafka_ConfigEntry_t *entry);
int rd_kafka_ConfigEntry_is_synonym(const rd_kafka_ConfigEntry_t *entry);
const char *rd_kafka_ConfigEntry_name(const rd_kafka_ConfigEntry_t *entry);
rd_kafka_ConfigSource_t rd_kafka_ConfigEntry_source(const rd_kafka_ConfigEntry_t *entry);
const rd_kafka_ConfigEntry_t **rd_kafka_ConfigEntry_synonyms(const rd_kafka_ConfigEntry_t *entry,
    size_t *count);
const char *rd_kafka_ConfigEntry_value(const rd_kafka_ConfigEntry_t *entry);
rd_kafka_error_t *rd_kafka_ConfigResource_add_incremental_config(rd_kafka_ConfigResource_t *resource,
    const char *name, rd_kafka_AlterConfigOpType_t operation, const char *value);
const rd_kafka_ConfigEntry_t **rd_kafka_ConfigResource_configs(const rd_kafka_ConfigResource_t *resource,
    size_t *count);
void rd_kafka_ConfigResource_destroy(rd_kafka_ConfigResource_t *value);
void rd_kafka_ConfigResource_destroy_array(rd_kafka_ConfigResource_t **items, size_t count);
rd_kafka_resp_err_t rd_kafka_ConfigResource_error(const rd_kafka_ConfigResource_t *resource);
const char *rd_kafka_ConfigResource_error_string(const rd_kafka_ConfigResource_t *resource);
const char *rd_kafka_ConfigResource_name(const rd_kafka_ConfigResource_t *resource);
rd_kafka_ConfigResource_t *rd_kafka_ConfigResource_new(rd_kafka_ResourceType_t kind, const char *name);
rd_kafka_resp_err_t rd_kafka_ConfigResource_set_config(rd_kafka_ConfigResource_t *resource, const char *name,
    const char *value);
rd_kafka_ResourceType_t rd_kafka_ConfigResource_type(const rd_kafka_ConfigResource_t *resource);
const char *rd_kafka_ConfigSource_name(rd_kafka_ConfigSource_t source);
void rd_kafka_DescribeConfigs(rd_kafka_t *rk, rd_kafka_ConfigResource_t **items, size_t count,
    const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *queue);
const rd_kafka_ConfigResource_t **rd_kafka_DescribeConfigs_result_resources(const rd_kafka_DescribeConfigs_result_t *result,
    size_t *count);
void rd_kafka_IncrementalAlterConfigs(rd_kafka_t *rk, rd_kafka_ConfigResource_t **items, size_t count,
    const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *queue);
const rd_kafka_ConfigResource_t **rd_kafka_IncrementalAlterConfigs_result_resources(const rd_kafka_IncrementalAlterConfigs_result_t *result,
    size_t *count);
const rd_kafka_AlterConfigs_result_t *rd_kafka_event_AlterConfigs_result(rd_kafka_event_t *event);
const rd_kafka_DescribeConfigs_result_t *rd_kafka_event_DescribeConfigs_result(rd_kafka_event_t *event);
const rd_kafka_IncrementalAlterConfigs_result_t *rd_kafka_event_IncrementalAlterConfigs_result(rd_kafka_event_t *event);

/* ---- The cluster and its topics ---- */

/* A node that is down has no host. */
void rd_kafka_DescribeCluster(rd_kafka_t *rk, const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *queue);
const rd_kafka_AclOperation_t *rd_kafka_DescribeCluster_result_authorized_operations(const rd_kafka_DescribeCluster_result_t *result,
    size_t *count);
const char *rd_kafka_DescribeCluster_result_cluster_id(const rd_kafka_DescribeCluster_result_t *result);
const rd_kafka_Node_t *rd_kafka_DescribeCluster_result_controller(const rd_kafka_DescribeCluster_result_t *result);
const rd_kafka_Node_t **rd_kafka_DescribeCluster_result_nodes(const rd_kafka_DescribeCluster_result_t *result,
    size_t *count);
void rd_kafka_DescribeTopics(rd_kafka_t *rk, const rd_kafka_TopicCollection_t *names,
    const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *queue);
const rd_kafka_TopicDescription_t **rd_kafka_DescribeTopics_result_topics(const rd_kafka_DescribeTopics_result_t *result,
    size_t *count);
const char *rd_kafka_Node_host(const rd_kafka_Node_t *node);
int rd_kafka_Node_id(const rd_kafka_Node_t *node);
uint16_t rd_kafka_Node_port(const rd_kafka_Node_t *node);
const char *rd_kafka_Node_rack(const rd_kafka_Node_t *node);
void rd_kafka_TopicCollection_destroy(rd_kafka_TopicCollection_t *value);
rd_kafka_TopicCollection_t *rd_kafka_TopicCollection_of_topic_names(const char **names, size_t count);
const rd_kafka_AclOperation_t *rd_kafka_TopicDescription_authorized_operations(const rd_kafka_TopicDescription_t *topic,
    size_t *count);
const rd_kafka_error_t *rd_kafka_TopicDescription_error(const rd_kafka_TopicDescription_t *topic);
int rd_kafka_TopicDescription_is_internal(const rd_kafka_TopicDescription_t *topic);
const char *rd_kafka_TopicDescription_name(const rd_kafka_TopicDescription_t *topic);
const rd_kafka_TopicPartitionInfo_t **rd_kafka_TopicDescription_partitions(const rd_kafka_TopicDescription_t *topic,
    size_t *count);
const rd_kafka_Uuid_t *rd_kafka_TopicDescription_topic_id(const rd_kafka_TopicDescription_t *topic);
const rd_kafka_Node_t **rd_kafka_TopicPartitionInfo_isr(const rd_kafka_TopicPartitionInfo_t *partition,
    size_t *count);
const rd_kafka_Node_t *rd_kafka_TopicPartitionInfo_leader(const rd_kafka_TopicPartitionInfo_t *partition);
int rd_kafka_TopicPartitionInfo_partition(const rd_kafka_TopicPartitionInfo_t *partition);
const rd_kafka_Node_t **rd_kafka_TopicPartitionInfo_replicas(const rd_kafka_TopicPartitionInfo_t *partition,
    size_t *count);
const char *rd_kafka_Uuid_base64str(const rd_kafka_Uuid_t *id);
rd_kafka_Uuid_t *rd_kafka_Uuid_copy(const rd_kafka_Uuid_t *id);
void rd_kafka_Uuid_destroy(rd_kafka_Uuid_t *value);
int64_t rd_kafka_Uuid_least_significant_bits(const rd_kafka_Uuid_t *id);
int64_t rd_kafka_Uuid_most_significant_bits(const rd_kafka_Uuid_t *id);
rd_kafka_Uuid_t *rd_kafka_Uuid_new(int64_t high, int64_t low);
const rd_kafka_DescribeCluster_result_t *rd_kafka_event_DescribeCluster_result(rd_kafka_event_t *event);
const rd_kafka_DescribeTopics_result_t *rd_kafka_event_DescribeTopics_result(rd_kafka_event_t *event);

/* ---- Groups ---- */

const rd_kafka_AclOperation_t *rd_kafka_ConsumerGroupDescription_authorized_operations(const rd_kafka_ConsumerGroupDescription_t *group,
    size_t *count);
const rd_kafka_Node_t *rd_kafka_ConsumerGroupDescription_coordinator(const rd_kafka_ConsumerGroupDescription_t *group);
const rd_kafka_error_t *rd_kafka_ConsumerGroupDescription_error(const rd_kafka_ConsumerGroupDescription_t *group);
const char *rd_kafka_ConsumerGroupDescription_group_id(const rd_kafka_ConsumerGroupDescription_t *group);
int rd_kafka_ConsumerGroupDescription_is_simple_consumer_group(const rd_kafka_ConsumerGroupDescription_t *group);
const rd_kafka_MemberDescription_t *rd_kafka_ConsumerGroupDescription_member(const rd_kafka_ConsumerGroupDescription_t *group,
    size_t index);
size_t rd_kafka_ConsumerGroupDescription_member_count(const rd_kafka_ConsumerGroupDescription_t *group);
const char *rd_kafka_ConsumerGroupDescription_partition_assignor(const rd_kafka_ConsumerGroupDescription_t *group);
rd_kafka_consumer_group_state_t rd_kafka_ConsumerGroupDescription_state(const rd_kafka_ConsumerGroupDescription_t *group);
rd_kafka_consumer_group_type_t rd_kafka_ConsumerGroupDescription_type(const rd_kafka_ConsumerGroupDescription_t *group);
const char *rd_kafka_ConsumerGroupListing_group_id(const rd_kafka_ConsumerGroupListing_t *group);
int rd_kafka_ConsumerGroupListing_is_simple_consumer_group(const rd_kafka_ConsumerGroupListing_t *group);
rd_kafka_consumer_group_state_t rd_kafka_ConsumerGroupListing_state(const rd_kafka_ConsumerGroupListing_t *group);
rd_kafka_consumer_group_type_t rd_kafka_ConsumerGroupListing_type(const rd_kafka_ConsumerGroupListing_t *group);
void rd_kafka_DeleteGroup_destroy(rd_kafka_DeleteGroup_t *value);
void rd_kafka_DeleteGroup_destroy_array(rd_kafka_DeleteGroup_t **items, size_t count);
rd_kafka_DeleteGroup_t *rd_kafka_DeleteGroup_new(const char *id);
void rd_kafka_DeleteGroups(rd_kafka_t *rk, rd_kafka_DeleteGroup_t **groups, size_t count,
    const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *queue);
const rd_kafka_group_result_t **rd_kafka_DeleteGroups_result_groups(const rd_kafka_DeleteGroups_result_t *result,
    size_t *count);
void rd_kafka_DescribeConsumerGroups(rd_kafka_t *rk, const char **ids, size_t count,
    const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *queue);
const rd_kafka_ConsumerGroupDescription_t **rd_kafka_DescribeConsumerGroups_result_groups(const rd_kafka_DescribeConsumerGroups_result_t *result,
    size_t *count);
void rd_kafka_ListConsumerGroups(rd_kafka_t *rk, const rd_kafka_AdminOptions_t *options,
    rd_kafka_queue_t *queue);
const rd_kafka_error_t **rd_kafka_ListConsumerGroups_result_errors(const rd_kafka_ListConsumerGroups_result_t *result,
    size_t *count);
const rd_kafka_ConsumerGroupListing_t **rd_kafka_ListConsumerGroups_result_valid(const rd_kafka_ListConsumerGroups_result_t *result,
    size_t *count);
const rd_kafka_topic_partition_list_t *rd_kafka_MemberAssignment_partitions(const rd_kafka_MemberAssignment_t *assignment);
const rd_kafka_MemberAssignment_t *rd_kafka_MemberDescription_assignment(const rd_kafka_MemberDescription_t *member);
const char *rd_kafka_MemberDescription_client_id(const rd_kafka_MemberDescription_t *member);
const char *rd_kafka_MemberDescription_consumer_id(const rd_kafka_MemberDescription_t *member);
const char *rd_kafka_MemberDescription_group_instance_id(const rd_kafka_MemberDescription_t *member);
const char *rd_kafka_MemberDescription_host(const rd_kafka_MemberDescription_t *member);
const rd_kafka_MemberAssignment_t *rd_kafka_MemberDescription_target_assignment(const rd_kafka_MemberDescription_t *member);
rd_kafka_consumer_group_state_t rd_kafka_consumer_group_state_code(const char *name);
const char *rd_kafka_consumer_group_state_name(rd_kafka_consumer_group_state_t state);
rd_kafka_consumer_group_type_t rd_kafka_consumer_group_type_code(const char *name);
const char *rd_kafka_consumer_group_type_name(rd_kafka_consumer_group_type_t kind);
const rd_kafka_DeleteGroups_result_t *rd_kafka_event_DeleteGroups_result(rd_kafka_event_t *event);
const rd_kafka_DescribeConsumerGroups_result_t *rd_kafka_event_DescribeConsumerGroups_result(rd_kafka_event_t *event);
const rd_kafka_ListConsumerGroups_result_t *rd_kafka_event_ListConsumerGroups_result(rd_kafka_event_t *event);
const rd_kafka_error_t *rd_kafka_group_result_error(const rd_kafka_group_result_t *result);
const char *rd_kafka_group_result_name(const rd_kafka_group_result_t *result);
const rd_kafka_topic_partition_list_t *rd_kafka_group_result_partitions(const rd_kafka_group_result_t *result);

/* ---- Groups' offsets ---- */

/* With no list, a listing has all that the group has committed. */
void rd_kafka_AlterConsumerGroupOffsets(rd_kafka_t *rk, rd_kafka_AlterConsumerGroupOffsets_t **items,
    size_t count, const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *queue);
void rd_kafka_AlterConsumerGroupOffsets_destroy(rd_kafka_AlterConsumerGroupOffsets_t *value);
void rd_kafka_AlterConsumerGroupOffsets_destroy_array(rd_kafka_AlterConsumerGroupOffsets_t **items,
    size_t count);
rd_kafka_AlterConsumerGroupOffsets_t *rd_kafka_AlterConsumerGroupOffsets_new(const char *group,
    const rd_kafka_topic_partition_list_t *list);
const rd_kafka_group_result_t **rd_kafka_AlterConsumerGroupOffsets_result_groups(const rd_kafka_AlterConsumerGroupOffsets_result_t *result,
    size_t *count);
void rd_kafka_DeleteConsumerGroupOffsets(rd_kafka_t *rk, rd_kafka_DeleteConsumerGroupOffsets_t **items,
    size_t count, const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *queue);
void rd_kafka_DeleteConsumerGroupOffsets_destroy(rd_kafka_DeleteConsumerGroupOffsets_t *value);
void rd_kafka_DeleteConsumerGroupOffsets_destroy_array(rd_kafka_DeleteConsumerGroupOffsets_t **items,
    size_t count);
rd_kafka_DeleteConsumerGroupOffsets_t *rd_kafka_DeleteConsumerGroupOffsets_new(const char *group,
    const rd_kafka_topic_partition_list_t *list);
const rd_kafka_group_result_t **rd_kafka_DeleteConsumerGroupOffsets_result_groups(const rd_kafka_DeleteConsumerGroupOffsets_result_t *result,
    size_t *count);
void rd_kafka_ListConsumerGroupOffsets(rd_kafka_t *rk, rd_kafka_ListConsumerGroupOffsets_t **items,
    size_t count, const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *queue);
void rd_kafka_ListConsumerGroupOffsets_destroy(rd_kafka_ListConsumerGroupOffsets_t *value);
void rd_kafka_ListConsumerGroupOffsets_destroy_array(rd_kafka_ListConsumerGroupOffsets_t **items, size_t count);
rd_kafka_ListConsumerGroupOffsets_t *rd_kafka_ListConsumerGroupOffsets_new(const char *group,
    const rd_kafka_topic_partition_list_t *list);
const rd_kafka_group_result_t **rd_kafka_ListConsumerGroupOffsets_result_groups(const rd_kafka_ListConsumerGroupOffsets_result_t *result,
    size_t *count);
const rd_kafka_AlterConsumerGroupOffsets_result_t *rd_kafka_event_AlterConsumerGroupOffsets_result(rd_kafka_event_t *event);
const rd_kafka_DeleteConsumerGroupOffsets_result_t *rd_kafka_event_DeleteConsumerGroupOffsets_result(rd_kafka_event_t *event);
const rd_kafka_ListConsumerGroupOffsets_result_t *rd_kafka_event_ListConsumerGroupOffsets_result(rd_kafka_event_t *event);

/* ---- Partitions ---- */

/* ListOffsets takes a time or an rd_kafka_OffsetSpec_t in each element's offset. */
void rd_kafka_DeleteRecords(rd_kafka_t *rk, rd_kafka_DeleteRecords_t **lists, size_t count,
    const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *queue);
void rd_kafka_DeleteRecords_destroy(rd_kafka_DeleteRecords_t *value);
void rd_kafka_DeleteRecords_destroy_array(rd_kafka_DeleteRecords_t **items, size_t count);
rd_kafka_DeleteRecords_t *rd_kafka_DeleteRecords_new(const rd_kafka_topic_partition_list_t *limits);
const rd_kafka_topic_partition_list_t *rd_kafka_DeleteRecords_result_offsets(const rd_kafka_DeleteRecords_result_t *result);
void rd_kafka_ElectLeaders(rd_kafka_t *rk, rd_kafka_ElectLeaders_t *elections,
    const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *queue);
void rd_kafka_ElectLeaders_destroy(rd_kafka_ElectLeaders_t *value);
rd_kafka_ElectLeaders_t *rd_kafka_ElectLeaders_new(rd_kafka_ElectionType_t kind,
    rd_kafka_topic_partition_list_t *partitions);
const rd_kafka_topic_partition_result_t **rd_kafka_ElectLeaders_result_partitions(const rd_kafka_ElectLeaders_result_t *result,
    size_t *count);
void rd_kafka_ListOffsets(rd_kafka_t *rk, rd_kafka_topic_partition_list_t *list,
    const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *queue);
int64_t rd_kafka_ListOffsetsResultInfo_timestamp(const rd_kafka_ListOffsetsResultInfo_t *outcome);
const rd_kafka_topic_partition_t *rd_kafka_ListOffsetsResultInfo_topic_partition(const rd_kafka_ListOffsetsResultInfo_t *outcome);
const rd_kafka_ListOffsetsResultInfo_t **rd_kafka_ListOffsets_result_infos(const rd_kafka_ListOffsets_result_t *result,
    size_t *count);
const rd_kafka_DeleteRecords_result_t *rd_kafka_event_DeleteRecords_result(rd_kafka_event_t *event);
const rd_kafka_ElectLeaders_result_t *rd_kafka_event_ElectLeaders_result(rd_kafka_event_t *event);
const rd_kafka_ListOffsets_result_t *rd_kafka_event_ListOffsets_result(rd_kafka_event_t *event);
const rd_kafka_error_t *rd_kafka_topic_partition_result_error(const rd_kafka_topic_partition_result_t *outcome);
const rd_kafka_topic_partition_t *rd_kafka_topic_partition_result_partition(const rd_kafka_topic_partition_result_t *outcome);

/* ---- ACLs ---- */

/* In a filter, NULL and ANY pick every value. */
rd_kafka_AclBindingFilter_t *rd_kafka_AclBindingFilter_new(rd_kafka_ResourceType_t resource, const char *name,
    rd_kafka_ResourcePatternType_t pattern, const char *principal, const char *host,
    rd_kafka_AclOperation_t operation, rd_kafka_AclPermissionType_t permission, char *errstr,
    size_t errstr_size);
void rd_kafka_AclBinding_destroy(rd_kafka_AclBinding_t *value);
void rd_kafka_AclBinding_destroy_array(rd_kafka_AclBinding_t **items, size_t count);
const rd_kafka_error_t *rd_kafka_AclBinding_error(const rd_kafka_AclBinding_t *acl);
const char *rd_kafka_AclBinding_host(const rd_kafka_AclBinding_t *acl);
const char *rd_kafka_AclBinding_name(const rd_kafka_AclBinding_t *acl);
rd_kafka_AclBinding_t *rd_kafka_AclBinding_new(rd_kafka_ResourceType_t resource, const char *name,
    rd_kafka_ResourcePatternType_t pattern, const char *principal, const char *host,
    rd_kafka_AclOperation_t operation, rd_kafka_AclPermissionType_t permission, char *errstr,
    size_t errstr_size);
rd_kafka_AclOperation_t rd_kafka_AclBinding_operation(const rd_kafka_AclBinding_t *acl);
rd_kafka_AclPermissionType_t rd_kafka_AclBinding_permission_type(const rd_kafka_AclBinding_t *acl);
const char *rd_kafka_AclBinding_principal(const rd_kafka_AclBinding_t *acl);
rd_kafka_ResourcePatternType_t rd_kafka_AclBinding_resource_pattern_type(const rd_kafka_AclBinding_t *acl);
rd_kafka_ResourceType_t rd_kafka_AclBinding_restype(const rd_kafka_AclBinding_t *acl);
const char *rd_kafka_AclOperation_name(rd_kafka_AclOperation_t value);
const char *rd_kafka_AclPermissionType_name(rd_kafka_AclPermissionType_t value);
void rd_kafka_CreateAcls(rd_kafka_t *rk, rd_kafka_AclBinding_t **acls, size_t count,
    const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *queue);
const rd_kafka_acl_result_t **rd_kafka_CreateAcls_result_acls(const rd_kafka_CreateAcls_result_t *result,
    size_t *count);
void rd_kafka_DeleteAcls(rd_kafka_t *rk, rd_kafka_AclBindingFilter_t **filters, size_t count,
    const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *queue);
const rd_kafka_error_t *rd_kafka_DeleteAcls_result_response_error(const rd_kafka_DeleteAcls_result_response_t *deleted);
const rd_kafka_AclBinding_t **rd_kafka_DeleteAcls_result_response_matching_acls(const rd_kafka_DeleteAcls_result_response_t *deleted,
    size_t *count);
const rd_kafka_DeleteAcls_result_response_t **rd_kafka_DeleteAcls_result_responses(const rd_kafka_DeleteAcls_result_t *result,
    size_t *count);
void rd_kafka_DescribeAcls(rd_kafka_t *rk, rd_kafka_AclBindingFilter_t *binding,
    const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *queue);
const rd_kafka_AclBinding_t **rd_kafka_DescribeAcls_result_acls(const rd_kafka_DescribeAcls_result_t *result,
    size_t *count);
const char *rd_kafka_ResourcePatternType_name(rd_kafka_ResourcePatternType_t value);
const char *rd_kafka_ResourceType_name(rd_kafka_ResourceType_t value);
const rd_kafka_error_t *rd_kafka_acl_result_error(const rd_kafka_acl_result_t *result);
const rd_kafka_CreateAcls_result_t *rd_kafka_event_CreateAcls_result(rd_kafka_event_t *event);
const rd_kafka_DeleteAcls_result_t *rd_kafka_event_DeleteAcls_result(rd_kafka_event_t *event);
const rd_kafka_DescribeAcls_result_t *rd_kafka_event_DescribeAcls_result(rd_kafka_event_t *event);

/* ---- SCRAM users ---- */

/* With no names, a description has every user. */
void rd_kafka_AlterUserScramCredentials(rd_kafka_t *rk, rd_kafka_UserScramCredentialAlteration_t **alterations,
    size_t count, const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *queue);
const rd_kafka_error_t *rd_kafka_AlterUserScramCredentials_result_response_error(const rd_kafka_AlterUserScramCredentials_result_response_t *result);
const char *rd_kafka_AlterUserScramCredentials_result_response_user(const rd_kafka_AlterUserScramCredentials_result_response_t *result);
const rd_kafka_AlterUserScramCredentials_result_response_t **rd_kafka_AlterUserScramCredentials_result_responses(const rd_kafka_AlterUserScramCredentials_result_t *result,
    size_t *count);
void rd_kafka_DescribeUserScramCredentials(rd_kafka_t *rk, const char **names, size_t count,
    const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *queue);
const rd_kafka_UserScramCredentialsDescription_t **rd_kafka_DescribeUserScramCredentials_result_descriptions(const rd_kafka_DescribeUserScramCredentials_result_t *result,
    size_t *count);
int32_t rd_kafka_ScramCredentialInfo_iterations(const rd_kafka_ScramCredentialInfo_t *credential);
rd_kafka_ScramMechanism_t rd_kafka_ScramCredentialInfo_mechanism(const rd_kafka_ScramCredentialInfo_t *credential);
void rd_kafka_UserScramCredentialAlteration_destroy(rd_kafka_UserScramCredentialAlteration_t *value);
void rd_kafka_UserScramCredentialAlteration_destroy_array(rd_kafka_UserScramCredentialAlteration_t **items,
    size_t count);
rd_kafka_UserScramCredentialAlteration_t *rd_kafka_UserScramCredentialDeletion_new(const char *user,
    rd_kafka_ScramMechanism_t mechanism);
rd_kafka_UserScramCredentialAlteration_t *rd_kafka_UserScramCredentialUpsertion_new(const char *user,
    rd_kafka_ScramMechanism_t mechanism, int32_t iterations, const unsigned char *password, size_t len,
    const unsigned char *salt, size_t count);
const rd_kafka_error_t *rd_kafka_UserScramCredentialsDescription_error(const rd_kafka_UserScramCredentialsDescription_t *user);
const rd_kafka_ScramCredentialInfo_t *rd_kafka_UserScramCredentialsDescription_scramcredentialinfo(const rd_kafka_UserScramCredentialsDescription_t *user,
    size_t index);
size_t rd_kafka_UserScramCredentialsDescription_scramcredentialinfo_count(const rd_kafka_UserScramCredentialsDescription_t *user);
const char *rd_kafka_UserScramCredentialsDescription_user(const rd_kafka_UserScramCredentialsDescription_t *user);
const rd_kafka_AlterUserScramCredentials_result_t *rd_kafka_event_AlterUserScramCredentials_result(rd_kafka_event_t *event);
const rd_kafka_DescribeUserScramCredentials_result_t *rd_kafka_event_DescribeUserScramCredentials_result(rd_kafka_event_t *event);

#ifdef __cplusplus
}
#endif

#endif
