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
 * | GPUCOLL_HOST        | a handle | It runs in the background, and the call returns at once.                      |
 *
 * On a communicator with no GPU, stream 0 means GPUCOLL_HOST. On one communicator, device calls run in call order
 * whatever their streams, and so do host calls; the two sequences are independent. One thread at a time may use a
 * communicator and its requests. Ranks that share several communicators make their device calls in one order across
 * them all, as NCCL requires.
 *
 * A request advances with no further call. Only one that goes through MPI below MPI_THREAD_MULTIPLE needs its thread to
 * be in gpucoll or in MPI. On such a route, a device call with no request returns when it has ended.
 */
#ifndef GPUCOLL_H
#define GPUCOLL_H

#include <stddef.h>
#include <stdint.h>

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

/** Element types. Our own reductions of 8- and 16-bit floats work in float32 and round once. */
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
    GPUCOLL_FLOAT64 = 11,
    GPUCOLL_COMPLEX64 = 12,     /**< Two float32, the real part first. */
    GPUCOLL_COMPLEX128 = 13,    /**< Two float64, the real part first. */
    GPUCOLL_FLOAT8_E4M3 = 14,   /**< It has no infinity: a result beyond 448 becomes 448. */
    GPUCOLL_FLOAT8_E5M2 = 15,   /**< A finite result beyond 57344 becomes 57344. */
    GPUCOLL_FLOAT32_INDEX = 16, /**< gpucoll_float32_index_t, which is MPI_FLOAT_INT. */
    GPUCOLL_FLOAT64_INDEX = 17, /**< gpucoll_float64_index_t, which is MPI_DOUBLE_INT. */
    GPUCOLL_INT32_INDEX = 18,   /**< gpucoll_int32_index_t, which is MPI_2INT. */
    GPUCOLL_INT64_INDEX = 19    /**< gpucoll_int64_index_t, which is MPI_LONG_INT. */
} gpucoll_type_t;

/** @name A value and where it was found, for GPUCOLL_MINLOC and GPUCOLL_MAXLOC
 * @{ */
typedef struct gpucoll_float32_index {
    float value;
    int32_t index;
} gpucoll_float32_index_t;

typedef struct gpucoll_float64_index {
    double value;
    int32_t index;
} gpucoll_float64_index_t;

typedef struct gpucoll_int32_index {
    int32_t value;
    int32_t index;
} gpucoll_int32_index_t;

typedef struct gpucoll_int64_index {
    int64_t value;
    int32_t index;
} gpucoll_int64_index_t;
/** @} */

/**
 * Reductions. Integers wrap.
 *
 * Integers take all but the last two, floats the first five, complex numbers SUM, PROD and AVG, and the types with an
 * index the last two alone. Any other pair gives GPUCOLL_ERR_ARGUMENT.
 */
typedef enum gpucoll_op {
    GPUCOLL_SUM = 0,
    GPUCOLL_PROD = 1,
    GPUCOLL_MIN = 2, /**< Skips NaN, and puts -0 below +0. */
    GPUCOLL_MAX = 3, /**< Skips NaN, and puts +0 above -0. */
    GPUCOLL_AVG = 4, /**< The sum, divided once by the number of its terms; toward zero for integers. */
    GPUCOLL_BAND = 5,
    GPUCOLL_BOR = 6,
    GPUCOLL_BXOR = 7,
    GPUCOLL_LAND = 8, /**< This and the next two take all but 0 as true, and combine two terms into 0 or 1. */
    GPUCOLL_LOR = 9,
    GPUCOLL_LXOR = 10,
    GPUCOLL_MINLOC = 11, /**< The least value, skipping NaN, with the lowest index of those that equal it. */
    GPUCOLL_MAXLOC = 12  /**< The greatest value, skipping NaN, with the lowest index of those that equal it. */
} gpucoll_op_t;

