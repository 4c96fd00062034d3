/* Usage: scenarios BROKERS SCENARIO TOPIC [SCENARIO TOPIC]... */
#include "harness.h"

#include <arpa/inet.h>
#include <time.h>

const char *brokers, *topic;
char why[512];
atomic_int delivered, failed;
rd_kafka_resp_err_t last_failure;

static struct {
    const char *name;
    void (*run)(void);
} scenarios[256];
static int scenario_count;

void add_scenario(const char *name, void (*run)(void)) {
    scenarios[scenario_count].name = name;
    scenarios[scenario_count++].run = run;
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    brokers = argv[1];
    for (int at = 2; at + 1 < argc; at += 2) {
        int index = 0;
        while (strcmp(scenarios[index].name, argv[at])) CHECK(++index < scenario_count);
        /* A call that hangs ends the process. */
        alarm(2 * PATIENCE_MS / 1000);
        topic = argv[at + 1], delivered = failed = last_failure = 0;
        scenarios[index].run();
        OK(rd_kafka_wait_destroyed(PATIENCE_MS));
    }
    return 0;
}

void check_equal(int64_t actual, int64_t expected, const char *text, const char *file, int line) {
    if (actual == expected) return;
    fprintf(stderr, "%s:%d: %s is %" PRId64 ", not %" PRId64 " (%s)\n", file, line, text, actual, expected, why);
    _exit(1);
}

int64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int is_pollka(void) { return strstr(rd_kafka_version_str(), "pollka") != NULL; }

int refusing_port(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    OK(bind(fd, &address, size));
    OK(getsockname(fd, &address, &size));
    return ntohs(address.sin_port);
}

static void set_all(rd_kafka_conf_t *conf, rd_kafka_topic_conf_t *topic_conf, const char *settings) {
    char name[128], value[128];
    for (int len; sscanf(settings, " %127[^=]=%127s%n", name, value, &len) == 2; settings += len) {
        OK(conf ? rd_kafka_conf_set(conf, name, value, why, sizeof why)
                : rd_kafka_topic_conf_set(topic_conf, name, value, why, sizeof why));
    }
}

rd_kafka_conf_t *configure(const char *settings) {
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    if (getenv("SETTINGS")) set_all(conf, NULL, getenv("SETTINGS"));
    set_all(conf, NULL, settings);
    return conf;
}

rd_kafka_topic_t *open_topic(rd_kafka_t *rk, const char *name, const char *settings) {
    rd_kafka_topic_conf_t *conf = rd_kafka_topic_conf_new();
    set_all(NULL, conf, settings);
    rd_kafka_topic_t *rkt = rd_kafka_topic_new(rk, name, conf);
    CHECK(rkt);
    return rkt;
}

rd_kafka_t *open_offline(rd_kafka_type_t type, rd_kafka_conf_t *conf) {
    /* librdkafka waits out a fetch before it acts on a seek. */
    if (type == RD_KAFKA_CONSUMER) set_all(conf, NULL, "fetch.wait.max.ms=20");
    rd_kafka_t *rk = rd_kafka_new(type, conf, why, sizeof why);
    CHECK(rk);
    return rk;
}

rd_kafka_t *open_online(rd_kafka_type_t type, rd_kafka_conf_t *conf) {
    OK(rd_kafka_conf_set(conf, "bootstrap.servers", brokers, why, sizeof why));
    return open_offline(type, conf);
}

static void count_report(rd_kafka_t *rk, const rd_kafka_message_t *message, void *opaque) {
    if (message->err) last_failure = message->err;
    ++*(message->err ? &failed : &delivered);
}

rd_kafka_conf_t *counting(const char *settings) {
    rd_kafka_conf_t *conf = configure(settings);
    rd_kafka_conf_set_dr_msg_cb(conf, count_report);
    return conf;
}

rd_kafka_conf_t *grouped(const char *settings) {
    rd_kafka_conf_t *conf = configure("auto.offset.reset=earliest heartbeat.interval.ms=100");
    OK(rd_kafka_conf_set(conf, "group.id", topic, why, sizeof why));
    set_all(conf, NULL, settings);
    return conf;
}

