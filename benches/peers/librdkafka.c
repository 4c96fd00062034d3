/*
 * The librdkafka side of the benchmark, through the calls that its header documents as fastest.
 *
 *   librdkafka produce|consume BROKERS TOPIC RECORDS VALUE_BYTES [name=value ...]
 *
 * Both modes use partition 0. No property is set here, so that the harness can give each client
 * the same ones. Prints librdkafka's version, and exits 0 only if every record was accounted for.
 */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <librdkafka/rdkafka.h>

enum { PARTITION = 0, RECORDS_PER_CALL = 1000, STALL_TIMEOUT_MS = 30000 };

struct tally {
    size_t wanted;
    size_t records;
    size_t bytes;
};

__attribute__((format(printf, 1, 2))) static _Noreturn void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("librdkafka: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _Exit(EXIT_FAILURE);
}

static void count(struct tally *tally, const rd_kafka_message_t *message) {
    if (message->err)
        fail("after %zu records: %s", tally->records, rd_kafka_err2str(message->err));
    tally->records++;
    tally->bytes += message->len;
}

static void on_report(rd_kafka_t *client, const rd_kafka_message_t *message, void *tally) {
    (void)client;
    count(tally, message);
}

static void on_record(rd_kafka_message_t *message, void *opaque) {
    struct tally *tally = opaque;
    if (tally->records < tally->wanted)
        count(tally, message);
}

/* A run that had to reconnect measured something else. */
static void on_error(rd_kafka_t *client, int code, const char *reason, void *opaque) {
    (void)client;
    (void)opaque;
    fail("%s: %s", rd_kafka_err2name(code), reason);
}

static void await_reports(rd_kafka_t *client, const struct tally *tally) {
    if (rd_kafka_poll(client, STALL_TIMEOUT_MS) == 0)
        fail("delivery reports stopped after %zu records", tally->records);
}

static void produce(rd_kafka_t *client, rd_kafka_topic_t *topic, struct tally *tally, size_t value_bytes) {
    static rd_kafka_message_t messages[RECORDS_PER_CALL];
    char *value = malloc(value_bytes + 1);
    if (!value)
        fail("no memory for a value of %zu bytes", value_bytes);
    for (size_t i = 0; i < value_bytes; i++)
        value[i] = (char)('a' + i % 26);
    for (size_t i = 0; i < RECORDS_PER_CALL; i++)
        messages[i] = (rd_kafka_message_t){.payload = value, .len = value_bytes};

    for (size_t left = tally->wanted; left > 0;) {
        int offered = left < RECORDS_PER_CALL ? (int)left : RECORDS_PER_CALL;
        /* Without RD_KAFKA_MSG_F_COPY, which spares librdkafka a copy: the value outlives the run. */
        int accepted = rd_kafka_produce_batch(topic, PARTITION, 0, messages, offered);
        left -= (size_t)accepted;
        if (accepted == offered) {
            rd_kafka_poll(client, 0);
            continue;
        }
        if (messages[accepted].err != RD_KAFKA_RESP_ERR__QUEUE_FULL)
            fail("cannot produce: %s", rd_kafka_err2str(messages[accepted].err));
        await_reports(client, tally);
    }
    /* Unlike polling, a flush does not wait out linger.ms for the last batch. */
    if (rd_kafka_flush(client, STALL_TIMEOUT_MS))
        fail("delivery reports stopped after %zu records", tally->records);
}

static void consume(rd_kafka_t *client, rd_kafka_topic_t *topic, struct tally *tally) {
    enum { WAIT_MS = 100 };
    if (rd_kafka_consume_start(topic, PARTITION, RD_KAFKA_OFFSET_BEGINNING) != 0)
        fail("cannot consume: %s", rd_kafka_err2str(rd_kafka_last_error()));

    for (int idle_ms = 0; tally->records < tally->wanted;) {
        int served = rd_kafka_consume_callback(topic, PARTITION, WAIT_MS, on_record, tally);
        if (served < 0)
            fail("cannot consume: %s", rd_kafka_err2str(rd_kafka_last_error()));
        idle_ms = served > 0 ? 0 : idle_ms + WAIT_MS;
        if (idle_ms >= STALL_TIMEOUT_MS)
            fail("records stopped after %zu of %zu", tally->records, tally->wanted);
        rd_kafka_poll(client, 0);
    }
}

static size_t parse_size(const char *text) {
    char *end;
    errno = 0;
    size_t size = strtoul(text, &end, 10);
    if (*text < '0' || *text > '9' || *end || errno)
        fail("'%s' is not a count", text);
    return size;
}

static void set(rd_kafka_conf_t *conf, const char *name, const char *value) {
    char reason[512];
    if (rd_kafka_conf_set(conf, name, value, reason, sizeof reason) != RD_KAFKA_CONF_OK)
        fail("%s", reason);
}

int main(int argc, char **argv) {
    if (argc < 6 || (strcmp(argv[1], "produce") != 0 && strcmp(argv[1], "consume") != 0))
        fail("usage: librdkafka produce|consume BROKERS TOPIC RECORDS VALUE_BYTES [name=value ...]");
    int producing = strcmp(argv[1], "produce") == 0;
    struct tally tally = {.wanted = parse_size(argv[4])};
    size_t value_bytes = parse_size(argv[5]);

    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    set(conf, "bootstrap.servers", argv[2]);
    for (int i = 6; i < argc; i++) {
        char *equals = strchr(argv[i], '=');
        if (!equals)
            fail("'%s' is not name=value", argv[i]);
        *equals = '\0';
        set(conf, argv[i], equals + 1);
    }
    rd_kafka_conf_set_opaque(conf, &tally);
    rd_kafka_conf_set_error_cb(conf, on_error);
    if (producing)
        rd_kafka_conf_set_dr_msg_cb(conf, on_report);

    char reason[512];
    rd_kafka_t *client = rd_kafka_new(producing ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER, conf, reason, sizeof reason);
    if (!client)
        fail("%s", reason);
    rd_kafka_topic_t *topic = rd_kafka_topic_new(client, argv[3], NULL);
    if (!topic)
        fail("topic %s: %s", argv[3], rd_kafka_err2str(rd_kafka_last_error()));

    if (producing)
        produce(client, topic, &tally, value_bytes);
    else
        consume(client, topic, &tally);
    if (tally.records != tally.wanted || tally.bytes != tally.wanted * value_bytes)
        fail("counted %zu records and %zu bytes, not %zu and %zu", tally.records, tally.bytes, tally.wanted,
             tally.wanted * value_bytes);

    puts(rd_kafka_version_str());
    /* Skips the teardown, so that librdkafka is not charged for joining threads and freeing queues. */
    fflush(stdout);
    _Exit(EXIT_SUCCESS);
}
