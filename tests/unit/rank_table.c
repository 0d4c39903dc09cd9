/* Saying which ranks hold which value. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "runtime/base/rank_table.h"

enum { MANY = 10000 };

static char text[1024];

static void ranks_that_agree_share_a_line_in_ranges(void **state)
{
    static const char values[][2] = {"a", "a", "a", "b", "a", "a", "", "a"};
    static const struct gc_process processes[] = {{10, 1, "n0"}, {11, 2, "n0"}, {12, 3, "n1"}, {13, 4, "n1"},
                                                  {14, 5, "n2"}, {15, 6, "n2"}, {16, 7, "n3"}, {17, 8, "n3"}};
    static const struct gc_roster roster = {.size = 8, .processes = processes};
    const struct gc_rank_table rank_table = {values, sizeof *values, 8, .roster = &roster};

    (void)state;
    assert_false(gc_rank_table_is_unanimous(&rank_table));
    assert_string_equal(gc_rank_table_format(&rank_table, text, sizeof text),
                        "  ranks 10-12,14-15,17 (n0, pid 1, 2; n1, pid 3; n2, pid 5, ...)  a\n"
                        "  rank 13 (n1, pid 4)  b");
}

static void a_range_has_no_gap_in_its_names(void **state)
{
    static const char values[][2] = {"a", "a", "a"};
    static const int names[] = {4, 5, 9};
    const struct gc_rank_table rank_table = {values, sizeof *values, 3, .names = names};

    (void)state;
    assert_true(gc_rank_table_is_unanimous(&rank_table));
    assert_string_equal(gc_rank_table_name(&rank_table, 0, text, sizeof text), "ranks 4-5,9");
}

static void many_ranks_and_values_stay_short(void **state)
{
    static char values[MANY][4];
    const struct gc_rank_table rank_table = {values, sizeof *values, .ranks = MANY};

    (void)state;
    for (int rank = 0; rank < MANY; rank++)
        snprintf(values[rank], sizeof *values, "%d", rank % 100);
    gc_rank_table_format(&rank_table, text, sizeof text);
    assert_memory_equal(text, "  ranks 0,100,200,", 18);
    assert_non_null(strstr(text, ",...  0\n"));
    assert_string_equal(strrchr(text, '\n'), "\n  and more");
    assert_int_equal(strlen(gc_rank_table_format(&rank_table, text, 40)), 39);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_that_agree_share_a_line_in_ranges),
        cmocka_unit_test(a_range_has_no_gap_in_its_names),
        cmocka_unit_test(many_ranks_and_values_stay_short),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
