"""Where an array's elements lie, through whichever protocol it has, with no copy."""

from __future__ import annotations

import ctypes
import functools
import math
import re
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from . import _dlpack
from ._errors import ArgumentError

HOST = -1
"""The stream of calls on host arrays."""

OBJECTS = "object"
"""The type of an array that holds references, which mean nothing to another rank."""

_LEGACY_STREAM = 1  # what both protocols call stream 0
_KINDS = {"i": "int", "u": "uint", "f": "float", "c": "complex"}
_LETTERS = {"i": "b h i l q n", "u": "B H I L Q N c", "f": "e f d", "c": "Zf Zd"}
_PAIRS = {
    ("fi", 8): "float32_index",
    ("di", 16): "float64_index",
    ("ii", 8): "int32_index",
    ("li", 16): "int64_index",
    ("qi", 16): "int64_index",
}


class Array(NamedTuple):
    address: int
    nbytes: int
    dtype: str
    stream: int  # on which its framework is working, or HOST
    contiguous: bool
    read_only: bool
    owner: object  # while this lives, the memory stays where it is


def _is_dense(shape: Sequence[int], strides: Sequence[int] | None, step: int) -> bool:
    if strides is None or 0 in shape:
        return True
    for extent, stride in zip(reversed(shape), reversed(strides)):
        if extent > 1 and stride != step:
            return False
        step *= extent
    return True


@functools.cache
def _buffer_type(form: str, size: int) -> str:
    """The type that a format of the struct module describes."""
    letters = re.sub(r":[^:]*:|T\{|x*\}|[@=<]", "", form)
    if "O" in letters:
        return OBJECTS
    for kind, known in _LETTERS.items():
        if letters in known.split():
            return f"{_KINDS[kind]}{8 * size}"
    return "bool" if letters == "?" else _PAIRS.get((letters, size), repr(form))


def _read_only_address(view: memoryview) -> int:
    """ctypes has no way to it but the C API. A Py_buffer starts with the address."""
    py_buffer = (ctypes.c_size_t * 16)()
    ctypes.pythonapi.PyObject_GetBuffer(ctypes.py_object(view), py_buffer, 0)
    address: int = py_buffer[0]
    ctypes.pythonapi.PyBuffer_Release(py_buffer)
    return address


def _from_buffer(view: memoryview) -> Array:
    dense, nbytes = view.c_contiguous, view.nbytes
    if not dense or not nbytes:
        address = 0
    elif view.readonly:
        address = _read_only_address(view)
    else:
        address = ctypes.addressof(ctypes.c_char.from_buffer(view))
    dtype = _buffer_type(view.format, view.itemsize)
    return Array(address, nbytes, dtype, HOST, dense or not nbytes, view.readonly, view)


def own_type(dtype: object) -> str:
    """Our name for a type of NumPy, PyTorch or ml_dtypes."""
    name = dtype.__name__ if isinstance(dtype, type) else str(dtype)
    return name.removeprefix("torch.").removesuffix("fn")


def _from_torch(torch: Any, tensor: Any) -> Array:
    """Its protocols refuse bfloat16 or a tensor with a gradient, and name no stream."""
    stream = HOST
    if tensor.is_cuda:
        stream = torch.cuda.current_stream(tensor.device).cuda_stream
    elif tensor.device.type != "cpu":
        raise TypeError(
            f"a tensor on {tensor.device} is in neither host nor CUDA memory"
        )
    if tensor.layout != torch.strided:
        raise TypeError(f"the tensor is {tensor.layout}.\nPass its to_dense().")
    dtype = own_type(tensor.dtype)
    # A conjugate or negative view has other values in memory than it shows.
    dense = tensor.is_contiguous() and not tensor.is_conj() and not tensor.is_neg()
    nbytes = tensor.numel() * tensor.element_size()
    return Array(tensor.data_ptr(), nbytes, dtype, stream, dense, False, tensor)


