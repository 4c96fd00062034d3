/* Queues, events, logs, statistics, and questions to the cluster. */
#include "harness.h"

#include <poll.h>

static rd_kafka_event_t *await(rd_kafka_queue_t *queue, rd_kafka_event_type_t type) {
    rd_kafka_event_t *event = rd_kafka_queue_poll(queue, PATIENCE_MS);
    EQUAL(rd_kafka_event_type(event), type);
    puts(rd_kafka_event_name(event));
    return event;
}

static rd_kafka_t *open_refused(rd_kafka_conf_t *conf) {
    char address[32];
    sprintf(address, "127.0.0.1:%d", refusing_port());
    OK(rd_kafka_conf_set(conf, "bootstrap.servers", address, NULL, 0));
    return open_offline(RD_KAFKA_PRODUCER, conf);
}

SCENARIO(reports_come_as_events_on_a_forwarded_queue_with_a_descriptor) {
    rd_kafka_conf_t *conf = configure("");
    rd_kafka_conf_set_events(conf, RD_KAFKA_EVENT_DR);
    rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, conf);
    rd_kafka_queue_t *main = rd_kafka_queue_get_main(rk), *own = rd_kafka_queue_new(rk);
    int ends[2];
    OK(pipe(ends));
    rd_kafka_queue_forward(main, own);
    rd_kafka_queue_io_event_enable(own, ends[1], "!", 1);
    for (int round = 0; round < 2; round++) {
        EQUAL(rd_kafka_queue_poll(own, 0), NULL);
        OK(send_text(rk, 0, "event"));
        EQUAL(poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, PATIENCE_MS), 1);
        EQUAL(read(ends[0], why, 8), 1);
        EQUAL(rd_kafka_queue_length(own), 1);
        rd_kafka_event_t *event = await(own, RD_KAFKA_EVENT_DR);
        EQUAL(rd_kafka_event_message_count(event), 1);
        show_message(rd_kafka_event_message_next(event));
        EQUAL(rd_kafka_event_message_next(event), NULL);
        rd_kafka_event_destroy(event);
    }
    rd_kafka_queue_yield(own);
    EQUAL(rd_kafka_queue_poll(own, -1), NULL);
    rd_kafka_queue_forward(main, NULL);
    rd_kafka_queue_destroy(own);
    rd_kafka_queue_destroy(main);
    rd_kafka_destroy(rk);
}

static pthread_t caller;
static int lines, refusals, outages;

static void on_log(const rd_kafka_t *rk, int level, const char *facility, const char *text) {
    CHECK(pthread_equal(pthread_self(), caller));
    lines += level == 3 && !strcmp(facility, "FAIL") && strstr(text, "127.0.0.1");
}

static void on_error(rd_kafka_t *rk, int err, const char *reason, void *opaque) {
    CHECK(pthread_equal(pthread_self(), caller) && *reason);
    refusals += err == RD_KAFKA_RESP_ERR__TRANSPORT;
    outages += err == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN;
}

SCENARIO(a_refused_connection_is_logged_and_raised) {
    rd_kafka_conf_t *conf = configure("log.queue=true");
    caller = pthread_self();
    rd_kafka_conf_set_log_cb(conf, on_log);
    rd_kafka_conf_set_error_cb(conf, on_error);
    rd_kafka_t *rk = open_refused(conf);
    OK(rd_kafka_set_log_queue(rk, NULL));
    OK(send_text(rk, 0, "unsent"));
    UNTIL(lines && refusals && outages, rd_kafka_poll(rk, 10));
    const struct rd_kafka_metadata *metadata;
    puts(rd_kafka_err2name(rd_kafka_metadata(rk, 1, NULL, &metadata, 50)));
    rd_kafka_destroy(rk);
}

