#!/bin/bash
# Our declarations of NCCL's interface are NCCL's. NCCL_HOME picks the header.
# shellcheck source=tests/loaders/headers.sh
. "${top_srcdir:?}/tests/loaders/headers.sh"

nccl=$(folder_of nccl.h "${NCCL_HOME:-}" "${CUDA_HOME:-}" /usr/local/cuda /usr/local /usr) ||
    skip "there is no nccl.h; set NCCL_HOME"
version=$(awk '$1 == "#define" && $2 == "NCCL_VERSION_CODE" { print $3 }' "$nccl/nccl.h")
((version >= 21800)) || skip "$nccl/nccl.h is older than 2.18"

# nccl.h wants little of the toolkit, so this check need not wait for a machine that has one.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cat >"$work/cuda_runtime.h" <<'END'
#include <stddef.h>
#define CUDART_VERSION 0
#define __CUDA_BF16_TYPES_EXIST__
typedef struct CUstream_st *cudaStream_t;
typedef struct CUevent_st *cudaEvent_t;
END
touch "$work"/cuda_{fp16,bf16,fp8}.h
compile nccl_header.cc "-I$work" "-I$nccl"
echo "nccl_api.h agrees with NCCL $version"
