"""Read an explainer's model as trees, and confirm the reading by the model's own predictions."""

from dataclasses import replace
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from xaikit.core.adapters import adapt
from xaikit.core.adapters.estimators import unwrap
from xaikit.core.checks import Array
from xaikit.core.columnwise import split
from xaikit.core.explainer import Explainer
from xaikit.core.model import UnreadableError, model_name
from xaikit.core.schema import Schema
from xaikit.core.scores import call_model
from xaikit.trees.coding import is_number
from xaikit.trees.links import Link
from xaikit.trees.model import TreeModel
from xaikit.trees.prediction import margins
from xaikit.trees.readers import reader_for
from xaikit.trees.readers.parts import Parts

#: Trees whose thresholds are probed, each by four rows.
N_PROBED = 6
_LARGEST = float(np.finfo(np.float32).max)

#: Each explainer's trees with the size of their margins, or the reason why it has none.
_READ: WeakKeyDictionary[Explainer, tuple[TreeModel, float] | str] = WeakKeyDictionary()


def read_trees(ex: Explainer, schema: Schema, *tables: Array) -> TreeModel:
    """The model as trees, or :class:`UnreadableError` with the reason why not.

    The model is read once. Every call checks the trees on a few rows of ``tables`` (encoded under
    ``schema``), among them those with missing, infinite and new values.
    """
    found = _READ.get(ex)
    if isinstance(found, str):
        raise UnreadableError(found)
    rows = np.concatenate([_telling_rows(schema, table) for table in tables or [ex.data.values]])
    if found is None:
        model, size, ours = _read(ex, schema, rows)
        _READ[ex] = model, size
        if not model.split.steps:  # these rows were among the probes
            return model
    else:
        (model, size), ours = found, None
    try:
        expected = ex.predict_encoded(schema, rows)
    except Exception as error:  # each library raises its own kinds
        raise _refused(ex, error) from error
    _compare(ex, model, size, model.predict(schema, rows) if ours is None else ours, expected)
    return model


def is_tree_model(ex: Explainer) -> bool:
    """Whether the last estimator is of a kind that has a reader. Nothing is read."""
    try:
        reader_for(unwrap(ex.adapter.source)[1])
    except UnreadableError:
        return False
    return True


def _read(ex: Explainer, schema: Schema, rows: Array) -> tuple[TreeModel, float, Array]:
    """The trees, the size of their margins, and their outputs for the rows."""
    if ex.adapter.source is not None:
        reader_for(unwrap(ex.adapter.source)[1])  # before any work on a Pipeline's steps
    found = split(ex)
    inner = found.schema_for(schema)
    try:
        parts = reader_for(found.final)(found.final, inner, ex.scale == "link")
    except UnreadableError as error:
        _READ[ex] = str(error)
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise UnreadableError(
            f"This {model_name(found.final)} is stored in a form that is not known: {error!r}."
        ) from error

    adapter = ex.adapter
    try:
        if found.steps:
            names = list(inner.names) if inner.named else None
            adapter = adapt(found.final, None, ex.scale, names)
        transformed = found.transform(schema, rows)
        probes = np.vstack([transformed, _at_thresholds(parts, inner, transformed)])
        batches = np.array_split(probes, -(-len(probes) // ex.batch_size))
        scores = np.vstack([call_model(adapter, inner, batch)[0] for batch in batches])
    except Exception as error:
        raise _refused(ex, error) from error

    model = TreeModel(found, parts.coding, parts.ensemble, parts.link)
    model = _for_outputs(ex, model, scores.shape[1])
    margin = margins(model.ensemble, model.coding.features(inner, probes))
    size = max(np.abs(margin).max(), np.abs(model.ensemble.base).max())
    _compare(ex, model, size, model.outputs(margin), ex.pick_outputs(scores))
    return model, size, model.outputs(margin[: len(rows)])


def _for_outputs(ex: Explainer, model: TreeModel, width: int) -> TreeModel:
    """The model that gives just the explained outputs, from one that gives all its scores."""
    n_margins = len(model.ensemble.base)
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


def _at_thresholds(parts: Parts, schema: Schema, rows: Array) -> Array:
    """Rows moved onto the thresholds of some roots and their children, and just beside them."""
    nodes, trees = parts.ensemble.nodes, parts.ensemble.trees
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
    for k, j in zip(np.flatnonzero(numeric), chosen["feature"][numeric].tolist(), strict=True):
        column = schema.columns[j]
        if is_number(column) and not column.categorical and j not in parts.coding.coders:
            values = np.floor(threshold[k]) + np.arange(4) % 2 if column.integer else near[k]
            probes[k % N_PROBED, :, j] = column.snap(values)
    return probes.reshape(4 * N_PROBED, -1)


def _compare(ex: Explainer, model: TreeModel, size: float, ours: Array, theirs: Array) -> None:
    """Allow for the model's rounding of each partial sum, and for what a link makes of that."""
    slope = 1.0 if model.link is None else np.maximum(1, np.abs(theirs))
    scale = np.maximum(size * slope, np.abs(theirs) if model.link is None else slope)
    tolerance = max(ex.precision, 1e-14) * (16 + len(model.ensemble.trees) / 2) * scale
    gap = np.abs(ours - theirs)
    if not (gap <= tolerance).all():
        raise UnreadableError(
            f"The trees read from this {model_name(model.split.final)} miss its own predictions "
            f"by up to {gap.max():.3g}."
        )


def _refused(ex: Explainer, error: Exception) -> UnreadableError:
    return UnreadableError(f"{ex.label} failed on the rows that check its trees: {error}")
