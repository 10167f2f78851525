"""An explainer's model as the functions in ``R/frames.R`` take it: a layout and a callback."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.columns import Column
from xaikit.core.evaluator import Evaluator


def model_for_r(
    run: Evaluator,
    output: int,
    columns: Sequence[int] | None = None,
    held: Array | None = None,
    *,
    integers: bool = False,
) -> dict[str, Any]:
    """One output of the model. R sees only ``columns``; the others keep the values in ``held``.

    Numbers go as doubles, unless ``integers`` asks for R's own treatment of integer columns.
    """
    seen = list(range(len(run.schema.columns)) if columns is None else columns)

    def predict(codes: Array) -> Array:
        values = np.empty((len(codes), len(run.schema.columns)))
        if held is not None:
            values[:] = held
        values[:, seen] = np.where(np.isnan(codes), np.nan, codes)  # R's NA is a NaN of its own
        return run.predict(values, scratch=True)[:, output]

    classification = run.ex.task == "classification" and run.ex.scale == "response"
    return {
        "predict": predict,
        "layout": layout([run.schema.columns[j] for j in seen], integers=integers),
        "task": "classification" if classification else "regression",
    }


def layout(columns: Sequence[Column], *, integers: bool = False) -> dict[str, Array]:
    def kind(column: Column) -> str:
        if column.categorical:
            return "logical" if column.boolean else "factor"
        return "integer" if column.integer and integers else "double"

    return {
        "kind": np.array([kind(column) for column in columns]),
        "levels": np.array([len(getattr(column, "levels", ())) for column in columns]),
    }
