/* Consumers with a group: assignments, rebalances and commits. */
#include "harness.h"

static rd_kafka_t *open_member(rd_kafka_conf_t *conf) {
    rd_kafka_t *rk = open_online(RD_KAFKA_CONSUMER, conf);
    OK(rd_kafka_poll_set_consumer(rk));
    return rk;
}

static void leave(rd_kafka_t *rk) {
    OK(rd_kafka_consumer_close(rk));
    rd_kafka_destroy(rk);
}

static int64_t committed_by_group(int32_t partition) {
    rd_kafka_t *rk = open_member(grouped(""));
    int64_t offset = committed(rk, partition);
    rd_kafka_destroy(rk);
    return offset;
}

static int assigned_count(rd_kafka_t *rk) {
    list_t *list;
    OK(rd_kafka_assignment(rk, &list));
    int count = list->cnt;
    rd_kafka_topic_partition_list_destroy(list);
    return count;
}

static void follow(rd_kafka_t *rk, rd_kafka_resp_err_t err, list_t *list, void *opaque) {
    int is_gain = err == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    if (strcmp(rd_kafka_rebalance_protocol(rk), "COOPERATIVE")) OK(rd_kafka_assign(rk, is_gain ? list : NULL));
    else EQUAL((is_gain ? rd_kafka_incremental_assign : rd_kafka_incremental_unassign)(rk, list), NULL);
}

static void move_and_commit(rd_kafka_t *rk, rd_kafka_resp_err_t err, list_t *list, void *opaque) {
    rd_kafka_topic_partition_list_sort(list, NULL, NULL);
    show_list(rd_kafka_err2name(err), list);
    if (err == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) list->elems[0].offset = 4;
    else OK(rd_kafka_commit(rk, NULL, 0));
    follow(rk, err, list, opaque);
}

SCENARIO(a_rebalance_callback_chooses_offsets_and_commits) {
    fill(0, 10, 1);
    rd_kafka_conf_t *conf = grouped("enable.auto.commit=false");
    rd_kafka_conf_set_rebalance_cb(conf, move_and_commit);
    rd_kafka_t *rk = open_member(conf);
    subscribe(rk);
    EQUAL(next_offset(rk), 4);
    EQUAL(next_offset(rk), 5);
    list_t *list;
    OK(rd_kafka_subscription(rk, &list));
    show_list("subscription", list);
    rd_kafka_topic_partition_list_destroy(list);
    OK(rd_kafka_assignment(rk, &list));
    OK(rd_kafka_position(rk, list));
    show_list("position", list);
    rd_kafka_topic_partition_list_destroy(list);

    const struct rd_kafka_group_list *groups;
    OK(rd_kafka_list_groups(rk, topic, &groups, PATIENCE_MS));
    const struct rd_kafka_group_info *group = groups->groups;
    char *id = rd_kafka_memberid(rk);
    CHECK(groups->group_cnt == 1 && group->member_cnt == 1 && !strcmp(group->members->member_id, id));
    printf("%s %s %s %s %s\n", group->state, group->protocol_type, group->protocol, group->members->client_id,
           group->members->client_host);
    rd_kafka_mem_free(rk, id);
    rd_kafka_group_list_destroy(groups);
    leave(rk);
    EQUAL(committed_by_group(0), 6);
}

static void share(const char *settings) {
    rd_kafka_t *members[2];
    for (int count = 1; count <= 2; count++) {
        rd_kafka_conf_t *conf = grouped(settings);
        rd_kafka_conf_set_rebalance_cb(conf, follow);
        subscribe(members[count - 1] = open_member(conf));
        rd_kafka_t *first = members[0], *last = members[count - 1];
        UNTIL(assigned_count(last) && assigned_count(first) + (last != first) * assigned_count(last) == 3 &&
                  assigned_count(first),
              CHECK(!rd_kafka_consumer_poll(first, 10) && !rd_kafka_consumer_poll(last, 10)));
    }
    puts(rd_kafka_rebalance_protocol(members[0]));
    leave(members[0]);
    UNTIL(assigned_count(members[1]) == 3, CHECK(!rd_kafka_consumer_poll(members[1], 10)));
    OK(rd_kafka_unsubscribe(members[1]));
    UNTIL(assigned_count(members[1]) == 0, CHECK(!rd_kafka_consumer_poll(members[1], 10)));
    leave(members[1]);
}

SCENARIO(members_share_partitions_eagerly) { share(""); }

SCENARIO(members_share_partitions_cooperatively) { share("partition.assignment.strategy=cooperative-sticky"); }

