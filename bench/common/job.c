#include "bench/common/job.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

_Thread_local struct bench_job bench_job;
struct bench_world bench_world;

bool bench_is_first(void)
{
    return bench_world.place().rank == 0;
}

void bench_print(const char *format, ...)
{
    if (!bench_is_first())
        return;
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
}

/* One write, so that the lines of several ranks do not mix. */
BENCH_PRINTF(2, 0) static void print_error(bool names_rank, const char *format, va_list arguments)
{
    char message[2048];
    vsnprintf(message, sizeof message, format, arguments);
    if (names_rank)
        fprintf(stderr, "%s: rank %d: %s\n", bench_command, bench_world.place().rank, message);
    else
        fprintf(stderr, "%s: %s\n", bench_command, message);
}

void bench_warn(const char *format, ...)
{
    if (!bench_is_first())
        return;
    va_list arguments;
    va_start(arguments, format);
    print_error(false, format, arguments);
    va_end(arguments);
}

void bench_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_error(bench_world.place().ranks > 0, format, arguments);
    va_end(arguments);
    if (bench_world.abort)
        bench_world.abort(BENCH_EXIT_FAILURE);
    _Exit(BENCH_EXIT_FAILURE);
}

void bench_require(bool ok, const char *format, ...)
{
    int rank = bench_world.place().rank;
    int32_t first = ok ? INT32_MAX : rank;
    bench_world.allreduce(&first, 1, GPUCOLL_INT32, GPUCOLL_MIN);
    if (first == INT32_MAX)
        return;
    if (first == rank) {
        va_list arguments;
        va_start(arguments, format);
        print_error(true, format, arguments);
        va_end(arguments);
    }
    if (bench_job.close_comm)
        bench_job.close_comm();
    bench_world.close();
    exit(BENCH_EXIT_FAILURE);
}

bool bench_all(bool ok)
{
    int32_t all = ok;
    bench_world.allreduce(&all, 1, GPUCOLL_INT32, GPUCOLL_MIN);
    return all;
}

const char *bench_last_error(void)
{
    const char *(*of_library)(void) = NULL;
    *(void **)&of_library = dlsym(RTLD_DEFAULT, "gpucoll_last_error");
    return of_library ? of_library() : gpucoll_last_error();
}

void bench_check(gpucoll_status_t status)
{
    if (status != GPUCOLL_OK)
        bench_fail("%s: %s", gpucoll_status_name(status), bench_last_error());
}

void *bench_calloc(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        bench_fail("out of host memory. Use fewer ranks, or a smaller -e or -n.");
    return memory;
}
