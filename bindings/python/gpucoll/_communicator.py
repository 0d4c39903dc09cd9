"""Communicators, and the collectives as their methods."""

from __future__ import annotations

import atexit
import ctypes
import functools
import importlib
import operator
import os
import sys
from collections.abc import Callable, Sequence
from ctypes import byref
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

from ._arrays import HOST, Array, describe, stream_handle
from ._call import Call, Options, Timing, element_name
from ._errors import ArgumentError, Error, Fault
from ._exact import ExactCall
from ._group import Group
from ._library import COLLECTIVES, OPS, TYPES, api, c_int, c_text, raised_faults
from ._request import Request
from ._sites import as_argument, give_site
from ._streams import Streams
from ._torch import COMPILER, eager, untraced

if TYPE_CHECKING:
    from typing_extensions import Unpack

Op = Literal[
    "sum", "prod", "min", "max", "avg", "band", "bor", "bxor", "land", "lor", "lxor",
    "minloc", "maxloc",
]  # fmt: skip
Counts = Sequence[int]
_Method = TypeVar("_Method", bound=Callable[..., object])

# Closing is collective, so the garbage collector must never do it.
_open_communicators: list[Communicator] = []


def _or_none(number: int) -> int | None:
    return None if number < 0 else number


def _look_up(table: dict[str, int], name: str, what: str) -> int:
    if name not in table:
        raise ArgumentError(f"{what} cannot be {name!r}.\nUse {', '.join(table)}.")
    return table[name]


def _or_minus_one(number: int | None, name: str) -> int:
    return -1 if number is None else c_int(number, name)


def _in_place(send: object, recv: object) -> tuple[object, object]:
    if send is None:
        raise TypeError("send is None.\nPass an array.")
    return send, send if recv is None else recv


def _awaited(method: _Method) -> _Method:
    """Mark a call that its group or other ranks count on: they learn why it failed.

    It also does what @eager does, which saves each collective a frame.
    """

    @functools.wraps(method)
    def call(self: Communicator, /, *arguments: object, **options: object) -> object:
        run = untraced(method) if COMPILER in sys.modules else method
        try:
            return run(self, *arguments, **options)
        except Fault:
            raise
        except Exception as error:
            self._refuse(error)
            raise

    return cast(_Method, call)


