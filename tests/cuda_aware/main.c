/* The options, the deadline, and the report of a failure. */
#include <getopt.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/cuda_aware/comms.h"
#include "tests/cuda_aware/draw.h"
#include "tests/cuda_aware/memory.h"

static const struct test_case {
    const char *name;
    void (*run)(void);
    enum { DRAWN, FIXED, LONE } kind;
} cases[] = {
#define DRAWN_ROW(name) {#name, case_##name, DRAWN},
#define FIXED_ROW(name) {#name, case_##name, FIXED},
#define LONE_ROW(name) {#name, case_##name, LONE},
    DRAWN_CASES(DRAWN_ROW) FIXED_CASES(FIXED_ROW) LONE_CASES(LONE_ROW)};

int rank, ranks;
static int seed = 1, first, draws = 100, deadline = 60;
static char place[128], notes[8192];

void note(const char *format, ...)
{
    char line[256];
    const size_t used = strlen(notes);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    snprintf(notes + used, sizeof(notes) - used, "%s", line);
}

void forget_notes(void)
{
    notes[0] = '\0';
}

void fail(const char *format, ...)
{
    char reason[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(reason, sizeof(reason), format, arguments);
    va_end(arguments);
    fprintf(stderr, "FAIL %s: %s\n%s\n", place, reason, notes);
    _exit(1);
}

static void put(const char *text)
{
    if (write(STDERR_FILENO, text, strlen(text)) < 0)
        _exit(1);
}

static void report_signal(int number)
{
    put(number == SIGALRM ? "FAIL at the deadline, " : "FAIL with a crash, ");
    put(place);
    put(notes);
    put("\n");
    raise(number);
}

static void catch_signals(void)
{
    const struct sigaction action = {.sa_handler = report_signal, .sa_flags = SA_RESETHAND};

    sigaction(SIGALRM, &action, NULL);
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGABRT, &action, NULL);
}

void *allocate(size_t bytes)
{
    void *memory = malloc(bytes ? bytes : 1);

    CHECK(memory);
    return memory;
}

int error_class(int error)
{
    int found = MPI_SUCCESS;

    MPI_Error_class(error, &found);
    return found;
}

static void run_draws(const struct test_case *test)
{
    create_comms();
    for (int draw = first; draw < first + draws; draw++) {
        snprintf(place, sizeof(place), "on rank %d in %s --seed %d --first %d", rank, test->name, seed, draw);
        alarm(deadline);
        run_twice(test->run, mix(mix(seed, test - cases), draw));
    }
    free_comms();
}

static void run_case(const struct test_case *test)
{
    const double start = MPI_Wtime();

    snprintf(place, sizeof(place), "on rank %d in %s", rank, test->name);
    forget_notes();
    alarm(deadline);
    if (test->run != case_late_cuda)
        load_cuda();
    if (test->kind == DRAWN)
        run_draws(test);
    else
        test->run();
    MPI_Barrier(WORLD);
    if (rank == 0)
        printf("ok %s (%.1f s)\n", test->name, MPI_Wtime() - start);
    fflush(stdout);
}

static void usage(void)
{
    fputs("Usage: cuda-aware [--host] [--seed N] [--first N] [--draws N] [--deadline SECONDS] [CASE...]\n"
          "It needs 2 to 4 ranks. The cases are 'drawn', 'fixed', and:",
          stderr);
    for (int i = 0; i < LENGTH(cases); i++)
        fprintf(stderr, " %s", cases[i].name);
    fputs("\n", stderr);
    exit(2);
}

static int number_in(const char *text)
{
    char *end;
    const long number = strtol(text, &end, 10);

    if (end == text || *end || number < 0)
        usage();
    return (int)number;
}

static void read_options(int argc, char **argv)
{
    static const struct option options[] = {{"seed", 1, NULL, 0},     {"first", 1, NULL, 1}, {"draws", 1, NULL, 2},
                                            {"deadline", 1, NULL, 3}, {"host", 0, NULL, 4},  {NULL, 0, NULL, 0}};
    int *const values[] = {&seed, &first, &draws, &deadline};

    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == '?')
            usage();
        else if (option < LENGTH(values))
            *values[option] = number_in(optarg);
        else
            host_only = true;
    }
}

static bool names(const char *word, const struct test_case *test)
{
    return !strcmp(word, test->name) || (test->kind != LONE && !strcmp(word, test->kind == DRAWN ? "drawn" : "fixed"));
}

static int thread_level(const char *const *words)
{
    int level = MPI_THREAD_SINGLE;

    for (; *words; words++) {
        bool known = false;

        for (int i = 0; i < LENGTH(cases); i++)
            known |= names(*words, &cases[i]);
        if (!known)
            usage();
        if (!strcmp(*words, "threads"))
            level = MPI_THREAD_MULTIPLE;
    }
    return level;
}

int main(int argc, char **argv)
{
    static const char *const usual[] = {"drawn", "fixed", NULL};
    const char *const *words;
    int level, provided;

    read_options(argc, argv);
    words = optind < argc ? (const char *const *)argv + optind : usual;
    level = thread_level(words);
    MPI_Init_thread(NULL, NULL, level, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    if (ranks < 2 || ranks > MAX_RANKS)
        usage();
    CHECK(provided >= level);
    catch_signals();
    for (; *words; words++)
        for (int i = 0; i < LENGTH(cases); i++)
            if (names(*words, &cases[i]))
                run_case(&cases[i]);
    snprintf(place, sizeof(place), "on rank %d in MPI_Finalize", rank);
    forget_notes();
    alarm(deadline);
    MPI_Finalize();
    printf("rank %d passed\n", rank);
    return 0;
}
