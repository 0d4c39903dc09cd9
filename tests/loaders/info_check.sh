#!/bin/bash
# gpucoll-info --check tries every route, fails one that is wrong or cannot be set up, and names nodes that differ.
# shellcheck source=tests/loaders/common.sh
. "${top_srcdir:?}/tests/loaders/common.sh"
check=("$top_builddir/launcher/gpucoll-info" --check)
mock=$top_builddir/tests/mock/lib
# The JSON is on standard output alone.
# shellcheck disable=SC2016 # the inner shell expands these
json=(sh -c '"$@" --json 2>"$0"' "$work/errors")
outcomes='{r["route"] + " " + r["buffers"]: r["passed"] for r in check["routes"]}'

run GPUCOLL_DEVICE=none "${check[@]}"
says "1 rank on 1 node" "Every route passed"
skip_leak_checks
refuse GPUCOLL_LOG=trace "$gpurun" -np 2 "${check[@]}"
says_times 1 'GPUCOLL_LOG cannot be "trace"'
refuse GPUCOLL_DEVICE=none GPUCOLL_BACKENDS=nccl "${check[@]}"
says "nothing in GPUCOLL_BACKENDS=nccl can serve" "The check FAILED"
fake_cuda driver
refuse "LD_LIBRARY_PATH=$work/driver$mpi_path" FAKE_CUDA_INIT=803 GPUCOLL_BACKENDS=shm "${json[@]}" "${check[@]}"
holds '[r["passed"] for r in check["routes"]] == [False, True]' '"Reboot" in check["routes"][0]["remedy"]'

export LD_LIBRARY_PATH=$mock$mpi_path MOCK_GPUS=2
run "${json[@]}" "$gpurun" -np 2 "${check[@]}"
holds 'check["passed"] and check["ranks"] == 2 and check["nodes"] == 1 and check["differences"] == []' \
    "$outcomes == dict.fromkeys(['shm host', 'mpi host', 'nccl device', 'staged(shm) device', 'staged(mpi) device'], True)" \
    '[r["route"] for r in check["routes"] if r["default"]] == ["shm", "nccl"]' \
    'all(r["latency_us"] > 0 and r["bandwidth_gb_s"] > 0 for r in check["routes"])'

run GPUCOLL_BACKENDS=shm,mpi MOCK_GPUS=0 NCCL_HOSTID=a "$gpurun" -np 3 "$here/per-rank" 2:NCCL_HOSTID=b \
    2:MOCK_DRIVER_VERSION=12040 "${check[@]}"
says "3 ranks on 2 nodes" $'The nodes differ in driver:\n    13.0 on a (rank 0)\n    12.4 on b (rank 2)\n' "shm+mpi " \
    "Every route passed"
says_times 1 "differ"

# The fallback's good results do not pass for NCCL's.
refuse GPUCOLL_BACKENDS=nccl,shm MOCK_FAIL=ncclCommInitRankConfig MOCK_FAIL_RANK=1 "${json[@]}" "$gpurun" -np 2 \
    "${check[@]}"
holds 'check["passed"] is False' "$outcomes == {'shm host': True, 'staged(shm) device': True, 'nccl device': False}" \
    '"rank 1" in check["routes"][-1]["reason"] and "NCCL_DEBUG" in check["routes"][-1]["remedy"]'

# Routes that the ranks lose by differing do not pass for being left out.
uneven=(GPUCOLL_BACKENDS="nccl,shm" "$gpurun" -np 2 "$here/per-rank")
refuse "${uneven[@]}" 1:CUDA_VISIBLE_DEVICES= "${check[@]}"
says "rank 1: only other ranks have it, so none uses it: CUDA sees no GPU" "The check FAILED"
says_times 1 "only other ranks"
refuse "${uneven[@]}" "1:GPUCOLL_NCCL_LIBRARY=$work/absent" "${check[@]}"
says $'\nnccl                      FAILED\n    rank 1: only other ranks have it'
refuse "${uneven[@]}" 1:MOCK_NCCL_VERSION=22105 "${check[@]}"
says "rank 1: it has NCCL 2.21.5 and rank 0 has 2.28.9" "The check FAILED"

library lazy.so lazy_nccl.c -Wl,--no-as-needed "$mock/libnccl.so.2"
refuse GPUCOLL_BACKENDS=nccl "GPUCOLL_NCCL_LIBRARY=$work/lazy.so" "${json[@]}" "$gpurun" -np 2 "${check[@]}"
holds 'check["passed"] is False' '"gave wrong data in a test" in check["routes"][-1]["reason"]'

refuse GPUCOLL_DEVICE=none "$gpurun" -np 2 "$here/per-rank" 1:GPUCOLL_REPRODUCIBLE=1 "${check[@]}"
says "the ranks differ in GPUCOLL_REPRODUCIBLE" "The check FAILED"
