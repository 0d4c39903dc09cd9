"""Under torchrun, gpucoll.init() and gpucoll.from_torch() join PyTorch's ranks."""

import torch
import torch.distributed as dist
from runner import say

import gpucoll


def check(comm, members):
    total = torch.full((100,), float(dist.get_rank()))
    comm.allreduce(total)
    assert (comm.rank, comm.size) == (members.index(dist.get_rank()), len(members))
    assert total.eq(sum(members)).all()
    comm.close()


dist.init_process_group("gloo")
check(gpucoll.init(), [0, 1, 2])
check(gpucoll.from_torch(), [0, 1, 2])
pair = dist.new_group([1, 2])
try:
    check(gpucoll.from_torch(pair, name="pair", on_fault="return"), [1, 2])
    say("torchrun: a member")
except gpucoll.ArgumentError as error:
    say(f"torchrun: {error}")
try:
    gpucoll.from_torch(on_fault="ignore" if dist.get_rank() == 1 else None)
    raise AssertionError("one rank's bad option must be an error on all")
except gpucoll.ArgumentError as error:
    assert "on_fault is" in str(error)
dist.barrier()
dist.destroy_process_group()
