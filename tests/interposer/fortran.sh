#!/bin/bash
# Unchanged Fortran programs are served through each of MPI's three interfaces, and through all three in one job.
# shellcheck source=tests/interposer/common.sh
. "${top_srcdir:?}/tests/interposer/common.sh"

find_mpifort

cd "$scratch"
for binding in 1 2 3; do
    # Through mpif.h, one procedure gets arguments of several types.
    succeeds "$mpifort" -w -fallow-argument-mismatch -DBINDING=$binding "$top_srcdir/tests/interposer/program.F90" \
        -o "rank$((binding - 1))"
done

# shellcheck disable=SC2016 # the rank's own variable
accelerated 3 sh -c 'exec "./rank$RANK"'
counted MPI_Allreduce 3 0
counted all 7 12

# We stand in for the procedures of mpif.h in Open MPI alone.
[[ $GC_MPI_FAMILY == openmpi ]] || exit 0

# A profiler of Fortran's procedures, loaded after our library on one rank alone, sees its calls, which are still taken.
succeeds "$mpifort" -shared -fPIC -ffree-form -x f95 - -o profiler.so <<'END'
subroutine mpi_allreduce(send, recv, count, type, op, comm, error)
    integer :: send(*), recv(*), count, type, op, comm, error
    print '(a)', 'profiled'
    call pmpi_allreduce(send, recv, count, type, op, comm, error)
end
END
# shellcheck disable=SC2016 # the rank's own variables
accelerated 3 sh -c '[ "$RANK" != 0 ] || LD_PRELOAD="$LD_PRELOAD:./profiler.so"; exec "./rank$RANK"'
says '^profiled$' 3
counted all 7 12
