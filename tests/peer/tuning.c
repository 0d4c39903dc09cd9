/* Tuning files, and the sizes that a race gives to peer. version1.json is as users have it, and must never change. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#include "bench/tune/verdict.h"
#include "collectives/routing/tuning.h"

enum { TEXT_MAX = 8192 };

static char folder[] = "/tmp/gpucoll-tuning-XXXXXX", fixture[TEXT_MAX];
static struct gc_tuning clean, tuning;

static void load(const char *path, char text[static TEXT_MAX])
{
    FILE *file = fopen(path, "re");

    assert_non_null(file);
    text[fread(text, 1, TEXT_MAX - 1, file)] = '\0';
    fclose(file);
}

static gpucoll_status_t read_text(const char *text)
{
    FILE *file = fopen("file", "we");

    fputs(text, file);
    fclose(file);
    memset(&tuning, 0, sizeof tuning);
    return gc_tuning_read(&tuning, "file");
}

/* The fixture, with its first `old` replaced. */
static gpucoll_status_t read_edited(const char *old, const char *new)
{
    const char *place = strstr(fixture, old);
    char text[2 * TEXT_MAX];

    assert_non_null(place);
    snprintf(text, sizeof text, "%.*s%s%s", (int)(place - fixture), fixture, new, place + strlen(old));
    return read_text(text);
}

static void expect_error(gpucoll_status_t status, const char *words)
{
    assert_int_not_equal(status, GPUCOLL_OK);
    if (!strstr(gpucoll_last_error(), words))
        fail_msg("\"%s\" lacks \"%s\"", gpucoll_last_error(), words);
}

static void version_1_reads(void **state)
{
    const struct gc_selection *eight = &clean.tables[0].selection, *three = &clean.tables[1].selection;

    (void)state;
    assert_string_equal(clean.node.driver, "1 for CUDA 13.0");
    assert_int_equal(clean.node.count, 8);
    assert_string_equal(clean.node.gpus[7].bus_id, "0000:28:00.0");
    assert_int_equal(clean.table_count, 3);
    assert_int_equal(clean.tables[1].ranks, 3);
    assert_true(gc_selection_has(eight, GC_ALLREDUCE, 3996) && gc_selection_has(eight, GC_FUSED, 65536));
    assert_false(gc_selection_has(eight, GC_ALLREDUCE, 3997) || gc_selection_has(eight, GC_ALLREDUCE, 65535));
    assert_true(gc_selection_has(eight, GC_BROADCAST, UINT64_C(1) << 40) && gc_selection_has(eight, GC_BARRIER, 0));
    assert_false(gc_selection_has(eight, GC_REDUCE, 4) || gc_selection_has(eight, GC_ALLTOALLV, 4));
    assert_true(gc_selection_has(three, GC_P2P_BATCH, 4) && gc_selection_has(three, GC_ALLTOALLV, 4));
    assert_false(gc_selection_has(three, GC_SCAN, 4) || gc_selection_has(three, GC_ALLGATHERV, 4));
}

static void an_editors_file_reads_like_a_clean_one(void **state)
{
    char text[2 * TEXT_MAX] = "\xef\xbb\xbf", *end = text + strlen(text);

    (void)state;
    for (const char *next = fixture; *next; next++)
        end += sprintf(end, *next == '\n' ? " \r\n\t" : "%c", *next);
    assert_int_equal(read_text(text), GPUCOLL_OK);
    assert_memory_equal(&tuning, &clean, sizeof clean);
    assert_int_equal(read_edited("\"nccl\"", "\"note\": {\"by\": [1]}, \"nccl\""), GPUCOLL_OK);
    assert_memory_equal(&tuning, &clean, sizeof clean);
}