SCENARIO(logs_and_errors_come_as_events) {
    rd_kafka_conf_t *conf = configure("log.queue=true");
    rd_kafka_conf_set_events(conf, RD_KAFKA_EVENT_LOG | RD_KAFKA_EVENT_ERROR);
    rd_kafka_t *rk = open_refused(conf);
    rd_kafka_queue_t *main = rd_kafka_queue_get_main(rk), *log = rd_kafka_queue_new(rk);
    OK(rd_kafka_set_log_queue(rk, log));
    OK(send_text(rk, 0, "unsent"));
    rd_kafka_event_t *line = await(log, RD_KAFKA_EVENT_LOG), *error = await(main, RD_KAFKA_EVENT_ERROR);
    const char *facility, *text;
    int level;
    OK(rd_kafka_event_log(line, &facility, &text, &level));
    printf("%d %s\n", level, facility);
    FAILS(rd_kafka_event_error(error), _TRANSPORT);
    CHECK(strstr(rd_kafka_event_error_string(error), "127.0.0.1") && !rd_kafka_event_error_is_fatal(error));
    rd_kafka_event_destroy(line), rd_kafka_event_destroy(error);
    rd_kafka_queue_destroy(log), rd_kafka_queue_destroy(main);
    rd_kafka_destroy(rk);
}

static int keep_statistics(rd_kafka_t *rk, char *json, size_t len, void *kept) {
    EQUAL(strlen(json), len);
    if (!delivered || *(char **)kept) return 0;
    *(char **)kept = json;
    return 1;
}

SCENARIO(statistics_have_the_fields_that_rsyslog_reads) {
    char *json = NULL;
    rd_kafka_conf_t *conf = counting("statistics.interval.ms=50");
    rd_kafka_conf_set_stats_cb(conf, keep_statistics);
    rd_kafka_conf_set_opaque(conf, &json);
    rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, conf);
    OK(send_text(rk, 0, "counted"));
    UNTIL(json, rd_kafka_poll(rk, 10));
    char fields[] = "name replyq msg_cnt msg_size msg_max msg_size_max brokers rtt throttle int_latency avg";
    for (char *rest = fields, quoted[32]; rest;) {
        sprintf(quoted, "\"%s\":", strsep(&rest, " "));
        CHECK(strstr(json, quoted));
    }
    SHOW(atoll(strstr(json, "\"msg_max\":") + 10));
    SHOW(atoll(strstr(json, "\"msg_size_max\":") + 15));
    rd_kafka_mem_free(rk, json);
    rd_kafka_destroy(rk);
}

SCENARIO(metadata_describes_the_cluster) {
    rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, configure(""));
    rd_kafka_topic_t *rkt = open_topic(rk, topic, "");
    for (int is_for_all = 0; is_for_all < 2; is_for_all++) {
        const struct rd_kafka_metadata *metadata;
        OK(rd_kafka_metadata(rk, is_for_all, is_for_all ? NULL : rkt, &metadata, PATIENCE_MS));
        CHECK(metadata->broker_cnt == 3 && (is_for_all || metadata->topic_cnt == 1) && *metadata->orig_broker_name);
        for (int at = 0; at < 3; at++) {
            sprintf(why, "%s:%d", metadata->brokers[at].host, metadata->brokers[at].port);
            CHECK(strstr(brokers, why));
        }
        const rd_kafka_metadata_topic_t *found = metadata->topics;
        while (strcmp(found->topic, topic)) CHECK(++found < metadata->topics + metadata->topic_cnt);
        CHECK(!found->err && found->partition_cnt == 3);
        for (const rd_kafka_metadata_partition_t *at = found->partitions; at < found->partitions + 3; at++) {
            printf("%d: %d %d %d\n", at->id, at->replica_cnt, at->isr_cnt, at->leader == *at->replicas && at->leader == *at->isrs);
        }
        rd_kafka_metadata_destroy(metadata);
    }
    char *id = rd_kafka_clusterid(rk, PATIENCE_MS);
    puts(id);
    rd_kafka_mem_free(rk, id);
    CHECK(rd_kafka_controllerid(rk, PATIENCE_MS) >= 0);
    rd_kafka_topic_destroy(rkt);
    rd_kafka_destroy(rk);
}

