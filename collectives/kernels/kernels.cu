/* The GPU kernels. collectives/ipc/ipc.h describes the two protocols in which the lead and spin kernels take part. */
#include "collectives/kernels/pass.h"

#define OBJECT(type, address) AT(type, reach(address, sizeof(type)))
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define EACH_RANK(rank, ranks) for (int32_t rank = (int32_t)thread_index(); rank < (ranks); rank += thread_count())

enum { POLLS_BETWEEN_ABORT_CHECKS = 1024 }; /* the abort flag is across the bus */

INLINE struct crew whole_row(void)
{
    struct crew crew = {column_index() * thread_count() + thread_index(), column_count() * thread_count()};
    return crew;
}

INLINE struct crew own_block(void)
{
    struct crew crew = {thread_index(), thread_count()};
    return crew;
}

INLINE uint64_t end_of_tile(uint64_t start, uint64_t bytes)
{
    return bytes - start < GC_KERNEL_TILE ? bytes : start + GC_KERNEL_TILE;
}

INLINE volatile struct gc_ipc_flag *flag_of(const struct gc_ipc_call *call, int32_t rank)
{
    return OBJECT(struct gc_ipc_flag, call->flags + rank * sizeof(struct gc_ipc_flag));
}

/* One thread shows every host what each rank called, and then ends every wait. */
INLINE void report_mismatch(const struct gc_ipc_call *call, const uint64_t *signatures)
{
    ROLLED
    for (int32_t rank = 0; rank < call->ranks; rank++)
        flag_of(call, rank)->signature = signatures[rank];
    fence_system();
    ROLLED
    for (int32_t rank = 0; rank < call->ranks; rank++)
        flag_of(call, rank)->aborted = 1;
}

KERNEL void gc_copy_rows(struct gc_rows_job job)
{
    const uint64_t stride = (uint64_t)column_count() * GC_KERNEL_TILE;

    for (int32_t row = (int32_t)row_index(); row < job.rows; row += row_count())
        for (uint64_t at = (uint64_t)column_index() * GC_KERNEL_TILE; at < job.bytes; at += stride)
            copy_bytes(job.to + row * job.to_pitch + at, job.from + row * job.from_pitch + at,
                       end_of_tile(at, job.bytes) - at, own_block());
}

/* One thread shows the hosts a letter that is not the one expected, and then ends every wait for mail. */
INLINE void report_letter(const struct gc_list_job *job, volatile struct gc_ipc_box *box)
{
    box->wanted = box->expected;
    box->refused = box->sent;
    fence_system();
    ROLLED
    for (int32_t i = 0; i < job->box_count; i++)
        ((volatile struct gc_ipc_box *)OBJECT(struct gc_ipc_box, job->boxes + i * sizeof *box))->aborted = 1;
}

KERNEL void gc_copy_list(struct gc_list_job job)
{
    const uint64_t stride = (uint64_t)column_count() * GC_KERNEL_TILE;

    for (int32_t row = (int32_t)row_index(); row < job.count; row += row_count()) {
        const struct gc_list_item item = job.items[row];

        /* NOLINTNEXTLINE(misc-redundant-expression): it takes two inline assemblies for one */
        if (job.boxes && column_index() == 0 && thread_index() == 0) {
            volatile struct gc_ipc_box *box = OBJECT(struct gc_ipc_box, job.boxes + item.box * sizeof *box);

            if (box->sent != box->expected && !box->aborted)
                report_letter(&job, box);
        }
        for (uint64_t at = (uint64_t)column_index() * GC_KERNEL_TILE; at < item.bytes; at += stride)
            copy_bytes(item.to + at, item.from + at, end_of_tile(at, item.bytes) - at, own_block());
    }
}

KERNEL void gc_convert_elements(struct gc_convert_job job)
{
    const int to_size = size_of(job.to_type), from_size = size_of(job.from_type);
    const uint64_t count = job.rows.bytes / from_size;
    const struct crew crew = whole_row();

    for (int32_t row = (int32_t)row_index(); row < job.rows.rows; row += row_count()) {
        const uint64_t to = reach(job.rows.to + row * job.rows.to_pitch, count * to_size);
        const uint64_t from = reach(job.rows.from + row * job.rows.from_pitch, job.rows.bytes);

        for (uint64_t i = crew.index; i < count; i += crew.count) {
            struct value value = unpack(job.from_type, load_bits(from + i * from_size, from_size));

            if (job.divisor != 1)
                value = divide(job.to_type, value, job.divisor);
            store_bits(to + i * to_size, to_size, pack(job.to_type, value));
        }
    }
}

