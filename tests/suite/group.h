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
struct group group_split(const struct group *parent, int color, int key);
void group_close(struct group *group);

/* The stream on which calls in a space usually go. */
gpucoll_stream_t stream_of(enum space space);
const char *route_of(const struct group *group, enum space space);
bool is_multithreaded(void);
/* Whether a call may keep its caller until the other ranks come, even with a handle or on a stream. */
bool may_block(const struct group *group, enum space space);
bool variable_is(const char *name, const char *value);

#endif
