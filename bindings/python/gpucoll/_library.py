"""Finding libgpucoll, and its C API as tables. ctypes releases the GIL in each call."""

from __future__ import annotations

import ctypes
import functools
import operator
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ._errors import BY_STATUS, ArgumentError, Error, Fault, UnavailableError

SONAME = "libgpucoll.so.0"
UNSET = -(2**31)
ID_BYTES = 128


def _numbered(names: str) -> dict[str, int]:
    return {name: number for number, name in enumerate(names.split())}


TYPES = _numbered(
    "int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 bfloat16 float32 float64"
    " complex64 complex128 float8_e4m3 float8_e5m2"
    " float32_index float64_index int32_index int64_index"
)
OPS = _numbered("sum prod min max avg band bor bxor land lor lxor minloc maxloc")
COLLECTIVES = _numbered(
    "allreduce reduce_scatter allgather broadcast barrier reduce gather scatter"
    " alltoall scan exscan allgatherv reduce_scatterv gatherv scatterv alltoallv"
    " sendrecv"
)
ON_FAULT = {"abort": 1, "return": 2}

# The result, then the arguments: a Status, a pointer, a size_t, a uint64_t,
# an int or text.
_C_TYPES: dict[str, Any] = {
    "": None,
    "S": ctypes.c_int,
    "p": ctypes.c_void_p,
    "n": ctypes.c_size_t,
    "u": ctypes.c_uint64,
    "i": ctypes.c_int,
    "t": ctypes.c_char_p,
}
SIGNATURES = {
    "init": "S p",
    "finalize": "S ",
    "finalize_at_exit": "S ",
    "comm_from_handle": "S ipp",
    "comm_handle": "S pp",
    "get_id": "S p",
    "comm_from_id": "S piipp",
    "comm_status": "S p",
    "comm_abort": "S p",
    "comm_split": "S piip",
    "comm_dup": "S pp",
    "comm_prepare": "S p",
    "comm_destroy": "S p",
    "comm_refuse": " pt",
    "comm_set_layout": " pu",
    "comm_name": "t p",
    "comm_set_name": "S pt",
    "comm_route": "S piiipp",
    "comm_route_for": "S piniipp",
    "rank": "i p",
    "size": "i p",
    "local_rank": "i p",
    "device": "i p",
    "allreduce": "S ppniippp",
    "reduce_scatter": "S ppniippp",
    "allgather": "S ppnippp",
    "broadcast": "S ppniippp",
    "barrier": "S ppp",
    "reduce": "S ppniiippp",
    "gather": "S ppniippp",
    "scatter": "S ppniippp",
    "alltoall": "S ppnippp",
    "scan": "S ppniippp",
    "exscan": "S ppniippp",
    "allgatherv": "S ppppippp",
    "reduce_scatterv": "S ppppiippp",
    "gatherv": "S pnpppiippp",
    "scatterv": "S ppppniippp",
    "alltoallv": "S ppppppippp",
    "exact_sum": "S pnnpippp",
    "exact_dot": "S ppnnpippp",
    "send": "S pniippp",
    "recv": "S pniippp",
    "sendrecv": "S pnipniippp",
    "group_start": "S p",
    "group_end": "S pp",
    "register": "S ppn",
    "deregister": "S pp",
    "test": "S pp",
    "wait": "S p",
    "stream_wait": "S pp",
    "sync": "S pp",
    "type_size": "n i",
    "last_error": "t ",
    "version": "t ",
}

# The results of the calls that keep the GIL and convert no argument, to cost less.
_QUICK = {"comm_set_site": "", "site_create": "p"}


class Config(ctypes.Structure):
    """gpucoll_config_t"""

    _fields_ = (
        ("size", ctypes.c_size_t),
        ("device", ctypes.c_int),
        ("backends", ctypes.c_char_p),
        ("reproducible", ctypes.c_int),
        ("timeout", ctypes.c_double),
        ("name", ctypes.c_char_p),
        ("on_fault", ctypes.c_int),
    )


def c_int(value: Any, name: str) -> int:
    """The argument `name`, once it is seen to fit. ctypes would drop its high bits."""
    try:
        number = operator.index(value)
    except TypeError:
        kind = type(value).__name__
        raise TypeError(f"{name} is a {kind}.\nPass an integer.") from None
    if not -(2**31) <= number < 2**31:
        raise ArgumentError(f"{name} is {number}.\nPass one that fits in an int32.")
    return number


def c_text(value: object, name: str) -> bytes:
    """The argument `name`, once it is seen that C will read all of it."""
    if not isinstance(value, str):
        raise TypeError(f"{name} is a {type(value).__name__}.\nPass a str.")
    if "\0" in value:
        raise ArgumentError(f"{name} holds a null character.\nPass text with none.")
    return value.encode()


def _own_prefix() -> str:
    """Where pip has put the rest of the wheel. With --target, that is beside us."""
    site = Path(__file__).parent.parent
    is_in_prefix = site.match("lib*/*/*-packages")
    return str(site.parents[2] if is_in_prefix else site)


def _installed() -> Iterator[str]:
    """The copies of the library beside gpurun, of the wheel, and of the environment."""
    prefixes = [_own_prefix(), sys.prefix]
    if gpurun := shutil.which("gpurun"):
        prefixes.insert(0, os.path.dirname(os.path.dirname(os.path.realpath(gpurun))))
    for prefix in prefixes:
        # The last two are those of a wheel and of a build folder.
        for folder in "lib", "lib64", "libexec", ".libs":
            if os.path.exists(path := os.path.join(prefix, folder, SONAME)):
                yield path


@functools.cache
def _load() -> ctypes.CDLL:
    try:
        # A program that embeds Python may have one, whose communicators we must share.
        return ctypes.CDLL(SONAME, os.RTLD_NOLOAD)
    except OSError:
        pass
    try:
        return ctypes.CDLL(next(_installed(), SONAME))
    except OSError as error:
        raise UnavailableError(
            f"cannot load the gpucoll library: {error}.\n"
            "Install the whole wheel, or `make install` and put its gpurun on PATH."
        ) from None


# The texts of the faults that have been raised, until their communicators are closed.
raised_faults: set[str] = set()


def _raise_unless_ok(status: int) -> None:
    if status:
        error = BY_STATUS.get(status, Error)(api.last_error().decode(errors="replace"))
        if isinstance(error, Fault):
            raised_faults.add(str(error))
        raise error


def _find(name: str) -> Any:
    function = getattr(_load(), "gpucoll_" + name, None)
    if function is None:
        raise UnavailableError(
            f"libgpucoll {version()} has no gpucoll_{name}.\n"
            "Install the library and this package from the same release."
        )
    return function


class _Api:
    """api.NAME is gpucoll_NAME, which raises its status. The first use loads it."""

    def __getattr__(self, name: str) -> Any:
        if name in _QUICK:
            prototype = ctypes.PYFUNCTYPE(_C_TYPES[_QUICK[name]])
            function: Any = ctypes.cast(_find(name), prototype)
            function.argtypes = None
        elif name in SIGNATURES:
            result, arguments = SIGNATURES[name].split(" ")
            function = _find(name)
            function.argtypes = [_C_TYPES[letter] for letter in arguments]
            function.restype = _raise_unless_ok if result == "S" else _C_TYPES[result]
        else:
            raise AttributeError(name)
        setattr(self, name, function)
        return function


api = _Api()


def version() -> str:
    """The version of the library that is loaded, such as "0.1.0"."""
    return str(api.version().decode())
