"""Friedman's H: the share of a joint effect that separate effects cannot explain.

J. Friedman and B. Popescu (2008), "Predictive learning via rule ensembles", section 8.1.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array
from xaikit.core.evaluator import batches
from xaikit.core.explainer import Explainer
from xaikit.core.randomness import generator, resolve_seed
from xaikit.core.schema import Schema
from xaikit.core.workers import n_workers
from xaikit.overall.alterations import Alterer
from xaikit.overall.bins import cell_of
from xaikit.overall.sampling import (
    CHUNK_CELLS,
    Sample,
    check_max_rows,
    check_size,
    population,
)
from xaikit.overall.strength import InteractionStrength
from xaikit.overall.terms import Term, is_name, recorded_terms, resolve_pair
from xaikit.trees.pieces import by_cost

MAX_PAIRS = 100_000
#: Numbers in the single features' replicates, which are kept while their pairs are measured.
MAX_HELD = 2**27


def interaction_strength(
    ex: Explainer,
    *,
    features: Any = None,
    pairs: Any = False,
    max_rows: int | None = 300,
    draws: Any = None,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> InteractionStrength:
    """Friedman's H, from centred partial dependences (PD) at the data's own rows.

    For a pair, H² = Σ (PD_jk − PD_j − PD_k)² / Σ PD_jk². For a feature against the rest, k is
    all other features, and PD_jk is the prediction itself. H is zero without interaction, and can
    pass one. The standard error is that of sampling the rows, in both of their roles.

    Parameters
    ----------
    ex
        The explainer. Its sample weights weigh the rows.
    features
        One feature or a list; by default all.
    pairs
        False measures each feature against the rest. True measures every pair of ``features``,
        a feature's name pairs it with each of them, and a list of tuples names the pairs.
    max_rows
        Use a sample of this many rows; None uses all. The cost grows with its square.
    draws
        Evaluate H at the rows in these positions, averaging each PD over all rows, as iml does.
    random_state, n_jobs
        The seed of the sample, and the number of joblib workers.

    Examples
    --------
    >>> import pandas as pd, xaikit as xk
    >>> X = pd.DataFrame({"u": [-1, -1, 1, 1], "w": [-1, 1, -1, 1]})
    >>> ex = xk.Explainer(lambda d: 3.0 * d.u + 4.0 * d.u * d.w, X)
    >>> xk.interaction_strength(ex, pairs=True).to_frame()[["feature", "other", "h", "h2"]]
      feature other    h    h2
    0       u     w  0.8  0.64
    """
    run = Alterer(ex)
    terms = _terms(run.schema, features, pairs)
    max_rows, seed = check_max_rows(max_rows), resolve_seed(random_state)
    everything = population(ex)
    points = rows = everything.draw(max_rows, generator(seed))
    if draws is not None:
        points, rows = population(ex, draws), everything
    singles: list[Term] = [(j,) for j in dict.fromkeys(j for term in terms for j in term)]
    paired = len(terms[0]) == 2
    plan = _Plan.of(run, points, rows, [j for (j,) in singles], paired)
    needed = plan.n_predictions(terms) + paired * plan.n_predictions(singles)
    check_size(needed, "Lower max_rows, or name fewer features or pairs.")
    held = paired * len(singles) * (points.n_folds + 1) * len(points) * len(ex.outputs)
    if held > MAX_HELD:
        raise ValueError(
            f"These pairs would hold {held:,} numbers, over the limit of {MAX_HELD:,}. "
            "Lower max_rows, name fewer features, or explain one output."
        )
    run.choose_route(needed)
    plan = plan.merged(run)

    def for_each(work: Any, terms: list[Term]) -> list[Array]:
        # Terms are predicted together, as many as leave room for a few hundred rows' curves.
        least = (points.n_folds + 1) * len(points)
        cells = [max(least, plan.n_values(term) * min(len(rows), 512)) for term in terms]
        room = min(CHUNK_CELLS / len(ex.outputs), sum(cells) / n_workers(n_jobs))
        tasks, total = (
            [terms[part] for part in by_cost(np.array(cells), room)],
            plan.n_predictions(terms),
        )
        answers = run.map(partial(work, plan), tasks, n_jobs=n_jobs, model_rows=total)
        return list(itertools.chain.from_iterable(answers))

    work: Any = _against_the_rest
    if paired:
        work = partial(_of_pairs, dict(zip(singles, for_each(_dependences, singles), strict=True)))
    found = np.array(for_each(work, terms))
    named = recorded_terms(run.schema, terms)
    arguments = {
        "features": None if paired else named,
        "pairs": named if paired else False,
        "max_rows": max_rows,
        "draws": None if draws is None else np.array(draws),
    }
    return InteractionStrength(
        subject=run.subject,
        provenance=run.provenance("interaction_strength", "Friedman's H", arguments, seed=seed),
        terms=tuple(tuple(run.schema.names[j] for j in term) for term in terms),
        estimates=found[:, 0],
        estimate_stderr=found[:, 1],
        n_used=len(points),
        n_rows=len(everything),
    )


@dataclass(frozen=True, eq=False)
class _Plan:
    #: The rows at which H is evaluated, and those that each PD averages over. Often the same.
    points: Sample
    rows: Sample
    #: By column, the distinct codes, and which each point has and then, if needed, each row.
    values: dict[int, tuple[Array, Array]]

    @classmethod
    def of(
        cls, run: Alterer, points: Sample, rows: Sample, columns: list[int], paired: bool
    ) -> _Plan:
        both = [points] if paired or points is rows else [points, rows]
        values = {}
        for j in columns:
            codes = np.concatenate([sample.column(run.ex.data, j) for sample in both])
            # By their bits, which tell the kinds of missing value apart.
            which, bits = pd.factorize(codes.view(np.int64))
            order = np.argsort(bits.view(float))
            values[j] = bits.view(float)[order], np.argsort(order)[which]
        return cls(points, rows, values)

    def merged(self, run: Alterer) -> _Plan:
        found = run.merged({j: codes for j, (codes, _) in self.values.items()}, len(self.rows))
        values = {j: (codes, which[self.values[j][1]]) for j, (codes, which) in found.items()}
        return replace(self, values=values)

    def n_values(self, term: Term) -> int:
        """The most distinct values that a term can have."""
        return min(len(self.values[term[0]][1]), math.prod(len(self.values[j][0]) for j in term))

    def n_predictions(self, terms: list[Term]) -> int:
        sizes, n_points = [self.n_values(term) for term in terms], len(self.points)
        of_rest = n_points * sum(sizes) * (self.points is not self.rows and len(terms[0]) == 1)
        return len(self.rows) * sum(min(size, n_points) for size in sizes) + of_rest

    def at_points(self, term: Term) -> tuple[Array, Array]:
        """The points' distinct values in a term's columns, and which of them each point has."""
        codes, which = zip(*(self.values[j] for j in term), strict=True)
        sizes = [len(own) for own in codes]
        cells, at = np.unique(cell_of(list(which), sizes)[: len(self.points)], return_inverse=True)
        return np.column_stack([*map(np.take, codes, np.unravel_index(cells, sizes))]), at


def _of_pairs(
    alone: dict[Term, Array], plan: _Plan, run: Alterer, pairs: list[Term]
) -> list[Array]:
    return [
        _h(joint, alone[pair[:1]] + alone[pair[1:]], plan.points, run.ex)
        for pair, joint in zip(pairs, _dependences(plan, run, pairs), strict=True)
    ]


def _against_the_rest(plan: _Plan, run: Alterer, terms: list[Term]) -> list[Array]:
    """PD_j holds a point's value of j over the rows; PD_rest gives the point each row's value."""
    points, rows = plan.points, plan.rows
    grids, shares, own = {}, [], []
    for term in terms:
        codes, which = plan.values[term[0]]
        grids[term], totals = codes[:, None], rows.cell_totals(which[-len(rows) :], len(codes))
        shares.append(totals / totals.sum(axis=1, keepdims=True))  # replicates × values
        own.append(which[: len(points)])
    rest = np.empty((len(terms), len(shares[0]), len(points), len(run.ex.outputs)))
    predictions, totals = np.empty_like(rest[:, :1]), np.zeros(1)
    for part, curves in _curves(run, points, grids):
        for t, of_term in enumerate(_by_term(curves, grids)):
            rest[t, :, part] = np.tensordot(shares[t], of_term, (1, 1))
            predictions[t, 0, part] = of_term[np.arange(len(curves)), own[t][part]]
        if points is rows:  # then one table of predictions serves both
            totals = totals + rows.fold_totals(curves, part)
    alone = (
        _means_at(totals, rows, grids, own) if points is rows else _dependences(plan, run, terms)
    )
    return [_h(predictions[t], alone[t] + rest[t], points, run.ex) for t in range(len(terms))]


def _dependences(plan: _Plan, run: Alterer, terms: list[Term]) -> list[Array]:
    """For each term, replicates × points × outputs: its PD at each point's own values."""
    values, own = zip(*map(plan.at_points, terms), strict=True)
    grids, totals = dict(zip(terms, values, strict=True)), np.zeros(1)
    for part, curves in _curves(run, plan.rows, grids):
        totals = totals + plan.rows.fold_totals(curves, part)
    return _means_at(totals, plan.rows, grids, own)


