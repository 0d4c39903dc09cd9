"""Usage: gpurun -np 2 python3 manners.py

What the package promises beyond results: its errors, lifetimes and threads.
"""

import array
import copy
import ctypes
import gc
import os
import pathlib
import re
import sys
import threading
import time
import types
import weakref

import numpy as np
from frameworks import OnlyDLPack
from mpi4py import MPI
from numpy.testing import assert_array_equal, assert_raises_regex

import gpucoll
from gpucoll import _errors, _library

world = MPI.COMM_WORLD
comm = gpucoll.from_mpi(world, device="none", backends="shm", name="manners")
rank = comm.rank


def refused(words, call, *arguments, **options):
    assert_raises_regex(gpucoll.ArgumentError, words, call, *arguments, **options)


def test_tables_agree_with_the_headers():
    folder = pathlib.Path(__file__).parents[2] / "include"
    text = "".join(path.read_text() for path in folder.glob("*.h"))
    numbers = {n.lower(): int(v) for n, v in re.findall(r"GPUCOLL_(\w+) = (\d+)", text)}
    for table in _library.TYPES, _library.OPS, _library.COLLECTIVES:
        assert table.items() <= numbers.items()
    assert set(_errors.BY_STATUS) == {v for n, v in numbers.items() if n[:4] == "err_"}

    def letter(declaration):
        for pattern, found in (
            (r"char \*\w*$", "t"),
            (r"\*|comm_t|stream_t", "p"),
            ("size_t", "n"),
            ("uint64_t", "u"),
            ("status_t", "S"),
            ("^void ?$", ""),
        ):
            if re.search(pattern, declaration):
                return found
        return "i"

    for name, signature in _library.SIGNATURES.items():
        result, arguments = re.search(
            rf"API (.*)gpucoll_{name}\(([^)]*)", text
        ).groups()
        letters = "".join(map(letter, arguments.split(",")))
        assert signature == f"{letter(result)} {letters}", name


def test_communicators():
    assert (comm.rank, comm.size, comm.device) == (world.rank, 2, None)
    assert comm.route() == comm.route_for("alltoall", 100, "float64") == "shm"
    assert comm.route_for("allreduce", 1, "bool", "lor") == "shm"
    refused("collective cannot be 'all'", comm.route_for, "all", 1)
    refused("count cannot be -1", comm.route_for, "allreduce", -1)
    with comm.split(0, key=-rank) as reversed_ranks:
        assert reversed_ranks.rank == 1 - rank
    refused("closed", reversed_ranks.barrier)
    refused("MPI_COMM_NULL", gpucoll.from_mpi, MPI.COMM_NULL)
    assert_raises_regex(TypeError, "mpi4py", gpucoll.from_mpi, 0)
    assert_raises_regex(TypeError, "cannot be copied", copy.copy, comm)
    with gpucoll.init() as nested:
        nested.barrier()
    assert not MPI.Is_finalized()


def test_an_id_joins_ranks_and_abort_frees_a_blocked_one():
    shared = world.bcast(None if rank else gpucoll.get_id())
    refused("id has 5 bytes", gpucoll.from_id, shared[:5], rank, 2)
    refused("on_fault is", gpucoll.from_id, shared, rank, 2, on_fault="ignore")
    assert_raises_regex(TypeError, "id is a str", gpucoll.from_id, "id", rank, 2)
    assert_raises_regex(TypeError, "colour", gpucoll.from_id, shared, 0, 2, colour=1)
    joined = gpucoll.from_id(shared, 1 - rank, 2, on_fault="return")
    joined.allreduce(total := np.array([rank + 1]))
    assert (joined.rank, total[0], joined.status()) == (1 - rank, 3, None)
    world.barrier()
    if rank == 0:
        (timer := threading.Timer(0.1, joined.abort)).start()
        assert_raises_regex(gpucoll.Fault, "abort", joined.barrier)
        timer.join()
    world.barrier()
    if rank == 1:
        assert_raises_regex(gpucoll.PeerError, "rank 0", joined.dup)
    assert isinstance(joined.status(), gpucoll.Fault)
    joined.close()


def test_close_raises_only_a_fault_that_is_news():
    joined = gpucoll.from_mpi(world)
    if rank == 0:
        joined.abort()
        joined.close()
    else:
        assert_raises_regex(gpucoll.PeerError, "rank 0", joined.close)


def test_dup_and_name():
    assert (comm.split(None if rank else 0) is None) == (rank == 1)
    assert comm.name == "manners"
    with comm.dup() as twin:
        twin.name = "twin"
        assert twin.name == "twin"
        assert twin.to_mpi().allreduce(rank + 1) == 3


def test_any_buffer():
    comm.allreduce(numbers := array.array("i", [rank, 5]))
    assert list(numbers) == [1, 10]
    comm.allgather(b"xy"[rank:][:1], letters := bytearray(2))
    assert letters == b"xy"
    comm.allreduce(number := ctypes.c_double(1.5))
    assert number.value == 3
    comm.allreduce(scalar := np.array(2.0), op="prod")
    assert scalar == 4
    comm.allreduce(one := np.array([0x3F80], "uint16"), dtype="bfloat16")
    assert one[0] == 0x4000


