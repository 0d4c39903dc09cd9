#!/bin/bash
# Allocations of PBS, LSF and Grid Engine, default host files, and Slurm's variables. check-slurm has a real Slurm.
# shellcheck source=tests/launcher/common.sh
. "${top_srcdir:?}/tests/launcher/common.sh"

needs_mpi

test_pbs_counts_even_a_single_slot() {
    printf '%s\n' a b b a.example a >nodes
    PBS_NODEFILE=nodes lays_out 'a=3 b=2'
    printf '%s\n' a b >nodes
    PBS_NODEFILE=nodes lays_out 'a=1 b=1'
    PBS_NODEFILE=nodes lays_out 'a=4 b=4' -ppn 4
    PBS_NODEFILE=nodes lays_out 'c=2' -H c:2
}

test_lsf_has_three_forms() {
    printf '%s\n' a a b >nodes
    LSB_MCPU_HOSTS='a 2 b 1 ' lays_out 'a=2 b=1'
    LSB_DJOB_HOSTFILE=nodes lays_out 'a=2 b=1'
    LSB_DJOB_HOSTFILE=absent LSB_HOSTS='a a b' lays_out 'a=2 b=1'
    LSB_MCPU_HOSTS='a 2 b' run 2 true
    said 'in LSB_MCPU_HOSTS: "" is no number of slots'
}

test_grid_engine_adds_up_queues() {
    printf '%s\n' 'a 2 one.q@a UNDEFINED' 'b 1 one.q@b 0,0:0,1' 'a 1 two.q@a <NULL>' >nodes
    PE_HOSTFILE=nodes SGE_ROOT=/ NSLOTS=4 lays_out 'a=3 b=1'
    SGE_ROOT=/ NSLOTS=1 lays_out "$HOSTNAME=1"
}

test_cores_give_a_rank_for_each_gpu() {
    export LSB_MCPU_HOSTS='a 32 b 8 c 2'
    lays_out 'a=4 b=4 c=2'
    lays_out 'a=4 b=2' -np 6
    lays_out 'a=32 b=8 c=2' -np 42
    CUDA_VISIBLE_DEVICES='' lays_out 'a=32 b=8 c=2' -x CUDA_VISIBLE_DEVICES
}

test_a_default_host_file_counts_ranks() {
    local variable
    printf '%s\n' 'a slots=6' b:1 >nodes
    for variable in OMPI_MCA_orte_default_hostfile PRTE_MCA_prte_default_hostfile HYDRA_HOST_FILE I_MPI_HYDRA_HOST_FILE; do
        (export $variable=nodes && lays_out 'a=6 b=1')
    done
    echo c >second
    OMPI_MCA_orte_default_hostfile=nodes,second OMPI_MCA_orte_set_default_slots=2 lays_out 'a=6 b=1 c=2'
    OMPI_MCA_orte_default_hostfile=/dev/null lays_out "$HOSTNAME=4"
    OMPI_MCA_orte_default_hostfile=none lays_out "$HOSTNAME=4"
}

test_an_installed_default_host_file_is_read() {
    mkdir bin etc
    printf '#!/bin/sh\necho "mpirun (Open MPI) 5.0.0"\n' >bin/mpirun
    chmod +x bin/mpirun
    echo 'a slots=3' >etc/prte-default-hostfile
    lays_out 'a=3' --launcher bin/mpirun
}

test_what_cannot_be_served_gets_a_warning() {
    COBALT_JOBID=1 lays_out "$HOSTNAME=4"
    said 'hosts from Cobalt'
    PBS_JOBID=1 PBS_NODEFILE=absent lays_out "$HOSTNAME=4"
    said 'hosts from PBS \(cannot read absent'
    LSB_MCPU_HOSTS='a 2 localhost 3' lays_out 'localhost=3' --launcher none
    said 'only an MPI can start ranks on the other hosts from LSF'
    COBALT_JOBID=1 lays_out 'localhost=4' -H localhost
    counts err 0 .
}

