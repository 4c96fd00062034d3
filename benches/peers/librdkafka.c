/*
 * The librdkafka client of the benchmark: see README.md.
 *
 * It uses the calls that librdkafka's header documents as fastest. With ORDINARY set it uses those that
 * most programs do instead: rd_kafka_producev with a copy, and rd_kafka_consumer_poll.
 * rd_kafka_produce_batch takes no headers, so records that have them go through rd_kafka_producev.
 */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include <librdkafka/rdkafka.h>

enum { RECORDS_PER_CALL = 1000, MAX_LINES = 100000, HEADER_COUNT = 2, PATIENCE_MS = 60000 };

static size_t counted, counted_bytes;
static int has_headers;

/* The lines of a file, which are used in turn. With no file there is one, which is null. */
struct lines {
    size_t count;
    struct line {
        char *bytes;
        size_t len;
    } all[MAX_LINES];
};
static struct lines keys, values;

static struct {
    char *name;
    struct line value;
} headers[HEADER_COUNT];

__attribute__((format(printf, 1, 2))) static _Noreturn void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _Exit(EXIT_FAILURE);
}

static const char *text(const char *name) {
    if (!getenv(name))
        fail("%s is missing", name);
    return getenv(name);
}

static size_t number(const char *name) {
    return strtoul(text(name), NULL, 10);
}

static void check(rd_kafka_resp_err_t code) {
    if (code)
        fail("after %zu records: %s", counted, rd_kafka_err2str(code));
}

static void check_error(rd_kafka_error_t *error) {
    if (error)
        fail("after %zu records: %s", counted, rd_kafka_error_string(error));
}

static void read_lines(struct lines *lines, const char *variable) {
    FILE *file = fopen(text(variable), "r");
    char line[4096];
    while (file && lines->count < MAX_LINES && fgets(line, sizeof line, file))
        lines->all[lines->count++] = (struct line){strdup(line), strlen(line) - 1};
    if (lines->count == 0)
        fail("%s has no lines", variable);
}

static void read_traffic(void) {
    read_lines(&values, "VALUES");
    if (getenv("KEYS"))
        read_lines(&keys, "KEYS");
    else
        keys.count = 1;
    char *rest = has_headers ? strdup(text("HEADERS")) : NULL;
    for (size_t i = 0; has_headers && i < HEADER_COUNT; i++) {
        headers[i].name = strsep(&rest, "=");
        char *value = strsep(&rest, ",");
        if (!value)
            fail("HEADERS must have %d headers", HEADER_COUNT);
        headers[i].value = (struct line){value, strlen(value)};
    }
}

static size_t header_bytes(const rd_kafka_message_t *message) {
    rd_kafka_headers_t *list;
    check(rd_kafka_message_headers(message, &list));
    const char *name;
    const void *value;
    size_t len, total = 0;
    for (size_t i = 0; !rd_kafka_header_get_all(list, i, &name, &value, &len); i++)
        total += len;
    return total;
}

static void on_record(rd_kafka_message_t *message, void *opaque) {
    (void)opaque;
    check(message->err);
    counted++;
    counted_bytes += message->len;
    if (has_headers)
        counted_bytes += header_bytes(message);
}

static void on_report(rd_kafka_t *client, const rd_kafka_message_t *message, void *opaque) {
    (void)client;
    (void)opaque;
    check(message->err);
    counted++;
}

static void set(rd_kafka_conf_t *conf, const char *name, const char *value) {
    char reason[512];
    if (rd_kafka_conf_set(conf, name, value, reason, sizeof reason) != RD_KAFKA_CONF_OK)
        fail("%s", reason);
}

static rd_kafka_t *client_of(rd_kafka_type_t type) {
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    set(conf, "bootstrap.servers", text("BROKERS"));
    set(conf, "socket.nagle.disable", "true");
    if (getenv("CA")) {
        set(conf, "security.protocol", "ssl");
        set(conf, "ssl.ca.location", text("CA"));
    }
    if (type == RD_KAFKA_PRODUCER) {
        set(conf, "enable.idempotence", "true");
        set(conf, "linger.ms", text("LINGER_MS"));
        set(conf, "batch.size", text("BATCH_BYTES"));
        set(conf, "batch.num.messages", "1000000");
        set(conf, "compression.type", text("CODEC"));
        set(conf, "partitioner", "murmur2_random");
        if (getenv("TRANSACTIONAL_ID"))
            set(conf, "transactional.id", text("TRANSACTIONAL_ID"));
        rd_kafka_conf_set_dr_msg_cb(conf, on_report);
    } else {
        set(conf, "group.id", getenv("GROUP") ? text("GROUP") : text("TOPIC"));
        set(conf, "enable.auto.commit", getenv("GROUP") ? "true" : "false");
        set(conf, "auto.offset.reset", "earliest");
        set(conf, "check.crcs", "true");
        set(conf, "fetch.max.bytes", text("FETCH_BYTES"));
        set(conf, "max.partition.fetch.bytes", text("FETCH_BYTES"));
        /* With its default of a second, it would spend most of the run waiting. */
        set(conf, "fetch.queue.backoff.ms", "1");
    }
    char reason[512];
    rd_kafka_t *client = rd_kafka_new(type, conf, reason, sizeof reason);
    if (!client)
        fail("%s", reason);
    return client;
}

