/*
 * The bootstrap provider on our own sockets, for processes that have no MPI.
 *
 * Ranks meet at a rendezvous, which the process that made the id runs (socket_rendezvous.h). Each joins it
 * (socket_join.h), and is told how to reach the ranks that are a power of two away. With those it gathers the rest.
 * From then on they send to each other directly (socket_mailbox.h). Any thread may call these functions.
 */
#ifndef GC_BOOTSTRAP_SOCKET_H
#define GC_BOOTSTRAP_SOCKET_H

#include "runtime/base/settings.h"
#include "runtime/bootstrap/provider.h"

/* This process then serves the rendezvous, and must live until every rank has joined. It need not be a rank. */
gpucoll_status_t gc_socket_make_id(gpucoll_id_t *id);

/*
 * Collective. The wait for the other ranks follows `warn_after`, `timeout` and `on_fault`. Another thread can end it by
 * setting `cancelled`, unless that is NULL.
 */
gpucoll_status_t gc_socket_bootstrap_open(const gpucoll_id_t *id, int rank, int size,
                                          const struct gc_settings *settings, const int *cancelled,
                                          struct gc_bootstrap **result);

/* The same for one user's ranks on one host, who share only the name of their job. Rank 0 serves the rendezvous. */
gpucoll_status_t gc_socket_bootstrap_open_local(const char *job, int rank, int size, const struct gc_settings *settings,
                                                struct gc_bootstrap **result);

/* The same for the job that RANK, WORLD_SIZE and their like describe. With none, this process is the only rank. */
gpucoll_status_t gc_socket_bootstrap_open_world(const struct gc_settings *settings, struct gc_bootstrap **result);

/* Whether those variables give this process the same `rank` and `size`. */
bool gc_socket_is_whole_job(int rank, int size);

#endif
