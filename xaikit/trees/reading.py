"""Read an explainer's model as trees, and confirm the reading by the model's own predictions."""

from dataclasses import replace
from functools import partial

import numpy as np

from xaikit.core.adapters.estimators import unwrap
from xaikit.core.checks import Array
from xaikit.core.columnwise import split
from xaikit.core.explainer import Explainer
from xaikit.core.model import UnreadableError, model_name
from xaikit.core.readings import read_once
from xaikit.core.schema import Schema
from xaikit.trees.links import Link
from xaikit.trees.model import TreeModel
from xaikit.trees.prediction import margins
from xaikit.trees.readers import reader_for

#: Trees whose thresholds are probed, each by four rows.
N_PROBED = 6
_LARGEST = float(np.finfo(np.float32).max)


def read_trees(ex: Explainer, schema: Schema, *tables: Array) -> TreeModel:
    """The model as trees, or :class:`UnreadableError` with the reason why not.

    The model is read once. Every call checks the trees on a few rows of ``tables`` (encoded under
    ``schema``), among them those with missing, infinite and new values.
    """
    model = _read(ex)
    rows = [_telling_rows(schema, table) for table in tables or [ex.data.values]]
    _check(ex, model, schema, np.concatenate(rows))
    return model


def is_tree_model(ex: Explainer) -> bool:
    """Whether the last estimator is of a kind that has a reader. Nothing is read."""
    try:
        reader_for(unwrap(ex.adapter.source)[1])
    except UnreadableError:
        return False
    return True


@read_once
def _read(ex: Explainer) -> TreeModel:
    if ex.adapter.source is not None:
        reader_for(unwrap(ex.adapter.source)[1])  # before any work on a Pipeline's steps
    found = split(ex)
    try:
        parts = reader_for(found.final)(found.final, found.schema, ex.scale == "link")
    except UnreadableError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise UnreadableError(
            f"This {model_name(found.final)} is stored in a form that is not known: {error!r}."
        ) from error
    # Features are numbered anew, without the columns that no node tests.
    feature = parts.ensemble.nodes["feature"]
    used = np.bincount(feature) > 0
    if not used.all():
        feature[:] = (used.cumsum() - 1)[feature]
    tested = np.flatnonzero(used)
    model = TreeModel(found, tested, parts.coding, parts.ensemble, parts.link, parts.shares)
    return _for_outputs(ex, model)


def _for_outputs(ex: Explainer, model: TreeModel) -> TreeModel:
    """The model that gives just the explained outputs, from one that gives all its scores."""
    n_margins, width = len(model.ensemble.base), ex.n_scores
    if n_margins != width and (n_margins, width) != (1, 2):
        raise UnreadableError(f"The model returns {width} columns from {n_margins} sums of trees.")
    # Each output is one score, or for the other of two classes its complement or negative.
    corners = np.eye(n_margins + 1, n_margins, -1)
    picked = ex.pick_outputs(corners if n_margins == width else np.hstack([1 - corners, corners]))
    offsets, slopes = picked[0], picked[1:] - picked[0]
    at = np.abs(slopes).argmax(axis=0)
    signs = slopes[at, np.arange(len(at))]
    if np.array_equal(slopes, np.eye(n_margins)):
        return model
    if model.link is None:
        return replace(model, ensemble=model.ensemble.select(at, signs, offsets))
    return replace(model, link=partial(_picked, model.link, at, signs, offsets))


def _picked(link: Link, at: Array, signs: Array, offsets: Array, margin: Array) -> Array:
    picked: Array = signs * link(margin)[:, at] + offsets
    return picked


def odd_columns(values: Array) -> Array:
    """Which columns have missing values, and which have values too large for single precision."""
    odd = [cells.any(axis=0) for cells in _odd_cells(values)]
    return np.array(odd) if odd else np.zeros((2, values.shape[1]), bool)


def _odd_cells(values: Array) -> tuple[Array, ...]:
    if -_LARGEST <= values.min() <= values.max() <= _LARGEST:
        return ()
    return np.isnan(values), np.abs(values) > _LARGEST


def _telling_rows(schema: Schema, values: Array) -> Array:
    """A few rows, and for each column those that a model is likeliest to refuse or treat apart."""
    at = {0, len(values) // 3, 2 * len(values) // 3, len(values) - 1}
    for odd in _odd_cells(values):
        at.update(odd.argmax(axis=0).tolist())
    if not schema.all_float:  # new levels have the highest codes
        labelled = values[:, [j for j, column in enumerate(schema.columns) if column.categorical]]
        at.update(np.nan_to_num(labelled).argmax(axis=0).tolist())
    return values[sorted(at)]


def _at_thresholds(model: TreeModel, schema: Schema, rows: Array) -> Array:
    """Rows moved onto the thresholds of some roots and their children, and just beside them."""
    nodes, trees = model.ensemble.nodes, model.ensemble.trees
    roots = trees[np.arange(N_PROBED) * len(trees) // N_PROBED, 0]
    # The roots come last, so that they prevail where a child tests the same feature.
    chosen = nodes[np.concatenate([nodes["left"][roots], nodes["right"][roots], roots])]
    probes = rows[np.arange(4 * N_PROBED) % len(rows)].reshape(N_PROBED, 4, -1)
    threshold = np.clip(chosen["threshold"], -1e38, 1e38)
    single = threshold.astype(np.float32)
    double = [threshold, np.nextafter(threshold, np.inf)]
    near = np.column_stack([*double, np.nextafter(single, np.inf), np.nextafter(single, -np.inf)])
    numeric = (chosen["left"] != chosen["right"]) & (chosen["n_words"] == 0)
    numeric &= np.abs(threshold) < 1e38
    for k in np.flatnonzero(numeric):
        column = schema.columns[j := model.tested[chosen["feature"][k]]]
        if column.is_number and j not in model.coding.coders:
            values = np.floor(threshold[k]) + np.arange(4) % 2 if column.integer else near[k]
            probes[k % N_PROBED, :, j] = column.snap(values)
    return probes.reshape(4 * N_PROBED, -1)


def _check(ex: Explainer, model: TreeModel, schema: Schema, rows: Array) -> None:
    """Compare the trees with the last estimator, on these rows and on copies at thresholds."""
    found, e = model.split, model.ensemble
    try:
        inner, transformed = found.schema_for(schema), found.transform(schema, rows)
        probes = np.vstack([transformed, _at_thresholds(model, inner, transformed)])
        theirs = found.reference(schema, probes)
    except Exception as error:  # each library raises its own kinds
        raise UnreadableError(
            f"{ex.label} failed on the rows that check its trees: {error}"
        ) from error
    margin = margins(e, model.coding.features(inner, probes[:, model.tested], model.tested))

    # Allow for the model's rounding of each partial sum, and for what a link makes of that.
    scale = max(np.abs(margin).max(), np.abs(e.base).max())
    if model.link is not None:
        scale = max(1, scale) * np.maximum(1, np.abs(theirs))
    gap = np.abs(model.outputs(margin) - theirs)
    if not (gap <= max(ex.precision, 1e-14) * (16 + len(e.trees) / 2) * scale).all():
        raise UnreadableError(
            f"The trees read from this {model_name(found.final)} miss its own predictions "
            f"by up to {gap.max():.3g}."
        )
