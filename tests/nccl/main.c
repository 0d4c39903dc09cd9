/* A program that is written for NCCL, and knows nothing of gpucoll. It starts its own ranks. */
#include <dlfcn.h>
#include <fnmatch.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/nccl/cases.h"

static const char usage[] = "Usage: client [OPTION...] [PATTERN...]\n"
                            "  --ranks N          the ranks in all (2)\n"
                            "  --gpus N           the GPUs that they are spread over (1)\n"
                            "  --per-process N    the ranks in each process, with a thread each (1)\n"
                            "  --one-thread       one thread drives a process's ranks, in groups\n"
                            "  --one-stream       the same, and they share their streams\n"
                            "  --init-all         one process, which uses ncclCommInitAll\n"
                            "  --hosts            give each process an NCCL_HOSTID\n"
                            "  --recover HOW      expect a fault to return, and go on by abort or shrink\n"
                            "  --open-first FILE  open this NCCL before the first call\n"
                            "  --open-late FILE   or after ncclGetVersion\n"
                            "  --deadline SECONDS for each case (60)\n"
                            "  --except PATTERN   leave these cases out\n"
                            "  --list             name the cases\n";

static const struct test {
    const char *name;
    void (*run)(void);
    bool by_default;
} tests[] = {
#define X(family, name) {#family "." #name, family##_##name, true},
    CASES(X)
#undef X
#define X(family, name) {#family "." #name, family##_##name, false},
        NAMED_CASES(X)
#undef X
};

static bool chosen[COUNT_OF(tests)], excepted[COUNT_OF(tests)];
static _Thread_local const char *skipped;

void skip(const char *reason)
{
    skipped = reason;
}

__attribute__((noreturn)) static void refuse(const char *problem, const char *argument)
{
    fprintf(stderr, "client: %s%s\n%s", problem, argument, usage);
    exit(EXIT_WRONG);
}

static void mark(bool *marks, const char *pattern)
{
    bool any = false;

    for (size_t i = 0; i < COUNT_OF(tests); i++)
        if (fnmatch(pattern, tests[i].name, 0) == 0)
            any = marks[i] = true;
    if (!any)
        refuse("no case matches ", pattern);
}

static void list(void)
{
    for (size_t i = 0; i < COUNT_OF(tests); i++)
        printf("%s%s\n", tests[i].name, tests[i].by_default ? "" : " (when named)");
    exit(0);
}

static int positive(const char *text)
{
    char *end;
    const long number = strtol(text, &end, 10);

    if (*end || number < 1 || number > INT_MAX)
        refuse("not a positive number: ", text);
    return (int)number;
}

static void take_option(int letter)
{
    switch (letter) {
    case 'r':
        options.ranks = positive(optarg);
        break;
    case 'g':
        options.gpus = positive(optarg);
        break;
    case 'p':
        options.per_process = positive(optarg);
        break;
    case 'd':
        options.deadline = positive(optarg);
        break;
    case 'R':
        options.recover = optarg;
        break;
    case 'F':
        options.open_first = optarg;
        break;
    case 'L':
        options.open_late = optarg;
        break;
    case 'x':
        mark(excepted, optarg);
        break;
    case 'l':
        list();
        break;
    case '?':
        refuse("bad options", "");
    }
}

static void read_arguments(int count, char **arguments)
{
    static const struct option known[] = {
        {"ranks", required_argument, NULL, 'r'},
        {"gpus", required_argument, NULL, 'g'},
        {"per-process", required_argument, NULL, 'p'},
        {"one-thread", no_argument, &options.one_thread, 1},
        {"one-stream", no_argument, &options.one_stream, 1},
        {"init-all", no_argument, &options.init_all, 1},
        {"hosts", no_argument, &options.hosts, 1},
        {"recover", required_argument, NULL, 'R'},
        {"open-first", required_argument, NULL, 'F'},
        {"open-late", required_argument, NULL, 'L'},
        {"deadline", required_argument, NULL, 'd'},
        {"except", required_argument, NULL, 'x'},
        {"list", no_argument, NULL, 'l'},
        {0},
    };

    for (int letter; (letter = getopt_long(count, arguments, "", known, NULL)) != -1;)
        take_option(letter);
    for (int i = optind; i < count; i++)
        mark(chosen, arguments[i]);
    for (size_t i = 0; optind == count && i < COUNT_OF(tests); i++)
        chosen[i] = tests[i].by_default;
}

static void settle_options(void)
{
    options.one_thread |= options.one_stream;
    if (options.init_all)
        options.per_process = options.ranks;
    if (options.ranks < 2 || options.ranks > RANKS_MAX || options.ranks % options.per_process != 0)
        refuse("it takes 2 to 8 ranks, and as many in every process", "");
    if (options.gpus > (options.one_stream ? options.ranks / options.per_process : options.ranks))
        refuse("too many GPUs for these ranks", "");
    if (options.recover && strcmp(options.recover, "abort") != 0 && strcmp(options.recover, "shrink") != 0)
        refuse("cannot recover by ", options.recover);
}

/* Python packages open their own NCCL by its path, whatever the loader has found. */
static void open_library(const char *path)
{
    if (path && !dlopen(path, RTLD_NOW))
        FAIL("%s", dlerror());
}

static void start_process(void)
{
    int version = 0;

    open_library(options.open_first);
    NCCL(ncclGetVersion(&version));
    open_library(options.open_late);
    if (self.first == 0)
        printf("NCCL %d\n", version);
    load_cuda();
}

static void run_test(const struct test *test)
{
    begin_step(test->name, options.deadline);
    barrier();
    skipped = NULL;
    test->run();
    if (self.first == 0 && skipped)
        printf("skip %s: %s\n", test->name, skipped);
    else if (self.first == 0)
        printf("ok %s\n", test->name);
}

static void run_tests(void)
{
    struct gpu gpus[RANKS_MAX];

    self.gpus = gpus;
    for (int i = 0; i < self.count; i++)
        gpu_open(&gpus[i], device_of(self.first + i), options.one_stream && i > 0 ? gpus : NULL);
    for (size_t i = 0; i < COUNT_OF(tests); i++)
        if (chosen[i] && !excepted[i])
            run_test(&tests[i]);
    self.gpus = NULL;
}

int main(int count, char **arguments)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    read_arguments(count, arguments);
    settle_options();
    return run_job(start_process, run_tests);
}
