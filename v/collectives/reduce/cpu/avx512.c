/* AVX-512: Skylake servers, Zen 4 and later. */
#ifdef __x86_64__
#include <immintrin.h>

#define ISA gc_isa_avx512
#define ISA_NAME "avx512"
#define VECTOR_BYTES 64
#define TARGET __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl")))
#define CAN_BYPASS 1
#define NARROWER_ISA gc_isa_avx2
#include "collectives/reduce/cpu/vector.h"

static bool usable(void)
{
    return NARROWER_ISA.usable() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}

INLINE __m256i load_half(const char *from)
{
    __m256i half;
    memcpy(&half, from, sizeof half);
    return half;
}

INLINE vec join(__m256i low, __m256i high)
{
    return (vec)_mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
}

INLINE vec_u32 load_halves(const char *from)
{
    return (vec_u32)_mm512_cvtepu16_epi32(load_half(from));
}

INLINE vec pack_halves(vec_u32 low, vec_u32 high)
{
    return join(_mm512_cvtepi32_epi16((__m512i)low), _mm512_cvtepi32_epi16((__m512i)high));
}

INLINE vec_f32 load_floats16(const char *from)
{
    return _mm512_cvtph_ps(load_half(from));
}

INLINE vec pack_floats16(vec_f32 low, vec_f32 high)
{
    return join(_mm512_cvtps_ph(low, _MM_FROUND_TO_NEAREST_INT), _mm512_cvtps_ph(high, _MM_FROUND_TO_NEAREST_INT));
}

INLINE void store_bypass(char *to, vec v)
{
    _mm512_stream_si512((void *)to, (__m512i)v);
}

INLINE void fence_bypass(void)
{
    _mm_sfence();
}

INLINE vec_u32 min_words(vec_u32 a, vec_u32 b)
{
    return (vec_u32)_mm512_min_epu32((__m512i)a, (__m512i)b);
}

INLINE vec_u32 max_words(vec_u32 a, vec_u32 b)
{
    return (vec_u32)_mm512_max_epu32((__m512i)a, (__m512i)b);
}

INLINE vec_f64 load_widened(const char *from)
{
    return _mm512_cvtps_pd((__m256)load_half(from));
}

INLINE vec_f64 multiply_add(vec_f64 a, vec_f64 b, vec_f64 c)
{
    return _mm512_fmadd_pd(a, b, c);
}

#include "collectives/reduce/cpu/exact_blocks.h"
/* This comes last, since it lists what the others define. */
#include "collectives/reduce/cpu/loops.h"
#endif
