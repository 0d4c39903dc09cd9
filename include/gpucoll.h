/**
 * @file gpucoll.h
 * Collectives on GPU streams and on the host. This header needs no CUDA, NCCL or MPI header.
 *
 * Every collective takes a stream and a request, which together say how it runs:
 *
 * | stream              | request  | what happens                                                                  |
 * | ------------------- | -------- | ----------------------------------------------------------------------------- |
 * | a CUDA stream, or 0 | NULL     | Device buffers. It takes its place in the stream, and the call returns.       |
 * | a CUDA stream, or 0 | a handle | It starts after the work now in the stream, and runs beside later work.       |
 * | GPUCOLL_HOST        | NULL     | Host buffers. The call returns when the result is there.                      |
 * | GPUCOLL_HOST        | a handle | It runs in the background, and advances with no further call.                 |
 *
 * On a communicator with no GPU, stream 0 means GPUCOLL_HOST. On one communicator, device calls run in call order
 * whatever their streams, and so do host calls; the two sequences are independent. One thread at a time may use a
 * communicator and its requests.
 */
#ifndef GPUCOLL_H
#define GPUCOLL_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define GPUCOLL_API __attribute__((visibility("default")))
#else
#define GPUCOLL_API
#endif

#define GPUCOLL_VERSION_MAJOR 0
#define GPUCOLL_VERSION_MINOR 1
#define GPUCOLL_VERSION_PATCH 0

/** What a call returns. After anything but GPUCOLL_OK, gpucoll_last_error() has the cause and the remedy. */
typedef enum gpucoll_status {
    GPUCOLL_OK = 0,
    GPUCOLL_ERR_ARGUMENT = 1,    /**< Nothing was done, and the communicator stays usable. */
    GPUCOLL_ERR_UNAVAILABLE = 2, /**< Nothing here can serve the call. The communicator stays usable. */
    GPUCOLL_ERR_MEMORY = 3,      /**< Host, shared, pinned or device memory ran out. */
    GPUCOLL_ERR_MISMATCH = 4,    /**< A fault: the ranks made different calls. */
    GPUCOLL_ERR_PEER = 5,        /**< A fault: another rank failed or left. */
    GPUCOLL_ERR_TIMEOUT = 6,     /**< A fault: a wait passed the communicator's limit. */
    GPUCOLL_ERR_SYSTEM = 7       /**< The operating system, MPI, CUDA or NCCL reported an error. */
} gpucoll_status_t;

/** Element types. Our own reductions of 16-bit floats work in float32 and round once. */
typedef enum gpucoll_type {
    GPUCOLL_INT8 = 0,
    GPUCOLL_UINT8 = 1,
    GPUCOLL_INT16 = 2,
    GPUCOLL_UINT16 = 3,
    GPUCOLL_INT32 = 4,
    GPUCOLL_UINT32 = 5,
    GPUCOLL_INT64 = 6,
    GPUCOLL_UINT64 = 7,
    GPUCOLL_FLOAT16 = 8,
    GPUCOLL_BFLOAT16 = 9,
    GPUCOLL_FLOAT32 = 10,
    GPUCOLL_FLOAT64 = 11
} gpucoll_type_t;

/** Reductions. Integers wrap. */
typedef enum gpucoll_op {
    GPUCOLL_SUM = 0,
    GPUCOLL_PROD = 1,
    GPUCOLL_MIN = 2, /**< Skips NaN, and puts -0 below +0. */
    GPUCOLL_MAX = 3, /**< Skips NaN, and puts +0 above -0. */
    GPUCOLL_AVG = 4  /**< The sum, divided once by the number of ranks; toward zero for integers. */
} gpucoll_op_t;

/** The collectives, for gpucoll_comm_route(). */
typedef enum gpucoll_collective {
    GPUCOLL_ALLREDUCE = 0,
    GPUCOLL_REDUCE_SCATTER = 1,
    GPUCOLL_ALLGATHER = 2,
    GPUCOLL_BROADCAST = 3,
    GPUCOLL_BARRIER = 4
} gpucoll_collective_t;

/** Where gpucoll_alloc() puts a buffer. */
typedef enum gpucoll_memory {
    GPUCOLL_MEMORY_AUTO = 0, /**< On the communicator's GPU if it has one, else on the host. */
    GPUCOLL_MEMORY_HOST = 1,
    GPUCOLL_MEMORY_DEVICE = 2
} gpucoll_memory_t;

typedef struct gpucoll_comm *gpucoll_comm_t;       /**< A group of ranks. */
typedef struct gpucoll_request *gpucoll_request_t; /**< A collective in flight. */
typedef struct CUstream_st *gpucoll_stream_t;      /**< A cudaStream_t or a CUstream fits with no cast. */

/** The stream of calls on host buffers. */
#define GPUCOLL_HOST ((gpucoll_stream_t)-1)

