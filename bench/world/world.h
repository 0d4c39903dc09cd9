/*
 * How the ranks of a run meet, and talk outside the timed calls: through MPI where there is one, and otherwise through
 * a communicator of gpucoll's that is never timed. An error in any function here ends the job.
 */
#ifndef BENCH_WORLD_WORLD_H
#define BENCH_WORLD_WORLD_H

#include "bench/common/collectives.h"

struct bench_place {
    int rank, ranks;
    int node_rank, node_ranks; /* among the ranks on this machine */
};

struct bench_world {
    struct bench_place (*place)(void); /* the caller's; zeros until the ranks have met */

    /* All of these are collective. */
    struct bench_place (*open)(bool needs_threads);
    void (*close)(void);
    gpucoll_status_t (*create_comm)(const gpucoll_config_t *config, gpucoll_comm_t *comm);
    void (*barrier)(void);
    void (*broadcast)(void *bytes, size_t size); /* from rank 0 */
    void (*gather)(const void *own, void *all_on_rank_0, size_t size);
    void (*allreduce)(void *values, int count, gpucoll_type_t type, gpucoll_op_t op);
    void (*node_allgather)(const void *own, void *all, size_t size);
    void *(*node_share)(size_t size); /* zeroed memory until close(), or NULL and errno; once in a run */

    /* With no MPI, the rest are NULL. */
    void (*abort)(int status);
    void (*progress)(void);
    const char *(*mpi_version)(void);
    void (*mpi_call)(const struct bench_call *call);
};

/* It needs the ranks to be on one host, and works under any launcher. */
extern const struct bench_world bench_world_without_mpi;

/* In the module for each family of MPI. */
__attribute__((visibility("default"))) extern const struct bench_world bench_world_of_mpi;

/*
 * Collective. Turn each process of bench_world into `count` ranks: the caller, and new threads that run `rank_main`.
 * Those end in close(). This world has no create_comm() and no mpi_call().
 */
void bench_world_add_threads(int count, int (*rank_main)(void));

/* Choose the MPI that libgpucoll would, or none. NULL after an error, which it has printed. */
const struct bench_world *bench_world_find(void);

#endif
