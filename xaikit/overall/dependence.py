"""Partial dependence: the mean of the rows' ceteris-paribus profiles.

J. Friedman (2001), "Greedy function approximation", section 8.2. The profiles themselves are the
ICE curves of A. Goldstein et al. (2015), "Peeking inside the black box".
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, check_count, check_option
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.grids import GRID_SIZE, automatic_grid, recorded_grid
from xaikit.core.provenance import Provenance
from xaikit.core.randomness import generator, resolve_seed
from xaikit.core.schema import Table
from xaikit.local.profiles import Profiles
from xaikit.overall.alterations import Alterer
from xaikit.overall.effects import Effects, count_near, grid_tables
from xaikit.overall.mean_curves import mean_curves
from xaikit.overall.row_groups import recorded_groups, split_rows
from xaikit.overall.sampling import Sample, check_max_rows, check_size, population
from xaikit.overall.terms import (
    Term,
    check_points,
    given_grids,
    recorded_terms,
    resolve_terms,
    tried_values,
)
from xaikit.overall.typical import typical_values

PAIR_GRID_SIZE = 20
#: Predictions kept as ICE curves unless the caller says otherwise (64 MB).
INDIVIDUAL_CELLS = 2**23
MAX_INDIVIDUAL_CELLS = 2**28


def partial_dependence(
    ex: Explainer,
    *,
    features: Any = None,
    grid: Any = None,
    spacing: str = "uniform",
    method: str = "average",
    center: Any = False,
    by: Any = None,
    max_rows: int | None = 1000,
    max_curves: int | None = None,
    draws: Any = None,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> Effects:
    """PD_j(z) = the mean over rows x of f(x with feature j set to z).

    Parameters
    ----------
    ex
        The explainer. Its sample weights weigh the rows.
    features
        A feature, a pair as a tuple ``("a", "b")``, or a list of either. By default every
        feature, or those that ``grid`` names.
    grid, spacing
        As in :func:`ceteris_paribus`. By default 101 points, or 20 for each feature of a pair.
    method
        ``"average"`` over the rows, or ``"typical"`` for the profile of :func:`typical_row`.
    center
        True starts every curve at zero; ``{feature: value}`` makes it zero at that value.
    by
        A feature, or one label per row. Each group gets its own curve and an equal part of
        ``max_rows``. A number with more than 8 values is cut at its quartiles.
    max_rows
        Average over a sample of this many rows; None uses all.
    max_curves
        The most ICE curves to keep in ``individual``. By default, as many as fit in 64 MB.
    draws
        The positions of the rows to average over, in place of a random sample.
    random_state, n_jobs
        The seed of the sample, and the number of joblib workers.

    Examples
    --------
    >>> import pandas as pd, xaikit as xk
    >>> X = pd.DataFrame({"u": [0.0, 4.0], "w": [1.0, 3.0]})
    >>> ex = xk.Explainer(lambda d: d.u * d.w, X)
    >>> xk.partial_dependence(ex, features="u", grid=3).to_frame().effect.tolist()
    [0.0, 4.0, 8.0]
    """
    run = Alterer(ex)
    check_option("method", method, ("average", "typical"))
    terms = resolve_terms(run.schema, features, grid)
    max_rows, seed = check_max_rows(max_rows), resolve_seed(random_state)
    grids, grid = _grids(run, terms, grid, spacing)
    anchors, everything = _anchors(run, grids, center), population(ex)
    by_group = split_rows(run, everything if draws is None else population(ex, draws), by)
    if method == "typical":
        values = np.array([typical_values(ex.data, rows) for rows in by_group.values()])
        labels = ["typical"] if by is None else list(by_group)
        table = Table(run.schema, values, pd.Index(labels, tupleize_cols=False))
        samples = [Sample(np.array([g]), np.ones(1)) for g in range(len(by_group))]
    else:
        size = None if max_rows is None or draws is not None else max(2, max_rows // len(by_group))
        table = ex.data
        samples = [rows.draw(size, generator(seed, g)) for g, rows in enumerate(by_group.values())]
    n_used, sizes = sum(map(len, samples)), {t: [*map(len, axes)] for t, axes in grids.items()}
    expected = n_used * sum(map(math.prod, sizes.values()))
    check_size(expected, "Lower max_rows or grid, or name fewer features.")
    check_points(run, sizes, len(samples))
    singles = {term[0]: axes[0] for term, axes in grids.items() if len(term) == 1}
    n_curves = _n_curves(max_curves, n_used, sum(map(len, singles.values())) * len(ex.outputs))
    kept = [np.zeros(len(sample), bool) for sample in samples]
    for g, keep in enumerate(kept):
        keep[generator(seed, g, 1).choice(len(keep), n_curves * len(keep) // n_used, False)] = True
    run.choose_route(expected, tried_values(grids, anchors))
    effect, stderr, curves = mean_curves(run, table, samples, kept, grids, anchors, n_jobs)

    arguments = {
        "features": recorded_terms(run.schema, terms),
        "grid": grid,
        "spacing": spacing,
        "method": method,
        "center": center,
        "by": recorded_groups(run.schema, by),
        "max_rows": max_rows,
        "max_curves": max_curves,
        "draws": None if draws is None else np.array(draws),
    }
    quantity = "partial dependence" if method == "average" else "profile of the typical row"
    provenance = run.provenance("partial_dependence", quantity, arguments, method=method, seed=seed)
    rows = table.take(np.concatenate([s.positions[k] for s, k in zip(samples, kept, strict=True)]))
    individual = _individual(run, provenance, rows, singles, curves, bool(anchors))
    return Effects(
        subject=run.subject,
        provenance=provenance,
        kind="partial" if method == "average" else "typical",
        grids=grid_tables(run, grids),
        effect=effect,
        stderr=stderr,
        counts=np.array([count_near(run, members, grids) for members in by_group.values()]),
        groups=tuple(by_group),
        centered=bool(anchors),
        individual=individual,
        individual_groups=np.repeat(np.arange(len(kept)), [keep.sum() for keep in kept]),
        n_used=n_used if method == "average" else len(everything),
        n_rows=len(everything),
    )


def _n_curves(max_curves: Any, n_rows: int, cells: int) -> int:
    """How many ICE curves to keep, of so many ``cells`` each."""
    if max_curves is None:
        return min(n_rows, INDIVIDUAL_CELLS // cells) if cells else 0
    n_curves = min(n_rows, check_count("max_curves", max_curves, 0)) if cells else 0
    if n_curves * cells > MAX_INDIVIDUAL_CELLS:
        raise ValueError(
            f"{n_curves:,} ICE curves hold {n_curves * cells:,} numbers, over the limit of "
            f"{MAX_INDIVIDUAL_CELLS:,}. Lower max_curves or grid, or name fewer features."
        )
    return n_curves


def _grids(
    run: Evaluator, terms: list[Term], grid: Any, spacing: str
) -> tuple[dict[Term, list[Array]], Any]:
    """Each term's grids, and ``grid`` as it is recorded."""
    size, given = given_grids(run, grid, spacing, 0)
    data = run.ex.data.values

    def axis(j: int, default: int) -> Array:
        if j in given:
            return given[j]
        return automatic_grid(run.schema.columns[j], data[:, j], size or default, spacing)

    grids = {
        term: [axis(j, GRID_SIZE if len(term) == 1 else PAIR_GRID_SIZE) for j in term]
        for term in terms
    }
    return grids, None if grid is None else recorded_grid(run, grid, given)


