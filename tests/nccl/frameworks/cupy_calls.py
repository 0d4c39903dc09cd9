"""CuPy's process group, which stands on its nccl module."""

import os

import cupy
from cupyx.distributed import init_process_group

rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
cupy.cuda.Device(int(os.environ["LOCAL_RANK"])).use()
group = init_process_group(size, rank)
for count in 1, 1 << 22:
    mine = cupy.full(count, rank + 1, "float32")
    one, every = cupy.zeros_like(mine), cupy.zeros((size, count), "float32")
    group.all_reduce(mine, one)
    assert (one == size * (size + 1) / 2).all()
    group.all_gather(mine, every, count)
    assert (every == cupy.arange(1, size + 1)[:, None]).all()
    group.reduce_scatter(every, one, count)
    assert (one == size * (rank + 1)).all()
    group.send_recv(mine, one, rank ^ 1)
    assert (one == (rank ^ 1) + 1).all()
group.barrier()
group.stop()  # or Python waits at its exit for CuPy's own server
if rank == 0:
    print("ok cupy")
