/* Host memory for copies of device buffers. It is pinned and used again, up to a bound; beyond that it is pageable. */
#ifndef GM_PINNED_H
#define GM_PINNED_H

#include <stdbool.h>
#include <stddef.h>

struct gm_block {
    char *base; /* NULL if there is none */
    size_t bytes;
    bool is_pinned;
    struct gm_slab *slab; /* that it was cut from; NULL if it is from malloc() */
};

/* At least `bytes`, and aligned for any type. A CUDA context is current. False if there is no memory. */
bool gm_block_take(size_t bytes, struct gm_block *block);

/* Whether a write past its end faults before it reaches anything else. */
bool gm_block_is_guarded(const struct gm_block *block);

/* It needs no context, and leaves `block` empty, as it may be already. */
void gm_block_give_back(struct gm_block *block);

/* At MPI_Finalize. */
void gm_blocks_free(void);

#endif
