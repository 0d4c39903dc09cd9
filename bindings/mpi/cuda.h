/* The CUDA driver, if the program has loaded it. We never load or start it, so a program without CUDA stays so. */
#ifndef GM_CUDA_H
#define GM_CUDA_H

#include <stdbool.h>
#include <stdint.h>

#include <gpucoll.h>

enum { GM_HOST = -1 };

/* The GPU that holds `address`, or GM_HOST for all that the processor can reach, such as managed memory. */
int gm_cuda_locate(const void *address);

bool gm_cuda_is_loaded(void);

/* False only if no address is a GPU's. It takes a few nanoseconds. */
bool gm_cuda_may_be_loaded(void);

/* Whether `address` is host memory that is pinned now. A reset of the device unpins it. This needs no context. */
bool gm_cuda_is_pinned(const void *address);

/*
 * A host address stays one while this is the same, and not 0. A stamp is a tick of the clock with no driver loaded:
 * nobody frees a buffer, loads and starts CUDA, and gets the same address from there, within a few milliseconds.
 */
int64_t gm_cuda_stamp(void);

/* For when the program has no buffer on `device`, and so may have reset it. False on failure. */
bool gm_cuda_revive(int device);

/*
 * Make a context of `device` current, and keep out of graph captures, until gm_cuda_leave(). False on failure.
 *
 * The calls below need that. Their copies come after the program's work in the default streams, which are the legacy
 * one and the calling thread's.
 */
bool gm_cuda_enter(int device);
void gm_cuda_leave(void);

/* Copy, and wait for that. */
bool gm_cuda_copy(void *to, const void *from, size_t bytes);

enum { GM_SHORT_UPLOAD = 64 << 10 };

/* The same for fewer bytes than that, from pinned memory to the GPU. */
bool gm_cuda_upload_short(char *to, const char *from, size_t bytes);

/* Rows of `width` bytes on one side of a copy. */
struct gm_rows {
    const void *first;
    int64_t pitch;
};

/* Whether the driver copies such rows all in one. */
static inline bool gm_is_2d_pitch(int64_t pitch, size_t width)
{
    return pitch >= (int64_t)width && pitch <= INT32_MAX;
}

/* Copy `count` rows. The copy has finished after gm_cuda_wait(). */
bool gm_cuda_copy_rows(struct gm_rows to, struct gm_rows from, size_t width, size_t count);

/* Pin whole pages for every GPU, and return the context that holds them so. NULL, in silence, on failure. */
struct CUctx_st *gm_cuda_pin(void *memory, size_t bytes);

/* True unless `memory` stays pinned. It needs no current context, and `context` may have gone. */
bool gm_cuda_unpin(void *memory, struct CUctx_st *context);

/* Wait for this thread's copies, or also for the work that a copy would come after. */
bool gm_cuda_wait(void);
bool gm_cuda_wait_for_program(void);

/* A stream that waits for no other. Zeroed, there is none. */
struct gm_stream {
    gpucoll_stream_t handle;
    void *page; /* pinned in its context, and so for as long as that lives */
    struct CUctx_st *context;
};

bool gm_stream_create(struct gm_stream *stream);

/* Whether the program has reset its device since. These two need no context. */
bool gm_stream_is_lost(const struct gm_stream *stream);
void gm_stream_destroy(struct gm_stream *stream);

#endif
