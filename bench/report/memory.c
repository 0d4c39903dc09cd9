#include "bench/report/memory.h"

#include <math.h>

#include "bench/cli/options.h"
#include "bench/common/gpu.h"
#include "bench/common/job.h"

enum { PARTS = BENCH_MOMENTS - 1 };

static _Thread_local double free_bytes[BENCH_MOMENTS];

static bool is_wanted(void)
{
    return bench_options.memory_report && bench_job.on_gpu;
}

void bench_memory_note(enum bench_moment moment)
{
    if (!is_wanted())
        return;
    /* Other ranks may use the same GPU. */
    bench_world.barrier();
    free_bytes[moment] = (double)bench_gpu_memory().free;
    bench_world.barrier();
}

static void print_amount(const char *label, double amount)
{
    static const char *const units[] = {"B", "KB", "MB", "GB"};
    int unit = 0;
    for (; unit + 1 < BENCH_LENGTH(units) && fabs(amount) >= 1024; unit++)
        amount /= 1024;
    bench_print("%s %.*f %s", label, fabs(amount) < 10 ? 2 : fabs(amount) < 100, amount, units[unit]);
}

void bench_memory_report(void)
{
    static const char *const labels[PARTS] = {"Initialization", " | User-Allocated", " | Collective"};
    if (!is_wanted())
        return;
    double taken[PARTS];
    double total = 0;
    for (int i = 0; i < PARTS; i++)
        taken[i] = free_bytes[i] - free_bytes[i + 1];
    bench_world.allreduce(taken, PARTS, GPUCOLL_FLOAT64, GPUCOLL_MAX);
    bench_print("# GPU memory usage     : ");
    for (int i = 0; i < PARTS; i++) {
        print_amount(labels[i], taken[i]);
        total += taken[i];
    }
    print_amount(" | Total ", total);
    bench_print("\n");
}
