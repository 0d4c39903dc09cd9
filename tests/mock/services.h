/* What the mock NCCL needs of the mock driver, which exports it as mock_services. */
#ifndef MOCK_SERVICES_H
#define MOCK_SERVICES_H

#include <stdbool.h>

#include "runtime/cuda/api.h"

/* The moment when `stream` has finished `count` operations. One that is zeroed has always passed. */
struct mark {
    gc_CUstream stream;
    uint64_t count;
};

/* An operation. Its payload is copied, so a graph replays the values that were captured. */
struct work {
    void (*run)(const void *payload);
    const void *payload;
    size_t bytes;
};

struct services {
    int (*current_gpu)(void); /* -1 with no context */
    int (*gpu_of)(int ordinal);
    int (*ordinal_of)(int gpu);
    /* Make a device current for a while, starting it first as the CUDA runtime would. */
    int (*push_device)(int ordinal);
    void (*pop_device)(void);
    void *(*reach)(int gpu, uint64_t address, size_t bytes);
    /* Outside a capture, `work` also runs after `order`, which then becomes its end. */
    int (*launch)(const char *function, gc_CUstream stream, struct work work, struct mark *order);
    bool (*passed)(struct mark mark);
    int (*follow)(gc_CUstream stream, gc_CUstream leader); /* as with an event */
    uint64_t (*capture_of)(gc_CUstream stream);            /* its id, or 0 */
    /* If `stream` is being captured, give true, and call `function` once that graph is destroyed. */
    bool (*when_graph_ends)(gc_CUstream stream, void (*function)(void *), void *argument);
    /* With the virtual memory API. */
    int (*allocate)(gc_CUdeviceptr *address, size_t bytes);
    int (*free)(gc_CUdeviceptr address);
    bool (*is_virtual)(gc_CUdeviceptr address);
    int (*check_no_capture)(const char *function);
    unsigned (*resets_of)(int gpu);
};

#endif
