/*
 * The part of MPI that the library uses, in types that do not depend on the MPI. A plug-in for each binary interface
 * fills this table, and does nothing else.
 *
 * Every function calls MPI by its PMPI_ name, so that wrappers see the program's calls alone. Only starting and ending
 * MPI, which the library does for the program, go through them. One that returns an int gives MPI's error code, or 0.
 */
#ifndef GC_MPI_API_H
#define GC_MPI_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The table's name in a plug-in. Its number changes with the table. */
#define GC_MPI_PLUGIN_TABLE gpucoll_mpi_plugin_1

/* MPI's own handles, which are ints or pointers. A null communicator or request is 0. */
typedef uintptr_t gc_mpi_comm, gc_mpi_request, gc_mpi_type, gc_mpi_op;

enum { GC_MPI_NO_PEER = -1, GC_MPI_TEXT_MAX = 256, GC_MPI_ARRIVAL_REQUESTS = 5 };

enum gc_mpi_state { GC_MPI_NOT_STARTED, GC_MPI_RUNNING, GC_MPI_ENDED };
enum gc_mpi_thread_level { GC_MPI_SINGLE, GC_MPI_FUNNELED, GC_MPI_SERIALIZED, GC_MPI_MULTIPLE };

/* clang-format off */
#define GC_MPI_TYPES(X) X(UINT8_T) X(UINT16_T) X(UINT32_T) X(UINT64_T) X(INT32_T) X(INT64_T) X(FLOAT) X(DOUBLE)
#define GC_MPI_OPS(X) X(SUM) X(PROD) X(MIN) X(MAX)
/* clang-format on */

#define X(name) GC_MPI_##name,
enum gc_mpi_type_name { GC_MPI_TYPES(X) };
enum gc_mpi_op_name { GC_MPI_OPS(X) };
#undef X

typedef void gc_mpi_user_function(void *in, void *inout, int *count, void *type);

struct gc_mpi_comm_info {
    int rank, size;
    bool is_inter;
    char name[GC_MPI_TEXT_MAX];
};

struct gc_mpi_envelope {
    bool found;
    int tag, bytes;
};

struct gc_mpi_collective {
    enum gc_mpi_collective_kind {
        GC_MPI_ALLREDUCE,
        GC_MPI_REDUCE,
        GC_MPI_REDUCE_SCATTER,
        GC_MPI_SCAN,
        GC_MPI_EXSCAN,
        GC_MPI_ALLGATHER,
        GC_MPI_GATHER,
        GC_MPI_SCATTER,
        GC_MPI_ALLTOALL,
        GC_MPI_BROADCAST,
    } kind;
    const void *send;
    void *recv; /* a broadcast's one buffer */
    bool in_place;
    int count, root; /* a call that only moves data counts bytes */
    gc_mpi_type type;
    gc_mpi_op op;
};

/* runtime/mpi/arrival_check.c says what these are for. The arrays have an entry for each rank, on a witness alone. */
struct gc_mpi_arrival {
    gc_mpi_request requests[GC_MPI_ARRIVAL_REQUESTS];
    int witnesses[2];
    char here;
    volatile char witnessed[2];
    char *present, *greetings;
    int *counts, *offsets;
};

struct gc_mpi_api {
    enum gc_mpi_state (*state)(void);
    int (*init)(void); /* with MPI_THREAD_MULTIPLE */
    void (*finalize)(void);
    void (*abort)(void);
    void (*at_finalize)(void (*run)(void)); /* once: it runs while collectives still work */
    enum gc_mpi_thread_level (*thread_level)(void);
    bool (*is_thread_main)(void);
    void (*error_string)(int error, char text[static GC_MPI_TEXT_MAX]);
    int (*greatest_tag)(void);
    void (*progress)(void);

    /* The program's communicators. `argument` is the register in which it passed one, whatever the handle's size. */
    gc_mpi_comm (*world)(void);
    gc_mpi_comm (*comm_from_argument)(uintptr_t argument);
    void (*comm_store)(gc_mpi_comm comm, void *variable);
    gc_mpi_comm (*comm_from_fortran)(int handle);
    int (*comm_to_fortran)(gc_mpi_comm comm);
    int (*comm_info)(gc_mpi_comm comm, struct gc_mpi_comm_info *info);
    void (*to_world)(gc_mpi_comm comm, int *ranks, int count); /* a rank that is not in the world stays as it is */

    /* These two block. Errors on the new one return if `returns`, and else end the job. */
    int (*comm_dup)(gc_mpi_comm comm, bool returns, gc_mpi_comm *copy);
    int (*comm_subset)(gc_mpi_comm comm, const int *ranks, int size, bool returns, gc_mpi_comm *part);
    void (*comm_free)(gc_mpi_comm comm);

    int (*isend)(const void *buffer, int bytes, int to, int tag, gc_mpi_comm comm, gc_mpi_request *request);
    int (*irecv)(void *buffer, int bytes, int from, int tag, gc_mpi_comm comm, gc_mpi_request *request);
    int (*recv_init)(void *buffer, int bytes, int from, int tag, gc_mpi_comm comm, gc_mpi_request *request);
    int (*start)(gc_mpi_request request);
    int (*iprobe)(int from, gc_mpi_comm comm, struct gc_mpi_envelope *envelope);
    int (*test)(gc_mpi_request *request, bool *done);
    void (*request_free)(gc_mpi_request *request, bool cancels); /* only a receive can be cancelled */

    gc_mpi_type (*type)(enum gc_mpi_type_name name);
    gc_mpi_type (*type_of_bytes)(int bytes);
    void (*type_free)(gc_mpi_type type);
    gc_mpi_op (*op)(enum gc_mpi_op_name name);
    gc_mpi_op (*op_create)(gc_mpi_user_function *function);
    void (*op_free)(gc_mpi_op op);
    /* It is started with `request`, or runs to its end if that is NULL. */
    int (*collective)(const struct gc_mpi_collective *call, gc_mpi_comm comm, gc_mpi_request *request);
    void (*begin_arrival)(struct gc_mpi_arrival *arrival, gc_mpi_comm comm);
};

#endif
