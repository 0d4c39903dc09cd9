#include "tests/cuda_aware/draw.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_RECORDS = 1024 };

bool in_reference, large_counts;
static uint64_t shared_state, own_state;
static enum { ALL_DEVICE, MOSTLY_DEVICE, EVEN_MIX, NO_DEVICE } blend;
static struct {
    unsigned char *data;
    size_t bytes;
} records[MAX_RECORDS];
static int recorded, compared;

/* SplitMix64's finaliser. */
uint64_t mix(uint64_t a, uint64_t b)
{
    uint64_t x = a * 0x9e3779b97f4a7c15 + b + 1;

    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

int shared(int limit)
{
    return (int)(mix(shared_state++, 0) % limit);
}

int own(int limit)
{
    return (int)(mix(own_state++, 0) % limit);
}

int draw_bytes(void)
{
    const int percent = shared(100);

    if (percent < 5)
        return 0;
    if (percent < 94)
        return 1 + shared(4 << shared(18));
    return percent < 97 ? MIB + shared(MIB / 2) : 4 * MIB + shared(2) * shared(MIB / 2);
}

enum memory_kind draw_memory_kind(void)
{
    enum memory_kind kind = own(MEMORY_KINDS);

    if (blend == ALL_DEVICE || (blend == MOSTLY_DEVICE && own(2)))
        kind = DEVICE;
    if (blend == NO_DEVICE && kind == DEVICE)
        kind = MALLOC;
    return in_reference ? MALLOC : kind;
}

void check_success(const char *name, int error)
{
    char text[MPI_MAX_ERROR_STRING];
    int length;

    if (error == MPI_SUCCESS)
        return;
    MPI_Error_string(error, text, &length);
    fail("MPI_%s: %s", name, text);
}

static void keep(const void *data, size_t bytes)
{
    CHECK(recorded < MAX_RECORDS);
    records[recorded].data = memcpy(allocate(bytes), data, bytes);
    records[recorded++].bytes = bytes;
}

static const void *next_record(size_t bytes)
{
    CHECK(compared < recorded && records[compared].bytes == bytes);
    return records[compared++].data;
}

static void compare(const char *what, const unsigned char *got, const unsigned char *expected, size_t bytes)
{
    size_t first = 0, last = bytes - 1;

    if (!memcmp(got, expected, bytes))
        return;
    while (got[first] == expected[first])
        first++;
    while (got[last] == expected[last])
        last--;
    fail("%s: bytes %zu to %zu of %zu differ, and the first is %#x where MPI has %#x", what, first, last, bytes,
         got[first], expected[first]);
}

void record_bytes(const char *what, const void *data, size_t bytes)
{
    if (in_reference)
        keep(data, bytes);
    else
        compare(what, data, next_record(bytes), bytes);
}

void record(const char *what, long value)
{
    const long *expected = in_reference ? NULL : next_record(sizeof(value));

    if (!expected)
        keep(&value, sizeof(value));
    else if (value != *expected)
        fail("%s is %ld, where MPI has %ld", what, value, *expected);
}

static void run_once(void (*draw)(void), uint64_t seed, bool reference)
{
    static const int blends[] = {ALL_DEVICE, ALL_DEVICE, MOSTLY_DEVICE, MOSTLY_DEVICE, EVEN_MIX, NO_DEVICE};

    in_reference = reference;
    shared_state = seed;
    own_state = mix(seed, rank);
    blend = blends[shared(LENGTH(blends))];
    large_counts = shared(4) == 0 && MPI_VERSION >= 4;
    forget_notes();
    note("\n  %s run%s:", reference ? "reference" : "second", large_counts ? ", with large counts" : "");
    draw();
    check_context();
    /* A wildcard must not match a message of the next run. */
    MPI_Barrier(WORLD);
}

void run_twice(void (*draw)(void), uint64_t seed)
{
    run_once(draw, seed, true);
    run_once(draw, seed, false);
    CHECK(compared == recorded);
    while (recorded)
        free(records[--recorded].data);
    compared = 0;
}
