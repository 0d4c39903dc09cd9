/* Set-up when something is missing or fails: all ranks fall back or fail together, and keep nothing. */
#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "runtime/mpi/loader.h"
#include "tests/robustness/breaker.h"
#include "tests/robustness/holdings.h"
#include "tests/robustness/survivor.h"

enum { DEADLINE = 60 };

static void *own_buffer; /* on the device, to register */

/* Touches every page of ordinary and shared buffers of `mebibytes`, and prints the routes. */
void survive_routes(int mebibytes)
{
    for (int space = 0; space < (gpu.context ? 2 : 1); space++) {
        struct batch batch = {&world, space, {FROM_GPUCOLL, FROM_GPUCOLL}, .owner = world.comm};

        run_each(&world, space, 2 * MIB);
        batch_add(&batch, call_of(&world, GPUCOLL_ALLREDUCE, GPUCOLL_INT32, (size_t)mebibytes * MIB));
        batch_run(&batch);
        batch_close(&batch);
        if (world.rank == 0)
            printf("%s route: %s\n", space == HOST ? "host" : "device", route_of(&world, space));
    }
}

/* Every segment has lost its name while in use. Then a rank is killed. */
void survive_private(int victim)
{
    glob_t found;

    exercise(&world, KIB);
    CHECK(holdings_now().segments > 0);
    CHECK(glob("/dev/shm/gpucoll*", 0, NULL, &found) == GLOB_NOMATCH);
    globfree(&found);
    MPI_Barrier(world.mpi);
    if (check_failures())
        return;
    if (world.rank == victim) {
        puts("nothing has a name");
        breaker_kill_at("calloc");
    }
    group_open(NULL);
}

static void check_same(const char *what, const char *mine)
{
    char first[64];

    snprintf(first, sizeof first, "%s", mine);
    MPI_Bcast(first, sizeof first, MPI_CHAR, 0, MPI_COMM_WORLD);
    if (strcmp(first, mine) != 0)
        GIVE_UP("%s is %s here, and %s on rank 0: %s", what, mine, first, gpucoll_last_error());
}

static bool all_succeed(const char *what, gpucoll_status_t status)
{
    check_same(what, gpucoll_status_name(status));
    if (status && !*gpucoll_last_error())
        FAIL("%s fails with no message", what);
    return !status;
}

/* The routes, and a buffer of each kind. Returns whether they are all there. */
static bool furnish(gpucoll_comm_t comm)
{
    void *buffer;

    return all_succeed("gpucoll_comm_prepare", gpucoll_comm_prepare(comm)) &&
           all_succeed("gpucoll_alloc", gpucoll_alloc(comm, 64 * KIB, GPUCOLL_MEMORY_HOST, &buffer)) &&
           all_succeed("gpucoll_alloc", gpucoll_alloc(comm, 64 * KIB, GPUCOLL_MEMORY_AUTO, &buffer)) &&
           all_succeed("gpucoll_register", gpucoll_register(comm, own_buffer, 64 * KIB));
}

