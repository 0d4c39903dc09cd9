/*
 * Many ranks' watchdogs in one process. The protocol is the library's own; connections, clocks and processes are
 * pretended. A message takes 50 to 250 us, and every connection or message costs its sender 20 us. Runs repeat exactly.
 */
#ifndef FAULTS_SIMULATOR_H
#define FAULTS_SIMULATOR_H

#include "runtime/watchdog/monitor.h"

struct tally {
    int reports, warnings;
    char text[GC_MESSAGE_MAX];          /* of the last of either */
    int64_t reported_at, last_ended_at; /* milliseconds */
    int ended[GPUCOLL_ERR_SYSTEM + 1];  /* ranks, by the fault that they got */
    int most_links;                     /* that any rank had at once */
    long messages;
};

/* The ranks share `journal` until they are given another. */
void sim_begin(int ranks, const struct gc_settings *settings, struct gc_journal *journal);
void sim_end(void);

struct gc_monitor *sim_watch(int rank);
void sim_join_tree(int rank); /* as for NCCL; the rank needs a journal of its own */
void sim_wake(int rank);
void sim_kill(int rank);
void sim_stop(int rank); /* or cut it off, which looks the same */

/* On a connection of its own, from the rank after `to`. */
void sim_send(int to, const struct gc_message *message);

const struct tally *sim_run(int milliseconds);

#endif
