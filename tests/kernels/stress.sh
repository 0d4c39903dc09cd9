#!/bin/bash
# The stress program passes on the mock, and refuses what it cannot do.
# shellcheck source=tests/kernels/common.sh
. "${top_srcdir:?}/tests/kernels/common.sh"

needs_kernels
on_mock 1
stress=$top_builddir/tests/kernels/stress

# The two kinds of memory are alike on the mock, so one job is enough for the second.
succeeds "$stress" --deadline 120 --only device
says '^7 jobs passed' 1
succeeds "$stress" --deadline 120 --only host 3-ranks
says '^1 jobs passed' 1

fails "$stress" no-such-job
says 'no job has such a name'
fails "$stress" --collectives 10
says 'to pass the wrap'
