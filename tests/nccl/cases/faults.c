/*
 * Mistakes and accidents that leave NCCL hanging or wrong. Each needs a process for each rank.
 *
 * By default a rank carries on as if all were well, so it is for the library to end the job. With --recover it waits
 * to be told, prints what it was told, and goes on with the first ranks: all but the last, or rank 0 alone.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/nccl/cases.h"

static const struct spec all_reduce = {ALL_REDUCE, 1000, ncclFloat32, .op = ncclSum};

static bool is_last(void)
{
    return self.first == options.ranks - 1;
}

static struct comm healthy_comm(void)
{
    CHECK(options.per_process == 1);

    struct comm comm = comm_open();

    exercise(&comm);
    barrier();
    return comm;
}

static void wait_for_report(ncclComm_t handle)
{
    int error;

    while ((error = async_error(handle)) == ncclSuccess)
        sleep_ms(10);
    CHECK(error != ncclInProgress);

    const char *report = ncclGetLastError(handle);

    printf("rank %d got error %d: %.*s\n", self.first, error, (int)strcspn(report, "\n"), report);
}

static struct comm shrunk(struct comm *comm, int survivors)
{
    struct comm child = comm_of_first(survivors);
    int excluded[RANKS_MAX];

    for (int rank = survivors; rank < options.ranks; rank++)
        excluded[rank - survivors] = rank;
    NCCL(ncclCommShrink(comm->members->handle, excluded, options.ranks - survivors, &child.members->handle, NULL,
                        NCCL_SHRINK_ABORT));
    return child;
}

static void recover(struct comm *comm, int survivors)
{
    const bool survives = self.first < survivors, shrinks = strcmp(options.recover, "shrink") == 0;
    struct comm next = survives && shrinks ? shrunk(comm, survivors) : (struct comm){0};

    comm_abort(comm);
    CU(cuStreamSynchronize, self.gpus->streams[FIRST_STREAM]);
    if (!survives)
        return;
    if (!shrinks)
        next = comm_open_with(survivors, NULL);
    comm_check(&next);
    exercise(&next);
    comm_destroy(&next);
    printf("rank %d went on\n", self.first);
}

/* The call itself may already return the fault. */
static void suffer(struct comm *comm, struct spec spec, int survivors)
{
    struct call call = call_make(comm, spec);

    call_fill(&call);
    call_try(&call);
    if (options.recover) {
        wait_for_report(comm->members->handle);
        recover(comm, survivors);
    } else {
        call_wait(&call);
        ncclCommDestroy(comm->members->handle);
    }
    call_free(&call);
}

static void disagree(struct spec usual, struct spec odd)
{
    struct comm comm = healthy_comm();

    suffer(&comm, is_last() ? odd : usual, options.ranks - 1);
}

void faults_count(void)
{
    disagree(all_reduce, (struct spec){ALL_REDUCE, 999, ncclFloat32, .op = ncclSum});
}

void faults_operation(void)
{
    disagree(all_reduce, (struct spec){ALL_REDUCE, 1000, ncclFloat32, .op = ncclMax});
}

void faults_message(void)
{
    disagree((struct spec){SHIFT, 1000, ncclInt32, .root = 1}, (struct spec){SHIFT, 999, ncclInt32, .root = 1});
}

void faults_graph(void)
{
    const struct spec spec = {ALL_REDUCE, 1000, ncclFloat32, .op = is_last() ? ncclMax : ncclSum};
    struct comm comm = healthy_comm();
    struct graph graph;

    graph_capture(&graph, &comm, &spec, 1, false);
    graph_launch(&graph);
    if (options.recover)
        wait_for_report(comm.members->handle);
    call_wait(graph.calls);
    graph_destroy(&graph);
    if (options.recover)
        recover(&comm, options.ranks - 1);
    else
        ncclCommDestroy(comm.members->handle);
}

/* The wrong result has been read by the time of the abort. */
void faults_then_abort(void)
{
    struct comm comm = healthy_comm();
    struct call call =
        call_make(&comm, (struct spec){ALL_REDUCE, 1000, ncclFloat32, .op = is_last() ? ncclMax : ncclSum});

    call_try(&call);
    call_wait(&call);
    comm_abort(&comm);
}

void faults_graph_stall(void)
{
    struct comm comm = healthy_comm();
    struct graph graph;

    graph_capture(&graph, &comm, &all_reduce, 1, false);
    if (is_last())
        wait_for_other_processes_to_end();
    graph_launch(&graph);
    call_wait(graph.calls);
}

void faults_others_destroy(void)
{
    struct comm comm = healthy_comm();

    if (self.first == 0)
        suffer(&comm, all_reduce, 1);
    else
        ncclCommDestroy(comm.members->handle);
}

void faults_others_exit(void)
{
    struct comm comm = healthy_comm();

    if (self.first > 0)
        exit(0);
    suffer(&comm, all_reduce, 1);
}

void faults_kill(void)
{
    struct comm comm = healthy_comm();

    if (is_last())
        raise(SIGKILL);
    suffer(&comm, all_reduce, options.ranks - 1);
}

void faults_stall(void)
{
    struct comm comm = healthy_comm();

    if (is_last()) {
        wait_for_other_processes_to_end();
        comm_abort(&comm);
    } else {
        suffer(&comm, all_reduce, options.ranks - 1);
    }
}