class Communicator:
    """A group of ranks, from init() or a from_*(). One thread at a time may use it.

    Every rank makes the same calls in the same order. Where `recv` may be left out, the
    call then works in place. Each returns a request, which is done unless `async_op`.
    """

    def __init__(self, handle: ctypes.c_void_p, is_world: bool = False) -> None:
        self._handle = handle.value
        self._pointer = as_argument(handle.value)  # valid while _handle is not None
        self._is_world = is_world
        self._process = os.getpid()
        self._pending: set[Request] = set()
        self._group: Request | None = None
        self._registered: list[Array] = []
        self.rank: int = api.rank(handle)
        self.size: int = api.size(handle)
        self.local_rank: int = api.local_rank(handle)
        self.device: int | None = _or_none(api.device(handle))
        self._streams = Streams(self.device)
        _open_communicators.append(self)

    def __enter__(self) -> Communicator:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        # After an error on this rank alone, the others would never join in closing.
        if error is None or (self._handle and not self._is_world and self.status()):
            self.close()

    def __reduce__(self) -> str:
        raise TypeError("a communicator cannot be copied or pickled.\nUse its dup().")

    def _open(self) -> int:
        if self._handle is None:
            raise ArgumentError("the communicator is closed.\nMake a new one.")
        return self._handle

    def _open_for_set_up(self) -> int:
        handle = self._open()
        give_site(self._pointer)
        return handle

    @eager
    def _refuse(self, error: BaseException) -> None:
        reason = str(error) if isinstance(error, Error) else repr(error)
        api.comm_refuse(self._handle, reason.encode(errors="replace"))

    @eager
    def close(self) -> None:
        """Wait for the calls in flight, and free the communicator. Collective.

        It raises a fault only if the program has not been told of it yet.
        """
        told = set(raised_faults)
        try:
            self._close()
        except Fault as fault:
            raised_faults.discard(str(fault))
            if str(fault) not in told:
                raise

    def _close(self) -> None:
        if self._handle is None:
            return
        try:
            for request in list(self._pending):
                request.wait()
        finally:
            handle, self._handle = self._open_for_set_up(), None
            _open_communicators.remove(self)
            try:
                api.finalize() if self._is_world else api.comm_destroy(handle)
            finally:
                self._registered.clear()
                self._streams.release_all()

    @_awaited
    def split(self, color: int | None, key: int = 0) -> Communicator | None:
        """The ranks that pass the same color, ordered by key. None joins no part."""
        part = ctypes.c_void_p()
        place = _or_minus_one(color, "color"), c_int(key, "key")
        api.comm_split(self._open_for_set_up(), *place, byref(part))
        return Communicator(part) if part else None

    @eager
    def dup(self) -> Communicator:
        """The same ranks, with calls that are independent of this communicator's."""
        copy = ctypes.c_void_p()
        api.comm_dup(self._open_for_set_up(), byref(copy))
        return Communicator(copy)

    @eager
    def status(self) -> Error | None:
        """The fault that has ended the communicator, if any. From any thread."""
        handle = self._open()
        try:
            api.comm_status(handle)
        except Error as fault:
            return fault
        return None

    @eager
    def abort(self) -> None:
        """Make blocked and later calls raise a fault. From any thread."""
        api.comm_abort(self._open())
        self.status()  # the program knows of this fault

    @eager
    def to_mpi(self) -> Any:
        """An mpi4py communicator of the same ranks, which lasts as long as this one."""
        handle = ctypes.c_int()
        api.comm_handle(self._open(), byref(handle))
        return importlib.import_module("mpi4py.MPI").Intracomm.f2py(handle.value)

    @property
    @eager
    def name(self) -> str:
        """What messages call the communicator."""
        return str(api.comm_name(self._open()).decode(errors="replace"))

    @name.setter
    @eager
    def name(self, name: str) -> None:
        api.comm_set_name(self._open(), c_text(name, "name"))

    @eager
    def prepare(self) -> None:
        """Set up every route now. It must come before a graph capture."""
        api.comm_prepare(self._open_for_set_up())

    @eager
    def route(self, stream: object = HOST) -> str:
        """The route of a float32 all-reduce on that stream, such as "shm" or "nccl"."""
        name = ctypes.c_char_p()
        call = 0, TYPES["float32"], OPS["sum"], stream_handle(stream)
        api.comm_route(self._open(), *call, byref(name))
        return (name.value or b"").decode()

    @eager
    def route_for(
        self,
        collective: str,
        count: int,
        dtype: str = "float32",
        op: Op = "sum",
        stream: object = HOST,
    ) -> str:
        """The route of one call, which a tuning file may change to "peer".

        `count` is the number of elements in one rank's block.
        """
        if not 0 <= operator.index(count) <= sys.maxsize:
            raise ArgumentError(f"count cannot be {count}.\nPass a number of elements.")
        name = ctypes.c_char_p()
        call = (
            _look_up(COLLECTIVES, collective, "collective"),
            operator.index(count),
            _look_up(TYPES, element_name(dtype), "dtype"),
            _look_up(OPS, op, "op"),
            stream_handle(stream),
        )
        api.comm_route_for(self._open(), *call, byref(name))
        return (name.value or b"").decode()

    @eager
    def sync(self, stream: object = HOST) -> None:
        """Wait for all work in the stream, and raise a fault if one came."""
        api.sync(self._open(), stream_handle(stream))
        for request in list(self._pending):
            request.test()
        self._streams.release_finished()

    @_awaited
    def register(self, array: object) -> None:
        """Let calls skip a copy of the array, and keep it alive. Collective."""
        found = describe(array, None, "register", "array")
        api.register(self._open_for_set_up(), found.address, found.nbytes)
        self._registered.append(found)

    @_awaited
    def deregister(self, array: object) -> None:
        """Undo register(). Collective."""
        address = describe(array, None, "deregister", "array").address
        api.deregister(self._open_for_set_up(), address)
        addresses = [found.address for found in self._registered]
        del self._registered[addresses.index(address)]

    @_awaited
    def allreduce(
        self,
        send: object,
        recv: object = None,
        *,
        op: Op = "sum",
        **how: Unpack[Options],
    ) -> Request:
        """Combine the arrays of all ranks, and leave the result on each."""
        c = Call(self, "allreduce", *_in_place(send, recv), **how)
        return c.run(c.send, c.recv, c.count(1, 1), c.type, c.op(op))

    @_awaited
    def reduce_scatter(
        self, send: object, recv: object, *, op: Op = "sum", **how: Unpack[Options]
    ) -> Request:
        """Combine the arrays of all ranks, and leave block i of the result on rank i."""
        c = Call(self, "reduce_scatter", send, recv, **how)
        return c.run(c.send, c.recv, c.count(self.size, 1), c.type, c.op(op))

    @_awaited
    def allgather(self, send: object, recv: object, **how: Unpack[Options]) -> Request:
        """Put rank i's array in block i of recv on every rank."""
        c = Call(self, "allgather", send, recv, **how)
        return c.run(c.send, c.recv, c.count(1, self.size), c.type)

    @_awaited
    def broadcast(
        self,
        send: object,
        recv: object = None,
        *,
        root: int = 0,
        **how: Unpack[Options],
    ) -> Request:
        """Copy the root's send to recv on every rank."""
        recv = send if recv is None else recv
        is_root = self.rank == c_int(root, "root")
        c = Call(self, "broadcast", *_in_place(send if is_root else recv, recv), **how)
        return c.run(c.send, c.recv, c.count(1, 1), c.type, root)

    @_awaited
    def barrier(self, stream: object = HOST, *, async_op: bool = False) -> Request:
        """Complete once every rank's stream has reached the barrier."""
        return Call(self, "barrier", None, None, stream=stream, async_op=async_op).run()

    @_awaited
    def reduce(
        self,
        send: object,
        recv: object = None,
        *,
        op: Op = "sum",
        root: int = 0,
        **how: Unpack[Options],
    ) -> Request:
        """As allreduce(), with the result on the root alone."""
        send, recv = _in_place(send, recv)
        is_root = self.rank == c_int(root, "root")
        c = Call(self, "reduce", send, recv if is_root else None, **how)
        return c.run(c.send, c.recv, c.count(1, is_root), c.type, c.op(op), root)

    @_awaited
    def gather(
        self, send: object, recv: object, *, root: int = 0, **how: Unpack[Options]
    ) -> Request:
        """As allgather(), with the result on the root alone."""
        is_root = self.rank == c_int(root, "root")
        c = Call(self, "gather", send, recv if is_root else None, **how)
        return c.run(c.send, c.recv, c.count(1, self.size * is_root), c.type, root)

    @_awaited
    def scatter(
        self, send: object, recv: object, *, root: int = 0, **how: Unpack[Options]
    ) -> Request:
        """Give rank i block i of the root's send."""
        is_root = self.rank == c_int(root, "root")
        c = Call(self, "scatter", send if is_root else None, recv, **how)
        return c.run(c.send, c.recv, c.count(self.size * is_root, 1), c.type, root)

    @_awaited
    def alltoall(
        self, send: object, recv: object = None, **how: Unpack[Options]
    ) -> Request:
        """Put block j of rank i's send in block i of rank j's recv."""
        c = Call(self, "alltoall", *_in_place(send, recv), **how)
        return c.run(c.send, c.recv, c.count(self.size, self.size), c.type)

    @_awaited
    def scan(
        self,
        send: object,
        recv: object = None,
        *,
        op: Op = "sum",
        **how: Unpack[Options],
    ) -> Request:
        """Leave on rank i the combination of ranks 0 to i."""
        c = Call(self, "scan", *_in_place(send, recv), **how)
        return c.run(c.send, c.recv, c.count(1, 1), c.type, c.op(op))

    @_awaited
    def exscan(
        self,
        send: object,
        recv: object = None,
        *,
        op: Op = "sum",
        **how: Unpack[Options],
    ) -> Request:
        """The same for ranks 0 to i - 1. Rank 0's recv stays as it was."""
        c = Call(self, "exscan", *_in_place(send, recv), **how)
        return c.run(c.send, c.recv, c.count(1, 1), c.type, c.op(op))

    @_awaited
    def allgatherv(
        self,
        send: object,
        recv: object,
        counts: Counts,
        offsets: Counts | None = None,
        **how: Unpack[Options],
    ) -> Request:
        """As allgather(), with counts[i] elements from rank i."""
        c = Call(self, "allgatherv", send, recv, **how)
        blocks = c.blocks("recv", counts, offsets)
        c.expect("send", counts[self.rank])
        return c.run(c.send, c.recv, *blocks, c.type)

    @_awaited
    def reduce_scatterv(
        self,
        send: object,
        recv: object,
        counts: Counts,
        offsets: Counts | None = None,
        *,
        op: Op = "sum",
        **how: Unpack[Options],
    ) -> Request:
        """As reduce_scatter(), with counts[i] elements for rank i."""
        c = Call(self, "reduce_scatterv", send, recv, **how)
        blocks = c.blocks("send", counts, offsets)
        c.expect("recv", counts[self.rank])
        return c.run(c.send, c.recv, *blocks, c.type, c.op(op))

    @_awaited
    def gatherv(
        self,
        send: object,
        recv: object,
        counts: Counts | None,
        offsets: Counts | None = None,
        *,
        root: int = 0,
        **how: Unpack[Options],
    ) -> Request:
        """As gather(), with counts[i] elements from rank i. Only the root needs them."""
        is_root = self.rank == c_int(root, "root")
        c = Call(self, "gatherv", send, recv if is_root else None, **how)
        blocks = c.blocks("recv", counts, offsets) if is_root else (None, None)
        return c.run(c.send, c.send_count, c.recv, *blocks, c.type, root)

    @_awaited
    def scatterv(
        self,
        send: object,
        recv: object,
        counts: Counts | None,
        offsets: Counts | None = None,
        *,
        root: int = 0,
        **how: Unpack[Options],
    ) -> Request:
        """As scatter(), with counts[i] elements for rank i. Only the root needs them."""
        is_root = self.rank == c_int(root, "root")
        c = Call(self, "scatterv", send if is_root else None, recv, **how)
        blocks = c.blocks("send", counts, offsets) if is_root else (None, None)
        return c.run(c.send, *blocks, c.recv, c.recv_count, c.type, root)

    @_awaited
    def alltoallv(
        self,
        send: object,
        recv: object,
        send_counts: Counts,
        recv_counts: Counts,
        send_offsets: Counts | None = None,
        recv_offsets: Counts | None = None,
        **how: Unpack[Options],
    ) -> Request:
        """As alltoall(). send_counts[j] on rank i equals recv_counts[i] on rank j."""
        c = Call(self, "alltoallv", send, recv, **how)
        sent = c.blocks("send", send_counts, send_offsets)
        received = c.blocks("recv", recv_counts, recv_offsets)
        return c.run(c.send, *sent, c.recv, *received, c.type)

    @_awaited
    def exact_sum(
        self, values: object, results: object, **how: Unpack[Timing]
    ) -> Request:
        """Leave in results[f] the exact sum of all ranks' values[f], rounded once.

        `results` has the shape of the leading axes of `values`, or one element for the
        sum of all. The other axes may differ between ranks.
        """
        c = ExactCall(self, "exact_sum", {"values": values}, results, **how)
        return c.run(*c.arguments)

    @_awaited
    def exact_dot(
        self, x: object, y: object, results: object, **how: Unpack[Timing]
    ) -> Request:
        """As exact_sum() of x * y, with no product rounded."""
        c = ExactCall(self, "exact_dot", {"x": x, "y": y}, results, **how)
        return c.run(*c.arguments)

    @_awaited
    def send(self, send: object, to: int | None, **how: Unpack[Options]) -> Request:
        """Send the array to a rank, or to None. It may wait for the receive."""
        c = Call(self, "send", send, None, **how)
        return c.run(c.send, c.send_count, c.type, _or_minus_one(to, "to"))

    @_awaited
    def recv(self, recv: object, source: int | None, **how: Unpack[Options]) -> Request:
        """Fill the array from a rank, or from None."""
        c = Call(self, "recv", None, recv, **how)
        return c.run(c.recv, c.recv_count, c.type, _or_minus_one(source, "source"))

    @_awaited
    def sendrecv(
        self,
        send: object,
        to: int | None,
        recv: object,
        source: int | None,
        **how: Unpack[Options],
    ) -> Request:
        """Send and receive at once."""
        c = Call(self, "sendrecv", send, recv, **how)
        sent = c.send, c.send_count, _or_minus_one(to, "to")
        received = c.recv, c.recv_count, _or_minus_one(source, "source")
        return c.run(*sent, *received, c.type)

    def group(self, *, async_op: bool = False) -> Group:
        """Run the calls in the `with` block at its end, as one, with one request."""
        return Group(self, async_op)


@atexit.register
def _leave() -> None:
    """Leave the end of what init() started to C, which can see the exit status.

    After a failure the other ranks may never come, so nothing here waits for them.
    """
    for comm in _open_communicators:
        # Calls in flight and registrations outlast Python, and so must their arrays.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(comm))
        if comm._is_world and comm._process == os.getpid():
            api.finalize_at_exit()
