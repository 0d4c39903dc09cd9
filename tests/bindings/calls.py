"""Usage: gpurun -np N python3 calls.py FRAMEWORK...

Each call gives NumPy's result, on each framework of frameworks.py that is named.
"""

import importlib.util
import math
import sys
import weakref
from fractions import Fraction

import frameworks
import numpy as np
from runner import needs, run_tests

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


def test_more_types():
    for dtype in "complex64", "complex128":
        array = f.put(values(rank, 6, dtype) + 1j)
        comm.allreduce(array, op="prod")
        np.testing.assert_allclose(f.get(array), (everyones() + 1j).prod(0), 1e-6)
    array = f.put(np.array([rank == 0, True, False]))
    comm.allreduce(array, op="lor")
    holds(array, [True, True, False])


def test_torch_tensors_that_no_protocol_takes():
    needs(isinstance(f, frameworks.Torch), "PyTorch")
    array = f.put(np.full(3, rank + 1.0)).to(f.torch.bfloat16).requires_grad_()
    comm.allreduce(array)
    holds(array.detach().float(), [size * (size + 1) / 2] * 3)
    sparse = f.torch.ones(2).to_sparse()
    np.testing.assert_raises_regex(TypeError, "to_dense", comm.allreduce, sparse)


def test_types_of_ml_dtypes():
    needs(type(f) is frameworks.NumPy, "NumPy")
    needs(importlib.util.find_spec("ml_dtypes"), "ml_dtypes")
    for name in "bfloat16", "float8_e4m3fn", "float8_e5m2":
        dtype = getattr(importlib.import_module("ml_dtypes"), name)
        comm.allreduce(array := np.array([0.5, rank == 0]).astype(dtype))
        holds(array.astype(float), [size / 2, 1])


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
    needs(f.on_gpu, "a GPU")
    # The first round loads kernels, which would make the slow work finish in time.
    for async_op in False, False, True:
        with f.new_stream():
            array = f.put_late(values(rank))
            comm.allreduce(array, async_op=async_op).stream_wait()
            holds(array, everyones().sum(0))


def test_named_stream():
    needs(f.on_gpu, "a GPU")
    with f.new_stream() as stream:
        array = f.put_late(values(rank))
    comm.allreduce(array, stream=stream)
    comm.sync(stream)
    holds(array, everyones().sum(0))


def test_graph():
    needs(hasattr(f, "capture"), "graphs")
    comm.prepare()
    with f.new_stream():
        array = mine()
        replay = f.capture(lambda: comm.allreduce(array))
        holds(array, values(rank))
        replay()
        replay()
        holds(array, everyones().sum(0) * size)


def test_another_stream_waits_for_the_producer():
    needs(f.on_gpu, "a GPU")
    with f.new_stream() as other:
        pass
    for async_op in False, False, True:
        with f.new_stream():
            array = f.put_late(values(rank))
            comm.allreduce(array, stream=other, async_op=async_op).stream_wait()
            comm.sync(other)
            holds(array, everyones().sum(0))


def test_a_dropped_array_lives_until_it_is_read():
    needs(f.on_gpu, "a GPU")
    with f.new_stream() as other:
        pass
    for form in frameworks.FORMS:
        with f.new_stream():
            recv, send = blank(6), f.put_late(values(rank))
            alive = weakref.ref(getattr(send, "array", send))
            form(comm, comm.allreduce, send, recv, stream=other)
            del send
            assert alive() is not None, form
            comm.sync(other)
            assert alive() is None, form
            holds(recv, everyones().sum(0))


def test_dense_layouts():
    cubes = everyones(24).reshape(size, 2, 3, 4)
    for axes in (2, 1, 0), (0, 2, 1), (1, 2, 0):
        own, all_ = cubes[rank], cubes.transpose(0, *np.add(axes, 1))
        for call, expected in (
            (comm.allreduce, all_.sum(0)),
            (comm.scan, all_[: rank + 1].sum(0)),
            (comm.exscan, all_[:rank].sum(0) if rank else all_[0]),
            (comm.broadcast, all_[0]),
            (comm.reduce, all_[rank] if rank else all_.sum(0)),
        ):
            call(array := f.transpose(f.put(own), axes))
            holds(array, expected)
        for form in frameworks.FORMS:
            send, recv = (f.transpose(a, axes) for a in (f.put(own), blank(2, 3, 4)))
            form(comm, comm.allreduce, send, recv)
            holds(recv, all_.sum(0))


def refused(words, *call):
    np.testing.assert_raises_regex(gpucoll.ArgumentError, words, *call)