def _from_interface(array: object, interface: dict[str, Any], stream: int) -> Array:
    """NumPy's array interface, of which CUDA's is a copy."""
    address, read_only = interface["data"]
    shape, code = interface["shape"], interface["typestr"]
    digits = code[2:].partition("[")[0]  # a time has its unit in brackets
    size = int(digits) * (4 if code[1] == "U" else 1) if digits.isdigit() else 0
    dtype = "bool" if code == "|b1" else repr(code)
    if code[1] == "O" or getattr(getattr(array, "dtype", None), "hasobject", False):
        dtype = OBJECTS
    elif code[0] != ">" and (code[1] == "V" or code[1:] == "f1"):
        dtype = own_type(getattr(array, "dtype", dtype))  # it has no code of its own
    elif code[0] != ">" and code[1] in _KINDS:
        dtype = f"{_KINDS[code[1]]}{8 * size}"
    dense = _is_dense(shape, interface.get("strides"), size)
    dense = dense and interface.get("mask") is None
    nbytes = math.prod(shape) * size
    return Array(address or 0, nbytes, dtype, stream, dense, read_only, array)


def _from_dlpack(array: Any, wanted: int | None) -> Array:
    device = array.__dlpack_device__()[0]
    if device in _dlpack.HOST_DEVICES:
        stream, handed = HOST, None
    elif device in _dlpack.CUDA_DEVICES:
        # The producer orders its pending work before the stream that it is handed.
        stream = 0 if wanted is None or wanted == HOST else wanted
        handed = stream or _LEGACY_STREAM
    else:
        raise TypeError(f"DLPack device {device} is neither host nor CUDA memory")
    capsule, tensor, read_only = _dlpack.export(array, handed)
    shape = tensor.shape[: tensor.ndim]
    strides = tensor.strides[: tensor.ndim] if tensor.strides else None
    return Array(
        tensor.data + tensor.byte_offset,
        math.prod(shape) * tensor.bits * tensor.lanes // 8,
        tensor.type_name(),
        stream,
        _is_dense(shape, strides, 1),
        read_only,
        (array, capsule),
    )


def _inspect(array: Any, stream: int | None) -> Array | None:
    torch = sys.modules.get("torch")
    if torch and isinstance(array, torch.Tensor):
        return _from_torch(torch, array)
    if interface := getattr(array, "__cuda_array_interface__", None):
        own = interface.get("stream")
        own = 0 if own is None or own == _LEGACY_STREAM else own
        return _from_interface(array, interface, own)
    try:
        view = memoryview(array)
    except (TypeError, BufferError, ValueError):  # the last for a type with no format
        pass
    else:
        return _from_buffer(view)
    interface = getattr(array, "__array_interface__", None)
    if interface and isinstance(interface.get("data"), tuple):
        return _from_interface(array, interface, HOST)
    return _from_dlpack(array, stream) if hasattr(array, "__dlpack__") else None


def describe(array: object, stream: int | None, call: str, role: str) -> Array:
    """Describe the argument `role` of `call`, which writes to it if that is "recv"."""
    found = _inspect(array, stream)
    if found is None:
        raise TypeError(
            f"{call}: {role} is a {type(array).__name__}, not an array.\nPass an object"
            " with the buffer protocol, the CUDA array interface or DLPack."
        )
    if not found.contiguous:
        raise ArgumentError(
            f"{call}: {role} is strided: its elements are not contiguous in C order.\n"
            "Pass a contiguous copy, from ascontiguousarray() or .contiguous(),"
            " or the .T of an array in Fortran order."
        )
    if found.read_only and role == "recv":
        raise ArgumentError(f"{call}: recv is read-only.\nPass a writable array.")
    return found


def stream_handle(stream: Any) -> int:
    """The cudaStream_t of an integer, or of a stream of CuPy, PyTorch or CUDA Python."""
    if isinstance(stream, int):
        if not HOST <= stream < 2**64:
            raise ArgumentError(f"stream is {stream}.\nPass a CUDA stream's address.")
        return stream
    if protocol := getattr(stream, "__cuda_stream__", None):
        return int((protocol() if callable(protocol) else protocol)[1])
    for name in "cuda_stream", "ptr":
        if hasattr(stream, name):
            return int(getattr(stream, name))
    raise TypeError(
        f"stream is a {type(stream).__name__}.\n"
        "Pass a CUDA stream, its address as an integer, or gpucoll.HOST."
    )