SCENARIO(a_name_that_starts_with_a_caret_is_a_pattern) {
    fill(0, 2, 1);
    rd_kafka_t *rk = open_member(grouped(""));
    char pattern[300];
    snprintf(pattern, sizeof pattern, "^.%s$", topic + 1);
    list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, pattern, RD_KAFKA_PARTITION_UA);
    OK(rd_kafka_subscribe(rk, list));
    rd_kafka_topic_partition_list_destroy(list);
    EQUAL(next_offset(rk), 0);
    EQUAL(next_offset(rk), 1);
    EQUAL(assigned_count(rk), 3);
    OK(rd_kafka_subscription(rk, &list));
    CHECK(list->cnt == 1 && !strcmp(list->elems[0].topic, pattern));
    rd_kafka_topic_partition_list_destroy(list);
    leave(rk);
    EQUAL(committed_by_group(0), 2);
}

SCENARIO(only_what_was_taken_is_committed_automatically) {
    fill(0, 10, 1);
    rd_kafka_t *rk = open_member(grouped("auto.commit.interval.ms=50"));
    subscribe(rk);
    EQUAL(next_offset(rk), 0);
    UNTIL(committed(rk, 0) == 1, usleep(10000));
    EQUAL(next_offset(rk), 1);
    leave(rk);
    EQUAL(committed_by_group(0), 2);
}

static void show_commit(rd_kafka_t *rk, rd_kafka_resp_err_t err, list_t *offsets, void *opaque) {
    show_list(rd_kafka_err2name(err), offsets);
    delivered++;
}

SCENARIO(commits_carry_metadata_and_reach_their_callbacks) {
    fill(0, 10, 1);
    rd_kafka_conf_t *conf = grouped("enable.auto.commit=false");
    rd_kafka_conf_set_offset_commit_cb(conf, show_commit);
    rd_kafka_t *rk = open_member(conf);
    /* The partition need not be assigned. */
    list_t *list = list_of(1, 5);
    list->elems[0].metadata = strdup("a note"), list->elems[0].metadata_size = 6;
    OK(rd_kafka_commit(rk, list, 0));
    UNTIL(delivered == 1, rd_kafka_consumer_poll(rk, 10));
    rd_kafka_topic_partition_list_destroy(list);
    list = list_of(1, 0);
    rd_kafka_topic_partition_list_add(list, topic, 2);
    OK(rd_kafka_committed(rk, list, PATIENCE_MS));
    show_list("committed", list);
    rd_kafka_topic_partition_list_destroy(list);

    assign(rk, 0, 9);
    rd_kafka_message_t *message = rd_kafka_consumer_poll(rk, PATIENCE_MS);
    for (int twice = 0; twice < 2; twice++) OK(rd_kafka_commit_message(rk, message, 1));
    offset_of(message);
    UNTIL(delivered == 3, rd_kafka_consumer_poll(rk, 10));

    rd_kafka_queue_t *queue = rd_kafka_queue_new(rk);
    list = list_of(0, 3);
    OK(rd_kafka_commit_queue(rk, list, queue, show_commit, NULL));
    UNTIL(delivered == 4, rd_kafka_queue_poll_callback(queue, 10));
    EQUAL(committed(rk, 0), 3);
    rd_kafka_topic_partition_list_destroy(list);
    rd_kafka_queue_destroy(queue);
    leave(rk);
}

SCENARIO(a_commit_is_answered_on_the_main_queue) {
    rd_kafka_conf_t *conf = grouped("");
    rd_kafka_conf_set_offset_commit_cb(conf, show_commit);
    rd_kafka_t *rk = open_online(RD_KAFKA_CONSUMER, conf);
    list_t *list = list_of(0, 5);
    OK(rd_kafka_commit(rk, list, 1));
    UNTIL(delivered, rd_kafka_poll(rk, 10));
    rd_kafka_topic_partition_list_destroy(list);
    leave(rk);
}

static void count_failure(const rd_kafka_t *rk, int level, const char *facility, const char *text) {
    failed += level == 4 && !strcmp(facility, "COMMITFAIL") && strstr(text, topic);
}

SCENARIO(a_failed_commit_that_nobody_hears_of_is_logged) {
    rd_kafka_conf_t *conf = grouped("");
    rd_kafka_conf_set_log_cb(conf, count_failure);
    rd_kafka_t *rk = open_member(conf);
    list_t *list = list_of(0, 5);
    list->elems[0].metadata = memset(malloc(10000), 'm', 10000), list->elems[0].metadata_size = 10000;
    OK(rd_kafka_commit(rk, list, 1));
    UNTIL(failed, rd_kafka_consumer_poll(rk, 10));
    rd_kafka_topic_partition_list_destroy(list);
    leave(rk);
}

