/* Who serves a call. call.h has the rule that every choice here obeys. */
#include "bindings/mpi/aware.h"
#include "bindings/mpi/comm.h"
#include "bindings/mpi/extremum.h"
#include "bindings/mpi/host_staging.h"
#include "bindings/mpi/pack.h"
#include "bindings/mpi/rank_order.h"
#include "bindings/mpi/report.h"
#include "bindings/mpi/request.h"
#include "bindings/mpi/watch.h"

/* What a call of unknown size counts for, toward set-up. */
enum { PRIVATE_BYTES = 56 << 10 };

static int call_mpi(const struct gm_call *call, MPI_Op op)
{
    struct gm_call changed;

    if (op == call->op)
        return gm_collectives[call->kind].mpi(call);
    changed = *call;
    changed.op = op;
    return gm_collectives[call->kind].mpi(&changed);
}

static int serve(enum gm_path path, const struct gm_call *call, const struct gm_shape *shape, struct gm_choice *choice)
{
    if (path != GM_BY_MPI)
        return gm_native_run_packed(call, shape, &choice->native);
    return choice->order == GM_RANK_ORDER ? gm_reduce_in_rank_order(call, shape) : call_mpi(call, choice->mpi_op);
}

static int serve_on_host(enum gm_path path, const struct gm_call *call, const struct gm_shape *shape,
                         struct gm_choice *choice)
{
    const bool is_unchanged = path == GM_BY_MPI && choice->order != GM_RANK_ORDER && choice->mpi_op == call->op;
    struct gm_staging staging;
    struct gm_shape staged;
    int code;

    gm_report_count(call->kind, path);
    if (gm_shape_device(shape) == GM_HOST || (is_unchanged && gm_mpi_is_cuda_aware()))
        return serve(path, call, shape, choice);
    gm_traits |= GPUCOLL_WAS_STAGED;
    code = gm_staging_open(&staging, call, shape->self_mismatch ? GM_READS_RESULT : 0);
    if (code == MPI_SUCCESS && gm_shape_of(&staging.call, shape->rank, shape->ranks, &staged))
        code = serve(path, &staging.call, &staged, choice);
    else if (code == MPI_SUCCESS)
        code = gm_raise(call->comm, MPI_ERR_BUFFER);
    return gm_staging_end(&staging, code);
}

static int serve_on_device(const struct gm_pool_entry *entry, const struct gm_call *call, const struct gm_shape *shape,
                           struct gm_native_call *native)
{
    gm_report_count(call->kind, GM_ON_DEVICE);
    gm_traits |= entry->traits;
    gm_native_set_buffers(call, shape, native);
    native->comm = entry->device;
    native->stream = entry->stream.handle;
    /* The copies of the other paths come after the default streams' work, so this does too. */
    return gm_cuda_wait_for_program() ? gm_native_run(call, native) : gm_raise(call->comm, MPI_ERR_OTHER);
}

static int combine_flags(const struct gm_pool_entry *entry, const struct gm_call *call, unsigned *flags)
{
    return entry->host ? gm_mpi_code(call, gm_combine_flags(entry->host, call->kind, flags))
                       : PMPI_Allreduce(MPI_IN_PLACE, flags, 1, MPI_UNSIGNED, MPI_BOR, call->comm);
}

/* Only a receiver finds that uneven counts differ, and its report needs the sender to be still in the same call. */
static int wait_for_receivers(const struct gm_pool_entry *entry, const struct gm_call *call, int code)
{
    if (code != MPI_SUCCESS || !entry->host || !gm_collectives[call->kind].size_is_private)
        return code;
    return gm_mpi_code(call, gpucoll_barrier(entry->host, GPUCOLL_HOST, NULL));
}

/* The ranks compare their buffers, and take the best path that all can. `choice` has the path to take otherwise. */
static int negotiate_and_serve(struct gm_comm *comm, const struct gm_call *call, const struct gm_shape *shape,
                               struct gm_choice *choice)
{
    struct gm_pool_entry *entry = comm->entry;
    struct gm_native_call *native = &choice->native;
    const bool entered = choice->order != GM_MPIS_ORDER && gm_device_enter(entry, call, shape);
    struct gm_backoff *backoff = &comm->backoffs[call->kind];
    unsigned flags = gm_flags_of(call, shape, entered) | (backoff->has_used_device ? GM_HAS_USED_DEVICE : 0);
    int code = combine_flags(entry, call, &flags);
    const bool on_host = (entry->host ? flags & GM_SUITS_HOST : native->comm != NULL) && !(flags & GM_PREFERS_MPI);
    const bool on_device =
        code == MPI_SUCCESS && gm_device_serves(entry, call->comm, call->kind, gm_shape_device(shape), flags);