def test_layouts_that_a_call_cannot_use():
    turned = f.transpose(blank(size, size), (1, 0))
    refused("differ in layout", comm.allreduce, turned, blank(size, size))
    refused("not in C order", comm.allgather, mine(size), turned)
    refused("not in C order", comm.alltoall, turned)
    refused("not in C order", comm.send, turned, None)


def test_close_with_a_live_graph():
    needs(hasattr(f, "capture"), "graphs")
    with f.new_stream():
        with comm.dup() as twin:
            twin.prepare()
            array = mine()
            replay = f.capture(lambda: twin.allreduce(array))
            replay()
            holds(array, everyones().sum(0))
        del replay


def test_requests():
    first = comm.allreduce(mine(), recv := blank(6), async_op=True)
    second = comm.broadcast(array := mine(), async_op=True)
    first.wait()
    while not second.test():
        pass
    holds(recv, everyones().sum(0))
    holds(array, values(0))


def test_reduce():
    comm.reduce(array := mine(), root=root)
    holds(array, everyones().sum(0) if rank == root else values(rank))


def test_gather():
    comm.gather(mine(), recv := blank(size, 6) if rank == root else None, root=root)
    if rank == root:
        holds(recv, everyones())


def test_scatter():
    send = f.put(everyones()) if rank == root else None
    comm.scatter(send, recv := blank(6), root=root)
    holds(recv, values(rank))


def test_alltoall():
    comm.alltoall(array := mine(2 * size))
    holds(array, everyones(2 * size)[:, 2 * rank : 2 * rank + 2].ravel())


def test_scan():
    comm.scan(array := mine())
    holds(array, everyones()[: rank + 1].sum(0))
    comm.exscan(mine(), recv := blank(6))
    holds(recv, everyones()[:rank].sum(0) if rank else -1)


def test_allgatherv():
    comm.allgatherv(mine(rank), recv := blank(sum(ranks)), ranks)
    holds(recv, np.concatenate([values(of, of) for of in ranks]))


def test_reduce_scatterv():
    comm.reduce_scatterv(mine(size), recv := blank(1), [1] * size, ranks[::-1])
    holds(recv, everyones(size).sum(0)[root - rank])


def test_gatherv():
    counts = np.arange(size) if rank == root else None
    comm.gatherv(mine(rank), recv := blank(sum(ranks)), counts, root=root)
    if rank == root:
        holds(recv, np.concatenate([values(of, of) for of in ranks]))


def test_scatterv():
    offsets = [size * of for of in ranks]
    comm.scatterv(f.put(everyones(size)), recv := blank(rank), ranks, offsets)
    holds(recv, values(rank, rank))


def test_alltoallv():
    comm.alltoallv(mine(sum(ranks)), recv := blank(size, rank), ranks, [rank] * size)
    holds(recv, everyones(sum(ranks))[:, sum(range(rank)) :][:, :rank])


def terms(of, *shape, seed=0):
    """Rank `of`'s terms, of many sizes, which no plain sum adds up exactly."""
    random = np.random.default_rng([of, seed])
    return random.normal(size=shape) * 2.0 ** random.integers(-6, 6, shape)


def exactly(fields, *factors):
    """Each field's sum of products. A factor is a list of all ranks' arrays."""
    sums = [Fraction(0)] * fields
    for arrays in zip(*factors):
        for field in range(fields):
            rows = (array.reshape(fields, -1)[field].tolist() for array in arrays)
            sums[field] += sum(math.prod(map(Fraction, row)) for row in zip(*rows))
    return np.array([float(total) for total in sums])


def test_exact_types():
    for dtype, big, unit in (
        ("float32", 2.0**100, 1),
        ("float64", 2.0**1000, 1),
        ("complex64", 2.0**100, 1 - 2j),
        ("complex128", 2.0**1000, 1 - 2j),
    ):
        own = np.array([big, rank + 1, -big], dtype) * unit
        comm.exact_sum(f.put(own), total := f.put(np.zeros((), dtype)))
        holds(total, unit * size * (size + 1) / 2)
    for dtype, small in ("float32", 2.0**-20), ("float64", 2.0**-40):
        x, y = (f.put(np.array([1 + s * small, s], dtype)) for s in (1, -1))
        comm.exact_dot(x, y, total := f.put(np.zeros(1, dtype)))
        holds(total, -size * small**2)


def test_exact_fields_of_any_count():
    xs, ys = ([terms(of, 2, 3, 50 * of, seed=s) for of in ranks] for s in (0, 1))
    for form in frameworks.FORMS:
        for shape in (), (1,), (2,), (2, 3), (2, 1, 1):
            sums, dots, squares = (blank(*shape) for _ in range(3))
            form(comm, comm.exact_sum, x := f.put(xs[rank]), sums)
            form(comm, comm.exact_dot, x, f.put(ys[rank]), dots)
            form(comm, comm.exact_dot, x, x, squares)
            for got, *factors in (sums, xs), (dots, xs, ys), (squares, xs, xs):
                holds(got, exactly(math.prod(shape), *factors).reshape(shape))


