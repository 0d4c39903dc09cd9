/* Who can be timed: gpucoll, its peers, and the limit. */
#ifndef BENCH_IMPLEMENTATIONS_H
#define BENCH_IMPLEMENTATIONS_H

#include "bench/cli/options.h"
#include "bench/measure/buffers.h"

/* Whose fault a wrong result is. Only gpucoll's fail the run. A variant is gpucoll too, timed as a peer. */
enum bench_owner { BENCH_OURS, BENCH_VARIANT, BENCH_THEIRS, BENCH_NO_RESULT };

struct bench_implementation {
    /* Make one call: to its end on the host, and into the job's stream on the GPU. */
    void (*call)(const struct bench_call *call);
    /* Collective. Why it cannot make this call or smaller ones, or NULL if it can. NULL if it always can. */
    const char *(*unsupported)(const struct bench_call *largest);
    /* Start a group of calls, or end it. NULL if it has none. */
    void (*group)(bool start);
    enum bench_memory memory;
    enum bench_owner owner;
    bool on_host, on_gpu;
    const struct bench_data *data; /* NULL for the patterns of buffers.h */
};

extern const struct bench_implementation bench_gpucoll;
extern const struct bench_implementation bench_peers[BENCH_PEERS];

/* Collective. Close what the peers have opened. */
void bench_peers_close(void);

#endif
