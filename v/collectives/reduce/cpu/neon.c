/* NEON, which every 64-bit Arm has. Its cores notice a long run of stores and bypass the cache by themselves. */
#ifdef __aarch64__
#include <arm_neon.h>

#define ISA gc_isa_neon
#define ISA_NAME "neon"
#define VECTOR_BYTES 16
#define TARGET
#include "collectives/reduce/cpu/vector.h"

static bool usable(void)
{
    return true;
}

INLINE uint16x4_t load_half(const char *from)
{
    uint16x4_t half;
    memcpy(&half, from, sizeof half);
    return half;
}

INLINE vec_u32 load_halves(const char *from)
{
    return (vec_u32)vmovl_u16(load_half(from));
}

INLINE vec pack_halves(vec_u32 low, vec_u32 high)
{
    return (vec)vmovn_high_u32(vmovn_u32((uint32x4_t)low), (uint32x4_t)high);
}

INLINE vec_f32 load_floats16(const char *from)
{
    return (vec_f32)vcvt_f32_f16(vreinterpret_f16_u16(load_half(from)));
}

INLINE vec pack_floats16(vec_f32 low, vec_f32 high)
{
    return (vec)vcvt_high_f16_f32(vcvt_f16_f32((float32x4_t)low), (float32x4_t)high);
}

INLINE vec_u32 min_words(vec_u32 a, vec_u32 b)
{
    return (vec_u32)vminq_u32((uint32x4_t)a, (uint32x4_t)b);
}

INLINE vec_u32 max_words(vec_u32 a, vec_u32 b)
{
    return (vec_u32)vmaxq_u32((uint32x4_t)a, (uint32x4_t)b);
}

INLINE vec_f64 load_widened(const char *from)
{
    return (vec_f64)vcvt_f64_f32(vreinterpret_f32_u16(load_half(from)));
}

INLINE vec_f64 multiply_add(vec_f64 a, vec_f64 b, vec_f64 c)
{
    return (vec_f64)vfmaq_f64((float64x2_t)c, (float64x2_t)a, (float64x2_t)b);
}

#include "collectives/reduce/cpu/exact_blocks.h"
/* This comes last, since it lists what the others define. */
#include "collectives/reduce/cpu/loops.h"
#endif
