/* The transactional producer. */
#include "harness.h"

#define DONE(call) EQUAL(code_of(call), 0)

static int is_fatal, requires_abort, is_retriable;

static rd_kafka_resp_err_t code_of(rd_kafka_error_t *error) {
    if (!error) return 0;
    rd_kafka_resp_err_t code = rd_kafka_error_code(error);
    snprintf(why, sizeof why, "%s", rd_kafka_error_string(error));
    is_fatal = rd_kafka_error_is_fatal(error), requires_abort = rd_kafka_error_txn_requires_abort(error);
    is_retriable = rd_kafka_error_is_retriable(error);
    rd_kafka_error_destroy(error);
    return code;
}

static rd_kafka_t *open_transactional(void) {
    rd_kafka_conf_t *conf = counting("");
    OK(rd_kafka_conf_set(conf, "transactional.id", topic, why, sizeof why));
    rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, conf);
    DONE(rd_kafka_init_transactions(rk, PATIENCE_MS));
    return rk;
}

static void show_next(rd_kafka_t *reader) {
    rd_kafka_message_t *message = rd_kafka_consumer_poll(reader, PATIENCE_MS);
    CHECK(message);
    show_message(message);
    offset_of(message);
}

SCENARIO(a_transaction_commits_messages_with_a_members_offsets) {
    fill(0, 1, 10);
    rd_kafka_t *member = open_online(RD_KAFKA_CONSUMER, grouped("enable.auto.commit=false")), *rk = open_transactional();
    subscribe(member);
    EQUAL(next_offset(member), 0);
    FAILS(send_text(rk, 1, "outside"), _STATE);
    FAILS(code_of(rd_kafka_init_transactions(rk, PATIENCE_MS)), _STATE);
    FAILS(code_of(rd_kafka_commit_transaction(rk, PATIENCE_MS)), _STATE);
    rd_kafka_consumer_group_metadata_t *own = rd_kafka_consumer_group_metadata(member), *group;
    void *bytes;
    size_t size;
    DONE(rd_kafka_consumer_group_metadata_write(own, &bytes, &size));
    DONE(rd_kafka_consumer_group_metadata_read(&group, bytes, size));
    list_t *list = list_of(0, 1);
    for (int commits = 0; commits < 2; commits++) {
        DONE(rd_kafka_begin_transaction(rk));
        OK(send_text(rk, 1, commits ? "kept" : "dropped"));
        if (!commits) OK(rd_kafka_flush(rk, PATIENCE_MS));
        DONE(rd_kafka_send_offsets_to_transaction(rk, list, group, PATIENCE_MS));
        DONE((commits ? rd_kafka_commit_transaction : rd_kafka_abort_transaction)(rk, -1));
        EQUAL(delivered, commits + 1);
        UNTIL(committed(member, 0) == (commits ? 1 : RD_KAFKA_OFFSET_INVALID), usleep(10000));
    }
    show_next(member);
    rd_kafka_mem_free(rk, bytes);
    rd_kafka_consumer_group_metadata_destroy(own), rd_kafka_consumer_group_metadata_destroy(group);
    rd_kafka_topic_partition_list_destroy(list);
    rd_kafka_destroy(rk), rd_kafka_destroy(member);
}

SCENARIO(a_stale_members_offsets_need_an_abort) {
    fill(0, 1, 10);
    rd_kafka_t *member = open_online(RD_KAFKA_CONSUMER, grouped("enable.auto.commit=false")), *rk = open_transactional();
    subscribe(member);
    EQUAL(next_offset(member), 0);
    rd_kafka_consumer_group_metadata_t *group = rd_kafka_consumer_group_metadata_new_with_genid(topic, 1, "gone", NULL);
    list_t *list = list_of(0, 1);
    DONE(rd_kafka_begin_transaction(rk));
    CHECK(code_of(rd_kafka_send_offsets_to_transaction(rk, list, group, PATIENCE_MS)) ||
          code_of(rd_kafka_commit_transaction(rk, PATIENCE_MS)));
    CHECK(requires_abort && !is_fatal);
    DONE(rd_kafka_abort_transaction(rk, PATIENCE_MS));
    DONE(rd_kafka_begin_transaction(rk));
    rd_kafka_consumer_group_metadata_destroy(group);
    rd_kafka_topic_partition_list_destroy(list);
    rd_kafka_destroy(rk), rd_kafka_destroy(member);
}

SCENARIO(a_fenced_producer_has_a_fatal_error) {
    rd_kafka_t *old = open_transactional();
    DONE(rd_kafka_begin_transaction(old));
    OK(send_text(old, 0, "zombie"));
    OK(rd_kafka_flush(old, PATIENCE_MS));
    rd_kafka_t *new = open_transactional();
    FAILS(code_of(rd_kafka_commit_transaction(old, PATIENCE_MS)), _FENCED);
    CHECK(is_fatal && code_of(rd_kafka_init_transactions(old, PATIENCE_MS)));
    FAILS(rd_kafka_fatal_error(old, why, sizeof why), _FENCED);
    rd_kafka_destroy(old), rd_kafka_destroy(new);
}

SCENARIO(transactions_need_an_id_and_time_out_with_no_broker) {
    rd_kafka_t *plain = open_offline(RD_KAFKA_PRODUCER, configure(""));
    rd_kafka_t *alone = open_offline(RD_KAFKA_PRODUCER, configure("transactional.id=alone"));
    FAILS(code_of(rd_kafka_init_transactions(plain, 100)), _NOT_CONFIGURED);
    for (int attempt = 0; attempt < 2; attempt++) {
        FAILS(code_of(rd_kafka_init_transactions(alone, 100)), _TIMED_OUT);
        CHECK(is_retriable && !is_fatal);
    }
    CHECK(code_of(rd_kafka_begin_transaction(alone)));
    rd_kafka_destroy(plain), rd_kafka_destroy(alone);
}
