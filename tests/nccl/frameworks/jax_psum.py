"""A sum across processes, which have one device each."""

import os

import jax

rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
jax.distributed.initialize(num_processes=size, process_id=rank)
for count in 1, 1 << 22:
    total = jax.pmap(lambda x: jax.lax.psum(x, "i"), "i")(
        jax.numpy.full((1, count), rank + 1.0)
    )
    assert (jax.device_get(total) == size * (size + 1) / 2).all(), total
if rank == 0:
    print("ok psum")
