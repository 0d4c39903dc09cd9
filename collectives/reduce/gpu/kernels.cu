/* The GPU kernels. ipc/ipc.h and peer/peer.h in collectives/backends/ describe the protocols that they take part in. */
#include "collectives/reduce/gpu/exact_sum.h"
#include "collectives/reduce/gpu/ipc_chunks.h"
#include "collectives/reduce/gpu/pack_pattern.h"
#include "collectives/reduce/gpu/peer_messages.h"
#include "collectives/reduce/gpu/peer_packets.h"
#include "collectives/reduce/gpu/peer_steps.h"

INLINE struct thread_range threads_along_x(void)
{
    struct thread_range threads = {block_x() * thread_count() + thread_index(), grid_x() * thread_count()};
    return threads;
}

KERNEL void gc_copy_rows(struct gc_rows_job job)
{
    for (int32_t row = (int32_t)block_y(); row < job.rows; row += grid_y())
        copy_tiles(job.to + row * job.to_pitch, job.from + row * job.from_pitch, job.bytes);
}

KERNEL void gc_copy_list(struct gc_list_job job)
{
    for (int32_t row = (int32_t)block_y(); row < job.count; row += grid_y())
        copy_tiles(job.items[row].to, job.items[row].from, job.items[row].bytes);
}

KERNEL void gc_pack_pattern(struct gc_pack_job job)
{
    run_pack(&job, threads_along_x());
}

KERNEL void gc_move_chunks(struct gc_chunks_job job)
{
    run_chunks(&job);
}

/* One thread runs it. */
KERNEL void gc_write_stamp(struct gc_stamp_job job)
{
    const uint64_t time = clock_ns();
    volatile uint64_t *count = OBJECT(uint64_t, job.count);
    const uint64_t number = *count;
    volatile struct gc_stamp *stamp = OBJECT(struct gc_stamp, job.ring + number % job.capacity * sizeof *stamp);

    stamp->time = time;
    stamp->token = job.token;
    fence_system();
    *count = number + 1;
}

/* One thread runs it. The watchdog reads the log after a fault too, so the wait for room always ends. */
KERNEL void gc_write_log(struct gc_log_job job)
{
    volatile struct gc_device_log *log = OBJECT(struct gc_device_log, job.place.log);
    struct gc_log_state *kept = OBJECT(struct gc_log_state, job.place.state);
    struct gc_log_state state = *kept;

    if (state.activity++ == 0) {
        state.begun = job.place.before;
        state.hash = job.place.hash_before;
    }
    while (state.begun.messages + GC_LOGGED_AT_ONCE - state.messages_read > GC_LOGGED_MESSAGES) {
        state.messages_read = log->messages_read;
        fence_system();
        relax();
    }
    ROLLED
    for (int32_t i = 0; i < job.count; i++) {
        const struct gc_logged_message item = job.items[i];

        if (item.peer == GC_LOGGED_CALL) {
            state.hash = GC_LOG_HASH(state.hash, item.tag);
            log->calls[++state.begun.calls % GC_LOGGED_CALLS].hash = state.hash;
            log->calls[state.begun.calls % GC_LOGGED_CALLS].signature = item.tag;
        } else {
            const uint64_t slot = state.begun.messages++ % GC_LOGGED_MESSAGES;

            *OBJECT(struct gc_logged_message, job.place.messages + slot * sizeof item) = item;
        }
    }
    *kept = state;
    log->activity = state.activity;
    if (job.count > 0) {
        fence_system();
        log->begun.calls = state.begun.calls;
        log->begun.messages = state.begun.messages;
    }
    if (job.position) {
        volatile struct gc_log_position *position = OBJECT(struct gc_log_position, job.position);

        position->calls = state.begun.calls;
        position->messages = state.begun.messages;
    }
}

KERNEL void gc_convert_elements(struct gc_convert_job job)
{
    const int to_size = size_of(job.to_type), from_size = size_of(job.from_type);
    const uint64_t count = job.rows.bytes / from_size;
    const struct thread_range threads = threads_along_x();
    const struct value factor = unpack(
        job.from_type, job.factor_at ? load_bits(kernel_address(job.factor_at, from_size), from_size) : job.factor);

    for (int32_t row = (int32_t)block_y(); row < job.rows.rows; row += grid_y()) {
        const uint64_t to = kernel_address(job.rows.to + row * job.rows.to_pitch, count * to_size);
        const uint64_t from = kernel_address(job.rows.from + row * job.rows.from_pitch, job.rows.bytes);

        for (uint64_t i = threads.index; i < count; i += threads.count) {
            struct value value = unpack(job.from_type, load_bits(from + i * from_size, from_size));

            if (job.has_factor)
                value = combine(job.from_type, GPUCOLL_PROD, value, factor);
            if (job.divisor != 1)
                value = divide(job.to_type, value, job.divisor);
            store_bits(to + i * to_size, to_size, pack(job.to_type, value));
        }
    }
}

