"""Partial dependence: the mean of the rows' ceteris-paribus profiles.

J. Friedman (2001), "Greedy function approximation", section 8.2. The profiles themselves are the
ICE curves of A. Goldstein et al. (2015), "Peeking inside the black box".
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, check_count, check_option
from xaikit.core.evaluator import Evaluator, batches, n_workers
from xaikit.core.explainer import Explainer
from xaikit.core.grids import GRID_SIZE, automatic_grid, recorded_grid
from xaikit.core.provenance import Provenance
from xaikit.core.randomness import generator, resolve_seed
from xaikit.core.schema import Table
from xaikit.local.profiles import Profiles
from xaikit.overall.alterations import Alterer
from xaikit.overall.effects import Effects, count_near, grid_tables
from xaikit.overall.sampling import CHUNK_CELLS, Sample, check_max_rows, check_size, population
from xaikit.overall.terms import (
    Term,
    given_grids,
    recorded_groups,
    recorded_terms,
    resolve_terms,
    split_rows,
    tried_values,
)
from xaikit.overall.typical import typical_values

PAIR_GRID_SIZE = 20
#: Predictions kept as ICE curves unless the caller says otherwise (64 MB).
INDIVIDUAL_CELLS = 2**23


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
    plan = _Plan(grids, _anchors(run, grids, center))
    by_group = split_rows(run, population(ex, draws), by)
    if method == "typical":
        values = np.array([typical_values(ex.data, rows) for rows in by_group.values()])
        labels = ["typical"] if by is None else list(by_group)
        table = Table(run.schema, values, pd.Index(labels, tupleize_cols=False))
        samples = [Sample(np.array([g]), np.ones(1)) for g in range(len(by_group))]
    else:
        size = None if max_rows is None or draws is not None else max(2, max_rows // len(by_group))
        table = ex.data
        samples = [rows.draw(size, generator(seed, g)) for g, rows in enumerate(by_group.values())]
    n_used = sum(map(len, samples))
    check_size(n_used * plan.n_points, "Lower max_rows or grid, or name fewer features.")
    run.choose_route(n_used * plan.n_points, tried_values(grids, plan.anchors or {}))

    limit = INDIVIDUAL_CELLS // (plan.n_single_points * len(ex.outputs) or math.inf)
    limit = limit if max_curves is None else check_count("max_curves", max_curves, 0)
    effect, stderr, curves, kept = [], [], [], []
    for g, sample in enumerate(samples):
        keep = np.zeros(len(sample), bool)
        n_kept = min(len(sample), int(limit * len(sample) // n_used)) * bool(plan.singles)
        keep[generator(seed, g, 1).choice(len(sample), n_kept, replace=False)] = True
        means, own_curves = _mean_curves(run, table, sample, plan, keep, n_jobs)
        effect.append(means[0])
        stderr.append(sample.stderr(means))
        curves.append(own_curves)
        kept.append(sample.positions[keep])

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
    rows = table.take(np.concatenate(kept))
    n_rows = len(population(ex))
    return Effects(
        subject=run.subject,
        provenance=provenance,
        kind="partial" if method == "average" else "typical",
        grids=grid_tables(run, grids),
        effect=np.array(effect),
        stderr=np.array(stderr),
        counts=np.array([count_near(run, members, grids) for members in by_group.values()]),
        groups=tuple(by_group),
        centered=plan.anchors is not None,
        individual=_individual(run, provenance, rows, plan, _joined(curves)) if len(rows) else None,
        individual_groups=np.repeat(np.arange(len(kept)), list(map(len, kept))),
        n_used=n_used if method == "average" else n_rows,
        n_rows=n_rows,
    )


@dataclass(frozen=True)
class _Plan:
    grids: dict[Term, list[Array]]
    #: For centring, the value of each of a term's features at which its curve is zero.
    anchors: dict[Term, list[Array]] | None

    @property
    def singles(self) -> dict[int, Array]:
        return {term[0]: axes[0] for term, axes in self.grids.items() if len(term) == 1}

    @property
    def n_single_points(self) -> int:
        return sum(map(len, self.singles.values()))

    @property
    def n_points(self) -> int:
        return sum(math.prod(map(len, axes)) for axes in self.grids.values())

    def curves(self, run: Alterer, rows: Array) -> tuple[Array, Array]:
        """Rows × points × outputs for all terms, and the same for single features alone."""
        points = {term: _every_point(axes) for term, axes in self.grids.items()}
        curves, sizes = run.curves(rows, points), [len(grid) for grid in points.values()]
        if self.anchors:
            anchors = {term: _every_point(axes) for term, axes in self.anchors.items()}
            curves -= run.curves(rows, anchors).repeat(sizes, axis=1)
        single = np.repeat([len(term) == 1 for term in points], sizes)
        return curves, curves if single.all() else curves[:, single]


def _every_point(axes: list[Array]) -> Array:
    """Points × features, with the last feature varying fastest."""
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def _mean_curves(
    run: Alterer, table: Table, sample: Sample, plan: _Plan, keep: Array, n_jobs: int | None
) -> tuple[Array, Array]:
    """Replicates of the mean curve, and the curves of the rows to ``keep``."""
    cells = max(plan.n_points * len(run.ex.outputs), table.values.shape[1])
    size = min(CHUNK_CELLS // cells, -(-len(sample) // n_workers(n_jobs)))
    work = partial(_part_totals, table.values, sample, plan, keep)
    parts, total = batches(len(sample), max(1, size)), len(sample) * plan.n_points
    totals, kept = np.zeros(1), []
    for part_totals, curves in run.map(work, parts, n_jobs=n_jobs, model_rows=total):
        totals = totals + part_totals
        kept.append(curves)
    return totals / sample.total_weight[:, None, None], _joined(kept)


def _part_totals(
    values: Array, sample: Sample, plan: _Plan, keep: Array, run: Alterer, part: slice
) -> tuple[Array, Array]:
    curves, singles = plan.curves(run, values[sample.positions[part]])
    return sample.totals(curves, part), singles if keep[part].all() else singles[keep[part]]


def _joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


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
) -> dict[Term, list[Array]] | None:
    if not isinstance(center, bool | np.bool_ | Mapping):
        raise ValueError(f"center must be True, False or {{feature: value}}, not {center!r}.")
    if not center:
        return None
    given = {}
    for name, value in center.items() if isinstance(center, Mapping) else ():
        j = run.schema.position(name)
        given[j] = run.encode_column(j, [value])
    return {
        term: [given.get(j, codes[:1]) for j, codes in zip(term, axes, strict=True)]
        for term, axes in grids.items()
    }


def _individual(
    run: Evaluator, provenance: Provenance, rows: Table, plan: _Plan, curves: Array
) -> Profiles:
    """The ICE curves. Centred curves pass through no one prediction, so theirs is zero."""
    zeros = np.zeros((len(rows), len(run.ex.outputs)))
    return Profiles(
        subject=run.subject,
        provenance=provenance,
        table=Table(run.schema, rows.values, _distinct(rows.labels)),
        grids=tuple(Table.of_column(run.schema.columns[j], g) for j, g in plan.singles.items()),
        curves=curves,
        predictions=zeros if plan.anchors else run.predict_unaltered(rows),
    )


def _distinct(labels: pd.Index) -> pd.Index:
    """Rows drawn by weight may repeat, and then go by position."""
    return labels if labels.is_unique else pd.RangeIndex(len(labels))
