#!/bin/bash
# What gpucoll's libnccl.so.2 exports, and which NCCL it takes. NCCL_HOME names a real one to compare with.
real=${NCCL_HOME:+$NCCL_HOME/lib/libnccl.so.2}
# shellcheck source=tests/nccl/common.sh
. "${top_srcdir:?}/tests/nccl/common.sh"
ours=$library

exports_of() {
    nm --dynamic --defined-only "$1" | awk '$2 ~ /[TW]/ && $3 !~ /^_/ { print $3 }' | sort
}

test_it_has_nccls_soname() {
    readelf --dynamic "$ours" >out
    counts out 1 'SONAME.*\[libnccl\.so\.2\]'
}

# In NCCL, too, one function has no twin.
test_it_exports_nccls_functions_and_no_others() {
    counts "$top_srcdir/tests/nccl/exports.txt" 97 .
    sed '/^ncclResetDebugInitInternal$/!{p; s/^/p/}' "$top_srcdir/tests/nccl/exports.txt" | sort >expected
    exports_of "$ours" | grep -vx pncclResetDebugInitInternal | diff expected - || fail 'the exports differ'
}

test_it_lacks_nothing_of_a_real_nccl() {
    [[ $real ]] || skip 'NCCL_HOME names no NCCL'
    exports_of "$real" | grep -E '^p?nccl' >expected
    comm -23 expected <(exports_of "$ours") >out
    counts out 0 .
}

# copy_of FILE FOLDER
copy_of() {
    mkdir "$2"
    cp "$1" "$2"
}

# takes FOLDER ARGUMENT...: the calls reach the NCCL in that folder, and ours stays in charge, to report a mismatch.
takes() {
    needs_kernels
    MOCK_TRACE=1 passes --gpus 2 "${@:2}" comms.plain 'memory.*'
    said "^mock: rank 1 uses the NCCL in $1/libnccl.so.2\$"
    ! grep 'uses the NCCL in' err | grep -vF "$1/" || fail 'it used another as well'
    ends_the_job operation --ranks 3 --gpus 3 "${@:2}"
}

test_ld_library_path() {
    copy_of "$mock/libnccl.so.2" first
    LD_LIBRARY_PATH=$PWD/first:$LD_LIBRARY_PATH
    takes "$PWD/first"
}

test_run_path() {
    hide_nccl
    client=$client-runpath takes "$mock"
}

test_ld_library_path_beats_a_run_path() {
    copy_of "$mock/libnccl.so.2" first
    LD_LIBRARY_PATH=$PWD/first:$LD_LIBRARY_PATH
    client=$client-runpath takes "$PWD/first"
}

# PyTorch has such a path.
test_an_old_run_path_beats_ld_library_path() {
    copy_of "$mock/libnccl.so.2" first
    LD_LIBRARY_PATH=$PWD/first:$LD_LIBRARY_PATH
    client=$client-rpath takes "$mock"
}

test_opened_before_the_first_call() {
    copy_of "$mock/libnccl.so.2" wheel
    takes "$PWD/wheel" --open-first "$PWD/wheel/libnccl.so.2"
}

test_opened_again_after_the_first_call() {
    takes "$mock" --open-late "$mock/libnccl.so.2"
}

test_opened_only_after_the_first_call() {
    copy_of "$mock/libnccl.so.2" wheel
    hide_nccl
    export MOCK_DRIVER_VERSION=11080 # too old for most builds that this machine may have
    ! "$top_builddir/tests/loaders/probe" nccl | grep -q '^nccl ' || skip 'this machine has an NCCL to find first'
    takes "$PWD/wheel" --open-late "$PWD/wheel/libnccl.so.2"
}

test_it_passes_over_itself_and_its_copies() {
    copy_of "$ours" twin
    LD_LIBRARY_PATH=${ours%/*}:$PWD/twin:$LD_LIBRARY_PATH
    takes "$mock"
    library='' takes "$mock"
}

test_it_does_without_when_told_to_take_itself() {
    needs_kernels
    GPUCOLL_NCCL_LIBRARY=$ours MOCK_TRACE=1 works --gpus 2 comms.plain
    counts err 0 '^mock: '
    said '^gpucoll: .*staging device buffers through host memory'
}

run_tests 2
