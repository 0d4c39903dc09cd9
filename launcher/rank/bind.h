/* Putting a rank in its place: its CPUs, and the GPUs that it sees. */
#ifndef GC_RANK_BIND_H
#define GC_RANK_BIND_H

#include "launcher/job/mpirun.h"
#include "launcher/job/spec.h"

/*
 * Bind this process and set its environment, for the program to inherit. Returns how many ranks use its GPU, itself
 * included, or 0 if it has none.
 */
int gc_bind_rank(const struct gc_node *node, const struct gc_options *options, const struct gc_identity *identity,
                 const char *job);

/* All of `devices`, as CUDA_VISIBLE_DEVICES would list them. The caller frees it. */
char *gc_list_devices(const struct gc_devices *devices);

#endif
