/* One call of a collective, through each library. */
#ifndef BENCH_IMPLEMENTATIONS_CALLS_H
#define BENCH_IMPLEMENTATIONS_CALLS_H

#include "bench/common/collectives.h"

gpucoll_status_t bench_call_gpucoll(const struct bench_call *call, gpucoll_comm_t comm, gpucoll_request_t *request);

/* MPI's errors end the job by themselves. */
void bench_call_mpi(const struct bench_call *call);

/* Not for a scan. Returns NCCL's result. */
int bench_call_nccl(const struct bench_call *call);

void bench_calls_close(void);

#endif
