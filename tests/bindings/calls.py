"""Usage: gpurun -np N python3 calls.py FRAMEWORK...

Each call gives NumPy's result, on each framework of frameworks.py that is named.
"""

import sys

import frameworks
import numpy as np

import gpucoll

comm = gpucoll.init()
rank, size = comm.rank, comm.size
ranks, root = range(size), size - 1


def values(of, count=6, dtype="float64"):
    return (np.arange(count) + 7 * of + 1).astype(dtype)


def everyones(count=6, dtype="float64"):
    return np.stack([values(of, count, dtype) for of in ranks])


def mine(count=6):
    return f.put(values(rank, count))


def blank(*shape):
    return f.put(np.full(shape, -1.0))


def holds(array, expected):
    np.testing.assert_array_equal(f.get(array), expected)


def test_types():
    names = "int8 uint8 int16 int32 int64 float16 float32 float64 uint16 uint32 uint64"
    for dtype in names.split():
        array = f.put((values(rank, 6, "int64") - 4).astype(dtype))
        comm.allreduce(array, op="max")
        holds(array, (everyones(6, "int64") - 4).astype(dtype).max(0))


def test_torch_tensors_that_no_protocol_takes():
    if isinstance(f, frameworks.Torch):
        array = f.put(np.full(3, rank + 1.0)).to(f.torch.bfloat16).requires_grad_()
        comm.allreduce(array)
        holds(array.detach().float(), [size * (size + 1) / 2] * 3)
        for view in blank(2, 3).t(), f.put(np.ones(2, "complex64")).conj():
            np.testing.assert_raises(gpucoll.ArgumentError, comm.allreduce, view)


def test_allreduce():
    comm.allreduce(send := mine(), recv := blank(2, 3))
    holds(send, values(rank))
    holds(recv, everyones().sum(0).reshape(2, 3))
    comm.allreduce(blank(0))


def test_reduce_scatter():
    comm.reduce_scatter(mine(2 * size), recv := blank(2), op="min")
    holds(recv, values(0, 2 * size)[2 * rank :][:2])


def test_allgather():
    comm.allgather(mine(), recv := blank(size, 6))
    holds(recv, everyones())


def test_broadcast():
    comm.broadcast(array := mine(), root=root)
    holds(array, values(root))
    comm.broadcast(mine() if rank == 0 else None, recv := blank(6))
    holds(recv, values(0))


def test_current_stream():
    with f.new_stream():
        comm.allreduce(array := f.put_late(values(rank)))
        holds(array, everyones().sum(0))
        comm.allreduce(array := f.put_late(values(rank)), async_op=True).stream_wait()
        holds(array, everyones().sum(0))


def test_requests():
    first = comm.allreduce(mine(), recv := blank(6), async_op=True)
    second = comm.broadcast(array := mine(), async_op=True)
    first.wait()
    while not second.test():
        pass
    holds(recv, everyones().sum(0))
    holds(array, values(0))


for name in sys.argv[1:]:
    f = frameworks.BY_NAME[name]()
    tests = [test for title, test in globals().items() if title.startswith("test_")]
    for test in tests:
        test()
    route = comm.route(0 if f.on_gpu else gpucoll.HOST)
    sys.stdout.write(f"{name}: {len(tests)} passed on {route}\n")
    sys.stdout.flush()