typedef const rd_kafka_topic_result_t **results_of_t(const rd_kafka_event_t *, size_t *);

static rd_kafka_resp_err_t result_of(rd_kafka_queue_t *queue, rd_kafka_event_type_t type, results_of_t *results_of) {
    rd_kafka_event_t *event = await(queue, type);
    size_t count;
    OK(rd_kafka_event_error(event));
    const rd_kafka_topic_result_t **results = results_of(event, &count);
    CHECK(count == 1 && rd_kafka_event_opaque(event) == why && strstr(rd_kafka_topic_result_name(*results), topic));
    rd_kafka_resp_err_t err = rd_kafka_topic_result_error(*results);
    CHECK(!err || *rd_kafka_topic_result_error_string(*results));
    rd_kafka_event_destroy(event);
    return err;
}

#define RESULT(call, type) result_of(queue, RD_KAFKA_EVENT_##type##_RESULT, rd_kafka_##call##_result_topics)

SCENARIO(topics_are_created_grown_and_deleted) {
    rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, configure(""));
    rd_kafka_queue_t *queue = rd_kafka_queue_new(rk);
    rd_kafka_AdminOptions_t *options = rd_kafka_AdminOptions_new(rk, RD_KAFKA_ADMIN_OP_ANY);
    rd_kafka_AdminOptions_set_opaque(options, why);
    OK(rd_kafka_AdminOptions_set_operation_timeout(options, PATIENCE_MS / 2, NULL, 0));
    char name[300];
    sprintf(name, "%s-made", topic);
    rd_kafka_NewTopic_t *made = rd_kafka_NewTopic_new(name, 1, 1, why, sizeof why);
    OK(rd_kafka_NewTopic_set_config(made, "retention.ms", "600000"));
    rd_kafka_CreateTopics(rk, &made, 1, options, queue);
    OK(RESULT(CreateTopics, CREATETOPICS));
    rd_kafka_CreateTopics(rk, &made, 1, options, queue);
    rd_kafka_NewTopic_destroy_array(&made, 1);
    FAILS(RESULT(CreateTopics, CREATETOPICS), TOPIC_ALREADY_EXISTS);
    for (int total = 2; total; total--) {
        rd_kafka_NewPartitions_t *grown = rd_kafka_NewPartitions_new(name, total, why, sizeof why);
        rd_kafka_CreatePartitions(rk, &grown, 1, options, queue);
        rd_kafka_NewPartitions_destroy(grown);
        EQUAL(RESULT(CreatePartitions, CREATEPARTITIONS), total == 2 ? 0 : RD_KAFKA_RESP_ERR_INVALID_PARTITIONS);
    }
    rd_kafka_DeleteTopic_t *deleted = rd_kafka_DeleteTopic_new(name);
    for (int round = 0; round < 2; round++) {
        rd_kafka_DeleteTopics(rk, &deleted, 1, options, queue);
        EQUAL(RESULT(DeleteTopics, DELETETOPICS), round ? RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART : 0);
    }
    rd_kafka_DeleteTopic_destroy(deleted);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_queue_destroy(queue);
    rd_kafka_destroy(rk);
}

static void on_result(rd_kafka_t *rk, rd_kafka_event_t *event, void *opaque) {
    size_t count;
    last_failure = rd_kafka_topic_result_error(
        *rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(event), &count));
    rd_kafka_event_destroy(event);
    failed += !pthread_equal(pthread_self(), caller);
}

