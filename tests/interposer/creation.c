/* Collectives beside a communicator that one rank has begun to make, and the others will make after them. */
#include <pthread.h>
#include <stdatomic.h>

#include "tests/interposer/program.h"

#define WORLD MPI_COMM_WORLD

/* Large ones, of which this many are enough for a set-up. */
enum { CALLS = 20 };

enum { COMMS = 4 };

static void add_up(MPI_Comm comm)
{
    for (int call = 0; call < CALLS; call++) {
        const struct buffer buffer = create(MANY, 0, has_cuda());

        MPI_Allreduce(MPI_IN_PLACE, buffer.at, MANY, MPI_INT, MPI_SUM, comm);
        CHECK(look_at(&buffer)[MANY - 1] == total(MANY - 1));
        destroy(&buffer);
    }
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows neither MPI_Comm_idup nor the tests */
static void complete(MPI_Request request, int way)
{
    MPI_Request requests[] = {MPI_REQUEST_NULL, request};
    MPI_Status statuses[2];
    int done = 0, which[2];

    while (requests[1] != MPI_REQUEST_NULL) {
        if (way == 0)
            MPI_Testany(2, requests, which, &done, statuses);
        else if (way == 1)
            MPI_Waitall(2, requests, statuses);
        else
            PMPI_Wait(&requests[1], statuses);
    }
}

/* The calls are MPI's while the copy is pending, and are taken afterwards. */
static void add_up_beside_idup(MPI_Comm parent, MPI_Comm comm, int way)
{
    const bool is_early = rank == 0 || parent == comm;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Comm copy;

    if (is_early)
        (way == 2 ? PMPI_Comm_idup : MPI_Comm_idup)(parent, &copy, &request);
    add_up(comm);
    if (!is_early)
        MPI_Comm_idup(parent, &copy, &request);
    complete(request, way);
    add_up(comm);
    MPI_Comm_free(&copy);
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

void case_pending_idup(void)
{
    MPI_Comm comms[COMMS] = {copy_of_world(), copy_of_world(), copy_of_world(), copy_of_world()};

    add_up_beside_idup(comms[0], WORLD, 0);
    add_up_beside_idup(WORLD, comms[1], 1);
    add_up_beside_idup(WORLD, comms[2], 2);
    add_up_beside_idup(comms[3], comms[3], 0);
    for (int i = 0; i < COMMS; i++)
        MPI_Comm_free(&comms[i]);
}

static atomic_bool has_begun;

static void *make_copy(void *copy)
{
    has_begun = true;
    *(MPI_Comm *)copy = copy_of_world();
    return NULL;
}

void case_creating_thread(void)
{
    MPI_Comm comm = copy_of_world(), copy;
    const bool is_early = rank == 0;
    pthread_t thread;

    if (is_early)
        CHECK(pthread_create(&thread, NULL, make_copy, &copy) == 0);
    while (is_early && !has_begun)
        sched_yield();
    add_up(comm);
    if (is_early)
        pthread_join(thread, NULL);
    else
        make_copy(&copy);
    add_up(comm);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&comm);
}
