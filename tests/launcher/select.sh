#!/bin/bash
# gpurun picks the launcher that fits the program, or none. The MPIs here are empty libraries and scripts.
# shellcheck disable=SC2016 # the ranks expand their own variables
# shellcheck source=tests/launcher/common.sh
. "${top_srcdir:?}/tests/launcher/common.sh"
gpurun=("${gpurun[0]}")
read -ra cc <<<"${CC:-cc} -Wl,--no-as-needed"
declare -A soname=([openmpi]=libmpi.so.40 [mpich]=libmpi.so.12)
declare -A banner=([openmpi]='mpirun (Open MPI) 5.0.1' [mpich]=HYDRA)

# library FILE [FLAGS...]
library() {
    mkdir -p "$(dirname "$1")"
    "${cc[@]}" -shared -x c /dev/null -x none -o "$1" "-Wl,-soname,$(basename "$1")" "${@:2}"
}

# launcher FILE BANNER
launcher() {
    mkdir -p "$(dirname "$1")"
    printf '#!/bin/sh\necho "%s"\n' "$2" >"$1"
    chmod +x "$1"
}

# install_mpi PREFIX FAMILY
install_mpi() {
    library "$1/lib/${soname[$2]}"
    launcher "$1/bin/mpirun" "${banner[$2]}"
}

# program FILE LIBRARY...: it finds them through its run path.
program() {
    local path flags=()
    for path in "${@:2}"; do
        flags+=("$path" "-Wl,-rpath,$PWD/$(dirname "$path")")
    done
    "${cc[@]}" -x c - -x none -o "$1" "${flags[@]}" -Wl,--enable-new-dtags <<<'int main(void) { return 0; }'
}

# picks LAUNCHER ARGS...
picks() {
    run 0 --dry-run -np 1 "${@:2}"
    [[ $(tail -n 1 out) == "$1 "* ]] || fail "the launcher is not $1"
}

test_a_program_gets_the_launcher_of_its_own_installation() {
    install_mpi five openmpi
    install_mpi hydra mpich
    install_mpi other mpich
    program a five/lib/libmpi.so.40
    program b hydra/lib/libmpi.so.12
    PATH=$PWD/other/bin:$PATH
    picks "$PWD/five/bin/mpirun" ./a
    grep -q -- '--output :raw' out || fail "it was not taken for Open MPI 5"
    picks "$PWD/hydra/bin/mpirun" b
    grep -q -- ' -hosts ' out || fail "it was not taken for Hydra"
    picks "$PWD/other/bin/mpirun" -x "LD_LIBRARY_PATH=$PWD/other/lib" ./b
    picks "$PWD/hydra/bin/mpirun" env A=1 ./b
}

test_an_mpi_is_found_through_another_library() {
    install_mpi hydra mpich
    library solver/libsolver.so hydra/lib/libmpi.so.12 "-Wl,-rpath,$PWD/hydra/lib"
    program a solver/libsolver.so
    picks "$PWD/hydra/bin/mpirun" ./a
}

test_a_library_with_no_launcher_gets_one_of_its_family_from_path() {
    library bare/libmpi.so.12
    install_mpi five openmpi
    install_mpi hydra mpich
    program a bare/libmpi.so.12
    PATH=$PWD/five/bin:$PWD/hydra/bin:$PATH picks "$PWD/hydra/bin/mpirun" ./a
}

test_intels_script_is_bypassed() {
    library intel/lib/release/libmpi.so.12
    launcher intel/bin/mpirun 'Intel(R) MPI Library'
    launcher intel/bin/mpiexec.hydra 'Intel(R) MPI Library'
    program a intel/lib/release/libmpi.so.12
    picks "$PWD/intel/bin/mpiexec.hydra" ./a
    grep -q -- ' -machinefile ' out || fail "it was not taken for Intel's"
}

test_a_script_gets_the_mpirun_in_path_and_is_told_its_library() {
    needs_mpi
    install_mpi module "$GC_MPI_FAMILY"
    echo 'echo "$GPURUN_SET_GPUCOLL_MPI_LIBRARY"' >>module/bin/mpirun
    PATH=$PWD/module/bin:$PATH run 0 -np 1 true
    printed "${banner[$GC_MPI_FAMILY]}" "$(realpath "module/lib/${soname[$GC_MPI_FAMILY]}")"
}

