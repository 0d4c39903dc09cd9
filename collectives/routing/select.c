/*
 * Both engines put their work in the stream that they are given, so calls keep their order. Ranks that disagree may
 * pick different engines, where neither sees the other's call. The logs that NCCL's route compares aside have every
 * call, and so report that too.
 */
#include "collectives/routing/select.h"

#include <stdlib.h>
#include <string.h>

#include "collectives/backends/peer/backend.h"
#include "collectives/routing/tuning.h"
#include "runtime/base/host_info.h"

#define RETUNE "Run gpurun gpucoll-tune -o FILE on this node, and name that file in GPUCOLL_TUNING on every rank."

struct selector {
    struct gc_engine engine;
    struct gc_engine *peer, *nccl;
    const struct gc_selection *selection;
};

/*
 * Collective, for the reason in this thread's last error. Every rank notes the warning, since any may be the first of a
 * later split; but only after rank 0, which may be in the same process.
 */
static void give_up(struct gc_selection *selection, const struct gc_team *team, const char *what)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    const char *reason = gpucoll_last_error();

    memset(selection, 0, sizeof *selection);
    if (atomic_load(&team->fault->status))
        return;
    if (team->rank == 0 && !atomic_flag_test_and_set(&warned))
        gc_log(GC_LOG_WARN, "%s, so NCCL runs every call: %s%s", what, reason, strchr(reason, '\n') ? "" : "\n" RETUNE);
    else if (team->rank == 0)
        gc_log(GC_LOG_INFO, "communicator \"%s\": %s: %s", team->settings->name, what, reason);
    gc_team_barrier(team);
    atomic_flag_test_and_set(&warned);
}

/* Collective. Copies that differ only in their layout count as the same. */
static gpucoll_status_t read_everywhere(struct gc_tuning *tuning, const struct gc_team *team)
{
    const char *path = team->settings->tuning;
    const gpucoll_status_t status = gc_team_agree(
        team, *path ? gc_tuning_read(tuning, path)
                    : gc_fail(GPUCOLL_ERR_ARGUMENT, "rank %d has no GPUCOLL_TUNING, and others have.", team->rank));
    uint64_t own, first;

    if (status)
        return status;
    own = first = gc_hash(0, tuning, sizeof *tuning);
    gc_team_broadcast(team, &first, sizeof first, 0);
    return gc_team_agree(team, own == first ? GPUCOLL_OK
                                            : gc_fail(GPUCOLL_ERR_ARGUMENT, "%s on rank %d differs from rank 0's file.",
                                                      path, team->rank));
}

static gpucoll_status_t load(const struct gc_team *team, struct gc_tuning *tuning, struct gc_node_gpus *node)
{
    gpucoll_status_t status = read_everywhere(tuning, team);

    if (!status)
        status = gc_peer_describe(team, node);
    if (!status)
        status = gc_team_agree(team, gc_node_gpus_match(node, &tuning->node));
    if (!status)
        status = gc_team_agree(team, gc_peer_backend.probe(team->gpu));
    return status;
}

/* Collective. No rank notes the communicator before all have looked, since some may be in the same process. */
static bool is_first_communicator(const struct gc_team *team)
{
    static atomic_bool has_had_one;
    const bool is_first = gc_team_all(team, !atomic_load(&has_had_one));

    atomic_store(&has_had_one, true);
    return is_first;
}

static void warn_of_no_table(const struct gc_team *team, const struct gc_tuning *tuning)
{
    char tables[GC_TUNING_SUMMARY];

    gc_log(GC_LOG_WARN,
           "%s has %s, so NCCL runs every call of these %d ranks.\n"
           "Run gpurun -np %d gpucoll-tune -o FILE on their GPUs, and name that file in GPUCOLL_TUNING.",
           team->settings->tuning, gc_tuning_summarize(tuning, tables), team->size, team->size);
}

/* A program may split its ranks in any way, so only its first communicator is expected to have a table. */
static void take_table(struct gc_selection *selection, const struct gc_team *team, const struct gc_tuning *tuning,
                       bool is_first)
{
    const struct gc_tuning_table *table = tuning->tables, *end = table + tuning->table_count;

    while (table < end && table->ranks != team->size)
        table++;
    if (table < end)
        *selection = table->selection;
    if (team->rank == 0 && table == end && is_first)
        warn_of_no_table(team, tuning);
    else if (team->rank == 0)
        gc_log(GC_LOG_INFO, "communicator \"%s\": %s sends %s calls of %d ranks to peer", team->settings->name,
               team->settings->tuning, gc_selection_is_empty(selection) ? "no" : "some", team->size);
}

