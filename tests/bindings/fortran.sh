#!/bin/bash
# Fortran programs build from the installed module, and work on the host and on the mock.
# TEST_FORTRAN_COMPILERS names more compilers to try, such as 'flang-22 gfortran-11'.
# shellcheck source=tests/build/common.sh
. "${top_srcdir:?}/tests/build/common.sh"

[[ -z $SANITIZER_FLAGS ]] || skip "the module is not built with the sanitizers"
[[ -f $top_builddir/gpucoll.mod ]] || skip "this build has no Fortran compiler"
install_staged
export PKG_CONFIG_PATH=$libdir/pkgconfig LD_LIBRARY_PATH=$libdir$mpi_path
sed -i "s#^prefix=/#prefix=$stage/#" "$PKG_CONFIG_PATH/gpucoll-fortran.pc"
read -ra flags <<<"$(pkg-config --cflags --libs gpucoll-fortran)"
read -ra fc <<<"$(make_variable FC)"

if [[ ${fc[0]} == *gfortran* ]]; then
    run "${fc[@]}" -std=f2018 -Wall -Wextra -Werror -fsyntax-only "$top_builddir/gpucoll.f90"
    rm gpucoll.mod
fi

run "${fc[@]}" -O2 "$top_srcdir/tests/bindings/calls.f90" "${flags[@]}" -o calls
run GPUCOLL_DEVICE=none "$gpurun" -np 3 ./calls
says_times 3 "passed with device -1 on $(make_variable VERSION)"

run "${fc[@]}" -O2 "$top_srcdir/tests/bindings/copies.f90" "${flags[@]}" -o copies
run GPUCOLL_DEVICE=none "$gpurun" -np 3 ./copies
says_times 3 'copies passed'

# With no stat, an error ends the job.
refuse GPUCOLL_DEVICE=none "$gpurun" -np 3 ./calls and-a-mistake
says 'gpucoll_allgather: recv has 1 elements, and needs 3'

# Other compilers build the installed source.
read -ra others <<<"${TEST_FORTRAN_COMPILERS:-}"
for other in "${others[@]}"; do
    mkdir other && cd other
    run "$other" -O1 -c "$stage$(make_variable pkgincludedir)/gpucoll.f90" -o gpucoll.o
    for program in calls copies; do
        run "$other" -O2 "$top_srcdir/tests/bindings/$program.f90" gpucoll.o "-L$libdir" -lgpucoll \
            -Wl,--allow-shlib-undefined -o "$program"
        run GPUCOLL_DEVICE=none "$gpurun" -np 3 "./$program"
        says_times 3 passed
    done
    cd .. && rm -r other
done

mock=$top_builddir/tests/mock/lib
run LD_LIBRARY_PATH="$mock:$LD_LIBRARY_PATH" GPUCOLL_NCCL_LIBRARY="$mock" MOCK_GPUS=2 "$gpurun" -np 2 ./calls
says 'passed with device '{0,1}
never_says misuse

mpifort=$(dirname "$GC_MPI_LAUNCHER")/mpifort
[[ ! -x $mpifort.$GC_MPI_FAMILY ]] || mpifort+=.$GC_MPI_FAMILY
[[ -x $mpifort ]] || skip "the calls work, but there is no mpifort for MPI's handles"
run "$mpifort" "$top_srcdir/tests/bindings/handles.f90" "${flags[@]}" -o handles
run GPUCOLL_DEVICE=none "$gpurun" -np 2 ./handles
says 'rank '{0,1}' has 21'
