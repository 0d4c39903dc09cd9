"""Communicators, and the collectives as their methods."""

from __future__ import annotations

import atexit
import ctypes
import importlib
import os
import sys
from ctypes import byref
from typing import TYPE_CHECKING, Any, Literal

from ._arrays import HOST, stream_handle
from ._call import Call, Options, Request
from ._errors import ArgumentError
from ._library import OPS, TYPES, UNSET, Config, api

if TYPE_CHECKING:
    from typing_extensions import Unpack

Op = Literal["sum", "prod", "min", "max", "avg"]

# Closing is collective, so the garbage collector must never do it. The oldest is first.
_open_communicators: list[Communicator] = []


def _or_none(number: int) -> int | None:
    return None if number < 0 else number


def _or_minus_one(number: int | None) -> int:
    return -1 if number is None else number


def _in_place(send: object, recv: object) -> tuple[object, object]:
    if send is None:
        raise TypeError("send is None.\nPass an array.")
    return send, send if recv is None else recv


class Communicator:
    """A group of ranks, from init() or from_mpi(). One thread at a time may use it.

    Every rank makes the same calls in the same order. Where `recv` may be left out, the
    call then works in place. Each returns a request, which is done unless `async_op`.
    """

    def __init__(self, handle: ctypes.c_void_p, is_world: bool = False) -> None:
        self._handle = handle.value
        self._is_world = is_world
        self._process = os.getpid()
        self._pending: set[Request] = set()
        self._group: Request | None = None
        self.rank: int = api.rank(handle)
        self.size: int = api.size(handle)
        self.local_rank: int = api.local_rank(handle)
        self.device: int | None = _or_none(api.device(handle))
        _open_communicators.append(self)

    def __enter__(self) -> Communicator:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        # After an error on this rank alone, the others would never join in closing.
        if error is None:
            self.close()

    def __reduce__(self) -> str:
        raise TypeError("a communicator cannot be copied or pickled.")

    def _open(self) -> int:
        if self._handle is None:
            raise ArgumentError("the communicator is closed.\nMake a new one.")
        return self._handle

    def _wait_for_requests(self) -> None:
        for request in list(self._pending):
            request.wait()

    def close(self) -> None:
        """Wait for the calls in flight, and free the communicator. Collective."""
        if self._handle is None:
            return
        try:
            self._wait_for_requests()
        finally:
            handle, self._handle = self._handle, None
            _open_communicators.remove(self)
            if self._is_world:
                api.finalize()
            else:
                api.comm_destroy(handle)

    def split(self, color: int | None, key: int = 0) -> Communicator | None:
        """The ranks that pass the same color, ordered by key."""
        part = ctypes.c_void_p()
        api.comm_split(self._open(), _or_minus_one(color), key, byref(part))
        return Communicator(part) if part else None

    def prepare(self) -> None:
        """Set up every route now. It must come before a graph capture."""
        api.comm_prepare(self._open())

    def route(self, stream: object = HOST) -> str:
        """The route of a float32 all-reduce on that stream, such as "shm" or "nccl"."""
        name = ctypes.c_char_p()
        call = 0, TYPES["float32"], OPS["sum"], stream_handle(stream)
        api.comm_route(self._open(), *call, byref(name))
        return (name.value or b"").decode()

    def sync(self, stream: object = HOST) -> None:
        """Wait for all work in the stream, and raise a fault if one came."""
        api.sync(self._open(), stream_handle(stream))
        for request in list(self._pending):
            request.test()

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

    def reduce_scatter(
        self, send: object, recv: object, *, op: Op = "sum", **how: Unpack[Options]
    ) -> Request:
        """Combine the arrays of all ranks, and leave block i of the result on rank i."""
        c = Call(self, "reduce_scatter", send, recv, **how)
        return c.run(c.send, c.recv, c.count(self.size, 1), c.type, c.op(op))

    def allgather(self, send: object, recv: object, **how: Unpack[Options]) -> Request:
        """Put rank i's array in block i of recv on every rank."""
        c = Call(self, "allgather", send, recv, **how)
        return c.run(c.send, c.recv, c.count(1, self.size), c.type)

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
        is_root = self.rank == root
        c = Call(self, "broadcast", *_in_place(send if is_root else recv, recv), **how)
        return c.run(c.send, c.recv, c.count(1, 1), c.type, root)

    def barrier(self, stream: object = HOST, *, async_op: bool = False) -> Request:
        """Complete once every rank's stream has reached the barrier."""
        return Call(self, "barrier", None, None, stream=stream, async_op=async_op).run()


def init() -> Communicator:
    """The communicator of all ranks. It starts MPI unless the program has."""
    world = ctypes.c_void_p()
    api.init(byref(world))
    return Communicator(world, is_world=True)


def from_mpi(
    comm: Any,
    *,
    device: int | Literal["none"] | None = None,
    backends: str | None = None,
    reproducible: bool | None = None,
    timeout: float | None = None,
    name: str | None = None,
) -> Communicator:
    """A communicator with the ranks of one of mpi4py. Collective.

    An option that is given wins over the environment.
    """
    if not hasattr(comm, "py2f"):
        raise TypeError(f"comm is a {type(comm).__name__}.\nPass one of mpi4py.")
    config = Config(
        ctypes.sizeof(Config),
        UNSET if device is None else -1 if device == "none" else device,
        None if backends is None else backends.encode(),
        UNSET if reproducible is None else reproducible,
        UNSET if timeout is None else timeout,
        None if name is None else name.encode(),
    )
    mpi = importlib.import_module("mpi4py.MPI")
    if not mpi.Is_initialized() or mpi.Is_finalized():
        raise ArgumentError("from_mpi: MPI is not running.\nCall it after MPI.Init().")
    made = ctypes.c_void_p()
    try:
        api.comm_from_handle(comm.py2f(), byref(config), byref(made))
    except ArgumentError as error:
        if "MPI is not running" not in str(error):
            raise
        raise ArgumentError(
            "from_mpi: mpi4py and gpucoll use different MPI libraries.\n"
            "Build both for the same one."
        ) from None
    return Communicator(made)


@atexit.register
def _leave() -> None:
    """Finish with the arrays before Python frees them, and end what init() started."""
    # After an uncaught exception the other ranks may be waiting in a call. Leaving MPI
    # running makes the launcher end them.
    if hasattr(sys, "last_value") and not hasattr(sys, "ps1"):
        return
    for comm in _open_communicators[::-1]:
        if comm._process == os.getpid():
            comm._wait_for_requests()
            if comm._is_world:
                comm.close()
