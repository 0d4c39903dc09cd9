#!/bin/bash
# A program that asks is told that MPI takes device buffers. The calls that do not take them raise an error.
# shellcheck source=tests/interposer/common.sh
. "${top_srcdir:?}/tests/interposer/common.sh"

export LSAN_OPTIONS=detect_leaks=0 SCRATCH_FILE=$scratch/file
on_mock 1

accelerated 3 "$program" queries cuda refusals
# Each rank logs a call once, however often it is refused.
says '^gpucoll: MPI_Put was given a device buffer.* Pass it a copy in host memory' 3
says '^gpucoll: MPI_Win_create was given a device buffer.* Put the window in host memory' 3
says '^gpucoll: MPI_File_write_at_all was given a device buffer' 1

fails "$gpurun" -np 2 --accelerate-mpi "$program" cuda fatal_refusal
says '^gpucoll: MPI_Buffer_attach was given a device buffer.* Attach host memory'
