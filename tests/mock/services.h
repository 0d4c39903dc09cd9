/* What the mock NCCL needs of the mock driver, which exports it as mock_services. */
#ifndef MOCK_MOCK_SERVICES_H
#define MOCK_MOCK_SERVICES_H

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
    void *(*reach)(int gpu, uint64_t address, size_t bytes);
    /* Outside a capture, `work` also runs after `order`, which then becomes its end. */
    int (*launch)(const char *function, gc_CUstream stream, struct work work, struct mark *order);
    bool (*passed)(struct mark mark);
    /* If `stream` is being captured, count its graph in `holds` until that is destroyed. */
    void (*count_graph)(gc_CUstream stream, int *holds);
    unsigned (*resets_of)(int gpu);
};

#endif
