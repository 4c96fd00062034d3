/* The types and numbers of the interface. Include rdkafka.h, not this. */
#ifndef POLLKA_RDKAFKA_TYPES_H
#define POLLKA_RDKAFKA_TYPES_H

#include <stdint.h>
#include <sys/types.h>

#include "rdkafka_errors.h"

/* The release of librdkafka whose interface this is. */
#define RD_KAFKA_VERSION 0x020e01ff

/* Programs mark their own functions with these. */
#define RD_UNUSED __attribute__((__unused__))
#define RD_INLINE __inline__

typedef struct rd_kafka_s rd_kafka_t;
typedef struct rd_kafka_conf_s rd_kafka_conf_t;
typedef struct rd_kafka_topic_s rd_kafka_topic_t;
typedef struct rd_kafka_topic_conf_s rd_kafka_topic_conf_t;
typedef struct rd_kafka_queue_s rd_kafka_queue_t;
typedef struct rd_kafka_op_s rd_kafka_event_t;
typedef struct rd_kafka_error_s rd_kafka_error_t;
typedef struct rd_kafka_headers_s rd_kafka_headers_t;

typedef enum rd_kafka_type_t { RD_KAFKA_PRODUCER, RD_KAFKA_CONSUMER } rd_kafka_type_t;

typedef enum { RD_KAFKA_CONF_UNKNOWN = -2, RD_KAFKA_CONF_INVALID, RD_KAFKA_CONF_OK } rd_kafka_conf_res_t;
typedef enum rd_kafka_cert_type_t { RD_KAFKA_CERT_PUBLIC_KEY, RD_KAFKA_CERT_PRIVATE_KEY, RD_KAFKA_CERT_CA } rd_kafka_cert_type_t;
typedef enum rd_kafka_cert_enc_t { RD_KAFKA_CERT_ENC_PKCS12, RD_KAFKA_CERT_ENC_DER, RD_KAFKA_CERT_ENC_PEM } rd_kafka_cert_enc_t;
typedef struct rd_kafka_consumer_group_metadata_s rd_kafka_consumer_group_metadata_t;

#define RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE 8

struct rd_kafka_err_desc {
    rd_kafka_resp_err_t code;
    const char *name, *desc;
};

/* ---- Partitions and offsets ---- */

/* The partitioner is to choose. */
#define RD_KAFKA_PARTITION_UA (-1)

#define RD_KAFKA_OFFSET_END (-1)
#define RD_KAFKA_OFFSET_BEGINNING (-2)
#define RD_KAFKA_OFFSET_STORED (-1000)
#define RD_KAFKA_OFFSET_INVALID (-1001)
#define RD_KAFKA_OFFSET_TAIL_BASE (-2000)
/* This many records before the end. */
#define RD_KAFKA_OFFSET_TAIL(count) (-(int64_t)(count) + RD_KAFKA_OFFSET_TAIL_BASE)

typedef struct rd_kafka_topic_partition_s {
    char *topic;
    int32_t partition;
    int64_t offset;
    void *metadata; /* Committed with the offset. It is from malloc, and the list frees it. */
    size_t metadata_size;
    void *opaque;
    rd_kafka_resp_err_t err;
    void *_private;
} rd_kafka_topic_partition_t;

typedef struct rd_kafka_topic_partition_list_s {
    int cnt, size; /* In use, and allocated. */
    rd_kafka_topic_partition_t *elems;
} rd_kafka_topic_partition_list_t;

/* ---- Messages ---- */

typedef struct rd_kafka_message_s {
    rd_kafka_resp_err_t err;
    rd_kafka_topic_t *rkt;
    int32_t partition;
    void *payload; /* In a consumer's error, the reason. */
    size_t len;
    void *key;
    size_t key_len;
    int64_t offset;
    void *_private; /* In a delivery report, the message's opaque. */
} rd_kafka_message_t;

typedef enum rd_kafka_timestamp_type_t {
    RD_KAFKA_TIMESTAMP_NOT_AVAILABLE,
    RD_KAFKA_TIMESTAMP_CREATE_TIME,
    RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME
} rd_kafka_timestamp_type_t;

typedef enum {
    RD_KAFKA_MSG_STATUS_NOT_PERSISTED,
    RD_KAFKA_MSG_STATUS_POSSIBLY_PERSISTED,
    RD_KAFKA_MSG_STATUS_PERSISTED
} rd_kafka_msg_status_t;