#define GPUCOLL_UNSET (-2147483647 - 1) /**< A number in gpucoll_config_t that the environment decides. */
#define GPUCOLL_DEVICE_NONE (-1)        /**< Host buffers only: CUDA is never touched. */

/** Options for one communicator. Start from GPUCOLL_CONFIG_INIT. A field that is set wins over the environment. */
typedef struct gpucoll_config {
    size_t size;          /**< sizeof(gpucoll_config_t), so that the struct can grow. */
    int device;           /**< A CUDA ordinal, or GPUCOLL_DEVICE_NONE. */
    const char *backends; /**< An ordered list such as "nccl,mpi". */
    int reproducible;     /**< 1 reduces in rank order, with the same bits on every back end. */
    double timeout;       /**< Seconds of waiting before that is a fault; 0 for no limit. */
    const char *name;     /**< What messages call the communicator. */
} gpucoll_config_t;

/** Leaves every field unset. */
#define GPUCOLL_CONFIG_INIT                                                               \
    {                                                                                     \
        sizeof(gpucoll_config_t), GPUCOLL_UNSET, NULL, GPUCOLL_UNSET, GPUCOLL_UNSET, NULL \
    }

/** @name Communicators
 * Making and destroying one is collective, and a failure on one rank is an error on all.
 * @{ */

/**
 * Get the communicator of all ranks, starting MPI with MPI_THREAD_MULTIPLE unless the program has started it.
 *
 * Calls nest: each returns the same communicator and needs its own gpucoll_finalize(). If the communicator has a GPU,
 * that GPU is current on return.
 */
GPUCOLL_API gpucoll_status_t gpucoll_init(gpucoll_comm_t *world);

/** Undo one gpucoll_init(). The last destroys its communicator, and ends MPI if gpucoll_init() started it. */
GPUCOLL_API gpucoll_status_t gpucoll_finalize(void);

/**
 * Make a communicator of the ranks that pass the same @p color, ordered by @p key and then by their rank in @p comm.
 *
 * It inherits the device and the options of @p comm.
 * @return GPUCOLL_ERR_ARGUMENT, on every rank, if a color is negative.
 */
GPUCOLL_API gpucoll_status_t gpucoll_comm_split(gpucoll_comm_t comm, int color, int key, gpucoll_comm_t *part);

/**
 * Set up every route now, so that no later call waits for peers to do it. It must come before a graph capture.
 *
 * @return GPUCOLL_ERR_UNAVAILABLE if no route at all can be set up.
 */
GPUCOLL_API gpucoll_status_t gpucoll_comm_prepare(gpucoll_comm_t comm);

/**
 * Wait for the calls in flight, then free the communicator and what is left of its gpucoll_alloc() buffers.
 *
 * Requests that were not waited on stay valid. Destroy the graphs that captured its calls first.
 */
GPUCOLL_API gpucoll_status_t gpucoll_comm_destroy(gpucoll_comm_t comm);

GPUCOLL_API int gpucoll_rank(gpucoll_comm_t comm);       /**< From 0; -1 for a null communicator. */
GPUCOLL_API int gpucoll_size(gpucoll_comm_t comm);       /**< The number of ranks; -1 for a null communicator. */
GPUCOLL_API int gpucoll_local_rank(gpucoll_comm_t comm); /**< The rank among those of @p comm on this host. */
GPUCOLL_API int gpucoll_device(gpucoll_comm_t comm);     /**< The CUDA ordinal, or -1 with no GPU. */

/** @} */

/** @name Collectives
 * Every rank of the communicator makes the same calls in the same order, with the same count, type, op and root.
 * Buffers need only the alignment of their element, and may be null when the count is 0. Buffers that overlap other
 * than in place, or that are the wrong kind of memory for the stream, give GPUCOLL_ERR_ARGUMENT.
 * @{ */

/** Combine @p count elements from every rank, and leave the same bits on all of them. In place: send == recv. */
GPUCOLL_API gpucoll_status_t gpucoll_allreduce(const void *send, void *recv, size_t count, gpucoll_type_t type,
                                               gpucoll_op_t op, gpucoll_comm_t comm, gpucoll_stream_t stream,
                                               gpucoll_request_t *request);

/**
 * Combine size * @p recv_count elements from every rank, and leave block i of the result on rank i.
 *
 * In place: recv is this rank's block of send.
 */
GPUCOLL_API gpucoll_status_t gpucoll_reduce_scatter(const void *send, void *recv, size_t recv_count,
                                                    gpucoll_type_t type, gpucoll_op_t op, gpucoll_comm_t comm,
                                                    gpucoll_stream_t stream, gpucoll_request_t *request);

/** Put rank i's @p send_count elements in block i of @p recv on every rank. In place: send is this rank's block. */
GPUCOLL_API gpucoll_status_t gpucoll_allgather(const void *send, void *recv, size_t send_count, gpucoll_type_t type,
                                               gpucoll_comm_t comm, gpucoll_stream_t stream,
                                               gpucoll_request_t *request);