void gc_selection_load(struct gc_selection *selection, const struct gc_team *team)
{
    const bool is_first = is_first_communicator(team);
    struct {
        struct gc_tuning tuning;
        struct gc_node_gpus node;
    } *room = gc_team_calloc(team, sizeof *room);

    if (!room || load(team, &room->tuning, &room->node))
        give_up(selection, team, "ignoring the tuning file");
    else
        take_table(selection, team, &room->tuning, is_first);
    free(room);
}

struct gc_engine *gc_selection_open_peer(struct gc_selection *selection, const struct gc_team *team)
{
    struct gc_engine *peer = NULL;

    if (gc_peer_backend.open(team, &peer) == GPUCOLL_OK)
        return peer;
    give_up(selection, team, "not using peer");
    gc_peer_backend.reclaim(team->gpu); /* all ranks have closed theirs by now */
    return NULL;
}

/* A step goes where the program's call does: an all-to-all that NCCL wins comes back here as messages. */
static struct gc_engine *pick(const struct selector *self, const struct gc_call *call)
{
    const enum gc_kind origin = gc_sign_kind(call->signature);

    if (call->kind == GC_P2P_BATCH && !gc_engine_runs(self->nccl, GC_P2P_BATCH))
        return self->peer;
    if (!gc_engine_runs(self->peer, call->kind) || (call->kind == GC_P2P_BATCH && origin < GC_ALLGATHERV))
        return self->nccl;
    return gc_selection_has(self->selection, origin, gc_call_block(call)) ? self->peer : self->nccl;
}

static gpucoll_status_t run(struct gc_engine *engine, const struct gc_call *call)
{
    struct gc_engine *picked = pick((struct selector *)engine, call);

    return picked->run(picked, call);
}

/* The calls of a group do not depend on each other, so ours may pass those that NCCL holds back. */
static gpucoll_status_t flush(struct gc_engine *engine)
{
    return gc_engine_flush(((struct selector *)engine)->nccl, GPUCOLL_OK);
}

static bool declines(const struct gc_engine *engine, const struct gc_call *call)
{
    return !gc_engine_runs(pick((const struct selector *)engine, call), call->kind);
}

static gpucoll_status_t check(struct gc_engine *engine)
{
    const struct selector *self = (struct selector *)engine;
    const gpucoll_status_t status = gc_engine_check(self->peer);

    return status ? status : gc_engine_check(self->nccl);
}

/* NCCL's abort frees memory, which waits for every kernel. So ours go first. */
static void halt(struct gc_engine *engine)
{
    const struct selector *self = (struct selector *)engine;

    gc_engine_halt(self->peer);
    gc_engine_halt(self->nccl);
}

static void close_selector(struct gc_engine *engine)
{
    struct selector *self = (struct selector *)engine;

    gc_engine_close(self->peer);
    gc_engine_close(self->nccl);
    free(self);
}

/* Where NCCL has connected no pair, its messages would go through the host. */
static void add_messages(struct gc_selection *selection)
{
    static const enum gc_kind kinds[] = {GC_GATHER, GC_SCATTER, GC_ALLTOALL, GC_P2P_BATCH};

    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        selection->by_kind[kinds[i]] = (struct gc_size_ranges){1, {GC_EVERY_SIZE}};
}

void gc_selector_open(const struct gc_team *team, struct gc_selection *selection, struct gc_engine **engine)
{
    struct selector *self = gc_team_calloc(team, sizeof *self);
    struct gc_engine *nccl = *engine, *peer = self ? gc_selection_open_peer(selection, team) : NULL;

    if (!self)
        give_up(selection, team, "not using peer");
    if (!peer) {
        free(self);
        return;
    }
    if (!gc_engine_runs(nccl, GC_P2P_BATCH))
        add_messages(selection);
    *self = (struct selector){
        .engine = {run, check, halt, close_selector, nccl->kinds | (peer->kinds & GC_SELECTABLE_KINDS), nccl->blocking,
                   nccl->native, nccl->passes_any_message, flush, .declines = declines},
        .peer = peer,
        .nccl = nccl,
        .selection = selection,
    };
    *engine = &self->engine;
}
