"""The settings that all numba kernels share."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])
_INNER = {"fastmath": {"reassoc", "contract", "nsz"}, "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. Arithmetic stays IEEE, so NaN keeps its meaning."""
    return cast(Function, _compile(function, {}))


def inner_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and whose sums may be reordered so that they vectorise.

    It counts no references to its arrays. Counting takes an atomic operation at each slice and
    call, several times the cost of a step down a tree.
    """
    return cast(Function, _compile(function, _INNER))


def inlined_kernel(function: Function) -> Function:
    """An inner kernel merged into its caller, where passing its arrays would cost more."""
    return cast(Function, _compile(function, {**_INNER, "forceinline": True}))


def ordered_kernel(function: Function) -> Function:
    """An inlined kernel that keeps its order. Free to reorder, LLVM moves divisions into loops."""
    options = {**_INNER, "forceinline": True, "fastmath": {"contract", "nsz"}}
    return cast(Function, _compile(function, options))


def _compile(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    options = {"nogil": True, "no_cfunc_wrapper": True, "error_model": "numpy", **options}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the installation nor the user's cache can be written
        return numba.njit(**options)(function)
