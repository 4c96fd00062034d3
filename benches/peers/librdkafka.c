/*
 * The librdkafka client of the benchmark: see README.md.
 *
 * It uses the calls that librdkafka's header documents as fastest. With ORDINARY set it uses those that
 * most programs do instead: rd_kafka_producev with a copy, and rd_kafka_consumer_poll.
 */
#include <endian.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <librdkafka/rdkafka.h>

enum { RECORDS_PER_CALL = 1000, MAX_VALUES = 100000, PATIENCE_MS = 60000 };

static size_t counted, counted_bytes;
static struct {
    char *bytes;
    size_t len;
} values[MAX_VALUES];
static size_t value_count;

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

static void read_values(void) {
    FILE *file = fopen(text("VALUES"), "r");
    char line[4096];
    while (file && value_count < MAX_VALUES && fgets(line, sizeof line, file)) {
        values[value_count].bytes = strdup(line);
        values[value_count++].len = strlen(line) - 1;
    }
    if (value_count == 0)
        fail("VALUES has no lines");
}

static void on_record(rd_kafka_message_t *message, void *opaque) {
    (void)opaque;
    check(message->err);
    counted++;
    counted_bytes += message->len;
}

static void on_report(rd_kafka_t *client, const rd_kafka_message_t *message, void *opaque) {
    (void)client;
    on_record((rd_kafka_message_t *)message, opaque);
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

/* Returns how many records, from `first` on, were accepted before the queue was full. */
static size_t offer(rd_kafka_t *client, rd_kafka_topic_t *topic, size_t first, size_t count) {
    static rd_kafka_message_t messages[RECORDS_PER_CALL];
    static uint64_t keys[RECORDS_PER_CALL];
    int is_keyed = getenv("KEYED") != NULL, is_ordinary = getenv("ORDINARY") != NULL;
    for (size_t i = 0; i < count; i++) {
        keys[i] = htobe64(first + i);
        size_t line = (first + i) % value_count;
        messages[i] = (rd_kafka_message_t){.payload = values[line].bytes, .len = values[line].len};
        if (is_keyed) {
            messages[i].key = &keys[i];
            messages[i].key_len = sizeof keys[i];
        }
    }
    size_t accepted = 0;
    if (is_ordinary) {
        for (rd_kafka_message_t *next = messages; accepted < count; accepted++, next++) {
            next->err = rd_kafka_producev(client, RD_KAFKA_V_RKT(topic), RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
                                          RD_KAFKA_V_VALUE(next->payload, next->len),
                                          RD_KAFKA_V_KEY(next->key, next->key_len), RD_KAFKA_V_END);
            if (next->err)
                break;
            rd_kafka_poll(client, 0);
        }
    } else {
        /* With no copy, since the values outlive the run. */
        int partition = is_keyed ? RD_KAFKA_PARTITION_UA : 0;
        accepted = (size_t)rd_kafka_produce_batch(topic, partition, 0, messages, (int)count);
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

static void produce(size_t records) {
    read_values();
    rd_kafka_t *client = client_of(RD_KAFKA_PRODUCER);
    rd_kafka_topic_t *topic = rd_kafka_topic_new(client, text("TOPIC"), NULL);
    if (getenv("TRANSACTIONAL_ID"))
        send_transactions(client, topic, records);
    else
        send_range(client, topic, 0, records);
    check(rd_kafka_flush(client, PATIENCE_MS));
    if (counted != records)
        fail("%zu of %zu records were stored", counted, records);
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

static void latency(size_t records) {
    read_values();
    rd_kafka_t *producer = client_of(RD_KAFKA_PRODUCER);
    rd_kafka_topic_t *topic = rd_kafka_topic_new(producer, text("TOPIC"), NULL);
    rd_kafka_queue_t *queue = start(client_of(RD_KAFKA_CONSUMER));
    for (size_t sent = 0; sent < records; sent++) {
        long long start_ns = now_ns();
        if (rd_kafka_produce(topic, 0, 0, values[0].bytes, values[0].len, NULL, 0, NULL) != 0)
            check(rd_kafka_last_error());
        take_one(rd_kafka_consume_queue(queue, PATIENCE_MS));
        printf("%lld\n", now_ns() - start_ns);
        while (counted < 2 * (sent + 1))
            rd_kafka_poll(producer, PATIENCE_MS);
    }
}

int main(int argc, char **argv) {
    if (argc != 2)
        fail("usage: librdkafka produce|consume|latency");
    (!strcmp(argv[1], "produce") ? produce : !strcmp(argv[1], "consume") ? consume : latency)(number("RECORDS"));
    /* Skips the teardown, so that the library is not charged for joining threads and freeing queues. */
    fflush(stdout);
    _Exit(EXIT_SUCCESS);
}
