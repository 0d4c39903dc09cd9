/*
 * The few things that the kernels need from their machine. They use no CUDA header, so that clang can compile them
 * with no toolkit, and are C as well as C++, so that tests can run them on a CPU as a launch of one thread.
 */
#ifndef GC_GPU_TARGET_H
#define GC_GPU_TARGET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "collectives/reduce/gpu/peer_state.h"

struct vector {
    uint32_t word[4];
};

#ifdef GC_KERNELS_ON_HOST
#include "collectives/reduce/gpu/target_host.h"
#else

/* A kernel of which a multiprocessor must hold `blocks` at once. */
#define KERNEL_FOR(threads, blocks) extern "C" __attribute__((global)) __attribute__((launch_bounds(threads, blocks)))
#define KERNEL extern "C" __attribute__((global)) __attribute__((launch_bounds(GC_KERNEL_THREADS)))
#define INLINE static inline __attribute__((device)) __attribute__((always_inline))
#define OUT_OF_LINE static __attribute__((device)) __attribute__((noinline))
#define SHARED __attribute__((shared))
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

#define SPECIAL_REGISTER(function, name)              \
    INLINE uint32_t function(void)                    \
    {                                                 \
        uint32_t value;                               \
        asm("mov.u32 %0, %%" name ";" : "=r"(value)); \
        return value;                                 \
    }
SPECIAL_REGISTER(thread_index, "tid.x")
SPECIAL_REGISTER(thread_count, "ntid.x")
SPECIAL_REGISTER(block_x, "ctaid.x")
SPECIAL_REGISTER(grid_x, "nctaid.x")
SPECIAL_REGISTER(block_y, "ctaid.y")
SPECIAL_REGISTER(grid_y, "nctaid.y")

/* The address at which this kernel can use `bytes` of device or mapped memory. */
INLINE uint64_t kernel_address(uint64_t address, uint64_t)
{
    return address;
}

INLINE struct vector load_vector(uint64_t address)
{
    struct vector v;
    asm volatile("ld.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(v.word[0]), "=r"(v.word[1]), "=r"(v.word[2]), "=r"(v.word[3])
                 : "l"(address));
    return v;
}

INLINE void store_vector(uint64_t address, struct vector v)
{
    asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(address), "r"(v.word[0]), "r"(v.word[1]),
                 "r"(v.word[2]), "r"(v.word[3]));
}

/* The same, for a line that is to be the first to leave the cache. */
INLINE struct vector load_once(uint64_t address)
{
    struct vector v;
    asm volatile("ld.global.cs.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(v.word[0]), "=r"(v.word[1]), "=r"(v.word[2]), "=r"(v.word[3])
                 : "l"(address));
    return v;
}

INLINE void store_once(uint64_t address, struct vector v)
{
    asm volatile("st.global.cs.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(address), "r"(v.word[0]), "r"(v.word[1]),
                 "r"(v.word[2]), "r"(v.word[3]));
}

/* Of 4 or 8 bytes, in global memory. */
INLINE uint64_t load_element(uint64_t address, int size)
{
    uint64_t bits;

    if (size == 4)
        asm volatile("ld.global.u32 %0, [%1];" : "=l"(bits) : "l"(address));
    else
        asm volatile("ld.global.u64 %0, [%1];" : "=l"(bits) : "l"(address));
    return bits;
}

INLINE void relax(void)
{
}

INLINE void sync_block(void)
{
    __syncthreads();
}

INLINE uint64_t clock_ns(void)
{
    unsigned long long time;

    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

INLINE void fence_system(void)
{
    asm volatile("fence.acq_rel.sys;" ::: "memory");
}

/* A barrier that tells every thread whether any has passed true. */
INLINE bool sync_block_or(bool value)
{
    uint32_t any;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; barrier.red.or.pred p, 0, p; selp.u32 %0, 1, 0, p; }"
                 : "=r"(any)
                 : "r"((uint32_t)value)
                 : "memory");
    return any;
}

enum {
    WARP = 32,
    LONG_PATIENCE = 1 << 15, /* polls, which take about 10 ms */
    SHORT_PATIENCE = 1 << 8,
};

/* In the peer kernels, the last warp of a block signals, and the rest are workers. */
INLINE uint32_t worker_count(void)
{
    return GC_PEER_THREADS - WARP;
}

INLINE uint32_t signaller_count(void)
{
    return WARP;
}

INLINE uint32_t signaller_index(void)
{
    return thread_index() - worker_count();
}