def test_minloc():
    for kind in "f4", "f8", "i4", "i8":
        pair = np.dtype([("value", kind), ("index", "i4")], align=True)
        comm.allreduce(found := np.array([(5 - rank, 10 + rank)], pair), op="minloc")
        assert found.tolist() == [(4, 11)]


def test_bad_arguments_are_named_and_change_nothing():
    x, frozen = np.ones((4, 4)), np.ones(16)
    frozen.flags.writeable = False
    for strided in x[:, 0], x[:, :2].T, x[::-1], OnlyDLPack(x[:, :2]):
        refused("strided", comm.allreduce, strided)
    refused("read-only", comm.allreduce, x, frozen)
    refused("float64 and recv is float32", comm.allreduce, x, x.astype("f"))
    refused("recv has 3 elements, and needs 16", comm.allreduce, x, np.ones(3))
    refused("recv has 16 elements, and needs 32", comm.allgather, frozen, x)
    refused("send has 16 elements, and needs 6", comm.reduce_scatter, x, np.ones(3))
    for dtype in ">f8", object, "U4", np.longdouble, "M8[s]":
        refused("not supported", comm.allreduce, x.astype(dtype))
    refused("whole elements", comm.allreduce, bytearray(3), dtype="int16")
    refused("op 'mean'", comm.allreduce, x, op="mean")
    refused("bool", comm.allreduce, x > 0)
    refused("root", comm.broadcast, x, root=2)
    refused("overlap", comm.allreduce, x[:2], x[1:3], async_op=True)
    assert_raises_regex(TypeError, "not an array", comm.allreduce, [1.0])
    assert_raises_regex(TypeError, "stream is a str", comm.allreduce, x, stream="0")

    interface = {"data": (8, False), "shape": (16,), "typestr": "<f8"}
    on_gpu = types.SimpleNamespace(__cuda_array_interface__=interface)
    refused("other on a GPU", comm.allreduce, on_gpu, x)
    assert_raises_regex(gpucoll.UnavailableError, "has none", comm.allreduce, on_gpu)
    interface["strides"] = (16,)
    refused("strided", comm.allreduce, on_gpu)

    comm.allreduce(x)
    assert_array_equal(x, 2)


def test_an_immutable_array_is_never_written():
    class Unflagged:
        """An array with no item assignment, from before DLPack could say read-only."""

        def __dlpack__(self, stream=None):
            return x.__dlpack__()

        def __dlpack_device__(self):
            return x.__dlpack_device__()

    x, frozen = np.ones(2), np.ones(2)
    frozen.flags.writeable = False
    scalar = only_interface(np.float64(1))
    for immutable in Unflagged(), only_interface(frozen), scalar, b"ab":
        refused("read-only", comm.allreduce, immutable)
        refused("read-only", comm.recv, immutable, None)
    comm.allreduce(Unflagged(), result := np.zeros(2))
    assert_array_equal([x, result], [[1, 1], [2, 2]])


def test_an_old_cuda_interface_yields_to_dlpack():
    x = OnlyDLPack(np.ones(2))
    x.__cuda_array_interface__ = {"data": (8, False), "shape": (2,), "typestr": "<f8"}
    comm.allreduce(x)
    assert_array_equal(x.array, 2)


def test_layouts_with_one_order_are_equal():
    table = np.arange(24.0).reshape(4, 6)
    for arrays in (
        (table.copy(), table.copy().reshape(24, 1).T),
        (table.copy().T, table.copy().reshape(4, 1, 6).T),
        (table.copy().T, table.copy().T.reshape(2, 3, 4)),
        (table.copy().T, OnlyDLPack(table.copy().T)),
    ):
        comm.allreduce(mine := arrays[rank])
        assert_array_equal(getattr(mine, "array", mine).ravel("K"), 2 * table.ravel())
    comm.allreduce(np.ones(3))


def test_no_integer_wraps():
    x = np.ones(2)
    refused("color is 4294967296", comm.split, 2**32)
    refused("key is 2147483648", comm.split, 0, key=2**31)
    refused("root is 4294967296", comm.broadcast, x, root=2**32)
    refused("to is 4294967295", comm.send, x, 2**32 - 1)
    refused("source is", comm.sendrecv, x, None, np.ones(2), -(2**32))
    refused("stream is", comm.barrier, 2**65 - 1)
    refused("device is", gpucoll.from_mpi, world, device=2**32 - 1)
    refused("null character", gpucoll.from_mpi, world, backends="shm\0,mpi")
    for root in None, "0", 0.0:
        assert_raises_regex(TypeError, "root is a", comm.reduce, x, root=root)
    assert_raises_regex(TypeError, "name is a", setattr, comm, "name", 1)
    comm.broadcast(mine := np.array([rank]), root=np.int64(1))
    assert mine == 1


