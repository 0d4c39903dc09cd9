/*
 * Checked calls on the peer kernels. A fault in their ordering shows when one call reuses memory that the one before
 * has just used. So they come in bursts with no wait between them, of mixed kinds and sizes, with some ranks late.
 */
#include <inttypes.h>
#include <sys/param.h>

#include "bench/common/gpu.h"
#include "bench/implementations/calls.h"
#include "bench/measure/buffers.h"
#include "bench/tune/tune.h"

enum {
    BURST = 10,           /* as many as there are collectives */
    MIN_BURSTS = 2,       /* one of plain calls, and one in a graph */
    MAX_SLOT = 16 << 20,  /* the race checks larger calls */
    MAX_DELAY_NS = 30000, /* a few small calls */
    MAX_SKEW = 16,        /* bytes by which a buffer may be misaligned */
    REPORTS = 4,
};

struct stress {
    gpucoll_comm_t comm;
    size_t slot;          /* the bytes of each buffer that one call has */
    uint64_t shared, own; /* random states: one that all ranks have, and this rank's */
    uint64_t calls_made;
};

static size_t draw(uint64_t *state, size_t limit)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (size_t)(*state >> 33) % limit;
}

static const struct bench_collective *nth_collective(size_t n)
{
    const struct bench_collective *collective = bench_collectives;
    while (!tune_has_collective(collective) || n-- > 0)
        collective = collective[1].name ? collective + 1 : bench_collectives;
    return collective;
}

/* Each power of two is as likely as another. */
static size_t draw_bytes(struct stress *self)
{
    size_t most = self->slot - MAX_SKEW;
    most >>= draw(&self->shared, (size_t)(64 - __builtin_clzll(most)));
    return most - draw(&self->shared, most / 2 + 1);
}

/* The first burst has every collective. */
static struct bench_call draw_call(struct stress *self, size_t place)
{
    char *const *buffers = bench_buffers(BENCH_ORDINARY);
    struct bench_call call = {.collective = nth_collective(self->calls_made ? draw(&self->shared, BURST) : place)};
    call.type = &bench_types[draw(&self->shared, BENCH_TYPES)];
    call.op = bench_reduces(call.collective) ? &bench_ops[draw(&self->shared, BENCH_OPS)] : NULL;
    call.root = bench_has_root(call.collective) ? (int)draw(&self->shared, (size_t)bench_job.ranks) : -1;
    call.in_place = draw(&self->shared, 2);
    bench_call_resize(&call, draw_bytes(self), 1);
    call.count = call.collective->id == GPUCOLL_BARRIER ? 0 : MAX(call.count, 1);
    size_t skew = draw(&self->own, 4) ? 0 : draw(&self->own, MAX_SKEW / call.type->size) * call.type->size;
    size_t offset = place * self->slot + skew;
    bench_call_place(&call, (char *[]){buffers[0] + offset, buffers[1] + offset});
    return call;
}

bool tune_sync(gpucoll_comm_t comm, gpucoll_status_t status)
{
    if (status == GPUCOLL_OK)
        status = gpucoll_sync(comm, bench_job.stream);
    return tune_succeeded(comm, status);
}

static void prepare(const struct bench_call *call)
{
    bench_outputs_poison(call);
    bench_inputs_write(call);
}

static bool is_right(const struct bench_call *call)
{
    uint64_t wrong = bench_outputs_wrong(call);
    tune_disprove_if(wrong > 0);
    return tune_agree(wrong == 0, "the peer kernels got %" PRIu64 " element%s wrong in %s of %zu %s on %d ranks.",
                      wrong, wrong == 1 ? "" : "s", call->collective->name, call->count, call->type->name,
                      bench_job.ranks);
}

bool tune_check(gpucoll_comm_t peer, const struct bench_call *call)
{
    bench_inputs_change(call);
    prepare(call);
    return tune_sync(peer, bench_call_gpucoll(call, peer, NULL)) && is_right(call);
}

static bool run_calls(struct stress *self, const struct bench_call *calls, bool in_graph)
{
    gpucoll_status_t status = GPUCOLL_OK;
    bench_world.barrier();
    if (in_graph)
        bench_graph_begin();
    for (int i = 0; status == GPUCOLL_OK && i < BURST; i++) {
        if (draw(&self->own, 4) == 0)
            bench_gpu_delay(draw(&self->own, MAX_DELAY_NS));
        status = bench_call_gpucoll(&calls[i], self->comm, NULL);
    }
    struct CUgraphExec_st *graph = in_graph ? bench_graph_end() : NULL;
    if (graph && status == GPUCOLL_OK)
        bench_graph_launch(graph);
    bool ok = tune_sync(self->comm, status);
    if (graph)
        bench_graph_destroy(graph);
    return ok;
}

static bool run_burst(struct stress *self)
{
    struct bench_call calls[BURST];
    for (size_t i = 0; i < BURST; i++) {
        calls[i] = draw_call(self, i);
        bench_inputs_select(&calls[i], self->calls_made + i);
        prepare(&calls[i]);
    }
    bool ok = run_calls(self, calls, self->calls_made / BURST % 2);
    for (size_t i = 0; ok && i < BURST; i++) {
        bench_inputs_select(&calls[i], self->calls_made + i);
        ok = is_right(&calls[i]);
    }
    self->calls_made += BURST;
    return ok;
}

bool tune_stress(gpucoll_comm_t peer, size_t max_bytes, const struct tune_phase *phase)
{
    struct stress self = {peer, MIN(max_bytes / BURST, MAX_SLOT) / 256 * 256, .own = (uint64_t)bench_job.node_rank + 1};
    double all = tune_seconds_left(phase);
    for (int reports = 0; reports < REPORTS;) {
        if (!run_burst(&self))
            return false;
        int due = all > 0 ? (int)MIN(REPORTS * (1 - tune_seconds_left(phase) / all), REPORTS) : REPORTS;
        if (due > reports && self.calls_made >= (uint64_t)MIN_BURSTS * BURST) {
            reports = due;
            tune_print(phase, (double)reports / REPORTS, "%d ranks: %" PRIu64 " checked calls, no wrong element",
                       bench_job.ranks, self.calls_made);
        }
    }
    return true;
}
