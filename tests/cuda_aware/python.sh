#!/bin/bash
# An mpi4py program can pass device arrays.
# shellcheck source=tests/cuda_aware/common.sh
. "${top_srcdir:?}/tests/cuda_aware/common.sh"

find_mpi4py

on_mock 1
passes 2 "$python" -m mpi4py "$top_srcdir/tests/cuda_aware/program.py"