    gm_backoff_update(backoff, (flags & GM_HAS_USED_DEVICE) || (on_host && !native->comm));
    if (on_device)
        code = serve_on_device(entry, call, shape, native);
    if (entered)
        gm_device_leave();
    if (on_device || code != MPI_SUCCESS)
        return wait_for_receivers(entry, call, code);
    if (!on_host)
        return serve_on_host(GM_BY_MPI, call, shape, choice);
    if (entry->host)
        native->comm = entry->host;
    return wait_for_receivers(entry, call, serve_on_host(GM_ON_HOST, call, shape, choice));
}

static int pass_on(const struct gm_call *call, MPI_Op op)
{
    gm_report_count(call->kind, GM_BY_MPI);
    return call_mpi(call, op);
}

/* For a call that has no shape: it is between two groups, or has an argument that MPI may refuse. */
static int pass_on_staged(const struct gm_call *call, unsigned flags)
{
    struct gm_staging staging;
    int code;

    if (!gm_cuda_may_be_loaded() || gm_mpi_is_cuda_aware())
        return pass_on(call, call->op);
    code = gm_staging_open(&staging, call, flags);
    return gm_staging_end(&staging, code == MPI_SUCCESS ? pass_on(&staging.call, call->op) : code);
}

/* Whether that is known without a negotiation. */
static bool suits_host(const struct gm_call *call, const struct gm_shape *shape)
{
    return call->kind == GM_BARRIER || (shape->block && gm_wins_on_host(call->kind, shape->block, shape->ranks));
}

static void remember(struct gm_comm *comm, const struct gm_shape *shape, struct gm_decision decision)
{
    const struct gm_call *call = &decision.call;
    struct gm_native_call *native = &decision.choice.native;

    if ((native->comm ? call->uneven != NULL : decision.choice.order == GM_RANK_ORDER) ||
        gm_shape_device(shape) != GM_HOST || !shape->send.type.predefined || !shape->recv.type.predefined ||
        !gm_native_fits(call, shape))
        return;
    native->sent = native->received = NULL;
    gm_native_set_buffers(call, shape, native);
    gm_decision_cache_add(&comm->cache, &decision);
}

/* See that a reduction gives the same bits, and keeps a NaN, whoever serves it. */
static void choose_arithmetic(struct gm_comm *comm, const struct gm_call *call, const struct gm_shape *shape,
                              struct gm_eligibility eligibility, struct gm_choice *choice)
{
    MPI_Op extremum = gm_extremum_for(shape->send.handle, &shape->send.type, call->op);

    /* Whatever the operation: if ranks differ in it, ours must not meet one rank's own, which MPI would die of. */
    if (call->kind == GM_ALLREDUCE && shape->block && shape->ranks > 2 && gm_comm_lies_in_world(comm, call->comm))
        gm_order_is_one_host(&comm->order, call->comm);
    if (extremum != call->op && gm_comm_lies_in_world(comm, call->comm))
        choice->mpi_op = extremum;
    else if (gm_order_matters(call, shape) && gm_comm_lies_in_world(comm, call->comm))
        choice->order = gm_order_is_by_rank(&comm->order, call->comm, eligibility) ? GM_RANK_ORDER : GM_MPIS_ORDER;
}

static void use_pool_entry(struct gm_pool_entry *entry, bool for_host, gpucoll_site_t site, struct gm_choice *choice)
{
    choice->native.comm = for_host ? entry->host : NULL;
    choice->native.sent = &entry->sent;
    choice->native.received = &entry->received;
    gm_label_share(&entry->label, choice->watched.label, site);
}

/*
 * Between hosts gpucoll has an order of its own. So it takes no sum that must be in rank order, and none once MPI has
 * done a large one because gpucoll was not yet set up.
 */
static bool takes_across(struct gm_comm *comm, const struct gm_call *call, const struct gm_shape *shape,
                         const struct gm_choice *choice)
{
    const bool has_order = choice->order != GM_ANY_ORDER;

    comm->mpi_has_summed_across |= has_order && !comm->settled && gm_may_win_across(call, shape);
    return comm->entry && comm->entry->across && gm_wins_across(&comm->entry->spread, call, shape) &&
           (!has_order || (choice->order == GM_MPIS_ORDER && !comm->mpi_has_summed_across));
}

