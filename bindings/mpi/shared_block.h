/*
 * Device memory that another process maps by a file descriptor. Unlike that of cuMemAlloc, it belongs to no context: it
 * lasts through cudaDeviceReset, and for as long as any process has it. One thread at a time may call these.
 */
#ifndef GM_SHARED_BLOCK_H
#define GM_SHARED_BLOCK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zeroed, there is none. */
struct gm_shared_block {
    char *base;
    size_t bytes;
    bool is_ours;
};

/* Call this first, once the program has started CUDA. False if the driver has no such memory. */
bool gm_shared_blocks_identify(int device, uint64_t uuid[static 2]);

/*
 * At least `bytes`, to replace `old`, while a context of `device` is current. Returns a descriptor for the caller to
 * close, or -1 if that would take too much of the GPU's memory from the program.
 */
int gm_shared_block_create(struct gm_shared_block *block, int device, size_t bytes, const struct gm_shared_block *old);

bool gm_shared_block_import(struct gm_shared_block *block, int device, size_t bytes, int fd);
void gm_shared_block_free(struct gm_shared_block *block);

#endif