SCENARIO(a_result_reaches_the_background_callback_with_no_poll) {
    rd_kafka_conf_t *conf = configure("");
    caller = pthread_self();
    rd_kafka_conf_set_background_event_cb(conf, on_result);
    rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, conf);
    rd_kafka_queue_t *queue = rd_kafka_queue_get_background(rk);
    rd_kafka_NewTopic_t *again = rd_kafka_NewTopic_new(topic, 1, 1, why, sizeof why);
    rd_kafka_CreateTopics(rk, &again, 1, NULL, queue);
    rd_kafka_NewTopic_destroy(again);
    rd_kafka_queue_destroy(queue);
    UNTIL(failed, usleep(1000));
    FAILS(last_failure, TOPIC_ALREADY_EXISTS);
    rd_kafka_destroy(rk);
}

static void delete_absent(rd_kafka_t *rk) {
    char absent[300];
    sprintf(absent, "%s-absent", topic);
    rd_kafka_queue_t *queue = rd_kafka_queue_get_background(rk);
    rd_kafka_DeleteTopic_t *deleted = rd_kafka_DeleteTopic_new(absent);
    rd_kafka_DeleteTopics(rk, &deleted, 1, NULL, queue);
    rd_kafka_DeleteTopic_destroy(deleted);
    rd_kafka_queue_destroy(queue);
}

static void try_again_slowly(rd_kafka_t *rk, rd_kafka_event_t *event, void *opaque) {
    static atomic_int running;
    EQUAL(++running, 1);
    rd_kafka_event_destroy(event);
    failed++;
    usleep(100000);
    delete_absent(rk);
    running--;
}

SCENARIO(background_callbacks_come_one_at_a_time_and_end_with_the_handle) {
    rd_kafka_conf_t *conf = configure("");
    rd_kafka_conf_set_background_event_cb(conf, try_again_slowly);
    rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, conf);
    for (int count = 0; count < 3; count++) delete_absent(rk);
    UNTIL(failed >= 3, usleep(1000));
    rd_kafka_destroy(rk);
    EQUAL(rd_kafka_thread_cnt(), 0);
}

SCENARIO(reports_outlast_the_queue_that_they_are_forwarded_to) {
    rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, counting(""));
    rd_kafka_queue_t *main = rd_kafka_queue_get_main(rk), *own = rd_kafka_queue_new(rk);
    rd_kafka_queue_forward(main, own);
    rd_kafka_queue_destroy(own);
    OK(send_text(rk, 0, "reported"));
    OK(rd_kafka_flush(rk, PATIENCE_MS));
    EQUAL(delivered, 1);
    rd_kafka_queue_destroy(main);
    rd_kafka_destroy(rk);
}

SCENARIO(a_destroyed_queue_that_nothing_leads_to_keeps_no_loop_awake) {
    rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, counting("pollka.io.thread=false log.queue=true debug=all"));
    rd_kafka_queue_t *main = rd_kafka_queue_get_main(rk), *own = rd_kafka_queue_new(rk), *logs = rd_kafka_queue_new(rk);
    OK(rd_kafka_set_log_queue(rk, logs));
    rd_kafka_queue_forward(main, own);
    rd_kafka_queue_destroy(own), rd_kafka_queue_destroy(logs);
    rd_kafka_queue_t *idle = rd_kafka_queue_new(rk);
    OK(send_text(rk, 0, "reported"));
    UNTIL(rd_kafka_queue_length(main) > 0, rd_kafka_queue_poll(idle, 10));
    EQUAL(pollka_timeout_ms(rk), 0);
    rd_kafka_queue_forward(main, NULL);
    UNTIL(pollka_timeout_ms(rk) != 0, rd_kafka_poll(rk, 10));
    rd_kafka_queue_destroy(main), rd_kafka_queue_destroy(idle);
    rd_kafka_destroy(rk);
}

static void count_refusal(const rd_kafka_t *rk, int level, const char *facility, const char *text) {
    failed += strstr(text, "another handle") != NULL;
}

