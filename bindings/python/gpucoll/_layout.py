"""The order in which the elements of a dense array lie in memory."""

from __future__ import annotations

import functools
import hashlib
import math

C_ORDER = 0

STRIDED = -1
"""The layout of an array whose elements have gaps, overlap or run backwards."""


def _merge_axes(
    shape: tuple[int, ...], strides: tuple[int, ...]
) -> list[tuple[int, int]]:
    """The fewest axes that visit the same addresses, each as a stride and an extent."""
    axes: list[tuple[int, int]] = []
    for stride, extent in zip(strides, shape):
        if extent == 1:
            continue
        if axes and axes[-1][0] == stride * extent:
            extent *= axes.pop()[1]
        axes.append((stride, extent))
    return axes


@functools.lru_cache(maxsize=1024)
def layout_of(shape: tuple[int, ...], strides: tuple[int, ...], step: int) -> int:
    """A number that arrays share if their elements are in the same order.

    `step` is the stride of neighbouring elements, which differs between protocols.
    """
    if 0 in shape:
        return C_ORDER
    axes, expected = _merge_axes(shape, strides), step
    for stride, extent in sorted(axes):
        if stride != expected:
            return STRIDED
        expected *= extent
    if len(axes) <= 1:
        return C_ORDER
    text = repr([(int(stride // step), int(extent)) for stride, extent in axes])
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], "little") | 1


def is_in_blocks(shape: tuple[int, ...], strides: tuple[int, ...], axes: int) -> bool:
    """Whether a dense array's first `axes` axes have the strides of C order.

    Then each index into them picks one block of memory, in whatever order that is.
    """
    step = min(stride for stride, extent in zip(strides, shape) if extent > 1)
    return all(
        shape[axis] == 1 or strides[axis] == step * math.prod(shape[axis + 1 :])
        for axis in range(axes)
    )
