"""Telling the library which line of the program makes a call."""

from __future__ import annotations

import ctypes
import os
import sys
from types import CodeType, FrameType

from ._library import api
from ._torch import COMPILER

_MOST_INSTRUCTIONS = 8192

# The site of each instruction that has led to a call, or None if it is a wrapper's.
# A code object is slow to hash, so its id stands for it, and _codes keeps that unique.
_sites: dict[tuple[int, int], object] = {}
_codes: list[CodeType] = []


def as_argument(address: int | None) -> object:
    """A pointer in the form that ctypes passes fastest, as give_site() takes it."""
    return ctypes.c_void_p.from_param(address or 0)


def _is_wrapper(frame: FrameType) -> bool:
    module = f"{frame.f_globals.get('__name__')}."
    return module.startswith((f"{__package__}.", f"{COMPILER}."))


def _create(frame: FrameType) -> object:
    code = frame.f_code
    file = code.co_filename
    if os.path.exists(file):
        file = os.path.abspath(file)
    names = (name.encode(errors="replace") for name in (code.co_name, file))
    return as_argument(api.site_create(*names, frame.f_lineno or 0))


def _learn(frame: FrameType) -> object:
    if len(_sites) >= _MOST_INSTRUCTIONS:
        _sites.clear()
        _codes.clear()
    site = None if _is_wrapper(frame) else _create(frame)
    _codes.append(frame.f_code)
    _sites[id(frame.f_code), frame.f_lasti] = site
    return site


def give_site(handle: object, depth: int = 0) -> None:
    """Make the program's line the site of the communicator's next call.

    The caller and `depth` frames above it are known to be ours, and skipped unread.
    """
    try:
        frame: FrameType | None = sys._getframe(depth + 2)
    except ValueError:  # C is the caller, as in atexit.register(comm.barrier)
        return
    while frame is not None:
        try:
            site = _sites[id(frame.f_code), frame.f_lasti]
        except KeyError:
            site = _learn(frame)
        if site is not None:
            api.comm_set_site(handle, site)
            return
        frame = frame.f_back