/* `decision` has the call, and how it is watched. */
static int choose_and_serve(struct gm_comm *comm, const struct gm_shape *shape, struct gm_decision *decision,
                            gpucoll_site_t site)
{
    const struct gm_call *call = &decision->call;
    const struct gm_collective *collective = &gm_collectives[call->kind];
    const bool for_host = suits_host(call, shape), is_large = gm_may_be_large(call, shape);
    struct gm_choice *choice = &decision->choice;
    const bool eligible = gm_native_translate(call, shape, &choice->native) && (for_host || is_large);
    struct gm_pool_entry *entry = NULL;

    choice->mpi_op = call->op;
    choice->order = GM_ANY_ORDER;
    if (eligible)
        entry = gm_comm_pool_entry(comm, call->comm, collective->size_is_private ? PRIVATE_BYTES : shape->block,
                                   choice->watched.label, site);
    if (entry)
        use_pool_entry(entry, for_host, site, choice);
    /* A small call that gpucoll takes has no other path. */
    if (collective->reduces && (is_large || !choice->native.comm))
        choose_arithmetic(comm, call, shape, (struct gm_eligibility){eligible && for_host, eligible && is_large},
                          choice);
    if (eligible && is_large && takes_across(comm, call, shape, choice))
        choice->native.comm = comm->entry->across;
    /* In MPI's order on one host, neither gpucoll nor a GPU may take it. Meeting would only hold the ranks up. */
    decision->may_negotiate = entry && is_large && !(entry->host && choice->order == GM_MPIS_ORDER);
    if (decision->may_negotiate) {
        const bool may_need_packing = choice->native.comm && !collective->reduces;

        if (gm_shape_device(shape) != GM_HOST && (gm_flags_of(call, shape, false) & GM_IS_LARGE))
            comm->backoffs[call->kind].has_used_device = true;
        if (may_need_packing || gm_negotiation_is_due(&comm->backoffs[call->kind]))
            return negotiate_and_serve(comm, call, shape, choice);
    }
    if (comm->settled || !eligible)
        remember(comm, shape, *decision);
    return serve_on_host(choice->native.comm ? GM_ON_HOST : GM_BY_MPI, call, shape, choice);
}

static inline int begin_watched(const struct gm_comm *comm, const struct gm_call *call,
                                const gpucoll_watched_call_t *watched, gpucoll_site_t site)
{
    const gpucoll_status_t status = comm->watch ? gpucoll_watch_begin(comm->watch, watched, site) : GPUCOLL_OK;

    return status ? gm_mpi_code(call, status) : MPI_SUCCESS;
}

static __attribute__((noinline)) int decide(struct gm_comm *comm, const struct gm_call *call, gpucoll_site_t site,
                                            uint64_t digest, int64_t stamp)
{
    struct gm_decision decision;
    struct gm_shape shape;
    const bool has_shape = gm_shape_of(call, comm->rank, comm->ranks, &shape);
    int code;

    decision.call = *call;
    decision.digest = digest;
    decision.stamp = stamp;
    decision.choice.watched = gm_watched_call(call, has_shape ? &shape : NULL);
    code = begin_watched(comm, call, &decision.choice.watched, site);
    if (code == MPI_SUCCESS)
        code = has_shape ? choose_and_serve(comm, &shape, &decision, site) : pass_on_staged(call, GM_READS_RESULT);
    return gm_watch_end(comm->watch, code);
}

/* The two groups give it different arguments, so only its kind is compared. */
static __attribute__((noinline)) int pass_between_groups(const struct gm_comm *comm, const struct gm_call *call,
                                                         gpucoll_site_t site)
{
    const gpucoll_watched_call_t watched = gm_watched_between_groups(call);
    const int code = begin_watched(comm, call, &watched, site);

    return gm_watch_end(comm->watch, code == MPI_SUCCESS ? pass_on_staged(call, 0) : code);
}

static inline int repeat(const struct gm_comm *comm, const struct gm_call *call, const struct gm_choice *choice,
                         gpucoll_site_t site)
{
    if (!choice->native.comm)
        return pass_on(call, choice->mpi_op);
    gm_label_share(&comm->entry->label, choice->watched.label, site);
    gm_report_count(call->kind, GM_ON_HOST);
    return gm_native_run(call, &choice->native);
}

static inline int route(const struct gm_call *call, gpucoll_site_t site)
{
    struct gm_comm *comm = gm_comm_find(call->comm);
    const struct gm_decision *decision;
    uint64_t digest;
    int64_t stamp;
    int code;

    if (!comm)
        return gm_comms_are_closed() ? pass_on_staged(call, 0) : pass_on(call, call->op);
    if (comm->is_inter)
        return pass_between_groups(comm, call, site);
    if (comm->has_jobs) {
        gm_pool_drain(comm->entry);
        comm->has_jobs = false;
    }
    stamp = gm_cuda_stamp();
    digest = call->uneven ? gm_shape_digest(call, comm->rank, comm->ranks) : 0;
    decision = gm_decision_cache_find(&comm->cache, call, digest, stamp);
    if (!decision || (decision->may_negotiate && gm_negotiation_is_due(&comm->backoffs[call->kind])))
        return decide(comm, call, site, digest, stamp);
    code = begin_watched(comm, call, &decision->choice.watched, site);
    return gm_watch_end(comm->watch, code == MPI_SUCCESS ? repeat(comm, call, &decision->choice, site) : code);
}

int gm_dispatch(const struct gm_call *call, gpucoll_site_t site)
{
    return gm_reaped(route(call, site));
}
