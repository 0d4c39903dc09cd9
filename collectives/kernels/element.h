/* Arithmetic on single elements. `type` is a constant wherever speed matters, so only its own branch is compiled. */
#ifndef GC_KERNEL_ELEMENT_H
#define GC_KERNEL_ELEMENT_H

#include "collectives/kernels/target.h"
#include "collectives/rare.h"

/* An element while it is worked on. Each type uses one member, and the compiler drops the rest. */
struct value {
    uint32_t word; /* integers up to 32 bits, extended */
    uint64_t wide;
    float single; /* floats up to 32 bits */
    double twice;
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
    union bits32 single = {type == GPUCOLL_BFLOAT16 ? (uint32_t)bits << 16 : (uint32_t)bits};
    union bits64 twice = {bits};
    struct value value = {extend(type, (uint32_t)bits), bits,
                          type == GPUCOLL_FLOAT16 ? from_float16((uint16_t)bits) : single.value, twice.value};

    if (is_float8(type))
        value.single = from_float8(type, (uint32_t)bits);
    return value;
}

INLINE uint32_t bits_of_single(float value)
{
    union bits32 single;
    single.value = value;
    return single.bits;
}

INLINE uint64_t bits_of_twice(double value)
{
    union bits64 twice;
    twice.value = value;
    return twice.bits;
}

/* Every NaN leaves with the same bits, since which payload survives depends on how each path was compiled. */
INLINE uint64_t pack(int type, struct value value)
{
    const uint32_t any_single = bits_of_single(value.single);
    const uint32_t single = (any_single & 0x7fffffff) > 0x7f800000 ? 0x7fffffff : any_single;
    const uint64_t twice = bits_of_twice(value.twice);

    if (is_float8(type))
        return to_float8(type, value.single);
    if (type == GPUCOLL_FLOAT16)
        return single == 0x7fffffff ? 0x7fff : to_float16(value.single);
    if (type == GPUCOLL_BFLOAT16)
        return single == 0x7fffffff ? 0x7fff : (single + 0x7fff + (single >> 16 & 1)) >> 16;
    if (type == GPUCOLL_FLOAT64)
        return (twice & INT64_MAX) > 0x7ff0000000000000 ? INT64_MAX : twice;
    if (size_of(type) == 8)
        return value.wide;
    return type == GPUCOLL_FLOAT32 ? single : value.word & 0xffffffffU >> (32 - 8 * size_of(type));
}

/* Whether a is less than b, with -0 below +0. False if either is NaN. */
INLINE bool below(int type, struct value a, struct value b)
{
    if (type == GPUCOLL_FLOAT64)
        return a.twice < b.twice || (a.twice == b.twice && bits_of_twice(a.twice) > bits_of_twice(b.twice));
    if (family_of(type) == GC_FLOAT)
        return a.single < b.single || (a.single == b.single && bits_of_single(a.single) > bits_of_single(b.single));
    if (size_of(type) == 8)
        return family_of(type) == GC_SIGNED ? (int64_t)a.wide < (int64_t)b.wide : a.wide < b.wide;
    return family_of(type) == GC_SIGNED ? (int32_t)a.word < (int32_t)b.word : a.word < b.word;
}

INLINE bool is_nan(int type, struct value a)
{
    return family_of(type) == GC_FLOAT && (type == GPUCOLL_FLOAT64 ? a.twice != a.twice : a.single != a.single);
}

INLINE struct value combine(int type, int op, struct value a, struct value b)
{
    struct value sum = {a.word + b.word, a.wide + b.wide, a.single + b.single, a.twice + b.twice};
    struct value product = {a.word * b.word, a.wide * b.wide, a.single * b.single, a.twice * b.twice};

    if (op == GPUCOLL_PROD)
        return product;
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
        a.twice /= divisor;
    else if (family_of(type) == GC_FLOAT)
        a.single /= (float)divisor;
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