SCENARIO(the_queues_and_topics_of_another_handle_are_refused) {
    rd_kafka_conf_t *conf = counting("");
    rd_kafka_conf_set_log_cb(conf, count_refusal);
    rd_kafka_t *producer = open_online(RD_KAFKA_PRODUCER, conf), *consumer = open_offline(RD_KAFKA_CONSUMER, grouped(""));
    rd_kafka_queue_t *main = rd_kafka_queue_get_main(producer), *foreign = rd_kafka_queue_new(consumer);
    rd_kafka_topic_t *rkt = open_topic(consumer, "foreign", "");
    rd_kafka_queue_forward(main, foreign);
    OK(send_text(producer, 0, "reported"));
    UNTIL(delivered == 1 && failed == 1, rd_kafka_poll(producer, 10));
    FAILS(rd_kafka_producev(producer, RD_KAFKA_V_RKT(rkt), RD_KAFKA_V_END), _INVALID_ARG);
    REFUSED(rd_kafka_consume_start_queue(rkt, 0, 0, main), -1, _NOT_IMPLEMENTED);
    FAILS(rd_kafka_commit_queue(consumer, NULL, main, NULL, NULL), _NOT_IMPLEMENTED);
    rd_kafka_DeleteTopic_t *deleted = rd_kafka_DeleteTopic_new(topic);
    rd_kafka_DeleteTopics(consumer, &deleted, 1, NULL, main);
    rd_kafka_event_t *event = await(main, RD_KAFKA_EVENT_DELETETOPICS_RESULT);
    FAILS(rd_kafka_event_error(event), _NOT_IMPLEMENTED);
    rd_kafka_event_destroy(event);
    rd_kafka_DeleteTopic_destroy(deleted);
    rd_kafka_topic_destroy(rkt);
    rd_kafka_queue_destroy(main), rd_kafka_queue_destroy(foreign);
    rd_kafka_destroy(producer), rd_kafka_destroy(consumer);
}

SCENARIO(a_consumers_error_has_its_reason_as_an_event) {
    rd_kafka_t *rk = open_online(RD_KAFKA_CONSUMER, grouped("auto.offset.reset=error"));
    rd_kafka_queue_t *queue = rd_kafka_queue_get_consumer(rk);
    assign(rk, 0, 1000);
    rd_kafka_event_t *event = await(queue, RD_KAFKA_EVENT_ERROR);
    FAILS(rd_kafka_event_error(event), _AUTO_OFFSET_RESET);
    CHECK(strstr(rd_kafka_event_error_string(event), topic));
    rd_kafka_event_destroy(event);
    rd_kafka_queue_destroy(queue);
    rd_kafka_destroy(rk);
}

static void give_token(rd_kafka_t *rk, const char *config, void *opaque) {
    const char *extensions[] = {"name", "value"};
    int64_t later_ms = time(NULL) * 1000LL + 600000;
    puts(config);
    FAILS(rd_kafka_oauthbearer_set_token(rk, "a.b.", 1, "me", NULL, 0, why, sizeof why), _INVALID_ARG);
    FAILS(rd_kafka_oauthbearer_set_token(rk, "a.b.", later_ms, "me", extensions, 1, why, sizeof why), _INVALID_ARG);
    OK(rd_kafka_oauthbearer_set_token(rk, "a.b.", later_ms, "me", extensions, 2, why, sizeof why));
    delivered++;
}

SCENARIO(the_first_poll_asks_for_a_token) {
    rd_kafka_conf_t *conf =
        configure("security.protocol=sasl_plaintext sasl.mechanism=OAUTHBEARER sasl.oauthbearer.config=mine");
    rd_kafka_conf_set_oauthbearer_token_refresh_cb(conf, give_token);
    rd_kafka_t *rk = open_offline(RD_KAFKA_PRODUCER, conf);
    rd_kafka_poll(rk, 0);
    EQUAL(delivered, 1);
    rd_kafka_destroy(rk);
}

