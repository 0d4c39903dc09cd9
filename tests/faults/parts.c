/* The watchdog's pure parts: journals, message counters, the choice of an address, and the stopwatch. */
#include <arpa/inet.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "runtime/base/stopwatch.h"
#include "runtime/net/interfaces.h"
#include "runtime/trace/journal.h"

enum { CALLS_MAX = 4 * GC_RUNS };

static struct gc_history history_of(const uint64_t *signatures, int count)
{
    static struct gc_journal journal;
    struct gc_history history;

    journal = (struct gc_journal){0};
    for (int i = 0; i < count; i++)
        gc_journal_start(&journal, GC_HOST_CALLS, signatures[i]);
    for (int call = count > GC_RUNS - 1 ? count - GC_RUNS + 2 : 1; call <= count; call++)
        assert_int_equal(gc_journal_find(&journal, GC_HOST_CALLS, (uint64_t)call).signature, signatures[call - 1]);
    assert_int_equal(gc_journal_find(&journal, GC_HOST_CALLS, (uint64_t)count + 1).signature, 0);
    gc_journal_copy(&journal, GC_HOST_CALLS, &history);
    return history;
}

/* Two ranks make the same random calls, but for number `odd`, and one is `lead` calls ahead. */
static struct gc_divergence compare(unsigned seed, int count, int odd, int lead)
{
    uint64_t signatures[CALLS_MAX];
    struct gc_history ours, theirs;

    for (int i = 0; i < CALLS_MAX; i++)
        signatures[i] = 1 + (unsigned)rand_r(&seed) % 3;
    ours = history_of(signatures, count + lead);
    if (odd)
        signatures[odd - 1] = 1 + signatures[odd - 1] % 3;
    theirs = history_of(signatures, count);
    assert_int_equal(gc_history_compare(&ours, &theirs, GC_HOST_CALLS).call,
                     gc_history_compare(&theirs, &ours, GC_HOST_CALLS).call);
    return gc_history_compare(&ours, &theirs, GC_HOST_CALLS);
}

static void a_rank_that_is_only_ahead_does_not_differ(void **state)
{
    (void)state;
    for (int count = 0; count < 2 * GC_RUNS; count += 37) {
        assert_int_equal(compare((unsigned)count, count, 0, count % 90).call, 0);
        assert_int_equal(compare((unsigned)count, count, 0, 2 * GC_RUNS).call, 0);
    }
}

static void the_first_call_that_differs_is_found(void **state)
{
    (void)state;
    for (int odd = 1; odd < 3 * GC_RUNS; odd += 1 + odd / 20) {
        const struct gc_divergence divergence = compare((unsigned)odd, odd + odd % 7 * 20, odd, odd % 5 * 30);

        assert_int_equal(divergence.call, odd);
        assert_false(divergence.forgotten);
    }
}

static void a_difference_outlasts_the_ring(void **state)
{
    const struct gc_divergence divergence = compare(1, CALLS_MAX, 5, 0);

    (void)state;
    assert_true(divergence.forgotten);
    assert_in_range(divergence.call, 5, CALLS_MAX);
}

