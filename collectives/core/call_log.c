#include "collectives/core/call_log.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/host_info.h"
#include "runtime/memory/shm_segment.h"

enum { MESSAGE_BYTES = GC_LOGGED_MESSAGES * sizeof(struct gc_logged_message) };

/* The messages' pages stay untouched unless there turn out to be any. */
gpucoll_status_t gc_call_log_open(struct gc_call_log *log, const struct gc_team *team)
{
    const size_t bytes = gc_round_up(sizeof *log->entries, gc_page_size());
    gpucoll_status_t status;

    log->gpu = team->gpu;
    log->rank = team->rank;
    log->ranks = team->size;
    log->reproducible = team->settings->reproducible;
    log->entries = aligned_alloc(gc_page_size(), bytes);
    log->messages = aligned_alloc(gc_page_size(), MESSAGE_BYTES);
    log->channels = gc_channels_new(log->entries, log->messages, team->rank, team->size);
    if (!log->entries || !log->messages || !log->channels)
        return gc_fail_errno(ENOMEM, "set up a route");
    memset(log->entries, 0, bytes);
    status = gc_gpu_pin(log->entries, bytes, &log->place.log);
    return status ? status : gc_gpu_alloc(&log->place.state, sizeof(struct gc_log_state), sizeof(struct gc_log_state));
}

void gc_call_log_start(struct gc_call_log *log, const struct gc_team *team)
{
    if (log->has_messages && gc_team_agree(team, gc_gpu_pin(log->messages, MESSAGE_BYTES, &log->place.messages)))
        gc_log(GC_LOG_INFO, "our GPU kernels cannot log messages: %s", gpucoll_last_error());
    else
        gc_kernels_acquire_all(team, &log->kernels);
}

void gc_call_log_close(struct gc_call_log *log)
{
    gc_kernels_release(log->kernels);
    GC_CU_RELEASE(log->gpu, cuMemFree, log->place.state);
    if (log->place.messages)
        GC_CU_RELEASE(log->gpu, cuMemHostUnregister, log->messages);
    if (log->place.log)
        GC_CU_RELEASE(log->gpu, cuMemHostUnregister, log->entries);
    gc_channels_free(log->channels);
    free(log->messages);
    free(log->entries);
    *log = (struct gc_call_log){0};
}

static uint64_t latest_hash(const struct gc_device_log *entries)
{
    return entries->calls[entries->begun.calls % GC_LOGGED_CALLS].hash;
}

bool gc_call_log_has_blocks(const struct gc_call_log *log, const struct gc_call *call)
{
    if (!log->has_messages)
        return false;
    if (gc_call_scans(call))
        return gc_scan_is_chained(call, log->ranks, true);
    if (gc_call_reduces(call))
        return log->reproducible || !(gc_is_common(call->type, call->op) || gc_kind_is_exact(call->kind));
    return call->kind >= GC_GATHER && call->kind <= GC_ALLTOALL;
}

/* What a call puts in the log: itself, unless it is a p2p batch, and then its messages or its blocks. */
struct items {
    const struct gc_call *call;
    bool is_due;    /* the call itself */
    int taken, all; /* of the rest; blocks have two places for each peer */
};

static struct items items_of(const struct gc_call_log *log, const struct gc_call *call)
{
    const int messages = log->has_messages && gc_call_has_messages(call) ? call->transfer_count : 0;

    return (struct items){call, call->kind != GC_P2P_BATCH, 0,
                          gc_call_log_has_blocks(log, call) ? 2 * log->ranks : messages};
}

/* Returns false if there is none in that place. A rank's messages to itself were compared when the call was checked. */
static bool find_message(const struct gc_call_log *log, const struct gc_call *call, int place,
                         struct gc_logged_message *message)
{
    if (gc_call_has_messages(call)) {
        const struct gc_transfer *transfer = &call->transfers[place];

        *message = (struct gc_logged_message){transfer->tag, transfer->peer, transfer->sends};
        return transfer->peer != log->rank;
    }
    *message = (struct gc_logged_message){call->signature, place / 2, place % 2};
    if (message->peer == log->rank)
        return false;
    if (gc_call_scans(call))
        return message->peer == log->rank + (message->sends ? 1 : -1);
    if (call->kind == GC_GATHER || call->kind == GC_SCATTER)
        return call->root == (message->sends == (call->kind == GC_GATHER) ? message->peer : log->rank);
    return true;
}

/* Returns whether that was all. */
static bool fill(const struct gc_call_log *log, struct items *items, struct gc_log_job *job)
{
    if (items->is_due && job->count < GC_LOGGED_AT_ONCE) {
        job->items[job->count++] = (struct gc_logged_message){items->call->signature, .peer = GC_LOGGED_CALL};
        items->is_due = false;
    }
    while (items->taken < items->all && job->count < GC_LOGGED_AT_ONCE)
        job->count += find_message(log, items->call, items->taken++, &job->items[job->count]);
    return !items->is_due && items->taken == items->all;
}

