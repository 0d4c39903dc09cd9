"""From arrays to the arguments of a C call, and the request that outlives it."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from ._arrays import HOST, OBJECTS, Array, describe, own_type, stream_handle
from ._errors import ArgumentError, UnavailableError
from ._layout import C_ORDER
from ._library import OPS, TYPES, api
from ._request import DONE, Request
from ._sites import give_site
from ._torch import record_write

if TYPE_CHECKING:
    from ._communicator import Communicator

_ABSENT = Array(0, 0, "", HOST, C_ORDER, False, None)
_ELEMENTWISE = "allreduce", "reduce", "broadcast", "scan", "exscan"
_ACCUMULATING = "allreduce", "reduce", "scan"


class Timing(TypedDict, total=False):
    """The keywords that every collective takes."""

    stream: object
    """Where it runs. By default, the current stream of the arrays' framework."""
    async_op: bool
    """Run beside later work, until the request is waited on."""


class Options(Timing, total=False):
    """The keywords of those that can take an array as another type."""

    dtype: object
    """Take the arrays' bytes as this type, such as "bfloat16" or numpy.uint8."""


def element_name(dtype: str) -> str:
    """The library's name for it."""
    return "uint8" if dtype == "bool" else dtype


@functools.cache
def _element(dtype: str) -> tuple[int, int] | None:
    """The type's number and size."""
    number = TYPES.get(element_name(dtype))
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
            source, self._arrays = target, [] if recv is None else [target]
        elif send is None:
            source, self._arrays = _ABSENT, [target]
        else:
            likely = target.stream if wanted is None else wanted
            source = describe(send, likely, name, "send")
            self._arrays = [source] if recv is None else [source, target]
        self._tensor, self._only_adds = target.tensor, False
        self._in_place = send is recv and dtype is None
        self._layout = self._choose_layout() if source.layout or target.layout else 0
        self._stream = self._choose_stream(wanted)
        self._on_gpu = comm.device is not None and not (
            self._stream == source.stream == target.stream == HOST
        )
        self._dtype, self.type, size = self._choose_type(dtype)
        self.send, self.recv = source.address, target.address
        self.send_count, self.recv_count = source.nbytes // size, target.nbytes // size

    def _refusal(self, cause: str, remedy: str) -> ArgumentError:
        return ArgumentError(f"{self._name}: {cause}.\n{remedy}.")

    def _choose_layout(self) -> int:
        """For arrays of which one is not in C order."""
        if self._name not in _ELEMENTWISE:
            raise self._refusal(
                "an array is not in C order, which messages and calls on blocks need",
                "Pass a copy from ascontiguousarray() or .contiguous(),"
                " or the .T of an array in Fortran order",
            )
        if self._arrays[0].layout != self._arrays[-1].layout:
            raise self._refusal(
                "send and recv differ in layout", "Make recv with empty_like(send)"
            )
        return self._arrays[0].layout

    def _choose_stream(self, wanted: int | None) -> int:
        if not self._arrays:
            return HOST if wanted is None else wanted
        first, differ = self._arrays[0].stream, False
        for array in self._arrays:
            differ = differ or array.stream != first
        if differ and any(array.stream == HOST for array in self._arrays):
            raise self._refusal(
                "one array is on the host and the other on a GPU", "Move one of them"
            )
        if first != HOST and self._comm.device is None:
            raise UnavailableError(
                f"{self._name}: the array is on a GPU, and the communicator has none.\n"
                "Pass host arrays. gpucoll-info says which GPUs can be used."
            )
        if wanted is None and differ:
            raise self._refusal("the arrays are on different streams", "Pass stream=")
        return first if wanted is None else wanted

    def _choose_type(self, dtype: object) -> tuple[str, int, int]:
        arrays = self._arrays
        own = (arrays[0].dtype, arrays[-1].dtype) if arrays else ("uint8",)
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
        if self._in_place and name == "sum":
            self._only_adds = self._name in _ACCUMULATING
        return OPS[name]

    def count(self, send_blocks: int, recv_blocks: int) -> int:
        """The elements in a block, of which the arrays hold so many; 0 if unused."""
        count = self.send_count if send_blocks == 1 else self.recv_count
        if send_blocks > 1 and recv_blocks > 1:
            count = self.send_count // send_blocks
        if send_blocks and self.send_count != count * send_blocks:
            self.expect("send", count * send_blocks)
        if recv_blocks and self.recv_count != count * recv_blocks:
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
        comm = self._comm
        handle = comm._open()
        foreign = self._on_gpu and self._wait_for_producers()
        if self._tensor is not None:
            record_write(self._tensor, self._name, self._only_adds)
        give_site(comm._pointer, 2)  # past the method and its decorator
        if self._async:
            return self._start(arguments, handle, foreign)
        if comm._group:
            comm._group._add(self._arrays, self._tensor, self._stream, foreign)
        self._submit(*arguments, handle, self._stream, None)
        if foreign and not comm._group:
            comm._streams.keep(self._arrays, self._stream)
        return comm._group or DONE

    def _wait_for_producers(self) -> bool:
        """Returns whether an array's memory could be reused while the call runs."""
        foreign = False
        for array in self._arrays:
            if array.stream not in (self._stream, HOST):
                self._comm._streams.wait_for(array.stream, self._stream)
            foreign = foreign or array.stream != self._stream or not array.pooled
        return foreign and self._stream != HOST

    def _start(
        self, arguments: tuple[object, ...], handle: int, foreign: bool
    ) -> Request:
        request = Request(self._comm._pending, self._comm._streams)
        request._add(self._arrays, self._tensor, self._stream, foreign)
        try:
            self._submit(
                *arguments, handle, self._stream, ctypes.byref(request._handle)
            )
        finally:
            request._settle()
        return request

    def _submit(self, *arguments: object) -> None:
        function = getattr(api, self._name)
        if not self._layout:
            function(*arguments)
            return
        # It is set back, since other callers of init() share the communicator.
        api.comm_set_layout(self._comm._handle, self._layout)
        try:
            function(*arguments)
        finally:
            api.comm_set_layout(self._comm._handle, C_ORDER)
