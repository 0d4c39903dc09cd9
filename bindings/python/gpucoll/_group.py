"""The `with` block of a group of calls."""

from __future__ import annotations

import ctypes
from typing import TYPE_CHECKING

from ._errors import Error
from ._library import api
from ._request import Request
from ._sites import give_site
from ._torch import eager

if TYPE_CHECKING:
    from ._communicator import Communicator


class Group:
    """Groups nest, and the outermost counts."""

    def __init__(self, comm: Communicator, async_op: bool) -> None:
        self._comm, self._async = comm, async_op
        self._request: Request | None = None  # of the outermost

    @eager
    def __enter__(self) -> Request:
        comm = self._comm
        if comm._group is None:
            api.group_start(comm._open())
            comm._group = self._request = Request(comm._pending, comm._streams)
        return comm._group

    @eager
    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if error is not None:
            # That makes the library drop the group, whose peers may not come.
            self._comm._refuse(error)
        request, self._request = self._request, None
        if request is None:
            return
        try:
            self._end(request)
        except Error:
            if error is None:
                raise

    def _end(self, request: Request) -> None:
        self._comm._group = None
        handle = ctypes.byref(request._handle) if self._async else None
        if self._comm._handle:
            give_site(self._comm._pointer)
        try:
            api.group_end(self._comm._handle, handle)
        except BaseException:
            request._settle()
            raise
        request._settle(in_stream=True)