/** The collectives, for gpucoll_comm_route(). */
typedef enum gpucoll_collective {
    GPUCOLL_ALLREDUCE = 0,
    GPUCOLL_REDUCE_SCATTER = 1,
    GPUCOLL_ALLGATHER = 2,
    GPUCOLL_BROADCAST = 3,
    GPUCOLL_BARRIER = 4,
    GPUCOLL_REDUCE = 5,
    GPUCOLL_GATHER = 6,
    GPUCOLL_SCATTER = 7,
    GPUCOLL_ALLTOALL = 8,
    GPUCOLL_SCAN = 9,
    GPUCOLL_EXSCAN = 10,
    GPUCOLL_ALLGATHERV = 11,
    GPUCOLL_REDUCE_SCATTERV = 12,
    GPUCOLL_GATHERV = 13,
    GPUCOLL_SCATTERV = 14,
    GPUCOLL_ALLTOALLV = 15,
    GPUCOLL_SENDRECV = 16 /**< Also gpucoll_send() and gpucoll_recv(). */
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
struct ncclComm;                                   /* what an ncclComm_t points to */

/** Where the ranks of a new communicator meet, and the secret that admits them. Copy all of it: it is no string. */
typedef struct gpucoll_id {
    char bytes[128];
} gpucoll_id_t;

/** The stream of calls on host buffers. */
#define GPUCOLL_HOST ((gpucoll_stream_t)-1)

#define GPUCOLL_UNSET (-2147483647 - 1) /**< A number in gpucoll_config_t that the environment decides. */
#define GPUCOLL_DEVICE_NONE (-1)        /**< Host buffers only: CUDA is never touched. */
#define GPUCOLL_NO_COLOR (-1)           /**< In gpucoll_comm_split(): this rank joins no part. */
#define GPUCOLL_NO_PEER (-1)            /**< In place of a rank to send to or receive from: nothing moves. */

/** What a fault does, for gpucoll_config_t. */
typedef enum gpucoll_on_fault {
    GPUCOLL_ON_FAULT_ABORT = 1, /**< It is printed, and ends the job. */
    GPUCOLL_ON_FAULT_RETURN = 2 /**< Calls return it, and only the communicator ends. */
} gpucoll_on_fault_t;

/** Options for one communicator. Start from GPUCOLL_CONFIG_INIT. A field that is set wins over the environment. */
typedef struct gpucoll_config {
    size_t size;          /**< sizeof(gpucoll_config_t), so that the struct can grow. */
    int device;           /**< A CUDA ordinal, or GPUCOLL_DEVICE_NONE. */
    const char *backends; /**< An ordered list such as "nccl,mpi". */
    int reproducible;     /**< 1 reduces in rank order, with the same bits on every back end. */
    double timeout;       /**< Seconds of waiting before that is a fault; 0 for no limit. */
    const char *name;     /**< What messages call the communicator. */
    int on_fault;         /**< A gpucoll_on_fault_t. */
} gpucoll_config_t;

/** Leaves every field unset. */
#define GPUCOLL_CONFIG_INIT                                                                              \
    {                                                                                                    \
        sizeof(gpucoll_config_t), GPUCOLL_UNSET, NULL, GPUCOLL_UNSET, GPUCOLL_UNSET, NULL, GPUCOLL_UNSET \
    }

/** @name Communicators
 * Making and destroying one is collective, and a failure on one rank is an error on all.
 * @{ */

/**
 * Get the communicator of all ranks. Under an MPI launcher it starts MPI with MPI_THREAD_MULTIPLE, unless the program
 * has started it. Under torchrun, or where there is no MPI, the ranks must be on one host, and meet over sockets.
 *
 * Calls nest: each returns the same communicator and needs its own gpucoll_finalize(). If the communicator has a GPU,
 * that GPU is current on return.
 */
GPUCOLL_API gpucoll_status_t gpucoll_init(gpucoll_comm_t *world);

/** Undo one gpucoll_init(). The last destroys its communicator, and ends MPI if gpucoll_init() started it. */
GPUCOLL_API gpucoll_status_t gpucoll_finalize(void);

/**
 * Make an id for one gpucoll_comm_from_id(). One process calls this, and hands the id to the ranks by any means.
 *
 * That process need not be a rank. It listens on a TCP port until all ranks have joined, and must live until then.
 */
GPUCOLL_API gpucoll_status_t gpucoll_get_id(gpucoll_id_t *id);

/**
 * Make a communicator of the @p size callers that pass the same @p id, each with its own @p rank. It needs no MPI.
 *
 * It returns once all have come, and that wait follows the communicator's timeout. @p config may be NULL. Between hosts
 * it serves only device buffers, through NCCL, and other calls give GPUCOLL_ERR_UNAVAILABLE.
 * @return GPUCOLL_ERR_ARGUMENT if the id is not valid or has been used; and on every rank, if two pass the same rank or
 *         different sizes. GPUCOLL_ERR_PEER if the process that made the id ends during the wait.
 */
GPUCOLL_API gpucoll_status_t gpucoll_comm_from_id(const gpucoll_id_t *id, int rank, int size,
                                                  const gpucoll_config_t *config, gpucoll_comm_t *comm);

/**
 * Make a communicator of the ranks that pass the same @p color, ordered by @p key and then by their rank in @p comm.
 *
 * It inherits the device and the options of @p comm. A rank that passes GPUCOLL_NO_COLOR gets NULL.
 * @return GPUCOLL_ERR_ARGUMENT, on every rank, if a color is any other negative number.
 */
GPUCOLL_API gpucoll_status_t gpucoll_comm_split(gpucoll_comm_t comm, int color, int key, gpucoll_comm_t *part);

/** Make a communicator with the ranks, device and options of @p comm, whose calls are independent of that one's. */
GPUCOLL_API gpucoll_status_t gpucoll_comm_dup(gpucoll_comm_t comm, gpucoll_comm_t *copy);

/** Change what this rank's messages call @p comm. It is not collective, and a long name is cut short. */
GPUCOLL_API gpucoll_status_t gpucoll_comm_set_name(gpucoll_comm_t comm, const char *name);

/** What messages call @p comm, until that is changed or it is destroyed; "" for a null communicator. */
GPUCOLL_API const char *gpucoll_comm_name(gpucoll_comm_t comm);

/**
 * Get the ncclComm_t that serves @p comm, which keeps it. Collective if the device route is not yet set up.
 *
 * Order your own NCCL calls on it with those of gpucoll, in the same way on every rank. Both ends of a message
 * use gpucoll, or neither does.
 * @return GPUCOLL_ERR_UNAVAILABLE unless device buffers take the route "nccl".
 */
GPUCOLL_API gpucoll_status_t gpucoll_comm_nccl(gpucoll_comm_t comm, struct ncclComm **nccl);

/**
 * Set up every route now, so that no later call waits for peers to do it. It must come before a graph capture.
 *
 * @return GPUCOLL_ERR_UNAVAILABLE if no route at all can be set up.
 */
GPUCOLL_API gpucoll_status_t gpucoll_comm_prepare(gpucoll_comm_t comm);

/** The fault of @p comm, or GPUCOLL_OK if it has had none. It never blocks, and any thread may call it at any time. */
GPUCOLL_API gpucoll_status_t gpucoll_comm_status(gpucoll_comm_t comm);

/**
 * Give @p comm up on this rank: threads and streams that wait in its calls go on, and every call returns
 * GPUCOLL_ERR_PEER. It is not collective, and any thread may call it until gpucoll_comm_destroy(), which must follow.
 *
 * It does not end the job. But a rank that waits for this one, in a call or in its destroy, has a fault.
 */
GPUCOLL_API gpucoll_status_t gpucoll_comm_abort(gpucoll_comm_t comm);

/**
 * Wait for the calls in flight, then free the communicator and what is left of its gpucoll_alloc() buffers.
 *
 * Requests that were not waited on stay valid. Graphs that captured its calls may outlive it, but must not be
 * launched again. It also works after cudaDeviceReset(), and after a fault, which it then returns.
 */
GPUCOLL_API gpucoll_status_t gpucoll_comm_destroy(gpucoll_comm_t comm);

GPUCOLL_API int gpucoll_rank(gpucoll_comm_t comm);       /**< From 0; -1 for a null communicator. */
GPUCOLL_API int gpucoll_size(gpucoll_comm_t comm);       /**< The number of ranks; -1 for a null communicator. */
GPUCOLL_API int gpucoll_local_rank(gpucoll_comm_t comm); /**< The rank among those of @p comm on this host. */
GPUCOLL_API int gpucoll_device(gpucoll_comm_t comm);     /**< The CUDA ordinal, or -1 with no GPU. */

/** @} */

/** @name Collectives
 * Every rank of the communicator makes the same calls in the same order, with the same count, type, op and root.
 * Buffers need only the alignment that C gives their element, and may be null when the count is 0. Buffers that overlap
 * other than in place, or that are the wrong kind of memory for the stream, give GPUCOLL_ERR_ARGUMENT.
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

/** As gpucoll_allreduce(), with the result on @p root alone. Other ranks' @p recv is ignored. */
GPUCOLL_API gpucoll_status_t gpucoll_reduce(const void *send, void *recv, size_t count, gpucoll_type_t type,
                                            gpucoll_op_t op, int root, gpucoll_comm_t comm, gpucoll_stream_t stream,
                                            gpucoll_request_t *request);

/** As gpucoll_allgather(), with the result on @p root alone. Other ranks' @p recv is ignored. */
GPUCOLL_API gpucoll_status_t gpucoll_gather(const void *send, void *recv, size_t send_count, gpucoll_type_t type,
                                            int root, gpucoll_comm_t comm, gpucoll_stream_t stream,
                                            gpucoll_request_t *request);

/** Give rank i block i of @p send on @p root. Other ranks' @p send is ignored. In place: recv is the root's block. */
GPUCOLL_API gpucoll_status_t gpucoll_scatter(const void *send, void *recv, size_t recv_count, gpucoll_type_t type,
                                             int root, gpucoll_comm_t comm, gpucoll_stream_t stream,
                                             gpucoll_request_t *request);

/**
 * Put block j of rank i's @p send in block i of rank j's @p recv. A block has @p count elements.
 *
 * In place: send == recv, on every rank.
 */
GPUCOLL_API gpucoll_status_t gpucoll_alltoall(const void *send, void *recv, size_t count, gpucoll_type_t type,
                                              gpucoll_comm_t comm, gpucoll_stream_t stream, gpucoll_request_t *request);

/** Leave on rank i the combination of ranks 0 to i, in that order. In place: send == recv. */
GPUCOLL_API gpucoll_status_t gpucoll_scan(const void *send, void *recv, size_t count, gpucoll_type_t type,
                                          gpucoll_op_t op, gpucoll_comm_t comm, gpucoll_stream_t stream,
                                          gpucoll_request_t *request);

/** The same for ranks 0 to i - 1. Rank 0's @p recv is ignored, and stays as it was. */
GPUCOLL_API gpucoll_status_t gpucoll_exscan(const void *send, void *recv, size_t count, gpucoll_type_t type,
                                            gpucoll_op_t op, gpucoll_comm_t comm, gpucoll_stream_t stream,
                                            gpucoll_request_t *request);

/** @} */

/** @name Uneven collectives
 * Rank i's block has counts[i] elements, which may be 0, and starts offsets[i] elements into its buffer. With NULL for
 * the offsets, each block follows the one before. The arrays lie in host memory, have an entry for each rank, and are
 * finished with when the call returns. Blocks that are written must not overlap any other, except in place.
 * @{ */

/** As gpucoll_allgather(). All ranks pass the same @p counts, and each sends counts[rank] elements. */
GPUCOLL_API gpucoll_status_t gpucoll_allgatherv(const void *send, void *recv, const size_t *counts,
                                                const size_t *offsets, gpucoll_type_t type, gpucoll_comm_t comm,
                                                gpucoll_stream_t stream, gpucoll_request_t *request);

/** As gpucoll_reduce_scatter(). All ranks pass the same @p counts, and each receives counts[rank] elements. */
GPUCOLL_API gpucoll_status_t gpucoll_reduce_scatterv(const void *send, void *recv, const size_t *counts,
                                                     const size_t *offsets, gpucoll_type_t type, gpucoll_op_t op,
                                                     gpucoll_comm_t comm, gpucoll_stream_t stream,
                                                     gpucoll_request_t *request);

/** As gpucoll_gather(). Only @p root needs @p recv and the arrays; recv_counts[i] is rank i's @p send_count. */
GPUCOLL_API gpucoll_status_t gpucoll_gatherv(const void *send, size_t send_count, void *recv, const size_t *recv_counts,
                                             const size_t *recv_offsets, gpucoll_type_t type, int root,
                                             gpucoll_comm_t comm, gpucoll_stream_t stream, gpucoll_request_t *request);

/** As gpucoll_scatter(). Only @p root needs @p send and the arrays; send_counts[i] is rank i's @p recv_count. */
GPUCOLL_API gpucoll_status_t gpucoll_scatterv(const void *send, const size_t *send_counts, const size_t *send_offsets,
                                              void *recv, size_t recv_count, gpucoll_type_t type, int root,
                                              gpucoll_comm_t comm, gpucoll_stream_t stream, gpucoll_request_t *request);

/**
 * As gpucoll_alltoall(). send_counts[j] on rank i equals recv_counts[i] on rank j.
 *
 * In place: send == recv, with the same counts and offsets on both sides, on every rank.
 */
GPUCOLL_API gpucoll_status_t gpucoll_alltoallv(const void *send, const size_t *send_counts, const size_t *send_offsets,
                                               void *recv, const size_t *recv_counts, const size_t *recv_offsets,
                                               gpucoll_type_t type, gpucoll_comm_t comm, gpucoll_stream_t stream,
                                               gpucoll_request_t *request);

/** @} */

/** @name Exact sums
 * Each result is the mathematically exact sum over all ranks, rounded once to nearest, ties to even. So its bits depend
 * neither on the order of the terms, nor on how ranks share them, nor on the route or any floating-point mode. Nothing
 * overflows or underflows before that rounding. An exact zero is +0. A result is NaN if one of its terms is, or if
 * infinities of both signs meet.
 *
 * Field f of a rank is the @p count elements from f * count, and gives results[f] on every rank. All ranks pass the
 * same type and the same @p fields, which is at most 2^31 - 1. @p count may differ by rank, and may be 0. Inputs are
 * read before @p results is written, so the buffers may overlap. On a stream, all of them are device memory.
 * @{ */

/** Add up each field of @p values. @p type is GPUCOLL_FLOAT32, _FLOAT64, _COMPLEX64 or _COMPLEX128. */
GPUCOLL_API gpucoll_status_t gpucoll_exact_sum(const void *values, size_t count, size_t fields, void *results,
                                               gpucoll_type_t type, gpucoll_comm_t comm, gpucoll_stream_t stream,
                                               gpucoll_request_t *request);

/** Add up x[i] * y[i] in each field, rounding no product. 0 times infinity is NaN. @p type is _FLOAT32 or _FLOAT64. */
GPUCOLL_API gpucoll_status_t gpucoll_exact_dot(const void *x, const void *y, size_t count, size_t fields, void *results,
                                               gpucoll_type_t type, gpucoll_comm_t comm, gpucoll_stream_t stream,
                                               gpucoll_request_t *request);

/** @} */

/** @name Point to point, and groups
 * Messages between two ranks match in call order, and must agree in count and type. Like any call, a send or a receive
 * holds up the communicator's later calls until it is over, and a send may wait for its receive. So those that depend
 * on each other go in one gpucoll_sendrecv() or one group, as does a message from a rank to itself.
 * @{ */

/** Send @p count elements to rank @p to, or GPUCOLL_NO_PEER. */
GPUCOLL_API gpucoll_status_t gpucoll_send(const void *send, size_t count, gpucoll_type_t type, int to,
                                          gpucoll_comm_t comm, gpucoll_stream_t stream, gpucoll_request_t *request);

/** Receive @p count elements from rank @p from, or GPUCOLL_NO_PEER. */
GPUCOLL_API gpucoll_status_t gpucoll_recv(void *recv, size_t count, gpucoll_type_t type, int from, gpucoll_comm_t comm,
                                          gpucoll_stream_t stream, gpucoll_request_t *request);

/** Send and receive at once. The buffers must not overlap. */
GPUCOLL_API gpucoll_status_t gpucoll_sendrecv(const void *send, size_t send_count, int to, void *recv,
                                              size_t recv_count, int from, gpucoll_type_t type, gpucoll_comm_t comm,
                                              gpucoll_stream_t stream, gpucoll_request_t *request);

/**
 * Hold back the calls on @p comm until gpucoll_group_end(). Groups nest, and the outermost counts.
 *
 * The calls all pass the same stream and a NULL request, and none may use what another writes. Their sends and
 * receives go in turns: the first to and from every peer advance together, then the second, and so on. A later turn may
 * wait for an earlier one. So the other ends may be grouped in any way, as long as none of them waits for a later turn.
 *
 * Their collectives follow, and small all-reduces of one type and op that are next to each other travel as one, so all
 * ranks must group their collectives alike.
 *
 * While it holds a call, gpucoll_sync(), gpucoll_free(), gpucoll_deregister(), gpucoll_comm_destroy() and the last
 * gpucoll_finalize() return GPUCOLL_ERR_ARGUMENT and do nothing.
 */
GPUCOLL_API gpucoll_status_t gpucoll_group_start(gpucoll_comm_t comm);

/**
 * Run the calls of the group on their stream, as one call.
 *
 * @param request NULL, or a handle for the whole group. It is left NULL by an empty or an inner group.
 * @return GPUCOLL_ERR_ARGUMENT, with nothing run and the group closed, if one of its calls was refused.
 */
GPUCOLL_API gpucoll_status_t gpucoll_group_end(gpucoll_comm_t comm, gpucoll_request_t *request);

/** @} */

/** @name Waiting
 * A wait, or a test that reports done, frees the request and sets it to NULL. A NULL request is done. While the host
 * waits, the program's own MPI messages keep moving. The host is told of success only once that communicator's
 * collectives and receives that it waited for have been compared with those of the other ranks.
 * @{ */

/** Set @p done to 1 if the collective has completed and to 0 if not, without waiting. */
GPUCOLL_API gpucoll_status_t gpucoll_test(gpucoll_request_t *request, int *done);

/** Return when the collective has completed. */
GPUCOLL_API gpucoll_status_t gpucoll_wait(gpucoll_request_t *request);

/**
 * Hold later work in @p stream until the collective has completed.
 *
 * The host waits only if that is GPUCOLL_HOST, or if the request goes through MPI below MPI_THREAD_MULTIPLE.
 */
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
 * is not NULL even for 0 bytes, and works on any communicator. With GPUCOLL_SYMMETRIC=1, NCCL allocates and registers
 * it, and all ranks must then pass it alike to each collective, as the manual of the C API describes.
 * @return GPUCOLL_ERR_MEMORY, on every rank, if one of them has too little.
 */
GPUCOLL_API gpucoll_status_t gpucoll_alloc(gpucoll_comm_t comm, size_t bytes, gpucoll_memory_t memory, void **buffer);

/** Free a buffer of gpucoll_alloc() once the calls in flight on @p comm are over. Collective, unless it is NULL. */
GPUCOLL_API gpucoll_status_t gpucoll_free(gpucoll_comm_t comm, void *buffer);

/**
 * Let collectives on @p comm skip a copy of memory that the program owns, where its kind and the route allow that.
 *
 * Collective: all ranks pass host memory or all device memory, and @p bytes may differ. Any part of an allocation will
 * do. It must stay allocated until gpucoll_deregister() or the end of the communicator. GPUCOLL_SYMMETRIC=1 acts as
 * in gpucoll_alloc().
 */
GPUCOLL_API gpucoll_status_t gpucoll_register(gpucoll_comm_t comm, void *buffer, size_t bytes);

/** Undo gpucoll_register() once the calls in flight on @p comm are over. Collective. */
GPUCOLL_API gpucoll_status_t gpucoll_deregister(gpucoll_comm_t comm, void *buffer);

/**
 * Copy between any two of host and device memory, in the order of @p stream.
 *
 * It has finished with host memory when it returns. With GPUCOLL_HOST it has finished altogether. A copy to the host
 * waits as gpucoll_sync() does, and returns a fault if one came.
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
 * Ask whether this process can use a back end: "ipc", "peer", "nccl", "shm" or "mpi". The first three initialise CUDA.
 * The first two also try the kernels on the GPU that a communicator would take, and leave no context behind.
 *
 * @return GPUCOLL_OK, or GPUCOLL_ERR_UNAVAILABLE with the reason and the remedy in gpucoll_last_error().
 */
GPUCOLL_API gpucoll_status_t gpucoll_backend_available(const char *backend);

/**
 * Ask which file serves as "cuda" (the driver), "nccl" or "mpi", and its version, loading it if need be.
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

/**
 * The same for a call with this @p count, which is the one that the collective itself would be passed.
 *
 * Where a tuning file takes the call from NCCL, the route is "peer". gpucoll_comm_route() gives "nccl" for all calls of
 * such a communicator. The count of an uneven collective or a message makes no difference.
 */
GPUCOLL_API gpucoll_status_t gpucoll_comm_route_for(gpucoll_comm_t comm, gpucoll_collective_t collective, size_t count,
                                                    gpucoll_type_t type, gpucoll_op_t op, gpucoll_stream_t stream,
                                                    const char **route);

/** @} */

#ifdef __cplusplus
}
#endif

#endif