/* What a block of the leader has read from the board. */
struct offers {
    uint64_t send[GC_IPC_RANKS], recv[GC_IPC_RANKS], signature[GC_IPC_RANKS];
    uint64_t scratch[GC_IPC_RANKS];
    uint32_t differ, last_block;
};

INLINE void read_offers(const struct gc_ipc_call *call, struct offers *offers)
{
    const struct gc_ipc_board *board = OBJECT(struct gc_ipc_board, call->board);

    if (thread_index() == 0)
        offers->differ = 0;
    sync_block();
    EACH_RANK (rank, call->ranks) {
        const struct gc_ipc_offer offer = board->offers[rank];

        offers->send[rank] = rank ? offer.send : call->send;
        offers->recv[rank] = rank ? offer.recv : call->recv;
        offers->signature[rank] = rank ? offer.signature : call->signature;
        offers->scratch[rank] = board->boards[rank] + call->area;
        if (board->broken || offers->signature[rank] != call->signature)
            offers->differ = 1;
    }
    sync_block();
}

/* Thread 0 lists the sources and the targets of one block of the result. */
INLINE void plan_lead(const struct gc_lead_job *job, const struct offers *offers, int32_t block, struct pass *pass)
{
    const struct gc_flow flow = job->call.flow;
    const int32_t send_block = flow.to == GC_EACH ? block : 0, recv_block = flow.from == GC_EACH ? block : 0;
    const int32_t from = flow.from == GC_EACH ? block : flow.from, to = flow.to == GC_EACH ? block : flow.to;
    int32_t sources = 0, targets = 0;
    bool through_scratch = false;

    ROLLED
    for (int32_t rank = 0; rank < job->call.ranks; rank++) {
        if (from == GC_ALL || from == rank)
            pass->from[sources++] = offers->send[rank] ? offers->send[rank] + send_block * job->call.block + job->offset
                                                       : offers->scratch[rank] + send_block * job->pitch;
        if ((to == GC_ALL || to == rank) && offers->recv[rank])
            pass->to[targets++] = offers->recv[rank] + recv_block * job->call.block + job->offset;
        else if (to == GC_ALL || to == rank)
            through_scratch = true;
    }
    if (through_scratch)
        pass->to[targets++] = offers->scratch[0] + block * job->pitch;
    pass->sources = sources;
    pass->targets = targets;
    pass->span = 0;
}

INLINE void plan_alone(const struct gc_lead_job *job, struct pass *pass)
{
    ROLLED
    for (int32_t row = 0; row < job->call.ranks && row < GC_IPC_RANKS; row++)
        pass->from[row] = job->call.send + row * job->pitch;
    pass->to[0] = job->call.recv;
    pass->sources = job->call.ranks;
    pass->targets = 1;
    pass->span = GC_IPC_RANKS * job->pitch;
}

/* The last block to finish lets the other ranks go on. One that copies nothing is held until the last piece. */
INLINE void release_ranks(const struct gc_lead_job *job, struct offers *offers)
{
    struct gc_ipc_board *board = OBJECT(struct gc_ipc_board, job->call.board);
    const uint32_t last = column_count() * row_count() - 1;

    if (thread_index() == 0)
        offers->last_block = last == 0 || count_up(&board->finished, last) == last;
    sync_block();
    if (!offers->last_block)
        return;
    if (offers->differ) {
        if (thread_index() == 0 && !board->broken) {
            board->broken = 1;
            report_mismatch(&job->call, offers->signature);
        }
        return;
    }
    EACH_RANK (rank, job->call.ranks) {
        if (rank > 0 && (job->last || !offers->send[rank] || !offers->recv[rank])) {
            fence_system();
            flag_of(&job->call, rank)->state = GC_IPC_DONE;
        }
    }
}

