/*
 * Persistent collectives and partitioned messages. MPI lets the call that makes a persistent collective wait for the
 * other ranks, so they all refuse if one does.
 */
#include "bindings/mpi/refusals/refusal.h"

/* Open MPI 5 has these parts of MPI 4, and Open MPI 4 has the collectives as an extension. */
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define HAS_PARTITIONS 1
#define INIT(name, suffix, ...) COLLECTIVE(MPI_##name##_init##suffix, __VA_ARGS__)
#elif defined(OPEN_MPI)
#include <mpi-ext.h>
#ifdef OMPI_HAVE_MPI_EXT_PCOLLREQ
#define INIT(name, suffix, ...) COLLECTIVE(MPIX_##name##_init, __VA_ARGS__)
#endif
#endif

#ifdef INIT
static bool is_inter(MPI_Comm comm)
{
    int answer = false;

    PMPI_Comm_test_inter(comm, &answer);
    return answer;
}

static int rank_in(MPI_Comm comm)
{
    int rank = MPI_UNDEFINED;

    PMPI_Comm_rank(comm, &rank);
    return rank;
}

/* A rank's arguments for a side that it does not have may be anything. */
static bool is_root(MPI_Comm comm, int root)
{
    return root == (is_inter(comm) ? MPI_ROOT : rank_in(comm));
}

static bool is_leaf(int root)
{
    return root != MPI_ROOT && root != MPI_PROC_NULL;
}

static int count_peers(MPI_Comm comm, bool sends)
{
    int peers = 0;

    (void)sends;
    (is_inter(comm) ? PMPI_Comm_remote_size : PMPI_Comm_size)(comm, &peers);
    return peers;
}

static int count_neighbors(MPI_Comm comm, bool sends)
{
    int topology = MPI_UNDEFINED, in = 0, out = 0, is_weighted;

    PMPI_Topo_test(comm, &topology);
    if (topology == MPI_DIST_GRAPH) {
        PMPI_Dist_graph_neighbors_count(comm, &in, &out, &is_weighted);
        return sends ? out : in;
    }
    if (topology == MPI_CART)
        PMPI_Cartdim_get(comm, &in);
    else if (topology == MPI_GRAPH)
        PMPI_Graph_neighbors_count(comm, rank_in(comm), &in);
    return topology == MPI_CART ? 2 * in : in;
}

/* Of an all-to-all whose blocks each have a type, and may lie anywhere. */
#define BLOCKS_ARE_REFUSED(address, counts, offsets, types, peers)                                      \
    __extension__({                                                                                     \
        const int blocks = (address) != MPI_IN_PLACE && (counts) && (offsets) && (types) ? (peers) : 0; \
        bool any = false;                                                                               \
        for (int i = 0; !any && i < blocks; i++)                                                        \
            any = gm_is_refused((const char *)(address) + (offsets)[i], (counts)[i], (types)[i]);       \
        any;                                                                                            \
    })

static int refuse(MPI_Comm comm, bool refuses, struct gm_refusal *refusal, MPI_Request *request)
{
    const int code = gm_refuse_together(comm, refuses, refusal);

    if (code != MPI_SUCCESS && request)
        *request = MPI_REQUEST_NULL;
    return code;
}

#define COLLECTIVE(function, parameters, arguments, refused)                                                       \
    GM_WRAP_AS(function, serve_##function, (LIST parameters, MPI_Comm comm, MPI_Info info, MPI_Request * request), \
               (LIST arguments, comm, info, request))                                                              \
    {                                                                                                              \
        const int code = refuse(comm, comm != MPI_COMM_NULL && (refused),                                          \
                                GM_REFUSAL(function, "Call the blocking or non-blocking collective"), request);    \
        return code != MPI_SUCCESS ? code : GM_PASS_ON(function, (LIST arguments, comm, info, request));           \
    }

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses) */
/* clang-format off */

/* The kinds of side: their parameters, their arguments, and their check. `side` is send or recv. */
#define EVEN(side, count_t, offset_t) void *side, count_t side##_count, MPI_Datatype side##_type
#define EVEN_ARGUMENTS(side) side, side##_count, side##_type
#define EVEN_REFUSED(side) gm_is_refused(side, side##_count, side##_type)
#define UNEVEN(side, count_t, offset_t) \
    void *side, const count_t *side##_counts, const offset_t *side##_offsets, MPI_Datatype side##_type
#define UNEVEN_ARGUMENTS(side) side, side##_counts, side##_offsets, side##_type
#define UNEVEN_REFUSED(side) gm_is_refused(side, 1, side##_type)

