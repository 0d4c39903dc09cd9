#!/bin/bash
# Exact sums beside plain ones: the tables, their check, and the flags that do not apply.
# shellcheck source=tests/bench/common.sh
. "${top_srcdir:?}/tests/bench/common.sh"

leak_checked bench 2 exact_sum -b 8 -e 2M -f 500 -n 1 -J "$json"
for spread in narrow wide full; do
    says "^# back_to_back: exact_sum double $spread on shm" 1
done
says '^# +size +exact +iqr +plain +iqr +exact/plain +#wrong$' 3
column_is 1 8 4000 2000000
column_is 7 0
json_agrees

bench 3 exact_dot -d all -b 8K -e 8K -u 1 -n 1 --modes fresh_input
says '^# fresh_input: exact_dot float ' 2
says '^# fresh_input: exact_dot double ' 3
column_is 7 0

for flags in '-d half' '-o max' --overlap '--peers mpi' '-g 2'; do
    # shellcheck disable=SC2086 # a flag and its value
    expected_status=2 bench 1 exact_sum $flags
    says '^gpucoll-bench: .*exact_sum' 1
done

needs_kernels
on_mock 2
bench 2 exact_dot -b 64K -e 64K -n 2 -G 2 -J "$json"
says '^# back_to_back: exact_dot double narrow on nccl'
says '^# Leaving out plain: ' 1
column_is 4 0
