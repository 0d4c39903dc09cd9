#!/bin/bash
# An NCCL that cannot work is passed over with its reason, unloaded where its file tells enough.
# shellcheck source=tests/loaders/common.sh
. "${top_srcdir:?}/tests/loaders/common.sh"
probe=$top_builddir/tests/loaders/probe

fake_cuda "$work/driver"
fake_nccl good 21801 2.18.1+cuda12.9
fake_nccl old 21701 2.17.1+cuda12.0
fake_nccl newer_cuda 22809 2.28.9+cuda13.0
fake_nccl third 30000 3.0.0+cuda12.0
fake_nccl silent_old 2804 ""
fake_nccl partial 22105 "" -DncclRecv=other
fake_nccl needy 22203 "" -Dabort=function_that_nothing_has
library stranger/libnccl.so.2 fake_cuda.c
mkdir empty text cut foreign narrow dangling folder
: >empty/libnccl.so.2
printf '%0100d\n' 0 >text/libnccl.so.2
head -c 3000 good/libnccl.so.2 >cut/libnccl.so.2
ln -s gone dangling/libnccl.so.2
mkdir folder/libnccl.so.2

# patched FOLDER OFFSET BYTES
patched() {
    cp good/libnccl.so.2 "$1"
    printf '%b' "$3" | dd "of=$1/libnccl.so.2" bs=1 "seek=$2" conv=notrunc status=none
}
patched narrow 4 '\x01'
if [[ $(uname -m) == aarch64 ]]; then
    patched foreign 18 '\x3e'
else
    patched foreign 18 '\xb7'
fi

path=$work/driver
for folder in old newer_cuda third silent_old partial needy stranger empty text cut foreign narrow dangling folder good; do
    path+=:$work/$folder
done
run "LD_LIBRARY_PATH=$path" FAKE_NCCL_TRACE=1 "$probe" survey call
over="libnccl.so.2: passed over:"
says "/old/$over version 2.17.1 is too old" \
    "/newer_cuda/$over version 2.28.9 is built for CUDA 13.0, and the driver supports 12.4" \
    "/third/$over version 3.0.0 is not an NCCL 2" \
    "/silent_old/$over version 2.8.4 is too old" \
    "/partial/$over it lacks ncclRecv" \
    "/needy/$over it does not load" function_that_nothing_has \
    "/stranger/$over it does not answer as NCCL does" \
    "/empty/$over it is not a shared library" \
    "/text/$over it is not a shared library" \
    "/folder/$over it holds no libnccl.so.2" \
    "/cut/$over it is cut short" \
    "/foreign/$over it is built for another processor" \
    "/narrow/$over it is built for another processor" \
    "/dangling/$over it does not exist" \
    "/good/libnccl.so.2: taken" "gpucoll runs 21801"
for code in 21701 22809 30000; do
    never_says "loaded $code"
done

export LD_LIBRARY_PATH=$work/driver
mkfifo pipe
run "GPUCOLL_NCCL_LIBRARY=$work/pipe" "$probe" nccl
says "it is not a shared library"

# The remedy fits the driver.
export GPUCOLL_NCCL_LIBRARY=$work/newer_cuda
run "$probe" nccl
says "a CUDA 12 build" "cuda-version=12.4"
[[ $(uname -m) == ppc* ]] || says "pip install nvidia-nccl-cu12"
run FAKE_CUDA_VERSION=11080 "$probe" nccl
says "a CUDA 11 build" "cuda-version=11.8"
for driver in 13000 0; do
    run "FAKE_CUDA_VERSION=$driver" "$probe" nccl
    says_only "nccl 2.28.9 at $work/newer_cuda/libnccl.so.2"
done
