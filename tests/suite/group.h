/* A communicator under test, with an MPI communicator of the same ranks through which they compare notes. */
#ifndef SUITE_GROUP_H
#define SUITE_GROUP_H

#include <stdbool.h>

#include <gpucoll_mpi.h>

enum space { HOST, DEVICE };

struct group {
    gpucoll_comm_t comm;
    MPI_Comm mpi;
    int rank, size;
    bool reproducible;
};

extern struct group world;

/* Takes over `mpi`. */
struct group group_of(gpucoll_comm_t comm, MPI_Comm mpi, bool reproducible);
/* A new communicator of all ranks. `config` may be NULL. */
struct group group_open(const gpucoll_config_t *config);
/* The same, named "fragile", on which faults return. `timeout` may be GPUCOLL_UNSET. */
struct group group_open_fragile(double timeout);
struct group group_split(const struct group *parent, int color, int key);
void group_close(struct group *group);
void group_close_broken(struct group *group, gpucoll_status_t fault);

/* The stream on which calls in a space usually go. */
gpucoll_stream_t stream_of(enum space space);
const char *route_of(const struct group *group, enum space space);
bool is_multithreaded(void);
/* Whether a call may keep its caller until the other ranks come, even with a handle or on a stream. */
bool may_block(const struct group *group, enum space space);
/* Whether a request advances while its caller is in MPI, and while it is in neither library. */
bool advances_in_mpi(const struct group *group, enum space space);
bool advances_alone(const struct group *group, enum space space);
/* Whether its device route cannot be captured in a graph. */
bool refuses_capture(const struct group *group);
/* Whether the library's own GPU kernels load on every rank. */
bool has_kernels(void);
bool variable_is(const char *name, const char *value);

#endif
