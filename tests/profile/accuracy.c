/* Planted delays are charged to their ranks, in simulated jobs whose answers are known exactly. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "profiler/report/findings.h"
#include "tests/profile/model.h"

enum { SIDE = 4, SIZE = SIDE * SIDE, STEPS = 50, WORK = 1000000, DELAY = 5000000 };

static struct model model;
static struct model_comm world, rows[SIDE], columns[SIDE];
static struct gc_findings findings;

static void open_grid(int64_t skew)
{
    model_open(&model, SIZE, skew ? 2 : SIZE, skew);
    world = (struct model_comm){0, 1, SIZE, .slot = 0};
    model_declare(&model, &world, "world", "sendrecv", 1);
    for (int i = 0; i < SIDE; i++) {
        rows[i] = (struct model_comm){i * SIDE, 1, SIDE, .slot = 1};
        columns[i] = (struct model_comm){i, SIDE, SIDE, .slot = 2};
        model_declare(&model, &rows[i], "row", "alltoall", 2);
        model_declare(&model, &columns[i], "column", "allreduce", 3);
    }
}

static void step_grid(void)
{
    for (int rank = 0; rank < SIZE; rank++)
        model_work(&model, rank, WORK);
    for (int i = 0; i < SIDE; i++)
        model_collect(&model, &rows[i]);
    for (int i = 0; i < SIDE; i++)
        model_collect(&model, &columns[i]);
    model_tell(&model);
}

static void conclude(void)
{
    model_finish(&model);
    gc_findings_make(&findings, &model.intake.profile);
}

static int clean_up(void **state)
{
    (void)state;
    gc_findings_free(&findings);
    model_free(&model);
    return 0;
}

#define assert_near(value, expected) assert_in_range(value, (int64_t)(expected)*98 / 100, (int64_t)(expected)*102 / 100)

static void expect_one_cause(int rank, int64_t waiting)
{
    assert_near(findings.all.wait_ns, waiting);
    assert_near(findings.ranks[rank].caused_ns, waiting);
    assert_in_range(findings.ranks[rank].wait_ns, 0, waiting / 100);
}

static void run_late_grid(int64_t skew)
{
    open_grid(skew);
    for (int step = 0; step < STEPS; step++) {
        model_work(&model, 6, DELAY);
        step_grid();
    }
    conclude();
    expect_one_cause(6, (int64_t)STEPS * DELAY * (SIZE - 1));
    assert_near(findings.all.transfer_ns, 2 * STEPS * SIZE * MODEL_TRANSFER);
}

static void a_rank_that_was_held_up_is_not_charged(void **state)
{
    (void)state;
    run_late_grid(0);
}

static void clocks_may_be_hours_apart(void **state)
{
    (void)state;
    run_late_grid(INT64_C(3600000000123));
}

/* Each communicator reads a GPU's clock for itself, so a call may seem to begin before the last has ended. */
static void calls_may_seem_to_overlap(void **state)
{
    (void)state;
    open_grid(0);
    model.traits = GC_ON_DEVICE;
    for (int step = 0; step < STEPS; step++) {
        model_work(&model, 6, DELAY);
        for (int i = 0; i < SIDE; i++)
            model_collect(&model, &rows[i]);
        model_tell(&model);
        for (int rank = 0; rank < SIZE; rank++)
            model_work(&model, rank, -50000);
        for (int i = 0; i < SIDE; i++)
            model_collect(&model, &columns[i]);
        model_tell(&model);
    }
    conclude();
    expect_one_cause(6, (int64_t)STEPS * DELAY * (SIZE - 1));
}

/* The shorter delay holds up its row, which would have had to wait for the other anyway. */
static void each_of_two_late_ranks_has_its_share(void **state)
{
    (void)state;
    open_grid(0);
    for (int step = 0; step < STEPS; step++) {
        model_work(&model, 1, 3 * DELAY);
        model_work(&model, 14, DELAY);
        step_grid();
    }
    conclude();
    assert_near(findings.ranks[14].caused_ns, (int64_t)STEPS * DELAY * (SIDE - 1));
    assert_near(findings.ranks[1].caused_ns, (int64_t)STEPS * DELAY * (3 * (SIZE - 1) - SIDE));
}

