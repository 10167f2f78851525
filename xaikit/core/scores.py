"""The one place that calls a model, and checks what comes back."""

from typing import Any

import numpy as np

from xaikit.core.checks import Array, listing
from xaikit.core.model import Model
from xaikit.core.schema import Schema


def call_model(
    model: Model, schema: Schema, values: Array, width: int | None = None, scratch: bool = False
) -> tuple[Array, float]:
    """Rows × columns of finite float64 scores, and the precision they were computed in."""
    if model.predict_encoded is None:
        scores = _as_numbers(model.predict(schema.decode(values, scratch=scratch)))
    else:
        scores = _as_numbers(model.predict_encoded(schema, values))
    if len(values) == 1 and scores.ndim < 2:  # models that squeeze a single row
        scores = scores.reshape(1, -1)
    if scores.ndim not in (1, 2) or len(scores) != len(values) or not scores.size:
        raise ValueError(
            f"The model returned shape {scores.shape} for {len(values)} rows. "
            "It must return one value per row, or one column per output."
        )
    precision = float(np.finfo(scores.dtype if scores.dtype.kind == "f" else float).eps)
    scores = scores.astype(float, copy=False).reshape(len(values), -1)
    if width not in (None, scores.shape[1]):
        raise ValueError(
            f"The model returned {scores.shape[1]} columns, where it first returned {width}."
        )
    if not np.isfinite(scores).all():
        raise _not_finite(schema, values, scores)
    return scores, precision


def _as_numbers(returned: Any) -> Array:
    scores = np.asarray(returned)
    if scores.dtype.kind in "biuf":
        return scores
    if scores.dtype.kind == "O" and returned is not None:
        try:
            if not any(isinstance(score, str) for score in scores.flat):
                return scores.astype(float)
        except (TypeError, ValueError):
            pass
    raise ValueError(
        f"The model must return numbers, but returned {listing(scores.ravel()[:3])}. "
        "For a classifier, return probabilities instead of labels."
    )


def _not_finite(schema: Schema, values: Array, scores: Array) -> ValueError:
    bad = np.flatnonzero(~np.isfinite(scores).all(axis=1))
    row = values[bad[:1]]
    cells = [f"{c.name}={c.values(row[:, j])[0]!r}" for j, c in enumerate(schema.columns[:12])]
    # A missing value that the model took in other rows is not the likely cause.
    gaps = np.isnan(row[0]) & ~np.isnan(np.delete(values, bad, axis=0)).any(axis=0)
    absent = [name for name, is_gap in zip(schema.names, gaps, strict=True) if is_gap]
    remedy = (
        f"That row lacks {listing(absent)}: impute inside the model, or drop such rows."
        if absent
        else "Methods mix values from different rows, so the model must accept any such mix."
    )
    return ValueError(
        f"The model returned {'NaN' if np.isnan(scores[bad[0]]).any() else 'infinity'} for "
        f"{len(bad)} of {len(scores)} rows, first for ({', '.join(cells)}). {remedy}"
    )
