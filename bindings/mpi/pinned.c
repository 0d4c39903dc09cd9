/*
 * A slab is one mapping, cut into blocks of one size class; a large block is a slab by itself. We map the memory and
 * the driver only pins it, so a reset of the device leaves the bytes of a pending message where they are.
 *
 * Pinning and unpinning may wait for the GPU, so neither happens under the lock of the lists.
 */
#include "bindings/mpi/pinned.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <unistd.h>

#include "bindings/mpi/cuda.h"

/* Classes are powers of two up to LARGEST_CUT. From there on each doubling has STEPS, so that less is wasted. */
enum { SMALLEST_BITS = 8, LARGEST_CUT_BITS = 18, BOUND_BITS = 30, STEP_BITS = 2, STEPS = 1 << STEP_BITS };
enum { SMALLEST = 1 << SMALLEST_BITS, LARGEST_CUT = 1 << LARGEST_CUT_BITS, BOUND = 1 << BOUND_BITS };
enum { SLAB_BYTES = 1 << 20, CLASSES = (BOUND_BITS - SMALLEST_BITS) * STEPS + 1 };

struct size_class {
    int index;
    size_t bytes;
};

struct gm_slab {
    LIST_ENTRY(gm_slab) link; /* in with_room[], unless all its blocks are taken */
    struct size_class class;
    char *base;
    size_t bytes, cut_bytes, taken;
    void *returned; /* a block that was given back, which starts with the address of the next */
    struct CUctx_st *context;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(slabs, gm_slab) with_room[CLASSES];
static size_t pool_bytes, idle_bytes; /* of all slabs, and of those with no block taken */

static struct size_class class_of(size_t bytes)
{
    int bits;
    size_t step, steps;