static void other_spellings_read_the_same(void **state)
{
    static const char *const cases[][2] = {
        {"\"allreduce\"", "\"all_reduce\""}, {"\"allgather\"", "\"all_gather\""}, {"0000:1C", "0000:1c"}};

    (void)state;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_int_equal(read_edited(cases[i][0], cases[i][1]), GPUCOLL_OK);
        assert_memory_equal(&tuning, &clean, sizeof clean);
    }
    tuning.node.gpus[0].bus_id[strlen("0000:1")] = 'a';
    assert_int_equal(gc_node_gpus_match(&tuning.node, &clean.node), GPUCOLL_OK);
}

static void damage_gets_its_line_and_cause(void **state)
{
    static const char *const cases[][3] = {
        {"\"broadcast\": true,", "\"broadcast\": true", "file, line 22: '}' expected"},
        {"\"reduce\": false", "\"barrier\": false", "line 23: duplicate object key"},
        {"\"allgather\"", "\"allgahter\"", "can be tuned. The keys are ranks, allreduce, "},
        {"\"allgather\"", "\"all_reduce\"", "line 20: \"all_reduce\" is in this table twice"},
        {"\"allgather\"", "\"alltoallv\"", "\"alltoallv\" travels as messages, so the key \"sendrecv\" governs it"},
        {"\"allgather\"", "\"\"", "sendrecv.\nCorrect that line, or tune again"},
        {"\"reduce\"", "\"scan\"", "line 23: \"scan\" is not a collective"},
        {"[0, 4096]", "[4096, 0]", "line 19: \"reduce_scatter\" must have ranges"},
        {"[0, 4096]", "[-1, 4096]", "line 19: \"reduce_scatter\" must have ranges"},
        {"[[0, 4096]]", "[0, 4096]", "line 19: \"reduce_scatter\" must have ranges"},
        {"[[0, 4096]]", "\"4K\"", "line 19: \"reduce_scatter\" must be true, false, or a list"},
        {"\"sendrecv\": true", "\"sendrecv\": [[0, 8]]", "line 40: \"sendrecv\" must be true or false"},
        {"\"ranks\": 3", "\"ranks\": 8", "line 30: \"ranks\" must differ"},
        {"\"ranks\": 3", "\"ranks\": 9", "line 30: \"ranks\" must be a whole number"},
        {"\"ranks\": 3,", "", "line 31: \"ranks\" is missing"},
        {"\"peer\": [", "\"peer\": [7,", "line 15: \"ranks\" is missing"},
        {"\"0000:1C:00.0\", \"links\": [0, ", "\"a\\\":\", \"links\": [", "line 7: \"links\" must list"},
        {"\"1 for CUDA 13.0\"", "13", "line 4: \"driver\" must be a short string"},
        {"\"version\": 1", "\"version\": \"1\"", "line 2: \"version\" must be a whole number"},
        {"\"version\": 1,", "\"version\": 2, \"gpus2\": 0,", "has version 2, and this release of gpucoll reads up to"},
    };

    (void)state;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        expect_error(read_edited(cases[i][0], cases[i][1]), cases[i][2]);
    expect_error(read_text(""), "line 1: ");
    expect_error(read_text("[]"), "line 1: \"version\" is missing");
    expect_error(gc_tuning_read(&tuning, "absent"), "cannot read absent: No such file");
    expect_error(gc_tuning_read(&tuning, "."), "cannot read .: Is a directory");
    expect_error(gc_tuning_read(&tuning, "/dev/zero"), "File too large");
}

static void a_file_that_is_cut_short_is_refused(void **state)
{
    char text[TEXT_MAX];

    (void)state;
    for (int length = 0; length < (int)strlen(fixture) - 1; length += 7) {
        snprintf(text, sizeof text, "%.*s", length, fixture);
        expect_error(read_text(text), "file, line ");
    }
}

