#!/bin/bash
# A bad command line is refused once, with its cause and its remedy.
# shellcheck source=tests/bench/common.sh
. "${top_srcdir:?}/tests/bench/common.sh"

# refused STATUS PATTERN ARGUMENT...: with no launcher, which takes seconds to end a job that failed.
refused() {
    attempt "$top_builddir/bench/gpucoll-bench" "${@:3}"
    ((status == $1)) || fail "status $status"
    says "^gpucoll-bench: .*$2" 1
}

expected_status=2 bench 2 all_reduce -Q
says '^gpucoll-bench:' 1
expected_status=1 bench 2 all_reduce -e 500000G
says '^gpucoll-bench:' 1

refused 2 'name a collective: choose from all_reduce, '
refused 2 "unknown collective 'allreduce': choose from all_reduce, " allreduce
refused 2 "unexpected argument 'all_gather'" all_reduce all_gather
refused 2 'unknown flag -Q' all_reduce -Q
refused 2 'unknown flag --fast' all_reduce --fast
refused 2 '-b needs a value' all_reduce -b
refused 2 "'8Q' for -b .*such as" all_reduce -b 8Q
refused 2 "'-1' for -e" all_reduce -e -1
refused 2 "'0' for -n .*from 1" all_reduce -n 0
refused 2 "'quad' for -d .*f8e5m2, all" all_reduce -d quad
refused 2 "'0' for -g .*from 1" all_reduce -g 0
refused 2 'need a process for each rank' all_reduce -g 2 --compare
refused 2 'cannot capture the default stream' all_reduce -y 1 -G 1
NCCL_TESTS_MIN_BW=fast refused 2 "'fast' for NCCL_TESTS_MIN_BW: give a number" all_reduce
NCCL_TESTS_SPLIT='MOD 0' refused 2 "'MOD 0' for NCCL_TESTS_SPLIT: give AND" all_reduce
NCCL_TESTS_DEVICE=first refused 2 "'first' for NCCL_TESTS_DEVICE" all_reduce
refused 2 "'mpi,ucc' for --peers: choose from alloc" all_reduce --compare --peers mpi,ucc
refused 2 'is above -e' all_reduce -b 2K -e 1K
refused 2 'never reach' all_reduce -b 1K -e 2K -i 0
refused 2 'belong to --compare' all_reduce --peers mpi
refused 2 '-r names a rank' broadcast -r 2
refused 2 '-G needs device buffers' all_reduce -G 1
refused 2 'with host buffers, --modes' all_reduce --compare --modes enqueue
refused 1 'smaller -e' all_reduce -e 500000G
refused 1 'cannot write .*/absent/file' all_reduce -e 8 -J "$scratch/absent/file"
refused 1 'cannot write /dev/full' all_reduce -e 8 -J /dev/full

succeeds "$top_builddir/bench/gpucoll-bench" --help
says '^ +-b, --minbytes'
grep -oE -- '^ +(-., )?--[a-z_]+' <<<"$output" | grep -oE -- '--.*' | grep -vxE -- '--(help|version)' | while read -r flag; do
    grep -q -- "\`$flag\`" "$top_srcdir/docs/bench.md" || fail "docs/bench.md lacks $flag"
done
