#!/bin/bash
# A wrong result is counted and fails the run, and the flags make as many calls as they say.
# shellcheck source=tests/bench/common.sh
. "${top_srcdir:?}/tests/bench/common.sh"

read -ra cc <<<"${CC:-cc}"
"${cc[@]}" -D_GNU_SOURCE -shared -fPIC -I"$top_srcdir/include" "$top_srcdir/tests/bench/shim.c" -o "$scratch/shim.so" -ldl
rank_environment=("LD_PRELOAD=$scratch/shim.so" "ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0")

SHIM=count bench 2 all_gather -e 1K -w 2 -n 3 -m 5 -c 7
# In place, a check is one call.
says "^# shim: $((2 * (2 + 3) * 5 + 7 * (5 + 1))) calls$"

expected_status=1
SHIM=flip bench 2 all_gather -e 1M -n 1 -J "$json"
column_is 9,13 '1 1'
says '^# Out of bounds values : 2 FAILED$'
grep -q '"okay": false' "$json" || fail 'the JSON calls the run okay'

GPUCOLL_MPI_LIBRARY=none SHIM=flip bench 2 all_gather -e 1M -n 1
says '^# Out of bounds values : 2 FAILED$'

GPUCOLL_MPI_LIBRARY=none SHIM=flip expected_status=7 perf 0 all_gather -g 2 -e 1K -n 1
says '^# Out of bounds values : 2 FAILED$'

SHIM=unwritten bench 2 all_gather -e 1K -n 1
column_is 9,13 '1 1'

# Blocks that are a multiple of the usual period.
SHIM=misplaced bench 2 all_gather -e $((2 * 4099 * 16)) -d double -n 1
column_is 9,13 '8198 8198'

SHIM=flip bench 2 all_gather -b 1K -e 1K -n 1 --compare
says '^# Out of bounds values : 2 FAILED$'