    if (bytes <= SMALLEST)
        return (struct size_class){0, SMALLEST};
    bits = 63 - __builtin_clzll(bytes - 1);
    step = (size_t)1 << (bits - STEP_BITS);
    steps = bytes <= LARGEST_CUT ? 2 * STEPS : (bytes + step - 1) / step;
    return (struct size_class){(bits - SMALLEST_BITS - 1) * STEPS + (int)steps, steps * step};
}

static size_t page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static bool is_full(const struct gm_slab *slab)
{
    return slab->taken * slab->class.bytes == slab->bytes;
}

static void cut(struct gm_slab *slab, struct gm_block *block)
{
    block->slab = slab;
    if (slab->returned) {
        block->base = slab->returned;
        slab->returned = *(void **)slab->returned;
    } else {
        block->base = slab->base + slab->cut_bytes;
        slab->cut_bytes += slab->class.bytes;
    }
    if (slab->taken++ == 0)
        idle_bytes -= slab->bytes;
    if (is_full(slab))
        LIST_REMOVE(slab, link);
}

/* An idle slab starts afresh, and needs no list. */
static void put_back(struct gm_slab *slab, void *base)
{
    if (is_full(slab))
        LIST_INSERT_HEAD(&with_room[slab->class.index], slab, link);
    if (--slab->taken == 0) {
        idle_bytes += slab->bytes;
        slab->cut_bytes = 0;
        slab->returned = NULL;
    } else {
        *(void **)base = slab->returned;
        slab->returned = base;
    }
}

/* Move idle slabs to `evicted`, the largest first, until the pool has at most `bytes`. */
static void evict(size_t bytes, struct slabs *evicted)
{
    for (int index = CLASSES - 1; index >= 0 && pool_bytes > bytes; index--) {
        for (struct gm_slab *slab = LIST_FIRST(&with_room[index]), *next; slab && pool_bytes > bytes; slab = next) {
            next = LIST_NEXT(slab, link);
            if (slab->taken > 0)
                continue;
            LIST_REMOVE(slab, link);
            LIST_INSERT_HEAD(evicted, slab, link);
            pool_bytes -= slab->bytes;
            idle_bytes -= slab->bytes;
        }
    }
}

/* Memory that stays pinned must stay mapped, or the GPU would see the old pages behind a later mapping. */
static void destroy_all(struct slabs *slabs)
{
    for (struct gm_slab *slab = LIST_FIRST(slabs), *next; slab; slab = next) {
        next = LIST_NEXT(slab, link);
        if (gm_cuda_unpin(slab->base, slab->context))
            munmap(slab->base, slab->bytes + page_bytes());
        free(slab);
    }
}

/* Count `bytes` more as the pool's, if idle slabs can make room for them. */
static bool reserve(size_t bytes)
{
    struct slabs evicted = LIST_HEAD_INITIALIZER(evicted);
    bool fits;

    pthread_mutex_lock(&lock);
    fits = pool_bytes - idle_bytes + bytes <= BOUND;
    if (fits) {
        evict(BOUND - bytes, &evicted);
        pool_bytes += bytes;
    }
    pthread_mutex_unlock(&lock);
    destroy_all(&evicted);
    return fits;
}

/* A page with no access follows it. */
static struct gm_slab *create_slab(struct size_class class, size_t bytes)
{
    struct gm_slab *slab = malloc(sizeof *slab);
    void *base = slab ? mmap(NULL, bytes + page_bytes(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : MAP_FAILED;

    if (base != MAP_FAILED) {
        *slab = (struct gm_slab){.class = class, .base = base, .bytes = bytes};
        if (mprotect(base, bytes, PROT_READ | PROT_WRITE) == 0 && (slab->context = gm_cuda_pin(base, bytes)) != NULL)
            return slab;
        munmap(base, bytes + page_bytes());
    }
    free(slab);
    return NULL;
}

static bool take_from_new_slab(struct size_class class, struct gm_block *block)
{
    const size_t bytes = class.bytes <= LARGEST_CUT ? SLAB_BYTES : class.bytes;
    struct gm_slab *slab;

    if (!reserve(bytes))
        return false;
    slab = create_slab(class, bytes);
    pthread_mutex_lock(&lock);
    if (slab) {
        LIST_INSERT_HEAD(&with_room[class.index], slab, link);
        idle_bytes += bytes;
        cut(slab, block);
    } else {
        pool_bytes -= bytes;
    }
    pthread_mutex_unlock(&lock);
    return block->is_pinned = slab != NULL;
}

static bool pin_after_reset(struct gm_slab *slab)
{
    static pthread_mutex_t pinning = PTHREAD_MUTEX_INITIALIZER;
    bool is_pinned;

    pthread_mutex_lock(&pinning);
    is_pinned = gm_cuda_is_pinned(slab->base) || (slab->context = gm_cuda_pin(slab->base, slab->bytes)) != NULL;
    pthread_mutex_unlock(&pinning);
    return is_pinned;
}

static bool take_from_pool(struct size_class class, struct gm_block *block)
{
    struct gm_slab *slab;

    pthread_mutex_lock(&lock);
    slab = LIST_FIRST(&with_room[class.index]);
    if (slab)
        cut(slab, block);
    pthread_mutex_unlock(&lock);
    if (!slab)
        return take_from_new_slab(class, block);
    block->is_pinned = gm_cuda_is_pinned(slab->base) || pin_after_reset(slab);
    return true;
}

bool gm_block_take(size_t bytes, struct gm_block *block)
{
    *block = (struct gm_block){0};
    if (bytes > BOUND || !take_from_pool(class_of(bytes), block))
        block->base = malloc(bytes ? bytes : 1);
    block->bytes = block->base ? bytes : 0;
    return block->base != NULL;
}

bool gm_block_is_guarded(const struct gm_block *block)
{
    return block->slab && block->slab->class.bytes == block->slab->bytes;
}

void gm_block_give_back(struct gm_block *block)
{
    if (block->slab) {
        pthread_mutex_lock(&lock);
        put_back(block->slab, block->base);
        pthread_mutex_unlock(&lock);
    } else {
        free(block->base);
    }
    *block = (struct gm_block){0};
}

/* A block that is still taken may belong to a send that MPI has yet to finish, so its slab stays. */
void gm_blocks_free(void)
{
    struct slabs evicted = LIST_HEAD_INITIALIZER(evicted);

    pthread_mutex_lock(&lock);
    evict(0, &evicted);
    pthread_mutex_unlock(&lock);
    destroy_all(&evicted);
}
