#include "bindings/mpi/host_staging.h"

#include <stdlib.h>

#include "bindings/mpi/neighbors.h"
#include "bindings/mpi/shape.h"

/* This rank's place in a call. */
struct role {
    int rank, ranks; /* in its own group */
    int is_inter;
    bool sends, receives;
    struct gm_neighbors peers; /* with no arrays, unless it is a neighbourhood collective */
    int degree;
};

/* On an intercommunicator the root only sends or only receives, and the rest of its group do neither. */
static bool is_used(const struct gm_call *call, struct gm_flow flow, const struct role *role)
{
    const bool is_root = call->root == (role->is_inter ? MPI_ROOT : role->rank);

    if (flow.who == GM_ROOT)
        return is_root;
    return call->root >= 0 && (flow.who == GM_EVERYONE || (flow.who == GM_OTHERS && !is_root));
}

/* In MPI_Ialltoallw on a communicator with a topology, Open MPI 4 reads a type for each neighbour. */
static bool find_degree(MPI_Comm comm, struct role *role)
{
    struct gm_neighbors neighbors;

    if (!gm_neighbors_of(comm, &neighbors))
        return false;
    role->degree = neighbors.source_count + neighbors.target_count;
    free(neighbors.sources);
    return true;
}

static bool find_role(const struct gm_call *call, unsigned flags, struct role *role)
{
    PMPI_Comm_test_inter(call->comm, &role->is_inter);
    PMPI_Comm_rank(call->comm, &role->rank);
    PMPI_Comm_size(call->comm, &role->ranks);
    role->sends = is_used(call, gm_collectives[call->kind].send, role);
    role->receives = is_used(call, gm_collectives[call->kind].recv, role);
    if (flags & GM_NEIGHBORHOOD)
        return gm_neighbors_of(call->comm, &role->peers);
    role->peers.source_count = role->ranks;
    if (role->is_inter)
        PMPI_Comm_remote_size(call->comm, &role->peers.source_count);
    role->peers.target_count = role->peers.source_count;
    return !call->uneven || !call->uneven->recv.types || find_degree(call->comm, role);
}

static int stage_reduction(struct gm_staging *staging, unsigned flags, const struct role *role)
{
    struct gm_call *call = &staging->call;
    const bool has_blocks = gm_collectives[call->kind].send.blocks != GM_ONE;
    MPI_Count all = (MPI_Count)call->send.count * (has_blocks ? role->ranks : 1), own = call->send.count;
    int code;

    for (int rank = 0; call->uneven && call->uneven->send.counts && rank < role->ranks; rank++) {
        const MPI_Count count = gm_block_after((struct gm_run){0}, &call->uneven->send, rank).count;

        all += count;
        own = rank == role->rank ? count : own;
    }
    own = role->receives && own > 0 ? own : 0;
    if (call->send.address == MPI_IN_PLACE)
        return role->receives || call->kind == GM_EXSCAN ? gm_stage_operand(&staging->recv, &call->recv, all, true, own)
                                                         : MPI_SUCCESS;
    code = gm_stage_operand(&staging->send, &call->send, role->sends ? all : 0, true, 0);
    return code == MPI_SUCCESS ? gm_stage_operand(&staging->recv, &call->recv, own, flags & GM_READS_RESULT, own)
                               : code;
}

static int stage_side(struct gm_staged_buffer *staged, struct gm_buffer *buffer, struct gm_blocks *blocks,
                      struct gm_flow flow, struct gm_buffer_use use)
{
    if (buffer->address == MPI_IN_PLACE)
        return MPI_SUCCESS;
    if (flow.blocks == GM_ONE)
        use = (struct gm_buffer_use){1, NULL, use.read, .writes = use.writes};
    return gm_stage_blocks(staged, buffer, flow.blocks == GM_UNEVEN ? blocks : NULL, &use);
}

/* In place, an all-to-all's input is all of its result buffer, and a gather's is the rank's own block. */
static int input_in_result(const struct gm_call *call, unsigned flags, const struct role *role)
{
    if (flags & GM_READS_RESULT)
        return GM_ALL_BLOCKS;
    if (call->send.address != MPI_IN_PLACE || !role->sends)
        return GM_NO_BLOCK;
    return gm_collectives[call->kind].send.blocks == GM_ONE ? role->rank : GM_ALL_BLOCKS;
}

static int stage_copy(struct gm_staging *staging, unsigned flags, const struct role *role)
{
    struct gm_call *call = &staging->call;
    const struct gm_collective *collective = &gm_collectives[call->kind];
    const struct gm_neighbors *peers = &role->peers;
    const struct gm_buffer_use as_input = {peers->target_count, peers->targets, GM_ALL_BLOCKS, false, role->degree};
    const struct gm_buffer_use as_result = {peers->source_count, peers->sources, input_in_result(call, flags, role),
                                            true, role->degree};
    int code = MPI_SUCCESS;

    if (role->sends)
        code = stage_side(&staging->send, &call->send, &staging->uneven.send, collective->send, as_input);
    if (role->receives && code == MPI_SUCCESS)
        code = stage_side(&staging->recv, &call->recv, &staging->uneven.recv, collective->recv, as_result);
    if (call->kind == GM_BCAST && role->sends)
        call->recv = call->send;
    return code;
}

int gm_staging_open(struct gm_staging *staging, const struct gm_call *call, unsigned flags)
{
    struct role role = {0};
    int code;

    *staging = (struct gm_staging){.call = *call};
    if (call->uneven) {
        staging->uneven = *call->uneven;
        staging->call.uneven = &staging->uneven;
    }
    if (!call->comm || call->comm == MPI_COMM_NULL || !gm_cuda_may_be_loaded())
        return MPI_SUCCESS;
    if (!find_role(call, flags, &role))
        return gm_raise(call->comm, MPI_ERR_NO_MEM);
    code = (gm_collectives[call->kind].reduces ? stage_reduction : stage_copy)(staging, flags, &role);
    free(role.peers.sources);
    return code == MPI_SUCCESS ? code : gm_raise(call->comm, code);
}

int gm_staging_end(struct gm_staging *staging, int code)
{
    const int error = code == MPI_SUCCESS ? gm_staged_buffer_write_back(&staging->recv) : MPI_SUCCESS;

    gm_staging_close(staging);
    return error ? gm_raise(staging->call.comm, error) : code;
}

void gm_staging_close(struct gm_staging *staging)
{
    gm_staged_buffer_close(&staging->recv);
    gm_staged_buffer_close(&staging->send);
}
