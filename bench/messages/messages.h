/*
 * A plain MPI program that times what --accelerate-mpi does with messages and non-blocking collectives. The baseline is
 * what a program does without it: it calls MPI's own functions, and copies device buffers through pinned memory.
 */
#ifndef BENCH_MESSAGES_H
#define BENCH_MESSAGES_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

/* clang-format off */
#define TIMED_FUNCTIONS(X) \
    X(Send) X(Recv) X(Isend) X(Irecv) X(Wait) X(Waitall) \
    X(Iallgather) X(Iallreduce) X(Ialltoall) X(Ibcast) X(Ireduce) X(Ireduce_scatter_block) X(Iscan)
/* clang-format on */

struct mpi {
#define X(name) __typeof__(MPI_##name) *name; /* NOLINT(bugprone-macro-parentheses) */
    TIMED_FUNCTIONS(X)
#undef X
};

struct buffers {
    char *send, *recv;
    char *pinned_send, *pinned_recv; /* NULL unless the first two are on the device */
};

/* One of the two ways to do the same work. */
struct method {
    const struct mpi *mpi;
    const struct buffers *buffers;
    bool stages;       /* it copies device buffers by hand */
    char *send, *recv; /* what MPI is given */
};

/* A row of a table. */
struct trial {
    void (*run)(const struct method *method, const struct trial *trial);
    const void *details; /* for `run` */
    size_t bytes;        /* from the start of each buffer, that a run may touch */
    int operations;      /* in a run; the times are for one */
};

extern int rank, ranks;

/* The sweeps stop here, if they have not by themselves. */
extern size_t most_bytes;

_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

void find_functions(void);
void print_heading(const char *title, const char *first_column);

/* Check that both methods give the same data, time them in turns, and print the medians. Every rank calls it. */
void compare(const struct trial *trial, const struct buffers *buffers, const char *label, ...)
    __attribute__((format(printf, 3, 4)));

void *allocate(size_t bytes) __attribute__((returns_nonnull));
struct buffers buffers_create(size_t bytes, bool on_device);
void buffers_destroy(const struct buffers *buffers);

/* Floats that differ between ranks, and whose sums are exact. */
void fill(void *host, size_t bytes);

/* The hand-written copies, of that range of the buffers. They do nothing unless the method stages. */
void stage_send(const struct method *method, size_t offset, size_t bytes);
void stage_recv(const struct method *method, size_t offset, size_t bytes);

/* A square of doubles, and the bytes from one of its rows or columns to the next. */
struct face {
    void *start;
    size_t row, column;
};

bool gpu_is_loaded(void);
void gpu_open(void);
void *gpu_allocate(size_t bytes);
void *gpu_allocate_pinned(size_t bytes);
void gpu_free(void *memory);
void gpu_free_pinned(void *memory);

/* These two start work in the default stream. */
void gpu_copy(void *to, const void *from, size_t bytes);
void gpu_copy_face(struct face to, struct face from, size_t edge);
void gpu_wait(void);

void time_host_messages(void);
void time_host_collectives(void);
void time_messages(void);
void time_faces(void);
void time_pending(void);
void time_collectives(void);

#endif
