#!/bin/bash
# A profiler sees the program's calls and no others, whether it is loaded before our library or after it.
# shellcheck source=tests/interposer/common.sh
. "${top_srcdir:?}/tests/interposer/common.sh"

export LSAN_OPTIONS=detect_leaks=0
profiler=$top_builddir/tests/interposer/.libs/libprofiler.so

succeeds "$gpurun" -np 2 -x "LD_PRELOAD=$profiler" "$program" communicators finalize collectives
profile=$(grep -m 1 '^profile: [1-9]' <<<"$output")

# The callback of "finalize" comes after the profile, and must still work.
accelerated 2 -x "LD_PRELOAD=$profiler" "$program" communicators finalize collectives
says "^$profile\$" 2
says 'MPI_Scan: [1-9][0-9]* taken' 2
says 'the callback has run' 2

# shellcheck disable=SC2016 # the rank's own variables
after=(sh -c '[ "$RANK" -gt "$1" ] || LD_PRELOAD="$LD_PRELOAD:$0"; shift; exec "$@"' "$profiler")
for last in 0 1; do
    accelerated 2 "${after[@]}" $last "$program" communicators finalize collectives
    says "^$profile\$" $((last + 1))
    counted MPI_Barrier 90 511
    says 'MPI_Allreduce: [1-9][0-9]* taken' 2
done
