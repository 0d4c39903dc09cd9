/* Ten times the usual number of messages and buffers, and the ways in which large blocks are copied. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "tests/suite/suite.h"

/* The sends take the peers in turn, and the receives one peer after the other. */
void scale_long_group(enum space space)
{
    const int rounds = 20000 / world.size, total = rounds * world.size;
    int *out = allocate((size_t)total * sizeof *out), *in = allocate((size_t)total * sizeof *in), wrong = 0;

    OK(gpucoll_group_start(world.comm));
    for (int i = 0; i < total; i++) {
        out[i] = i / world.size * world.size + world.rank;
        OK(gpucoll_send(&out[i], 1, GPUCOLL_INT32, i % world.size, world.comm, stream_of(space), NULL));
    }
    for (int peer = world.size - 1; peer >= 0; peer--)
        for (int i = peer; i < total; i += world.size)
            OK(gpucoll_recv(&in[i], 1, GPUCOLL_INT32, peer, world.comm, stream_of(space), NULL));
    OK(gpucoll_group_end(world.comm, NULL));
    for (int i = 0; i < total; i++)
        wrong += in[i] != i;
    CHECK(wrong == 0);
    free(in);
    free(out);
}

/* Buffers come and go out of order, so addresses are used again. */
void scale_many_buffers(enum space space)
{
    enum { BUFFERS = 120, COUNT = 8192, STRIDE = 37 };
    void *buffers[BUFFERS] = {0};
    int wrong = 0;

    for (int step = 0; step < 2 * BUFFERS; step++) {
        void **buffer = &buffers[step * STRIDE % BUFFERS];
        int *send = buffers[(step + BUFFERS - 1) * STRIDE % BUFFERS], *recv;

        if (*buffer)
            OK(gpucoll_free(world.comm, *buffer));
        OK(gpucoll_alloc(world.comm, (size_t)(COUNT + step) * sizeof(int), GPUCOLL_MEMORY_HOST, buffer));
        if (!send)
            continue;
        recv = (int *)*buffer + step;
        for (int i = 0; i < COUNT; i++)
            send[i] = step + i;
        OK(gpucoll_allreduce(send, recv, COUNT, GPUCOLL_INT32, GPUCOLL_SUM, world.comm, stream_of(space), NULL));
        for (int i = 0; i < COUNT; i++)
            wrong += recv[i] != (step + i) * world.size;
    }
    CHECK(wrong == 0);
    for (int i = 0; i < BUFFERS; i++)
        OK(gpucoll_free(world.comm, buffers[i]));
}

/* Long enough to go from rank to rank in pieces, and to end in a short one. */
void scale_long_scans(enum space space)
{
    static const int kinds[] = {GPUCOLL_SCAN, GPUCOLL_EXSCAN};
    struct batch batch = {.group = &world, .space = space};

    for (size_t i = 0; i < 2 * COUNT_OF(kinds); i++)
        batch_add(&batch, (struct call){kinds[i / 2], GPUCOLL_FLOAT32, .op = GPUCOLL_SUM, .count = 300 * KIB + 3,
                                        .in_place = i % 2});
    batch_run(&batch);
    batch_close(&batch);
}

static bool forbid_copies_between_processes(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };

    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(rules), rules}) == 0;
}

/* The kernel refuses one rank: in the first call of communicators that were set up before, and in a later set-up. */
void scale_refused_copies(enum space space)
{
    static const int kinds[] = {GPUCOLL_BROADCAST, GPUCOLL_BROADCAST, GPUCOLL_SCATTER, GPUCOLL_ALLTOALL};
    struct group groups[COUNT_OF(kinds)], later;
    int is_forbidden;

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        groups[i] = group_open(NULL);
        run_each(&groups[i], space, KIB);
    }
    is_forbidden = world.rank != 1 || forbid_copies_between_processes();
    MPI_Bcast(&is_forbidden, 1, MPI_INT, 1, world.mpi);
    if (!is_forbidden)
        skip("the kernel has no seccomp filters");
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        struct batch batch = {.group = &groups[i], .space = space};

        batch_add(&batch,
                  (struct call){kinds[i], GPUCOLL_INT32, .count = 64 * KIB + 1, .root = i == 1, .in_place = i < 2});
        batch_run(&batch);
        batch_run(&batch);
        batch_close(&batch);
        group_close(&groups[i]);
    }
    later = group_open(NULL);
    run_each(&later, space, MIB);
    group_close(&later);
}
