/*
 * The few things that the kernels need from their machine. They use no CUDA header, so that clang can compile them
 * with no toolkit, and are C as well as C++, so that tests can run them on a CPU as a launch of one thread.
 */
#ifndef GC_GPU_TARGET_H
#define GC_GPU_TARGET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct vector {
    uint32_t word[4];
};

#ifdef GC_KERNELS_ON_HOST
#include "collectives/reduce/gpu/target_host.h"
#else

/* A kernel of which a multiprocessor must hold `blocks` at once. */
#define KERNEL_FOR(blocks) extern "C" __attribute__((global)) __attribute__((launch_bounds(GC_KERNEL_THREADS, blocks)))
#define KERNEL extern "C" __attribute__((global)) __attribute__((launch_bounds(GC_KERNEL_THREADS)))
#define INLINE static inline __attribute__((device)) __attribute__((always_inline))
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

INLINE void relax(void)
{
}

INLINE void sync_block(void)
{
    __syncthreads();
}

INLINE void fence_system(void)
{
    asm volatile("fence.acq_rel.sys;" ::: "memory");
}

INLINE uint64_t load_acquire(const uint64_t *word)
{
    uint64_t value;
    asm volatile("ld.acquire.gpu.u64 %0, [%1];" : "=l"(value) : "l"(word) : "memory");
    return value;
}

INLINE void store_release(uint64_t *word, uint64_t value)
{
    asm volatile("st.release.gpu.u64 [%0], %1;" ::"l"(word), "l"(value) : "memory");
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
