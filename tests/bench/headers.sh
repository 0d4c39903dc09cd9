#!/bin/bash
# The benchmark's declarations of NCCL are the vendor's, and its kernel assembles.
# shellcheck source=tests/loaders/headers.sh
. "${top_srcdir:?}/tests/loaders/headers.sh"

cuda=$(folder_of cudaTypedefs.h "${CUDA_HOME:-}" "${CUDA_PATH:-}" /usr/local/cuda /usr) ||
    skip "there are no CUDA headers; set CUDA_HOME"
nccl=$(folder_of nccl.h "${NCCL_HOME:-}" "$cuda/.." /usr) || skip "there is no nccl.h; set NCCL_HOME"
compile ../bench/headers.cc "-I$cuda" "-I$nccl"

[[ -x $cuda/../bin/ptxas ]] || skip "the declarations agree, but the toolkit has no ptxas"
cubin=$(mktemp)
trap 'rm -f "$cubin"' EXIT
ptx=$(sed -n '/ delay_ptx\[\] =/,/";$/s/[^"]*"\(.*\)\\n";\?$/\1/p' "$top_srcdir/bench/common/gpu.c")
"$cuda/../bin/ptxas" --verbose --gpu-name sm_80 --input-as-string "$ptx" --output-file "$cubin" 2>&1 |
    grep "entry function 'bench_delay'"
