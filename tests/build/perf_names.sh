#!/bin/bash
# The commands of nccl-tests are installed, run their collective, and name each flag that they ignore.
# shellcheck source=tests/build/common.sh
. "${top_srcdir:?}/tests/build/common.sh"

skip_leak_checks
install_staged
commands=$stage$(make_variable pkglibexecdir)
export LD_LIBRARY_PATH=$libdir${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} GPUCOLL_DEVICE=none

for command in "$commands"/*_perf; do
    name=${command##*/}
    run "$bindir/gpurun" -np 2 "$command" -b 8 -e 64 -f 2 -g 1 -n 1 -R 0 --parallel_init 0
    says "Collective test concluded: $name"
    never_says ignored
done

run "$bindir/gpurun" -np 2 "$commands/all_reduce_perf" -e 8 -R 2 -D 1 --device_cta_count=8
says '-D 1 (--device_implementation) is ignored: ' '-V 8 (--device_cta_count) is ignored: ' 'test concluded'
[[ $(grep -c 'is ignored' <<<"$output") == 2 ]] || fail "each warning must come once"

refuse "$commands/all_reduce_perf" all_gather
says "unexpected argument 'all_gather'"
