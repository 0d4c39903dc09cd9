/*
 * Where no gpurun has started the collector, each process starts a candidate, and they meet at a file in the profile's
 * folder. A lock on its first byte lets one in at a time. The winner holds a lock on the second for as long as it
 * lives, and leaves its address in the file for the others.
 */
#ifndef GC_PROFILER_ELECTION_H
#define GC_PROFILER_ELECTION_H

#include "runtime/profile/wire.h"

/* If another has won, `address` is that one's. Otherwise it is empty, and gc_election_proclaim() must follow. */
gpucoll_status_t gc_election_stand(const char *folder, char address[static GC_ADDRESS_TEXT_SIZE]);

gpucoll_status_t gc_election_proclaim(const char *address);

/* For a winner that takes no more processes. Later candidates wait for its end. */
void gc_election_resign(void);

#endif
