"""Reading a DLPack capsule. It is never consumed, so dropping it frees the tensor."""

from __future__ import annotations

import ctypes
from typing import Any

CUDA_DEVICES = 2, 13  # device and managed memory
HOST_DEVICES = 1, 3  # pageable and pinned memory
KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
WHOLE_NAMES = {6: "bool", 10: "float8_e4m3", 12: "float8_e5m2"}
_READ_ONLY = 1
_COPIED = 2


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )

    def type_name(self) -> str:
        kind = KINDS.get(self.code, f"DLPack type {self.code}, bits ")
        name = WHOLE_NAMES.get(self.code, f"{kind}{self.bits}")
        return name if self.lanes == 1 else f"{name}x{self.lanes}"


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("manager", ctypes.c_void_p * 2),
        ("flags", ctypes.c_uint64),
        ("tensor", Tensor),
    )


_open = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def export(array: Any, stream: int | None) -> tuple[object, Tensor, bool]:
    """The capsule, its tensor, and whether a write to that is forbidden or lost."""
    try:
        capsule = array.__dlpack__(stream=stream, max_version=(1, 0), copy=False)
    except TypeError:  # from before DLPack 1.0
        capsule = array.__dlpack__(stream=stream)
    try:
        managed = _Versioned.from_address(_open(capsule, b"dltensor_versioned"))
    except ValueError:
        # Such a capsule has no flags, so the array's own class has to tell.
        immutable = not hasattr(array, "__setitem__")
        return capsule, Tensor.from_address(_open(capsule, b"dltensor")), immutable
    return capsule, managed.tensor, bool(managed.flags & (_READ_ONLY | _COPIED))