def _anchors(
    run: Evaluator, grids: dict[Term, list[Array]], center: Any
) -> dict[Term, list[Array]]:
    """The value of each of a term's features at which its curve is zero; empty if not centred."""
    if not isinstance(center, bool | np.bool_ | Mapping):
        raise ValueError(f"center must be True, False or {{feature: value}}, not {center!r}.")
    if not center:
        return {}
    given = {}
    for name, value in center.items() if isinstance(center, Mapping) else ():
        j = run.schema.position(name)
        given[j] = run.encode_column(j, [value])
    return {
        term: [given.get(j, codes[:1]) for j, codes in zip(term, axes, strict=True)]
        for term, axes in grids.items()
    }


def _individual(
    run: Evaluator,
    provenance: Provenance,
    rows: Table,
    grids: dict[int, Array],
    curves: Array,
    centered: bool,
) -> Profiles | None:
    """The ICE curves. Centred curves pass through no one prediction, so theirs is zero."""
    if not len(rows):
        return None
    # Rows drawn by weight may repeat, and then go by position.
    labels = rows.labels if rows.labels.is_unique else pd.RangeIndex(len(rows))
    return Profiles(
        subject=run.subject,
        provenance=provenance,
        table=Table(run.schema, rows.values, labels),
        grids=tuple(Table.of_column(run.schema.columns[j], codes) for j, codes in grids.items()),
        curves=curves,
        predictions=np.zeros_like(curves[:, 0]) if centered else run.predict_unaltered(rows),
    )
