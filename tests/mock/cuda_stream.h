/*
 * Streams, events and captures inside the mock driver. One lock guards them all, and every function here needs it
 * held. Streams and events are never freed, so a handle that is used after its destruction is caught.
 */
#ifndef MOCK_CUDA_STREAM_H
#define MOCK_CUDA_STREAM_H

#include <pthread.h>

#include "tests/mock/cuda_driver.h"

enum { BRANCHES_MAX = 32 };

/* For each stream of a capture, how many of its operations come before this point. */
struct frontier {
    struct capture *capture; /* NULL outside one */
    unsigned seen[BRANCHES_MAX];
};

struct operation {
    struct operation *next;
    void (*run)(const void *payload);
    struct mark *after;
    size_t after_count;
    size_t bytes;
    max_align_t payload[];
};

struct CUstream_st {
    uint32_t magic;
    gc_CUstream next;
    unsigned long long id;
    int gpu;
    bool blocking; /* takes turns with the legacy stream */
    struct operation *first, **end;
    uint64_t issued, finished;
    uint64_t lazy_event; /* the number of an operation that is no work to the driver, or 0 */
    pthread_cond_t changed;
    struct frontier frontier;
    int branch;
};

struct CUevent_st {
    uint32_t magic;
    gc_CUevent next;
    int gpu;
    bool timed;
    struct mark mark;
    uint64_t time;
    struct frontier frontier;
};

extern pthread_mutex_t streams_lock;

/* The stream behind a handle, which must belong to the current context. */
int resolve(const char *function, gc_CUstream handle, gc_CUstream *stream);
bool is_legacy(gc_CUstream stream);
struct operation *operation_of(struct work work);
/* Queue `work` to run after `after`, and give its end. This may wait for room. */
struct mark append(gc_CUstream stream, struct work work, struct mark after);
void wait_until(struct mark mark);
void record(gc_CUevent event, gc_CUstream stream);
int check_event(const char *function, gc_CUevent event, bool any_context);

/* cuda_capture.c */
int capture_work(const char *function, gc_CUstream stream, struct work work);
int capture_wait(gc_CUstream stream, gc_CUevent event);
int capture_external_wait(gc_CUstream stream, gc_CUevent event);
/* Spoil a capture that is still going, and complain. */
int spoil(struct capture *capture, int error, const char *function, const char *why);
/* The legacy stream may not be used while a blocking stream of its GPU is in a capture. */
int check_implicit_wait(const char *function, int gpu);

static inline int unlock(int error)
{
    pthread_mutex_unlock(&streams_lock);
    return error;
}

#endif
