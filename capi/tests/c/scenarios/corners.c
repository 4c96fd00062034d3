/* Small promises of librdkafka's that programs lean on. */
#include "harness.h"

SCENARIO(a_batch_that_has_its_number_of_messages_does_not_linger) {
    rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, counting("batch.num.messages=10 linger.ms=100000"));
    for (int round = 1; round <= 2; round++) {
        for (int at = 0; at < 10; at++) OK(send_text(rk, 0, "full"));
        UNTIL(delivered == 10 * round, rd_kafka_poll(rk, 10));
    }
    rd_kafka_destroy(rk);
}

static void *poll_until_closed(void *rk) {
    rd_kafka_queue_t *queue = rd_kafka_queue_get_consumer(rk);
    while (!rd_kafka_consumer_closed(rk)) CHECK(!rd_kafka_consume_queue(queue, -1));
    rd_kafka_queue_destroy(queue);
    return NULL;
}

SCENARIO(closing_ends_a_poll_that_waits_for_it_and_cannot_be_repeated) {
    fill(0, 1, 10);
    rd_kafka_t *rk = open_online(RD_KAFKA_CONSUMER, grouped(""));
    rd_kafka_queue_t *queue = rd_kafka_queue_get_consumer(rk);
    pthread_t thread;
    subscribe(rk);
    EQUAL(next_offset(rk), 0);
    OK(pthread_create(&thread, NULL, poll_until_closed, rk));
    CHECK(!rd_kafka_consumer_close_queue(rk, queue));
    OK(pthread_join(thread, NULL));
    FAILS(rd_kafka_consumer_close(rk), _DESTROY);
    rd_kafka_queue_destroy(queue);
    rd_kafka_destroy(rk);
}

SCENARIO(a_resumed_partition_says_again_that_it_is_at_its_end) {
    rd_kafka_t *rk = open_online(RD_KAFKA_CONSUMER, grouped("enable.partition.eof=true"));
    list_t *list = list_of(0, 0);
    assign(rk, 0, 0);
    FAILS(error_of(rd_kafka_consumer_poll(rk, PATIENCE_MS)), _PARTITION_EOF);
    OK(rd_kafka_pause_partitions(rk, list) || rd_kafka_resume_partitions(rk, list));
    FAILS(error_of(rd_kafka_consumer_poll(rk, PATIENCE_MS)), _PARTITION_EOF);
    rd_kafka_topic_partition_list_destroy(list);
    rd_kafka_destroy(rk);
}

SCENARIO(a_queued_log_line_is_an_event) {
    rd_kafka_t *rk = open_offline(RD_KAFKA_PRODUCER, configure("log.queue=true debug=all"));
    rd_kafka_queue_t *queue = rd_kafka_queue_get_main(rk);
    char contexts[64] = "?";
    OK(rd_kafka_set_log_queue(rk, queue));
    rd_kafka_event_t *event = rd_kafka_queue_poll(queue, PATIENCE_MS);
    EQUAL(rd_kafka_event_type(event), RD_KAFKA_EVENT_LOG);
    CHECK(!rd_kafka_event_debug_contexts(event, contexts, sizeof contexts) && contexts[0] != '?');
    rd_kafka_event_destroy(event);
    rd_kafka_queue_destroy(queue);
    rd_kafka_destroy(rk);
}

SCENARIO(an_illegal_topic_name_holds_up_no_other_topic) {
    fill(0, 1, 10);
    rd_kafka_t *rk = open_online(RD_KAFKA_CONSUMER, grouped(""));
    list_t *list = list_of(RD_KAFKA_PARTITION_UA, 0);
    rd_kafka_topic_partition_list_add(list, "not legal!", RD_KAFKA_PARTITION_UA);
    OK(rd_kafka_subscribe(rk, list));
    int records = 0, refusals = 0;
    while (!records || !refusals) {
        rd_kafka_resp_err_t err = error_of(rd_kafka_consumer_poll(rk, PATIENCE_MS));
        records += !err, refusals += err == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION;
    }
    rd_kafka_topic_partition_list_destroy(list);
    rd_kafka_destroy(rk);
}