SCENARIO(offsets_are_stored_by_hand) {
    fill(0, 10, 1);
    rd_kafka_t *rk = open_member(grouped("enable.auto.offset.store=false"));
    list_t *list = list_of(0, 2);
    assign(rk, 0, RD_KAFKA_OFFSET_STORED);
    for (int offset = 0; offset < 5; offset++) EQUAL(next_offset(rk), offset);
    FAILS(rd_kafka_commit(rk, NULL, 0), _NO_OFFSET);
    OK(rd_kafka_offsets_store(rk, list));
    OK(rd_kafka_commit(rk, NULL, 0));
    EQUAL(committed(rk, 0), 2);
    list->elems[0].offset = 4;
    OK(rd_kafka_offsets_store(rk, list));
    rd_kafka_topic_partition_list_destroy(list);
    list = list_of(1, 4);
    CHECK(rd_kafka_offsets_store(rk, list) && list->elems[0].err);
    rd_kafka_topic_partition_list_destroy(list);
    leave(rk);
    EQUAL(committed_by_group(0), 4);
}

SCENARIO(pausing_and_seeking_lose_nothing) {
    fill(0, 10, 1);
    rd_kafka_t *rk = open_member(grouped(""));
    subscribe(rk);
    EQUAL(next_offset(rk), 0);
    list_t *list = list_of(0, 7);
    OK(rd_kafka_pause_partitions(rk, list));
    EQUAL(rd_kafka_consumer_poll(rk, 100), NULL);
    OK(rd_kafka_resume_partitions(rk, list));
    EQUAL(next_offset(rk), 1);
    EQUAL(rd_kafka_seek_partitions(rk, list, PATIENCE_MS), NULL);
    EQUAL(next_offset(rk), 7);
    rd_kafka_topic_partition_list_destroy(list);
    leave(rk);
}

SCENARIO(a_new_group_starts_at_the_end_by_default) {
    fill(0, 3, 1);
    rd_kafka_conf_t *conf = configure("enable.partition.eof=true");
    OK(rd_kafka_conf_set(conf, "group.id", topic, NULL, 0));
    rd_kafka_t *rk = open_member(conf);
    assign(rk, 0, RD_KAFKA_OFFSET_INVALID);
    FAILS(error_of(rd_kafka_consumer_poll(rk, PATIENCE_MS)), _PARTITION_EOF);
    fill(0, 1, 1);
    EQUAL(next_offset(rk), 3);
    leave(rk);
}

SCENARIO(subscribing_to_a_missing_topic_says_so) {
    char absent[300];
    sprintf(absent, "%s-absent", topic);
    topic = absent;
    rd_kafka_t *rk = open_member(grouped("topic.metadata.propagation.max.ms=100"));
    subscribe(rk);
    FAILS(error_of(rd_kafka_consumer_poll(rk, PATIENCE_MS)), UNKNOWN_TOPIC_OR_PART);
    leave(rk);
}

static void count_message(rd_kafka_message_t *message, void *opaque) { EQUAL(message->offset, delivered++); }

SCENARIO(a_consume_callback_gets_the_messages_of_a_plain_poll) {
    fill(0, 5, 1);
    rd_kafka_conf_t *conf = grouped("");
    rd_kafka_conf_set_consume_cb(conf, count_message);
    rd_kafka_t *rk = open_member(conf);
    subscribe(rk);
    UNTIL(delivered == 5, rd_kafka_poll(rk, 10));
    EQUAL(rd_kafka_consumer_closed(rk), 0);
    OK(rd_kafka_consumer_close(rk));
    EQUAL(rd_kafka_consumer_closed(rk), 1);
    rd_kafka_destroy(rk);
    EQUAL(committed_by_group(0), 5);
}

