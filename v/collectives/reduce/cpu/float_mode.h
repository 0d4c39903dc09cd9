/*
 * The thread's floating-point mode. A program built with -ffast-math, or by Intel's compilers, flushes subnormals to
 * zero, and one may round another way or trap on NaN. None of that may change what a collective gives,
 * unless it stands in for one of MPI's.
 */
#ifndef GC_CPU_FLOAT_MODE_H
#define GC_CPU_FLOAT_MODE_H

#include <stdbool.h>
#include <stdint.h>

#if defined(__x86_64__)
#include <xmmintrin.h>

enum { GC_FLOAT_MODE_IEEE = 0x1f80, GC_FLOAT_MODE_CONTROLS = 0xffc0 };

static inline uint64_t gc_float_mode(void)
{
    return _mm_getcsr();
}

static inline void gc_set_float_mode(uint64_t mode)
{
    _mm_setcsr((unsigned)mode);
}

#elif defined(__aarch64__)
enum { GC_FLOAT_MODE_IEEE = 0, GC_FLOAT_MODE_CONTROLS = 0x7ffffff };

static inline uint64_t gc_float_mode(void)
{
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static inline void gc_set_float_mode(uint64_t mode)
{
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}

#else
/* Elsewhere, compilers leave subnormals alone, and a mode that the program sets by hand applies to us too. */
enum { GC_FLOAT_MODE_IEEE = 0, GC_FLOAT_MODE_CONTROLS = 0 };

static inline uint64_t gc_float_mode(void)
{
    return GC_FLOAT_MODE_IEEE;
}

static inline void gc_set_float_mode(uint64_t mode)
{
    (void)mode;
}
#endif

static inline bool gc_float_mode_is_ieee(uint64_t mode)
{
    return (mode & GC_FLOAT_MODE_CONTROLS) == GC_FLOAT_MODE_IEEE;
}

#endif
