/* Interceptors. */
#include "harness.h"

static atomic_int threads, commits;

static rd_kafka_resp_err_t say(void *opaque) { return puts(opaque), 0; }

static rd_kafka_resp_err_t on_destroy(rd_kafka_t *rk, void *opaque) { return say(opaque); }

static rd_kafka_resp_err_t on_send(rd_kafka_t *rk, rd_kafka_message_t *message, void *opaque) {
    rd_kafka_headers_t *headers = rd_kafka_headers_new(1);
    OK(rd_kafka_header_add(headers, "trace", -1, "added", -1));
    rd_kafka_message_set_headers(message, headers);
    return 0;
}

static rd_kafka_resp_err_t on_message(rd_kafka_t *rk, rd_kafka_message_t *message, void *opaque) {
    return say(opaque), show_message(message), 0;
}

static rd_kafka_resp_err_t on_commit(rd_kafka_t *rk, const list_t *list, rd_kafka_resp_err_t err, void *opaque) {
    commits += !err && list->elems[0].offset == 1;
    return 0;
}

static rd_kafka_resp_err_t on_thread(rd_kafka_t *rk, rd_kafka_thread_type_t type, const char *name, void *step) {
    threads += (intptr_t)step;
    return 0;
}

static rd_kafka_resp_err_t on_new(rd_kafka_t *rk, const rd_kafka_conf_t *conf, void *opaque, char *errstr, size_t size) {
    OK(rd_kafka_interceptor_add_on_send(rk, "own", on_send, NULL));
    FAILS(rd_kafka_interceptor_add_on_send(rk, "own", on_send, NULL), _CONFLICT);
    OK(rd_kafka_interceptor_add_on_acknowledgement(rk, "own", on_message, "acknowledged"));
    OK(rd_kafka_interceptor_add_on_consume(rk, "own", on_message, "consumed"));
    OK(rd_kafka_interceptor_add_on_commit(rk, "own", on_commit, NULL));
    OK(rd_kafka_interceptor_add_on_thread_start(rk, "own", on_thread, (void *)1));
    OK(rd_kafka_interceptor_add_on_thread_exit(rk, "own", on_thread, (void *)-1));
    return rd_kafka_interceptor_add_on_destroy(rk, "own", on_destroy, "handle destroyed");
}

static rd_kafka_conf_res_t on_set(rd_kafka_conf_t *conf, const char *name, const char *value, char *errstr, size_t size,
                                  void *opaque) {
    return strcmp(name, "own.setting") ? RD_KAFKA_CONF_UNKNOWN : (puts(value), RD_KAFKA_CONF_OK);
}

static rd_kafka_resp_err_t install(rd_kafka_conf_t *conf, const rd_kafka_conf_t *old, size_t count, const char **filters,
                                   void *opaque) {
    OK(rd_kafka_conf_interceptor_add_on_conf_set(conf, "own", on_set, NULL));
    OK(rd_kafka_conf_interceptor_add_on_conf_dup(conf, "own", install, NULL));
    OK(rd_kafka_conf_interceptor_add_on_conf_destroy(conf, "own", say, "configuration destroyed"));
    return rd_kafka_conf_interceptor_add_on_new(conf, "own", on_new, NULL);
}

SCENARIO(interceptors_see_a_message_from_sending_to_its_commit) {
    rd_kafka_conf_t *conf = grouped("enable.auto.commit=false");
    OK(install(conf, NULL, 0, NULL, NULL));
    OK(rd_kafka_conf_set(conf, "own.setting", "taken", NULL, 0));
    rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, rd_kafka_conf_dup_filter(conf, 1, (const char *[]){"group."}));
    OK(send_text(rk, 0, "traced"));
    OK(rd_kafka_flush(rk, PATIENCE_MS));
    CHECK(threads > 0);
    rd_kafka_destroy(rk);
    rk = open_online(RD_KAFKA_CONSUMER, conf);
    assign(rk, 0, 0);
    EQUAL(next_offset(rk), 0);
    OK(rd_kafka_commit(rk, NULL, 0));
    rd_kafka_destroy(rk);
    CHECK(commits == 1 && threads == 0);
}