SCENARIO(metadata_lets_the_producer_refuse_a_missing_partition_at_once) {
    rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, counting(""));
    rd_kafka_topic_t *rkt = open_topic(rk, topic, "");
    const rd_kafka_metadata_t *metadata;
    OK(rd_kafka_metadata(rk, 0, rkt, &metadata, PATIENCE_MS));
    FAILS(send_text(rk, 99, "nowhere"), _UNKNOWN_PARTITION);
    list_t *times = list_of(0, 1000);
    rd_kafka_topic_partition_list_add(times, topic, 99)->offset = 1000;
    OK(rd_kafka_offsets_for_times(rk, times, PATIENCE_MS));
    FAILS(times->elems[1].err, _UNKNOWN_PARTITION);
    rd_kafka_topic_partition_list_destroy(times);
    rd_kafka_metadata_destroy(metadata);
    rd_kafka_topic_destroy(rkt);
    rd_kafka_destroy(rk);
}

SCENARIO(a_consumed_message_has_its_headers_again_after_detaching_them) {
    rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, counting(""));
    OK(rd_kafka_producev(rk, RD_KAFKA_V_TOPIC(topic), RD_KAFKA_V_PARTITION(0), RD_KAFKA_V_HEADER("full", "yes", -1),
        RD_KAFKA_V_HEADER("null", NULL, 0), RD_KAFKA_V_HEADER("empty", "", 0), RD_KAFKA_V_END));
    OK(rd_kafka_flush(rk, PATIENCE_MS));
    rd_kafka_destroy(rk);
    assign(rk = open_online(RD_KAFKA_CONSUMER, grouped("")), 0, 0);
    rd_kafka_message_t *message = rd_kafka_consumer_poll(rk, PATIENCE_MS);
    rd_kafka_headers_t *detached, *again;
    OK(rd_kafka_message_detach_headers(message, &detached) || rd_kafka_message_headers(message, &again));
    show_headers(again);
    rd_kafka_message_destroy(message);
    show_headers(detached);
    OK(rd_kafka_header_remove(detached, "null"));
    FAILS(rd_kafka_header_remove(detached, "null"), _NOENT);
    OK(rd_kafka_header_add(detached, "full", -1, "again", -1));
    EQUAL(rd_kafka_header_cnt(detached), 3);
    show_headers(detached);
    OK(rd_kafka_header_remove(detached, "full"));
    EQUAL(rd_kafka_header_cnt(detached), 1);
    show_headers(detached);
    rd_kafka_headers_destroy(detached);
    rd_kafka_destroy(rk);
}

SCENARIO(a_test_makes_a_fatal_error_and_an_error_object) {
    rd_kafka_t *rk = open_offline(RD_KAFKA_PRODUCER, counting("log_level=0 enable.idempotence=true"));
    OK(rd_kafka_test_fatal_error(rk, RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER, "made up"));
    FAILS(rd_kafka_test_fatal_error(rk, RD_KAFKA_RESP_ERR_UNKNOWN, "again"), _PREV_IN_PROGRESS);
    FAILS(rd_kafka_fatal_error(rk, why, sizeof why), OUT_OF_ORDER_SEQUENCE_NUMBER);
    FAILS(send_text(rk, 0, "late"), _FATAL);
    rd_kafka_error_t *error = rd_kafka_error_new(RD_KAFKA_RESP_ERR__STATE, "%s %d", "step", 7);
    printf("%s\n%s %s\n", why, rd_kafka_error_name(error), rd_kafka_error_string(error));
    rd_kafka_error_destroy(error);
    rd_kafka_destroy(rk);
}

