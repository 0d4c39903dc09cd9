#!/bin/bash
# The stress program fails on kernels with a fault planted in them. The mock runs the kernels that it was built with, so
# each fault gets a mock of its own.
# shellcheck source=tests/kernels/common.sh
. "${top_srcdir:?}/tests/kernels/common.sh"

needs_kernels
[[ -z ${SANITIZER_FLAGS:-} ]] || skip 'the broken mocks are built without the sanitizers'
on_mock 1
stress=$top_builddir/tests/kernels/stress
mock=$top_builddir/tests/mock
objects=()
for object in "$mock"/.libs/cuda_*.o; do
    [[ $object == */cuda_kernel.o ]] || objects+=("$object")
done

# catches FAULT SECONDS REGEX: a fault that makes a kernel wait for ever gets a short deadline.
catches() {
    succeeds "$top_srcdir/tests/kernels/plant-fault" "$1" "$work/$1"
    # shellcheck disable=SC2086 # CC may have arguments
    succeeds ${CC:-cc} -std=gnu11 -D_GNU_SOURCE -pthread -fPIC -fvisibility=hidden -ffp-contract=off -shared \
        -I"$work/$1" -I"$top_srcdir" -I"$top_srcdir/include" "$top_srcdir/tests/mock/cuda_kernel.c" "${objects[@]}" \
        -Wl,-Bsymbolic,-rpath,"$mock/.libs" -L"$mock/.libs" -lmachine -lm -o "$work/$1/libcuda.so.1"
    LD_LIBRARY_PATH=$work/$1 fails "$stress" --deadline "$2"
    says "^FAIL .*: ($3)" 1
}

hang='no end after 2 s; the abort has ended the kernels'
catches no-cleaning 60 'wrong result'
says '^  allreduce of 64 float32, sum, root 0, 0 messages, late rank 0' 1
catches one-stage 60 'wrong result'
catches no-reset 2 "wrong result|$hang"
catches one-half 2 "wrong result|$hang"
catches no-credit 2 "wrong result|$hang"
catches forgets-start 2 "wrong result|$hang"

# The images for a real GPU load, and take the place of the kernels that they hold.
image=$top_builddir/tests/kernels/no-cleaning.ptx
if [[ -f $image ]]; then
    succeeds "$stress" --deadline 120 --image "$image" --only device --collectives 72 2-ranks
    says 'comes from the image' 1
    says '^gc_peer_packets comes from the image' 1
fi