static void writing_replaces_the_file_whole(void **state)
{
    char text[TEXT_MAX];
    struct stat before, after;

    (void)state;
    read_text("old");
    assert_int_equal(chmod("file", 0640) | symlink("file", "link") | stat("file", &before), 0);
    assert_int_equal(gc_tuning_check_writable("link"), GPUCOLL_OK);
    load("file", text);
    assert_string_equal(text, "old");
    assert_int_equal(gc_tuning_write(&clean, "2.28.9", "link"), GPUCOLL_OK);
    load("file", text);
    assert_string_equal(text, fixture);
    assert_int_equal(stat("file", &after) | unlink("link"), 0);
    assert_true(after.st_ino != before.st_ino && after.st_mode == before.st_mode);
    expect_error(gc_tuning_write(&clean, "", "absent/file"), "cannot write absent/file: No such file");
    expect_error(gc_tuning_write(&clean, "", "."), "not a plain file");
}

static void any_part_of_the_node_matches(void **state)
{
    static struct gc_node_gpus whole, part;

    (void)state;
    whole = part = clean.node;
    whole.gpus[5].links[2] = 1;
    part.count = 2;
    part.gpus[0] = clean.node.gpus[5];
    part.gpus[1] = clean.node.gpus[2];
    expect_error(gc_node_gpus_match(&part, &whole), "another topology");
    part.gpus[0].links[1] = 1;
    assert_int_equal(gc_node_gpus_match(&part, &whole), GPUCOLL_OK);
    part.gpus[1] = part.gpus[0];
    expect_error(gc_node_gpus_match(&part, &whole), "other GPUs");
}

static void peer_gets_the_sizes_that_it_clearly_wins(void **state)
{
    /* Halfway on a logarithmic scale, between twice the margin and half of it. */
    const double win = 2 * TUNE_MARGIN, loss = TUNE_MARGIN / 2;
    const struct tune_result mixed[] = {{16, win}, {64, win}, {256, loss}, {1024, win}, {4096, loss}, {16384, win}};
    const struct gc_size_ranges expected = {3, {{0, 128}, {512, 2048}, {8192, 16384}}};
    const struct gc_size_ranges ranges = tune_verdict(GC_ALLREDUCE, mixed, 6);

    (void)state;
    assert_memory_equal(&ranges, &expected, sizeof ranges);
    assert_int_equal(tune_verdict(GC_ALLREDUCE, (struct tune_result[]){{16, 1.04}, {64, 1.01}}, 2).count, 0);
}

static void messages_need_a_win_at_every_size(void **state)
{
    struct tune_result results[] = {{16, 2}, {4096, 2}, {TUNE_LARGE_MESSAGE, 2}};

    (void)state;
    assert_true(tune_verdict(GC_P2P_BATCH, results, 3).items->to == UINT64_MAX);
    assert_int_equal(tune_verdict(GC_P2P_BATCH, results, 2).count, 0);
    results[1].ratio = 1;
    assert_int_equal(tune_verdict(GC_P2P_BATCH, results, 3).count, 0);
}

static int set_up(void **state)
{
    const char *source = getenv("top_srcdir");

    (void)state;
    if (chdir(source ? source : ".") != 0)
        return -1;
    load("tests/peer/version1.json", fixture);
    return gc_tuning_read(&clean, "tests/peer/version1.json") || !mkdtemp(folder) || chdir(folder) != 0;
}

static int tear_down(void **state)
{
    (void)state;
    return unlink("file") | rmdir(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_1_reads),
        cmocka_unit_test(an_editors_file_reads_like_a_clean_one),
        cmocka_unit_test(other_spellings_read_the_same),
        cmocka_unit_test(damage_gets_its_line_and_cause),
        cmocka_unit_test(a_file_that_is_cut_short_is_refused),
        cmocka_unit_test(writing_replaces_the_file_whole),
        cmocka_unit_test(any_part_of_the_node_matches),
        cmocka_unit_test(peer_gets_the_sizes_that_it_clearly_wins),
        cmocka_unit_test(messages_need_a_win_at_every_size),
    };

    /* A draft that is left keeps the folder, and cmocka does not count a failed teardown. */
    return cmocka_run_group_tests(tests, set_up, tear_down) || access(folder, F_OK) == 0;
}
