"""An explainer's model as the functions in ``R/frames.R`` take it: a layout and a predictor."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from r_bridge.models import Scorer, Stored
from r_bridge.tables import recipes_of
from xaikit.core.checks import Array
from xaikit.core.columns import Column
from xaikit.core.evaluator import Evaluator


def model_for_r(
    run: Evaluator,
    output: int | slice,
    columns: Sequence[int] | None = None,
    held: Array | None = None,
    *,
    integers: bool = False,
    ordered: bool = False,
) -> dict[str, Any]:
    """The model's ``output``. R sees only ``columns``; the others keep the values in ``held``.

    R calls a Python model back, and predicts with an R model by itself. Numbers go as doubles
    and categories as plain factors, unless ``integers`` or ``ordered`` ask for R's own treatment
    of such columns.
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
        "native": _native(run, output, seen, held),
        "layout": layout([run.schema.columns[j] for j in seen], integers=integers, ordered=ordered),
        "task": "classification" if classification else "regression",
    }


def _native(run: Evaluator, output: int | slice, seen: list[int], held: Array | None) -> Any:
    """What the worker needs to predict without Python, if it can."""
    scorer = run.ex.adapter.predict
    if not (isinstance(scorer, Scorer) and isinstance(scorer.engine, Stored)):
        return None
    names, recipes = recipes_of(run.schema)
    # The output is one of the model's columns, or one minus its only column.
    width = run.ex.n_scores
    picked = run.ex.pick_outputs(np.eye(width + 1, width, -1))[:, output]
    return {
        "stored": scorer.engine.for_r,
        "scale": scorer.scale,
        "names": names,
        "recipes": recipes,
        "seen": np.array(seen) + 1,
        "held": np.full(len(run.schema.columns), np.nan) if held is None else held,
        "intercept": picked[0],
        "weights": picked[1:] - picked[0],
    }


def varies(values: Array) -> Array:
    """Which columns have two values or more. R's packages stop at the others."""
    found: Array = np.fmin.reduce(values) < np.fmax.reduce(values)
    return found


def layout(
    columns: Sequence[Column], *, integers: bool = False, ordered: bool = False
) -> dict[str, Array]:
    def kind(column: Column) -> str:
        if ordered and getattr(column, "ordered", False):
            return "ordered"
        if column.categorical:
            return "logical" if column.boolean else "factor"
        return "integer" if column.integer and integers else "double"

    return {
        "kind": np.array([kind(column) for column in columns]),
        "levels": np.array([len(getattr(column, "levels", ())) for column in columns]),
    }
