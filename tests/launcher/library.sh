#!/bin/bash
# What libgpucoll makes of a launch. TEST_WRONG_LAUNCHER may name the mpirun of another MPI.
# shellcheck source=tests/lib.sh
. "${top_srcdir:?}/tests/lib.sh"

program=$top_builddir/examples/portable

# All that a program sees of the wrong launcher is another MPI's variables.
[[ ${GC_MPI_FAMILY:?} == openmpi ]] && foreign=(PMI_SIZE=4 PMI_RANK=1) || foreign=(OMPI_COMM_WORLD_SIZE=4)
fails env "${foreign[@]}" "$program"
says 'the launcher started 4 ranks .* MPI sees only this one'
says 'use gpurun'
if [[ ${TEST_WRONG_LAUNCHER-} ]]; then
    fails "$gpurun" --launcher "$TEST_WRONG_LAUNCHER" -np 2 "$program"
    says 'the launcher started 2 ranks'
fi

on_mock 3
succeeds "$gpurun" -np 2 -x GPUCOLL_DEVICE=0 --backends shm "$program"
says '2 ranks on .* share 1 of its 3 GPUs, while the rest stand idle' 1
succeeds "$gpurun" -np 2 "$program"
never_says 'stand idle'

# As in a Slurm step that shows each task one GPU, which is then device 0 for all.
succeeds "$gpurun" --isolate "$top_builddir/tests/suite/suite" --gpus 3 --device-route nccl 'setup.*'
never_says 'stand idle'