static rd_kafka_resp_err_t offer_one(rd_kafka_t *client, rd_kafka_topic_t *topic, const rd_kafka_message_t *record,
                                     int flags) {
    if (!has_headers)
        return rd_kafka_producev(client, RD_KAFKA_V_RKT(topic), RD_KAFKA_V_MSGFLAGS(flags),
                                 RD_KAFKA_V_VALUE(record->payload, record->len),
                                 RD_KAFKA_V_KEY(record->key, record->key_len), RD_KAFKA_V_END);
    return rd_kafka_producev(client, RD_KAFKA_V_RKT(topic), RD_KAFKA_V_MSGFLAGS(flags),
                             RD_KAFKA_V_VALUE(record->payload, record->len),
                             RD_KAFKA_V_KEY(record->key, record->key_len),
                             RD_KAFKA_V_HEADER(headers[0].name, headers[0].value.bytes, headers[0].value.len),
                             RD_KAFKA_V_HEADER(headers[1].name, headers[1].value.bytes, headers[1].value.len),
                             RD_KAFKA_V_END);
}

static rd_kafka_message_t record_of(size_t key, size_t value) {
    return (rd_kafka_message_t){.key = keys.all[key].bytes, .key_len = keys.all[key].len,
                                .payload = values.all[value].bytes, .len = values.all[value].len};
}

static void send_one(rd_kafka_t *client, rd_kafka_topic_t *topic, size_t index) {
    rd_kafka_message_t record = record_of(index % keys.count, index % values.count);
    check(offer_one(client, topic, &record, 0));
}

/* Returns how many records, from `first` on, were accepted before the queue was full. */
static size_t offer(rd_kafka_t *client, rd_kafka_topic_t *topic, size_t first, size_t count) {
    static rd_kafka_message_t messages[RECORDS_PER_CALL];
    int is_ordinary = getenv("ORDINARY") != NULL, polls_each = is_ordinary || getenv("ONE_BY_ONE");
    for (size_t i = 0, key = first % keys.count, value = first % values.count; i < count; i++) {
        messages[i] = record_of(key, value);
        key = key + 1 < keys.count ? key + 1 : 0;
        value = value + 1 < values.count ? value + 1 : 0;
    }
    /* The values outlive the run, so they need no copy. */
    int flags = is_ordinary ? RD_KAFKA_MSG_F_COPY : 0;
    size_t accepted = 0;
    if (polls_each || has_headers) {
        for (rd_kafka_message_t *next = messages; accepted < count; accepted++, next++) {
            next->err = offer_one(client, topic, next, flags);
            if (next->err)
                break;
            if (polls_each)
                rd_kafka_poll(client, 0);
        }
    } else {
        int partition = getenv("KEYS") ? RD_KAFKA_PARTITION_UA : 0;
        accepted = (size_t)rd_kafka_produce_batch(topic, partition, flags, messages, (int)count);
    }
    if (accepted < count && messages[accepted].err != RD_KAFKA_RESP_ERR__QUEUE_FULL)
        check(messages[accepted].err);
    return accepted;
}

static void send_range(rd_kafka_t *client, rd_kafka_topic_t *topic, size_t first, size_t end) {
    for (size_t sent = first; sent < end;) {
        size_t count = end - sent < RECORDS_PER_CALL ? end - sent : RECORDS_PER_CALL;
        size_t accepted = offer(client, topic, sent, count);
        sent += accepted;
        rd_kafka_poll(client, accepted < count ? PATIENCE_MS : 0);
    }
}

static void send_transactions(rd_kafka_t *client, rd_kafka_topic_t *topic, size_t records) {
    size_t step = number("COMMIT_RECORDS");
    check_error(rd_kafka_init_transactions(client, PATIENCE_MS));
    for (size_t first = 0; first < records; first += step) {
        check_error(rd_kafka_begin_transaction(client));
        send_range(client, topic, first, first + step < records ? first + step : records);
        check_error(rd_kafka_commit_transaction(client, PATIENCE_MS));
    }
}

static void await_reports(rd_kafka_t *client, size_t records) {
    check(rd_kafka_flush(client, PATIENCE_MS));
    if (counted != records)
        fail("%zu of %zu records were stored", counted, records);
}

