#!/bin/bash
# The suite on shared memory.
# shellcheck source=tests/lib.sh
. "${top_srcdir:?}/tests/lib.sh"

suite 2 --host-route shm
suite 3 --host-route shm --start mpi
suite 8 --host-route shm --thin 3
suite 19 --host-route shm --only host --thin 6 'results.*' 'faults.*' 'random.*'
GPUCOLL_REPRODUCIBLE=1 suite 5 --host-route shm --thin 3 'results.*'
suite 8 exact.any_ranks
suite 2 --thin 100 exact.huge
# MPI must do without such copies too.
for ranks in 2 3; do
    OMPI_MCA_btl_vader_single_copy_mechanism=none OMPI_MCA_smsc=^cma MPIR_CVAR_CH4_CMA_ENABLE=0 UCX_TLS=^cma \
        suite $ranks --host-route shm scale.refused_copies
done

fails "$gpurun" -np 3 "$top_builddir/tests/suite/suite" faults.abort
says 'ranks disagree' 1
says 'allreduce count=101 '
never_says 'outlived'
