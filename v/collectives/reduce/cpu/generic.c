/* Any processor. The compiler turns 16-byte vectors into SSE2, VSX or scalar code, and float16 is done by hand. */
#define ISA gc_isa_generic
#define ISA_NAME "generic"
#define VECTOR_BYTES 16
#define TARGET
#include "collectives/reduce/cpu/vector.h"

enum {
    REBIAS = (127 - 15) << 23,           /* between the two formats' exponents */
    LEAST_NORMAL = REBIAS + (1 << 23),   /* 2^-14, as a float32's bits */
    BEYOND_FINITE = REBIAS + (31 << 23), /* 2^16 */
    FLOAT32_INFINITY = 0x7f800000,
    ONE_HALF = 0x3f000000,
};

static bool usable(void)
{
    return true;
}

INLINE vec_u32 load_halves(const char *from)
{
    uint16_t half[4];
    memcpy(half, from, sizeof half);
    return (vec_u32){half[0], half[1], half[2], half[3]};
}

INLINE vec pack_halves(vec_u32 low, vec_u32 high)
{
    typedef VECTOR_OF(uint16_t) vec_u16;
    return (vec)(vec_u16){low[0], low[1], low[2], low[3], high[0], high[1], high[2], high[3]};
}

/* Both conversions are long, and only the oldest processors run them, so one copy serves every loop. */
__attribute__((noinline, const)) static vec_f32 widen(vec_u32 half)
{
    const vec_i32 normal = (vec_i32)((half & 0x7fff) << 13) + REBIAS;
    /* Give a subnormal the leading one that it lacks, and take that away again as a float. */
    const vec_f32 subnormal = (vec_f32)(normal + (1 << 23)) - 0x1p-14F;
    const vec finite = choose((vec)(normal < LEAST_NORMAL), (vec)subnormal, (vec)normal);
    return (vec_f32)(finite | (vec)((normal >= BEYOND_FINITE) & FLOAT32_INFINITY) | (vec)((half & 0x8000) << 16));
}

__attribute__((noinline, const)) static vec_u32 narrow(vec_f32 value)
{
    const vec_i32 bits = (vec_i32)value & 0x7fffffff;
    const vec_i32 normal = (bits - REBIAS + 0xfff + (bits >> 13 & 1)) >> 13;
    /* The last place of 0.5 is the least float16, so this addition does the rounding. */
    const vec_i32 subnormal = (vec_i32)((vec_f32)bits + 0.5F) - ONE_HALF;
    const vec_i32 not_finite = ((bits > FLOAT32_INFINITY) & 0x200) | 0x7c00;
    const vec finite = choose((vec)(bits < LEAST_NORMAL), (vec)subnormal, (vec)normal);
    return (vec_u32)choose((vec)(bits < BEYOND_FINITE), finite, (vec)not_finite) | ((vec_u32)value >> 16 & 0x8000);
}

INLINE vec_f32 load_floats16(const char *from)
{
    return widen(load_halves(from));
}

INLINE vec pack_floats16(vec_f32 low, vec_f32 high)
{
    return pack_halves(narrow(low), narrow(high));
}

#include "collectives/reduce/cpu/loops.h"
