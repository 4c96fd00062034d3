/* A plugin that takes one property, and prints it. */
#include <string.h>

#include <librdkafka/rdkafka.h>

static rd_kafka_conf_res_t on_set(rd_kafka_conf_t *conf, const char *name, const char *value, char *errstr, size_t size, void *opaque) {
    if (strcmp(name, "greeting")) return RD_KAFKA_CONF_UNKNOWN;
    printf("greeting %s\n", value);
    return RD_KAFKA_CONF_OK;
}

rd_kafka_resp_err_t conf_init(rd_kafka_conf_t *conf, void **opaque, char *errstr, size_t size) {
    rd_kafka_conf_interceptor_add_on_conf_set(conf, "greeter", on_set, NULL);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}
