"""Effects that keep to where the data lies: accumulated local effects and their relatives."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from xaikit.core.checks import Array, check_option, check_positive
from xaikit.core.evaluator import Evaluator, batches
from xaikit.core.explainer import Explainer
from xaikit.core.grids import GRID_SIZE, automatic_grid, recorded_grid
from xaikit.core.randomness import generator, resolve_seed
from xaikit.overall.alterations import SWAP_CELLS, Alterer
from xaikit.overall.apley import categorical_effect, numeric_effect, pair_effect
from xaikit.overall.bins import Ordered, bin_edges
from xaikit.overall.effects import Effects, count_near, grid_tables
from xaikit.overall.level_order import similar_orders
from xaikit.overall.moves import Moves, Source, completed
from xaikit.overall.row_groups import recorded_groups, split_rows
from xaikit.overall.sampling import Sample, check_max_rows, check_size, jackknife, population
from xaikit.overall.smoothed import smoothed_effect
from xaikit.overall.terms import (
    Term,
    check_points,
    given_grids,
    recorded_terms,
    resolve_terms,
    tried_values,
)

QUANTITIES = {
    "binned": "accumulated local effects",
    "kernel": "kernel-smoothed accumulated profiles",
    "conditional": "kernel-smoothed conditional profiles",
}
N_EDGES = 21
#: Bins need 2 predictions for a row and feature; a kernel needs one for each grid point.
BINNED_ROWS, KERNEL_ROWS = 10_000, 1000


def accumulated_effects(
    ex: Explainer,
    *,
    features: Any = None,
    grid: Any = None,
    spacing: str = "quantile",
    method: str = "binned",
    span: float = 0.05,
    by: Any = None,
    max_rows: int | str | None = "auto",
    draws: Any = None,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> Effects:
    """Accumulated local effects (Apley and Zhu 2020), which stay valid for correlated features.

    Each row moves only across its own bin, (z_{k-1}, z_k]. The mean changes in the prediction
    are added up from the left, and centred so that the mean effect over the data is zero.

    Parameters
    ----------
    ex
        The explainer. Its sample weights weigh the rows.
    features
        A feature, a pair of numbers as a tuple ``("a", "b")``, or a list of either. By default
        every feature. Rows that lack a feature are left out of its effect.
    grid, spacing
        The number of bin edges (21 by default; 101 points for a kernel), at ``"quantile"`` or
        ``"uniform"`` spacing. ``{feature: values}`` gives the edges, or a category's levels in
        the order to step through. By default unordered levels are sorted by similarity.
    method
        ``"binned"`` is Apley's form, as in iml. ``"kernel"`` is DALEX's accumulated profile,
        which is smoothed, and shifted to the mean prediction. ``"conditional"`` is DALEX's
        conditional profile, which includes the effects of correlated features.
    span
        The kernel's standard deviation, as a share of the grid's range. DALEX uses 0.25.
    by
        A feature, or one label per row, as in :func:`partial_dependence`.
    max_rows
        Rows sampled for each feature: by default 10,000, or 1,000 for a kernel; None uses all.
        Every bin or level gets at least 10 rows, if it has them.
    draws
        The positions of the rows to use, in place of a random sample.
    random_state, n_jobs
        The seed of the sample, and the number of joblib workers.

    Examples
    --------
    >>> import pandas as pd, xaikit as xk
    >>> X = pd.DataFrame({"u": [0.0, 1.0, 2.0, 10.0], "w": [0.0, 1.0, 2.0, 10.0]})
    >>> ex = xk.Explainer(lambda d: d.u * d.w, X)
    >>> xk.accumulated_effects(ex, features="u").to_frame().effect.tolist()
    [-11.125, -10.625, -8.625, 71.375]
    """
    run = Alterer(ex, n_jobs)
    check_option("method", method, QUANTITIES)
    terms, span = resolve_terms(run.schema, features, grid), check_positive("span", span)
    _check_pairs(run, terms, method)
    if isinstance(max_rows, str) and max_rows == "auto":
        max_rows = BINNED_ROWS if method == "binned" else KERNEL_ROWS
    limit, seed = check_max_rows(max_rows), resolve_seed(random_state)
    rows = population(ex, draws)
    grids, grid = _grids(run, rows, terms, grid, spacing, method)
    by_group = split_rows(run, rows, by)
    size = None if limit is None or draws is not None else max(2, limit // len(by_group))
    n_used = sum(min(len(members), size or len(members)) for members in by_group.values())
    expected = n_used * sum(_predictions_per_row(run, *item, method) for item in grids.items())
    check_size(expected, "Lower max_rows or grid, or name fewer features.")
    check_points(run, {term: [*map(len, axes)] for term, axes in grids.items()}, len(by_group))

    parts = batches(len(terms), max(1, SWAP_CELLS // (4 * n_used * len(ex.outputs))))
    walks = sum(_walks_per_row(run, terms[part]) for part in parts) if method == "binned" else 0
    run.choose_route(expected, tried_values(grids), n_used * walks)
    tasks = [(g, terms[part]) for g in range(len(by_group)) for part in parts]
    shuffled = [
        members.take(generator(seed, g).permutation(len(members)))
        if size is not None and size < len(members)
        else members
        for g, members in enumerate(by_group.values())
    ]
    work = partial(_effects, _Plan(shuffled, grids, method, span, size, seed, len(tasks)))
    found = list(run.map(work, tasks, n_jobs=1, model_rows=expected))
    effect, stderr = np.concatenate(found, axis=1).reshape(2, len(by_group), -1, len(ex.outputs))
    arguments = {
        "features": recorded_terms(run.schema, terms),
        "grid": grid,
        "spacing": spacing,
        "method": method,
        "span": span,
        "by": recorded_groups(run.schema, by),
        "max_rows": limit,
        "draws": None if draws is None else np.array(draws),
    }
    return Effects(
        subject=run.subject,
        provenance=run.provenance(
            "accumulated_effects", QUANTITIES[method], arguments, method=method, seed=seed
        ),
        kind=method,
        grids=grid_tables(run, grids),
        effect=effect,
        stderr=stderr,
        counts=np.array([count_near(run, members, grids) for members in by_group.values()]),
        groups=tuple(by_group),
        n_used=n_used,
        n_rows=len(rows if draws is None else population(ex)),
    )


@dataclass(frozen=True, eq=False)
class _Plan:
    groups: list[Sample]
    grids: dict[Term, list[Array]]
    method: str
    span: float
    size: int | None
    seed: int
    n_tasks: int


def _effects(plan: _Plan, run: Alterer, task: tuple[int, list[Term]]) -> Array:
    """Some terms' effects in one group, and their standard errors: 2 × points × outputs."""
    g, terms = task
    effects = [
        _effect(plan, Source(run, plan.groups[g], plan.size, generator(plan.seed, g, *term)), term)
        for term in terms
    ]
    found = []
    for replicates in completed(run, effects, plan.n_tasks):
        stderr = jackknife(replicates, float(len(replicates) == 1))
        found.append([replicates[0], np.where(np.isnan(replicates[0]), np.nan, stderr)])
    return np.concatenate(found, axis=1)


