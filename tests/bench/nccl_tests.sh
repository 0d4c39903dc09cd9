#!/bin/bash
# Scripts written for nccl-tests get its flags, variables, lines, JSON and verdicts, on host buffers.
# shellcheck source=tests/bench/common.sh
. "${top_srcdir:?}/tests/bench/common.sh"

# groups_are GROUP...: one for each rank.
groups_are() {
    [[ $(awk '$2 == "Rank" { print $5 }' <<<"$output" | xargs) == "$*" ]] || fail "the groups are not $*"
}

# Through MPI, with several ranks in each process.
leak_checked perf 2 all_reduce -g 2 -b 1K -e 2K -i 1K -f 0 -n 0x18 -N 2 -z 3 -I 1 -K 1 -C 1 -S 1 -J "$json"
says '^# nccl-tests version 2\.19\.[0-9]+ nccl-headers=[0-9]+ nccl-library=[0-9]+$'
says '^# Collective test (starting|concluded): all_reduce_perf$' 2
says '^# nThread 1 nGpus 2 minBytes 1024 maxBytes 2048 step: 1024\(bytes\) warmup iters: 1 iters: 24 .* unalign: 0$'
says '^#.* root( +cputime +algbw +busbw +#wrong +i_min +i_max +i_p99 +i_cv%){2} +timestamp$'
says '^ +(1024|2048) ' 4
groups_are 0 0 0 0
python3 "$top_srcdir/tests/bench/check_perf_json.py" "$json" <<<"$output" || fail 'the JSON is not that of nccl-tests'

# The bus factor of two ranks is 1, and that of four 1.5.
NCCL_TESTS_SPLIT='mod 2' bench 2 all_reduce -t 2 -e 1K -o mulsum -J "$scratch/split.json"
groups_are 0 0 1 1
awk '/"alg_bw"/ { algorithm = $2 } /"bus_bw"/ { halves += $2 == algorithm } END { exit halves != 2 }' \
    "$scratch/split.json" || fail 'a group does not have two ranks'

export GPUCOLL_MPI_LIBRARY=none

NCCL_TESTS_MIN_BW=100000 expected_status=7 bench 2 all_reduce -b 1K -e 1K
says '^# Avg bus bandwidth    : [-+.e0-9]+ FAILED$'
says '^# Out of bounds values : 0 OK$'

cp "$json" "$scratch/first.json"
NCCL_TESTS_MIN_BW=100000 expected_status=7 perf 0 all_reduce -t 2 -e 1K -J "$json"
says ' FAILED$' 1
cmp "$json" "$scratch/first.json" || fail 'an earlier file was replaced'
grep -q '"okay": "false"' "$json.0" || fail 'the JSON calls the bandwidth okay'

NCCL_TESTS_MIN_BW=1e-12 perf 0 all_reduce -g 2 -t 2 -e 1K -J "$scratch/absent/file.json"
says '^# Avg bus bandwidth    : [-+.e0-9]+ OK$'
says '^# skipping json output'
groups_are 0 0 0 0

NCCL_TESTS_SPLIT='AND 0b10' perf 3 broadcast -e 1K -n 1 -r -1
groups_are 0 0 2
NCCL_TESTS_SPLIT='|0x1' perf 3 all_gather -e 1K -n 1
groups_are 1 1 3
column_is 1,2 '1024 128'
NCCL_TESTS_SPLIT=/2 perf 3 all_gather -e 1K -n 1
groups_are 0 0 1
NCCL_TESTS_SPLIT=/2 NCCL_TESTS_SPLIT_MASK=f1 perf 3 all_gather -e 1K -n 1
groups_are 0 1 0

perf 0 reduce_scatter -g 3 -e 1K -d all -o all -n 1 -u 1 -R 2
column_is 3 int8 uint8 int32 uint32 int64 uint64 half float double bfloat16 f8e4m3 f8e5m2
column_is 4 sum prod max min avg mulsum

perf 0 sendrecv -g 2 -e 1K -n 1
column_is 4,9,13 'sum 0 N/A'

perf 0 hypercube -g 4 -e 1K -n 1 -m 2
column_is 1,2,8,12 '1024 64 0 0'
perf 0 hypercube -g 3 -e 1K
says '^nRanks 3 is not a power of 2, skipping$'

# Of 1024 bytes, distances 1, 2 and 3 get a sixth, a third and a half, each rounded down to 16 bytes.
perf 0 alltoallv -g 4 -e 1K -n 1
column_is 1,2,9,13 "$((160 + 336 + 512)) 64 0 N/A"
NCCL_TESTS_ALLTOALLV_SPREAD=0.5 bench 1 alltoallv -g 4 -e 1K -n 1
column_is 1,9,13 "$((128 + 208 + 288 + 384)) 0 0"

export NCCL_TESTS_ALLTOALLV_MATRIX_FILE=$scratch/matrix
printf '0 100 7\n\n20000 8 7\n7 7 7' >"$scratch/matrix"
NCCL_TESTS_ALLTOALLV_MATRIX_SCALE=2 NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY=1 leak_checked perf 0 alltoallv -g 2 -e 64K -n 1
column_is 1,2,9 '40016 0 0'
says '^#   rank=0 send_bytes=192 recv_bytes=40000 ' 2
expected_status=2
perf 0 alltoallv -g 2 -e 1K
says 'needs buffers of 20000 bytes' 1
perf 0 alltoallv -g 4 -e 64K
says 'has 3 rows, for 4 ranks' 1
perf 0 alltoallv -b 32K -e 64K
says 'Set -b and -e to the same value' 1
printf '1 2\n3\n' >"$scratch/matrix"
perf 0 alltoallv
says 'it is not square'
printf '1 2\n3 -4\n' >"$scratch/matrix"
perf 0 alltoallv
says 'row 2, column 2 is no size'
expected_status=0

NCCL_TESTS_DEVICE=0 perf 0 all_reduce -e 1K -n 1 -M 1 -K 1 -H 0
says '^gpucoll-bench: (NCCL_TESTS_DEVICE|-M|-K).* is ignored: ' 3
says 'is ignored' 3
NCCL_TESTS_MIN_BW=100000 bench 1 all_reduce -e 16 -n 1 --compare -S 1
says '^gpucoll-bench: (NCCL_TESTS_MIN_BW|-S).* is ignored: it does not apply to --compare' 2
