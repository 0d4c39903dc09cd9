# shellcheck shell=bash
# What the tests of gpucoll's libnccl.so.2 share: the client, on mock GPUs, with the mock NCCL on the loader's path.
# shellcheck source=tests/launcher/common.sh
. "${top_srcdir:?}/tests/launcher/common.sh"
# shellcheck source=tests/nccl/jobs.sh
. "$top_srcdir/tests/nccl/jobs.sh"

unset "${!NCCL_@}" "${!MOCK_@}" "${!CUDA_@}"
client=$top_builddir/tests/nccl/client library=$top_builddir/bindings/nccl/.libs/libnccl.so.2
others_path=${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export LD_LIBRARY_PATH=$mock$others_path

needs_kernels() {
    [[ -n ${GC_KERNEL_IMAGES-unknown} ]] || skip 'this build has no GPU kernels'
}

# Leave only the mock driver on the loader's path.
hide_nccl() {
    mkdir driver
    ln -s "$mock/libcuda.so.1" "$mock/libnvidia-ml.so.1" driver
    LD_LIBRARY_PATH=$PWD/driver$others_path
}

# And keep gpucoll from any that this machine has elsewhere.
without_nccl() {
    hide_nccl
    export GPUCOLL_NCCL_LIBRARY=/nonexistent
}
