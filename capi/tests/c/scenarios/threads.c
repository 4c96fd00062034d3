/* Progress, waking and waiting: the library's thread, the program's, and brokers that have gone. */
#include "harness.h"

#include <poll.h>
#include <signal.h>
#include <sys/resource.h>

static atomic_int is_done;

static void *poll_until_done(void *rk) {
    while (!is_done) rd_kafka_poll(rk, -1);
    return NULL;
}

static pthread_t start(void *(*run)(void *), void *argument) {
    pthread_t thread;
    is_done = 0;
    OK(pthread_create(&thread, NULL, run, argument));
    return thread;
}

static void end_polling(rd_kafka_t *rk, pthread_t poller) {
    rd_kafka_queue_t *main = rd_kafka_queue_get_main(rk);
    is_done = 1;
    UNTIL(!pthread_tryjoin_np(poller, NULL), (rd_kafka_queue_yield(main), usleep(1000)));
    rd_kafka_queue_destroy(main);
    rd_kafka_destroy(rk);
}

static void *produce_blocking(void *rk) {
    for (int count = 0; count < 100; count++) {
        OK(rd_kafka_producev(rk, RD_KAFKA_V_TOPIC(topic), RD_KAFKA_V_PARTITION(0),
                             RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_BLOCK), RD_KAFKA_V_END));
    }
    return NULL;
}

static void block_and_poll(rd_kafka_conf_t *conf) {
    OK(rd_kafka_conf_set(conf, "queue.buffering.max.messages", "5", NULL, 0));
    rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, conf);
    pthread_t writer = start(produce_blocking, rk), poller = start(poll_until_done, rk);
    produce_blocking(rk);
    pthread_join(writer, NULL);
    OK(rd_kafka_flush(rk, PATIENCE_MS));
    EQUAL(delivered, 200);
    end_polling(rk, poller);
}

SCENARIO(blocked_producers_go_on_as_another_thread_polls) { block_and_poll(counting("linger.ms=0")); }

SCENARIO(threads_share_a_handle_that_has_no_io_thread) { block_and_poll(counting("linger.ms=0 pollka.io.thread=false")); }

static void report_slowly(rd_kafka_t *rk, const rd_kafka_message_t *message, void *opaque) {
    failed++;
    usleep(200000);
    delivered++;
}

SCENARIO(flush_waits_for_a_callback_on_another_thread) {
    rd_kafka_conf_t *conf = configure("");
    rd_kafka_conf_set_dr_msg_cb(conf, report_slowly);
    rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, conf);
    pthread_t poller = start(poll_until_done, rk);
    OK(send_text(rk, 0, "slow"));
    UNTIL(failed, usleep(1000));
    OK(rd_kafka_flush(rk, PATIENCE_MS));
    EQUAL(delivered, 1);
    end_polling(rk, poller);
}

static void *take_a_report_late(void *rk) {
    rd_kafka_queue_t *main = rd_kafka_queue_get_main(rk);
    UNTIL(rd_kafka_queue_length(main), usleep(1000));
    usleep(100000);
    rd_kafka_event_destroy(rd_kafka_queue_poll(main, 0));
    rd_kafka_queue_destroy(main);
    return NULL;
}

SCENARIO(flush_ends_when_another_thread_takes_the_last_event) {
    rd_kafka_conf_t *conf = configure("enabled_events=1");
    rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, conf);
    OK(send_text(rk, 0, "event"));
    pthread_t taker = start(take_a_report_late, rk);
    OK(rd_kafka_flush(rk, -1));
    pthread_join(taker, NULL);
    rd_kafka_destroy(rk);
}

SCENARIO(a_message_leaves_with_no_further_call) {
    rd_kafka_t *rk = open_online(RD_KAFKA_PRODUCER, counting(""));
    for (int count = 1; count <= 2; count++) {
        OK(send_text(rk, 0, "alone"));
        show_partition(0, count);
    }
    rd_kafka_destroy(rk);
}

static void *fail_otherwise(void *rkt) {
    REFUSED(rd_kafka_consume_start(rkt, -1, 0), -1, _UNKNOWN_PARTITION);
    return NULL;
}

SCENARIO(each_thread_has_its_own_last_error) {
    rd_kafka_t *rk = open_offline(RD_KAFKA_CONSUMER, configure(""));
    rd_kafka_topic_t *rkt = open_topic(rk, topic, "");
    EQUAL(rd_kafka_topic_new(rk, NULL, NULL), NULL);
    pthread_join(start(fail_otherwise, rkt), NULL);
    FAILS(rd_kafka_last_error(), _INVALID_ARG);
    rd_kafka_topic_destroy(rkt);
    rd_kafka_destroy(rk);
}

static long status(const char *field) {
    char text[4096] = {0};
    FILE *file = fopen("/proc/self/status", "r");
    CHECK(fread(text, 1, sizeof text - 1, file));
    fclose(file);
    return atol(strstr(text, field) + strlen(field));
}

SCENARIO(a_handle_has_one_thread_or_none) {
    EQUAL(status("Threads:"), 1);
    for (int threads = 0; threads < 2; threads++) {
        const char *settings = threads ? "" : "pollka.io.thread=false";
        rd_kafka_t *producer = open_online(RD_KAFKA_PRODUCER, counting(settings));
        rd_kafka_t *consumer = open_online(RD_KAFKA_CONSUMER, grouped(settings));
        OK(send_text(producer, 0, "one"));
        OK(rd_kafka_flush(producer, PATIENCE_MS));
        subscribe(consumer);
        EQUAL(next_offset(consumer), threads);
        EQUAL(status("Threads:"), 1 + 2 * threads);
        EQUAL(rd_kafka_thread_cnt(), 2 * threads);
        EQUAL(pollka_fd(producer) < 0, threads);

        /* The signal would end the process if a thread of the library's took it. */
        sigset_t signals;
        sigemptyset(&signals), sigaddset(&signals, SIGUSR1);
        pthread_sigmask(SIG_BLOCK, &signals, NULL);
        kill(getpid(), SIGUSR1);
        EQUAL(sigwaitinfo(&signals, NULL), SIGUSR1);
        pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
        rd_kafka_destroy(producer);
        rd_kafka_destroy(consumer);
        UNTIL(status("Threads:") == 1, usleep(1000));
    }
}