static void the_late_rank_may_change(void **state)
{
    (void)state;
    open_grid(0);
    for (int step = 0; step < 3 * SIZE; step++) {
        model_work(&model, step * 5 % SIZE, DELAY);
        step_grid();
    }
    conclude();
    for (int rank = 0; rank < SIZE; rank++)
        assert_near(findings.ranks[rank].caused_ns, 3 * DELAY * (SIZE - 1));
}

static void a_pipeline_is_followed_to_its_start(void **state)
{
    (void)state;
    open_grid(0);
    for (int step = 0; step < STEPS; step++) {
        model_work(&model, 0, 10 * DELAY);
        for (int rank = 1; rank < SIZE; rank++)
            model_pass(&model, &world, rank - 1, rank);
        model_tell(&model);
    }
    conclude();
    expect_one_cause(0, (int64_t)STEPS * 10 * DELAY * (SIZE - 1));
}

/* Ranks that are not neighbours come to be whole steps apart. */
static void a_halo_is_followed_along_its_line(void **state)
{
    (void)state;
    open_grid(0);
    for (int step = 0; step < STEPS; step++) {
        model_work(&model, 5, 10 * DELAY);
        model_exchange(&model, &world);
        model_tell(&model);
    }
    conclude();
    assert_near(findings.ranks[5].caused_ns, findings.all.wait_ns);
    assert_true(findings.ranks[0].wait_ns > (int64_t)STEPS / 2 * 10 * DELAY);
}

static void a_cause_is_remembered_over_many_calls(void **state)
{
    struct model_comm pair = {0, 1, 2, .slot = 3};

    (void)state;
    open_grid(0);
    model_declare(&model, &pair, "pair", "allreduce", 4);
    model_work(&model, 4, 200 * DELAY);
    model_collect(&model, &columns[0]);
    for (int call = 0; call < 500; call++)
        model_collect(&model, &pair);
    model_work(&model, 0, 1000);
    model_collect(&model, &rows[0]);
    conclude();
    assert_near(findings.ranks[4].caused_ns, findings.all.wait_ns);
}

static void a_balanced_job_has_no_waiting(void **state)
{
    (void)state;
    open_grid(0);
    for (int step = 0; step < STEPS; step++)
        step_grid();
    conclude();
    assert_int_equal(findings.all.wait_ns, 0);
    assert_int_equal(findings.remedies.count, 0);
}

static void a_long_job_has_exact_totals_and_a_bounded_trace(void **state)
{
    enum { MANY = 40000, LONGEST = 100 * DELAY };
    const struct gc_slices *slices;
    int64_t longest = 0;

    (void)state;
    open_grid(0);
    for (int step = 0; step < MANY; step++) {
        model_work(&model, 6, step == MANY / 2 ? LONGEST : DELAY);
        step_grid();
        assert_in_range(model.intake.queue.count, 0, 100 * SIZE);
    }
    conclude();
    assert_int_equal(findings.all.calls, 2 * MANY * SIZE);
    assert_int_equal(findings.ranks[6].caused_ns, ((int64_t)(MANY - 1) * DELAY + LONGEST) * (SIZE - 1));
    assert_in_range(findings.slices, 1, 8192 * SIZE);
    slices = &findings.ranks[0].rank->slices;
    for (int i = 0; i < gc_slices_count(slices); i++)
        longest = slices->all[i].wait > longest ? slices->all[i].wait : longest;
    assert_int_equal(longest, LONGEST);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_rank_that_was_held_up_is_not_charged, clean_up),
        cmocka_unit_test_teardown(clocks_may_be_hours_apart, clean_up),
        cmocka_unit_test_teardown(calls_may_seem_to_overlap, clean_up),
        cmocka_unit_test_teardown(each_of_two_late_ranks_has_its_share, clean_up),
        cmocka_unit_test_teardown(the_late_rank_may_change, clean_up),
        cmocka_unit_test_teardown(a_pipeline_is_followed_to_its_start, clean_up),
        cmocka_unit_test_teardown(a_halo_is_followed_along_its_line, clean_up),
        cmocka_unit_test_teardown(a_cause_is_remembered_over_many_calls, clean_up),
        cmocka_unit_test_teardown(a_balanced_job_has_no_waiting, clean_up),
        cmocka_unit_test_teardown(a_long_job_has_exact_totals_and_a_bounded_trace, clean_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
