#!/bin/bash
# More than 2^32 elements in one call, on every route. It takes minutes and 13 GiB, so it runs only with HUGE=1.
# shellcheck source=tests/lib.sh
. "${top_srcdir:?}/tests/lib.sh"

if [[ ${HUGE-} != 1 ]]; then
    echo 'SKIP: it takes minutes and 13 GiB of memory; set HUGE=1'
    exit 77
fi
huge=(--deadline 0 huge.calls)
suite 2 --deadline 0 exact.huge
suite 2 --host-route shm setup.routes "${huge[@]}"
GPUCOLL_BACKENDS=mpi suite 2 --host-route mpi setup.routes "${huge[@]}"
suite a,b,b --host-route shm+mpi setup.routes "${huge[@]}"

needs_kernels
huge+=(--only device setup.routes)
on_mock 1
suite 2 --device-route ipc "${huge[@]}"
suite a,b --device-route nccl "${huge[@]}"
suite a,b,b --device-route ipc+nccl "${huge[@]}"
GPUCOLL_BACKENDS=shm suite 2 --device-route 'staged(shm)' "${huge[@]}"
