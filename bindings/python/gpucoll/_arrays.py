"""Where an array's elements lie, through whichever protocol it has, with no copy."""

from __future__ import annotations

import ctypes
import functools
import math
import re
import sys
from typing import Any, NamedTuple

from . import _dlpack
from ._errors import ArgumentError
from ._layout import C_ORDER, STRIDED, layout_of

HOST = -1
"""The stream of calls on host arrays."""

OBJECTS = "object"
"""The type of an array that holds references, which mean nothing to another rank."""

_LEGACY_STREAM = 1  # what both protocols call stream 0
_OUTPUTS = "recv", "results"
_WITH_STRIDES = 0x18  # PyBUF_STRIDES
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
    layout: int
    read_only: bool
    owner: object  # while this lives, the memory stays where it is
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()  # in any unit, and only if it is not in C order
    pooled: bool = False  # its memory is reused only by later work on its stream
    tensor: Any = None  # if it is PyTorch's


class _Unfit(Exception):
    """What is wrong with an array, then the remedy."""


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


def _buffer_address(view: memoryview) -> int:
    """ctypes has no way to it but the C API. A Py_buffer starts with the address."""
    py_buffer = (ctypes.c_size_t * 16)()
    ctypes.pythonapi.PyObject_GetBuffer(
        ctypes.py_object(view), py_buffer, _WITH_STRIDES
    )
    address: int = py_buffer[0]
    ctypes.pythonapi.PyBuffer_Release(py_buffer)
    return address


def _from_buffer(view: memoryview) -> Array:
    nbytes, read_only, shape = view.nbytes, view.readonly, view.shape or ()
    strides: tuple[int, ...] = ()
    if not nbytes:
        address, layout = 0, C_ORDER
    elif view.suboffsets:
        address, layout = 0, STRIDED
    elif read_only or not view.c_contiguous:
        address, strides = _buffer_address(view), view.strides or ()
        layout = layout_of(shape, strides, view.itemsize)
    else:
        address, layout = ctypes.addressof(ctypes.c_char.from_buffer(view)), C_ORDER
    dtype = _buffer_type(view.format, view.itemsize)
    return Array(address, nbytes, dtype, HOST, layout, read_only, view, shape, strides)


def own_type(dtype: object) -> str:
    """Our name for a type of NumPy, PyTorch or ml_dtypes."""
    name = dtype.__name__ if isinstance(dtype, type) else str(dtype)
    return name.removeprefix("torch.").removesuffix("fn")


_tensor_type = functools.cache(own_type)


def _unresolved(kind: str, method: str) -> _Unfit:
    return _Unfit(
        f"is a {kind} view, whose memory holds other values than it shows.\n"
        f"Replace it with its {method}(), and read any result from that."
    )


def _transform_of(torch: Any, tensor: Any) -> str | None:
    """What is recording or differentiating PyTorch's own operations on the tensor."""
    if torch.jit.is_tracing():
        return "torch.jit.trace"
    if torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY) is not None:
        return "make_fx"
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        return "a transform of torch.func"
    forward = torch.autograd.forward_ad
    if forward._current_level >= 0 and forward.unpack_dual(tensor).tangent is not None:
        return "forward-mode differentiation"
    return None


def _from_torch(torch: Any, tensor: Any) -> Array:
    """Its protocols refuse bfloat16 or a tensor with a gradient, and name no stream."""
    stream, layout = HOST, C_ORDER
    if tensor.is_cuda:
        stream = torch.cuda.current_stream(tensor.device).cuda_stream
    elif not tensor.is_cpu:
        raise TypeError(
            f"a tensor on {tensor.device} is in neither host nor CUDA memory"
        )
    if tensor.layout != torch.strided:
        raise TypeError(f"the tensor is {tensor.layout}.\nPass its to_dense().")
    if transform := _transform_of(torch, tensor):
        raise _Unfit(
            f"is under {transform}, which would not see the call.\n"
            "Make the call outside the transformed function, or use torch.compile."
        )
    if tensor.is_conj():
        raise _unresolved("conjugate", "resolve_conj")
    if tensor.is_neg():
        raise _unresolved("negative", "resolve_neg")
    shape, strides = tensor.shape, ()
    if not tensor.is_contiguous():
        strides = tensor.stride()
        layout = layout_of(tuple(shape), strides, 1)
    address, dtype = tensor.data_ptr(), _tensor_type(tensor.dtype)
    owner = tensor.untyped_storage()  # which an assignment to tensor.data would free
    return Array(
        address,
        tensor.nbytes,
        dtype,
        stream,
        layout,
        False,
        owner,
        shape,
        strides,
        True,
        tensor,
    )


