/* The launcher passes output on by lines, so each has a bar of its own. */
#include <stdarg.h>
#include <stdio.h>

#include "bench/measure/clock.h"
#include "bench/tune/tune.h"

enum { BAR = 10 };

static int64_t start;
static double length; /* of the whole run, in nanoseconds */

void tune_begin(double seconds)
{
    start = bench_now();
    length = seconds * 1e9;
}

struct tune_phase tune_phase(double from, double to)
{
    return (struct tune_phase){from, to, start + (int64_t)(to * length)};
}

double tune_seconds_left(const struct tune_phase *phase)
{
    double seconds = (double)(phase->end - bench_now()) / 1e9;
    bench_world.allreduce(&seconds, 1, GPUCOLL_FLOAT64, GPUCOLL_MIN);
    return seconds;
}

void tune_print(const struct tune_phase *phase, double done, const char *format, ...)
{
    if (bench_job.node_rank != 0)
        return;
    if (phase) {
        int percent = (int)(100 * (phase->from + done * (phase->to - phase->from)) + 0.5);
        printf("[%-*.*s] %3d%%  ", BAR, percent * BAR / 100, "##########", percent);
    } else {
        printf("%*s", BAR + (int)sizeof "[] 100% ", "");
    }
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
}

bool tune_agree(bool ok, const char *format, ...)
{
    int32_t first = ok ? INT32_MAX : bench_job.node_rank;
    bench_world.allreduce(&first, 1, GPUCOLL_INT32, GPUCOLL_MIN);
    if (first == bench_job.node_rank) {
        char message[2048];
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(message, sizeof message, format, arguments);
        va_end(arguments);
        fprintf(stderr, "%s: %s\n", bench_command, message);
    }
    return first == INT32_MAX;
}