/** Copy @p send on @p root to @p recv on every rank. Other ranks' @p send is ignored. In place: send == recv. */
GPUCOLL_API gpucoll_status_t gpucoll_broadcast(const void *send, void *recv, size_t count, gpucoll_type_t type,
                                               int root, gpucoll_comm_t comm, gpucoll_stream_t stream,
                                               gpucoll_request_t *request);

/** Complete once every rank's @p stream has reached the barrier. */
GPUCOLL_API gpucoll_status_t gpucoll_barrier(gpucoll_comm_t comm, gpucoll_stream_t stream, gpucoll_request_t *request);

/** @} */

/** @name Waiting
 * A wait, or a test that reports done, frees the request and sets it to NULL. A NULL request is done. While the host
 * waits, the program's own MPI messages keep moving.
 * @{ */

/** Set @p done to 1 if the collective has completed and to 0 if not, without waiting. */
GPUCOLL_API gpucoll_status_t gpucoll_test(gpucoll_request_t *request, int *done);

/** Return when the collective has completed. */
GPUCOLL_API gpucoll_status_t gpucoll_wait(gpucoll_request_t *request);

/** Hold later work in @p stream until the collective has completed. The host waits only if that is GPUCOLL_HOST. */
GPUCOLL_API gpucoll_status_t gpucoll_stream_wait(gpucoll_request_t *request, gpucoll_stream_t stream);

/** Wait for all work in @p stream (for GPUCOLL_HOST, the host calls of @p comm), and return a fault if one came. */
GPUCOLL_API gpucoll_status_t gpucoll_sync(gpucoll_comm_t comm, gpucoll_stream_t stream);

/** @} */

/** @name Memory
 * @{ */

/**
 * Allocate a buffer that the other ranks of @p comm can reach, so that collectives on @p comm can skip a copy.
 *
 * Collective: @p memory is the same on all ranks, and @p bytes may differ. The buffer is aligned to 256 bytes or more,
 * is not NULL even for 0 bytes, and works on any communicator.
 * @return GPUCOLL_ERR_MEMORY, on every rank, if one of them has too little.
 */
GPUCOLL_API gpucoll_status_t gpucoll_alloc(gpucoll_comm_t comm, size_t bytes, gpucoll_memory_t memory, void **buffer);

/** Free a buffer of gpucoll_alloc() once the calls in flight on @p comm are over. Collective, unless it is NULL. */
GPUCOLL_API gpucoll_status_t gpucoll_free(gpucoll_comm_t comm, void *buffer);

/**
 * Copy between any two of host and device memory, in the order of @p stream.
 *
 * It has finished with host memory when it returns. With GPUCOLL_HOST it has finished altogether.
 */
GPUCOLL_API gpucoll_status_t gpucoll_copy(gpucoll_comm_t comm, void *to, const void *from, size_t bytes,
                                          gpucoll_stream_t stream);

/** @} */

/** @name Questions
 * None of these is collective.
 * @{ */

/** This thread's last error: the cause, then the remedy on a line of its own. Never NULL. */
GPUCOLL_API const char *gpucoll_last_error(void);

/** The name of a status, such as "GPUCOLL_ERR_ARGUMENT". */
GPUCOLL_API const char *gpucoll_status_name(gpucoll_status_t status);

/** The version of the library that is loaded, such as "0.1.0". */
GPUCOLL_API const char *gpucoll_version(void);

/** The bytes in one element, or 0 for an unknown type. */
GPUCOLL_API size_t gpucoll_type_size(gpucoll_type_t type);

/**
 * Ask whether this process can use a back end: "ipc", "nccl", "shm" or "mpi". The first two initialise CUDA.
 *
 * @return GPUCOLL_OK, or GPUCOLL_ERR_UNAVAILABLE with the reason and the remedy in gpucoll_last_error().
 */
GPUCOLL_API gpucoll_status_t gpucoll_backend_available(const char *backend);

/**
 * Ask which file serves as "cuda" (the driver) or "nccl", and its version, loading it if need be.
 *
 * Either result may be NULL. The strings last as long as the process.
 * @return GPUCOLL_ERR_UNAVAILABLE if there is none.
 */
GPUCOLL_API gpucoll_status_t gpucoll_library(const char *library, const char **path, const char **version);

/**
 * Ask which route a call would take: "shm", "shm+mpi", "ipc", "nccl", "ipc+nccl", "staged(shm)" and so on.
 *
 * "a+b" runs a inside groups of ranks and b between them. Until the route is set up, this is the one that will be
 * tried first. The string lasts as long as the communicator.
 * @return GPUCOLL_ERR_UNAVAILABLE if the call would.
 */
GPUCOLL_API gpucoll_status_t gpucoll_comm_route(gpucoll_comm_t comm, gpucoll_collective_t collective,
                                                gpucoll_type_t type, gpucoll_op_t op, gpucoll_stream_t stream,
                                                const char **route);

/** @} */

#ifdef __cplusplus
}
#endif

#endif
