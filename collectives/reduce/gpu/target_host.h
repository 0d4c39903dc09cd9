/* target.h for a CPU, where one thread does a whole launch. Only tests use it. */
#ifndef GC_GPU_TARGET_HOST_H
#define GC_GPU_TARGET_HOST_H

#include <stddef.h>
#include <stdint.h>
#include <time.h>

/* Whoever runs the kernels defines these. */
void *gc_host_kernel_memory(uint64_t address, size_t bytes);
void gc_host_kernel_pause(void);

#define KERNEL static
#define KERNEL_FOR(threads, blocks) static
#define INLINE static inline
#define OUT_OF_LINE static
#define SHARED
#define UNROLL
#define ROLLED

#define thread_index() 0U
#define thread_count() 1U
#define block_x() 0U
#define grid_x() 1U
#define block_y() 0U
#define grid_y() 1U
#define worker_count() 1U
#define signaller_count() 1U
#define signaller_index() 0U
#define is_worker() true
#define is_signaller() true

/* So few polls that tests park and resume lanes all the time. */
enum { LONG_PATIENCE = 8, SHORT_PATIENCE = 2 };

#define kernel_address(address, bytes) \
    ((bytes) > 0 ? (uint64_t)(uintptr_t)gc_host_kernel_memory(address, bytes) : (address))
#define relax() gc_host_kernel_pause()
#define sync_block() ((void)0)
#define fence_system() __atomic_thread_fence(__ATOMIC_SEQ_CST)
#define clock_ns() gc_host_clock_ns()
#define load_acquire(word) __atomic_load_n(word, __ATOMIC_ACQUIRE)
#define load_relaxed(word) __atomic_load_n(word, __ATOMIC_RELAXED)
#define store_relaxed(word, value) __atomic_store_n(word, value, __ATOMIC_RELAXED)
#define leading_zeros(word) ((word) ? (uint32_t)__builtin_clz(word) : 32)
#define sync_workers() ((void)0)
#define count_in_block(word) ((*(word))++)
#define address_in_block(shared) ((block_address)(shared))
#define add_in_block(word, value) (*(int32_t *)(word) += (value))
#define add_in_grid(word, value) (*(word) += (value))

typedef char *block_address;

INLINE bool sync_block_or(bool value)
{
    return value;
}

INLINE void load_pair(const void *pair, bool acquires, uint64_t *low, uint64_t *high)
{
    *low = load_relaxed((const uint64_t *)pair);
    *high = load_relaxed((const uint64_t *)pair + 1);
    if (acquires)
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
}

INLINE void store_pair(void *pair, uint64_t low, uint64_t high)
{
    store_relaxed((uint64_t *)pair, low);
    store_relaxed((uint64_t *)pair + 1, high);
}

/* A GPU faults on a vector that is not aligned. */
INLINE struct vector *vector_at(uint64_t address)
{
    if (address % sizeof(struct vector))
        __builtin_trap();
    return (struct vector *)(uintptr_t)address;
}

#define load_vector(address) (*vector_at(address))
#define store_vector(address, value) (*vector_at(address) = (value))
#define load_element load_bits
#define load_once load_vector
#define store_once store_vector

INLINE uint32_t count_up(uint32_t *word, uint32_t last)
{
    uint32_t old = *word;
    *word = old >= last ? 0 : old + 1;
    return old;
}

#define count_up_relaxed count_up

INLINE uint32_t compare_and_swap(uint32_t *word, uint32_t expected, uint32_t value)
{
    uint32_t old = *word;
    *word = old == expected ? value : old;
    return old;
}

INLINE float from_float16(uint16_t bits)
{
    union {
        uint32_t bits;
        float value;
    } magnitude = {(bits & 0x7fffU) << 13};

    if ((bits & 0x7c00) == 0x7c00)
        magnitude.bits |= 0x7f800000;
    else
        magnitude.value *= 0x1p112F;
    return bits & 0x8000 ? -magnitude.value : magnitude.value;
}

INLINE uint16_t to_float16(float value)
{
    union {
        float value;
        uint32_t bits;
    } in = {value};
    uint32_t sign = in.bits >> 16 & 0x8000;

    in.bits &= 0x7fffffff;
    if (in.bits >= 0x47800000)
        return (uint16_t)(sign | (in.bits > 0x7f800000 ? 0x7e00 : 0x7c00));
    if (in.bits >= 0x38800000)
        return (uint16_t)(sign | (in.bits - 0x38000000 + 0xfff + (in.bits >> 13 & 1)) >> 13);
    in.value += 0.5F; /* whose last place is a subnormal float16's, so the addition rounds for us */
    return (uint16_t)(sign | (in.bits - 0x3f000000));
}

/* As a GPU's does, it counts from another moment than the host's monotonic clock. */
static inline uint64_t gc_host_clock_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

#endif
