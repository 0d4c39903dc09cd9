"""From arrays to the arguments of a C call, and the request that outlives it."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from ._arrays import HOST, OBJECTS, Array, describe, own_type, stream_handle
from ._errors import ArgumentError, UnavailableError
from ._library import OPS, TYPES, api

if TYPE_CHECKING:
    from ._communicator import Communicator

_ABSENT = Array(0, 0, "", HOST, True, False, None)


class Options(TypedDict, total=False):
    """The keywords that every collective takes."""

    stream: object
    """Where it runs. By default, the current stream of the arrays' framework."""
    async_op: bool
    """Run beside later work, until the request is waited on."""
    dtype: object
    """Take the arrays' bytes as this type, such as "bfloat16" or numpy.uint8."""


class Request:
    """A call in flight, which keeps its arrays alive until it is waited on."""

    def __init__(self, pending: set[Request]) -> None:
        self._handle = ctypes.c_void_p()
        self._arrays: list[Array] = []
        self._stream = HOST
        self._pending = pending  # holds this request, in case the program drops it

    def test(self) -> bool:
        """Whether the call has completed, without waiting."""
        self._finish(api.test, ctypes.byref(ctypes.c_int()))
        return not self._handle

    def wait(self) -> None:
        """Return when the call has completed. Other threads run meanwhile."""
        self._finish(api.wait)

    def stream_wait(self) -> None:
        """Hold later work on the call's stream until it has completed.

        The host waits only for a call on host arrays.
        """
        self._finish(api.stream_wait, self._stream)

    def _finish(self, function: Any, *arguments: object) -> None:
        if not self._handle:
            return
        try:
            function(ctypes.byref(self._handle), *arguments)
        finally:
            self._settle()

    def _settle(self) -> None:
        if self._handle:
            self._pending.add(self)
        else:
            self._pending.discard(self)
            self._arrays.clear()


_DONE = Request(set())


@functools.cache
def _element(dtype: str) -> tuple[int, int] | None:
    """The type's number and size."""
    number = TYPES.get("uint8" if dtype == "bool" else dtype)
    return None if number is None else (number, api.type_size(number))


class Call:
    """One call's arrays, checked. An array is None on a rank that has no use for it."""

    def __init__(
        self,
        comm: Communicator,
        name: str,
        send: object,
        recv: object,
        *,
        stream: object = None,
        async_op: bool = False,
        dtype: object = None,
    ) -> None:
        self._comm, self._name, self._async = comm, name, async_op
        wanted = None if stream is None else stream_handle(stream)
        target = _ABSENT if recv is None else describe(recv, wanted, name, "recv")
        if send is recv:
            source = target
        else:
            source = _ABSENT if send is None else describe(send, wanted, name, "send")
        self._arrays = [array for array in (source, target) if array is not _ABSENT]
        self._stream = self._choose_stream(wanted)
        self._dtype, self.type, size = self._choose_type(dtype)
        self.send, self.recv = source.address, target.address
        self.send_count, self.recv_count = source.nbytes // size, target.nbytes // size

    def _refusal(self, cause: str, remedy: str) -> ArgumentError:
        return ArgumentError(f"{self._name}: {cause}.\n{remedy}.")

    def _choose_stream(self, wanted: int | None) -> int:
        if not self._arrays:
            return HOST if wanted is None else wanted
        first, last = self._arrays[0].stream, self._arrays[-1].stream
        if (first == HOST) != (last == HOST):
            raise self._refusal(
                "one array is on the host and the other on a GPU", "Move one of them"
            )
        if first != HOST and self._comm.device is None:
            raise UnavailableError(
                f"{self._name}: the array is on a GPU, and the communicator has none.\n"
                "Pass host arrays. gpucoll-info says which GPUs can be used."
            )
        if wanted is None and first != last:
            raise self._refusal("the arrays are on different streams", "Pass stream=")
        return first if wanted is None else wanted

    def _choose_type(self, dtype: object) -> tuple[str, int, int]:
        own = [array.dtype for array in self._arrays] or ["uint8"]
        if dtype is None and own[0] != own[-1]:
            raise self._refusal(
                f"send is {own[0]} and recv is {own[-1]}", "Pass arrays of one type"
            )
        chosen = own[0] if dtype is None else own_type(dtype)
        if OBJECTS in own:
            raise self._refusal(
                "an array of Python objects is not supported", "Pass their values"
            )
        if (element := _element(chosen)) is None:
            raise self._refusal(
                f"the type {chosen} is not supported",
                f'Use {", ".join(TYPES)}, or move the bytes with dtype="uint8"',
            )
        if dtype is not None and any(a.nbytes % element[1] for a in self._arrays):
            raise self._refusal(
                f"an array ends within an element of {chosen}", "Pass whole elements"
            )
        return chosen, *element

    def op(self, name: str) -> int:
        if not isinstance(name, str) or name not in OPS:
            raise self._refusal(f"op {name!r} is unknown", f"Use {', '.join(OPS)}")
        if self._dtype == "bool" and name in ("sum", "avg"):
            raise self._refusal(f"a bool cannot hold a {name}", 'Use "lor" or "land"')
        return OPS[name]

    def count(self, send_blocks: int, recv_blocks: int) -> int:
        """The elements in a block, of which the arrays hold so many; 0 if unused."""
        count = self.send_count if send_blocks == 1 else self.recv_count
        if send_blocks > 1 and recv_blocks > 1:
            count = self.send_count // send_blocks
        if send_blocks:
            self.expect("send", count * send_blocks)
        if recv_blocks:
            self.expect("recv", count * recv_blocks)
        return count

    def _length(self, role: str) -> int:
        return self.send_count if role == "send" else self.recv_count

    def expect(self, role: str, count: int) -> None:
        if self._length(role) != count:
            raise self._refusal(
                f"{role} has {self._length(role)} elements, and needs {count}",
                f"Size it for this call on {self._comm.size} ranks",
            )

    def blocks(
        self, role: str, counts: Sequence[int] | None, offsets: Sequence[int] | None
    ) -> tuple[Any, Any]:
        """The counts and offsets as C arrays, once the array is seen to hold them."""
        size = self._comm.size
        lists = [counts] if offsets is None else [counts, offsets]
        if counts is None or any(
            len(given) != size or min(given) < 0 for given in lists if given is not None
        ):
            raise self._refusal(
                f"the counts or offsets of {role} do not fit {size} ranks",
                "Pass one for each rank, 0 or more",
            )
        if offsets is None:
            end = sum(map(int, counts))
        else:
            end = max(int(n) + int(at) if n else 0 for n, at in zip(counts, offsets))
        if end > self._length(role):
            self.expect(role, end)
        c_array = ctypes.c_size_t * size
        return c_array(*counts), None if offsets is None else c_array(*offsets)

    def run(self, *arguments: object) -> Request:
        """Make the C call, with the arguments that come before the communicator."""
        comm, function = self._comm, getattr(api, self._name)
        if comm._group and not self._async:
            comm._group._arrays += self._arrays
            comm._group._stream = self._stream
        if not self._async:
            function(*arguments, comm._open(), self._stream, None)
            return comm._group or _DONE
        request = Request(comm._pending)
        request._arrays, request._stream = self._arrays, self._stream
        try:
            function(
                *arguments, comm._open(), self._stream, ctypes.byref(request._handle)
            )
        finally:
            request._settle()
        return request