static void a_summary_shows_who_is_behind_as_far_as_it_reaches(void **state)
{
    enum { RANKS = 100, HUB = 50 };
    static struct gc_p2p_counter by_peer[2][RANKS];
    struct gc_p2p_counters hub = {.by_peer = by_peer[0]}, spoke = {.by_peer = by_peer[1]};
    struct gc_p2p_summary of_hub, of_spoke;

    (void)state;
    for (int peer = 0; peer < RANKS; peer++)
        gc_p2p_counters_count(&hub, peer, true);
    gc_p2p_counters_summarize(&hub, HUB, RANKS, &of_hub);
    for (int rank = HUB + 1; rank < RANKS; rank++) {
        const bool is_near = rank - HUB <= GC_P2P_SUMMARY_ROWS / 2;

        /* The first wraps round to just under the hub's count. */
        for (uint32_t receives = UINT32_MAX; receives != 3; receives++) {
            const bool is_behind = receives == UINT32_MAX || receives == 0;

            atomic_store(&spoke.by_peer[HUB].receives, receives);
            gc_p2p_counters_summarize(&spoke, rank, RANKS, &of_spoke);
            assert_int_equal(gc_p2p_summary_compare(&of_spoke, rank, &of_hub, HUB), !is_near    ? GC_STANDING_UNKNOWN
                                                                                    : is_behind ? GC_BEHIND
                                                                                                : GC_ABREAST);
            assert_int_equal(gc_p2p_summary_compare(&of_hub, HUB, &of_spoke, rank), !is_near ? GC_STANDING_UNKNOWN
                                                                                    : receives == 2 ? GC_BEHIND
                                                                                                    : GC_ABREAST);
        }
    }
    atomic_store(&spoke.incomplete, true);
    gc_p2p_counters_summarize(&spoke, HUB + 1, RANKS, &of_spoke);
    assert_int_equal(gc_p2p_summary_compare(&of_hub, HUB, &of_spoke, HUB + 1), GC_STANDING_UNKNOWN);
}

/* Interfaces with a prefix of 24 bits, up to a NULL. */
static struct gc_interfaces host(const char *const *ips)
{
    struct gc_interfaces interfaces = {0};

    for (; *ips; ips++) {
        char text[INET6_ADDRSTRLEN];

        snprintf(text, sizeof text, "::ffff:%s", *ips);
        assert_int_equal(inet_pton(AF_INET6, text, &interfaces.ips[interfaces.count]), 1);
        interfaces.prefixes[interfaces.count++] = 96 + 24;
    }
    return interfaces;
}

#define HOST(...) host((const char *const[]){__VA_ARGS__, NULL})

static void a_shared_subnet_is_tried_first_and_an_address_of_our_own_last(void **state)
{
    const struct gc_interfaces own = HOST("203.0.113.1", "192.0.2.1");
    const struct gc_interfaces theirs = HOST("203.0.113.1", "198.51.100.2", "203.0.113.2", "192.0.2.2");
    uint8_t order[GC_INTERFACES_MAX];

    (void)state;
    gc_interfaces_order(&own, &theirs, 0, order);
    assert_memory_equal(order, ((uint8_t[]){2, 3, 1, 0}), 4);
    gc_interfaces_order(&own, &theirs, 3, order);
    assert_memory_equal(order, ((uint8_t[]){3, 2, 1, 0}), 4);
}

static void interfaces_are_chosen_as_nccl_chooses_them(void **state)
{
    (void)state;
    assert_true(gc_interface_matches("eth", "eth10"));
    assert_true(gc_interface_matches("ib,,eth1", "eth10"));
    assert_false(gc_interface_matches("ib,", "eth10"));
    assert_false(gc_interface_matches("=eth1", "eth10"));
    assert_true(gc_interface_matches("=eth1,eth10", "eth10"));
    assert_false(gc_interface_matches("^docker,eth", "eth10"));
    assert_true(gc_interface_matches("^=eth1", "eth10"));
    assert_false(gc_interface_matches("^=eth1", "eth1"));
}

static void time_in_suspension_hardly_counts(void **state)
{
    const int64_t hour = INT64_C(3600000000000);
    struct gc_stopwatch stopwatch = {0};

    (void)state;
    assert_int_equal(gc_stopwatch_read(&stopwatch, hour), 0);
    assert_int_equal(gc_stopwatch_read(&stopwatch, hour + 1000), 1000);
    assert_int_equal(gc_stopwatch_read(&stopwatch, 2 * hour), 1000 + GC_STOPWATCH_STEP_NS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rank_that_is_only_ahead_does_not_differ),
        cmocka_unit_test(the_first_call_that_differs_is_found),
        cmocka_unit_test(a_difference_outlasts_the_ring),
        cmocka_unit_test(a_summary_shows_who_is_behind_as_far_as_it_reaches),
        cmocka_unit_test(a_shared_subnet_is_tried_first_and_an_address_of_our_own_last),
        cmocka_unit_test(interfaces_are_chosen_as_nccl_chooses_them),
        cmocka_unit_test(time_in_suspension_hardly_counts),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
