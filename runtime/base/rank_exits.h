/*
 * How gpurun tells the ranks on its host that one of the job's has exited, which a rank that waits to make its first
 * communicator with that one cannot find out otherwise. From then on gpurun listens on an abstract socket.
 */
#ifndef GC_BASE_RANK_EXITS_H
#define GC_BASE_RANK_EXITS_H

#include <stdbool.h>

/* It holds the job's name. */
#define GC_RANK_EXITS_VARIABLE "GPURUN_EXITS"

/* Returns a descriptor to keep open until the job has ended, or -1. */
int gc_rank_exits_post(const char *job);

/* Whether that has been done for this process's job. */
bool gc_rank_has_exited(void);

#endif
