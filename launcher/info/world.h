/*
 * How the ranks of --check talk about their results: on a communicator apart from those under test. Its options are
 * its own, so it works even where the user's settings allow no route. If one of its calls fails, the process exits.
 */
#ifndef GC_INFO_WORLD_H
#define GC_INFO_WORLD_H

#include <stdbool.h>

#include "runtime/base/error.h"

gpucoll_status_t gc_world_open(void);
void gc_world_close(void);

int gc_world_rank(void);
int gc_world_size(void);

/* All of these are collective. */
bool gc_world_all(bool condition);
double gc_world_max(double value);
void gc_world_broadcast(void *bytes, size_t size, int root);
void gc_world_gather(const void *own, void *all_on_rank_0, size_t size);

/* True if every rank's `status` is OK; else `error` gets the last error of the lowest rank that failed. */
bool gc_world_agree(gpucoll_status_t status, char error[static GC_MESSAGE_MAX]);

/* Make another communicator of all ranks, with `config` and the user's settings. */
gpucoll_status_t gc_world_create_comm(const gpucoll_config_t *config, gpucoll_comm_t *comm);

#endif
