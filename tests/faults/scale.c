/* The watchdog's protocol at 10,000 ranks, or as many as the argument says. All times are simulated. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "collectives/call/call.h"
#include "tests/faults/simulator.h"

enum { LINKS_MAX = 64, START_MS = 300, PROMISE_MS = 5000, GOOD_CALLS = 41 };

static int ranks = 10000;
static struct gc_settings settings;
static struct gc_journal most, odd, *own;
static struct gc_device_log most_log, odd_log;

static void call(struct gc_journal *journal, size_t count)
{
    gc_journal_start(journal, GC_HOST_CALLS,
                     gc_call_sign(&(struct gc_call){.kind = GC_ALLREDUCE, .type = GPUCOLL_FLOAT32}, count));
}

static void complete_calls(struct gc_journal *journal, int calls)
{
    for (int i = 0; i < calls; i++) {
        call(journal, (size_t)i % 3);
        gc_journal_finish(journal, GC_HOST_CALLS);
    }
}

static int begin(void **state)
{
    (void)state;
    settings = (struct gc_settings){.warn_after = 60, .name = "world"};
    most = odd = (struct gc_journal){.lock = PTHREAD_MUTEX_INITIALIZER};
    complete_calls(&most, GOOD_CALLS);
    complete_calls(&odd, GOOD_CALLS);
    sim_begin(ranks, &settings, &most);
    sim_run(START_MS);
    return 0;
}

static int end(void **state)
{
    (void)state;
    sim_end();
    free(own);
    own = NULL;
    return 0;
}

static const struct tally *run(int milliseconds)
{
    const struct tally *tally = sim_run(milliseconds);

    print_message("%d ranks: at most %d links, %ld messages; said after %ld ms, all told after %ld ms\n%s\n", ranks,
                  tally->most_links, tally->messages, tally->reported_at ? (long)tally->reported_at - START_MS : 0,
                  tally->last_ended_at ? (long)tally->last_ended_at - START_MS : 0, tally->text);
    assert_in_range(tally->most_links, 4, LINKS_MAX);
    return tally;
}

static void assert_says(const struct tally *tally, const char *format, ...) GC_PRINTF(2, 3);
static void assert_says(const struct tally *tally, const char *format, ...)
{
    char expected[GC_MESSAGE_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(expected, sizeof expected, format, arguments);
    va_end(arguments);
    if (!strstr(tally->text, expected))
        fail_msg("the report lacks: %s", expected);
}

static void assert_ends(const struct tally *tally, gpucoll_status_t status, int survivors)
{
    assert_int_equal(tally->reports, 1);
    assert_int_equal(tally->warnings, 0);
    assert_int_equal(tally->ended[status], survivors);
}

static void a_healthy_job_talks_only_to_neighbours_and_an_idle_one_not_at_all(void **state)
{
    long messages;

    (void)state;
    for (int i = 0; i < 10; i++) {
        complete_calls(&most, 1000);
        sim_run(100);
    }
    messages = sim_run(300)->messages;
    assert_int_equal(run(2000)->messages, messages);
    assert_int_equal(sim_run(0)->most_links, 4);
    assert_int_equal(sim_run(0)->reports + sim_run(0)->warnings, 0);
}

static void one_rank_differs(void **state)
{
    const int culprit = ranks * 3 / 4;
    const struct tally *tally;

    (void)state;
    call(&most, 1024);
    call(&odd, 1000);
    sim_watch(culprit)->journal = &odd;
    tally = run(PROMISE_MS);
    assert_ends(tally, GPUCOLL_ERR_MISMATCH, ranks);
    assert_says(tally,
                "call 42 on communicator \"world\":\n  ranks 0-%d,%d-%d (node0, pid 1, 1, 1, 1, ...)  allreduce "
                "count=1024 float32 sum\n",
                culprit - 1, culprit + 1, ranks - 1);
    assert_says(tally, "  rank %d (node%d, pid 1)  allreduce count=1000 float32 sum\n", culprit, culprit / 8);
}

static void every_rank_differs_from_its_neighbours(void **state)
{
    (void)state;
    call(&most, 1024);
    call(&odd, 1000);
    for (int rank = 1; rank < ranks; rank += 2)
        sim_watch(rank)->journal = &odd;
    assert_ends(run(PROMISE_MS), GPUCOLL_ERR_MISMATCH, ranks);
}

static void a_mismatch_is_found_long_after_it_completed(void **state)
{
    const struct tally *tally;

    (void)state;
    call(&most, 1024);
    call(&odd, 1000);
    for (struct gc_journal *journal = &most; journal; journal = journal == &most ? &odd : NULL) {
        gc_journal_finish(journal, GC_HOST_CALLS);
        complete_calls(journal, 10 * GC_RUNS);
    }
    sim_watch(ranks - 1)->journal = &odd;
    tally = run(PROMISE_MS);
    assert_ends(tally, GPUCOLL_ERR_MISMATCH, ranks);
    assert_says(tally, "or an earlier one");
    assert_says(tally, "  rank %d (node%d, pid 1)  differs from both its neighbours\n", ranks - 1, (ranks - 1) / 8);
}

static void the_first_host_dies(void **state)
{
    const struct tally *tally;

    (void)state;
    for (int rank = 0; rank < 8; rank++)
        sim_kill(rank);
    call(&most, 1024);
    tally = run(PROMISE_MS);
    assert_ends(tally, GPUCOLL_ERR_PEER, ranks - 8);
    assert_says(tally, "ranks 0-7 (node0, pid 1, 1, 1, 1, ...) died");
}

static void one_rank_is_late(void **state)
{
    const struct tally *tally;

    (void)state;
    settings.warn_after = 3;
    sim_watch(0)->journal = &odd;
    call(&most, 1024);
    tally = run(3000 + PROMISE_MS);
    assert_int_equal(tally->warnings, 1);
    assert_int_equal(tally->reports, 0);
    assert_in_range(tally->reported_at - START_MS, 3000, 5000);
    assert_says(tally, "s for rank 0 (node0, pid 1):\n  rank 0 (node0, pid 1)  last made call 41");
}

static void a_tenth_of_the_ranks_are_cut_off(void **state)
{
    const int first = ranks / 2, count = ranks / 10;
    const struct tally *tally;

    (void)state;
    settings.timeout = 3;
    for (int rank = first; rank < first + count; rank++)
        sim_stop(rank);
    call(&most, 1024);
    tally = run(3000 + 15000);
    assert_ends(tally, GPUCOLL_ERR_TIMEOUT, ranks - count);
    assert_says(tally, "  ranks %d-%d (node%d, pid 1, 1, 1, 1, ...)  no answer", first, first + count - 1, first / 8);
}

static void log_call(struct gc_device_log *log, size_t count)
{
    const uint64_t signature = gc_call_sign(&(struct gc_call){.kind = GC_ALLREDUCE, .type = GPUCOLL_FLOAT32}, count);

    log->calls[log->begun.calls + 1] =
        (struct gc_logged_call){signature, GC_LOG_HASH(log->calls[log->begun.calls].hash, signature)};
    log->begun.calls++;
}

/* All ranks have made one device call. The one in the middle has a log of its own. */
static void begin_device_calls(void)
{
    own = calloc((size_t)ranks, sizeof *own);
    assert_non_null(own);
    most_log = odd_log = (struct gc_device_log){0};
    log_call(&most_log, 1);
    log_call(&odd_log, 1);
    for (int rank = 0; rank < ranks; rank++) {
        own[rank] = most;
        own[rank].agreement.log = rank == ranks / 2 ? &odd_log : &most_log;
        sim_watch(rank)->journal = &own[rank];
        sim_join_tree(rank);
    }
    sim_run(GC_MONITOR_IDLE_TICK_MS + START_MS);
}

