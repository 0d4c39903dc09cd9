/* AVX2 with F16C: Haswell, Zen and later. */
#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>

#define ISA gc_isa_avx2
#define ISA_NAME "avx2"
#define VECTOR_BYTES 32
#define TARGET __attribute__((target("avx2,f16c")))
#define CAN_BYPASS 1
#include "collectives/fold/vector.h"

static bool usable(void)
{
    unsigned eax, ebx, ecx, edx;
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2") && __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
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

INLINE void store_bypass(char *to, vec v)
{
    _mm256_stream_si256((void *)to, (__m256i)v);
}

INLINE void fence_bypass(void)
{
    _mm_sfence();
}

#include "collectives/fold/loops.h"
#endif