def test_dtype_takes_any_bytes_but_references():
    for dtype in "S4", "U3", "f4,f8", "M8[s]", "M8[s],i2":
        whole = np.arange(2 * np.dtype(dtype).itemsize, dtype="uint8")
        for wrap in np.asarray, only_interface:
            mine = whole * np.uint8(rank)
            comm.broadcast(wrap(mine.view(dtype)), root=1, dtype="uint8")
            assert_array_equal(mine, whole)
    for dtype in np.dtype("f4"), np.float32:
        comm.allreduce(x := np.ones(2, "f4").view("u1"), dtype=dtype)
        assert_array_equal(x.view("f4"), 2)
    refused("not supported", comm.allreduce, x, dtype=np.dtype(">f4"))
    for dtype in "O", "f8,O", "M8[s],O":
        refused("Python objects", comm.broadcast, np.zeros(2, dtype), dtype="uint8")


def only_interface(x):
    return types.SimpleNamespace(__array_interface__=x.__array_interface__, base=x)


def test_bad_blocks():
    one, x = np.ones(1), np.ones(4)
    refused("needs 5", comm.allgatherv, one, x, [1, 1], [0, 4])
    refused("send has 1 elements, and needs 2", comm.allgatherv, one, x, [2, 2])
    for counts in [1], [1, -1], None:
        refused("one for each rank", comm.allgatherv, one, x, counts)


def test_bad_arguments_of_exact_sums():
    x, total = np.ones(4), np.zeros(1)
    refused("values is strided", comm.exact_sum, x[::2], total)
    refused("y is strided", comm.exact_dot, x, x[::-1], total)
    refused("results is read-only", comm.exact_sum, x, np.float64(0))
    refused("not supported", comm.exact_sum, x.astype(">f8"), total.astype(">f8"))
    refused("dtype= does not apply", comm.exact_sum, x, total, dtype="float32")
    refused("y is a masked array", comm.exact_dot, x, np.ma.array(x), total)
    refused("Copy the result back", comm.exact_sum, x, x[::2])
    assert_raises_regex(TypeError, "no keyword axis=", comm.exact_sum, x, total, axis=0)
    assert_raises_regex(TypeError, "results is a float", comm.exact_sum, x, 0.0)
    assert_raises_regex(TypeError, "y is a NoneType", comm.exact_dot, x, None, total)
    interface = {"data": (8, False), "shape": (4,), "typestr": "<f8"}
    on_gpu = types.SimpleNamespace(__cuda_array_interface__=interface)
    refused("other on a GPU", comm.exact_dot, x, on_gpu, total)
    comm.exact_sum(array.array("d", [1e300, 1.5, -1e300]), number := ctypes.c_double())
    assert (number.value, total[0]) == (3, 0)


def test_ranks_must_agree_on_the_fields():
    doomed = gpucoll.from_mpi(world, device="none")
    x, sums = np.ones((1 + rank, 4)), np.zeros(1 + rank)
    np.testing.assert_raises(gpucoll.Fault, doomed.exact_sum, x, sums)


def test_an_exception_drops_its_group():
    x = np.ones(1)
    with assert_raises_regex(KeyError, "mine"), comm.group():
        comm.allreduce(x)
        raise KeyError("mine")
    comm.allreduce(x)
    assert x == 2


def test_a_caught_error_drops_its_group_too():
    def raise_in_an_inner_group():
        with comm.group():
            raise KeyError("mine")

    x = np.ones(4)
    for words, mistake in (
        ("strided", lambda: comm.allreduce(np.ones(4)[::2])),
        ("not an array", lambda: comm.send([1], None)),
        ("mine", raise_in_an_inner_group),
    ):
        with assert_raises_regex(gpucoll.ArgumentError, words), comm.group():
            comm.allreduce(x)
            assert_raises_regex(Exception, words, mistake)
        assert_array_equal(x, 1)


def test_a_dropped_request_keeps_its_arrays():
    send, recv = np.ones(1000), np.zeros(1000)
    alive = weakref.ref(send)
    if rank == 1:
        world.recv(source=0)
    comm.allreduce(send, recv, async_op=True)
    del send
    gc.collect()
    assert alive() is not None
    if rank == 0:
        world.send("go", 1)
    comm.sync()
    assert alive() is None
    assert_array_equal(recv, 2)


def test_other_threads_run_during_a_wait():
    def release_the_peer():
        time.sleep(0.05)
        world.send("go", 1)

    for wait in comm.barrier, lambda: comm.barrier(async_op=True).wait():
        if rank == 0:
            threading.Thread(target=release_the_peer).start()
        else:
            world.recv(source=0)
        wait()


def test_a_fault_is_an_exception():
    assert os.environ["GPUCOLL_ON_FAULT"] == "return"
    doomed = gpucoll.from_mpi(world, device="none")
    np.testing.assert_raises(gpucoll.Fault, doomed.allreduce, np.ones(1 + rank))


tests = [test for title, test in globals().items() if title.startswith("test_")]
for test in tests:
    test()
sys.stdout.write(f"{len(tests)} passed\n")