SCENARIO(offsets_are_kept_in_a_file) {
    char folder[] = "/tmp/offsets-XXXXXX", settings[128], path[256];
    snprintf(settings, sizeof settings, "offset.store.method=file auto.offset.reset=smallest offset.store.path=%s", mkdtemp(folder));
    fill(0, 2, 10);
    for (int run = 0; run < 2; run++) {
        rd_kafka_t *rk = open_online(RD_KAFKA_CONSUMER, configure("log_level=0"));
        rd_kafka_topic_t *rkt = open_topic(rk, topic, settings);
        OK(rd_kafka_consume_start(rkt, 0, RD_KAFKA_OFFSET_STORED));
        EQUAL(offset_of(rd_kafka_consume(rkt, 0, PATIENCE_MS)), run);
        OK(rd_kafka_consume_stop(rkt, 0));
        rd_kafka_topic_destroy(rkt);
        rd_kafka_destroy(rk);
    }
    snprintf(path, sizeof path, "%s/%s-0.offset", folder, topic);
    FILE *file = fopen(path, "r");
    fputs(fgets(why, sizeof why, file), stdout);
    OK(fclose(file) || unlink(path) || rmdir(folder));
}

static rd_kafka_resp_err_t create(rd_kafka_t *rk, rd_kafka_NewTopic_t *new_topic, int validates) {
    rd_kafka_queue_t *queue = rd_kafka_queue_new(rk);
    rd_kafka_AdminOptions_t *options = rd_kafka_AdminOptions_new(rk, RD_KAFKA_ADMIN_OP_CREATETOPICS);
    size_t count;
    OK(rd_kafka_AdminOptions_set_validate_only(options, validates, why, sizeof why));
    OK(rd_kafka_AdminOptions_set_broker(options, 2, why, sizeof why));
    OK(rd_kafka_AdminOptions_set_operation_timeout(options, PATIENCE_MS / 2, why, sizeof why));
    rd_kafka_CreateTopics(rk, &new_topic, 1, options, queue);
    rd_kafka_event_t *event = rd_kafka_queue_poll(queue, PATIENCE_MS);
    rd_kafka_resp_err_t err = rd_kafka_topic_result_error(rd_kafka_CreateTopics_result_topics(event, &count)[0]);
    rd_kafka_event_destroy(event), rd_kafka_AdminOptions_destroy(options), rd_kafka_queue_destroy(queue);
    return err;
}

static int32_t first_replica(rd_kafka_t *rk, rd_kafka_topic_t *rkt, int partition) {
    const rd_kafka_metadata_t *metadata;
    int32_t broker = -1;
    OK(rd_kafka_metadata(rk, 0, rkt, &metadata, PATIENCE_MS));
    for (int at = 0; at < metadata->topics[0].partition_cnt; at++) {
        if (metadata->topics[0].partitions[at].id == partition) broker = metadata->topics[0].partitions[at].replicas[0];
    }
    rd_kafka_metadata_destroy(metadata);
    return broker;
}

SCENARIO(a_topic_is_validated_and_then_placed_by_hand) {
    rd_kafka_t *rk = open_online(RD_KAFKA_CONSUMER, configure(""));
    char name[200];
    snprintf(name, sizeof name, "%s-placed", topic);
    rd_kafka_NewTopic_t *new_topic = rd_kafka_NewTopic_new(name, 2, -1, why, sizeof why);
    FAILS(rd_kafka_NewTopic_set_replica_assignment(new_topic, 1, (int32_t[]){3}, 1, why, sizeof why), _INVALID_ARG);
    OK(rd_kafka_NewTopic_set_replica_assignment(new_topic, 0, (int32_t[]){3, 1}, 2, why, sizeof why));
    OK(rd_kafka_NewTopic_set_replica_assignment(new_topic, 1, (int32_t[]){2, 3}, 2, why, sizeof why));
    OK(create(rk, new_topic, 1) || create(rk, new_topic, 0));
    FAILS(create(rk, new_topic, 1), TOPIC_ALREADY_EXISTS);
    rd_kafka_topic_t *rkt = open_topic(rk, name, "");
    UNTIL(first_replica(rk, rkt, 0) == 3 && first_replica(rk, rkt, 1) == 2, usleep(10000));
    rd_kafka_AdminOptions_t *options = rd_kafka_AdminOptions_new(rk, RD_KAFKA_ADMIN_OP_DELETETOPICS);
    FAILS(rd_kafka_AdminOptions_set_validate_only(options, 1, why, sizeof why), _INVALID_ARG);
    rd_kafka_AdminOptions_destroy(options), rd_kafka_NewTopic_destroy(new_topic), rd_kafka_topic_destroy(rkt);
    rd_kafka_destroy(rk);
}
