/**
 * @file gpucoll_watch.h
 * What a layer needs to have gpucoll watch and profile calls that another library runs on the host, as our MPI
 * interposer does. Programs do not need it.
 *
 * A watch stands for one of that library's communicators. It moves no data, and never makes a call wait. The
 * watchdogs compare and time its calls beside the program, and report as for any communicator.
 */
#ifndef GPUCOLL_WATCH_H
#define GPUCOLL_WATCH_H

#include "gpucoll_handles.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gpucoll_watch *gpucoll_watch_t; /**< One communicator of the other library's. */

/** Flags that say what a call can wait for. */
enum gpucoll_waits {
    GPUCOLL_WAITS_FOR_SOME = 1,    /**< Ranks to make the collective. */
    GPUCOLL_WAITS_FOR_ALL = 3,     /**< Every rank to make it. */
    GPUCOLL_WAITS_FOR_RECEIVE = 4, /**< Its send to be received. */
    GPUCOLL_WAITS_FOR_SEND = 8,    /**< A message. */
    GPUCOLL_WAITS_LATER = 16,      /**< Nothing: it begins a collective, with a request. */
    GPUCOLL_WAITS_FOR_REQUEST = 44 /**< Anything that a request can stand for. */
};

/** Flags that say how a call has gone. */
enum gpucoll_outcome {
    GPUCOLL_HAS_FAILED = 1,    /**< The program is told so. The watch's calls are no longer compared. */
    GPUCOLL_WAS_STAGED = 2,    /**< Device buffers went through the host. */
    GPUCOLL_HAS_TAKEN_TURN = 4 /**< On a GPU that ranks share without MPS. */
};

/** One call of the program's. */
typedef struct gpucoll_watched_call {
    const char *name;   /**< For the profile. It lasts as long as the process. */
    uint64_t signature; /**< Equal on all ranks of a right program. With 0, the call is only profiled. */
    uint64_t label[2];  /**< For gpucoll_job_t::describe. */
    uint64_t bytes;     /**< That this rank moves. */
    unsigned waits;     /**< From enum gpucoll_waits. */
} gpucoll_watched_call_t;

/** A wait for a message. */
typedef struct gpucoll_message_wait {
    uint64_t serial; /**< Differs from one wait to the next. */
    int peer;        /**< Its rank in the job, or -1 if that is not known. */
    gpucoll_site_t site;
    char text[128]; /**< What reports call it. */
} gpucoll_message_wait_t;

/** The other library's job. The last two functions run on any thread at any time, and must not block. */
typedef struct gpucoll_job {
    int rank; /**< This process's. */
    int size; /**< How many there are. */
    void (*allgather)(const void *own, void *all, size_t bytes);
    void (*describe)(const uint64_t label[2], char *text, size_t size);
    int (*find_message_wait)(gpucoll_message_wait_t *wait); /**< Returns 0 if the program is in none. */
} gpucoll_job_t;

/**
 * Collective, once in a process: begin to watch, and to profile if that is asked for. @p world has all ranks.
 * @return The same on all ranks, one of which has given a warning. Nothing else here may be called after a failure.
 */
GPUCOLL_API gpucoll_status_t gpucoll_watch_job(const gpucoll_job_t *job, const char *name, gpucoll_watch_t *world);

/** 1 if this process records a profile; else 0. */
GPUCOLL_API int gpucoll_is_profiling(void);

/** Send what has been recorded, as the process is about to be killed. It waits for 2 s at most. */
GPUCOLL_API void gpucoll_profile_flush(void);

/**
 * Make a watch, of which this process is @p rank. It is local.
 *
 * @p id is the same on all its ranks, and no other watch has it. @p members has each one's rank in the job, or is NULL
 * if that is its own. NULL if memory has run out.
 */
GPUCOLL_API gpucoll_watch_t gpucoll_watch_create(uint64_t id, const int *members, int size, int rank, const char *name);

/** As they were given. They last as long as @p watch. */
GPUCOLL_API const int *gpucoll_watch_members(gpucoll_watch_t watch);

/** Set what reports and the profile call it from now on. */
GPUCOLL_API void gpucoll_watch_set_name(gpucoll_watch_t watch, const char *name);

/** Have reports on @p comm, which serves calls of @p watch, take its name, and leave its calls out of the profile. */
GPUCOLL_API void gpucoll_comm_serve_watch(gpucoll_comm_t comm, gpucoll_watch_t watch);

/**
 * A collective begins. gpucoll_watch_end() must follow, whatever this returns.
 * @return A fault of the watch's, under GPUCOLL_ON_FAULT=return.
 */
GPUCOLL_API gpucoll_status_t gpucoll_watch_begin(gpucoll_watch_t watch, const gpucoll_watched_call_t *call,
                                                 gpucoll_site_t site);

/** That collective has ended, with flags from enum gpucoll_outcome. */
GPUCOLL_API void gpucoll_watch_end(gpucoll_watch_t watch, unsigned outcome);

/** A call that may overlap others, while it is timed. Its contents are gpucoll's. */
typedef struct gpucoll_timing {
    uint64_t words[8];
} gpucoll_timing_t;

/**
 * Only while this process records a profile: a call begins that is no collective. With no @p watch, it has only
 * requests. It posts a send @p to one rank and a receive @p from one, either of which may be -1.
 */
GPUCOLL_API void gpucoll_watch_time(gpucoll_watch_t watch, const gpucoll_watched_call_t *call, int to, int from,
                                    gpucoll_site_t site, gpucoll_timing_t *timing);

/** That call has ended, with flags from enum gpucoll_outcome. */
GPUCOLL_API void gpucoll_watch_stop(gpucoll_timing_t *timing, unsigned outcome);

/** The program has freed it, in @p call. It is local, and ranks that have made more calls get a report. */
GPUCOLL_API void gpucoll_watch_destroy(gpucoll_watch_t watch, const gpucoll_watched_call_t *call, gpucoll_site_t site);

/**
 * The program has made its last call, @p call. All ranks are now to add up what this returns, and pass the sum to
 * gpucoll_watch_job_end(). It is 0 if they have agreed on every watch that there ever was.
 *
 * @p has_failed becomes 1 if any call here has; else 0. If one has on any rank, the sum means nothing, so pass 0.
 */
GPUCOLL_API uint64_t gpucoll_watch_job_close(const gpucoll_watched_call_t *call, gpucoll_site_t site, int *has_failed);

/** Report a @p sum other than 0 as a fault, and end all watches. */
GPUCOLL_API gpucoll_status_t gpucoll_watch_job_end(uint64_t sum);

#ifdef __cplusplus
}
#endif

#endif
