#!/bin/bash
# The places where NCCL is sought, their order, and that the working folder is never one.
# shellcheck source=tests/loaders/common.sh
. "${top_srcdir:?}/tests/loaders/common.sh"
probe=$top_builddir/tests/loaders/probe

# With so old a driver, no real NCCL on this machine suits.
fake_cuda "$work/driver"
fake_nccl "$work/model" 22005 2.20.5+cuda10.2
export FAKE_CUDA_VERSION=10020
wheel=site-packages/nvidia/nccl/lib

places=(
    named/lib resident path/first path/second "home [1]*/lib" root/lib64 dir/build/lib eb/lib/any-linux-gnu
    sdk/comm_libs/12.10/nccl/lib sdk/comm_libs/12.9/nccl/lib cuda/targets/any-linux/lib cudapath/lib64
    "venv/lib/python3.12/$wheel" "conda/lib/python3.9/$wheel" conda/lib "target/$wheel"
    "python/lib/python3.11/$wheel" "home/.local/lib/python3.11/$wheel"
)
for place in "${places[@]}"; do
    mkdir -p "$work/$place"
    cp "$work/model/libnccl.so.2" "$work/$place"
done
install -D /dev/null "$work/python/bin/python3"
variables=(
    "LD_LIBRARY_PATH=$work/driver:$work/path/first:$work/path/second" "NCCL_HOME=$work/home [1]*/"
    "NCCL_ROOT=$work/root" "NCCL_DIR=$work/dir" "EBROOTNCCL=$work/eb" "NVHPC_ROOT=$work/sdk" "CUDA_HOME=$work/cuda"
    "CUDA_PATH=$work/cudapath" "VIRTUAL_ENV=$work/venv" "CONDA_PREFIX=$work/conda"
    "PYTHONPATH=$work/none:$work/target/site-packages" "PATH=$work/python/bin:$PATH"
)

run "${variables[@]}" "GPUCOLL_NCCL_LIBRARY=$work/named" "$probe" "local:$work/resident/libnccl.so.2" nccl
says_only "nccl 2.20.5 at $work/named/lib/libnccl.so.2"
run "${variables[@]}" "$probe" "local:$work/resident/libnccl.so.2" nccl
says_only "nccl 2.20.5 at $work/resident/libnccl.so.2"

# Each place wins once all before it are empty.
for place in "${places[@]:2}"; do
    run "${variables[@]}" "$probe" nccl
    says_only "nccl 2.20.5 at $work/$place/libnccl.so.2"
    rm "$work/$place/libnccl.so.2"
done
run "${variables[@]}" "$probe" nccl survey
says GPUCOLL_ERR_UNAVAILABLE "set GPUCOLL_NCCL_LIBRARY" "$work/root: passed over: it holds no libnccl.so.2"

export LD_LIBRARY_PATH=$work/driver

# One file by two paths is one candidate.
ln -s "$work/model" "$work/link"
run "NCCL_HOME=$work/model" "NCCL_ROOT=$work/link" "$probe" survey
says "$work/model/libnccl.so.2: taken"
never_says "$work/link"

# The setting takes a file or a folder, and nothing else is tried if that fails.
for named in "$work/model/libnccl.so.2" " $work/model/ "; do
    run "GPUCOLL_NCCL_LIBRARY=$named" "$probe" nccl
    says_only "nccl 2.20.5 at $work/model/libnccl.so.2"
done
run "GPUCOLL_NCCL_LIBRARY=$work/absent.so" "NCCL_HOME=$work/model" "$probe" nccl survey
says "GPUCOLL_NCCL_LIBRARY leads to $work/absent.so: it does not exist" "Unset it" \
    "$work/model/libnccl.so.2: passed over: GPUCOLL_NCCL_LIBRARY is set"

cd "$work/model"
mkdir -p lib nvidia/nccl/lib bin
cp libnccl.so.2 lib
cp libnccl.so.2 nvidia/nccl/lib
cp "$work/python/bin/python3" bin
for relative in "LD_LIBRARY_PATH="{":$work/driver","$work/driver:",".:$work/driver","lib:$work/driver"} \
    {NCCL_HOME,CUDA_HOME,CONDA_PREFIX,PYTHONPATH}={,.} PYTHONPATH=: "PATH=./bin:$PATH" \
    GPUCOLL_NCCL_LIBRARY={.,libnccl.so.2,./libnccl.so.2}; do
    run FAKE_NCCL_TRACE=1 "$relative" "$probe" nccl
    says GPUCOLL_ERR_UNAVAILABLE
    never_says loaded
done
run "LD_LIBRARY_PATH=:$work/driver" "NCCL_HOME=$work/model" "$probe" survey
says "./libnccl.so.2: passed over: a relative path" "$work/model/libnccl.so.2: taken"
