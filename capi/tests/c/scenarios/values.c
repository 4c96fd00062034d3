/* What needs no broker: properties, lists, headers and errors. */
#include "harness.h"

static const char *get(const rd_kafka_conf_t *conf, const char *name) {
    static char value[256];
    size_t size = sizeof value;
    return rd_kafka_conf_get(conf, name, value, &size) ? "(none)" : value;
}

SCENARIO(properties_are_set_read_and_copied) {
    rd_kafka_conf_t *conf = configure("client.id=me acks=1 topic.partitioner=murmur2 metadata.broker.list=a:1");
    EQUAL(rd_kafka_conf_set(conf, "no.such", "1", why, sizeof why), RD_KAFKA_CONF_UNKNOWN);
    puts(why);
    EQUAL(rd_kafka_conf_set(conf, "linger.ms", "soon", NULL, 0), RD_KAFKA_CONF_INVALID);
    char small[8] = "1234567";
    EQUAL(rd_kafka_conf_set(conf, "enable.auto.commit", "perhaps", small, 4), RD_KAFKA_CONF_INVALID);
    CHECK(strlen(small) == 3 && small[4] == '5');
    size_t size;
    OK(rd_kafka_conf_get(conf, "client.id", NULL, &size));
    EQUAL(size, 3);

    rd_kafka_conf_t *copy = rd_kafka_conf_dup(conf);
    rd_kafka_conf_destroy(conf);
    const char *names[] = {"client.id", "bootstrap.servers", "request.required.acks", "partitioner", "group.id",
                           "message.max.bytes", "queue.buffering.max.messages", "enable.auto.commit",
                           "auto.offset.reset", "enable.partition.eof", "sticky.partitioning.linger.ms",
                           "message.timeout.ms", "isolation.level", "no.such"};
    for (size_t at = 0; at < sizeof names / sizeof *names; at++) printf("%s=%s\n", names[at], get(copy, names[at]));

    rd_kafka_topic_conf_t *topic_conf = rd_kafka_topic_conf_new();
    EQUAL(rd_kafka_topic_conf_set(topic_conf, "client.id", "x", NULL, 0), RD_KAFKA_CONF_UNKNOWN);
    EQUAL(rd_kafka_topic_conf_set(topic_conf, "acks", "some", NULL, 0), RD_KAFKA_CONF_INVALID);
    OK(rd_kafka_topic_conf_set(topic_conf, "message.timeout.ms", "1234", NULL, 0));
    rd_kafka_conf_set_default_topic_conf(copy, rd_kafka_topic_conf_dup(topic_conf));
    rd_kafka_topic_conf_destroy(topic_conf);
    OK(strcmp(get(copy, "partitioner"), "consistent_random"));
    OK(strcmp(get(copy, "message.timeout.ms"), "1234"));
    const char **dump = rd_kafka_conf_dump(copy, &size);
    CHECK(size > 20 && size % 2 == 0);
    rd_kafka_conf_dump_free(dump, size);
    rd_kafka_conf_destroy(copy);
}

SCENARIO(the_settings_that_programs_make_unasked_are_accepted) {
    const char *settings =
        "internal.termination.signal=0 enable.partition.eof=true auto.commit.enable=false api.version.request=true "
        "offset.store.method=broker auto.offset.reset=smallest client.software.name=x client.software.version=1 "
        "group.id=g socket.timeout.ms=50 queue.buffering.max.ms=0.5 message.timeout.ms=0 compression.level=-1 "
        "sasl.username=unused ssl.key.password=unused retries=0 enable.idempotence=false log_level=0";
    for (rd_kafka_type_t type = RD_KAFKA_PRODUCER; type <= RD_KAFKA_CONSUMER; type++) {
        rd_kafka_conf_t *conf = configure(settings);
        rd_kafka_conf_set_opaque(conf, why);
        rd_kafka_t *rk = open_offline(type, conf);
        EQUAL(rd_kafka_type(rk), type);
        EQUAL(rd_kafka_opaque(rk), why);
        printf("%.17s %s\n", rd_kafka_name(rk), get(rd_kafka_conf(rk), "group.id"));
        OK(rd_kafka_fatal_error(rk, NULL, 0));
        rd_kafka_destroy(rk);
    }
    rd_kafka_destroy(rd_kafka_new(RD_KAFKA_PRODUCER, NULL, NULL, 0));
}

