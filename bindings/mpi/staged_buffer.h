/* The host copy of one buffer of a collective, and the arguments that describe it to MPI. */
#ifndef GM_STAGED_BUFFER_H
#define GM_STAGED_BUFFER_H

#include "bindings/mpi/piece.h"

enum { GM_NO_BLOCK = -1, GM_ALL_BLOCKS = -2 };

/* What this rank does with the buffer. */
struct gm_buffer_use {
    int blocks;
    const int *peers; /* NULL, or for each block a rank: that of MPI_PROC_NULL is not touched */
    int read;         /* which block is an input: its number, or one of the above */
    bool writes;      /* all but a block that alone is read */
    int spare_types;  /* null entries that MPI may read after an array of types */
};

/* Zeroed, it is closed. */
struct gm_staged_buffer {
    struct gm_part *parts;
    int part_count;
    void *offsets;       /* in place of the program's */
    MPI_Datatype *types; /* likewise */
};

/*
 * If the buffer is on a GPU, copy its input to the host, and change the arguments to match. `blocks` is NULL if they
 * are even. These return an MPI code, and call no error handler. Close the buffer whatever the result.
 */
int gm_stage_blocks(struct gm_staged_buffer *staged, struct gm_buffer *buffer, struct gm_blocks *blocks,
                    const struct gm_buffer_use *use);

/* The same for a reduction's `count` elements, whose type must stay. The first `written` of them are a result. */
int gm_stage_operand(struct gm_staged_buffer *staged, struct gm_buffer *buffer, MPI_Count count, bool reads,
                     MPI_Count written);

/* It needs neither the program's arrays nor its types. */
int gm_staged_buffer_write_back(const struct gm_staged_buffer *staged);

void gm_staged_buffer_close(struct gm_staged_buffer *staged);

#endif