def _effect(plan: _Plan, source: Source, term: Term) -> Moves | Array:
    j, axis = term[0], plan.grids[term][0]
    if plan.method != "binned":
        return smoothed_effect(source, j, axis, plan.span, accumulated=plan.method == "kernel")
    if len(term) == 2:
        return pair_effect(source, term, plan.grids[term])
    if source.run.schema.columns[j].categorical:
        return categorical_effect(source, j, axis)
    return numeric_effect(source, j, axis)


def _check_pairs(run: Evaluator, terms: list[Term], method: str) -> None:
    for term in terms:
        categorical = any(run.schema.columns[j].categorical for j in term)
        if len(term) == 2 and (categorical or method != "binned"):
            raise ValueError(
                "Accumulated effects of a pair need two numeric features and method='binned'. "
                f"Use partial_dependence for {recorded_terms(run.schema, [term])[0]!r}."
            )


def _predictions_per_row(run: Evaluator, term: Term, axes: list[Array], method: str) -> int:
    binned = method == "binned" or run.schema.columns[term[0]].categorical
    return 2 * len(term) if binned else len(axes[0])


def _walks_per_row(run: Evaluator, terms: list[Term]) -> int:
    """The most values that any one column is set to."""
    settings = np.zeros(len(run.schema.columns), int)
    for term in terms:
        settings[list(term)] += 2 * len(term)
    return int(settings.max())


def _grids(
    run: Evaluator, rows: Sample, terms: list[Term], grid: Any, spacing: str, method: str
) -> tuple[dict[Term, list[Array]], Any]:
    """Each term's edges or levels, and ``grid`` as it is recorded."""
    size, given = given_grids(run, grid, spacing, N_EDGES if method == "binned" else GRID_SIZE)
    axes, unordered = {}, {}
    for j in dict.fromkeys(j for term in terms for j in term):
        column = run.schema.columns[j]
        codes = rows.column(run.ex.data, j)
        if j in given:
            axes[j] = _checked(given[j], column.name, column.categorical)
        elif column.categorical or method != "binned":
            axes[j] = automatic_grid(column, codes, size, spacing)
            if column.categorical and method == "binned" and not getattr(column, "ordered", False):
                unordered[j] = axes[j]
        else:
            axes[j] = np.unique(bin_edges(column, Ordered.of(codes, rows.weights), size, spacing))
    axes |= similar_orders(run.ex.data, rows, unordered)
    recorded = None if grid is None else recorded_grid(run, grid, given)
    return {term: [axes[j] for j in term] for term in terms}, recorded


def _checked(codes: Array, name: Any, categorical: bool) -> Array:
    if categorical and len(np.unique(codes)) < len(codes):
        raise ValueError(f"The grid for {name!r} repeats a level. Name each level once.")
    if not categorical and not (np.isfinite(codes).all() and (np.diff(codes) > 0).all()):
        raise ValueError(f"The grid for {name!r} must hold finite values in increasing order.")
    return codes
