#include "bench/measure/measure.h"

#include <math.h>
#include <sys/param.h>

#include "bench/common/gpu.h"
#include "bench/common/job.h"
#include "bench/measure/clock.h"
#include "bench/measure/marks.h"

static const struct bench_data *data_of(const struct bench_measurement *measurement)
{
    static const struct bench_data patterns = {bench_inputs_change, bench_inputs_write, bench_outputs_poison,
                                               bench_outputs_wrong};
    return measurement->implementation->data ? measurement->implementation->data : &patterns;
}

/* All implementations wait in the same way. */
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

static void iterate(const struct bench_measurement *measurement, int calls)
{
    bool grouped = calls > 1 && measurement->implementation->group && measurement->call.collective != &bench_hypercube;
    if (grouped)
        measurement->implementation->group(true);
    for (int i = 0; i < calls; i++)
        measurement->implementation->call(&measurement->call);
    if (grouped)
        measurement->implementation->group(false);
}

/* Returns the microseconds that do not count. */
static double end_iteration(struct bench_marks *marks)
{
    if (bench_options.blocking)
        wait_for_stream();
    if (bench_options.blocking == BENCH_TIMED_BARRIER)
        bench_barrier();
    if (bench_options.blocking != BENCH_UNTIMED_BARRIER)
        return 0;
    bench_mark(marks);
    int64_t start = bench_now();
    bench_barrier();
    return bench_since(start);
}

static double make_calls(const struct bench_measurement *measurement, int iterations, int calls_in_each,
                         struct bench_marks *marks)
{
    double untimed = 0;
    for (int i = 0; i < iterations; i++) {
        bench_mark(marks);
        if (measurement->mode == BENCH_KERNEL_BETWEEN)
            bench_gpu_delay(0);
        iterate(measurement, calls_in_each);
        untimed += end_iteration(marks);
    }
    bench_mark(marks);
    return untimed;
}

static struct CUgraphExec_st *capture(const struct bench_measurement *measurement, int iterations, int calls_in_each)
{
    bench_graph_begin();
    make_calls(measurement, iterations, calls_in_each, NULL);
    return bench_graph_end();
}

void bench_measurement_open(struct bench_measurement *measurement, const struct bench_implementation *implementation,
                            const struct bench_call *call, enum bench_mode mode)
{
    *measurement =
        (struct bench_measurement){.implementation = implementation, .call = *call, .mode = mode, .calls = 1};
    char *const *buffers = bench_buffers(implementation->memory);
    size_t skew = (size_t)bench_options.unalign * call->type->size;
    bench_call_place(&measurement->call, (char *[]){buffers[0] + skew, buffers[1] + skew});
    data_of(measurement)->change(&measurement->call);
    data_of(measurement)->write(&measurement->call);
    /* nccl-tests makes one more call before it starts the clock, even with -w 0. */
    make_calls(measurement, bench_options.warmups + bench_options.is_perf, bench_options.aggregated, NULL);
    finish();
}

void bench_measurement_close(struct bench_measurement *measurement)
{
    if (measurement->graph)
        bench_graph_destroy(measurement->graph);
    measurement->graph = NULL;
}

void bench_measurement_resize(struct bench_measurement *measurement, int calls)
{
    bench_measurement_close(measurement);
    measurement->calls = calls;
    if (bench_options.graph_launches == 0)
        return;
    measurement->graph = capture(measurement, calls, bench_options.aggregated);
    bench_graph_launch(measurement->graph); /* the first launch also uploads it */
    finish();
}

int bench_measurement_samples(const struct bench_measurement *measurement)
{
    return measurement->mode == BENCH_FRESH_INPUT || measurement->mode == BENCH_ENQUEUE ? measurement->calls : 1;
}

