/* What a member does as it joins, and as others do. */
#include "harness.h"

static int assigned_count(rd_kafka_t *rk) {
    list_t *list;
    OK(rd_kafka_assignment(rk, &list));
    int count = list->cnt;
    rd_kafka_topic_partition_list_destroy(list);
    return count;
}

SCENARIO(a_busy_member_with_no_callback_holds_up_no_other) {
    fill(0, 1, 10);
    rd_kafka_t *busy = open_online(RD_KAFKA_CONSUMER, grouped("")), *other = open_online(RD_KAFKA_CONSUMER, grouped(""));
    subscribe(busy);
    EQUAL(next_offset(busy), 0);
    subscribe(other);
    int64_t started_ms = now_ms();
    UNTIL(assigned_count(other), CHECK(!rd_kafka_consumer_poll(other, 10)));
    CHECK(now_ms() - started_ms < 30000);
    EQUAL(committed(other, 0), 1);
    rd_kafka_destroy(busy), rd_kafka_destroy(other);
}

static void count_empty(rd_kafka_t *rk, rd_kafka_resp_err_t err, list_t *list, void *empties) {
    int is_assign = err == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    *(int *)empties += is_assign && !list->cnt;
    CHECK(!(is_assign ? rd_kafka_incremental_assign : rd_kafka_incremental_unassign)(rk, list));
}

SCENARIO(a_cooperative_round_that_adds_nothing_has_its_callback) {
    int empties[2] = {0};
    rd_kafka_t *members[2];
    for (int at = 0; at < 2; at++) {
        rd_kafka_conf_t *conf = grouped("partition.assignment.strategy=cooperative-sticky");
        rd_kafka_conf_set_rebalance_cb(conf, count_empty);
        rd_kafka_conf_set_opaque(conf, &empties[at]);
        subscribe(members[at] = open_online(RD_KAFKA_CONSUMER, conf));
        UNTIL(assigned_count(members[at]), (rd_kafka_consumer_poll(members[0], 5), rd_kafka_consumer_poll(members[at], 5)));
    }
    UNTIL(empties[0], rd_kafka_consumer_poll(members[0], 10));
    for (int at = 0; at < 2; at++) {
        OK(rd_kafka_consumer_close(members[at]));
        rd_kafka_destroy(members[at]);
    }
}

SCENARIO(a_commit_or_an_assign_straight_after_subscribing_holds) {
    fill(0, 10, 10);
    for (int assigns = 0; assigns < 2; assigns++) {
        rd_kafka_t *rk = open_online(RD_KAFKA_CONSUMER, grouped(""));
        list_t *list = list_of(0, assigns ? 2 : 7);
        subscribe(rk);
        OK(assigns ? rd_kafka_assign(rk, list) : rd_kafka_commit(rk, list, 0));
        EQUAL(next_offset(rk), list->elems[0].offset);
        rd_kafka_topic_partition_list_destroy(list);
        rd_kafka_destroy(rk);
    }
}

static void try_both(rd_kafka_t *rk, rd_kafka_resp_err_t err, list_t *list, void *opaque) {
    if (err == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) {
        rd_kafka_error_t *error = rd_kafka_incremental_assign(rk, list);
        FAILS(rd_kafka_error_code(error), _STATE);
        rd_kafka_error_destroy(error);
    }
    OK(rd_kafka_assign(rk, err == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS ? list : NULL));
}

SCENARIO(an_eager_rebalance_refuses_an_incremental_assign) {
    rd_kafka_conf_t *conf = grouped("");
    rd_kafka_conf_set_rebalance_cb(conf, try_both);
    rd_kafka_t *rk = open_online(RD_KAFKA_CONSUMER, conf);
    subscribe(rk);
    UNTIL(assigned_count(rk), rd_kafka_consumer_poll(rk, 10));
    rd_kafka_destroy(rk);
}
