"""The row of medians and modes."""

from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array
from xaikit.core.columns import Column
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.schema import Table
from xaikit.overall.bins import Ordered
from xaikit.overall.sampling import Sample, population


def typical_row(ex: Explainer) -> pd.DataFrame:
    """One row with the median of each number and the commonest level of each category.

    Sample weights count and missing values do not. A median is rounded to a value that the
    column can hold. No row of the data need look like this one.

    Examples
    --------
    >>> import pandas as pd, xaikit as xk
    >>> X = pd.DataFrame({"rooms": [1, 2, 9], "area": ["east", "west", "west"]})
    >>> xk.typical_row(xk.Explainer(lambda d: 1.0 * d.rooms, X)).to_dict("records")
    [{'rooms': 2, 'area': 'west'}]
    """
    schema = Evaluator(ex).schema
    values = typical_values(ex.data, population(ex))
    return Table(schema, values[None], pd.Index(["typical"])).to_frame()


def typical_values(table: Table, rows: Sample, columns: Any = None) -> Array:
    """Codes of the median or mode of ``columns`` (by default all) among ``rows``."""
    columns = range(len(table.schema.columns)) if columns is None else columns
    return np.array(
        [_typical(table.schema.columns[j], rows.column(table, j), rows.weights) for j in columns]
    )


def _typical(column: Column, codes: Array, weights: Array) -> float:
    known = ~np.isnan(codes)
    if not known.any():
        return float(codes[0])
    if column.categorical:
        return float(np.bincount(codes[known].astype(np.intp), weights[known]).argmax())
    return float(column.snap(np.array([Ordered.of(codes, weights).median()]))[0])