/*
 * Work through a pass, a tile at a time. Multiprocessors differ in speed, so blocks take their next tile from the
 * counter `taken` if there is one, which ends at 0 again. The last tiles come first, as they were copied last and are
 * still in the cache.
 */
INLINE void sweep(int type, int op, struct pass *pass, uint32_t *taken)
{
    const uint64_t bytes = pass->bytes;
    const uint32_t tiles = (uint32_t)((bytes + GC_KERNEL_TILE - 1) / GC_KERNEL_TILE);

    ROLLED
    for (uint32_t tile = column_index(), turn = 0; tile < tiles; tile = pass->next[turn], turn ^= 1) {
        const uint64_t start = (uint64_t)(tiles - 1 - tile) * GC_KERNEL_TILE;
        const uint32_t next = taken && thread_index() == 0 ? take_number(taken, tiles - 1) : tile;

        run_pass(type, op, pass, own_block(), start, end_of_tile(start, bytes));
        if (thread_index() == 0)
            pass->next[turn] = next + column_count();
        sync_block();
    }
    sync_block();
}

INLINE void lead(int type, const struct gc_lead_job *job, struct offers *offers, struct pass *pass)
{
    const bool alone = !job->call.board;
    int32_t blocks = job->call.flow.from == GC_EACH || job->call.flow.to == GC_EACH ? job->call.ranks : 1;

    if (!alone) {
        read_offers(&job->call, offers);
        if (offers->differ || job->bytes == 0)
            blocks = 0;
    }
    ROLLED
    for (int32_t block = (int32_t)row_index(); block < blocks; block += row_count()) {
        if (thread_index() == 0) {
            pass->bytes = job->bytes;
            if (alone)
                plan_alone(job, pass);
            else
                plan_lead(job, offers, block, pass);
            settle_pass(pass);
        }
        sync_block();
        sweep(type, job->call.op, pass, alone ? NULL : &OBJECT(struct gc_ipc_board, job->call.board)->taken[block]);
    }
    if (!alone)
        release_ranks(job, offers);
}

/* What a spinning block knows of its lane on every rank. */
struct lane {
    uint64_t board[GC_IPC_RANKS], signature[GC_IPC_RANKS];
    uint32_t epoch, differ, aborted;
};

INLINE struct gc_ipc_lane *lane_on(const struct lane *lane, int32_t rank, int32_t index)
{
    return OBJECT(struct gc_ipc_lane, lane->board[rank] + index * sizeof(struct gc_ipc_lane));
}

INLINE void find_lane(const struct gc_spin_job *job, struct lane *lane, int32_t index)
{
    const struct gc_ipc_board *board = OBJECT(struct gc_ipc_board, job->call.board);

    EACH_RANK (rank, job->call.ranks) {
        const uint32_t epoch = board->lanes[index].epoch;

        lane->board[rank] = board->boards[rank];
        if (rank == 0) {
            lane->epoch = epoch + 1;
            lane->differ = lane->aborted = 0;
        }
    }
    sync_block();
}

/* Announce this rank's data in the lane, and wait for everyone's. False if the data must not be used. */
INLINE bool meet(const struct gc_spin_job *job, struct lane *lane, int32_t index)
{
    /* A spinning call is small, so its signature leaves room for enough of the epoch. */
    const uint32_t epoch = lane->epoch;
    const uint64_t mine = job->call.signature << 2 | (epoch & 3);

    sync_block();
    if (thread_index() == 0) {
        store_release(&lane_on(lane, job->rank, index)->posts[epoch & 1], mine);
        lane_on(lane, job->rank, index)->epoch = epoch;
    }
    EACH_RANK (rank, job->call.ranks) {
        const uint64_t *post = &lane_on(lane, rank, index)->posts[epoch & 1];
        uint64_t theirs = mine;
        bool aborted = false;

        for (uint32_t polls = 1; rank != job->rank && !aborted && ((theirs = load_acquire(post)) ^ mine) & 3; polls++) {
            aborted = polls % POLLS_BETWEEN_ABORT_CHECKS == 0 && flag_of(&job->call, job->rank)->aborted;
            relax();
        }
        lane->signature[rank] = theirs >> 2;
        if (aborted)
            lane->aborted = 1;
        else if (theirs != mine)
            lane->differ = 1;
    }
    sync_block();
    if (thread_index() == 0 && index == 0 && lane->differ && !lane->aborted)
        report_mismatch(&job->call, lane->signature);
    return !lane->differ && !lane->aborted;
}

