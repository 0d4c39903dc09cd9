#include "tests/cuda_aware/comms.h"

#include "tests/cuda_aware/draw.h"

/* In this order, each choice of draw_comm() is a tail of the list. */
enum { INTER, ALL, REVERSED, SELF, TORUS, GRID, STAR, UPWARDS, COMMS };

static struct comm comms[COMMS];

static void create_inter(struct comm *comm)
{
    MPI_Comm half;

    comm->inter = true;
    comm->side = rank % 2;
    MPI_Comm_split(WORLD, comm->side, rank, &half);
    MPI_Intercomm_create(half, 0, WORLD, !comm->side, 0, &comm->handle);
    MPI_Comm_free(&half);
}

static void create_cartesian(struct comm *comm, int dimensions, int periodic)
{
    int sizes[2] = {0, 0};

    MPI_Dims_create(ranks, dimensions, sizes);
    MPI_Cart_create(WORLD, dimensions, sizes, (int[]){periodic, periodic}, 0, &comm->handle);
    for (int i = 0; i < dimensions; i++)
        MPI_Cart_shift(comm->handle, i, 1, &comm->sources[2 * i], &comm->sources[2 * i + 1]);
    for (int i = 0; i < 2 * dimensions; i++)
        comm->destinations[i] = comm->sources[i];
    comm->in_degree = comm->out_degree = 2 * dimensions;
    comm->cartesian = true;
}

static void create_star(struct comm *comm)
{
    int ends[MAX_RANKS], edges[2 * MAX_RANKS] = {0};

    for (int i = 0; i < ranks; i++) {
        ends[i] = ranks - 1 + i;
        edges[i] = (i + 1) % ranks;
    }
    MPI_Graph_create(WORLD, ranks, ends, edges, 0, &comm->handle);
    comm->in_degree = comm->out_degree = rank == 0 ? ranks - 1 : 1;
    MPI_Graph_neighbors(comm->handle, rank, comm->in_degree, comm->sources);
    MPI_Graph_neighbors(comm->handle, rank, comm->out_degree, comm->destinations);
}

/* Each rank sends to all higher ones, so the first has no source and the last no destination. */
static void create_upwards(struct comm *comm)
{
    static const int weights[MAX_RANKS] = {1, 1, 1, 1};

    for (int i = ranks - 1; i >= 0; i--) {
        if (i < rank)
            comm->sources[comm->in_degree++] = i;
        if (i > rank)
            comm->destinations[comm->out_degree++] = i;
    }
    MPI_Dist_graph_create_adjacent(WORLD, comm->in_degree, comm->sources, weights, comm->out_degree, comm->destinations,
                                   weights, MPI_INFO_NULL, 0, &comm->handle);
}

void create_comms(void)
{
    static const char *const names[COMMS] = {"inter", "world", "reversed", "self", "torus", "grid", "star", "upwards"};

    for (int i = 0; i < COMMS; i++)
        comms[i] = (struct comm){.name = names[i], .handle = i == SELF ? MPI_COMM_SELF : WORLD};
    create_inter(&comms[INTER]);
    MPI_Comm_split(WORLD, 0, -rank, &comms[REVERSED].handle);
    create_cartesian(&comms[TORUS], 1, true);
    create_cartesian(&comms[GRID], 2, false);
    create_star(&comms[STAR]);
    create_upwards(&comms[UPWARDS]);
    for (struct comm *comm = comms; comm < comms + COMMS; comm++) {
        MPI_Comm_set_errhandler(comm->handle, MPI_ERRORS_RETURN);
        MPI_Comm_rank(comm->handle, &comm->rank);
        MPI_Comm_size(comm->handle, &comm->size);
        comm->peers = comm->inter ? ranks - comm->size : comm->size;
    }
}

void free_comms(void)
{
    for (int i = 0; i < COMMS; i++) {
        MPI_Comm_set_errhandler(comms[i].handle, MPI_ERRORS_ARE_FATAL);
        if (i != ALL && i != SELF)
            MPI_Comm_free(&comms[i].handle);
    }
}

const struct comm *draw_comm(enum comm_choice choice)
{
    const int first = choice == ANY_COMM ? INTER : choice == INTRA_COMM ? ALL : TORUS;
    const int end = choice != TOPOLOGY_COMM && shared(2) ? SELF : COMMS;
    const struct comm *comm = &comms[first + shared(end - first)];

    note(" on %s", comm->name);
    return comm;
}

int draw_root(const struct comm *comm, bool *is_root, bool *is_leaf)
{
    const int side = shared(2), number = shared(12);

    *is_leaf = !comm->inter || comm->side != side;
    *is_root = (!comm->inter || comm->side == side) && number % comm->size == comm->rank;
    return *is_leaf ? number % comm->peers : *is_root ? MPI_ROOT : MPI_PROC_NULL;
}