def _curves(run: Alterer, rows: Sample, grids: dict[Term, Array]) -> Iterator[tuple[slice, Array]]:
    """Parts of the rows, each with its rows × points × outputs over all the grids."""
    cells = max(sum(map(len, grids.values())) * len(run.ex.outputs), len(run.schema.columns))
    for part in batches(len(rows), max(1, CHUNK_CELLS // cells)):
        yield part, run.curves(run.ex.data.values[rows.positions[part]], grids)


def _by_term(curves: Array, grids: dict[Term, Array]) -> list[Array]:
    return np.split(curves, np.cumsum([*map(len, grids.values())])[:-1], axis=1)


def _means_at(
    totals: Array, rows: Sample, grids: dict[Term, Array], places: Sequence[Array]
) -> list[Array]:
    means = _by_term(rows.means(totals), grids)
    return [mean[:, at] for mean, at in zip(means, places, strict=True)]


def _h(joint: Array, separate: Array, points: Sample, ex: Explainer) -> Array:
    """H, H² and the interaction's size, and then their standard errors: 2 × 3 × outputs."""
    weights = points.replicate_shares[:, None]

    def variance(values: Array) -> Array:
        return np.asarray(weights @ (values - weights @ values) ** 2)[:, 0]

    interaction, total = variance(joint - separate), variance(joint)
    # Rounding alone must not give two features without any effect a large H.
    size = np.abs(np.vstack([joint[0], separate[0] / 2, ex.probes])).max(axis=0)
    noise = (max(ex.precision, 1e-14) * size) ** 2
    real = (interaction > noise) & (total > noise)
    h2 = np.where(real, interaction / np.where(real, total, 1), 0)
    replicates = np.stack([np.sqrt(h2), h2, np.sqrt(interaction * (interaction > noise))], axis=1)
    return np.array([replicates[0], points.stderr(replicates)])


def _terms(schema: Schema, features: Any, pairs: Any) -> list[Term]:
    columns = schema.positions(features)
    if pairs is None or pairs is False:
        return [(j,) for j in columns]
    terms: list[Term]
    if pairs is True:
        terms = list(itertools.islice(itertools.combinations(columns, 2), MAX_PAIRS + 1))
    elif not pd.api.types.is_list_like(pairs) or is_name(schema, pairs):
        j = schema.position(pairs)
        terms = [(j, other) for other in columns if other != j]
    elif features is not None:
        raise ValueError("Name either features, with pairs=True, or the pairs themselves.")
    else:
        one = isinstance(pairs, tuple) and not any(isinstance(p, tuple | list) for p in pairs)
        terms = list(dict.fromkeys(resolve_pair(schema, p) for p in ([pairs] if one else pairs)))
    if not terms:
        raise ValueError("There is no pair to measure. Name at least two features.")
    if len(terms) > MAX_PAIRS:
        raise ValueError(
            f"These are more pairs than the limit of {MAX_PAIRS:,}. Measure each feature against "
            "the rest first, and then name the strongest in features."
        )
    return terms
