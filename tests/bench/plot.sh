#!/bin/bash
# The plot has a labelled curve for each implementation, and a file of another kind is refused.
# shellcheck source=tests/bench/common.sh
. "${top_srcdir:?}/tests/bench/common.sh"

python3 -c 'import matplotlib' 2>/dev/null || skip 'Python lacks matplotlib, which scripts/test installs'

bench 2 all_reduce --compare -e 1K -n 1 -J "$json"
python3 "$top_srcdir/scripts/plot-performance.py" "$json" -o "$scratch/plot.svg"
output=$(<"$scratch/plot.svg")
says '>all_reduce, float, 2 ranks on '
says '>gpucoll<'
says '>MPI<'
says '>plain copy<'

bench 1 all_reduce -e 1K -J "$json"
fails python3 "$top_srcdir/scripts/plot-performance.py" "$json" -o "$scratch/plot.svg"
says 'Give a file of gpucoll-bench --compare'
