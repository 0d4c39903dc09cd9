"""late_kernel.py plain|graph|stall: a stock PyTorch script whose rank 3 runs a kernel of 20 ms before each all-reduce."""

import sys
import time

import torch
import torch.distributed as dist

STEPS = 50


def cycles_in(milliseconds):
    start, end = (
        torch.cuda.Event(enable_timing=True),
        torch.cuda.Event(enable_timing=True),
    )
    torch.cuda._sleep(10**8)
    start.record()
    torch.cuda._sleep(10**8)
    end.record()
    end.synchronize()
    return int(10**8 * milliseconds / start.elapsed_time(end))


def step():
    if rank == 3:
        torch.cuda._sleep(cycles)
    dist.all_reduce(data)


def load_batch():
    time.sleep(1000)


torch.cuda.set_device(0)
data = torch.zeros(1024, device="cuda")
cycles = cycles_in(20)
dist.init_process_group("nccl", device_id=data.device)
rank = dist.get_rank()
dist.broadcast(data, 0)
torch.cuda.synchronize()
if sys.argv[1] == "graph":
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    step = graph.replay
if sys.argv[1] == "stall" and rank == 3:
    load_batch()
for _ in range(STEPS):
    step()
torch.cuda.synchronize()
graph = step = None
dist.destroy_process_group()
