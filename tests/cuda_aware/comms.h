/* The communicators that the draws use. Errors on them are returned. */
#ifndef CUDA_AWARE_COMMS_H
#define CUDA_AWARE_COMMS_H

#include "tests/cuda_aware/program.h"

struct comm {
    const char *name;
    MPI_Comm handle;
    int rank, size;
    int peers; /* the size of the group that messages go to */
    bool inter, cartesian;
    int side; /* of an intercommunicator: 0 or 1 */
    int sources[MAX_RANKS], destinations[MAX_RANKS], in_degree, out_degree;
};

enum comm_choice { ANY_COMM, INTRA_COMM, TOPOLOGY_COMM };

void create_comms(void);
void free_comms(void);
const struct comm *draw_comm(enum comm_choice choice);

/* The argument for this rank. A leaf is a rank that has a block for the root, or gets one from it. */
int draw_root(const struct comm *comm, bool *is_root, bool *is_leaf);

#endif
