"""The request of a call or a group, which outlives it."""

from __future__ import annotations

import ctypes
from typing import Any

from ._arrays import HOST, Array
from ._library import api
from ._streams import Streams
from ._torch import count_write, eager


class Request:
    """A call in flight, which keeps its arrays alive until it has run."""

    def __init__(self, pending: set[Request], streams: Streams) -> None:
        self._handle = ctypes.c_void_p()
        self._arrays: list[Array] = []
        self._written: list[Any] = []  # PyTorch's tensors
        self._stream = HOST
        self._foreign = False  # an array's framework would not wait to reuse it
        self._pending = pending  # holds this request, in case the program drops it
        self._streams = streams

    @eager
    def test(self) -> bool:
        """Whether the call has completed, without waiting."""
        self._finish(api.test, ctypes.byref(ctypes.c_int()))
        return not self._handle

    @eager
    def wait(self) -> None:
        """Return when the call has completed. Other threads run meanwhile."""
        self._finish(api.wait)

    @eager
    def stream_wait(self) -> None:
        """Hold later work on the call's stream until it has completed.

        The host waits only for a call on host arrays.
        """
        self._finish(api.stream_wait, self._stream, in_stream=True)

    def _add(
        self, arrays: list[Array], written: Any, stream: int, foreign: bool
    ) -> None:
        self._arrays += arrays
        self._stream = stream
        self._foreign |= foreign
        if written is not None:
            self._written.append(written)

    def _finish(
        self, function: Any, *arguments: object, in_stream: bool = False
    ) -> None:
        if not self._handle:
            return
        try:
            function(ctypes.byref(self._handle), *arguments)
        except BaseException:
            self._settle()
            raise
        self._settle(in_stream)

    def _settle(self, in_stream: bool = False) -> None:
        """With no handle left, the call is over, or is ahead of its stream's work."""
        if self._handle:
            self._pending.add(self)
            return
        self._pending.discard(self)
        # Autograd may have saved one between the start of the call and its write.
        while self._written:
            count_write(self._written.pop())
        arrays, self._arrays = self._arrays, []
        if in_stream and self._foreign:
            self._streams.keep(arrays, self._stream)


DONE = Request(set(), Streams(None))
