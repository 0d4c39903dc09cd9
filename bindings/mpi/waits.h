/*
 * The program's messages and waits for requests, as others see them. A profile counts them. The watchdog is shown the
 * one that the main thread is in, so that it can follow a wait through this rank.
 */
#ifndef GM_WAITS_H
#define GM_WAITS_H

#include "bindings/mpi/watch.h"

/* One such call. */
struct gm_wait {
    const char *name;
    unsigned waits_for; /* from enum gpucoll_waits */
    bool polls;         /* it returns at once all the same */
    MPI_Comm comm;
    int to, from;    /* MPI_PROC_NULL if there is none */
    MPI_Count count; /* that it sends */
    MPI_Datatype type;
    const MPI_Request *persistent; /* the request that it makes, if it only prepares the message */
};

/* The main thread writes it, and the watchdog's reads it. One that is read while it changes is still safe to print. */
extern struct gm_shown_wait {
    const char *_Atomic name; /* NULL between waits */
    _Atomic uint64_t serial;
    _Atomic gpucoll_site_t site;
    _Atomic MPI_Comm comm;
    atomic_int peer;
} gm_shown_wait __attribute__((visibility("hidden")));

extern _Thread_local bool gm_is_main_thread;

/* On the thread that has called MPI_Init, and in MPI_Finalize. */
void gm_waits_begin(void);
void gm_waits_end(void);

int gm_find_message_wait(gpucoll_message_wait_t *wait);

void gm_timing_begin(struct gm_wait wait, gpucoll_site_t site, gpucoll_timing_t *timing);
void gm_timing_end(gpucoll_timing_t *timing);

/* So that its starts can be counted as that message. */
void gm_remember_persistent(struct gm_wait wait);

/* Make each of the requests `start`, as a call of its own. */
int gm_time_starts(const char *name, gpucoll_site_t site, int (*start)(MPI_Request *), int count, MPI_Request *handles);

void gm_forget_persistent(MPI_Request handle);

static inline __attribute__((always_inline)) void gm_show_wait(const struct gm_wait *wait, gpucoll_site_t site)
{
    struct gm_shown_wait *shown = &gm_shown_wait;

    atomic_store_explicit(&shown->serial, atomic_load_explicit(&shown->serial, memory_order_relaxed) + 1,
                          memory_order_relaxed);
    atomic_store_explicit(&shown->site, site, memory_order_relaxed);
    atomic_store_explicit(&shown->comm, wait->comm, memory_order_relaxed);
    atomic_store_explicit(&shown->peer,
                          wait->to == MPI_PROC_NULL || wait->to == wait->from ? wait->from
                          : wait->from == MPI_PROC_NULL                       ? wait->to
                                                                              : -1,
                          memory_order_relaxed);
    atomic_store_explicit(&shown->name, wait->name, memory_order_release);
}

/* Evaluate `call`, which makes MPI's `function`. The last arguments are the rest of its struct gm_wait. */
#define GM_SHOWN(function, call, ...)                                                                         \
    __extension__({                                                                                           \
        const struct gm_wait wait = {"MPI_" #function, __VA_ARGS__};                                          \
        const bool is_shown = wait.waits_for && !wait.polls && gm_is_main_thread, is_timed = gm_is_profiling; \
        gpucoll_timing_t timing;                                                                              \
        int returned;                                                                                         \
                                                                                                              \
        if (is_shown)                                                                                         \
            gm_show_wait(&wait, GM_SITE());                                                                   \
        if (__builtin_expect(is_timed, 0))                                                                    \
            gm_timing_begin(wait, GM_SITE(), &timing);                                                        \
        returned = (call);                                                                                    \
        if (__builtin_expect(is_timed, 0))                                                                    \
            gm_timing_end(&timing);                                                                           \
        if (wait.persistent && is_timed && returned == MPI_SUCCESS)                                           \
            gm_remember_persistent(wait);                                                                     \
        if (is_shown)                                                                                         \
            atomic_store_explicit(&gm_shown_wait.name, NULL, memory_order_relaxed);                           \
        returned;                                                                                             \
    })

#endif