rd_kafka_resp_err_t send_text(rd_kafka_t *rk, int32_t partition, const char *text) {
    return rd_kafka_producev(rk, RD_KAFKA_V_TOPIC(topic), RD_KAFKA_V_PARTITION(partition),
                             RD_KAFKA_V_VALUE(text, strlen(text)), RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
                             RD_KAFKA_V_END);
}

void fill(int32_t partition, int count, size_t size) {
    rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, counting("enable.idempotence=false max.in.flight=1"));
    char *text = malloc(size + 16);
    for (int number = 0; number < count; number++) {
        sprintf(text, "%-*d", (int)size, number);
        UNTIL(!send_text(rk, partition, text), rd_kafka_poll(rk, 10));
    }
    OK(rd_kafka_flush(rk, PATIENCE_MS));
    OK(last_failure);
    delivered = 0;
    free(text);
    rd_kafka_destroy(rk);
}

list_t *list_of(int32_t partition, int64_t offset) {
    list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, topic, partition)->offset = offset;
    return list;
}

void subscribe(rd_kafka_t *rk) {
    list_t *list = list_of(RD_KAFKA_PARTITION_UA, RD_KAFKA_OFFSET_INVALID);
    OK(rd_kafka_subscribe(rk, list));
    rd_kafka_topic_partition_list_destroy(list);
}

void assign(rd_kafka_t *rk, int32_t partition, int64_t offset) {
    list_t *list = list_of(partition, offset);
    OK(rd_kafka_assign(rk, list));
    rd_kafka_topic_partition_list_destroy(list);
}

int64_t committed(rd_kafka_t *rk, int32_t partition) {
    list_t *list = list_of(partition, 0);
    OK(rd_kafka_committed(rk, list, PATIENCE_MS));
    int64_t offset = list->elems[0].offset;
    rd_kafka_topic_partition_list_destroy(list);
    return offset;
}

int64_t offset_of(rd_kafka_message_t *message) {
    CHECK(message);
    int64_t offset = message->offset;
    OK(error_of(message));
    return offset;
}

int64_t next_offset(rd_kafka_t *rk) { return offset_of(rd_kafka_consumer_poll(rk, PATIENCE_MS)); }

rd_kafka_resp_err_t error_of(rd_kafka_message_t *message) {
    CHECK(message);
    rd_kafka_resp_err_t err = message->err;
    rd_kafka_message_destroy(message);
    return err;
}

static void show_bytes(const char *label, const void *bytes, size_t len) {
    bytes ? printf(" %s='%.*s'", label, (int)len, (const char *)bytes) : printf(" %s=null", label);
}

void show_headers(const rd_kafka_headers_t *headers) {
    const char *name;
    const void *value;
    size_t len;
    for (size_t at = 0; headers && !rd_kafka_header_get_all(headers, at, &name, &value, &len); at++) {
        show_bytes(name, value, len);
    }
    puts("");
}

void show_message(const rd_kafka_message_t *message) {
    rd_kafka_headers_t *headers = NULL;
    rd_kafka_message_headers(message, &headers);
    printf("%s %d@%" PRId64, rd_kafka_err2name(message->err), message->partition, message->offset);
    show_bytes("key", message->key, message->key_len);
    show_bytes("value", message->payload, message->len);
    show_headers(headers);
}

void show_list(const char *label, const list_t *list) {
    printf("%s:", label);
    for (const rd_kafka_topic_partition_t *at = list->elems; at < list->elems + list->cnt; at++) {
        const char *name = strcmp(at->topic, topic) ? at->topic : "";
        printf(" %s[%d]@%" PRId64 " %s", name, at->partition, at->offset, rd_kafka_err2name(at->err));
        if (at->metadata_size) show_bytes("metadata", at->metadata, at->metadata_size);
    }
    puts("");
}

void show_partition(int32_t partition, int count) {
    rd_kafka_t *rk = open_online(RD_KAFKA_CONSUMER, configure(""));
    rd_kafka_topic_t *rkt = open_topic(rk, topic, "");
    OK(rd_kafka_consume_start(rkt, partition, 0));
    while (count--) {
        rd_kafka_message_t *message = rd_kafka_consume(rkt, partition, PATIENCE_MS);
        CHECK(message);
        show_message(message);
        offset_of(message);
    }
    OK(rd_kafka_consume_stop(rkt, partition));
    rd_kafka_topic_destroy(rkt);
    rd_kafka_destroy(rk);
}
