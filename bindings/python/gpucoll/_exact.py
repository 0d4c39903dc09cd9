"""The arrays of an exact sum or dot product, and the fields that their shapes give."""

from __future__ import annotations

import math
import sys
from typing import TYPE_CHECKING

from ._arrays import HOST, Array, describe, stream_handle
from ._call import Call
from ._layout import C_ORDER, is_in_blocks
from ._library import TYPES

if TYPE_CHECKING:
    from ._communicator import Communicator

_TYPES = {
    "exact_sum": ("float32", "float64", "complex64", "complex128"),
    "exact_dot": ("float32", "float64"),
}


class ExactCall(Call):
    """Its `arguments` are C's. Ranks do not compare layouts, since no sum has an order."""

    def __init__(
        self,
        comm: Communicator,
        name: str,
        inputs: dict[str, object],
        results: object,
        *,
        stream: object = None,
        async_op: bool = False,
        **unknown: object,
    ) -> None:
        self._comm, self._name, self._async = comm, name, async_op
        self._check_meaning(inputs, unknown)
        wanted = None if stream is None else stream_handle(stream)
        target = describe(results, wanted, name, "results")
        likely = target.stream if wanted is None else wanted
        sources = {role: describe(a, likely, name, role) for role, a in inputs.items()}
        self._arrays = [*sources.values(), target]
        self._tensor, self._only_adds, self._layout = target.tensor, False, C_ORDER
        self._stream = self._choose_stream(wanted)
        self._on_gpu = comm.device is not None and not (
            self._stream == target.stream == HOST
        )
        self._check_types(sources, target)
        if len(sources) == 2:
            self._check_factors(*sources.values())
        self.arguments = (
            *(source.address for source in sources.values()),
            self._count_terms(next(iter(sources)), self._arrays[0], target),
            math.prod(target.shape),
            target.address,
            TYPES[target.dtype],
        )

    def _check_meaning(
        self, inputs: dict[str, object], keywords: dict[str, object]
    ) -> None:
        """Refuse what NumPy's sum would heed."""
        if "dtype" in keywords:
            # There it converts, and in our other calls it takes the bytes.
            raise self._refusal(
                "dtype= does not apply",
                "Convert the arrays, or pass views of that type",
            )
        if keywords:
            raise TypeError(
                f"{self._name}: there is no keyword {next(iter(keywords))}=.\n"
                "It takes stream= and async_op=. The shape of results picks the axes."
            )
        masked = sys.modules.get("numpy.ma")
        for role, array in inputs.items():
            if masked and isinstance(array, masked.MaskedArray):
                raise self._refusal(
                    f"{role} is a masked array, whose mask would be ignored",
                    "Pass its .filled(0)",
                )

    def _check_types(self, sources: dict[str, Array], results: Array) -> None:
        known = _TYPES[self._name]
        for role, source in sources.items():
            if source.dtype not in known:
                raise self._refusal(
                    f"{role} is {source.dtype}, which is not supported",
                    "Pass the real and imaginary parts as real arrays"
                    if source.dtype.startswith("complex")
                    else f"Convert it to one of {', '.join(known)}, in this machine's"
                    " byte order",
                )
            if source.dtype != results.dtype:
                raise self._refusal(
                    f"{role} is {source.dtype} and results is {results.dtype}",
                    "Pass arrays of one type",
                )

    def _check_factors(self, x: Array, y: Array) -> None:
        if x.shape != y.shape and (x.nbytes or y.nbytes):
            raise self._refusal(
                f"x has shape {tuple(x.shape)} and y has shape {tuple(y.shape)}",
                "Pass arrays of one shape",
            )
        if x.layout != y.layout:
            raise self._refusal(
                "x and y differ in layout",
                "Put both in C order, with ascontiguousarray() or .contiguous()",
            )

    def _count_terms(self, role: str, values: Array, results: Array) -> int:
        """The elements in each of this rank's fields."""
        if results.layout != C_ORDER:
            raise self._refusal(
                "results is not in C order", "Make it with empty(), in that order"
            )
        if not values.nbytes:
            return 0
        axes = len(results.shape)
        while axes and results.shape[axes - 1] == 1:
            axes -= 1
        if values.shape[:axes] != results.shape[:axes]:
            raise self._refusal(
                f"{role} has shape {tuple(values.shape)}"
                f" and results has shape {tuple(results.shape)}",
                f"Give results the shape of the leading axes of {role},"
                " or one element for the sum of all",
            )
        if values.layout and not is_in_blocks(values.shape, values.strides, axes):
            raise self._refusal(
                f"the fields of {role} do not lie one after another in memory",
                "Pass a copy from ascontiguousarray() or .contiguous(). If the fields"
                " are the columns of an array in Fortran order, pass its .T",
            )
        return math.prod(values.shape[axes:])
