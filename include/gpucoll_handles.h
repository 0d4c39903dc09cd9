/**
 * @file gpucoll_handles.h
 * What bindings for other languages need. MPI communicators are the integers that Fortran has for them, which are the
 * same in the binary interface of every MPI, so this needs no MPI header.
 */
#ifndef GPUCOLL_HANDLES_H
#define GPUCOLL_HANDLES_H

#include "gpucoll.h"

#ifdef __cplusplus
extern "C" {
#endif

/** As gpucoll_comm_from_mpi(), for the @p handle that MPI_Comm_c2f() gives. */
GPUCOLL_API gpucoll_status_t gpucoll_comm_from_handle(int handle, const gpucoll_config_t *config, gpucoll_comm_t *comm);

/** As gpucoll_comm_mpi(), giving a @p handle for MPI_Comm_f2c(). */
GPUCOLL_API gpucoll_status_t gpucoll_comm_handle(gpucoll_comm_t comm, int *handle);

/**
 * Count a call that the binding's own checks stopped as one that the library refused: an open group will not run, and
 * ranks that wait for the call are told the @p reason. It is local, and does nothing if @p comm is NULL.
 */
GPUCOLL_API void gpucoll_comm_refuse(gpucoll_comm_t comm, const char *reason);

/**
 * Say in which order the elements of the next calls' arrays lie in memory, so that ranks compare that like the count.
 *
 * @p layout is 0 for C's order, or any number that stands for another, such as a hash of the shape and the strides. It
 * holds for every even collective on @p comm until it is set again. It is local, and does nothing if @p comm is NULL.
 */
GPUCOLL_API void gpucoll_comm_set_layout(gpucoll_comm_t comm, uint64_t layout);

/** Where a program makes a call: the call's return address, or what gpucoll_site_create() gave. NULL is unknown. */
typedef const void *gpucoll_site_t;

/**
 * The site of a @p line of a script. It copies the names, and lasts as long as the process. Keep it: this call is slow.
 * @return NULL once the process has 16384 different ones.
 */
GPUCOLL_API gpucoll_site_t gpucoll_site_create(const char *function, const char *file, int line);

/**
 * Give the site of the next call on @p comm, for reports and the profile. Otherwise it is that call's return address.
 *
 * It is local, and does nothing if @p comm is NULL.
 */
GPUCOLL_API void gpucoll_comm_set_site(gpucoll_comm_t comm, gpucoll_site_t site);

/**
 * The same with the return address of the function that calls this, for a wrapper in a language that cannot name it.
 *
 * It must not be that function's last statement, which a compiler may turn into a jump.
 */
GPUCOLL_API void gpucoll_comm_set_caller_site(gpucoll_comm_t comm);

/**
 * The program's site, for a function that was called through wrappers. It is quick after the first call from each.
 *
 * @p site and @p frame are that function's `__builtin_return_address(0)` and `__builtin_frame_address(0)`. The wrappers
 * must stay loaded. With no @p is_wrapper, there is one.
 * @return The first return address above @p site for which @p is_wrapper gives 0, or the last that could be found.
 */
GPUCOLL_API gpucoll_site_t gpucoll_site_find(gpucoll_site_t site, const void *frame, int (*is_wrapper)(gpucoll_site_t));

/**
 * Writes at most @p size bytes, a final zero included, and returns the call's site. It runs on any thread at any time,
 * and must not block.
 */
typedef gpucoll_site_t gpucoll_label_fn(const void *context, char *text, size_t size);

/**
 * Have reports on @p comm show what @p label writes, which is the program's own latest call, in place of our calls.
 *
 * The binding must finish each of its calls before it begins the next. @p context must last until @p comm is destroyed.
 * Call it once at most. It is local, and does nothing if @p comm is NULL.
 */
GPUCOLL_API void gpucoll_comm_set_label(gpucoll_comm_t comm, gpucoll_label_fn *label, const void *context);

/**
 * Reduce on @p comm as a program expects of MPI. Every rank calls it, before its first reduction.
 *
 * A NaN of float32 or float64 wins every minimum and maximum, with an index or without. Blocking calls on the `shm`
 * route compute in the calling thread's floating-point mode. It is local, and does nothing if @p comm is NULL.
 */
GPUCOLL_API void gpucoll_comm_use_mpi_arithmetic(gpucoll_comm_t comm);

/**
 * Set inout[i] to in[i] @p op inout[i] in host memory, with the bits that such a communicator would give.
 * @return GPUCOLL_ERR_ARGUMENT if @p op has no meaning for @p type, or a buffer is NULL or not aligned.
 */
GPUCOLL_API gpucoll_status_t gpucoll_reduce_local(const void *in, void *inout, size_t count, gpucoll_type_t type,
                                                  gpucoll_op_t op);

/** 1 if this thread rounds to nearest, keeps subnormals and traps nothing, as a GPU does; else 0. */
GPUCOLL_API int gpucoll_float_mode_is_default(void);

/** 1 if this rank's GPU in @p comm runs under MPS; else 0. */
GPUCOLL_API int gpucoll_comm_has_mps(gpucoll_comm_t comm);

/** A number that is equal in the processes that gpucoll takes to share a host. */
GPUCOLL_API uint64_t gpucoll_host_id(void);

/** 1 if GPUCOLL_REPRODUCIBLE asks for rank order in this process; else 0. */
GPUCOLL_API int gpucoll_is_reproducible(void);

/** 1 if gpucoll started the calling thread to do its work, which passes only host memory to MPI; else 0. */
GPUCOLL_API int gpucoll_thread_is_helper(void);

/** A thread of gpucoll's that calls one function once for each ticket, in order. The function must not call MPI. */
typedef struct gpucoll_worker *gpucoll_worker_t;

/** Start one that calls @p serve with @p context. Its waits follow @p comm, which must outlive it. */
GPUCOLL_API gpucoll_status_t gpucoll_worker_create(gpucoll_comm_t comm, void (*serve)(void *context), void *context,
                                                   gpucoll_worker_t *worker);

/** Ask for one more call, and return its ticket. */
GPUCOLL_API uint32_t gpucoll_worker_issue(gpucoll_worker_t worker);

/**
 * 1 once @p ticket has been served; else 0, which it is only without @p may_block. A thread that blocks keeps MPI
 * moving, and makes the calls itself if the worker has not begun.
 */
GPUCOLL_API int gpucoll_worker_wait(gpucoll_worker_t worker, uint32_t ticket, int may_block);

/** Serve what is left, and end the thread. It does nothing if @p worker is NULL. */
GPUCOLL_API void gpucoll_worker_destroy(gpucoll_worker_t worker);

#define GPUCOLL_PATTERN_DIMENSIONS 8 /**< The most that a gpucoll_pattern_t has. */

/** Bytes that lie together. A segment reaches to the next one's position, and the last to the end of the unit. */
typedef struct gpucoll_segment {
    int64_t offset;    /**< In memory, from the start of the unit. */
    uint64_t position; /**< In the unit's packed form. */
} gpucoll_segment_t;

/** Copies of all that is inside it, at equal steps. */
typedef struct gpucoll_dimension {
    uint64_t count; /**< At least 1. */
    int64_t stride; /**< In bytes. */
} gpucoll_dimension_t;

/** Where the bytes of an array lie, in packed order. An element repeats a unit of segments along each dimension. */
typedef struct gpucoll_pattern {
    uint64_t id;                 /**< Not 0, and never that of other segments: the GPU keeps a copy of them. */
    int64_t origin;              /**< From the array's address to its first unit. */
    int64_t extent;              /**< From one element to the next. */
    uint64_t unit_bytes;         /**< Of data in a unit. */
    gpucoll_segment_t *segments; /**< NULL if a unit has no gaps. */
    size_t segment_count;        /**< 0 if a unit has no gaps. */
    int dimension_count;         /**< 0 if an element is one unit. */
    gpucoll_dimension_t dimensions[GPUCOLL_PATTERN_DIMENSIONS]; /**< The innermost first. */
} gpucoll_pattern_t;

/**
 * Gather the first @p bytes of data from @p array, which is on the GPU of the current CUDA context, with a kernel.
 *
 * @p packed is memory of any kind. The copy runs in the thread's own default stream, and has ended on return.
 * @return GPUCOLL_ERR_UNAVAILABLE if gpucoll has no kernels for that GPU, or GPUCOLL_ERR_MEMORY if the GPU is full.
 *         Nothing has been copied then.
 */
GPUCOLL_API gpucoll_status_t gpucoll_pack(const gpucoll_pattern_t *pattern, const void *array, void *packed,
                                          size_t bytes);

/** The reverse of gpucoll_pack(). It writes no other byte of @p array. */
GPUCOLL_API gpucoll_status_t gpucoll_unpack(const gpucoll_pattern_t *pattern, void *array, const void *packed,
                                            size_t bytes);

/** Whether a group is open on @p comm, so that a call will run after it has returned. */
GPUCOLL_API int gpucoll_comm_in_group(gpucoll_comm_t comm);

/** Whether @p buffer cannot be a compiler's temporary: it is static, on a GPU, registered, or being received into. */
GPUCOLL_API int gpucoll_comm_is_variable(gpucoll_comm_t comm, const void *buffer, size_t bytes);

/**
 * Before a call in a group or with a request, point @p send to a copy if it may be a compiler's temporary. It is none
 * if it is device memory, is registered, or overlaps @p recv or that of a call in flight.
 */
GPUCOLL_API gpucoll_status_t gpucoll_comm_copy_send(gpucoll_comm_t comm, const void **send, size_t send_bytes,
                                                    const void *recv, size_t recv_bytes, gpucoll_stream_t stream);

/** After such a call or the end of a group, keep its copies until its @p request, which may be NULL, is done. */
GPUCOLL_API void gpucoll_comm_tie_copies(gpucoll_comm_t comm, const gpucoll_request_t *request);

/**
 * Call gpucoll_finalize() when the process exits, if its status is 0. With any other it waits for no rank.
 *
 * Exit handlers run in reverse order, so call this as late as possible, for it to run before those of CUDA.
 */
GPUCOLL_API gpucoll_status_t gpucoll_finalize_at_exit(void);

#ifdef __cplusplus
}
#endif

#endif
