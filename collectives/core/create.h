/* Making communicators. */
#ifndef GC_CORE_CREATE_H
#define GC_CORE_CREATE_H

#include "collectives/core/comm.h"
#include "runtime/mpi/api.h"

/* One rank's options. A mistake in them is kept until there is a way to tell the other ranks. */
struct gc_comm_options {
    struct gc_settings settings;
    enum gc_owner owner;
    gpucoll_status_t status;
    char error[GC_MESSAGE_MAX];
};

/* `name` serves unless the config has one. */
void gc_comm_options_load(struct gc_comm_options *options, const gpucoll_config_t *config, const char *name,
                          enum gc_owner owner);

/* Collective. It takes over `bootstrap`, even when it fails. */
gpucoll_status_t gc_comm_create(struct gc_bootstrap *bootstrap, const struct gc_comm_options *options,
                                gpucoll_comm_t *comm);

/* Collective. The same, for the program's intracommunicator `mpi`. */
gpucoll_status_t gc_comm_create_from_mpi(gc_mpi_comm mpi, const gpucoll_config_t *config, const char *name,
                                         gpucoll_comm_t *comm);

/* Collective, within a set-up. Its name is that of `comm`, with `suffix`. */
gpucoll_status_t gc_comm_split(gpucoll_comm_t comm, int color, int key, const char *suffix, gpucoll_comm_t *part);

/* Collective among `size` of its ranks, in order, of which this is number `rank`. `comm` may have had a fault. */
gpucoll_status_t gc_comm_shrink(gpucoll_comm_t comm, const int *ranks, int size, int rank, gpucoll_comm_t *part);

#endif
