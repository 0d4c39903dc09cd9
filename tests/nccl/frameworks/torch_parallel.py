"""Usage: torch_parallel.py nccl|gloo. Each way of training in parallel must give the losses of a single process."""

import os
import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.pipelining import PipelineStage, Schedule1F1B
from torch.distributed.tensor.parallel import (
    ColwiseParallel,
    RowwiseParallel,
    parallelize_module,
)
from torch.nn.functional import mse_loss

WIDTH, ROWS, STEPS = 512, 8, 4

backend = sys.argv[1]
device = (
    torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    if backend == "nccl"
    else torch.device("cpu")
)
if backend == "nccl":
    torch.cuda.set_device(device)
dist.init_process_group(backend)
rank, size = dist.get_rank(), dist.get_world_size()


def make_block():
    block = nn.Sequential(
        nn.Linear(WIDTH, 4 * WIDTH), nn.Tanh(), nn.Linear(4 * WIDTH, WIDTH)
    )
    # Or the signal fades, and the losses say little of the first blocks.
    for layer in block[::2]:
        nn.init.normal_(layer.weight, std=layer.in_features**-0.5)
    return block


def make_job():
    torch.manual_seed(0)
    model = nn.Sequential(*[make_block() for _ in range(size)])
    return model.to(device), *torch.randn(2, ROWS * size, WIDTH).to(device)


def train(model, step):
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    losses = []
    for _ in range(STEPS):
        optimizer.zero_grad()
        losses.append(step().detach())
        optimizer.step()
    return torch.stack(losses)


def train_on(model, x, y):
    def step():
        loss = mse_loss(model(x), y)
        loss.backward()
        return loss

    return train(model, step)


def train_on_share(model, x, y, share, shares):
    losses = train_on(model, x.chunk(shares)[share], y.chunk(shares)[share])
    dist.all_reduce(losses)
    return losses / size


def ddp(model, x, y):
    return train_on_share(nn.parallel.DistributedDataParallel(model), x, y, rank, size)


def fsdp(model, x, y):
    mesh = init_device_mesh(device.type, (size,))
    for part in [*model, model]:
        fully_shard(part, mesh=mesh)
    return train_on_share(model, x, y, rank, size)


def tensor_parallel(model, x, y):
    mesh = init_device_mesh(
        device.type, (size // 2, 2), mesh_dim_names=("data", "tensor")
    )
    for block in model:
        parallelize_module(
            block, mesh["tensor"], {"0": ColwiseParallel(), "2": RowwiseParallel()}
        )
    fully_shard(model, mesh=mesh["data"])
    return train_on_share(model, x, y, rank // 2, size // 2)


def pipeline(model, x, y):
    schedule = Schedule1F1B(
        PipelineStage(model[rank], rank, size, device), size, mse_loss
    )

    def step():
        losses = []
        if rank == size - 1:
            schedule.step(target=y, losses=losses)
        else:
            schedule.step(*([x] if rank == 0 else []))
        return sum(losses, torch.zeros((), device=device)) / size

    losses = train(model[rank], step)
    dist.broadcast(losses, size - 1)
    return losses


expected = train_on(*make_job())
assert expected[-1] < 0.97 * expected[0], expected
for way in ddp, fsdp, tensor_parallel, pipeline:
    losses = way(*make_job())
    assert torch.allclose(losses, expected, rtol=1e-4), (way.__name__, losses, expected)
    if rank == 0:
        print("ok", way.__name__, flush=True)
dist.destroy_process_group()