def _from_interface(array: object, interface: dict[str, Any], stream: int) -> Array:
    """NumPy's array interface, of which CUDA's is a copy."""
    address, read_only = interface["data"]
    shape, code = tuple(interface["shape"]), interface["typestr"]
    digits = code[2:].partition("[")[0]  # a time has its unit in brackets
    size = int(digits) * (4 if code[1] == "U" else 1) if digits.isdigit() else 0
    dtype = "bool" if code == "|b1" else repr(code)
    if code[1] == "O" or getattr(getattr(array, "dtype", None), "hasobject", False):
        dtype = OBJECTS
    elif code[0] != ">" and (code[1] == "V" or code[1:] == "f1"):
        dtype = own_type(getattr(array, "dtype", dtype))  # it has no code of its own
    elif code[0] != ">" and code[1] in _KINDS:
        dtype = f"{_KINDS[code[1]]}{8 * size}"
    layout = C_ORDER if interface.get("mask") is None else STRIDED
    strides = tuple(interface.get("strides") or ())
    if layout == C_ORDER and strides:
        layout = layout_of(shape, strides, size)
    nbytes = math.prod(shape) * size
    read_only = read_only or "__ref" in interface  # a NumPy scalar shows a copy
    owner, pooled = (array, interface), type(array).__module__ == "cupy"
    return Array(
        address or 0,
        nbytes,
        dtype,
        stream,
        layout,
        read_only,
        owner,
        shape,
        strides,
        pooled,
    )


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
    shape = tuple(tensor.shape[: tensor.ndim])
    strides = tuple(tensor.strides[: tensor.ndim]) if tensor.strides else ()
    layout = layout_of(shape, strides, 1) if strides else C_ORDER
    return Array(
        tensor.data + tensor.byte_offset,
        math.prod(shape) * tensor.bits * tensor.lanes // 8,
        tensor.type_name(),
        stream,
        layout,
        read_only,
        (array, capsule),
        shape,
        strides,
    )


def _from_jax(array: Any, stream: int | None) -> Array:
    """It is immutable and may be unfinished, which not all of its protocols tell."""
    if not hasattr(array, "block_until_ready"):
        raise _Unfit("is being traced by JAX.\nMake the call outside jax.jit.")
    return _from_dlpack(array.block_until_ready(), stream)._replace(read_only=True)


def _from_cuda(array: Any, interface: dict[str, Any], stream: int | None) -> Array:
    own = interface.get("stream")
    if own is None and hasattr(array, "__dlpack__") and "stream" not in interface:
        # Before version 3 the interface is silent on pending work, and DLPack is not.
        return _from_dlpack(array, stream)._replace(read_only=interface["data"][1])
    own = 0 if own is None or own == _LEGACY_STREAM else own
    return _from_interface(array, interface, own)


def _inspect(array: Any, stream: int | None) -> Array | None:
    torch, jax = sys.modules.get("torch"), sys.modules.get("jax")
    if torch and isinstance(array, torch.Tensor):
        return _from_torch(torch, array)
    if jax and isinstance(array, jax.Array):
        return _from_jax(array, stream)
    if interface := getattr(array, "__cuda_array_interface__", None):
        return _from_cuda(array, interface, stream)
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
    """Describe the argument `role` of `call`, which writes to it if it is an output."""
    try:
        found = _inspect(array, stream)
    except _Unfit as flaw:
        raise ArgumentError(f"{call}: {role} {flaw}") from None
    if found is None:
        raise TypeError(
            f"{call}: {role} is a {type(array).__name__}, not an array.\nPass an object"
            " with the buffer protocol, the CUDA array interface or DLPack."
        )
    if found.layout == STRIDED:
        raise ArgumentError(
            f"{call}: {role} is strided: its elements have gaps, overlap or run"
            " backwards.\n"
            "Pass a contiguous copy, from ascontiguousarray() or .contiguous()."
            + (" Copy the result back from it afterwards." if role in _OUTPUTS else "")
        )
    if found.read_only and role in _OUTPUTS:
        raise ArgumentError(
            f"{call}: {role} is read-only.\n"
            f"Pass a writable array as {role}, such as one of NumPy, CuPy or PyTorch."
        )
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