/* Returns how many calls the last rank knows to be compared, a while after it has asked for that many. */
static uint64_t ask(uint64_t calls, int milliseconds)
{
    own[ranks - 1].agreement.wanted = calls;
    sim_wake(ranks - 1);
    run(milliseconds);
    return own[ranks - 1].agreement.compared;
}

static void device_calls_count_as_compared_once_every_rank_has_made_them(void **state)
{
    (void)state;
    begin_device_calls();
    assert_int_equal(ask(1, 10), 1);
    log_call(&most_log, 1024);
    assert_int_equal(ask(2, 100), 1);
    log_call(&odd_log, 1024);
    assert_int_equal(ask(2, 100), 2);
}

static void a_device_call_that_differs_never_counts_as_compared(void **state)
{
    (void)state;
    begin_device_calls();
    log_call(&most_log, 1024);
    log_call(&odd_log, 1000);
    assert_in_range(ask(2, PROMISE_MS), 0, 1);
    assert_ends(sim_run(0), GPUCOLL_ERR_MISMATCH, ranks);
    assert_says(sim_run(0), "  rank %d (node%d, pid 1)  allreduce count=1000 float32 sum\n", ranks / 2, ranks / 2 / 8);
}

/* Rank 0 receives MESSAGES from each of SENDERS ranks, whose counts rise. One sends another count at `odd_one`. */
static uint64_t receive_from_many(int odd_one)
{
    enum { SENDERS = 200, MESSAGES = 100 };
    const int senders = ranks - 1 < SENDERS ? ranks - 1 : SENDERS;
    struct gc_logged_message *messages = calloc((size_t)2 * SENDERS * MESSAGES, sizeof *messages);
    struct gc_logged_message *sends = messages + (size_t)SENDERS * MESSAGES;
    struct gc_device_log *logs = calloc(1 + SENDERS, sizeof *logs);
    uint64_t missing;

    own = calloc(1 + SENDERS, sizeof *own);
    assert_true(messages && logs && own);
    for (int rank = 0; rank <= senders; rank++) {
        for (int i = 0; rank > 0 && i < MESSAGES; i++) {
            const struct gc_call call = {.kind = GC_P2P_BATCH};

            messages[logs[0].begun.messages++] = (struct gc_logged_message){gc_call_sign(&call, i), rank, false};
            sends[logs[rank].begun.messages++] =
                (struct gc_logged_message){gc_call_sign(&call, rank == senders && i == odd_one ? 7777 : i), 0, true};
        }
        own[rank] = most;
        own[rank].agreement.channels = gc_channels_new(&logs[rank], rank ? sends : messages, rank, ranks);
        sim_watch(rank)->journal = &own[rank];
        sends += rank ? MESSAGES : 0;
    }
    own[0].agreement.wanted_messages = logs[0].begun.messages;
    own[0].agreement.urgings++;
    sim_wake(0);
    run(odd_one < 0 ? 50 : PROMISE_MS);
    missing = logs[0].begun.messages - gc_channels_compared(own[0].agreement.channels);
    for (int rank = 0; rank <= senders; rank++)
        gc_channels_free(own[rank].agreement.channels);
    free(logs);
    free(messages);
    return missing;
}

