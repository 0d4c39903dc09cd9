#include "tests/cuda_aware/blockers.h"

#include <sched.h>

#include "tests/cuda_aware/numbers.h"

enum { TAG = 9, FIRST = 6 };

static void pass_numbers(enum memory_kind kind)
{
    if (rank == 0)
        receive_numbers(SMALL, FIRST, kind, 1, TAG);
    if (rank == 1)
        send_numbers(SMALL, FIRST, MALLOC, 0, TAG);
}

static void in_host_recv(MPI_Comm comm)
{
    (void)comm;
    pass_numbers(MALLOC);
}

static void in_device_recv(MPI_Comm comm)
{
    (void)comm;
    pass_numbers(DEVICE);
}

/* Whether this is the rank that waits for the empty message. */
static bool expects_signal(MPI_Comm comm)
{
    if (rank == 1)
        MPI_Send(NULL, 0, MPI_INT, 0, TAG, comm);
    return rank == 0;
}

static void in_probe(MPI_Comm comm)
{
    if (!expects_signal(comm))
        return;
    MPI_Probe(1, TAG, comm, MPI_STATUS_IGNORE);
    MPI_Recv(NULL, 0, MPI_INT, 1, TAG, comm, MPI_STATUS_IGNORE);
}

static void in_improbe(MPI_Comm comm)
{
    MPI_Message message;

    if (!expects_signal(comm))
        return;
    for (int found = false; !found; sched_yield())
        MPI_Improbe(1, TAG, comm, &found, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(NULL, 0, MPI_INT, &message, MPI_STATUS_IGNORE);
}

static void in_waitany(MPI_Comm comm)
{
    MPI_Request request;
    int index;

    if (!expects_signal(comm))
        return;
    MPI_Irecv(NULL, 0, MPI_INT, 1, TAG, comm, &request);
    MPI_Waitany(1, &request, &index, MPI_STATUS_IGNORE);
}

static void in_test(MPI_Comm comm)
{
    MPI_Request request;

    if (!expects_signal(comm))
        return;
    MPI_Irecv(NULL, 0, MPI_INT, 1, TAG, comm, &request);
    for (int done = false; !done; sched_yield())
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

static void in_ssend(MPI_Comm comm)
{
    if (rank == 0)
        MPI_Ssend(NULL, 0, MPI_INT, 1, TAG, comm);
    if (rank == 1)
        MPI_Recv(NULL, 0, MPI_INT, 0, TAG, comm, MPI_STATUS_IGNORE);
}

static void in_sendrecv(MPI_Comm comm)
{
    if (rank < 2)
        MPI_Sendrecv(NULL, 0, MPI_INT, !rank, TAG, NULL, 0, MPI_INT, !rank, TAG, comm, MPI_STATUS_IGNORE);
}

static void in_barrier(MPI_Comm comm)
{
    MPI_Barrier(comm);
}

static void in_allreduce(MPI_Comm comm)
{
    int highest;

    MPI_Allreduce(&rank, &highest, 1, MPI_INT, MPI_MAX, comm);
    CHECK(highest == ranks - 1);
}

static void in_split(MPI_Comm comm)
{
    MPI_Comm part;

    MPI_Comm_split(comm, 0, 0, &part);
    MPI_Comm_free(&part);
}

const struct blocker blockers[] = {
    {"a host MPI_Recv", in_host_recv}, {"a device MPI_Recv", in_device_recv}, {"MPI_Probe", in_probe},
    {"MPI_Improbe", in_improbe},       {"MPI_Waitany", in_waitany},           {"MPI_Test", in_test},
    {"MPI_Ssend", in_ssend},           {"MPI_Sendrecv", in_sendrecv},         {"MPI_Barrier", in_barrier},
    {"MPI_Allreduce", in_allreduce},   {"MPI_Comm_split", in_split},          {NULL, NULL},
};