/* One half of a test: librdkafka prints its defaults, and pollka is then given each. */
SCENARIO(print_defaults) {
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_topic_conf_t *topic_conf = rd_kafka_topic_conf_new();
    size_t count, topic_count;
    const char **dump = rd_kafka_conf_dump(conf, &count), **topic_dump = rd_kafka_topic_conf_dump(topic_conf, &topic_count);
    for (size_t at = 0; at < count; at += 2) printf("%s=%s\n", dump[at], dump[at + 1]);
    for (size_t at = 0; at < topic_count; at += 2) printf("topic.%s=%s\n", topic_dump[at], topic_dump[at + 1]);
}

SCENARIO(print_refused_settings) {
    for (char line[512]; fgets(line, sizeof line, stdin);) {
        char *value = line, *name = strsep(&value, "=");
        rd_kafka_conf_t *conf = rd_kafka_conf_new();
        rd_kafka_t *rk = NULL;
        if (!rd_kafka_conf_set(conf, name, strsep(&value, "\n"), why, sizeof why)) {
            rk = rd_kafka_new(RD_KAFKA_PRODUCER, conf, why, sizeof why);
        }
        if (!rk) printf("%s\t%s\n", name, why);
        rk ? rd_kafka_destroy(rk) : rd_kafka_conf_destroy(conf);
    }
}

SCENARIO(a_failed_new_leaves_the_configuration_to_the_caller) {
    rd_kafka_conf_t *conf = configure("enable.idempotence=true acks=1");
    EQUAL(rd_kafka_new(RD_KAFKA_PRODUCER, conf, why, sizeof why), NULL);
    CHECK(strstr(why, "acks"));
    OK(rd_kafka_conf_set(conf, "acks", "all", NULL, 0));
    rd_kafka_destroy(open_offline(RD_KAFKA_PRODUCER, conf));
}

static int by_falling_partition(const void *one, const void *other, void *opaque) {
    return ((const rd_kafka_topic_partition_t *)other)->partition - ((const rd_kafka_topic_partition_t *)one)->partition;
}

SCENARIO(partition_lists_grow_sort_and_copy) {
    list_t *list = rd_kafka_topic_partition_list_new(0);
    rd_kafka_topic_partition_list_add_range(list, "b", 0, 4);
    rd_kafka_topic_partition_t *added = rd_kafka_topic_partition_list_add(list, "a", 7);
    added->offset = 70, added->err = RD_KAFKA_RESP_ERR__FAIL, added->opaque = why;
    added->metadata = strdup("note"), added->metadata_size = 4;
    OK(rd_kafka_topic_partition_list_set_offset(list, "b", 3, RD_KAFKA_OFFSET_TAIL(5)));
    FAILS(rd_kafka_topic_partition_list_set_offset(list, "c", 3, 0), _UNKNOWN_PARTITION);
    EQUAL(rd_kafka_topic_partition_list_del(list, "b", 1), 1);
    EQUAL(rd_kafka_topic_partition_list_del(list, "b", 1), 0);
    EQUAL(rd_kafka_topic_partition_list_del_by_idx(list, 0), 1);
    EQUAL(rd_kafka_topic_partition_list_del_by_idx(list, 4), 0);
    list_t *copy = rd_kafka_topic_partition_list_copy(list);
    rd_kafka_topic_partition_list_destroy(list);
    EQUAL(rd_kafka_topic_partition_list_find(copy, "a", 7)->opaque, why);
    EQUAL(rd_kafka_topic_partition_list_find(copy, "a", 8), NULL);
    rd_kafka_topic_partition_list_sort(copy, NULL, NULL);
    show_list("sorted", copy);
    rd_kafka_topic_partition_list_sort(copy, by_falling_partition, NULL);
    show_list("falling", copy);
    rd_kafka_topic_partition_list_destroy(copy);
}

