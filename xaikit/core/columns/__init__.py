"""One column's lossless coding as float64: numbers as themselves, categories as codes.

Missing is NaN. Encoding never changes a column; it returns one that knows any new values,
under which every earlier code keeps its meaning.
"""

from xaikit.core.columns.base import Column, storage
from xaikit.core.columns.inference import infer_column
from xaikit.core.columns.labels import Boolean, Category, as_labels
from xaikit.core.columns.numeric import EXACT, Decimals, Integer, Real
from xaikit.core.columns.times import Time, as_times

__all__ = [
    "EXACT",
    "Boolean",
    "Category",
    "Column",
    "Decimals",
    "Integer",
    "Real",
    "Time",
    "as_labels",
    "as_times",
    "infer_column",
    "storage",
]
