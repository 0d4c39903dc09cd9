#include "bench/trial.h"

#include <math.h>
#include <sys/param.h>

#include "bench/clock.h"
#include "bench/gpu.h"
#include "bench/job.h"

/* All contenders wait in the same way. */
static void wait_for_stream(void)
{
    if (bench_job.on_gpu)
        bench_gpu_wait();
}

/* The stream of a call that faulted runs on, so only gpucoll can tell. */
static void finish(void)
{
    bench_check(gpucoll_sync(bench_job.comm, bench_job.stream));
}

static void iterate(const struct bench_trial *trial, int calls)
{
    bool grouped = calls > 1 && trial->contender->group;
    if (grouped)
        trial->contender->group(true);
    for (int i = 0; i < calls; i++)
        trial->contender->call(&trial->call);
    if (grouped)
        trial->contender->group(false);
}

static void make_calls(const struct bench_trial *trial, int iterations, int calls_in_each)
{
    for (int i = 0; i < iterations; i++) {
        if (trial->mode == BENCH_KERNEL_BETWEEN)
            bench_gpu_delay(0);
        iterate(trial, calls_in_each);
        if (bench_options.blocking)
            wait_for_stream();
        if (bench_options.blocking == 1)
            bench_meet();
    }
}

static struct CUgraphExec_st *capture(const struct bench_trial *trial, int iterations, int calls_in_each)
{
    bench_graph_begin();
    make_calls(trial, iterations, calls_in_each);
    return bench_graph_end();
}

void bench_trial_open(struct bench_trial *trial, const struct bench_contender *contender, const struct bench_call *call,
                      enum bench_mode mode)
{
    *trial = (struct bench_trial){.contender = contender, .call = *call, .mode = mode, .calls = 1};
    bench_call_place(&trial->call, bench_buffers(contender->memory));
    bench_inputs_change(&trial->call);
    bench_inputs_write(&trial->call);
    make_calls(trial, bench_options.warmups, bench_options.aggregated);
    finish();
}

void bench_trial_close(struct bench_trial *trial)
{
    if (trial->graph)
        bench_graph_destroy(trial->graph);
    trial->graph = NULL;
}

void bench_trial_resize(struct bench_trial *trial, int calls)
{
    bench_trial_close(trial);
    trial->calls = calls;
    if (bench_options.graph_launches == 0)
        return;
    trial->graph = capture(trial, calls, bench_options.aggregated);
    bench_graph_launch(trial->graph); /* the first launch also uploads it */
    finish();
}

int bench_trial_samples(const struct bench_trial *trial)
{
    return trial->mode == BENCH_FRESH_INPUT || trial->mode == BENCH_ENQUEUE ? trial->calls : 1;
}

static double time_whole_run(const struct bench_trial *trial)
{
    int launches = trial->graph ? bench_options.graph_launches : 0;
    bench_inputs_write(&trial->call);
    int64_t start = bench_start();
    if (!trial->graph)
        make_calls(trial, trial->calls, bench_options.aggregated);
    for (int i = 0; i < launches; i++)
        bench_graph_launch(trial->graph);
    wait_for_stream();
    return bench_since(start) / trial->calls / bench_options.aggregated / MAX(launches, 1);
}

static double time_one_call(const struct bench_trial *trial)
{
    if (trial->mode == BENCH_FRESH_INPUT)
        bench_inputs_write(&trial->call);
    int64_t start = bench_start();
    iterate(trial, bench_options.aggregated);
    if (trial->mode == BENCH_FRESH_INPUT)
        wait_for_stream();
    double time = bench_since(start) / bench_options.aggregated;
    wait_for_stream();
    bench_meet(); /* or an early rank's next input would take memory bandwidth from a late rank's call */
    return time;
}

static void combine_ranks(double *times, int count)
{
    if (bench_options.average == BENCH_RANK_0) {
        MPI_Bcast(times, count, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    } else if (bench_options.average == BENCH_MEAN) {
        for (int i = 0; i < count; i++)
            times[i] /= bench_job.ranks;
        MPI_Allreduce(MPI_IN_PLACE, times, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    } else {
        MPI_Op op = bench_options.average == BENCH_FASTEST ? MPI_MIN : MPI_MAX;
        MPI_Allreduce(MPI_IN_PLACE, times, count, MPI_DOUBLE, op, MPI_COMM_WORLD);
    }
}

void bench_trial_run(const struct bench_trial *trial, double *times)
{
    int count = bench_trial_samples(trial);
    if (trial->mode == BENCH_FRESH_INPUT || trial->mode == BENCH_ENQUEUE) {
        for (int i = 0; i < count; i++)
            times[i] = time_one_call(trial);
    } else {
        times[0] = time_whole_run(trial);
    }
    finish();
    combine_ranks(times, count);
}

double bench_trial_check(const struct bench_trial *trial)
{
    if (bench_options.checks == 0 || trial->contender->owner == BENCH_NO_RESULT)
        return NAN;
    /* A graph may go wrong only in its second call or launch. In place, a second call changes the result. */
    int calls = trial->call.in_place ? 1 : bench_options.aggregated;
    struct CUgraphExec_st *graph =
        bench_options.graph_launches ? capture(trial, trial->call.in_place ? 1 : 2, calls) : NULL;
    int checks = bench_options.checks + (graph ? 2 : 0);
    uint64_t wrong = 0;
    for (int i = 0; i < checks && wrong == 0; i++) {
        bench_inputs_change(&trial->call);
        bench_outputs_spoil(&trial->call);
        bench_inputs_write(&trial->call);
        if (graph)
            bench_graph_launch(graph);
        else
            make_calls(trial, 1, calls);
        finish();
        wrong = bench_outputs_wrong(&trial->call);
    }
    if (graph)
        bench_graph_destroy(graph);
    if (trial->contender->owner <= BENCH_VARIANT)
        bench_job.wrong += wrong;
    return (double)wrong;
}