test_the_setting_chooses_for_a_program_with_no_mpi() {
    install_mpi hydra mpich
    picks "$PWD/hydra/bin/mpirun" -x "GPUCOLL_MPI_LIBRARY=$PWD/hydra/lib/libmpi.so.12" true
    GPUCOLL_MPI_LIBRARY=none run 0 -np 2 sh -c 'echo $GPUCOLL_MPI_LIBRARY ${#GPURUN_JOB} ${PMI_RANK-}${PMIX_RANK-}'
    printed "none 16" "none 16"
}

test_python_gets_the_launcher_of_mpi4pys_mpi() {
    command -v python3 >/dev/null || skip "there is no python3"
    [[ -z ${SANITIZER_FLAGS-} ]] || skip "Python is not built with the sanitizers"
    install_mpi env mpich
    mkdir -p site/mpi4py
    echo 'class rc: initialize = True' >site/mpi4py/__init__.py
    printf '%s\n' 'import ctypes, mpi4py' 'assert not mpi4py.rc.initialize' \
        "ctypes.CDLL('$PWD/env/lib/libmpi.so.12')" >site/mpi4py/MPI.py
    printf '#!/usr/bin/env python3\n' >app.py
    chmod +x app.py
    picks "$PWD/env/bin/mpirun" -x "PYTHONPATH=$PWD/site" python3 app.py
    PYTHONPATH=$PWD/site picks "$PWD/env/bin/mpirun" ./app.py
}

test_an_absent_mpi_gets_a_remedy() {
    library gone/lib/libmpi_cray.so.12
    program a gone/lib/libmpi_cray.so.12
    run 125 --launcher none -np 2 ./a
    said 'a uses MPICH .* cannot run with --launcher none'
    rm -r gone
    run 125 -np 2 ./a
    said 'a needs libmpi_cray.so.12, .* the loader does not find it'
    said_last 'Install that MPI'
}

test_an_mpi_with_no_plug_in_gets_a_remedy() {
    install_mpi new mpich
    library new/lib/libmpi_abi.so.1
    library ours/libgpucoll.so.0
    program plain new/lib/libmpi_abi.so.1
    program a new/lib/libmpi_abi.so.1 ours/libgpucoll.so.0
    picks "$PWD/new/bin/mpirun" ./plain
    run 125 -np 1 ./a
    said 'has no plug-in for it'
    said_last MPICC
    run 125 -np 1 --accelerate-mpi ./plain
    said 'no interposer'
}

test_what_needs_a_launcher_says_so() {
    run 125 --launcher none -H a:1,b:1 true
    said 'other hosts need an MPI or Slurm'
    run 125 --launcher none --launcher-arg=-v true
    said 'no launcher to take it'
    run 125 --launcher none --accelerate-mpi true
    said 'the job has no MPI'
}

test_srun_is_used_if_it_can_start_the_programs_mpi() {
    install_mpi five openmpi
    install_mpi hydra mpich
    program a five/lib/libmpi.so.40
    program b hydra/lib/libmpi.so.12
    launcher bin/srun pmi2
    export PATH=$PWD/bin:$PATH SLURM_JOB_ID=1 SLURM_JOB_NODELIST=a,b
    picks "$PWD/bin/srun --mpi=pmi2" ./b
    picks "$PWD/five/bin/mpirun" ./a
    picks "$PWD/bin/srun --ntasks" --launcher srun ./a
}

test_slurm_starts_ranks_that_have_no_mpi() {
    launcher bin/srun none
    PATH=$PWD/bin:$PATH SLURM_JOB_ID=1 SLURM_JOB_NODELIST=a,b GPUCOLL_MPI_LIBRARY=none picks "$PWD/bin/srun" true
    ! grep -q -- --mpi= out || fail "srun was asked for an MPI"
}

test_with_no_mpi_a_crash_loses_no_line() {
    "${cc[@]}" -x c - -o a <<<'int puts(const char *), raise(int); int main(void) { puts("kept"); return raise(9); }'
    run 137 --launcher none -np 1 ./a
    printed kept
}

run_tests 2