#define COPY(name, from, to, suffix, ...) \
    INIT(name, suffix, (const from(send, __VA_ARGS__), to(recv, __VA_ARGS__)), \
         (from##_ARGUMENTS(send), to##_ARGUMENTS(recv)), from##_REFUSED(send) || to##_REFUSED(recv))

#define ROOTED_COPY(name, from, sends, to, receives, suffix, ...) \
    INIT(name, suffix, (const from(send, __VA_ARGS__), to(recv, __VA_ARGS__), int root), \
         (from##_ARGUMENTS(send), to##_ARGUMENTS(recv), root), \
         (sends && from##_REFUSED(send)) || (receives && to##_REFUSED(recv)))

#define TYPED_COPY(name, peers, suffix, count_t, offset_t) \
    INIT(name, suffix, \
         (const void *send, const count_t *send_counts, const offset_t *send_offsets, const MPI_Datatype *send_types, \
          void *recv, const count_t *recv_counts, const offset_t *recv_offsets, const MPI_Datatype *recv_types), \
         (send, send_counts, send_offsets, send_types, recv, recv_counts, recv_offsets, recv_types), \
         BLOCKS_ARE_REFUSED(send, send_counts, send_offsets, send_types, peers(comm, true)) || \
         BLOCKS_ARE_REFUSED(recv, recv_counts, recv_offsets, recv_types, peers(comm, false)))

#define REDUCTION(name, suffix, count_t, least_count) \
    INIT(name, suffix, (const void *send, void *recv, count_t count, MPI_Datatype type, MPI_Op op), \
         (send, recv, count, type, op), gm_is_refused(send, least_count, type) || gm_is_refused(recv, least_count, type))

#define COLLECTIVES(suffix, count_t, offset_t) \
    COPY(Allgather, EVEN, EVEN, suffix, count_t, offset_t) \
    COPY(Allgatherv, EVEN, UNEVEN, suffix, count_t, offset_t) \
    COPY(Alltoall, EVEN, EVEN, suffix, count_t, offset_t) \
    COPY(Alltoallv, UNEVEN, UNEVEN, suffix, count_t, offset_t) \
    COPY(Neighbor_allgather, EVEN, EVEN, suffix, count_t, offset_t) \
    COPY(Neighbor_allgatherv, EVEN, UNEVEN, suffix, count_t, offset_t) \
    COPY(Neighbor_alltoall, EVEN, EVEN, suffix, count_t, offset_t) \
    COPY(Neighbor_alltoallv, UNEVEN, UNEVEN, suffix, count_t, offset_t) \
    ROOTED_COPY(Gather, EVEN, is_leaf(root), EVEN, is_root(comm, root), suffix, count_t, offset_t) \
    ROOTED_COPY(Gatherv, EVEN, is_leaf(root), UNEVEN, is_root(comm, root), suffix, count_t, offset_t) \
    ROOTED_COPY(Scatter, EVEN, is_root(comm, root), EVEN, is_leaf(root), suffix, count_t, offset_t) \
    ROOTED_COPY(Scatterv, UNEVEN, is_root(comm, root), EVEN, is_leaf(root), suffix, count_t, offset_t) \
    TYPED_COPY(Alltoallw, count_peers, suffix, count_t, offset_t) \
    TYPED_COPY(Neighbor_alltoallw, count_neighbors, suffix, count_t, MPI_Aint) \
    REDUCTION(Allreduce, suffix, count_t, count) \
    REDUCTION(Exscan, suffix, count_t, count) \
    REDUCTION(Reduce_scatter, suffix, const count_t *, 1) \
    REDUCTION(Reduce_scatter_block, suffix, count_t, count) \
    REDUCTION(Scan, suffix, count_t, count) \
    INIT(Bcast, suffix, (void *data, count_t count, MPI_Datatype type, int root), (data, count, type, root), \
         root != MPI_PROC_NULL && gm_is_refused(data, count, type)) \
    INIT(Reduce, suffix, (const void *send, void *recv, count_t count, MPI_Datatype type, MPI_Op op, int root), \
         (send, recv, count, type, op, root), \
         (is_leaf(root) && gm_is_refused(send, count, type)) || \
         (is_root(comm, root) && gm_is_refused(recv, count, type)))
/* clang-format on */

COLLECTIVES(, int, int)
#if MPI_VERSION >= 4
COLLECTIVES(_c, MPI_Count, MPI_Aint)
#endif
#endif

#ifdef HAS_PARTITIONS
#define PARTITIONED(name, data_t, remedy)                                                                    \
    GM_WRAP(name,                                                                                            \
            (data_t * data, int parts, MPI_Count count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, \
             MPI_Info info, MPI_Request *request),                                                           \
            (data, parts, count, type, peer, tag, comm, info, request))                                      \
    {                                                                                                        \
        if (parts <= 0 || !gm_is_refused(data, count, type))                                                 \
            return GM_PASS_ON(MPI_##name, (data, parts, count, type, peer, tag, comm, info, request));       \
        if (request)                                                                                         \
            *request = MPI_REQUEST_NULL;                                                                     \
        return gm_raise(comm, gm_refusal_code(GM_REFUSAL(MPI_##name, remedy)));                              \
    }

PARTITIONED(Psend_init, const void, "Call MPI_Send_init for each partition")
PARTITIONED(Precv_init, void, "Call MPI_Recv_init for each partition")
#endif
/* NOLINTEND(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses) */