static void produce(size_t records) {
    read_traffic();
    rd_kafka_t *client = client_of(RD_KAFKA_PRODUCER);
    rd_kafka_topic_t *topic = rd_kafka_topic_new(client, text("TOPIC"), NULL);
    if (getenv("TRANSACTIONAL_ID"))
        send_transactions(client, topic, records);
    else
        send_range(client, topic, 0, records);
    await_reports(client, records);
}

static rd_kafka_queue_t *start(rd_kafka_t *client) {
    int partitions = (int)number("PARTITIONS");
    if (getenv("GROUP") || getenv("ORDINARY")) {
        rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(partitions);
        for (int partition = 0; partition < (getenv("GROUP") ? 1 : partitions); partition++)
            rd_kafka_topic_partition_list_add(list, text("TOPIC"), partition)->offset = 0;
        check(getenv("GROUP") ? rd_kafka_subscribe(client, list) : rd_kafka_assign(client, list));
        return rd_kafka_queue_get_consumer(client);
    }
    rd_kafka_queue_t *queue = rd_kafka_queue_new(client);
    rd_kafka_topic_t *topic = rd_kafka_topic_new(client, text("TOPIC"), NULL);
    for (int partition = 0; partition < partitions; partition++)
        if (rd_kafka_consume_start_queue(topic, partition, 0, queue) != 0)
            check(rd_kafka_last_error());
    return queue;
}

static void take_one(rd_kafka_message_t *message) {
    if (!message)
        fail("records stopped after %zu", counted);
    on_record(message, NULL);
    rd_kafka_message_destroy(message);
}

static void consume(size_t records) {
    rd_kafka_t *client = client_of(RD_KAFKA_CONSUMER);
    rd_kafka_queue_t *queue = start(client);
    /* The callback interface is not meant for a group's queue. */
    int is_polling = getenv("GROUP") || getenv("ORDINARY");
    while (counted < records) {
        if (is_polling)
            take_one(rd_kafka_consumer_poll(client, PATIENCE_MS));
        else if (rd_kafka_consume_callback_queue(queue, PATIENCE_MS, on_record, NULL) <= 0)
            fail("records stopped after %zu", counted);
    }
    if (getenv("GROUP"))
        check(rd_kafka_commit(client, NULL, 0));
    printf("%zu\n", counted_bytes);
}

static long long now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* User and system time of all threads. */
static long long cpu_ns(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000000LL +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000LL;
}

static void paced(size_t records) {
    read_traffic();
    rd_kafka_t *client = client_of(RD_KAFKA_PRODUCER);
    rd_kafka_topic_t *topic = rd_kafka_topic_new(client, text("TOPIC"), NULL);
    send_one(client, topic, 0);
    await_reports(client, 1);
    long long interval_ns = 1000000000LL / (long long)number("RATE"), due_ns = now_ns(), start_cpu_ns = cpu_ns();
    for (size_t sent = 1; sent < records; sent++) {
        due_ns += interval_ns;
        for (long long wait_ns; (wait_ns = due_ns - now_ns()) > 0;)
            rd_kafka_poll(client, (int)((wait_ns + 999999) / 1000000));
        send_one(client, topic, sent);
    }
    await_reports(client, records);
    printf("%lld\n", cpu_ns() - start_cpu_ns);
}

static void latency(size_t records) {
    read_traffic();
    rd_kafka_t *producer = client_of(RD_KAFKA_PRODUCER);
    rd_kafka_topic_t *topic = rd_kafka_topic_new(producer, text("TOPIC"), NULL);
    rd_kafka_queue_t *queue = start(client_of(RD_KAFKA_CONSUMER));
    for (size_t sent = 0; sent < records; sent++) {
        long long start_ns = now_ns();
        send_one(producer, topic, sent);
        take_one(rd_kafka_consume_queue(queue, PATIENCE_MS));
        printf("%lld\n", now_ns() - start_ns);
        while (counted < 2 * (sent + 1))
            rd_kafka_poll(producer, PATIENCE_MS);
    }
}

int main(int argc, char **argv) {
    if (argc != 2)
        fail("usage: librdkafka produce|paced|consume|latency");
    has_headers = getenv("HEADERS") != NULL;
    size_t records = number("RECORDS");
    if (!strcmp(argv[1], "produce"))
        produce(records);
    else if (!strcmp(argv[1], "paced"))
        paced(records);
    else if (!strcmp(argv[1], "consume"))
        consume(records);
    else
        latency(records);
    /* Skips the teardown, so that the library is not charged for joining threads and freeing queues. */
    fflush(stdout);
    _Exit(EXIT_SUCCESS);
}
