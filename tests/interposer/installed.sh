#!/bin/bash
# gpurun finds the library in a tree that was moved, and says so when it is missing or is for another MPI.
# shellcheck source=tests/interposer/common.sh
. "${top_srcdir:?}/tests/interposer/common.sh"

[[ -z $SANITIZER_FLAGS ]] || skip 'the sanitizers have nothing to see here'
unset MAKEFLAGS MFLAGS MAKELEVEL
succeeds make -s -C "$top_builddir" install DESTDIR="$scratch/stage"
mv "$scratch/stage" "$scratch/moved tree"
gpurun=$(find "$scratch" -name gpurun -type f)
library=$(find "$scratch" -name "libgpucoll_mpi-$GC_MPI_FAMILY.so")

# It stands in for MPI's names, and adds none of its own.
succeeds nm --dynamic --defined-only "$library"
says ' T MPI_Allreduce$'
output=$(grep -vE ' (P?MPIX?|mpi)_| _(end|edata|init|fini|_bss_start)$' <<<"$output") || true
never_says .

# Under UCX, even sbrk(0) can undo another thread's malloc().
succeeds nm --dynamic --undefined-only "$library"
never_says sbrk

accelerated 2 -x LD_PRELOAD=libm.so.6 "$program" reductions
counted all 62 0
accelerated 1 -x LD_PRELOAD=libm.so.6 printenv LD_PRELOAD
says "^libm.so.6:/proc/[0-9]+/fd/[0-9]+/${library##*/}\$"

# The name in libdir is the default MPI's, and finds libgpucoll from there too.
mv "$scratch/moved tree" "$scratch/moved"
gpurun=${gpurun/moved tree/moved} library=${library/moved tree/moved}
succeeds "$gpurun" -np 2 env "LD_PRELOAD=${library%/*/*}/libgpucoll_mpi.so" "$program" reductions
ranks=2 counted all 62 0

[[ $GC_MPI_FAMILY == openmpi ]] && other=$scratch/libmpi.so.12 || other=$scratch/libmpi.so.40
read -ra cc <<<"$CC"
succeeds "${cc[@]}" -shared -x c /dev/null -o "$other"
fails "$gpurun" -np 1 --accelerate-mpi -x "LD_PRELOAD=$other" true
says "the program uses $other, and this libgpucoll_mpi is built for"

rm "$library"
attempt "$gpurun" -np 1 --accelerate-mpi true
((status == 125)) || fail "status $status"
says "needs .*/${library##*/}, which is missing"
