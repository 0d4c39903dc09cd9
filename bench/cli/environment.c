#include "bench/cli/environment.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "bench/cli/options.h"
#include "bench/common/job.h"

#define MATRIX_FILE "NCCL_TESTS_ALLTOALLV_MATRIX_FILE"

struct bench_environment bench_environment;

static struct bench_traffic traffic;
static _Thread_local char problem[1024];

/* An empty variable counts as unset. */
static const char *value_of(const char *name)
{
    const char *text = getenv(name);
    return text && *text ? text : NULL;
}

static const char *value_in_sweep(const char *name)
{
    if (bench_is_sweep() || !value_of(name))
        return value_of(name);
    bench_warn("%s is ignored: it does not apply to --compare, --overlap and exact sums.", name);
    return NULL;
}

static bool refuse(const char *name, const char *remedy)
{
    snprintf(problem, sizeof problem, "bad value '%.512s' for %s: %s", getenv(name), name, remedy);
    return false;
}

/* Leaves `number` alone if the variable is unset. As in nccl-tests, a unit may follow. */
static bool read_real(const char *name, double *number)
{
    const char *text = value_in_sweep(name);
    char *end = NULL;
    if (!text)
        return true;
    *number = strtod(text, &end);
    return (end != text && !isnan(*number)) || refuse(name, "give a number.");
}

static bool parse_integer(const char *text, int base, int least, int *number)
{
    char *end = NULL;
    text += strspn(text, " \t");
    if (base == 0 && strncasecmp(text, "0b", 2) == 0) {
        text += 2;
        base = 2;
    }
    long long value = strtoll(text, &end, base);
    *number = (int)(value & INT_MAX);
    return end != text && !end[strspn(end, " \t")] && value >= least;
}

static bool read_min_bandwidth(double *least)
{
    *least = -1;
    bool ok = read_real("NCCL_TESTS_MIN_BW", least);
    if (*least == -1)
        *least = NAN;
    return ok;
}

static bool read_device(int *device)
{
    const char *text = value_of("NCCL_TESTS_DEVICE");
    *device = -1;
    return !text || strcmp(text, "-1") == 0 || parse_integer(text, 10, 0, device) ||
           refuse("NCCL_TESTS_DEVICE", "give a CUDA ordinal, such as 0.");
}

static bool parse_split(const char *text, int process, int *group)
{
    static const char *const words[] = {"AND", "OR", "MOD", "DIV"};
    static const char signs[] = "&|%/";
    for (int i = 0; i < BENCH_LENGTH(words); i++) {
        size_t length = *text == signs[i] ? 1 : strncasecmp(text, words[i], strlen(words[i])) ? 0 : strlen(words[i]);
        int operand = 0;
        if (length == 0 || !parse_integer(text + length, 0, 0, &operand))
            continue;
        if (signs[i] == '&' || signs[i] == '|')
            *group = signs[i] == '&' ? process & operand : process | operand;
        else if (operand > 0)
            *group = signs[i] == '%' ? process % operand : process / operand;
        else
            return false;
        return true;
    }
    return false;
}

static bool read_split(int process, struct bench_environment *e)
{
    const char *mask = value_in_sweep("NCCL_TESTS_SPLIT_MASK");
    const char *rule = value_in_sweep("NCCL_TESTS_SPLIT");
    e->splits = mask || rule;
    if (!mask)
        return !rule || parse_split(rule, process, &e->group) ||
               refuse("NCCL_TESTS_SPLIT",
                      "give AND, OR, MOD or DIV and a number, as in 'MOD 8'. A divisor is above 0.");
    if (!parse_integer(mask, 16, 0, &e->group))
        return refuse("NCCL_TESTS_SPLIT_MASK", "give a hexadecimal mask, such as 0x7.");
    e->group &= process;
    return true;
}

static bool read_traffic(struct bench_environment *e)
{
    double prints = 0;
    if (bench_options.collective->id != GPUCOLL_ALLTOALLV)
        return true;
    traffic = (struct bench_traffic){.spread = bench_options.is_perf && bench_is_sweep(), .scale = 1};
    if (!read_real("NCCL_TESTS_ALLTOALLV_SPREAD", &traffic.spread) ||
        !read_real("NCCL_TESTS_ALLTOALLV_MATRIX_SCALE", &traffic.scale) ||
        !read_real("NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY", &prints))
        return false;
    traffic.spread = fmin(fmax(traffic.spread, 0), 1);
    traffic.scale = fmax(traffic.scale, 0);
    const char *path = value_in_sweep(MATRIX_FILE);
    const char *remedy = path ? bench_traffic_read(&traffic, path) : NULL;
    e->prints_traffic = prints != 0;
    e->traffic = path || traffic.spread > 0 || e->prints_traffic ? &traffic : NULL;
    return !remedy || refuse(MATRIX_FILE, remedy);
}

const char *bench_environment_read(int process)
{
    struct bench_environment *e = &bench_environment;
    bool ok =
        read_min_bandwidth(&e->min_bandwidth) && read_device(&e->device) && read_split(process, e) && read_traffic(e);
    return ok ? NULL : problem;
}

const char *bench_environment_check(void)
{
    const struct bench_options *o = &bench_options;
    if (!traffic.matrix)
        return NULL;
    if (o->min_bytes != o->max_bytes)
        return MATRIX_FILE " gives one size. Set -b and -e to the same value.";
    if (traffic.order < bench_job.ranks) {
        snprintf(problem, sizeof problem, MATRIX_FILE " has %d rows, for %d ranks. Give a row for each rank.",
                 traffic.order, bench_job.ranks);
        return problem;
    }
    size_t bytes = bench_call_bytes(&(struct bench_call){o->collective, bench_types, .traffic = &traffic});
    snprintf(problem, sizeof problem, MATRIX_FILE " needs buffers of %zu bytes. Raise -b and -e to that.", bytes);
    return bytes > o->max_bytes ? problem : NULL;
}
