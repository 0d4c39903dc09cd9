#!/bin/bash
# A profiler sees a range for each collective, and one that cannot be loaded does no harm.
# shellcheck source=tests/lib.sh
. "${top_srcdir:?}/tests/lib.sh"

NVTX_INJECTION64_PATH=$top_builddir/tests/suite/.libs/profiler.so suite 1 results.no_data groups.many_allreduces
for name in {all,}reduce reduce_scatter{,v} {all,}gather{,v} scatter{,v} alltoall{,v} {,ex}scan broadcast barrier \
    sendrecv grouped_allreduce; do
    says "^range: gpucoll_$name\$"
done
never_says '^unended: |^range: $'

GPUCOLL_LOG=info NVTX_INJECTION64_PATH=/nonexistent suite 1 results.no_data
says 'no NVTX ranges: /nonexistent' 1
