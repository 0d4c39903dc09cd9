/* Chooses the instruction set, and hands each call to it. */
#include <string.h>

#include "collectives/reduce/cpu/float_mode.h"
#include "collectives/reduce/cpu/isa.h"

const struct gc_isa *const gc_isas[] = {
#if defined(__x86_64__)
    &gc_isa_avx512,
    &gc_isa_avx2,
#elif defined(__aarch64__)
    &gc_isa_neon,
#endif
    &gc_isa_generic,
    NULL,
};

const struct gc_isa *gc_isa = &gc_isa_generic;

__attribute__((constructor)) static void choose_isa(void)
{
    for (const struct gc_isa *const *isa = gc_isas; *isa; isa++) {
        if ((*isa)->usable()) {
            gc_isa = *isa;
            return;
        }
    }
}

const char *gc_reduce_isa(void)
{
    return gc_isa->name;
}

gc_reduce_loop *gc_reduce_loop_for(gpucoll_type_t type, gpucoll_op_t op)
{
    return type <= GPUCOLL_FLOAT64 ? gc_isa->loops[type][op] : gc_extended_loops[type - GC_COMMON_TYPE_COUNT][op];
}

void gc_copy_bypass(void *to, const void *from, size_t bytes)
{
    gc_isa->copy_bypass(to, from, bytes);
}

void gc_convert(void *to, gpucoll_type_t to_type, const void *from, gpucoll_type_t from_type, size_t count, int divisor)
{
    if (to_type == from_type && divisor == 1) {
        if (to != from && count > 0)
            memcpy(to, from, count * gc_types[to_type].size);
        return;
    }

    const uint64_t mode = gc_float_mode();
    if (!gc_float_mode_is_ieee(mode))
        gc_set_float_mode(GC_FLOAT_MODE_IEEE);
    if (to_type > GPUCOLL_FLOAT64 || from_type > GPUCOLL_FLOAT64)
        gc_convert_float8(to, to_type, from, from_type, count, divisor);
    else if (to_type == from_type)
        gc_isa->divide[to_type](to, from, count, divisor);
    else if (to_type == GPUCOLL_FLOAT32)
        gc_isa->to_float32[from_type](to, from, count, divisor);
    else
        gc_isa->from_float32[to_type](to, from, count, divisor);
    if (!gc_float_mode_is_ieee(mode))
        gc_set_float_mode(mode);
}

void gc_reduce_one_source(const struct gc_reduction *args, size_t bytes)
{
    for (int t = 0; t < args->targets && bytes > 0; t++) {
        if (args->to[t] == args->from[0])
            continue;
        if (args->bypass)
            gc_copy_bypass(args->to[t], args->from[0], bytes);
        else
            memcpy(args->to[t], args->from[0], bytes);
    }
}

void gc_reduce_in_ieee_mode(const struct gc_reduction *args, gc_reduce_loop *function)
{
    const uint64_t mode = gc_float_mode();
    gc_set_float_mode(GC_FLOAT_MODE_IEEE);
    function(args);
    gc_set_float_mode(mode);
}
