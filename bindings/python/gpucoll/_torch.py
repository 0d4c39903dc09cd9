"""What PyTorch must be told of a call. This never imports it: the program does."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., object])

COMPILER = "torch._dynamo"
"""The module that torch.compile loads before it traces anything."""


def count_write(tensor: Any) -> None:
    """Make autograd refuse the tensor's old values, if it saved them."""
    if not tensor.is_inference():  # such a tensor has no counter, and is never saved
        sys.modules["torch"].autograd.graph.increment_version(tensor)


@functools.cache
def _overwrite() -> Any:
    base: Any = sys.modules["torch"].autograd.Function

    class Overwritten(base):  # type: ignore[misc]
        @staticmethod
        def forward(context: Any, tensor: Any, call: str) -> Any:
            context.call = call
            context.mark_dirty(tensor)
            return tensor

        @staticmethod
        def backward(context: Any, _: Any) -> None:
            raise RuntimeError(
                f"gpucoll's {context.call} modified a tensor in place, and has no"
                " derivative.\nCall it in a torch.autograd.Function of your own, or"
                " under torch.no_grad() to pass the gradient through unchanged."
            )

    return Overwritten.apply


def record_write(tensor: Any, call: str, only_adds: bool) -> None:
    """Count a write, and stop gradients from reaching a history that is now false.

    A call that only adds other ranks' values leaves the history true, as add_() does.
    """
    count_write(tensor)
    if only_adds or not tensor.requires_grad:
        return
    if sys.modules["torch"].is_grad_enabled():
        whole = tensor if tensor._base is None else tensor._base
        if not whole.is_leaf:
            _overwrite()(whole, call)


_untraced: dict[object, Callable[..., object]] = {}


def untraced(function: Callable[..., object]) -> Callable[..., object]:
    """The function, as torch.compile runs it between two graphs, on real tensors."""
    if function not in _untraced:
        _untraced[function] = sys.modules["torch"].compiler.disable(function)
    return _untraced[function]


def eager(function: Function) -> Function:
    """Mark a function that torch.compile must not trace."""

    @functools.wraps(function)
    def call(*arguments: object, **options: object) -> object:
        run = untraced(function) if COMPILER in sys.modules else function
        return run(*arguments, **options)

    return cast(Function, call)