/* With neither of the first two, the payload must last until its delivery report. */
#define RD_KAFKA_MSG_F_FREE 1      /* The library frees the payload, if it accepts the message. */
#define RD_KAFKA_MSG_F_COPY 2      /* The payload is the caller's again at once. */
#define RD_KAFKA_MSG_F_BLOCK 4     /* Wait for room in the queue. Another thread must poll for reports. */
#define RD_KAFKA_MSG_F_PARTITION 8 /* In a batch, each message names its own partition. */

#define RD_KAFKA_PURGE_F_QUEUE 1
#define RD_KAFKA_PURGE_F_INFLIGHT 2
#define RD_KAFKA_PURGE_F_NON_BLOCKING 4

typedef enum rd_kafka_vtype_t {
    RD_KAFKA_VTYPE_END,
    RD_KAFKA_VTYPE_TOPIC,
    RD_KAFKA_VTYPE_RKT,
    RD_KAFKA_VTYPE_PARTITION,
    RD_KAFKA_VTYPE_VALUE,
    RD_KAFKA_VTYPE_KEY,
    RD_KAFKA_VTYPE_OPAQUE,
    RD_KAFKA_VTYPE_MSGFLAGS,
    RD_KAFKA_VTYPE_TIMESTAMP,
    RD_KAFKA_VTYPE_HEADER,
    RD_KAFKA_VTYPE_HEADERS
} rd_kafka_vtype_t;

/* A field for rd_kafka_produceva. */
typedef struct rd_kafka_vu_s {
    rd_kafka_vtype_t vtype;
    union {
        const char *cstr;
        rd_kafka_topic_t *rkt;
        int i;
        int32_t i32;
        int64_t i64;
        struct {
            void *ptr;
            size_t size;
        } mem;
        struct {
            const char *name;
            const void *val;
            ssize_t size;
        } header;
        rd_kafka_headers_t *headers;
        void *ptr;
        char _pad[64];
    } u;
} rd_kafka_vu_t;

/* Variadic arguments are neither checked nor converted, so each goes through a function that does both. */
#define POLLKA_ARGUMENT(name, type) \
    static RD_INLINE RD_UNUSED type pollka_as_##name(type value) { return value; }
POLLKA_ARGUMENT(text, const char *)
POLLKA_ARGUMENT(topic, rd_kafka_topic_t *)
POLLKA_ARGUMENT(headers, rd_kafka_headers_t *)
POLLKA_ARGUMENT(pointer, const void *)
POLLKA_ARGUMENT(size, size_t)
POLLKA_ARGUMENT(length, ssize_t)
POLLKA_ARGUMENT(int32, int32_t)
POLLKA_ARGUMENT(int64, int64_t)
#undef POLLKA_ARGUMENT

/* The fields for rd_kafka_producev. A timestamp is in milliseconds from 1970, and 0 is now. */
#define RD_KAFKA_V_TOPIC(name) RD_KAFKA_VTYPE_TOPIC, pollka_as_text(name)
#define RD_KAFKA_V_RKT(topic) RD_KAFKA_VTYPE_RKT, pollka_as_topic(topic)
#define RD_KAFKA_V_PARTITION(number) RD_KAFKA_VTYPE_PARTITION, pollka_as_int32(number)
#define RD_KAFKA_V_VALUE(start, size) RD_KAFKA_VTYPE_VALUE, pollka_as_pointer(start), pollka_as_size(size)
#define RD_KAFKA_V_KEY(start, size) RD_KAFKA_VTYPE_KEY, pollka_as_pointer(start), pollka_as_size(size)
#define RD_KAFKA_V_OPAQUE(pointer) RD_KAFKA_VTYPE_OPAQUE, pollka_as_pointer(pointer)
#define RD_KAFKA_V_MSGFLAGS(flags) RD_KAFKA_VTYPE_MSGFLAGS, pollka_as_int32(flags)
#define RD_KAFKA_V_TIMESTAMP(time_ms) RD_KAFKA_VTYPE_TIMESTAMP, pollka_as_int64(time_ms)
#define RD_KAFKA_V_HEADER(name, start, length) \
    RD_KAFKA_VTYPE_HEADER, pollka_as_text(name), pollka_as_pointer(start), pollka_as_length(length)
#define RD_KAFKA_V_HEADERS(headers) RD_KAFKA_VTYPE_HEADERS, pollka_as_headers(headers)
#define RD_KAFKA_V_END (RD_KAFKA_VTYPE_END)

/* ---- Events ---- */

typedef int rd_kafka_event_type_t;

