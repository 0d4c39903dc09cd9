/* Arithmetic on single elements. `type` is a constant wherever speed matters, so only its own branch is compiled. */
#ifndef GC_GPU_ELEMENT_H
#define GC_GPU_ELEMENT_H

#include "collectives/reduce/gpu/target.h"
/* This comes second, since it needs INLINE. */
#include "collectives/reduce/extended_types.h"

/* An element while it is worked on. Each type uses one member, and the compiler drops the rest. */
struct value {
    uint32_t word; /* integers up to 32 bits, extended */
    uint64_t wide;
    float float32; /* floats up to 32 bits */
    double float64;
};

union bits32 {
    uint32_t bits;
    float value;
};

union bits64 {
    uint64_t bits;
    double value;
};

INLINE int size_of(int type)
{
#define X(ID, name, bytes, family) type == GPUCOLL_##ID ? (bytes):
    return GC_TYPES(X) 1;
#undef X
}

INLINE int family_of(int type)
{
#define X(ID, name, bytes, family) type == GPUCOLL_##ID ? (family):
    return GC_TYPES(X) GC_UNSIGNED;
#undef X
}

/* The low bits of `word`, as an integer of `type` extended to 32 bits. */
INLINE uint32_t extend(int type, uint32_t word)
{
    int unused = size_of(type) < 4 ? 32 - 8 * size_of(type) : 0;

    word <<= unused;
    return family_of(type) == GC_SIGNED ? (uint32_t)((int32_t)word >> unused) : word >> unused;
}

INLINE struct value unpack(int type, uint64_t bits)
{
    union bits32 float32 = {type == GPUCOLL_BFLOAT16 ? (uint32_t)bits << 16 : (uint32_t)bits};
    union bits64 float64 = {bits};
    struct value value = {extend(type, (uint32_t)bits), bits,
                          type == GPUCOLL_FLOAT16 ? from_float16((uint16_t)bits) : float32.value, float64.value};

    if (is_float8(type))
        value.float32 = from_float8(type, (uint32_t)bits);
    return value;
}

INLINE uint32_t bits_of_float32(float value)
{
    union bits32 float32;
    float32.value = value;
    return float32.bits;
}

INLINE uint64_t bits_of_float64(double value)
{
    union bits64 float64;
    float64.value = value;
    return float64.bits;
}

/* Every NaN leaves with the same bits, since which payload survives depends on how each path was compiled. */
INLINE uint64_t pack(int type, struct value value)
{
    const uint32_t any_float32 = bits_of_float32(value.float32);
    const uint32_t float32 = (any_float32 & 0x7fffffff) > 0x7f800000 ? 0x7fffffff : any_float32;
    const uint64_t float64 = bits_of_float64(value.float64);

    if (is_float8(type))
        return to_float8(type, value.float32);
    if (type == GPUCOLL_FLOAT16)
        return float32 == 0x7fffffff ? 0x7fff : to_float16(value.float32);
    if (type == GPUCOLL_BFLOAT16)
        return float32 == 0x7fffffff ? 0x7fff : (float32 + 0x7fff + (float32 >> 16 & 1)) >> 16;
    if (type == GPUCOLL_FLOAT64)
        return (float64 & INT64_MAX) > 0x7ff0000000000000 ? INT64_MAX : float64;
    if (size_of(type) == 8)
        return value.wide;
    return type == GPUCOLL_FLOAT32 ? float32 : value.word & 0xffffffffU >> (32 - 8 * size_of(type));
}

/* Whether a is less than b, with -0 below +0. False if either is NaN. */
INLINE bool below(int type, struct value a, struct value b)
{
    if (type == GPUCOLL_FLOAT64)
        return a.float64 < b.float64 ||
               (a.float64 == b.float64 && bits_of_float64(a.float64) > bits_of_float64(b.float64));
    if (family_of(type) == GC_FLOAT)
        return a.float32 < b.float32 ||
               (a.float32 == b.float32 && bits_of_float32(a.float32) > bits_of_float32(b.float32));
    if (size_of(type) == 8)
        return family_of(type) == GC_SIGNED ? (int64_t)a.wide < (int64_t)b.wide : a.wide < b.wide;
    return family_of(type) == GC_SIGNED ? (int32_t)a.word < (int32_t)b.word : a.word < b.word;
}

INLINE bool is_nan(int type, struct value a)
{
    return family_of(type) == GC_FLOAT && (type == GPUCOLL_FLOAT64 ? a.float64 != a.float64 : a.float32 != a.float32);
}

/* Only the types that MPI has get the code for it. */
INLINE bool keeps_nan(int type, int op)
{
    return (type == GPUCOLL_FLOAT32 || type == GPUCOLL_FLOAT64) && (op == GPUCOLL_MIN_NAN || op == GPUCOLL_MAX_NAN);
}

INLINE struct value combine(int type, int op, struct value a, struct value b)
{
    struct value sum = {a.word + b.word, a.wide + b.wide, a.float32 + b.float32, a.float64 + b.float64};
    struct value product = {a.word * b.word, a.wide * b.wide, a.float32 * b.float32, a.float64 * b.float64};

    if (op == GPUCOLL_PROD)
        return product;
    if (keeps_nan(type, op)) {
        if (is_nan(type, b) || (op == GPUCOLL_MIN_NAN ? below(type, b, a) : below(type, a, b)))
            a = b;
        return a;
    }
    if (op != GPUCOLL_MIN && op != GPUCOLL_MAX)
        return sum;
    if (is_nan(type, a) || (op == GPUCOLL_MIN ? below(type, b, a) : below(type, a, b)))
        a = b;
    return a;
}

/* An integer sum wraps to its type first. */
INLINE struct value divide(int type, struct value a, int32_t divisor)
{
    bool is_signed = family_of(type) == GC_SIGNED;
    uint32_t word = extend(type, a.word);

    if (type == GPUCOLL_FLOAT64)
        a.float64 /= divisor;
    else if (family_of(type) == GC_FLOAT)
        a.float32 /= (float)divisor;
    else if (size_of(type) == 8)
        a.wide = is_signed ? (uint64_t)((int64_t)a.wide / divisor) : a.wide / (uint64_t)divisor;
    else
        a.word = is_signed ? (uint32_t)((int32_t)word / divisor) : word / (uint32_t)divisor;
    return a;
}

#define AT(type, address) ((type *)(uintptr_t)(address))

INLINE uint64_t load_bits(uint64_t address, int size)
{
    if (size <= 2)
        return size == 1 ? *AT(uint8_t, address) : *AT(uint16_t, address);
    return size == 4 ? *AT(uint32_t, address) : *AT(uint64_t, address);
}

INLINE void store_bits(uint64_t address, int size, uint64_t bits)
{
    if (size == 1)
        *AT(uint8_t, address) = (uint8_t)bits;
    else if (size == 2)
        *AT(uint16_t, address) = (uint16_t)bits;
    else if (size == 4)
        *AT(uint32_t, address) = (uint32_t)bits;
    else
        *AT(uint64_t, address) = bits;
}

#endif
