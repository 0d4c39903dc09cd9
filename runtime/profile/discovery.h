/* Finding the collector of a job's profile. */
#ifndef GC_PROFILE_DISCOVERY_H
#define GC_PROFILE_DISCOVERY_H

#include <sys/types.h>

#include "runtime/profile/wire.h"

/* A collector that has been started. It goes on while `hold` is open, or any process is connected. */
struct gc_collector_handle {
    struct gc_address address;
    pid_t pid;
    int hold;
};

/* Run `gpurun` as a collector with these arguments, which end with NULL, and wait for its address. */
gpucoll_status_t gc_collector_spawn(const char *gpurun, const char *const *arguments,
                                    struct gc_collector_handle *handle);

/* Take the one that gpurun has started, or else the one that the processes which write to `folder` elect. */
gpucoll_status_t gc_collector_find(const char *folder, struct gc_collector_handle *handle);

#endif