#define RD_KAFKA_EVENT_NONE 0
#define RD_KAFKA_EVENT_DR (1 << 0)
#define RD_KAFKA_EVENT_FETCH (1 << 1)
#define RD_KAFKA_EVENT_LOG (1 << 2)
#define RD_KAFKA_EVENT_ERROR (1 << 3)
#define RD_KAFKA_EVENT_REBALANCE (1 << 4)
#define RD_KAFKA_EVENT_OFFSET_COMMIT (1 << 5)
#define RD_KAFKA_EVENT_STATS (1 << 6)
#define RD_KAFKA_EVENT_OAUTHBEARER_TOKEN_REFRESH (1 << 8)
/* The results of admin requests need not be enabled. */
#define RD_KAFKA_EVENT_CREATETOPICS_RESULT 100
#define RD_KAFKA_EVENT_DELETETOPICS_RESULT 101
#define RD_KAFKA_EVENT_CREATEPARTITIONS_RESULT 102
#define RD_KAFKA_EVENT_ALTERCONFIGS_RESULT 103
#define RD_KAFKA_EVENT_DESCRIBECONFIGS_RESULT 104
#define RD_KAFKA_EVENT_DELETERECORDS_RESULT 105
#define RD_KAFKA_EVENT_DELETEGROUPS_RESULT 106
#define RD_KAFKA_EVENT_DELETECONSUMERGROUPOFFSETS_RESULT 107
#define RD_KAFKA_EVENT_CREATEACLS_RESULT (1 << 10)
#define RD_KAFKA_EVENT_DESCRIBEACLS_RESULT (1 << 11)
#define RD_KAFKA_EVENT_DELETEACLS_RESULT (1 << 12)
#define RD_KAFKA_EVENT_LISTCONSUMERGROUPS_RESULT (1 << 13)
#define RD_KAFKA_EVENT_DESCRIBECONSUMERGROUPS_RESULT (1 << 14)
#define RD_KAFKA_EVENT_LISTCONSUMERGROUPOFFSETS_RESULT (1 << 15)
#define RD_KAFKA_EVENT_ALTERCONSUMERGROUPOFFSETS_RESULT (1 << 16)
#define RD_KAFKA_EVENT_INCREMENTALALTERCONFIGS_RESULT (1 << 17)
#define RD_KAFKA_EVENT_DESCRIBEUSERSCRAMCREDENTIALS_RESULT (1 << 18)
#define RD_KAFKA_EVENT_ALTERUSERSCRAMCREDENTIALS_RESULT (1 << 19)
#define RD_KAFKA_EVENT_DESCRIBETOPICS_RESULT (1 << 20)
#define RD_KAFKA_EVENT_DESCRIBECLUSTER_RESULT (1 << 21)
#define RD_KAFKA_EVENT_LISTOFFSETS_RESULT (1 << 22)
#define RD_KAFKA_EVENT_ELECTLEADERS_RESULT (1 << 23)

/* ---- The cluster and its groups ---- */

typedef struct rd_kafka_metadata_broker {
    int32_t id;
    char *host;
    int port;
} rd_kafka_metadata_broker_t;

typedef struct rd_kafka_metadata_partition {
    int32_t id;
    rd_kafka_resp_err_t err;
    int32_t leader;
    int replica_cnt;
    int32_t *replicas;
    int isr_cnt;
    int32_t *isrs;
} rd_kafka_metadata_partition_t;

typedef struct rd_kafka_metadata_topic {
    char *topic;
    int partition_cnt;
    rd_kafka_metadata_partition_t *partitions;
    rd_kafka_resp_err_t err;
} rd_kafka_metadata_topic_t;

typedef struct rd_kafka_metadata {
    int broker_cnt;
    rd_kafka_metadata_broker_t *brokers;
    int topic_cnt;
    rd_kafka_metadata_topic_t *topics;
    int32_t orig_broker_id; /* The broker that answered. */
    char *orig_broker_name;
} rd_kafka_metadata_t;

struct rd_kafka_group_member_info {
    char *member_id, *client_id, *client_host;
    void *member_metadata; /* Always empty. */
    int member_metadata_size;
    void *member_assignment; /* In Kafka's consumer protocol. */
    int member_assignment_size;
};

struct rd_kafka_group_info {
    rd_kafka_metadata_broker_t broker;
    char *group;
    rd_kafka_resp_err_t err;
    char *state, *protocol_type, *protocol;
    struct rd_kafka_group_member_info *members;
    int member_cnt;
};

struct rd_kafka_group_list {
    struct rd_kafka_group_info *groups;
    int group_cnt;
};

#endif
