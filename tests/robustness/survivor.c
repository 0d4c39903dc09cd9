/* Runs one case of what the library must survive. The scripts beside it make the circumstances. */
#include "tests/robustness/survivor.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/robustness/breaker.h"

enum { EXIT_USAGE = 2, DEADLINE = 300 };

static const struct {
    const char *name;
    void (*run)(int number);
    bool starts;
} cases[] = {
#define X(name, starts) {#name, survive_##name, starts},
    CASES(X)
#undef X
};

void adopt_world(gpucoll_comm_t comm)
{
    world = group_of(comm, MPI_COMM_WORLD, false);
    if (gpucoll_device(comm) >= 0)
        gpu_open();
}

void exercise(const struct group *group, size_t bytes)
{
    run_each(group, HOST, bytes);
    if (gpu.context && gpucoll_device(group->comm) >= 0)
        run_each(group, DEVICE, bytes);
}

int main(int argc, char **argv)
{
    const char *rank = getenv("RANK"), *forbidden = getenv("FORBID"), *fatal = getenv("KILL_AT");
    gpucoll_comm_t comm;
    size_t index = 0;
    int failures, level;

    while (index < COUNT_OF(cases) && (argc < 2 || strcmp(argv[1], cases[index].name) != 0))
        index++;
    if (index == COUNT_OF(cases) || !rank) {
        fputs("usage: [FORBID=FUNCTION] [KILL_AT=FUNCTION] gpurun -np N survivor CASE [NUMBER]\n", stderr);
        return EXIT_USAGE;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    breaker_forbid(forbidden ? forbidden : "");
    breaker_kill_at(fatal ? fatal : "");
    check_begin((int)strtol(rank, NULL, 10), argv[1], DEADLINE);
    if (cases[index].starts) {
        MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    } else {
        OK(gpucoll_init(&comm));
        adopt_world(comm);
    }
    cases[index].run(argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0);
    failures = check_failures();
    MPI_Allreduce(MPI_IN_PLACE, &failures, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    OK(gpucoll_finalize());
    if (cases[index].starts)
        MPI_Finalize();
    if (!failures && strcmp(rank, "0") == 0)
        printf("survived %s\n", argv[1]);
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