/* A spin shows in one or the other, and a busy machine adds to neither. */
static void check_calm(const struct rusage *before, int line) {
    struct rusage now;
    getrusage(RUSAGE_SELF, &now);
    long sleeps = now.ru_nvcsw - before->ru_nvcsw;
    long cpu_ms = (now.ru_utime.tv_sec - before->ru_utime.tv_sec) * 1000 + (now.ru_utime.tv_usec - before->ru_utime.tv_usec) / 1000;
    sprintf(why, "%ld sleeps and %ld ms of CPU", sleeps, cpu_ms);
    check_equal(sleeps < 200 && cpu_ms < 100, 1, "calm", __FILE__, line);
}

#define CALMLY(work) \
    do { \
        struct rusage before; \
        getrusage(RUSAGE_SELF, &before); \
        work; \
        check_calm(&before, __LINE__); \
    } while (0)

static void loop_for(rd_kafka_t *rk, int duration_ms) {
    for (int64_t end_ms = now_ms() + duration_ms, left_ms; (left_ms = end_ms - now_ms()) > 0;) {
        int limit_ms = pollka_timeout_ms(rk);
        poll(&(struct pollfd){pollka_fd(rk), POLLIN, 0}, 1, limit_ms < 0 || limit_ms > left_ms ? left_ms : limit_ms);
        EQUAL(rd_kafka_consumer_poll(rk, 0), NULL);
    }
}

SCENARIO(an_idle_handle_stays_small_and_does_not_spin) {
    long before_kib = status("RssAnon:");
    rd_kafka_t *producer = open_online(RD_KAFKA_PRODUCER, counting(""));
    OK(send_text(producer, 0, "one"));
    OK(rd_kafka_flush(producer, PATIENCE_MS));
    for (int threads = 0; threads < 2; threads++) {
        rd_kafka_conf_t *conf = grouped(threads ? "" : "pollka.io.thread=false");
        OK(rd_kafka_conf_set(conf, "bootstrap.servers", brokers, NULL, 0));
        rd_kafka_t *consumer = rd_kafka_new(RD_KAFKA_CONSUMER, conf, NULL, 0);
        subscribe(consumer);
        EQUAL(next_offset(consumer), threads);
        /* Nobody takes this message or its report. */
        if (threads) OK(send_text(producer, 0, "untaken"));
        CALMLY(threads ? (void)usleep(400000) : loop_for(consumer, 400));
        sprintf(why, "%ld KiB", status("RssAnon:") - before_kib);
        CHECK(atol(why) < 4096);
        rd_kafka_destroy(consumer);
        if (!threads) OK(send_text(producer, 0, "two"));
    }
    rd_kafka_destroy(producer);
}

SCENARIO(waiting_for_absent_brokers_does_not_spin) {
    for (int threads = 0; threads < 2; threads++) {
        rd_kafka_t *rk = open_offline(RD_KAFKA_PRODUCER, counting(threads ? "" : "pollka.io.thread=false"));
        char address[32];
        sprintf(address, "127.0.0.1:%d", refusing_port());
        EQUAL(rd_kafka_brokers_add(rk, address), 1);
        OK(send_text(rk, 0, "unsent"));
        pthread_t poller = start(poll_until_done, rk);
        CALMLY(FAILS(rd_kafka_flush(rk, 400), _TIMED_OUT));
        end_polling(rk, poller);
    }
}

/* Leaves a message, a commit, a membership and an admin request unfinished. */
SCENARIO(destroy_returns_with_the_brokers_dead) {
    fill(0, 2, 1);
    rd_kafka_t *producer = open_online(RD_KAFKA_PRODUCER, counting(""));
    rd_kafka_t *consumer = open_online(RD_KAFKA_CONSUMER, grouped("session.timeout.ms=6000"));
    OK(send_text(producer, 1, "sent"));
    OK(rd_kafka_flush(producer, PATIENCE_MS));
    subscribe(consumer);
    next_offset(consumer);
    /* The test now breaks its relay. */
    puts("ready");
    EQUAL(getchar(), '\n');
    OK(rd_kafka_producev(producer, RD_KAFKA_V_TOPIC(topic), RD_KAFKA_V_VALUE(strdup("unsent"), 6),
                         RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_FREE), RD_KAFKA_V_END));
    rd_kafka_queue_t *queue = rd_kafka_queue_new(producer);
    rd_kafka_DeleteTopic_t *deleted = rd_kafka_DeleteTopic_new(topic);
    rd_kafka_AdminOptions_t *options = rd_kafka_AdminOptions_new(producer, RD_KAFKA_ADMIN_OP_ANY);
    OK(rd_kafka_AdminOptions_set_request_timeout(options, 10 * PATIENCE_MS, NULL, 0));
    rd_kafka_DeleteTopics(producer, &deleted, 1, options, queue);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_DeleteTopic_destroy(deleted);
    FAILS(rd_kafka_flush(producer, 100), _TIMED_OUT);
    rd_kafka_queue_destroy(queue);
    rd_kafka_destroy(producer);
    rd_kafka_destroy(consumer);
    EQUAL(rd_kafka_thread_cnt(), 0);
}
