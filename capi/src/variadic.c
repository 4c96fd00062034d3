/* Stable Rust cannot define a variadic function. These only read their arguments. */
#define _GNU_SOURCE
#include <stdarg.h>
#include <stdlib.h>

#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

rd_kafka_resp_err_t pollka_produce_arguments(rd_kafka_t *rk, void (*read)(va_list *, rd_kafka_vu_t *), va_list *arguments);

static void read_field(va_list *arguments, rd_kafka_vu_t *field) {
    field->vtype = (rd_kafka_vtype_t)va_arg(*arguments, int);
    switch (field->vtype) {
    case RD_KAFKA_VTYPE_TOPIC:
    case RD_KAFKA_VTYPE_RKT:
    case RD_KAFKA_VTYPE_OPAQUE:
    case RD_KAFKA_VTYPE_HEADERS:
        field->u.ptr = va_arg(*arguments, void *);
        break;
    case RD_KAFKA_VTYPE_PARTITION:
    case RD_KAFKA_VTYPE_MSGFLAGS:
        field->u.i = va_arg(*arguments, int);
        break;
    case RD_KAFKA_VTYPE_TIMESTAMP:
        field->u.i64 = va_arg(*arguments, int64_t);
        break;
    case RD_KAFKA_VTYPE_VALUE:
    case RD_KAFKA_VTYPE_KEY:
        field->u.mem.ptr = va_arg(*arguments, void *);
        field->u.mem.size = va_arg(*arguments, size_t);
        break;
    case RD_KAFKA_VTYPE_HEADER:
        field->u.header.name = va_arg(*arguments, const char *);
        field->u.header.val = va_arg(*arguments, const void *);
        field->u.header.size = va_arg(*arguments, ssize_t);
        break;
    default:
        break;
    }
}

rd_kafka_resp_err_t rd_kafka_producev(rd_kafka_t *rk, ...) {
    va_list arguments;
    va_start(arguments, rk);
    rd_kafka_resp_err_t code = pollka_produce_arguments(rk, read_field, &arguments);
    va_end(arguments);
    return code;
}

rd_kafka_error_t *pollka_error_new(rd_kafka_resp_err_t code, const char *reason);

rd_kafka_error_t *rd_kafka_error_new(rd_kafka_resp_err_t code, const char *format, ...) {
    char *reason = NULL;
    va_list arguments;
    va_start(arguments, format);
    if (format && vasprintf(&reason, format, arguments) < 0) reason = NULL;
    va_end(arguments);
    rd_kafka_error_t *error = pollka_error_new(code, reason);
    free(reason);
    return error;
}

void rd_kafka_mock_push_request_errors(rd_kafka_mock_cluster_t *cluster, int16_t api, size_t count, ...) {
    va_list arguments;
    va_start(arguments, count);
    while (count--) {
        rd_kafka_resp_err_t code = (rd_kafka_resp_err_t)va_arg(arguments, int);
        rd_kafka_mock_push_request_errors_array(cluster, api, 1, &code);
    }
    va_end(arguments);
}

rd_kafka_resp_err_t pollka_mock_push(rd_kafka_mock_cluster_t *cluster, int32_t broker, int16_t api, int code, int delay_ms);

rd_kafka_resp_err_t rd_kafka_mock_broker_push_request_error_rtts(rd_kafka_mock_cluster_t *cluster, int32_t broker,
    int16_t api, size_t count, ...) {
    rd_kafka_resp_err_t result = RD_KAFKA_RESP_ERR_NO_ERROR;
    va_list arguments;
    va_start(arguments, count);
    while (count-- && !result) {
        int code = va_arg(arguments, int);
        result = pollka_mock_push(cluster, broker, api, code, va_arg(arguments, int));
    }
    va_end(arguments);
    return result;
}