/* Rows are short, so the block splits into crews that take them side by side. */
struct split {
    int32_t first, step; /* this thread's rows */
    struct crew crew;
};

INLINE struct split split_over(int32_t rows)
{
    const uint32_t crews = rows < 1 || (uint32_t)rows > thread_count() ? 1 : (uint32_t)rows;
    const uint32_t size = thread_count() / crews;
    const struct split split = {(int32_t)(thread_index() / size), (int32_t)crews, {thread_index() % size, size}};

    return split;
}

INLINE void plan_spin(const struct gc_spin_job *job, const struct lane *lane, uint64_t data, uint64_t recv,
                      struct pass *pass)
{
    ROLLED
    for (int32_t rank = 0; rank < job->call.ranks; rank++)
        pass->from[rank] = lane->board[rank] + data;
    pass->to[0] = recv;
    pass->sources = job->call.ranks;
    pass->targets = 1;
    pass->span = 0;
    settle_pass(pass);
}

INLINE void spin_lane(int type, const struct gc_spin_job *job, int32_t index, struct lane *lane, struct pass *pass)
{
    const struct gc_ipc_call *call = &job->call;
    const struct gc_flow flow = call->flow;
    const uint64_t offset = index * job->slice;
    const uint64_t bytes = call->block - offset < job->slice ? call->block - offset : job->slice;
    const int32_t rows_in = flow.from >= 0 && flow.from != job->rank ? 0 : flow.to == GC_EACH ? call->ranks : 1;
    const int32_t rows_out = flow.to >= 0 && flow.to != job->rank ? 0 : flow.from == GC_EACH ? call->ranks : 1;
    const struct split in = split_over(rows_in), out = split_over(rows_out);
    uint64_t data;

    find_lane(job, lane, index);
    /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): another thread has set the epoch */
    data = call->area + (2 * index + (lane->epoch & 1)) * job->half;
    ROLLED
    for (int32_t row = in.first; row < rows_in; row += in.step)
        copy_bytes(call->board + data + row * job->slice, call->send + row * call->block + offset, bytes, in.crew);
    if (flow.to == GC_EACH)
        data += job->rank * job->slice;
    /* The last thread is the least likely to have had anything to copy. */
    if (type != BYTES && rows_out && thread_index() == thread_count() - 1) {
        pass->bytes = bytes;
        plan_spin(job, lane, data, call->recv + offset, pass);
    }
    if (!meet(job, lane, index))
        return;
    if (type != BYTES && rows_out)
        run_pass(type, call->op, pass, own_block(), 0, bytes);
    ROLLED
    for (int32_t row = out.first; type == BYTES && row < rows_out; row += out.step)
        copy_bytes(call->recv + row * call->block + offset, lane->board[flow.from == GC_EACH ? row : flow.from] + data,
                   bytes, out.crew);
}

#define DEFINE_KERNELS(name, type)                                                                  \
    KERNEL_FOR(GC_LEAD_BLOCKS) void gc_lead_##name(struct gc_lead_job job)                          \
    {                                                                                               \
        SHARED struct offers offers;                                                                \
        SHARED struct pass pass;                                                                    \
        lead(type, &job, &offers, &pass);                                                           \
    }                                                                                               \
    KERNEL void gc_spin_##name(struct gc_spin_job job)                                              \
    {                                                                                               \
        SHARED struct lane lane;                                                                    \
        SHARED struct pass pass;                                                                    \
        ROLLED                                                                                      \
        for (int32_t index = (int32_t)column_index(); index < job.lanes; index += column_count()) { \
            spin_lane(type, &job, index, &lane, &pass);                                             \
            sync_block();                                                                           \
        }                                                                                           \
    }

DEFINE_KERNELS(bytes, BYTES)
DEFINE_KERNELS(rare, RARE)
#define X(ID, name, bytes, family) DEFINE_KERNELS(name, GPUCOLL_##ID)
GC_COMMON_TYPES(X)
#undef X
