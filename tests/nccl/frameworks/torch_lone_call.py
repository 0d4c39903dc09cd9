"""Usage: torch_lone_call.py CALLS. After so many all-reduces of all ranks, rank 0 makes one more."""

import os
import sys

import torch
import torch.distributed as dist

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
total = torch.ones(1000, device="cuda")
for _ in range(int(sys.argv[1]) + (dist.get_rank() == 0)):
    dist.all_reduce(total)
torch.cuda.synchronize()
dist.destroy_process_group()
