#include "bindings/mpi/neighbors.h"

#include <stdlib.h>

/* There is room for as many weights after the ranks. */
static bool allocate(struct gm_neighbors *neighbors, int sources, int targets)
{
    int *ranks = calloc(2 * ((size_t)sources + (size_t)targets) + 1, sizeof *ranks);

    if (ranks)
        *neighbors = (struct gm_neighbors){sources, targets, ranks, ranks + sources};
    return ranks != NULL;
}

static bool of_grid(MPI_Comm comm, struct gm_neighbors *neighbors)
{
    int dimensions = 0, *pair;

    PMPI_Cartdim_get(comm, &dimensions);
    if (!allocate(neighbors, 2 * dimensions, 2 * dimensions))
        return false;
    neighbors->targets = pair = neighbors->sources;
    for (int dimension = 0; dimension < dimensions; dimension++, pair += 2)
        PMPI_Cart_shift(comm, dimension, 1, &pair[0], &pair[1]);
    return true;
}

static bool of_graph(MPI_Comm comm, struct gm_neighbors *neighbors)
{
    int rank = 0, count = 0;

    PMPI_Comm_rank(comm, &rank);
    PMPI_Graph_neighbors_count(comm, rank, &count);
    if (!allocate(neighbors, count, count))
        return false;
    neighbors->targets = neighbors->sources;
    PMPI_Graph_neighbors(comm, rank, count, neighbors->sources);
    return true;
}

static bool of_distributed_graph(MPI_Comm comm, struct gm_neighbors *neighbors)
{
    int sources = 0, targets = 0, is_weighted, *weights;

    PMPI_Dist_graph_neighbors_count(comm, &sources, &targets, &is_weighted);
    if (!allocate(neighbors, sources, targets))
        return false;
    weights = neighbors->targets + targets;
    PMPI_Dist_graph_neighbors(comm, sources, neighbors->sources, weights, targets, neighbors->targets,
                              weights + sources);
    return true;
}

bool gm_neighbors_of(MPI_Comm comm, struct gm_neighbors *neighbors)
{
    int topology = MPI_UNDEFINED;

    *neighbors = (struct gm_neighbors){0};
    PMPI_Topo_test(comm, &topology);
    if (topology == MPI_CART)
        return of_grid(comm, neighbors);
    if (topology == MPI_GRAPH)
        return of_graph(comm, neighbors);
    return topology != MPI_DIST_GRAPH || of_distributed_graph(comm, neighbors);
}
