#!/bin/bash
# gpucoll-info says what the machine has, and for what it lacks, why and what to do.
# shellcheck source=tests/loaders/common.sh
. "${top_srcdir:?}/tests/loaders/common.sh"
info=$top_builddir/launcher/gpucoll-info
mock=$top_builddir/tests/mock/lib

# A login node, with the toolkit's stub.
fake_cuda "$work/stub"
login=("LD_LIBRARY_PATH=$work/stub$mpi_path" FAKE_CUDA_VERSION=0 "GPUCOLL_NCCL_LIBRARY=$work/absent")
run "${login[@]}" "$info"
says "is the toolkit's stub" "$(uname -m)" "reductions with" "/dev/shm" "nccl    unavailable" "shm     available"
run "${login[@]}" "$info" --json
holds 'cuda["path"] is cuda["version"] is nccl["path"] is nccl["version"] is None' 'gpus == []' \
    'backends["shm"] == {"available": True}' \
    'backends["ipc"]["available"] is backends["nccl"]["available"] is False' \
    '"stub" in backends["nccl"]["reason"] and "library path" in backends["nccl"]["remedy"]' \
    'cpu["vector"] in ("avx512", "avx2", "neon", "generic")' \
    "dev_shm['bytes'] == $(stat -f -c '%b * %S' /dev/shm)"

run "${login[@]}" GPUCOLL_MPI_LIBRARY=none "$info" --json
holds 'mpi["path"] is mpi["launcher"] is None and mpi["remedy"]' 'backends["mpi"]["available"] is False'
if [[ ${GC_MPI_FAMILY:?} != none ]]; then
    run "${login[@]}" "$info" --json
    holds "mpi['version'] and mpi['launcher'] and '$GC_MPI_FAMILY' in mpi['plugins']" 'backends["mpi"]["available"]'
fi

# A node with eight GPUs still fits on a screen.
export LD_LIBRARY_PATH=$mock$mpi_path MOCK_GPUS=8 MOCK_DRIVER_VERSION=12040
run "$info"
says "CUDA 12.4, $mock/libcuda.so.1" "GPU 7     Mock GPU, 0000:28:00.0" "$mock/libnccl.so.2" "taken: " \
    "nccl    available"
(($(grep -c -v -e '^          ' <<<"$output") <= 24)) || fail "it takes more than a screen"
run "$info" --json
holds "cuda['path'] == '$mock/libcuda.so.1' and cuda['version'] == '12.4'" 'len({g["uuid"] for g in gpus}) == 8' \
    "nccl['path'] == '$mock/libnccl.so.2' and nccl['version'] == '2.28.9'" 'backends["nccl"] == {"available": True}'
run GPUCOLL_BACKENDS=mpi "$info"
says "shm     available, but GPUCOLL_BACKENDS leaves it out"

# A device that is not there stops every program.
refuse GPUCOLL_DEVICE=8 "$info"
says "GPUCOLL_DEVICE=8: device 8 does not exist" "ipc     unavailable: device 8" "nccl    unavailable: device 8"
refuse GPUCOLL_DEVICE=0 MOCK_GPUS=0 "$info" --settings
says "GPUCOLL_DEVICE=0: cannot use device 0"

run GPUCOLL_DEVICE=7 "$info"
if [[ $output != *"built without its GPU kernels"* ]]; then
    says "ipc     available"
    run MOCK_CAPABILITY=6 "$info" --json
    holds '"compute capability 6.0" in backends["ipc"]["reason"] and "NCCL" in backends["ipc"]["remedy"]' \
        'backends["nccl"]["available"]'
    run MOCK_FAIL=cuModuleLoadData "$info"
    says "ipc     unavailable: the driver, for CUDA 12.4, does not take gpucoll's kernels" "build gpucoll with clang"
fi

# The remedy fits the driver, and a path stays text whatever its bytes.
odd=$'a "b"\\\t\xc3\xa9\xff'
fake_nccl "$odd" 22809 2.28.9+cuda13.0
run "GPUCOLL_NCCL_LIBRARY=$work/$odd" "$info"
says "none suits" "(2.28.9 for CUDA 13.0, from GPUCOLL_NCCL_LIBRARY)" "passed over: version 2.28.9 is built for CUDA 13"
run "GPUCOLL_NCCL_LIBRARY=$work/$odd" "$info" --json
holds 'nccl["candidates"][0]["path"].endswith("/a \"b\"\\\t\xe9\ufffd/libnccl.so.2")' \
    'not any(c["taken"] for c in nccl["candidates"])' '"the driver supports 12.4" in backends["nccl"]["reason"]' \
    '"cuda-version=12.4" in backends["nccl"]["remedy"]'

run GPUCOLL_DEVICE=none "LD_LIBRARY_PATH=$work/stub$mpi_path" FAKE_CUDA_TRACE=1 "$info"
says "CUDA 12.4" "GPUCOLL_DEVICE is none"
never_says cuInit

run "GPUCOLL_BACKENDS= MPI , Shm" "$info" --settings
says "GPUCOLL_BACKENDS=mpi,shm (environment)" "GPUCOLL_WARN_AFTER=60 (default)"
run GPUCOLL_TIMEOUT=2.5 "$info" --settings --json
holds "len(settings) == $("$top_builddir/tests/loaders/settings_table" | grep -c '^| .GPUCOLL_')" \
    '[settings["GPUCOLL_TIMEOUT"][key] for key in ("value", "origin", "default")] == ["2.5", "environment", "none"]'
refuse GPUCOLL_LOG=trace GPUCOLL_BACKEND=mpi "$info" --settings
says 'GPUCOLL_LOG cannot be "trace"' "GPUCOLL_LOG=warn (default, as" "The nearest is GPUCOLL_BACKENDS"

run "$info" --help
says --json --settings --topology --check
refuse "$info" --jsn
says --jsn Usage
refuse "$info" extra
says "unexpected argument 'extra'"
# shellcheck disable=SC2016 # the inner shell expands it
refuse sh -c '"$0" --settings >/dev/full' "$info"
says "cannot write the output"
