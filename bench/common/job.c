#include "bench/common/job.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct bench_job bench_job;

void bench_print(const char *format, ...)
{
    if (bench_job.rank != 0)
        return;
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
}

/* One write, so that the lines of several ranks do not mix. */
BENCH_PRINTF(1, 0) static void print_error(const char *format, va_list arguments)
{
    char message[2048];
    vsnprintf(message, sizeof message, format, arguments);
    fprintf(stderr, "gpucoll-bench: rank %d: %s\n", bench_job.rank, message);
}

void bench_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_error(format, arguments);
    va_end(arguments);
    MPI_Abort(MPI_COMM_WORLD, BENCH_EXIT_FAILURE);
    _Exit(BENCH_EXIT_FAILURE);
}

void bench_require(bool ok, const char *format, ...)
{
    int first = ok ? bench_job.ranks : bench_job.rank;
    MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    if (first == bench_job.ranks)
        return;
    if (first == bench_job.rank) {
        va_list arguments;
        va_start(arguments, format);
        print_error(format, arguments);
        va_end(arguments);
    }
    if (bench_job.comm)
        gpucoll_comm_destroy(bench_job.comm);
    MPI_Finalize();
    exit(BENCH_EXIT_FAILURE);
}

bool bench_all(bool ok)
{
    int all = ok;
    MPI_Allreduce(MPI_IN_PLACE, &all, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    return all;
}

void bench_check(gpucoll_status_t status)
{
    if (status != GPUCOLL_OK)
        bench_fail("%s: %s", gpucoll_status_name(status), gpucoll_last_error());
}

void *bench_calloc(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        bench_fail("out of host memory. Use fewer ranks, or a smaller -e or -n.");
    return memory;
}
