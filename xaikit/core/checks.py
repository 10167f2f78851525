"""Argument checks made at the door, so that mistakes fail early and name their cause."""

import difflib
import math
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def listing(items: Iterable[Any], limit: int = 8) -> str:
    """Items as a comma-separated list short enough for a message."""
    shown = [repr(plain(item)) for item in items]
    rest = f" and {len(shown) - limit} more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + rest


def plain(value: Any) -> Any:
    """A NumPy number, boolean or string as its Python equivalent."""
    is_plain = isinstance(value, np.generic) and value.dtype.kind in "biufU"
    return value.item() if is_plain else value


def unknown(what: str, value: Any, options: Collection[Any]) -> ValueError:
    """The error for a name that is not among ``options``, with the nearest match."""
    by_text = {str(option): option for option in options}
    near = difflib.get_close_matches(str(value), by_text, n=1)
    hint = f" Did you mean {plain(by_text[near[0]])!r}?" if near else ""
    return ValueError(f"Unknown {what} {plain(value)!r}.{hint} Choose from {listing(options, 20)}.")


def check_option(name: str, value: Any, options: Collection[Any]) -> None:
    if value not in list(options):
        raise unknown(name, value, options)


def check_count(name: str, value: Any, minimum: int = 1) -> int:
    """A whole number of at least ``minimum``; ``1e5`` counts as whole."""
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not whole or value < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")
    return int(value)


def check_positive(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be a positive number, not {value!r}.")
    return float(value)


def check_weights(name: str, weights: Any, size: int, per: str = "row") -> Array:
    """Finite, non-negative weights that are not all zero, one ``per`` item."""
    try:
        array = np.array(weights, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be numbers, one per {per}.") from None
    if array.shape != (size,):
        raise ValueError(f"{name} needs one number per {per} ({size}), not shape {array.shape}.")
    if not np.isfinite(array).all() or (array < 0).any() or not array.any():
        raise ValueError(f"{name} must be finite, not negative, and not all zero.")
    return array


def check_scale(*outputs: Array, digits: int = 140) -> None:
    """Variances are squares, which would overflow, or vanish and pass for exactness."""
    size = max(float(np.abs(array).max()) for array in outputs)
    if size and not 10.0**-digits < size < 10.0**digits:
        raise ValueError(
            f"Variances cannot be computed for outputs of size {size:.0e}. Rescale the "
            "model's outputs, or take their logarithm."
        )


def evenly(n_rows: int, count: int) -> Array:
    """``count`` positions of rows to check, from the first to the last. Few rows repeat."""
    return np.arange(count) * (n_rows - 1) // max(1, count - 1)


def read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array
