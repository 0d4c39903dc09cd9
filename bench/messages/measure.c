#include <dlfcn.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/messages/messages.h"

enum { BASELINE, ACCELERATED, METHODS };
enum { ROUNDS_MIN = 3, ROUNDS_MAX = 21, RUNS_MAX = 10000 };

static const double round_seconds = 0.002, method_seconds = 0.2;

static struct mpi own;

#define X(name) MPI_##name,
static const struct mpi preloaded = {TIMED_FUNCTIONS(X)};
#undef X

/* The interposer defines the PMPI_ names of these functions too, so they are looked up in MPI's library itself. */
void find_functions(void)
{
    void *library = NULL;
    Dl_info info;

    if (dladdr(dlsym(RTLD_DEFAULT, "PMPI_Comm_rank"), &info))
        library = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        fail("MPI is not in a shared library.");
#define X(name)                                                 \
    if (!(*(void **)&own.name = dlsym(library, "PMPI_" #name))) \
        fail("%s", dlerror());
    TIMED_FUNCTIONS(X)
#undef X
}

/* It is 0 for a buffer of zeros. */
static uint64_t checksum(const char *data, size_t bytes)
{
    uint64_t sum = 0, word;

    for (size_t i = 0; i + sizeof word <= bytes; i += sizeof word) {
        memcpy(&word, data + i, sizeof word);
        sum = (sum ^ sum >> 29 ^ word) * 0x9e3779b97f4a7c15;
    }
    return sum;
}

static uint64_t result_of(const struct trial *trial, const struct method *method)
{
    const struct buffers *buffers = method->buffers;
    char *host = buffers->pinned_recv ? buffers->pinned_recv : buffers->recv;

    memset(host, 0, trial->bytes);
    if (host != buffers->recv) {
        gpu_copy(buffers->recv, host, trial->bytes);
        gpu_wait();
    }
    trial->run(method, trial);
    if (host != buffers->recv) {
        gpu_copy(host, buffers->recv, trial->bytes);
        gpu_wait();
    }
    return checksum(host, trial->bytes);
}

static void verify(const struct trial *trial, const struct method *methods, const char *label)
{
    const uint64_t expected = result_of(trial, &methods[BASELINE]);
    int has_data = expected != 0;

    if (result_of(trial, &methods[ACCELERATED]) != expected)
        fail("%s: the data differ from the baseline's.", label);
    PMPI_Allreduce(MPI_IN_PLACE, &has_data, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
    if (!has_data)
        fail("%s: no rank received anything.", label);
}

/* The slowest rank's seconds for a run. */
static double time_round(const struct trial *trial, const struct method *method, int runs)
{
    double seconds;

    PMPI_Barrier(MPI_COMM_WORLD);
    seconds = -MPI_Wtime();
    for (int i = 0; i < runs; i++)
        trial->run(method, trial);
    seconds += MPI_Wtime();
    PMPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds / runs;
}

static int clamp(double value, int least, int most)
{
    return value < least ? least : value < most ? (int)value : most;
}

static int compare_times(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The median microseconds for an operation. */
static void time_methods(const struct trial *trial, const struct method *methods, double *medians)
{
    const double estimate = time_round(trial, &methods[BASELINE], 1);
    const int runs = clamp(round_seconds / estimate, 1, RUNS_MAX);
    const int rounds = clamp(method_seconds / (runs * estimate), ROUNDS_MIN, ROUNDS_MAX) | 1;
    double times[METHODS][ROUNDS_MAX];

    for (int round = 0; round < rounds; round++)
        for (int m = 0; m < METHODS; m++)
            times[m][round] = time_round(trial, &methods[m], runs);
    for (int m = 0; m < METHODS; m++) {
        qsort(times[m], (size_t)rounds, sizeof(double), compare_times);
        medians[m] = times[m][rounds / 2] / trial->operations * 1e6;
    }
}

void print_heading(const char *title, const char *first_column)
{
    if (rank == 0)
        printf("\n# %s, %d ranks\n#%19s %14s %14s %8s %12s\n", title, ranks, first_column, "baseline us",
               "accelerated us", "ratio", "added ns");
}

void compare(const struct trial *trial, const struct buffers *buffers, const char *label, ...)
{
    const bool stages = buffers->pinned_send != NULL;
    const struct method methods[METHODS] = {
        [BASELINE] = {&own, buffers, stages, stages ? buffers->pinned_send : buffers->send,
                      stages ? buffers->pinned_recv : buffers->recv},
        [ACCELERATED] = {&preloaded, buffers, false, buffers->send, buffers->recv},
    };
    double us[METHODS];
    va_list arguments;
    char text[64];

    va_start(arguments, label);
    vsnprintf(text, sizeof text, label, arguments);
    va_end(arguments);
    verify(trial, methods, text);
    time_methods(trial, methods, us);
    if (rank == 0)
        printf("%20s %14.3f %14.3f %8.2f %12.0f\n", text, us[BASELINE], us[ACCELERATED], us[ACCELERATED] / us[BASELINE],
               (us[ACCELERATED] - us[BASELINE]) * 1e3);
    fflush(stdout);
}
