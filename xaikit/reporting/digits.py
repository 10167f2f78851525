"""Numbers and values in as many digits as a page needs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from xaikit.core.checks import Array
from xaikit.plots.style import number, value_text


def fixed(value: float, decimals: int, *, signed: bool = False) -> str:
    """With one number of decimals, a column of figures can be compared at a glance."""
    if decimals > 10:
        return number(value, signed=signed)
    rounded = round(float(value), decimals) + 0.0
    return f"{rounded:{'+' if signed and rounded else ''},.{decimals}f}".replace("-", "−")


def decimals_for(values: Array) -> int:
    """The decimals that show about a thousandth of the values' range."""
    size = float(np.ptp(values) or np.abs(values).max() or 1)
    return min(max(2 - math.floor(math.log10(size / 3)), 0), 90)


def distinct_texts(values: Sequence[Any]) -> list[str]:
    """Values in words, with more digits where four would not tell them apart."""
    texts = list(map(value_text, values))
    if len(set(texts)) < len(set(values)):
        return [f"{v:.10g}" if isinstance(v, float) else value_text(v) for v in values]
    return texts


def exact_text(value: Any) -> str:
    """A value that the reader may look for in their own table, and so is not rounded."""
    is_number = isinstance(value, float) and not math.isnan(value)
    return f"{value:.7g}".replace("-", "−") if is_number and abs(value) < 1e7 else value_text(value)
