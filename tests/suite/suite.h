/* The cases, and the options that they follow. A case runs on every rank, once in each of its spaces. */
#ifndef SUITE_SUITE_H
#define SUITE_SUITE_H

#include "tests/suite/batch.h"
#include "tests/suite/check.h"
#include "tests/suite/gpu.h"

enum start { BY_GPUCOLL_INIT, BY_MPI_INIT, WITHOUT_GPUCOLL_INIT };

extern struct options {
    enum start start;
    const char *routes[2]; /* that each space must take, or NULL */
    int gpus;              /* that the ranks must use in all, or -1 */
    int thin;
    int seed, draws; /* of the property test */
} options;

enum {
    ON_HOST = 1 << HOST,
    ON_DEVICE = 1 << DEVICE,
    ON_BOTH = ON_HOST | ON_DEVICE,
    PEERS = 4,    /* needs two ranks or more */
    LARGE = 8,    /* runs with --large */
    SETS_UP = 16, /* sets up a device route of its own */
    BY_NAME = 32, /* ends the job, or takes gigabytes or long, so it runs only when named in full */
    KERNELS = 64  /* on a GPU, needs those of the library on every route */
};

/* X(file, name, traits) is the function file_name(). */
#define CASES(X)                                            \
    X(setup, routes, ON_BOTH)                               \
    X(setup, placement, ON_HOST)                            \
    X(results, types_and_ops, ON_BOTH)                      \
    X(results, small_counts, ON_BOTH)                       \
    X(results, no_data, ON_BOTH)                            \
    X(results, every_root, ON_BOTH)                         \
    X(results, extremes, ON_BOTH)                           \
    X(results, float_mode, ON_HOST)                         \
    X(results, chunk_edges, ON_BOTH)                        \
    X(results, wide_types, ON_BOTH)                         \
    X(results, near_limit, ON_BOTH)                         \
    X(results, reproducible, ON_BOTH | SETS_UP)             \
    X(results, large, ON_BOTH | LARGE)                      \
    X(random, calls, ON_BOTH | SETS_UP)                     \
    X(huge, calls, ON_BOTH | PEERS | BY_NAME)               \
    X(exact, known, ON_BOTH | KERNELS)                      \
    X(exact, drawn, ON_BOTH | KERNELS)                      \
    X(exact, any_ranks, ON_BOTH | KERNELS | BY_NAME)        \
    X(exact, many_fields, ON_BOTH | KERNELS)                \
    X(exact, long_fields, ON_BOTH | KERNELS)                \
    X(exact, huge, ON_BOTH | KERNELS | BY_NAME)             \
    X(exact, arguments, ON_BOTH)                            \
    X(exact, mismatch, ON_BOTH | KERNELS | PEERS | SETS_UP) \
    X(groups, ring, ON_BOTH | PEERS)                        \
    X(groups, halo, ON_BOTH)                                \
    X(groups, one_sided, ON_BOTH)                           \
    X(groups, disturbed, ON_DEVICE)                         \
    X(groups, many_messages, ON_BOTH)                       \
    X(groups, collectives, ON_BOTH)                         \
    X(groups, many_allreduces, ON_BOTH)                     \
    X(groups, one_launch, ON_DEVICE | PEERS)                \
    X(groups, never_wait, ON_DEVICE | PEERS | SETS_UP)      \
    X(groups, first_call, ON_BOTH | PEERS | SETS_UP)        \
    X(groups, unlike, ON_BOTH | PEERS | SETS_UP)            \
    X(groups, long_run, ON_DEVICE | PEERS | SETS_UP)        \
    X(groups, refusals, ON_BOTH)                            \
    X(arguments, of_collectives, ON_BOTH)                   \
    X(arguments, overlap, ON_BOTH)                          \
    X(arguments, of_pairs, ON_BOTH)                         \
    X(arguments, of_lists, ON_BOTH)                         \
    X(arguments, wrong_memory, ON_DEVICE)                   \
    X(arguments, on_one_rank, ON_BOTH)                      \
    X(arguments, of_other_calls, ON_HOST)                   \
    X(arguments, of_configs, ON_HOST)                       \
    X(streams, slow_kernels, ON_DEVICE)                     \
    X(streams, call_order, ON_DEVICE)                       \
    X(streams, destroyed, ON_DEVICE)                        \
    X(streams, other_context, ON_DEVICE)                    \
    X(streams, apart_from_host, ON_DEVICE | PEERS)          \
    X(streams, wait_for_host, ON_DEVICE)                    \
    X(handles, in_any_order, ON_BOTH)                       \
    X(handles, call_order, ON_HOST)                         \
    X(handles, advance_alone, ON_BOTH)                      \
    X(handles, never_wait, ON_BOTH | PEERS | SETS_UP)       \
    X(handles, wait_alone, ON_DEVICE | PEERS)               \
    X(handles, outlive_communicator, ON_BOTH | SETS_UP)     \
    X(handles, barrier, ON_BOTH | PEERS)                    \
    X(graphs, replay, ON_DEVICE)                            \
    X(graphs, first_call, ON_DEVICE | SETS_UP)              \
    X(graphs, beside_calls, ON_DEVICE)                      \
    X(graphs, outlive_communicator, ON_DEVICE | SETS_UP)    \
    X(graphs, mismatch, ON_DEVICE | PEERS | SETS_UP)        \
    X(memory, from_gpucoll, ON_BOTH)                        \
    X(memory, from_cuda, ON_DEVICE)                         \
    X(memory, registered, ON_BOTH)                          \
    X(memory, alloc, ON_BOTH)                               \
    X(memory, copy, ON_BOTH)                                \
    X(memory, portable, ON_HOST)                            \
    X(symmetric, calls, ON_DEVICE | PEERS | SETS_UP)        \
    X(symmetric, messages, ON_DEVICE | PEERS | SETS_UP)     \
    X(symmetric, registered, ON_DEVICE | PEERS | SETS_UP)   \
    X(symmetric, mismatch, ON_DEVICE | PEERS | SETS_UP)     \
    X(comms, split, ON_BOTH | SETS_UP)                      \
    X(comms, split_in_use, ON_DEVICE | PEERS | SETS_UP)     \
    X(comms, from_mpi, ON_BOTH | SETS_UP)                   \
    X(comms, copies, ON_BOTH | SETS_UP)                     \
    X(comms, native_handles, ON_BOTH)                       \
    X(comms, opposite_orders, ON_HOST | PEERS)              \
    X(comms, threads, ON_HOST)                              \
    X(comms, backends, ON_HOST)                             \
    X(comms, device_choice, ON_DEVICE | SETS_UP)            \
    X(comms, nested_init, ON_HOST)                          \
    X(mpi, keeps_moving, ON_BOTH | PEERS)                   \
    X(mpi, keeps_apart, ON_BOTH)                            \
    X(mpi, advances_requests, ON_BOTH | PEERS)              \
    X(scale, long_group, ON_HOST)                           \
    X(scale, many_buffers, ON_HOST)                         \
    X(scale, long_scans, ON_BOTH)                           \
    X(scale, refused_copies, ON_HOST | PEERS | BY_NAME)     \
    X(resources, warm, ON_BOTH)                             \
    X(resources, bounded, ON_BOTH | SETS_UP)                \
    X(faults, mismatch, ON_BOTH | PEERS | SETS_UP)          \
    X(faults, in_group, ON_DEVICE | PEERS | SETS_UP)        \
    X(faults, wrong_message, ON_BOTH | PEERS | SETS_UP)     \
    X(faults, crossing, ON_DEVICE | PEERS | SETS_UP)        \
    X(faults, timeout, ON_HOST | PEERS)                     \
    X(faults, abort, ON_BOTH | PEERS | BY_NAME)             \
    X(setup, device_reset, ON_DEVICE | BY_NAME)

#define X(file, name, traits) void file##_##name(enum space space);
CASES(X)
#undef X

/* Report the case as skipped. It should return next. */
void skip(const char *reason);
/* Whether --thin keeps the next step of a sweep. It always keeps a case's first. */
bool is_kept(void);
/* Add a call if it is kept, and run the batch once it is full. sweep_end() runs what is left. */
void sweep(struct batch *batch, struct call call);
void sweep_end(struct batch *batch);
/* The program of the README, on stream 0 and GPUCOLL_MEMORY_AUTO. */
void run_portable(const struct group *group);

#endif
