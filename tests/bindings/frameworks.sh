#!/bin/bash
# The Python package works with PyTorch and JAX on the host. TEST_FRAMEWORKS_PYTHON names a Python that has them.
# shellcheck source=tests/lib.sh
. "${top_srcdir:?}/tests/lib.sh"

python=${TEST_FRAMEWORKS_PYTHON:-python3}
[[ -z $SANITIZER_FLAGS ]] || skip "Python is not built with the sanitizers"
"$python" -c 'from importlib.util import find_spec; assert find_spec("torch") and find_spec("jax")' ||
    skip "Python lacks PyTorch or JAX; TEST_FRAMEWORKS_PYTHON can name another"

here=$top_srcdir/tests/bindings
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export PYTHONPATH=$top_srcdir/bindings/python PYTHONDONTWRITEBYTECODE=1 PATH=$top_builddir/launcher:$PATH
export JAX_PLATFORMS=cpu TORCHINDUCTOR_CACHE_DIR=$work TORCHINDUCTOR_COMPILE_THREADS=1

succeeds "$gpurun" -np 2 "$python" "$here/calls.py" torch-cpu torch-cpu-dlpack
says '^torch-cpu(-dlpack)?: [0-9]+ passed on shm' 4

succeeds "$gpurun" -np 2 "$python" "$here/tensors.py" cpu
says '^tensors: [0-9]+ passed on shm(; 1 skipped that need torch.jit.trace)?$' 2
never_says 'recompile_limit|Warning.*[Dd]ynamo'

succeeds "$gpurun" -np 2 "$python" "$here/jax_arrays.py" numpy
says '^jax: [0-9]+ passed on shm' 2

GLOO_SOCKET_IFNAME=lo NCCL_SOCKET_IFNAME=lo succeeds "$python" -m torch.distributed.run --nproc-per-node 3 \
    --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0 --local-addr 127.0.0.1 "$here/torchrun.py"
says '^torchrun: a member' 2
says '^torchrun: from_torch: this rank is not in the group' 1