def test_exact_with_nothing_and_in_place():
    comm.exact_sum(f.put(np.ones((2, 5))) if rank else blank(0), sums := blank(2))
    holds(sums, 5 * (size - 1))
    comm.exact_dot(blank(0), blank(3, 0), sums)
    holds(sums, 0)
    comm.exact_sum(blank(0, 4), blank(0))
    comm.exact_sum(array := mine(), array)
    holds(array, everyones().sum(0))


def test_exact_layouts_may_differ_by_rank():
    def turned(array, axes):
        """The same elements at the same indices, with these axes in C order."""
        stored = f.put(np.ascontiguousarray(array.transpose(axes)))
        return f.transpose(stored, tuple(np.argsort(axes).tolist()))

    xs, ys = ([terms(of, 2, 3, 4 + of, seed=s) for of in ranks] for s in (0, 1))
    for axes, fields in ((2, 1, 0), 1), ((1, 2, 0), 1), ((0, 2, 1), 2):
        x, y = (turned(a[rank], axes) if rank else f.put(a[0]) for a in (xs, ys))
        comm.exact_sum(x, sums := blank(fields))
        comm.exact_dot(x, y, dots := blank(fields))
        holds(sums, exactly(fields, xs))
        holds(dots, exactly(fields, xs, ys))


def test_exact_arrays_that_do_not_fit():
    add, dot, one = comm.exact_sum, comm.exact_dot, blank()
    turned = f.transpose(blank(3, 3), (1, 0))
    refused(r"shape \(4, 2\) and results has shape \(2,\)", add, blank(4, 2), blank(2))
    refused("leading axes", add, blank(6), blank(2))
    refused("leading axes", add, blank(2), blank(2, 3))
    refused("leading axes", add, blank(2), blank(0))
    refused("one after another", add, turned, blank(3))
    refused("one after another", add, f.transpose(blank(2, 2, 5), (1, 0, 2)), blank(2))
    refused("results is not in C order", add, blank(3, 3, 2), turned)
    refused("differ in layout", dot, turned, blank(3, 3), one)
    refused(r"y has shape \(3, 2\)", dot, blank(2, 3), blank(3, 2), one)
    refused(r"y has shape \(2,\)", dot, blank(0), blank(2), one)
    single, whole, pair = (f.put(np.ones(1, t)) for t in ("f4", "i8", "c16"))
    refused("y is float32 and results is float64", dot, blank(1), single, one)
    refused("values is int64, which is not", add, whole, whole)
    refused("x is complex128, which is not", dot, pair, pair, pair)
    holds(one, -1)


def test_exact_waits_for_each_factor_and_keeps_it():
    needs(f.on_gpu, "a GPU")
    with f.new_stream() as other:
        pass
    for form in frameworks.FORMS:
        with f.new_stream():
            total, x, y = blank(1), mine(), f.put_late(values(rank))
            alive = weakref.ref(getattr(y, "array", y))
            form(comm, comm.exact_dot, x, y, total, stream=other)
            del y
            assert alive() is not None, form
            comm.sync(other)
            holds(total, (everyones() ** 2).sum())


def test_exact_in_a_graph():
    needs(hasattr(f, "capture"), "graphs")
    comm.prepare()
    with f.new_stream():
        array = f.put(np.ones(1))
        replay = f.capture(lambda: comm.exact_dot(array, array, array))
        replay()
        replay()
        holds(array, size**3)


def test_sendrecv():
    before, after = (rank - 1) % size, (rank + 1) % size
    comm.sendrecv(mine(), after, recv := blank(6), before)
    holds(recv, values(before))
    for async_op in False, True:
        with comm.group(async_op=async_op) as request:
            comm.recv(recv := blank(6), before if rank else None)
            comm.send(mine(), after if after else None)
            comm.allreduce(array := mine())
        request.wait()
        holds(recv, values(before) if rank else -1)
        holds(array, everyones().sum(0))


def test_register():
    comm.register(array := mine())
    comm.allreduce(array)
    comm.deregister(array)
    holds(array, everyones().sum(0))


failures = 0
for name in sys.argv[1:]:
    f = frameworks.BY_NAME[name]()
    failures += run_tests(globals(), name, comm, 0 if f.on_gpu else gpucoll.HOST)
sys.exit(1 if failures else 0)