# in_slurm DESCRIPTION: an allocation of a and b, which scontrol describes so.
in_slurm() {
    mkdir -p bin
    printf '#!/bin/sh\necho none pmi2 pmix cray_shasta\n' >bin/srun
    printf '#!/bin/sh\necho "%s"\n' "$1" >bin/scontrol
    chmod +x bin/*
    export PATH=$PWD/bin:$PATH SLURM_JOB_ID=1 SLURM_JOB_NODELIST=a,b
}

test_slurm_is_asked_for_all_gpus_of_each_node() {
    in_slurm $'  Nodes=a,b CPU_IDs=0-1 Mem=1 GRES=nic:1,gpu:a100:2(IDX:0,3)\n  TresPerTask=gres/gpu:1'
    export SLURM_NTASKS=4 SLURM_TASKS_PER_NODE='2(x2)' SLURM_GPUS_PER_TASK=1 SLURM_TRES_BIND=gres/gpu:per_task:1
    lays_out 'a=2 b=2'
    counts out 1 ' --gpus-per-node=2 '
    in_slurm ''
    lays_out 'a=2 b=2'
    counts out 1 ' --gpu-bind=none '
    SLURM_GPU_BIND=closest lays_out 'a=2 b=2'
    counts out 0 --gpu-bind
}

test_a_shell_under_srun_has_not_asked_for_one_task() {
    in_slurm $'  Nodes=a CPU_IDs=0 Mem=1 GRES=gpu:3(IDX:0-2)\n  Nodes=b CPU_IDs=0 Mem=1 GRES=gpu:1(IDX:0)'
    export SLURM_NTASKS=2 SLURM_TASKS_PER_NODE='1(x2)' SLURM_GPUS_ON_NODE=3 SLURM_JOB_CPUS_PER_NODE='1(x2)'
    lays_out 'a=1 b=1'
    counts err 0 .
    SLURM_STEP_NUM_TASKS=2 lays_out 'a=3 b=1'
    said 'has 1 CPU on a for 3 ranks'
    SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=1 lays_out 'a=3 b=1'
    said 'a gpurun for each task'
    SLURM_NTASKS_PER_GPU=2 lays_out 'a=6 b=2' --oversubscribe
    counts err 0 .
}

# links NAME...: ./app needs libraries of these names.
links() {
    local name
    for name; do
        "${cc[@]}" -shared -Wl,-soname,"$name" -o "$name" -x c /dev/null
    done
    echo 'int main(void) {}' | "${cc[@]}" -o app -Wl,--no-as-needed,-rpath,"$PWD" "$@" -x c -
}

test_each_mpi_gets_its_pmi() {
    in_slurm ''
    links libmpi_gnu_123.so.12
    run 0 --dry-run ./app
    counts out 1 ' --mpi=cray_shasta '
    links libmpich.so.12 libpmix.so.2
    run 0 --dry-run ./app
    counts out 1 ' --mpi=pmix '
    mkdir other && (cd other && links libmpi.so.40)
    run 125 --mpmd -np 1 ./app : -np 1 other/app
    said 'app uses MPICH, and other/app uses Open MPI'
    mkdir -p intel/bin intel/lib
    printf '#!/bin/sh\necho "Intel(R) MPI Library"\n' >intel/bin/mpiexec
    chmod +x intel/bin/mpiexec
    (cd intel/lib && links libmpi.so.12)
    run 0 --dry-run intel/lib/app
    counts out 1 'intel/bin/mpiexec -machinefile'
    I_MPI_PMI_LIBRARY=/lib/libpmi.so run 0 --dry-run intel/lib/app
    counts out 1 ' --mpi=none '
    mkdir lib && touch lib/libpmi2.so.0
    run 0 --dry-run intel/lib/app
    counts out 1 ' --mpi=pmi2 '
}

run_tests 3
