"""Events, for arrays whose framework does not know of the stream that uses them."""

from __future__ import annotations

import collections
import contextlib
import ctypes
import functools
from collections.abc import Iterator
from ctypes import byref, c_void_p

from ._arrays import HOST
from ._errors import PlatformError

_NOT_READY = 600
_DISABLE_TIMING = 2


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _cuda(name: str, *arguments: object) -> None:
    if error := getattr(_driver(), name)(*arguments):
        text = ctypes.c_char_p(b"an unknown error")
        _driver().cuGetErrorString(error, byref(text))
        raise PlatformError(
            f"{name} failed: {(text.value or b'').decode()} ({error}).\n"
            "See that the arrays and their streams are on the communicator's GPU."
        )


def _is_captured(stream: int) -> bool:
    """Stream 0 answers with an error during another's capture, and is not in it."""
    status = ctypes.c_int()
    error = _driver().cuStreamIsCapturing(c_void_p(stream), byref(status))
    return not error and status.value != 0


def _record(stream: int) -> c_void_p:
    event = c_void_p()
    _cuda("cuEventCreate", byref(event), _DISABLE_TIMING)
    _cuda("cuEventRecord", event, c_void_p(stream))
    return event


class Streams:
    """A communicator's use of the streams of its GPU."""

    def __init__(self, device: int | None) -> None:
        self._device = device
        self._context = c_void_p()
        self._in_use: collections.deque[tuple[c_void_p, object]] = collections.deque()
        self._in_graphs: list[object] = []

    @contextlib.contextmanager
    def _on_device(self) -> Iterator[None]:
        if not self._context:
            # The library retains it for as long as the communicator lasts.
            _cuda("cuDevicePrimaryCtxRetain", byref(self._context), self._device)
            _cuda("cuDevicePrimaryCtxRelease_v2", self._device)
        _cuda("cuCtxPushCurrent_v2", self._context)
        try:
            yield
        finally:
            _cuda("cuCtxPopCurrent_v2", byref(c_void_p()))

    def wait_for(self, producer: int, stream: int) -> None:
        """Hold later work in `stream` until the work now in `producer` has run."""
        with self._on_device():
            if stream == HOST:
                _cuda("cuStreamSynchronize", c_void_p(producer))
            elif _is_captured(stream) == _is_captured(producer):
                # A graph cannot wait for work outside it, nor such work for a graph.
                event = _record(producer)
                _cuda("cuStreamWaitEvent", c_void_p(stream), event, 0)
                _cuda("cuEventDestroy_v2", event)

    def keep(self, arrays: object, stream: int) -> None:
        """Keep the arrays alive until the work now in `stream` has run."""
        with self._on_device():
            if _is_captured(stream):
                self._in_graphs.append(arrays)
            else:
                self._drop_finished()
                self._in_use.append((_record(stream), arrays))

    def release_finished(self) -> None:
        if self._in_use:
            with self._on_device():
                self._drop_finished()

    def _drop_finished(self) -> None:
        while self._in_use and _driver().cuEventQuery(self._in_use[0][0]) != _NOT_READY:
            _cuda("cuEventDestroy_v2", self._in_use.popleft()[0])

    def release_all(self) -> None:
        """The last events are left to the context, which may have been reset."""
        self._in_use.clear()
        self._in_graphs.clear()