/* As the kernel gc_write_log. */
static void write_on_host(const struct gc_call_log *log, const struct gc_log_job *job)
{
    struct gc_device_log *entries = log->entries;
    struct gc_log_position begun = entries->begun;

    if (begun.messages + GC_LOGGED_AT_ONCE - __atomic_load_n(&entries->messages_read, __ATOMIC_ACQUIRE) >
        GC_LOGGED_MESSAGES)
        gc_channels_read(log->channels);
    for (const struct gc_logged_message *item = job->items; item < job->items + job->count; item++) {
        if (item->peer == GC_LOGGED_CALL) {
            struct gc_logged_call *call = &entries->calls[++begun.calls % GC_LOGGED_CALLS];

            __atomic_store_n(&call->hash, GC_LOG_HASH(latest_hash(entries), item->tag), __ATOMIC_RELEASE);
            __atomic_store_n(&call->signature, item->tag, __ATOMIC_RELEASE);
            __atomic_store_n(&entries->begun.calls, begun.calls, __ATOMIC_RELEASE);
        } else {
            log->messages[begun.messages++ % GC_LOGGED_MESSAGES] = *item;
        }
    }
    __atomic_store_n(&entries->begun.messages, begun.messages, __ATOMIC_RELEASE);
}

static uint64_t address_of(const struct gc_call_log *log, const struct gc_log_position *position)
{
    return log->place.log + ((uintptr_t)position - (uintptr_t)log->entries);
}

/* The items are left as they are, since clearing them would take longer than the rest of a call. */
static void begin_job(const struct gc_call_log *log, uint64_t position, struct gc_log_job *job)
{
    job->place = log->place;
    job->position = position;
    job->count = 0;
}

gpucoll_status_t gc_call_log_add(struct gc_call_log *log, const struct gc_call *call, uint64_t number)
{
    struct gc_log_position *after = &log->entries->after[number % GC_LOGGED_CALLS];
    struct items items = items_of(log, call);
    gpucoll_status_t status = GPUCOLL_OK;
    struct gc_log_job job;

    for (bool done = !log->complete; !status && !done;) {
        begin_job(log, address_of(log, after), &job);
        done = fill(log, &items, &job);
        if (log->on_gpu) {
            status = gc_launch_log(log->kernels, &job, call->stream);
        } else {
            write_on_host(log, &job);
            *after = log->entries->begun;
        }
    }
    return status;
}

static gpucoll_status_t begin_run(const struct gc_call_log *log, gc_CUstream stream, struct gc_log_run *run)
{
    const gc_CUgraphNode *last = NULL;
    gpucoll_status_t status;

    begin_job(log, 0, &run->job);
    status = gc_launch_log(log->kernels, &run->job, stream);
    if (!status)
        status = GC_CU(cuStreamGetCaptureInfo, stream, &(int){0}, NULL, NULL, &last, &(size_t){0});
    run->node = status ? NULL : *last;
    return status;
}

gpucoll_status_t gc_call_log_capture(struct gc_call_log *log, const struct gc_call *call, struct gc_log_run *run)
{
    struct items items = items_of(log, call);
    gpucoll_status_t status = GPUCOLL_OK;
    void *job = &run->job;

    if (!log->kernels)
        return GPUCOLL_OK;
    if (!log->on_gpu) {
        log->on_gpu = true;
        log->place.before = log->entries->begun;
        log->place.hash_before = latest_hash(log->entries);
    }
    for (bool done = false; !status && !done;) {
        const gc_CUDA_KERNEL_NODE_PARAMS_v1 node = gc_log_node(log->kernels, &job);

        if (!run->node || run->job.count == GC_LOGGED_AT_ONCE)
            status = begin_run(log, call->stream, run);
        done = fill(log, &items, &run->job);
        if (!status)
            status = GC_CU(cuGraphKernelNodeSetParams, run->node, &node);
    }
    return status;
}

gpucoll_status_t gc_call_log_end_graph(const struct gc_call_log *log, gc_CUgraph graph, gc_CUgraphNode *node)
{
    void *job = &(struct gc_log_job){log->place, .position = address_of(log, &log->entries->after_graphs)};
    gc_CUDA_KERNEL_NODE_PARAMS_v1 kernel;

    *node = NULL;
    if (!log->complete || !log->kernels)
        return GPUCOLL_OK;
    kernel = gc_log_node(log->kernels, &job);
    return GC_CU(cuGraphAddKernelNode, node, graph, NULL, 0, &kernel);
}