static struct bench_times time_whole_run(const struct bench_measurement *measurement, struct bench_marks *marks)
{
    int launches = measurement->graph ? bench_options.graph_launches : 0;
    double calls = (double)measurement->calls * bench_options.aggregated * MAX(launches, 1);
    data_of(measurement)->write(&measurement->call);
    int64_t start = bench_start();
    double untimed =
        measurement->graph ? 0 : make_calls(measurement, measurement->calls, bench_options.aggregated, marks);
    for (int i = 0; i < launches; i++)
        bench_graph_launch(measurement->graph);
    double host = marks ? bench_since(start) - untimed : 0;
    wait_for_stream();
    return (struct bench_times){(bench_since(start) - untimed) / calls, .host = host / calls};
}

static double time_one_call(const struct bench_measurement *measurement)
{
    if (measurement->mode == BENCH_FRESH_INPUT)
        data_of(measurement)->write(&measurement->call);
    int64_t start = bench_start();
    iterate(measurement, bench_options.aggregated);
    if (measurement->mode == BENCH_FRESH_INPUT)
        wait_for_stream();
    double time = bench_since(start) / bench_options.aggregated;
    wait_for_stream();
    bench_barrier(); /* or an early rank's next input would take memory bandwidth from a late rank's call */
    return time;
}

static void combine_ranks(double *times, int count)
{
    int ranks = bench_world.place().ranks;
    if (bench_options.average == BENCH_RANK_0) {
        bench_world.broadcast(times, (size_t)count * sizeof *times);
    } else if (bench_options.average == BENCH_MEAN) {
        for (int i = 0; i < count; i++)
            times[i] /= ranks;
        bench_world.allreduce(times, count, GPUCOLL_FLOAT64, GPUCOLL_SUM);
    } else {
        gpucoll_op_t op = bench_options.average == BENCH_FASTEST ? GPUCOLL_MIN : GPUCOLL_MAX;
        bench_world.allreduce(times, count, GPUCOLL_FLOAT64, op);
    }
}

void bench_measurement_run(const struct bench_measurement *measurement, double *times)
{
    int count = bench_measurement_samples(measurement);
    if (measurement->mode == BENCH_FRESH_INPUT || measurement->mode == BENCH_ENQUEUE) {
        for (int i = 0; i < count; i++)
            times[i] = time_one_call(measurement);
    } else {
        times[0] = time_whole_run(measurement, NULL).call;
    }
    finish();
    combine_ranks(times, count);
}

void bench_measurement_detail(const struct bench_measurement *measurement, struct bench_times *times)
{
    int marks_in_each = bench_options.blocking == BENCH_UNTIMED_BARRIER ? 2 : 1;
    double *iterations = times->iterations;
    struct bench_marks marks;
    bench_marks_open(&marks, iterations ? marks_in_each * measurement->calls + 1 : 0);
    *times = time_whole_run(measurement, &marks);
    finish();
    combine_ranks(&times->call, 1);
    times->iterations = iterations;
    for (int i = 0; iterations && i < measurement->calls; i++)
        iterations[i] = bench_marks_span(&marks, marks_in_each * i) / bench_options.aggregated;
    bench_marks_close(&marks);
}

double bench_measurement_check(const struct bench_measurement *measurement)
{
    if (bench_options.checks == 0 || measurement->implementation->owner == BENCH_NO_RESULT)
        return NAN;
    /* A graph may go wrong only in its second call or launch. In place, a second call changes the result. */
    int calls = measurement->call.in_place ? 1 : bench_options.aggregated;
    struct CUgraphExec_st *graph =
        bench_options.graph_launches ? capture(measurement, measurement->call.in_place ? 1 : 2, calls) : NULL;
    int checks = bench_options.checks + (graph ? 2 : 0);
    uint64_t wrong = 0;
    for (int i = 0; i < checks && wrong == 0; i++) {
        data_of(measurement)->change(&measurement->call);
        data_of(measurement)->poison(&measurement->call);
        data_of(measurement)->write(&measurement->call);
        if (graph)
            bench_graph_launch(graph);
        else
            make_calls(measurement, 1, calls, NULL);
        finish();
        wrong = data_of(measurement)->wrong(&measurement->call);
    }
    if (graph)
        bench_graph_destroy(graph);
    if (measurement->implementation->owner <= BENCH_VARIANT)
        bench_job.wrong += wrong;
    return (double)wrong;
}
