/* The first stage of making a communicator: the ranks learn who shares a host or a GPU with whom. */
#ifndef GC_BOOTSTRAP_LOCALITY_H
#define GC_BOOTSTRAP_LOCALITY_H

#include "runtime/bootstrap/team.h"
#include "runtime/cuda/gpu.h"

struct gc_locality {
    int ranks;
    int groups[GC_SCOPE_COUNT]; /* how many GPUs, how many hosts, and 1 */
    int local_rank;
    bool has_tuning; /* any rank names a tuning file */
};

/*
 * Collective. Check that the ranks' settings agree, choose `gpu` unless it is `inherited`, and fill in the rest of
 * `team` from its bootstrap, rank, size, settings and fault. The team has a GPU only if every rank has.
 */
gpucoll_status_t gc_locality_find(struct gc_team *team, struct gc_gpu *gpu, bool inherited, struct gc_locality *layout);

#endif