SCENARIO(headers_keep_order_repeats_and_nulls) {
    rd_kafka_headers_t *headers = rd_kafka_headers_new(1);
    OK(rd_kafka_header_add(headers, "a", -1, "first", -1));
    OK(rd_kafka_header_add(headers, "null and more", 4, NULL, 0));
    OK(rd_kafka_header_add(headers, "empty", -1, "", 0));
    OK(rd_kafka_header_add(headers, "a", 1, "second and more", 6));
    const void *value;
    size_t len;
    OK(rd_kafka_header_get(headers, 0, "a", &value, &len));
    rd_kafka_headers_t *copy = rd_kafka_headers_copy(headers);
    for (int more = 0; more < 100; more++) rd_kafka_header_add(headers, "more", -1, "", -1);
    OK(strcmp(value, "first"));
    rd_kafka_headers_destroy(headers);
    OK(rd_kafka_header_get_last(copy, "a", &value, &len));
    OK(strcmp(value, "second"));
    FAILS(rd_kafka_header_get(copy, 2, "a", &value, &len), _NOENT);
    show_headers(copy);
    OK(rd_kafka_header_remove(copy, "a"));
    FAILS(rd_kafka_header_remove(copy, "a"), _NOENT);
    EQUAL(rd_kafka_header_cnt(copy), 2);
    rd_kafka_headers_destroy(copy);
}

SCENARIO(errors_have_the_same_names_in_a_sparse_table) {
    const struct rd_kafka_err_desc *table;
    size_t count;
    rd_kafka_get_err_descs(&table, &count);
    SHOW(count);
    for (size_t at = 0; at < count; at++) {
        if (table[at].desc) printf("%zu %d %s %s\n", at, table[at].code, table[at].name, rd_kafka_err2name(table[at].code));
    }
    int matched[] = {0, 3, 10, -184, -185, -187, -190, -191, -192, -195};
    for (size_t at = 0; at < sizeof matched / sizeof *matched; at++) puts(rd_kafka_err2str(matched[at]));
    CHECK(*rd_kafka_err2str(12345) && *rd_kafka_err2name(-12345));
    SHOW(rd_kafka_errno2err(ENOBUFS));
    SHOW(rd_kafka_version());

    /* PHP makes such a message itself. Nothing beyond it may be read. */
    rd_kafka_message_t *message = calloc(1, sizeof *message);
    rd_kafka_timestamp_type_t type;
    message->err = RD_KAFKA_RESP_ERR__TIMED_OUT;
    EQUAL(rd_kafka_message_timestamp(message, &type), -1);
    EQUAL(type, RD_KAFKA_TIMESTAMP_NOT_AVAILABLE);
    puts(rd_kafka_message_errstr(message));
    free(message);
}

SCENARIO(the_built_in_partitioners_agree) {
    const char *keys[] = {"a", "ab", "abc", "abcd", "a longer key", "\xff\x80\xfe"};
    for (size_t at = 0; at < sizeof keys / sizeof *keys; at++) {
        size_t len = strlen(keys[at]);
        SHOW(rd_kafka_msg_partitioner_consistent_random(NULL, keys[at], len, 1009, NULL, NULL));
        SHOW(rd_kafka_msg_partitioner_murmur2_random(NULL, keys[at], len, 1009, NULL, NULL));
        SHOW(rd_kafka_msg_partitioner_fnv1a_random(NULL, keys[at], len, 1009, NULL, NULL));
    }
    SHOW(rd_kafka_msg_partitioner_consistent(NULL, NULL, 0, 1009, NULL, NULL));
    SHOW(rd_kafka_msg_partitioner_murmur2(NULL, NULL, 0, 1009, NULL, NULL));
    SHOW(rd_kafka_msg_partitioner_fnv1a(NULL, NULL, 0, 1009, NULL, NULL));
}
