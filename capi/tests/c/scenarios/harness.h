/* What the scenarios share. Each checks what it knows must hold, and prints what both libraries must agree on. */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <librdkafka/rdkafka.h>

/* For what must come. Nothing should wait this long. */
#define PATIENCE_MS 60000

#define SCENARIO(name) \
    static void name(void); \
    __attribute__((constructor)) static void add_##name(void) { add_scenario(#name, name); } \
    static void name(void)

#define EQUAL(actual, expected) check_equal((intptr_t)(actual), (intptr_t)(expected), #actual, __FILE__, __LINE__)
#define CHECK(condition) EQUAL(!!(condition), 1)
#define OK(call) EQUAL(call, 0)
#define FAILS(call, code) EQUAL(call, RD_KAFKA_RESP_ERR_##code)
/* For the calls that say why in rd_kafka_last_error. */
#define REFUSED(call, result, code) (EQUAL(call, result), FAILS(rd_kafka_last_error(), code))
#define SHOW(number) printf("%s = %lld\n", #number, (long long)(number))
#define UNTIL(condition, step) \
    for (int64_t end_ms = now_ms() + PATIENCE_MS; !(condition); CHECK(now_ms() < end_ms || (condition))) step

typedef rd_kafka_topic_partition_list_t list_t;

/* The topic is the scenario's own, and has three partitions. Its name serves for a group too. */
extern const char *brokers, *topic;
extern char why[512];

/* The delivery reports so far, by `count_report`. */
extern atomic_int delivered, failed;
extern rd_kafka_resp_err_t last_failure;

void add_scenario(const char *name, void (*run)(void));
void check_equal(int64_t actual, int64_t expected, const char *text, const char *file, int line);
int64_t now_ms(void);
int is_pollka(void);

/* `settings` is like "a=1 b=2". It has no brokers unless they are among them. */
rd_kafka_conf_t *configure(const char *settings);
rd_kafka_topic_t *open_topic(rd_kafka_t *rk, const char *name, const char *settings);
rd_kafka_t *open_offline(rd_kafka_type_t type, rd_kafka_conf_t *conf);
rd_kafka_t *open_online(rd_kafka_type_t type, rd_kafka_conf_t *conf);
/* Its reports go to `count_report`. */
rd_kafka_conf_t *counting(const char *settings);
/* It is in the scenario's group, and starts from the earliest offset. */
rd_kafka_conf_t *grouped(const char *settings);

/* A port of this process's own, which refuses connections. */
int refusing_port(void);

rd_kafka_resp_err_t send_text(rd_kafka_t *rk, int32_t partition, const char *text);
/* Writes values that are each message's number, padded to `size`. */
void fill(int32_t partition, int count, size_t size);
list_t *list_of(int32_t partition, int64_t offset);
void subscribe(rd_kafka_t *rk);
void assign(rd_kafka_t *rk, int32_t partition, int64_t offset);
int64_t committed(rd_kafka_t *rk, int32_t partition);
/* Checks that a message is a record, destroys it, and returns its offset. */
int64_t offset_of(rd_kafka_message_t *message);
int64_t next_offset(rd_kafka_t *rk);
/* Destroys a message, and returns its code. */
rd_kafka_resp_err_t error_of(rd_kafka_message_t *message);
void show_headers(const rd_kafka_headers_t *headers);
void show_message(const rd_kafka_message_t *message);
void show_list(const char *label, const list_t *list);
void show_partition(int32_t partition, int count);
