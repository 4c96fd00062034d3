/* The callbacks for sockets, name lookup and certificates, and the interceptors of requests. */
#include "harness.h"

#include <netdb.h>
#include <sys/socket.h>

static atomic_int opened, connected, closed, looked_up, produces, answers, ups, cuts;

static int open_socket(int domain, int type, int protocol, void *opaque) { opened++; return socket(domain, type, protocol); }

static int connect_socket(int fd, const struct sockaddr *address, int size, const char *name, void *opaque) {
    if (!connected++) return ECONNREFUSED;
    return connect(fd, address, size) && errno != EINPROGRESS ? errno : 0;
}

static int close_socket(int fd, void *opaque) { closed++; return close(fd); }

static int resolve(const char *host, const char *port, const struct addrinfo *hints, struct addrinfo **found, void *opaque) {
    if (!host) return freeaddrinfo(*found), 0;
    looked_up++;
    return getaddrinfo(strcmp(host, "made-up.invalid") ? host : "127.0.0.1", port, hints, found);
}

static void deliver_one(rd_kafka_t *rk) {
    OK(send_text(rk, 0, "one"));
    UNTIL(delivered, rd_kafka_poll(rk, 10));
    rd_kafka_destroy(rk);
}

SCENARIO(the_program_resolves_opens_connects_and_closes_its_sockets) {
    char settings[64];
    snprintf(settings, sizeof settings, "bootstrap.servers=made-up.invalid:%d", atoi(strchr(brokers, ':') + 1));
    rd_kafka_conf_t *conf = counting(settings);
    rd_kafka_conf_set_resolve_cb(conf, resolve);
    rd_kafka_conf_set_socket_cb(conf, open_socket);
    rd_kafka_conf_set_connect_cb(conf, connect_socket);
    rd_kafka_conf_set_closesocket_cb(conf, close_socket);
    deliver_one(open_offline(RD_KAFKA_PRODUCER, conf));
    CHECK(looked_up && opened > 1);
    EQUAL(connected, opened), EQUAL(closed, opened);
}

static rd_kafka_resp_err_t on_request(rd_kafka_t *rk, int fd, const char *broker, int32_t id, int16_t api, int16_t version,
    int32_t correlation, size_t size, void *opaque) {
    produces += api == 0 && id >= 0 && size > 60;
    if (api == 0 && !cuts++) shutdown(fd, SHUT_RDWR);
    return 0;
}

static rd_kafka_resp_err_t on_response(rd_kafka_t *rk, int fd, const char *broker, int32_t id, int16_t api, int16_t version,
    int32_t correlation, size_t size, int64_t round_trip_us, rd_kafka_resp_err_t err, void *opaque) {
    answers += api == 0 && !err && round_trip_us >= 0;
    return 0;
}

static rd_kafka_resp_err_t on_state(rd_kafka_t *rk, int32_t id, const char *protocol, const char *host, int port,
    const char *state, void *opaque) {
    ups += !strcmp(state, "UP") && !strcmp(host, "127.0.0.1");
    return 0;
}

static rd_kafka_resp_err_t watch(rd_kafka_t *rk, const rd_kafka_conf_t *conf, void *opaque, char *errstr, size_t size) {
    OK(rd_kafka_interceptor_add_on_request_sent(rk, "watch", on_request, NULL));
    OK(rd_kafka_interceptor_add_on_response_received(rk, "watch", on_response, NULL));
    return rd_kafka_interceptor_add_on_broker_state_change(rk, "watch", on_state, NULL);
}

SCENARIO(interceptors_see_a_request_that_is_cut_off_and_sent_again) {
    rd_kafka_conf_t *conf = counting("enable.idempotence=true");
    OK(rd_kafka_conf_interceptor_add_on_new(conf, "watch", watch, NULL));
    deliver_one(open_online(RD_KAFKA_PRODUCER, conf));
    CHECK(ups && answers && produces >= answers);
    show_partition(0, 1);
}

static atomic_int judged, verdict;

static int judge(rd_kafka_t *rk, const char *broker, int32_t id, int *error, int depth, const char *der, size_t size,
    char *errstr, size_t errstr_size, void *opaque) {
    judged += der[0] == 0x30 && size > 100;
    if (verdict == 2) *error = 0;
    snprintf(errstr, errstr_size, "not today");
    return verdict > 0;
}

static void load(rd_kafka_conf_t *conf, rd_kafka_cert_type_t type, rd_kafka_cert_enc_t encoding, const char *variable) {
    static char bytes[16384];
    FILE *file = fopen(getenv(variable), "rb");
    OK(rd_kafka_conf_set_ssl_cert(conf, type, encoding, bytes, fread(bytes, 1, sizeof bytes, file), why, sizeof why));
    fclose(file);
}

/* The callback refuses, agrees with OpenSSL, or overrules it. */
SCENARIO(a_callback_judges_the_brokers_certificate) {
    for (int has_ca = 0; has_ca < 2; has_ca++) {
        for (verdict = 0; verdict < 3; verdict++) {
            rd_kafka_conf_t *conf = configure("security.protocol=ssl log_level=0");
            if (has_ca) load(conf, RD_KAFKA_CERT_CA, RD_KAFKA_CERT_ENC_DER, "CA");
            load(conf, RD_KAFKA_CERT_PUBLIC_KEY, RD_KAFKA_CERT_ENC_PKCS12, "STORE");
            load(conf, RD_KAFKA_CERT_PRIVATE_KEY, RD_KAFKA_CERT_ENC_PKCS12, "STORE");
            OK(rd_kafka_conf_set_ssl_cert_verify_cb(conf, judge));
            judged = 0;
            rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, conf);
            int is_trusted = verdict + has_ca > 1;
            char *id = rd_kafka_clusterid(rk, is_trusted ? PATIENCE_MS : 1000);
            EQUAL(id != NULL, is_trusted);
            UNTIL(judged, usleep(10000));
            free(id);
            rd_kafka_destroy(rk);
        }
    }
}

static atomic_int idle_lines;

static void count_idle(const rd_kafka_t *rk, int level, const char *facility, const char *text) {
    idle_lines += strstr(text, "idle time") != NULL;
}

SCENARIO(an_idle_connection_is_closed_and_logged_with_no_poll) {
    rd_kafka_conf_t *conf = configure("connections.max.idle.ms=300 debug=broker");
    rd_kafka_conf_set_log_cb(conf, count_idle);
    rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, conf);
    UNTIL(idle_lines, usleep(10000));
    rd_kafka_destroy(rk);
}

SCENARIO(greet_through_a_plugin) {
    char path[512];
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    EQUAL(rd_kafka_conf_set(conf, "greeting", "early", NULL, 0), RD_KAFKA_CONF_UNKNOWN);
    OK(rd_kafka_conf_set(conf, "plugin.library.paths", fgets(path, sizeof path, stdin), why, sizeof why));
    OK(rd_kafka_conf_set(conf, "greeting", "hello", why, sizeof why));
    rd_kafka_conf_destroy(conf);
}
