/* gpucoll beside its peers. Every ratio is a peer's time over one of ours, so above 1 we are ahead. */
#include "bench/cli/run_modes.h"
#include "bench/common/job.h"
#include "bench/report/json_file.h"
#include "bench/report/report.h"
#include "bench/report/table.h"

/* Ours come first. */
static int our_columns(const struct bench_table *table)
{
    int count = 0;
    while (count < table->column_count && table->columns[count].implementation->owner == BENCH_OURS)
        count++;
    return count;
}

static void fill_row(struct bench_table *table, const struct bench_call *call)
{
    bench_table_measure(table, call);
    int ours = our_columns(table);
    for (int i = 0; i < table->ratio_count; i++)
        table->ratios[i].value = table->columns[ours + i / ours].median / table->columns[i % ours].median;
}

static void name_ratios(struct bench_table *table)
{
    int ours = our_columns(table);
    table->ratio_count = ours * (table->column_count - ours);
    for (int i = 0; i < table->ratio_count; i++)
        snprintf(table->ratios[i].name, sizeof table->ratios[i].name, "%s/%s", table->columns[ours + i / ours].name,
                 table->columns[i % ours].name);
}

static void choose_columns(struct bench_table *table, struct bench_call largest)
{
    bench_call_resize(&largest, bench_options.max_bytes, 1);
    table->columns[table->column_count++] = (struct bench_column){.name = "gpucoll", .implementation = &bench_gpucoll};
    for (int i = 0; i < BENCH_PEERS; i++) {
        const struct bench_implementation *peer = &bench_peers[i];
        bool applies = bench_job.on_gpu ? peer->on_gpu : peer->on_host;
        if (bench_options.peers ? !(bench_options.peers & (1U << i)) : !applies || peer->owner == BENCH_VARIANT)
            continue;
        const char *unsupported = bench_job.on_gpu ? "it needs --host." : "it needs a GPU.";
        if (applies)
            unsupported = peer->unsupported ? peer->unsupported(&largest) : NULL;
        if (unsupported)
            bench_print("# Leaving out %s: %s\n", bench_peer_names[i], unsupported);
        else
            table->columns[table->column_count++] =
                (struct bench_column){.name = bench_peer_names[i], .implementation = peer};
    }
}

static unsigned chosen_modes(void)
{
    if (bench_options.modes)
        return bench_options.modes;
    return bench_job.on_gpu ? 1U << BENCH_BACK_TO_BACK | 1U << BENCH_KERNEL_BETWEEN : 1U << BENCH_FRESH_INPUT;
}

void bench_compare(const struct bench_call *series, int count)
{
    gc_json_array(&bench_json, "comparisons");
    for (int i = 0; i < count; i++) {
        struct bench_call call = series[i];
        struct bench_table blank = {0};
        call.in_place = call.collective->mpi_is_in_place;
        choose_columns(&blank, call);
        name_ratios(&blank);
        for (int mode = 0; mode < BENCH_MODES; mode++) {
            struct bench_table table = blank;
            table.mode = mode;
            if (chosen_modes() & (1U << mode))
                bench_table_run(&table, bench_mode_names[mode], call, fill_row);
        }
    }
    gc_json_end(&bench_json);
    bench_peers_close();
    bench_print("#\n");
    bench_report_wrong();
}
