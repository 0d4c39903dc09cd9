#!/bin/bash
# Stock PyTorch and JAX scripts find each other, on the CPU. TEST_FRAMEWORKS_PYTHON names a Python that has them.
# shellcheck source=tests/launcher/common.sh
. "${top_srcdir:?}/tests/launcher/common.sh"

python=${TEST_FRAMEWORKS_PYTHON:-python3}
"$python" -c 'from importlib.util import find_spec; exit(not (find_spec("torch") and find_spec("jax")))' ||
    skip "Python lacks PyTorch or JAX; TEST_FRAMEWORKS_PYTHON can name another"
install_in "$work/prefix"
export CUDA_VISIBLE_DEVICES='' JAX_PLATFORMS=cpu GLOO_SOCKET_IFNAME=lo TORCHINDUCTOR_CACHE_DIR=$work/cache

test_a_torchrun_script_runs() {
    run 0 -np 2 --tag-output "$python" -c '
import torch, torch.distributed as dist
dist.init_process_group("gloo")
total = torch.tensor([dist.get_rank() + 1])
dist.all_reduce(total)
print(total.item(), dist.is_torchelastic_launched())
dist.destroy_process_group()'
    grep -v Gloo out >lines
    mv lines out
    printed "["{0,1}"] 3 True"
}

# tests/nccl/gpu-frameworks.sh runs the same program on NCCL.
test_every_way_of_training_runs() {
    run 0 -np 4 --tag-output "$python" "$top_srcdir/tests/nccl/frameworks/torch_parallel.py" gloo
    [[ $(grep -c '^\[0\] ok ' out) == 4 ]] || fail "some did not run"
}

# JAX takes the rank and the size from no variables but those of Open MPI 4 and Slurm.
test_jax_initializes() {
    run 0 -np 2 --tag-output --accelerate-nccl "$python" -c '
import os, jax
if "OMPI_MCA_orte_hnp_uri" in os.environ:
    jax.distributed.initialize()
else:
    jax.distributed.initialize(num_processes=int(os.environ["WORLD_SIZE"]), process_id=int(os.environ["RANK"]))
print("sum", jax.pmap(lambda x: jax.lax.psum(x, "i"), "i")(jax.numpy.array([jax.process_index() + 1]))[0])'
    [[ $(grep -c '^\[[01]\] sum 3$' out) == 2 ]] || fail "wrong sums"
}

run_tests 1
