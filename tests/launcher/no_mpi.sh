#!/bin/bash
# Ranks that gpurun starts itself get what they would get through mpirun, and end in the same ways.
if [[ ${GC_MPI_FAMILY:?} == none ]]; then
    echo "SKIP: in a build without MPI, those tests run this way already"
    exit 77
fi
failed=0
for script in ranks endings mps torchrun accelerate_nccl; do
    TEST_LAUNCHER=none "${top_srcdir:?}/tests/launcher/$script.sh" || failed=1
done
exit $failed