INLINE bool is_worker(void)
{
    return thread_index() < worker_count();
}

INLINE bool is_signaller(void)
{
    return !is_worker();
}

INLINE uint32_t leading_zeros(uint32_t word)
{
    uint32_t count;
    asm("clz.b32 %0, %1;" : "=r"(count) : "r"(word));
    return count;
}

INLINE void sync_workers(void)
{
    asm volatile("barrier.sync 1, %0;" ::"r"(worker_count()) : "memory");
}

/* What ranks tell each other is at system scope, since they may be on different GPUs. */
INLINE uint64_t load_acquire(const uint64_t *word)
{
    uint64_t value;
    asm volatile("ld.acquire.sys.global.u64 %0, [%1];" : "=l"(value) : "l"(word) : "memory");
    return value;
}

INLINE uint64_t load_relaxed(const uint64_t *word)
{
    uint64_t value;
    asm volatile("ld.relaxed.sys.global.u64 %0, [%1];" : "=l"(value) : "l"(word) : "memory");
    return value;
}

INLINE void store_relaxed(uint64_t *word, uint64_t value)
{
    asm volatile("st.relaxed.sys.global.u64 [%0], %1;" ::"l"(word), "l"(value) : "memory");
}

/* Two words, of which each moves at once, and the pair need not. */
INLINE void load_pair(const void *pair, bool acquires, uint64_t *low, uint64_t *high)
{
    if (acquires)
        asm volatile("ld.acquire.sys.global.v2.u64 {%0, %1}, [%2];" : "=l"(*low), "=l"(*high) : "l"(pair) : "memory");
    else
        asm volatile("ld.relaxed.sys.global.v2.u64 {%0, %1}, [%2];" : "=l"(*low), "=l"(*high) : "l"(pair) : "memory");
}

INLINE void store_pair(void *pair, uint64_t low, uint64_t high)
{
    asm volatile("st.relaxed.sys.global.v2.u64 [%0], {%1, %2};" ::"l"(pair), "l"(low), "l"(high) : "memory");
}

/* Add one to a word of the block's own, and return the old value. */
INLINE uint32_t count_in_block(uint32_t *word)
{
    uint32_t old;
    asm volatile("atom.relaxed.cta.add.u32 %0, [%1], 1;" : "=r"(old) : "l"(word) : "memory");
    return old;
}

/* An address in shared memory. Arithmetic on a pointer would be twice as wide. */
typedef uint32_t block_address;

INLINE block_address address_in_block(const void *shared)
{
    block_address address;
    asm("{ .reg .u64 at; cvta.to.shared.u64 at, %1; cvt.u32.u64 %0, at; }" : "=r"(address) : "l"(shared));
    return address;
}

/* Add to a word of shared memory, or of global memory, ordering nothing else. */
INLINE void add_in_block(block_address word, int32_t value)
{
    asm volatile("red.relaxed.cta.shared.add.s32 [%0], %1;" ::"r"(word), "r"(value) : "memory");
}

INLINE void add_in_grid(int64_t *word, int64_t value)
{
    asm volatile("red.relaxed.gpu.global.add.u64 [%0], %1;" ::"l"(word), "l"(value) : "memory");
}

/* Add one, wrapping to 0 after `last`, and return the old value. */
INLINE uint32_t count_up(uint32_t *word, uint32_t last)
{
    uint32_t old;
    asm volatile("atom.acq_rel.gpu.inc.u32 %0, [%1], %2;" : "=r"(old) : "l"(word), "r"(last) : "memory");
    return old;
}

/* The same, ordering nothing else. */
INLINE uint32_t count_up_relaxed(uint32_t *word, uint32_t last)
{
    uint32_t old;
    asm volatile("atom.relaxed.gpu.inc.u32 %0, [%1], %2;" : "=r"(old) : "l"(word), "r"(last));
    return old;
}

/* Store `value` if the word is as `expected`, and return the old value. */
INLINE uint32_t compare_and_swap(uint32_t *word, uint32_t expected, uint32_t value)
{
    uint32_t old;
    asm volatile("atom.acq_rel.gpu.cas.b32 %0, [%1], %2, %3;"
                 : "=r"(old)
                 : "l"(word), "r"(expected), "r"(value)
                 : "memory");
    return old;
}

INLINE float from_float16(uint16_t bits)
{
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

INLINE uint16_t to_float16(float value)
{
    uint16_t bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

#endif
#endif