#define X(ID, name)                                                                               \
    KERNEL_FOR(GC_KERNEL_THREADS, GC_LEADER_BLOCKS) void gc_exact_##name(struct gc_exact_job job) \
    {                                                                                             \
        SHARED int32_t cells[2 * GC_EXACT_WORDS(GC_##ID) * COLUMNS];                              \
        SHARED int64_t low[2 * GC_EXACT_WORDS(GC_##ID)], high[2 * GC_EXACT_WORDS(GC_##ID)];       \
        const struct table table = {cells, low, high};                                            \
        run_exact(GC_##ID, &job, table);                                                          \
    }
GC_EXACT_FORMS(X)
#undef X

KERNEL void gc_round_sums(struct gc_exact_job job)
{
    const struct thread_range threads = threads_along_x();
    const int size = GC_EXACT_BYTES(job.form);
    const uint64_t bytes = GC_EXACT_WORDS(job.form) * sizeof(int64_t);

    for (uint64_t i = threads.index; i < job.fields * job.parts; i += threads.count)
        store_bits(kernel_address(job.results + i * size, size), size,
                   round_sum(job.form, AT(int64_t, kernel_address(job.sums + i * bytes, bytes))));
}

/* What a block of the leader has read from the control block. */
struct buffer_descs {
    uint64_t send[GC_IPC_RANKS], recv[GC_IPC_RANKS], signature[GC_IPC_RANKS];
    uint64_t scratch[GC_IPC_RANKS];
    uint32_t differ, last_block;
};

INLINE void read_descs(const struct gc_ipc_call *call, bool grown, struct buffer_descs *descs)
{
    const struct gc_ipc_control_block *control_block = OBJECT(struct gc_ipc_control_block, call->control_block);

    if (thread_index() == 0)
        descs->differ = 0;
    sync_block();
    EACH_THREAD (rank, call->ranks) {
        const struct gc_ipc_buffer_desc desc = control_block->descs[rank];

        descs->send[rank] = rank ? desc.send : call->send;
        descs->recv[rank] = rank ? desc.recv : call->recv;
        descs->signature[rank] = rank ? desc.signature : call->signature;
        descs->scratch[rank] =
            grown ? control_block->grown_scratch[rank] : control_block->control_blocks[rank] + call->area;
        if (control_block->poisoned || descs->signature[rank] != call->signature)
            descs->differ = 1;
    }
    sync_block();
}

/* Thread 0 lists the sources and the targets of one block of the result. */
INLINE void leader_args(const struct gc_leader_job *job, const struct buffer_descs *descs, int32_t block,
                        struct reduce_copy_args *args)
{
    const struct gc_flow flow = job->call.flow;
    const int32_t send_block = flow.to == GC_EACH ? block : 0, recv_block = flow.from == GC_EACH ? block : 0;
    const int32_t from = flow.from == GC_EACH ? block : flow.from, to = flow.to == GC_EACH ? block : flow.to;
    int32_t sources = 0, targets = 0;
    bool through_scratch = false;

    ROLLED
    for (int32_t rank = 0; rank < job->call.ranks; rank++) {
        if (from == GC_ALL || from == rank)
            args->from[sources++] = descs->send[rank] ? descs->send[rank] + send_block * job->call.block + job->offset
                                                      : descs->scratch[rank] + send_block * job->pitch;
        if ((to == GC_ALL || to == rank) && descs->recv[rank])
            args->to[targets++] = descs->recv[rank] + recv_block * job->call.block + job->offset;
        else if (to == GC_ALL || to == rank)
            through_scratch = true;
    }
    if (through_scratch)
        args->to[targets++] = descs->scratch[0] + block * job->pitch;
    args->sources = sources;
    args->targets = targets;
    args->span = 0;
}

INLINE void local_args(const struct gc_leader_job *job, struct reduce_copy_args *args)
{
    ROLLED
    for (int32_t row = 0; row < job->call.ranks && row < GC_IPC_RANKS; row++)
        args->from[row] = job->call.send + row * job->pitch;
    args->to[0] = job->call.recv;
    args->sources = job->call.ranks;
    args->targets = 1;
    args->span = GC_IPC_RANKS * job->pitch;
}

/* The last block to finish lets the other ranks go on. One that copies nothing is held until the last piece. */
INLINE void release_ranks(const struct gc_leader_job *job, struct buffer_descs *descs)
{
    struct gc_ipc_control_block *control_block = OBJECT(struct gc_ipc_control_block, job->call.control_block);
    const uint32_t last = grid_x() * grid_y() - 1;

    if (thread_index() == 0)
        descs->last_block = last == 0 || count_up(&control_block->finished, last) == last;
    sync_block();
    if (!descs->last_block)
        return;
    if (descs->differ) {
        if (thread_index() == 0 && !control_block->poisoned) {
            control_block->poisoned = 1;
            report_mismatch(&job->call, descs->signature);
        }
        /* A rank that has poisoned this kernel may not yet have set the flags. */
        if (thread_index() == 0)
            flag_of(&job->call, 0)->aborted = 1;
        return;
    }
    EACH_THREAD (rank, job->call.ranks) {
        if (rank > 0 && (job->last || !descs->send[rank] || !descs->recv[rank])) {
            fence_system();
            flag_of(&job->call, rank)->state = GC_IPC_DONE;
        }
    }
}

/*
 * Run reduce_copy() a tile at a time. Multiprocessors differ in speed, so blocks take their next tile from the
 * counter `tiles_begun` if there is one, which ends at 0 again. The last tiles come first, as they were copied last and
 * are still in the cache.
 */
INLINE void reduce_copy_tiles(int type, int op, struct reduce_copy_args *args, uint32_t *tiles_begun)
{
    const uint64_t bytes = args->bytes;
    const uint32_t tiles = (uint32_t)((bytes + GC_KERNEL_TILE - 1) / GC_KERNEL_TILE);

    ROLLED
    for (uint32_t tile = block_x(), turn = 0; tile < tiles; tile = args->next[turn], turn ^= 1) {
        const uint64_t start = (uint64_t)(tiles - 1 - tile) * GC_KERNEL_TILE;
        const uint32_t next = tiles_begun && thread_index() == 0 ? count_up_relaxed(tiles_begun, tiles - 1) : tile;

        reduce_copy(type, op, args, threads_of_block(), start, end_of_tile(start, bytes));
        if (thread_index() == 0)
            args->next[turn] = next + grid_x();
        sync_block();
    }
    sync_block();
}

INLINE void run_leader(int type, const struct gc_leader_job *job, struct buffer_descs *descs,
                       struct reduce_copy_args *args)
{
    const bool local = !job->call.control_block;
    int32_t blocks = job->call.flow.from == GC_EACH || job->call.flow.to == GC_EACH ? job->call.ranks : 1;

    if (!local) {
        read_descs(&job->call, job->grown, descs);
        if (descs->differ || job->bytes == 0)
            blocks = 0;
    }
    ROLLED
    for (int32_t block = (int32_t)block_y(); block < blocks; block += grid_y()) {
        if (thread_index() == 0) {
            args->bytes = job->bytes;
            if (local)
                local_args(job, args);
            else
                leader_args(job, descs, block, args);
            resolve_args(args);
        }
        sync_block();
        reduce_copy_tiles(type, job->call.op, args,
                          local ? NULL
                                : &OBJECT(struct gc_ipc_control_block, job->call.control_block)->tiles_begun[block]);
    }
    if (!local)
        release_ranks(job, descs);
}

#define DEFINE_LEADER(name, type)                                                                   \
    KERNEL_FOR(GC_KERNEL_THREADS, GC_LEADER_BLOCKS) void gc_leader_##name(struct gc_leader_job job) \
    {                                                                                               \
        SHARED struct buffer_descs descs;                                                           \
        SHARED struct reduce_copy_args args;                                                        \
        run_leader(type, &job, &descs, &args);                                                      \
    }

DEFINE_LEADER(bytes, BYTES)
DEFINE_LEADER(extended, EXTENDED)
#define X(ID, name, bytes, family) DEFINE_LEADER(name, GPUCOLL_##ID)
GC_COMMON_TYPES(X)
#undef X

KERNEL_FOR(GC_PEER_THREADS, 1) void gc_peer_steps(struct gc_peer_job job)
{
    SHARED struct pipeline pipeline;

    write_time(job.times, false);
    run_steps(&job, &pipeline);
    write_time(job.times, true);
}

KERNEL_FOR(GC_PEER_THREADS, 1) void gc_peer_packets(struct gc_peer_job job)
{
    SHARED struct collective collective;
    SHARED struct packet_tile tile;

    write_time(job.times, false);
    run_packets(&job, &collective, &tile);
    write_time(job.times, true);
}

KERNEL_FOR(GC_PEER_THREADS, 1) void gc_peer_few_messages(struct gc_few_messages_job job)
{
    SHARED struct batch batch;

    write_time(job.batch.times, false);
    run_batch(&job.batch, job.messages, &batch);
    write_time(job.batch.times, true);
}

KERNEL_FOR(GC_PEER_THREADS, 1) void gc_peer_messages(struct gc_messages_job job)
{
    SHARED struct batch batch;

    write_time(job.batch.times, false);
    run_batch(&job.batch, job.messages, &batch);
    write_time(job.batch.times, true);
}
