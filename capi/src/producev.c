/* Stable Rust cannot define a variadic function. This one only reads its arguments, one field at a time. */
#include <stdarg.h>

#include <librdkafka/rdkafka.h>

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