/* Whatever set-up has left must work, by the same route on every rank. Returns whether any call goes by another. */
static bool try_out(gpucoll_comm_t comm, const char *const usual[2])
{
    const struct group group = group_of(comm, MPI_COMM_WORLD, false);
    int spaces = gpucoll_device(comm) >= 0 ? 2 : 1;
    bool fell_back = false;

    MPI_Allreduce(MPI_IN_PLACE, &spaces, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    for (int space = 0; space < spaces; space++) {
        const char *route = "none";

        /* A call after a failed gpucoll_comm_prepare() tries again. */
        if (all_succeed("gpucoll_barrier", gpucoll_barrier(comm, stream_of(space), NULL))) {
            struct batch batch = {.group = &group, .space = space};

            batch_add_all(&batch, 4 * KIB);
            batch_run(&batch);
            batch_close(&batch);
            route = route_of(&group, space);
        }
        check_same("the route", route);
        fell_back |= usual && strcmp(route, usual[space]) != 0;
    }
    return fell_back;
}

enum outcome { UNHARMED, FELL_BACK, FAILED, OUTCOMES };

/* *calls becomes the number that the victim made. */
static enum outcome set_up(int victim, int number, bool for_good, int *calls)
{
    const char *const usual[] = {route_of(&world, HOST), gpu.context ? route_of(&world, DEVICE) : ""};
    enum outcome outcome = FAILED;
    gpucoll_comm_t comm = NULL;
    const char *broken;
    char name[96];

    snprintf(name, sizeof name, "call %d fails%s on rank %d", number, for_good ? " for good" : "", victim);
    check_begin(world.rank, name, DEADLINE);
    breaker_arm(world.rank == victim ? number : 0, for_good);
    if (all_succeed("gpucoll_comm_from_mpi", gpucoll_comm_from_mpi(MPI_COMM_WORLD, NULL, &comm)) && furnish(comm))
        outcome = UNHARMED;
    *calls = breaker_disarm(&broken);
    if (broken)
        printf("%s: %s\n", name, broken);
    if (comm && try_out(comm, usual) && outcome == UNHARMED)
        outcome = FELL_BACK;
    if (comm)
        OK(gpucoll_comm_destroy(comm));
    if (check_failures())
        GIVE_UP("see above");
    MPI_Bcast(calls, 1, MPI_INT, victim, MPI_COMM_WORLD);
    return outcome;
}

/* From the last call to the first, since a process that has once lost its watchdog makes fewer calls. */
void survive_each_call(int victim)
{
    const int ways = variable_is("ROBUSTNESS_THOROUGH", "1") ? 2 : 1;
    int calls, unused, tally[OUTCOMES] = {0};
    struct holdings before;

    OK(gpucoll_comm_prepare(world.comm));
    exercise(&world, KIB);
    CU(cuMemAlloc, &own_buffer, 2 * MIB);
    if (set_up(victim, 0, false, &calls) != UNHARMED)
        GIVE_UP("set-up fails by itself");
    before = holdings_now();
    for (int number = calls; number > 0; number--)
        for (int for_good = 0; for_good < ways; for_good++)
            tally[set_up(victim, number, for_good, &unused)]++;
    if (set_up(victim, 0, false, &unused) != UNHARMED)
        GIVE_UP("set-up has not recovered");
    /* A thread that was left waiting inside NCCL for the victim stays there, with what it holds. */
    if (gpu.context && strstr(route_of(&world, DEVICE), "nccl"))
        CHECK(holdings_now().segments == before.segments);
    else
        holdings_check(before);
    if (world.rank == 0)
        printf("%d calls: %d failures did no harm, %d changed a route, %d were errors\n", calls, tally[UNHARMED],
               tally[FELL_BACK], tally[FAILED]);
    CU(cuMemFree, own_buffer);
    CHECK(tally[FELL_BACK] > 0 && tally[FAILED] > 0);
}

/* A failure in one part of a split is an error in the other too. */
void survive_each_in_split(int victim)
{
    const char *broken = "";
    int errors = 0;

    for (int number = 1, more = true; more; number++) {
        gpucoll_comm_t part = NULL, copy = NULL;

        breaker_arm(world.rank == victim ? number : 0, false);
        errors += !all_succeed("gpucoll_comm_split", gpucoll_comm_split(world.comm, world.rank % 2, 0, &part)) ||
                  !all_succeed("gpucoll_comm_dup", gpucoll_comm_dup(world.comm, &copy));
        breaker_disarm(&broken);
        more = broken != NULL;
        MPI_Bcast(&more, 1, MPI_INT, victim, MPI_COMM_WORLD);
        if (part)
            OK(gpucoll_comm_destroy(part));
        if (copy) {
            try_out(copy, NULL);
            OK(gpucoll_comm_destroy(copy));
        }
    }
    CHECK(errors > 0);
}

/* The thread for handles starts at the first one, when the other ranks are already in the call. */
void survive_no_worker(int victim)
{
    gpucoll_request_t request;

    OK(gpucoll_comm_prepare(world.comm));
    breaker_forbid(world.rank == victim ? "pthread_create" : "");
    OK(gpucoll_barrier(world.comm, GPUCOLL_HOST, &request));
    OK(gpucoll_wait(&request));
}

/* What a process does only once, such as to load the driver and start the watchdog, takes a job for each call. */
void survive_first_time(int number)
{
    gpucoll_comm_t comm;
    const char *broken;
    int rank, calls;
    bool made;

    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    OK(gc_mpi_attach()); /* a rank with no plug-in has no way to tell the others */
    breaker_arm(rank == 1 ? number : 0, false);
    made = all_succeed("gpucoll_init", gpucoll_init(&comm));
    calls = breaker_disarm(&broken);
    if (rank == 1)
        printf("call %d of %d: %s\n", number, calls, broken ? broken : "none");
    if (!made)
        OK(gpucoll_init(&comm));
    if (gpucoll_device(comm) >= 0)
        gpu_open();
    try_out(comm, NULL);
}
