#!/bin/bash
# Whichever loads first, a library with its own NCCL keeps it, and neither copy calls into the other.
# shellcheck source=tests/loaders/common.sh
. "${top_srcdir:?}/tests/loaders/common.sh"
probe=$top_builddir/tests/loaders/probe

fake_cuda "$work/driver"
fake_nccl wheel 22809 2.28.9+cuda12.9
fake_nccl ancient 21403 2.14.3+cuda11.7
library libtorch.so fake_torch.c wheel/libnccl.so.2 "-Wl,--disable-new-dtags,-rpath,$work/wheel"
export LD_LIBRARY_PATH=$work/driver:$work/system

# The soname lies in a page that the loader seals, or in one that it leaves writable.
for layout in relro norelro; do
    fake_nccl system 22005 2.20.5+cuda12.4 "-Wl,-z,$layout"

    # The danger is real: after a plain dlopen of the system's copy, the import fails.
    run "$probe" "local:$work/system/libnccl.so.2" "global:$work/libtorch.so"
    says "import failed" ncclCommShrink

    for scope in global local; do
        run "$probe" nccl "$scope:$work/libtorch.so" call
        says_only "nccl 2.20.5 at $work/system/libnccl.so.2" "torch runs 22809" "gpucoll runs 22005"
        run "$probe" "$scope:$work/libtorch.so" nccl call
        says_only "torch runs 22809" "nccl 2.28.9 at $work/wheel/libnccl.so.2" "gpucoll runs 22809"
    done
done

# When both want the same file, it is loaded once.
export GPUCOLL_NCCL_LIBRARY=$work/wheel
run FAKE_NCCL_TRACE=1 "$probe" call "global:$work/libtorch.so"
says_only "loaded 22809" "gpucoll runs 22809" "torch runs 22809"

# A copy that the program loaded keeps its name, though the setting names it too.
run "GPUCOLL_NCCL_LIBRARY=$work/system" "$probe" "local:$work/system/libnccl.so.2" call "global:$work/libtorch.so"
says "gpucoll runs 22005" "import failed"

# A second copy is loaded beside a global one only if the setting asks, or if the global one does not suit.
run "GPUCOLL_NCCL_LIBRARY=$work/system" "$probe" "global:$work/libtorch.so" nccl call
if [[ $output == *"under a sanitizer"* && -n ${SANITIZER_FLAGS:-} ]]; then
    says "torch runs 22809" GPUCOLL_ERR_UNAVAILABLE
    exit 0
fi
says "torch runs 22809" "gpucoll runs 22005"
unset GPUCOLL_NCCL_LIBRARY
run "$probe" "global:$work/ancient/libnccl.so.2" survey call
says "/ancient/libnccl.so.2: passed over: version 2.14.3 is too old" "gpucoll runs 22005"
