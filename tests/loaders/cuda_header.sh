#!/bin/bash
# Our declarations of the driver's interface are the toolkit's. CUDA_HOME picks the toolkit.
# shellcheck source=tests/loaders/headers.sh
. "${top_srcdir:?}/tests/loaders/headers.sh"

cuda=$(folder_of cudaTypedefs.h "${CUDA_HOME:-}" "${CUDA_PATH:-}" /usr/local/cuda /usr) ||
    skip "there are no CUDA headers; set CUDA_HOME"
version=$(awk '$1 == "#define" && $2 == "CUDA_VERSION" { print $3 }' "$cuda/cuda.h")
((version >= 11080)) || skip "the headers in $cuda are older than CUDA 11.8"
compile cuda_header.cc "-I$cuda"
echo "cuda_api.h agrees with CUDA $version"
