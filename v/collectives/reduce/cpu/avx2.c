/* AVX2 with F16C and FMA: Haswell, Zen and later. */
#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>

#define ISA gc_isa_avx2
#define ISA_NAME "avx2"
#define VECTOR_BYTES 32
#define TARGET __attribute__((target("avx2,f16c,fma")))
#define CAN_BYPASS 1
#define HAS_PACK_EVEN_ODD
#include "collectives/reduce/cpu/vector.h"

static bool usable(void)
{
    unsigned eax, ebx, ecx, edx;
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __get_cpuid(1, &eax, &ebx, &ecx, &edx) &&
           (ecx & bit_F16C);
}

INLINE __m128i load_half(const char *from)
{
    __m128i half;
    memcpy(&half, from, sizeof half);
    return half;
}

INLINE vec join(__m128i low, __m128i high)
{
    return (vec)_mm256_inserti128_si256(_mm256_castsi128_si256(low), high, 1);
}

INLINE vec load_split(const char *low, const char *high)
{
    return join(load_half(low), load_half(high));
}

INLINE void store_split(char *low, char *high, vec v)
{
    _mm_storeu_si128((void *)low, _mm256_castsi256_si128((__m256i)v));
    _mm_storeu_si128((void *)high, _mm256_extracti128_si256((__m256i)v, 1));
}

INLINE vec_u32 load_halves(const char *from)
{
    return (vec_u32)_mm256_cvtepu16_epi32(load_half(from));
}

INLINE vec pack_halves(vec_u32 low, vec_u32 high)
{
    return (vec)_mm256_permute4x64_epi64(_mm256_packus_epi32((__m256i)low, (__m256i)high), _MM_SHUFFLE(3, 1, 2, 0));
}

INLINE vec_f32 load_floats16(const char *from)
{
    return _mm256_cvtph_ps(load_half(from));
}

INLINE vec pack_floats16(vec_f32 low, vec_f32 high)
{
    return join(_mm256_cvtps_ph(low, _MM_FROUND_TO_NEAREST_INT), _mm256_cvtps_ph(high, _MM_FROUND_TO_NEAREST_INT));
}

/* Rounds all sixteen at once: up if the lower half has its top bit, after taking one from it beside an even upper. */
INLINE vec pack_even_odd(vec even, vec odd)
{
    const __m256i upper = _mm256_blend_epi16(_mm256_srli_epi32((__m256i)even, 16), (__m256i)odd, 0xaa);
    const __m256i lower = _mm256_blend_epi16((__m256i)even, _mm256_slli_epi32((__m256i)odd, 16), 0xaa);
    const __m256i untied = _mm256_subs_epu16(lower, _mm256_andnot_si256(upper, _mm256_set1_epi16(1)));
    return (vec)_mm256_sub_epi16(upper, _mm256_srai_epi16(untied, 15));
}

INLINE void store_bypass(char *to, vec v)
{
    _mm256_stream_si256((void *)to, (__m256i)v);
}

INLINE void fence_bypass(void)
{
    _mm_sfence();
}

INLINE vec_u32 min_words(vec_u32 a, vec_u32 b)
{
    return (vec_u32)_mm256_min_epu32((__m256i)a, (__m256i)b);
}

INLINE vec_u32 max_words(vec_u32 a, vec_u32 b)
{
    return (vec_u32)_mm256_max_epu32((__m256i)a, (__m256i)b);
}

INLINE vec_f64 load_widened(const char *from)
{
    return _mm256_cvtps_pd((__m128)load_half(from));
}

INLINE vec_f64 multiply_add(vec_f64 a, vec_f64 b, vec_f64 c)
{
    return _mm256_fmadd_pd(a, b, c);
}

#include "collectives/reduce/cpu/exact_blocks.h"
/* This comes last, since it lists what the others define. */
#include "collectives/reduce/cpu/loops.h"
#endif
