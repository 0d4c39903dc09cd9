/* What one instruction set offers. Each has a file that defines a few primitives and then includes loops.h. */
#ifndef GC_CPU_ISA_H
#define GC_CPU_ISA_H

#include "collectives/reduce/cpu/exact.h"
#include "collectives/reduce/cpu/reduce.h"

typedef void gc_convert_fn(void *to, const void *from, size_t count, int divisor);

struct gc_isa {
    const char *name;
    bool (*usable)(void);
    gc_reduce_loop *loops[GC_COMMON_TYPE_COUNT][GC_OP_COUNT];
    gc_convert_fn *divide[GC_COMMON_TYPE_COUNT];
    gc_convert_fn *to_float32[GC_COMMON_TYPE_COUNT]; /* this and the next are for the narrower floats alone */
    gc_convert_fn *from_float32[GC_COMMON_TYPE_COUNT];
    void (*copy_bypass)(void *to, const void *from, size_t bytes);
    gc_exact_block_fn *add_block[GC_EXACT_FORM_COUNT]; /* NULL in the generic set, which needs no floating-point mode */
};

extern const struct gc_isa gc_isa_avx512, gc_isa_avx2, gc_isa_neon, gc_isa_generic;

/* Those of this architecture, widest first, up to a NULL. */
extern const struct gc_isa *const gc_isas[];

/* The one in use: the first usable one, from the time that the library is loaded. Only tests change it. */
extern const struct gc_isa *gc_isa;

/* The extended types, which no instruction set has loops for. */
extern gc_reduce_loop *const gc_extended_loops[GC_TYPE_COUNT - GC_COMMON_TYPE_COUNT][GC_OP_COUNT];
void gc_convert_float8(void *to, gpucoll_type_t to_type, const void *from, gpucoll_type_t from_type, size_t count,
                       int divisor);

/* Two rare cases, kept out of the loops. */
void gc_reduce_one_source(const struct gc_reduction *args, size_t bytes);
void gc_reduce_in_ieee_mode(const struct gc_reduction *args, gc_reduce_loop *function);

#endif