static void receives_are_compared_with_their_sends(void **state)
{
    (void)state;
    assert_int_equal(receive_from_many(-1), 0);
}

static void the_first_message_that_differs_is_found_among_many(void **state)
{
    (void)state;
    assert_int_equal(receive_from_many(37), 100 - 37);
    assert_ends(sim_run(0), GPUCOLL_ERR_MISMATCH, ranks);
    assert_says(sim_run(0),
                " sends  sendrecv count=7777 int8\n  rank 0 (node0, pid 1) expects  sendrecv count=37 int8\n");
}

int main(int argc, char **argv)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)
    const struct CMUnitTest tests[] = {
        TEST(a_healthy_job_talks_only_to_neighbours_and_an_idle_one_not_at_all),
        TEST(one_rank_differs),
        TEST(every_rank_differs_from_its_neighbours),
        TEST(a_mismatch_is_found_long_after_it_completed),
        TEST(the_first_host_dies),
        TEST(one_rank_is_late),
        TEST(a_tenth_of_the_ranks_are_cut_off),
        TEST(device_calls_count_as_compared_once_every_rank_has_made_them),
        TEST(a_device_call_that_differs_never_counts_as_compared),
        TEST(receives_are_compared_with_their_sends),
        TEST(the_first_message_that_differs_is_found_among_many),
    };

    if (argc > 1)
        ranks = (int)strtol(argv[1], NULL, 10);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