SCENARIO(a_new_password_mends_a_refused_login) {
    rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, configure(""));
    OK(rd_kafka_producev(rk, RD_KAFKA_V_TOPIC(topic), RD_KAFKA_V_VALUE("a", 1), RD_KAFKA_V_END));
    FAILS(rd_kafka_flush(rk, 1000), _TIMED_OUT);
    CHECK(!rd_kafka_sasl_set_credentials(rk, "gateway", getenv("PASSWORD")));
    OK(rd_kafka_flush(rk, 60000));
    rd_kafka_destroy(rk);
}

SCENARIO(a_log_queue_needs_its_property) {
    rd_kafka_t *rk = open_offline(RD_KAFKA_PRODUCER, configure(""));
    FAILS(rd_kafka_set_log_queue(rk, NULL), _NOT_CONFIGURED);
    rd_kafka_destroy(rk);
}

static int order(const rd_kafka_message_t *one, const rd_kafka_message_t *other) { return 0; }

SCENARIO(what_pollka_lacks_says_so_at_once) {
    rd_kafka_conf_t *conf = configure("");
    rd_kafka_topic_conf_t *topic_conf = rd_kafka_topic_conf_new();
    rd_kafka_topic_conf_set_msg_order_cmp(topic_conf, order);
    rd_kafka_conf_set_default_topic_conf(conf, topic_conf);
    CHECK(!rd_kafka_new(RD_KAFKA_PRODUCER, conf, why, sizeof why) && strstr(why, "order"));
    rd_kafka_conf_destroy(conf);
    CHECK(rd_kafka_unittest());
    rd_kafka_AdminOptions_t *options = rd_kafka_AdminOptions_new(NULL, RD_KAFKA_ADMIN_OP_ANY);
    rd_kafka_error_t *error = rd_kafka_AdminOptions_set_include_authorized_operations(options, 1);
    FAILS(rd_kafka_error_code(error), _NOT_IMPLEMENTED);
    rd_kafka_error_destroy(error);
    rd_kafka_AdminOptions_destroy(options);
}

SCENARIO(every_kind_of_admin_result_is_freed_with_its_event) {
    rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, configure(""));
    rd_kafka_queue_t *queue = rd_kafka_queue_new(rk);
    list_t *list = list_of(0, 0);
    rd_kafka_ConfigResource_t *resource = rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic);
    rd_kafka_TopicCollection_t *names = rd_kafka_TopicCollection_of_topic_names(&topic, 1);
    rd_kafka_AlterConsumerGroupOffsets_t *offsets = rd_kafka_AlterConsumerGroupOffsets_new(topic, list);
    rd_kafka_DeleteRecords_t *limits = rd_kafka_DeleteRecords_new(list);
    rd_kafka_DescribeConfigs(rk, &resource, 1, NULL, queue);
    rd_kafka_DescribeTopics(rk, names, NULL, queue);
    rd_kafka_AlterConsumerGroupOffsets(rk, &offsets, 1, NULL, queue);
    rd_kafka_DeleteRecords(rk, &limits, 1, NULL, queue);
    rd_kafka_ListOffsets(rk, list, NULL, queue);
    rd_kafka_DescribeConsumerGroups(rk, &topic, 1, NULL, queue);
    rd_kafka_ConfigResource_destroy_array(&resource, 1), rd_kafka_TopicCollection_destroy(names);
    rd_kafka_AlterConsumerGroupOffsets_destroy(offsets), rd_kafka_DeleteRecords_destroy(limits);
    rd_kafka_topic_partition_list_destroy(list);
    for (int count = 0; count < 6; count++) {
        rd_kafka_event_t *event = rd_kafka_queue_poll(queue, PATIENCE_MS);
        CHECK(event && !rd_kafka_event_error(event) && strstr(rd_kafka_event_name(event), "Result"));
        rd_kafka_event_destroy(event);
    }
    rd_kafka_queue_destroy(queue);
    rd_kafka_destroy(rk);
}
