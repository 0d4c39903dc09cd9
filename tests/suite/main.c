/* The multi-rank suite: its command line, the start and end of the job, and the loop over the cases. */
#include <fnmatch.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/suite/suite.h"

enum { EXIT_USAGE = 2, EXIT_SKIPPED = 77, EXCEPTIONS_MAX = 32 };

static const char usage[] =
    "usage: gpurun -np N suite [OPTION...] [PATTERN...]\n"
    "Runs the cases that match a PATTERN, such as 'graphs.*', or all of them.\n"
    "  --list                 name the cases\n"
    "  --except PATTERN       leave these out; may be repeated\n"
    "  --only host|device     use one kind of buffer\n"
    "  --large                add the cases that take about 1 GiB on each rank\n"
    "  --few-setups           leave out the cases that set up a device route of their own\n"
    "  --thin N               keep about one in N calls of each sweep\n"
    "  --seed N, --draws N    where the property tests start (1), and how much they draw (4)\n"
    "  --deadline SECONDS     for each case (default 120)\n"
    "  --start init|mpi|from-mpi\n"
    "                         gpucoll_init alone (default), after MPI_Init, or MPI_Init with no gpucoll_init\n"
    "  --host-route ROUTE, --device-route ROUTE, --gpus N\n"
    "                         fail unless the job takes this route, or uses this many GPUs\n";

static const struct test {
    const char *name;
    void (*run)(enum space space);
    unsigned traits;
} tests[] = {
#define X(file, name, traits) {#file "." #name, file##_##name, traits},
    CASES(X)
#undef X
};

static const char *const space_names[] = {"host", "device", NULL};

struct options options = {.gpus = -1, .thin = 1, .seed = 1, .draws = 4};
static struct {
    char **patterns;
    const char *exceptions[EXCEPTIONS_MAX];
    int pattern_count, exception_count;
    unsigned spaces, deadline;
    unsigned unwanted; /* traits */
} choice = {.spaces = ON_BOTH, .deadline = 120, .unwanted = BY_NAME | LARGE};

static const char *skipped_because;
static uint64_t steps;

void skip(const char *reason)
{
    skipped_because = reason;
}

bool is_kept(void)
{
    return steps++ == 0 || scramble(steps) % (uint64_t)options.thin == 0;
}

static _Noreturn void refuse(const char *what, const char *text)
{
    fprintf(stderr, "suite: %s: %s\n%s", what, text, usage);
    exit(EXIT_USAGE);
}

static int number(const char *text, int least)
{
    char *end;
    long value = strtol(text, &end, 10);

    if (end == text || *end || value < least || value > 1000000)
        refuse("not a number in range", text);
    return (int)value;
}

static int one_of(const char *text, const char *const *words)
{
    for (int i = 0; words[i]; i++)
        if (strcmp(text, words[i]) == 0)
            return i;
    refuse("not a choice", text);
}

static const char *pattern(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(tests); i++)
        if (fnmatch(text, tests[i].name, 0) == 0)
            return text;
    refuse("no case matches", text);
}

static void take_option(int letter, const char *value)
{
    static const char *const starts[] = {"init", "mpi", "from-mpi", NULL};

    switch (letter) {
    case 'l':
        for (size_t i = 0; i < COUNT_OF(tests); i++)
            puts(tests[i].name);
        exit(EXIT_SUCCESS);
    case 'x':
        if (choice.exception_count == EXCEPTIONS_MAX)
            refuse("too many exceptions", value);
        choice.exceptions[choice.exception_count++] = pattern(value);
        break;
    case 'o':
        choice.spaces = 1U << one_of(value, space_names);
        break;
    case 'L':
        choice.unwanted &= ~(unsigned)LARGE;
        break;
    case 'f':
        choice.unwanted |= SETS_UP;
        break;
    case 't':
        options.thin = number(value, 1);
        break;
    case 'S':
        options.seed = number(value, 0);
        break;
    case 'n':
        options.draws = number(value, 1);
        break;
    case 'd':
        choice.deadline = (unsigned)number(value, 0);
        break;
    case 's':
        options.start = one_of(value, starts);
        break;
    case 'H':
    case 'D':
        options.routes[letter == 'H' ? HOST : DEVICE] = value;
        break;
    case 'g':
        options.gpus = number(value, 0);
        break;
    default:
        fputs(usage, letter == 'h' ? stdout : stderr);
        exit(letter == 'h' ? EXIT_SUCCESS : EXIT_USAGE);
    }
}

