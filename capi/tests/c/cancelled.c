/* Succeeds if a thread that is cancelled while it closes a consumer ends, and nothing else does. */
#include <pthread.h>

#include <librdkafka/rdkafka.h>

static void *close_cancelled(void *consumer) {
    pthread_cancel(pthread_self());
    rd_kafka_consumer_close(consumer);
    rd_kafka_destroy(consumer);
    pthread_testcancel();
    return NULL;
}

int main(void) {
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set(conf, "group.id", "cancelled", NULL, 0);
    pthread_t thread;
    void *result = NULL;
    pthread_create(&thread, NULL, close_cancelled, rd_kafka_new(RD_KAFKA_CONSUMER, conf, NULL, 0));
    pthread_join(thread, &result);
    return result != PTHREAD_CANCELED;
}
