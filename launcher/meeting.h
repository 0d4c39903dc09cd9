/* Where the ranks of one job on one host find each other: an abstract Unix socket, which leaves no file behind. */
#ifndef GC_MEETING_H
#define GC_MEETING_H

#include <stdbool.h>
#include <stddef.h>

/* Each returns a descriptor that carries whole messages, or -1. Only one process can open a meeting of one name. */
int gc_meeting_open(const char *job, const char *topic);
int gc_meeting_join(const char *job, const char *topic);
int gc_meeting_admit(int meeting); /* refuses other users */

/* Fill in the other ranks' elements of `table`, which has `ranks` of `size` bytes. False if some did not come. */
bool gc_meeting_gather(const char *job, int rank, int ranks, void *table, size_t size);

#endif
