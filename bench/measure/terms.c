#include "bench/measure/terms.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "bench/common/job.h"

enum { PERIOD = 65521 }; /* too long for a processor to learn */
enum { X, MINUS_X, Y, SERIES };

static char *periods[SERIES];
static void *result;
static int spread, changes;

void bench_terms_open(void)
{
    for (int i = 0; i < SERIES; i++)
        periods[i] = bench_calloc(PERIOD, sizeof(double));
    bench_check(gpucoll_alloc(bench_job.comm, sizeof(double),
                              bench_job.on_gpu ? GPUCOLL_MEMORY_DEVICE : GPUCOLL_MEMORY_HOST, &result));
}

void bench_terms_close(void)
{
    bench_check(gpucoll_free(bench_job.comm, result));
    for (int i = 0; i < SERIES; i++)
        free(periods[i]);
}

void bench_terms_spread(int exponents)
{
    spread = exponents;
}

void *bench_terms_result(void)
{
    return result;
}

static int most_exponent(const struct bench_type *type)
{
    return MIN(spread / 2, type->size == sizeof(double) ? 1022 : 126);
}

static void encode(char *to, const struct bench_type *type, double value)
{
    float narrow = (float)value;
    memcpy(to, type->size == sizeof value ? (void *)&value : &narrow, type->size);
}

static void copy(void *to, const void *from, size_t bytes)
{
    bench_check(gpucoll_copy(bench_job.comm, to, from, bytes, bench_job.stream));
}

static void put(char *to, const struct bench_type *type, double value)
{
    char bytes[sizeof value];
    encode(bytes, type, value);
    copy(to, bytes, type->size);
}

static double draw(unsigned short state[3], const struct bench_type *type)
{
    int most = most_exponent(type);
    double significand = 1 + erand48(state) + erand48(state) * 0x1p-48;
    return ldexp(jrand48(state) < 0 ? -significand : significand, (int)(nrand48(state) % (2 * most + 1)) - most);
}

static void change(const struct bench_call *call)
{
    unsigned short state[3] = {1, (unsigned short)bench_job.rank, (unsigned short)++changes};
    for (size_t i = 0; i < MIN(PERIOD, call->count / 2); i++) {
        double x = draw(state, call->type);
        encode(periods[X] + i * call->type->size, call->type, x);
        encode(periods[MINUS_X] + i * call->type->size, call->type, -x);
        encode(periods[Y] + i * call->type->size, call->type, draw(state, call->type));
    }
}

/* What the first terms of `ranks` ranks add up to. */
static double first_terms(const struct bench_type *type, int ranks)
{
    return ldexp(ranks * (1 + changes % 8 / 8.0), -most_exponent(type));
}

static void write_one(const struct bench_call *call, char *to, double first, const char *period, const char *second)
{
    size_t size = call->type->size, half = (call->count - 1) / 2 * size;
    put(to + (call->count - 1) * size, call->type, 0);
    put(to, call->type, first);
    bench_repeat(to + size, half, period, MIN(half, PERIOD * size));
    bench_repeat(to + size + half, half, second, MIN(half, PERIOD * size));
}

static void write_terms(const struct bench_call *call)
{
    if (call->count > 0)
        write_one(call, call->send, first_terms(call->type, 1), periods[X], periods[MINUS_X]);
    if (call->count > 0 && call->collective == &bench_exact_dot)
        write_one(call, call->recv, 1, periods[Y], periods[Y]);
}

static void poison(const struct bench_call *call)
{
    put(result, call->type, NAN);
}

static uint64_t count_wrong(const struct bench_call *call)
{
    char expected[sizeof(double)], found[sizeof(double)];
    encode(expected, call->type, first_terms(call->type, call->count > 0 ? bench_job.ranks : 0));
    copy(found, result, call->type->size);
    uint64_t wrong = memcmp(expected, found, call->type->size) != 0;
    bench_world.allreduce(&wrong, 1, GPUCOLL_UINT64, GPUCOLL_SUM);
    return wrong;
}

const struct bench_data bench_terms = {change, write_terms, poison, count_wrong};
