/* One call of a collective, through gpucoll or NCCL. */
#ifndef BENCH_IMPLEMENTATIONS_CALLS_H
#define BENCH_IMPLEMENTATIONS_CALLS_H

#include "bench/common/collectives.h"

gpucoll_status_t bench_call_gpucoll(const struct bench_call *call, gpucoll_comm_t comm, gpucoll_request_t *request);

/* Not for a scan. Returns NCCL's result. */
int bench_call_nccl(const struct bench_call *call);

void bench_calls_close(void);

#endif
