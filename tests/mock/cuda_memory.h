/* The mock driver's blocks of memory, which cuda_memory.c keeps and describes. */
#ifndef MOCK_CUDA_MEMORY_H
#define MOCK_CUDA_MEMORY_H

#include "tests/mock/cuda_driver.h"

enum { GAP = 1 << 16 }; /* after a block of device memory, to catch what overruns it */

enum origin { ALLOCATED, IMPORTED, HOST_ALLOCATED, REGISTERED, POOLED, VIRTUAL, MAPPED };

struct block {
    struct block *next;
    uint64_t address; /* what kernels use */
    char *bytes;
    size_t size;
    enum memory_kind kind;
    enum origin origin;
    int gpu;
    int fd;
    enum link link;        /* IMPORTED: to the GPU that has it */
    bool in_graph, doomed; /* POOLED: it was allocated in a capture; its free has been called */
};

/* The block that holds `address`, seen from the device or, if registered, from the host. Its size is 0 if none does. */
struct block find_block(uint64_t address);

/* Keep `block` in the current context, and return its address. */
uint64_t add_block(struct block block);

/* A MAPPED block belongs to no context, and its addresses and bytes to the caller. */
void attach_block(struct block block);
void detach_block(uint64_t address);

/* As in the real driver, this first waits for every stream. */
int release_block(const char *function, enum origin origin, uint64_t address);

/* With an `fd` of -1, the memory is this process's own. */
void *map_or_crash(size_t size, int access, int fd);

#endif