SCENARIO(destroying_without_closing_runs_no_rebalance_callback) {
    fill(0, 5, 1);
    rd_kafka_conf_t *conf = grouped("enable.auto.commit=false");
    rd_kafka_conf_set_rebalance_cb(conf, move_and_commit);
    rd_kafka_t *rk = open_member(conf);
    subscribe(rk);
    EQUAL(next_offset(rk), 4);
    rd_kafka_destroy_flags(rk, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    EQUAL(committed_by_group(0), RD_KAFKA_OFFSET_INVALID);
}

SCENARIO(group_calls_need_a_group) {
    rd_kafka_t *rk = open_offline(RD_KAFKA_CONSUMER, configure(""));
    list_t *list = list_of(0, 0);
    FAILS(rd_kafka_poll_set_consumer(rk), _UNKNOWN_GROUP);
    FAILS(rd_kafka_subscribe(rk, list), _UNKNOWN_GROUP);
    FAILS(rd_kafka_assign(rk, list), _UNKNOWN_GROUP);
    FAILS(rd_kafka_commit(rk, list, 0), _UNKNOWN_GROUP);
    FAILS(rd_kafka_consumer_close(rk), _UNKNOWN_GROUP);
    FAILS(error_of(rd_kafka_consumer_poll(rk, 0)), _UNKNOWN_GROUP);
    rd_kafka_topic_partition_list_destroy(list);
    rd_kafka_destroy(rk);
}

SCENARIO(a_member_that_stops_polling_leaves_and_comes_back) {
    fill(0, 10, 1);
    rd_kafka_t *rk = open_member(grouped("enable.auto.commit=false session.timeout.ms=6000 max.poll.interval.ms=6000"));
    subscribe(rk);
    EQUAL(next_offset(rk), 0);
    for (int members = 1; members; usleep(200000)) {
        const struct rd_kafka_group_list *groups;
        OK(rd_kafka_list_groups(rk, topic, &groups, PATIENCE_MS));
        members = groups->group_cnt ? groups->groups->member_cnt : 0;
        rd_kafka_group_list_destroy(groups);
    }
    FAILS(error_of(rd_kafka_consumer_poll(rk, PATIENCE_MS)), _MAX_POLL_EXCEEDED);
    EQUAL(next_offset(rk), 0);
    leave(rk);
}

SCENARIO(closing_follows_a_rebalance_that_was_taken_as_an_event) {
    rd_kafka_conf_t *conf = grouped("");
    rd_kafka_conf_set_events(conf, RD_KAFKA_EVENT_REBALANCE);
    rd_kafka_t *rk = open_member(conf);
    rd_kafka_queue_t *queue = rd_kafka_queue_get_consumer(rk);
    subscribe(rk);
    rd_kafka_event_t *event = rd_kafka_queue_poll(queue, PATIENCE_MS);
    FAILS(rd_kafka_event_error(event), _ASSIGN_PARTITIONS);
    OK(rd_kafka_assign(rk, rd_kafka_event_topic_partition_list(event)));
    rd_kafka_event_destroy(event);
    rd_kafka_queue_destroy(queue);
    leave(rk);
}

SCENARIO(a_revocation_event_waits_for_its_commit) {
    fill(0, 1, 1);
    rd_kafka_conf_t *conf = grouped("enable.auto.commit=false");
    rd_kafka_conf_set_events(conf, RD_KAFKA_EVENT_REBALANCE);
    rd_kafka_t *rk = open_member(conf);
    rd_kafka_queue_t *queue = rd_kafka_queue_get_consumer(rk), *other = rd_kafka_queue_new(rk);
    subscribe(rk);
    for (int step = 0; step < 3; step++) {
        rd_kafka_event_t *event = rd_kafka_queue_poll(queue, PATIENCE_MS);
        CHECK(event);
        printf("%s %s\n", rd_kafka_event_name(event), rd_kafka_err2name(rd_kafka_event_error(event)));
        /* As a thread that serves the log would. */
        EQUAL(rd_kafka_queue_poll(other, 20), NULL);
        if (step == 0) OK(rd_kafka_assign(rk, rd_kafka_event_topic_partition_list(event)));
        if (step == 1) show_message(rd_kafka_event_message_next(event)), OK(rd_kafka_unsubscribe(rk));
        if (step == 2) OK(rd_kafka_commit(rk, NULL, 0)), OK(rd_kafka_assign(rk, NULL));
        rd_kafka_event_destroy(event);
    }
    EQUAL(committed(rk, 0), 1);
    rd_kafka_queue_destroy(queue);
    rd_kafka_queue_destroy(other);
    leave(rk);
}

SCENARIO(commits_made_before_subscribing_are_kept) {
    fill(0, 10, 1);
    rd_kafka_t *rk = open_member(grouped(""));
    assign(rk, 0, 5);
    EQUAL(next_offset(rk), 5);
    list_t *list = list_of(1, 7);
    OK(rd_kafka_commit(rk, list, 1));
    rd_kafka_topic_partition_list_destroy(list);
    subscribe(rk);
    EQUAL(next_offset(rk), 6);
    EQUAL(committed(rk, 1), 7);
    leave(rk);
}

SCENARIO(an_assignment_made_straight_after_unsubscribing_holds) {
    fill(0, 10, 1);
    for (int threads = 0; threads < 2; threads++) {
        rd_kafka_t *rk = open_member(grouped(threads ? "" : "pollka.io.thread=false"));
        subscribe(rk);
        next_offset(rk);
        OK(rd_kafka_unsubscribe(rk));
        assign(rk, 0, 4);
        EQUAL(next_offset(rk), 4);
        EQUAL(assigned_count(rk), 1);
        leave(rk);
    }
}

SCENARIO(a_number_may_have_space_around_it) {
    fill(0, 1, 1);
    rd_kafka_conf_t *conf = grouped("");
    OK(rd_kafka_conf_set(conf, "max.poll.interval.ms", " 300000\r", why, sizeof why));
    OK(rd_kafka_conf_set(conf, "session.timeout.ms", "45000 ", why, sizeof why));
    rd_kafka_t *rk = open_member(conf);
    subscribe(rk);
    EQUAL(next_offset(rk), 0);
    OK(rd_kafka_commit(rk, NULL, 0));
    leave(rk);
}