static void parse(int argc, char **argv)
{
    static const struct option table[] = {
        {"list", 0, NULL, 'l'},       {"except", 1, NULL, 'x'},       {"only", 1, NULL, 'o'},
        {"large", 0, NULL, 'L'},      {"thin", 1, NULL, 't'},         {"seed", 1, NULL, 'S'},
        {"draws", 1, NULL, 'n'},      {"deadline", 1, NULL, 'd'},     {"start", 1, NULL, 's'},
        {"host-route", 1, NULL, 'H'}, {"device-route", 1, NULL, 'D'}, {"gpus", 1, NULL, 'g'},
        {"few-setups", 0, NULL, 'f'}, {"help", 0, NULL, 'h'},         {0},
    };

    for (int letter; (letter = getopt_long(argc, argv, "", table, NULL)) != -1;)
        take_option(letter, optarg);
    choice.patterns = argv + optind;
    choice.pattern_count = argc - optind;
    for (int i = optind; i < argc; i++)
        pattern(argv[i]);
}

static bool is_chosen(const struct test *test)
{
    bool matches = choice.pattern_count == 0;

    for (int i = 0; i < choice.exception_count; i++)
        if (fnmatch(choice.exceptions[i], test->name, 0) == 0)
            return false;
    for (int i = 0; i < choice.pattern_count; i++) {
        if (strcmp(choice.patterns[i], test->name) == 0)
            return true;
        matches |= fnmatch(choice.patterns[i], test->name, 0) == 0;
    }
    return matches && !(test->traits & choice.unwanted);
}

static void start_job(void)
{
    gpucoll_comm_t comm;
    MPI_Comm mpi;

    if (options.start != BY_GPUCOLL_INIT)
        MPI_Init(NULL, NULL);
    if (options.start == WITHOUT_GPUCOLL_INIT) {
        world = group_open(NULL);
    } else {
        OK(gpucoll_init(&comm));
        MPI_Comm_dup(MPI_COMM_WORLD, &mpi);
        world = group_of(comm, mpi, variable_is("GPUCOLL_REPRODUCIBLE", "1"));
    }
    if (options.start == BY_GPUCOLL_INIT && !is_multithreaded())
        GIVE_UP("gpucoll_init did not get MPI_THREAD_MULTIPLE");
    if (gpucoll_device(world.comm) >= 0)
        gpu_open();
    else if (options.routes[DEVICE] || choice.spaces == ON_DEVICE)
        GIVE_UP("the communicator has no GPU");
}

static void end_job(void)
{
    int ended;

    if (options.start == WITHOUT_GPUCOLL_INIT) {
        group_close(&world);
    } else {
        MPI_Comm_free(&world.mpi);
        OK(gpucoll_finalize());
    }
    MPI_Finalized(&ended);
    if (ended != (options.start == BY_GPUCOLL_INIT))
        GIVE_UP("gpucoll must end MPI if it started it, and only then");
    if (!ended)
        MPI_Finalize();
}

enum outcome { PASSED, SKIPPED, FAILED, OUTCOMES };

static enum outcome run(const struct test *test, enum space space)
{
    static const char *const words[OUTCOMES] = {"ok", "skip", "FAIL"};
    double began = now();
    char name[64];
    int outcome;

    snprintf(name, sizeof name, "%s [%s]", test->name, space_names[space]);
    check_begin(world.rank, name, choice.deadline);
    skipped_because = NULL;
    steps = 0;
    if (test->traits & PEERS && world.size == 1)
        skip("it needs two ranks");
    else if (test->traits & KERNELS && space == DEVICE && !has_kernels())
        skip("the library has no GPU kernels");
    else
        test->run(space);
    CHECK(gpu_current_context() == gpu.context);
    outcome = skipped_because ? SKIPPED : PASSED;
    if (check_failures() > 0)
        outcome = FAILED;
    check_doing("its end");
    MPI_Allreduce(MPI_IN_PLACE, &outcome, 1, MPI_INT, MPI_MAX, world.mpi);
    if (world.rank == 0)
        printf("%-4s %-40s %6.2f s%s%s\n", words[outcome], name, now() - began, skipped_because ? "  " : "",
               skipped_because ? skipped_because : "");
    return outcome;
}

int main(int argc, char **argv)
{
    int tally[OUTCOMES] = {0};

    setvbuf(stdout, NULL, _IOLBF, 0);
    parse(argc, argv);
    check_begin(-1, "the job's start", choice.deadline);
    start_job();
    for (size_t i = 0; i < COUNT_OF(tests); i++)
        for (int space = HOST; space <= (gpu.context ? DEVICE : HOST); space++)
            if (is_chosen(&tests[i]) && tests[i].traits & choice.spaces & 1U << space)
                tally[run(&tests[i], space)]++;
    check_begin(world.rank, "the job's end", choice.deadline);
    end_job();
    if (world.rank == 0)
        printf("%d passed, %d skipped, %d failed, on %d ranks\n", tally[PASSED], tally[SKIPPED], tally[FAILED],
               world.size);
    if (tally[FAILED] > 0)
        return EXIT_FAILURE;
    return tally[PASSED] > 0 ? EXIT_SUCCESS : EXIT_SKIPPED;
}
