"""The settings that all numba kernels share."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])
_SUMMING = {"fastmath": {"reassoc", "contract", "nsz"}}


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. Arithmetic stays IEEE, so NaN keeps its meaning."""
    return cast(Function, _compile(function, {}))


def summing_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered, which lets dot products vectorise."""
    return cast(Function, _compile(function, _SUMMING))


def inner_kernel(function: Function) -> Function:
    """A summing kernel that allocates nothing, and so counts no references to its arrays.

    Counting takes an atomic operation at each slice and call, several times the cost of a step
    down a tree.
    """
    return cast(Function, _compile(function, {**_SUMMING, "_nrt": False}))


def _compile(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the installation nor the user's cache can be written
        return numba.njit(**options)(function)
