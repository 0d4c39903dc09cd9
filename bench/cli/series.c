#include "bench/cli/series.h"

#include <string.h>
#include <sys/param.h>

#include "bench/cli/environment.h"
#include "bench/cli/options.h"
#include "bench/common/job.h"
#include "bench/measure/buffers.h"
#include "bench/report/report.h"

static bool has_type(const struct bench_options *o, int type)
{
    if (o->type != BENCH_ALL)
        return type == o->type;
    if (bench_is_exact(o->collective))
        return bench_has_exact_sum(&bench_types[type]);
    return o->is_perf ? bench_types[type].nccl != BENCH_NCCL_LACKS : type < BENCH_TYPES;
}

/* sendrecv_perf has rows for each op, though it reduces nothing. */
static bool names_op(const struct bench_options *o)
{
    return bench_reduces(o->collective) || (o->is_perf && o->collective->source == BENCH_FROM_NEIGHBOUR);
}

static bool has_op(const struct bench_options *o, int op)
{
    if (!names_op(o))
        return op == 0;
    return o->op == BENCH_ALL ? o->is_perf || op < BENCH_OPS : op == o->op;
}

static struct bench_call describe(const struct bench_options *o, int type, int op, int root)
{
    const char *no_op = o->is_perf && o->collective == &bench_hypercube ? "" : "none";
    return (struct bench_call){o->collective,
                               &bench_types[type],
                               bench_reduces(o->collective) ? &bench_ops[op] : NULL,
                               .root = bench_has_root(o->collective) ? root : -1,
                               .redop = names_op(o) ? bench_ops[op].name : no_op,
                               .traffic = bench_environment.traffic};
}

static struct bench_call *list_calls(const struct bench_options *o, int *count)
{
    /* The groups of a split run in step, so they take the roots that all of them have. */
    int32_t roots = bench_has_root(o->collective) ? bench_job.ranks : 1;
    bench_world.allreduce(&roots, 1, GPUCOLL_INT32, GPUCOLL_MIN);
    int candidates = BENCH_NAMED_TYPES * BENCH_NAMED_OPS * roots;
    struct bench_call *series = bench_calloc((size_t)candidates, sizeof *series);
    for (int i = 0; i < candidates; i++) {
        int type = i / roots / BENCH_NAMED_OPS;
        int op = i / roots % BENCH_NAMED_OPS;
        int root = i % roots;
        bool has_root = !bench_has_root(o->collective) || o->root == BENCH_ALL || o->root == root;
        if (has_type(o, type) && has_op(o, op) && has_root)
            series[(*count)++] = describe(o, type, op, root);
    }
    return series;
}

/* Name the first call's route, and any that differs. Returns how many calls have one, which are moved to the front. */
static int report_routes(struct bench_call *series, int count)
{
    int kept = 0;
    bench_print("# Using routes\n");
    for (int i = 0; i < count; i++) {
        const char *route = bench_route(&series[i]);
        if (!bench_all(route != NULL) || !route) {
            bench_print("#  none for %s %s, which is left out\n", series[i].type->name, series[i].redop);
            continue;
        }
        if (kept == 0)
            bench_print("#  %s\n", route);
        else if (strcmp(route, bench_route(&series[0])) != 0)
            bench_print("#  %s for %s %s\n", route, series[i].type->name, series[i].redop);
        series[kept++] = series[i];
    }
    return kept;
}

struct bench_call *bench_series(int *count)
{
    *count = 0;
    struct bench_call *series = list_calls(&bench_options, count);
    if (bench_options.collective == &bench_hypercube && !bench_all(powerof2(bench_job.ranks))) {
        bench_print("nRanks %d is not a power of 2, skipping\n", bench_job.ranks);
        *count = 0;
        return series;
    }
    *count = report_routes(series, *count);
    bench_require(*count > 0, "%s", bench_last_error());
    for (int i = 0; i < *count; i++)
        if (series[i].op && series[i].op->premultiplies)
            bench_products(); /* now, since a graph's capture cannot allocate */
    return series;
}
