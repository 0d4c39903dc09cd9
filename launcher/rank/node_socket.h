/* Where the ranks of one job on one host find each other: an abstract Unix socket, which leaves no file behind. */
#ifndef GC_RANK_NODE_SOCKET_H
#define GC_RANK_NODE_SOCKET_H

#include <stdbool.h>
#include <stddef.h>

/* Each returns a descriptor that carries whole messages, or -1. Only one process can open a node socket of one name. */
int gc_node_socket_listen(const char *job, const char *topic);
int gc_node_socket_connect(const char *job, const char *topic);
int gc_node_socket_accept(int listener); /* refuses other users */

/* Fill in the other ranks' elements of `table`, which has `ranks` of `size` bytes. False if some did not come. */
bool gc_node_allgather(const char *job, int rank, int ranks, void *table, size_t size);

#endif
