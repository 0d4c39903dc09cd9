/* An exact sum or dot product beside the plain one. The ratio is our time over that one's: the price of exactness. */
#include <limits.h>

#include "bench/cli/run_modes.h"
#include "bench/common/job.h"
#include "bench/implementations/plain_sum.h"
#include "bench/measure/terms.h"
#include "bench/report/json_file.h"
#include "bench/report/report.h"
#include "bench/report/table.h"

enum { EXACT, PLAIN };

static const struct {
    const char *name;
    int exponents;
    size_t least_size; /* of a type in which it differs from the next */
} spreads[] = {{"narrow", 60, sizeof(float)}, {"wide", 600, sizeof(double)}, {"full", INT_MAX, sizeof(float)}};

static void call_exact(const struct bench_call *call)
{
    void *result = bench_terms_result();
    bench_check(call->collective == &bench_exact_dot
                    ? gpucoll_exact_dot(call->send, call->recv, call->count, 1, result, call->type->id, bench_job.comm,
                                        bench_job.stream, NULL)
                    : gpucoll_exact_sum(call->send, call->count, 1, result, call->type->id, bench_job.comm,
                                        bench_job.stream, NULL));
}

static void call_plain(const struct bench_call *call)
{
    void *result = bench_terms_result();
    bench_plain_sum(result, call->send, call->collective == &bench_exact_dot ? call->recv : NULL, call->count,
                    call->type);
    if (bench_job.ranks > 1)
        bench_check(
            gpucoll_allreduce(result, result, 1, call->type->id, GPUCOLL_SUM, bench_job.comm, bench_job.stream, NULL));
}

static const struct bench_implementation exact = {call_exact, .owner = BENCH_OURS, .data = &bench_terms};
static const struct bench_implementation plain = {call_plain, .owner = BENCH_NO_RESULT, .data = &bench_terms};

static void fill_row(struct bench_table *table, const struct bench_call *call)
{
    bench_table_measure(table, call);
    if (table->ratio_count)
        table->ratios[0].value = table->columns[EXACT].median / table->columns[PLAIN].median;
}

static void run_table(const struct bench_call *call, enum bench_mode mode, bool has_plain)
{
    struct bench_table table = {
        .mode = mode,
        .columns = {[EXACT] = {.name = "exact", .implementation = &exact},
                    [PLAIN] = {.name = "plain", .implementation = &plain}},
        .column_count = 1 + has_plain,
        .ratios = {{.name = "exact/plain"}},
        .ratio_count = has_plain,
    };
    bench_table_run(&table, bench_mode_names[mode], *call, fill_row);
}

static void run_tables(struct bench_call call, bool has_plain)
{
    unsigned modes = bench_options.modes ? bench_options.modes : 1U << BENCH_BACK_TO_BACK;
    for (int i = 0; i < BENCH_LENGTH(spreads); i++) {
        if (call.type->size < spreads[i].least_size)
            continue;
        call.redop = spreads[i].name;
        bench_terms_spread(spreads[i].exponents);
        for (int mode = 0; mode < BENCH_MODES; mode++)
            if (modes & 1U << mode)
                run_table(&call, mode, has_plain);
    }
}

void bench_exact(const struct bench_call *series, int count)
{
    const char *obstacle = bench_plain_open();
    bool has_plain = bench_all(!obstacle);
    if (!has_plain)
        bench_print("# Leaving out plain: %s\n", obstacle ? obstacle : "another rank cannot run it.");
    bench_terms_open();
    gc_json_array(&bench_json, "comparisons");
    for (int i = 0; i < count; i++)
        run_tables(series[i], has_plain);
    gc_json_end(&bench_json);
    bench_terms_close();
    bench_plain_close();
    bench_print("#\n");
    bench_report_wrong();
}
