/* The first stage of making a communicator: the ranks learn who shares a host or a GPU with whom. */
#ifndef GC_BOOTSTRAP_H
#define GC_BOOTSTRAP_H

#include "runtime/gpu.h"
#include "runtime/team.h"

struct gc_layout {
    int ranks;
    int groups[GC_SCOPE_COUNT]; /* how many GPUs, how many hosts, and 1 */
    int local_rank;
};

/*
 * Collective. Check that the ranks' settings agree, choose `gpu` unless it is `inherited`, and fill in the rest of
 * `team` from its mpi, rank, size and health. The team has a GPU only if every rank has.
 */
gpucoll_status_t gc_bootstrap(struct gc_team *team, struct gc_gpu *gpu, bool inherited, struct gc_layout *layout);

/* Fail if the launcher started several ranks and MPI sees one, as when it belongs to another MPI. */
gpucoll_status_t gc_bootstrap_check_launcher(void);

#endif
