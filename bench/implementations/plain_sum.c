#include "bench/implementations/plain_sum.h"

#include <dlfcn.h>
#include <string.h>

#include "bench/common/gpu.h"
#include "bench/common/job.h"
#include "bench/implementations/cub.h"
#include "bench/world/module.h"

enum { TOTALS = 8 /* vectors, so that no addition waits for the last */, SCRATCH_BYTES = 1 << 20 };

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DEFINE_LOOP(name, real, bytes, target)                                                            \
    target static void name(void *result, const void *left, const void *right, size_t count)              \
    {                                                                                                     \
        typedef real vector __attribute__((vector_size(bytes), aligned(sizeof(real)), may_alias));        \
        const size_t lanes = (bytes) / sizeof(real), whole = count / (lanes * TOTALS) * TOTALS;           \
        const vector *x = left, *y = right;                                                               \
        vector totals[TOTALS] = {0};                                                                      \
        real total = 0;                                                                                   \
        for (size_t i = 0; !y && i < whole; i += TOTALS)                                                  \
            _Pragma("GCC unroll 8") for (size_t j = 0; j < TOTALS; j++) totals[j] += x[i + j];            \
        for (size_t i = 0; y && i < whole; i += TOTALS)                                                   \
            _Pragma("GCC unroll 8") for (size_t j = 0; j < TOTALS; j++) totals[j] += x[i + j] * y[i + j]; \
        _Pragma("GCC unroll 8") for (size_t j = 1; j < TOTALS; j++) totals[0] += totals[j];               \
        const vector all = totals[0];                                                                     \
        for (size_t lane = 0; lane < lanes; lane++)                                                       \
            total += all[lane];                                                                           \
        for (size_t i = whole * lanes; i < count; i++)                                                    \
            total += ((const real *)left)[i] * (right ? ((const real *)right)[i] : 1);                    \
        memcpy(result, &total, sizeof total);                                                             \
    }
#define DEFINE_LOOPS(name, bytes, target)             \
    DEFINE_LOOP(name##_float, float, bytes, target)   \
    DEFINE_LOOP(name##_double, double, bytes, target) \
    static loop *const name[] = {name##_float, name##_double};
/* NOLINTEND(bugprone-macro-parentheses) */

typedef void loop(void *result, const void *x, const void *y, size_t count);

DEFINE_LOOPS(generic, 16, )
#ifdef __x86_64__
DEFINE_LOOPS(avx2, 32, __attribute__((target("avx2"))))
DEFINE_LOOPS(avx512, 64, __attribute__((target("avx512f"))))
#endif

static loop *const *loops = generic;
static bench_cub_fn *cub_sum;
static char *scratch;

static const char *open_cub(void)
{
    char path[PATH_MAX];
    if (!bench_module_find("cub", path))
        return "it is CUB's, and gpucoll was built without nvcc and CUB.";
    void *module = dlopen(path, RTLD_NOW);
    if (!module || !(*(void **)&cub_sum = dlsym(module, "bench_cub_sum")))
        return dlerror();
    scratch = bench_gpu_alloc(SCRATCH_BYTES + sizeof(double));
    if (!scratch)
        return "the GPU has no memory left for it.";
    return cub_sum(&(struct bench_cub_call){scratch, NULL, 0, sizeof(double), scratch + SCRATCH_BYTES, scratch,
                                            SCRATCH_BYTES, bench_job.stream});
}

const char *bench_plain_open(void)
{
#ifdef __x86_64__
    loops = __builtin_cpu_supports("avx512f") ? avx512 : __builtin_cpu_supports("avx2") ? avx2 : generic;
#endif
    return bench_job.on_gpu ? open_cub() : NULL;
}

void bench_plain_close(void)
{
    if (scratch)
        bench_gpu_free(scratch);
}

void bench_plain_sum(void *result, const void *x, const void *y, size_t count, const struct bench_type *type)
{
    if (!bench_job.on_gpu) {
        loops[type->size == sizeof(double)](result, x, y, count);
        return;
    }
    const char *problem =
        cub_sum(&(struct bench_cub_call){x, y, count, type->size, result, scratch, SCRATCH_BYTES, bench_job.stream});
    if (problem)
        bench_fail("CUB's sum failed: %s", problem);
}
