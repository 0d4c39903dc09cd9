/* gpurun's command line, the launcher's, and the events that come back. */
#include "launcher/cli/options.h"
#include "launcher/common/rank_events.h"
#include "launcher/hosts/hostfile.h"
#include "launcher/job/groups.h"
#include "launcher/job/mpirun.h"
#include "tests/launcher/unit.h"

#define WORDS(...) ((char *[]){__VA_ARGS__, NULL})
#define JOB "0123456789abcdef"

static void assert_bad(char **words, const char *message)
{
    struct gc_options options;

    assert_refused(gc_options_parse(&options, words), message);
    gc_options_free(&options);
}

static void options_end_at_the_program(void **state)
{
    char **words = WORDS("--np=3", "-isolate", "--timeout", "0.5", "-x", "A=b=c", "app", "-n", "9");
    struct gc_options options;

    (void)state;
    assert_int_equal(gc_options_parse(&options, words), GPUCOLL_OK);
    assert_int_equal(options.ranks, 3);
    assert_true(options.gpus_per_rank == 1 && options.timeout == 0.5);
    assert_strings(&options.variables, "A=b=c");
    assert_ptr_equal(options.programs->words, words + 6);
    gc_options_free(&options);
}

static void a_bad_option_is_named(void **state)
{
    (void)state;
    assert_bad(WORDS("--isolat", "app"), "unknown option --isolat");
    assert_bad(WORDS("-np", "0", "app"), "not \"0\"");
    assert_bad(WORDS("-np", "1000001", "app"), "1,000,000");
    assert_bad(WORDS("-np"), "needs a value");
    assert_bad(WORDS("-np", "2"), "no program");
    assert_bad(WORDS("--timeout", "nan", "app"), "takes seconds");
    assert_bad(WORDS("--bind", "tightly", "app"), "auto or none");
    assert_bad(WORDS("--backends", "tcp", "app"), "shm");
    assert_bad(WORDS("-x", "A B=1", "app"), "NAME=VALUE");
    assert_bad(WORDS("--mps=1", "app"), "takes no value");
    assert_bad(WORDS("--json", "app"), "needs --dry-run");
}

static void assert_hostfile(enum gc_launcher_kind kind, const char *list, const char *expected)
{
    struct gc_hosts hosts = {.own_name = "me"};
    char text[64] = "";
    FILE *file = fmemopen(text, sizeof text, "w");

    assert_int_equal(gc_hosts_add_list(&hosts, list, "-H"), GPUCOLL_OK);
    assert_int_equal(gc_hosts_fill(&hosts, 0), GPUCOLL_OK);
    gc_launcher_write_hosts(&(struct gc_launcher){.kind = kind}, &hosts, file);
    fclose(file);
    assert_string_equal(text, expected);
    gc_hosts_free(&hosts);
}

static void each_launcher_gets_its_own_kind_of_hostfile(void **state)
{
    (void)state;
    assert_hostfile(GC_OPEN_MPI, "a:2,b:1", "a slots=2\nb slots=1\n");
    assert_hostfile(GC_OPEN_MPI, "a:2,localhost:1", "a\na\nme\n");
    assert_hostfile(GC_HYDRA, "a:2,localhost:1", "a:2\nme:1\n");
    assert_hostfile(GC_OPEN_MPI, "you@a:2,[fd00::2]:1", "you@a slots=2\nfd00::2 slots=1\n");
    assert_hostfile(GC_HYDRA, "you@a:2", "a:2 user=you\n");
    assert_hostfile(GC_SRUN, "a:2,b:1", "a\na\nb\n");
}

/* Every host has `gpus`. */
static void assert_groups(const char *host_list, int gpus, const char *expected, const char *indexes)
{
    const int ranks = (int)strlen(indexes);
    struct gc_hosts hosts = {.own_name = "me"};
    char *list;

    assert_int_equal(gc_hosts_add_list(&hosts, host_list, "-H"), GPUCOLL_OK);
    assert_int_equal(gc_hosts_fill(&hosts, 0), GPUCOLL_OK);
    for (int i = 0; i < hosts.count; i++)
        hosts.items[i]->facts.gpus = gpus;
    list = gc_groups_list(&hosts, true);
    assert_string_equal(list, expected);
    for (int rank = 0; rank < ranks; rank++) {
        assert_int_equal(gc_groups_find(list, rank).index, indexes[rank] - '0');
        assert_int_equal(gc_groups_find(list, rank).count, indexes[ranks - 1] - '0' + 1);
    }
    free(list);
    gc_hosts_free(&hosts);
}

static void groups_span_no_hosts_and_have_a_gpu_for_each_rank(void **state)
{
    (void)state;
    assert_groups("a:3,b:3,c:1", 0, "3x2,1", "0001112");
    assert_groups("a:3,b:2", 8, "3,2", "00011");
    assert_groups("a:2,b:3", 1, "1x5", "01234");
    assert_groups("a:5,b:1,c:4", 2, "2x2,1x2,2x2", "0011234455");
}

static void escaping_keeps_every_byte_and_leaves_nothing_special(void **state)
{
    (void)state;
    for (int byte = 0; byte < 256; byte++) {
        const char text[] = {(char)byte, '4', '1', '\0'};
        char *word = gc_escape(text);

        assert_true(*word && *word != '-' && !strpbrk(word, " \t\n:,;'\"$\\*#"));
        assert_string_equal(gc_unescape(word), text);
        free(word);
    }
}

static void an_event_is_found_wherever_a_read_ends(void **state)
{
    static const char text[] = "a\\n\n\0\x1e z";
    char line[GC_EVENT_MAX + 1];
    struct gc_rank_event event = {GC_EVENT_OUTPUT, 12, text, sizeof text};
    size_t size;

    (void)state;
    assert_int_equal(gc_rank_event_encode(line, JOB, &event), sizeof text);
    size = strlen(line);
    for (size_t cut = 0; cut < size; cut++)
        assert_int_equal(gc_rank_event_decode(&event, JOB, line, cut), 0);
    assert_true(gc_rank_event_decode(&event, "another job's id", line, size) > 0 && event.kind == GC_EVENT_NONE);
    assert_int_equal(gc_rank_event_decode(&event, JOB, line, size), size);
    assert_true(event.kind == GC_EVENT_OUTPUT && event.rank == 12 && event.size == sizeof text);
    assert_memory_equal(event.text, text, sizeof text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_end_at_the_program),
        cmocka_unit_test(a_bad_option_is_named),
        cmocka_unit_test(each_launcher_gets_its_own_kind_of_hostfile),
        cmocka_unit_test(groups_span_no_hosts_and_have_a_gpu_for_each_rank),
        cmocka_unit_test(escaping_keeps_every_byte_and_leaves_nothing_special),
        cmocka_unit_test(an_event_is_found_wherever_a_read_ends),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
