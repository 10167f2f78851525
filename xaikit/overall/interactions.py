"""Friedman's H: the share of a joint effect that separate effects cannot explain.

J. Friedman and B. Popescu (2008), "Predictive learning via rule ensembles", section 8.1.
"""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, check_option
from xaikit.core.evaluator import batches, n_workers
from xaikit.core.explainer import Explainer
from xaikit.core.randomness import generator, resolve_seed
from xaikit.core.result import PER_OUTPUT, Result, typed_values
from xaikit.core.schema import Schema
from xaikit.local.background import as_keys
from xaikit.overall.alterations import Alterer
from xaikit.overall.sampling import (
    CHUNK_CELLS,
    Sample,
    check_max_rows,
    check_size,
    population,
    rows_note,
)
from xaikit.overall.terms import Term, recorded_terms, resolve_pair
from xaikit.plots.intervals import plot_intervals, shared_title
from xaikit.plots.style import Z95, distinct_names

MEASURES = {
    "h": "Friedman's H",
    "h2": "H², the share of variance due to interaction",
    "strength": "root mean square of the interaction",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class InteractionStrength(Result):
    """Friedman's H for features against the rest, or for pairs."""

    #: One name for a feature against the rest, or two for a pair.
    terms: tuple[tuple[Hashable, ...], ...]
    #: Terms × 3 × outputs: H, H², and the interaction's root mean square; and their errors.
    estimates: Array = field(metadata=PER_OUTPUT)
    estimate_stderr: Array = field(metadata=PER_OUTPUT)
    n_used: int
    n_rows: int

    title = "Interaction strength"

    def to_frame(self) -> pd.DataFrame:
        """``other`` is None against the rest. ``stderr`` is that of ``h``.

        ``strength`` is in the prediction's units. Unlike H, it is small where both effects are.
        """
        keys = {
            "feature": typed_values([term[0] for term in self.terms]),
            "other": typed_values([term[1] if len(term) > 1 else None for term in self.terms]),
        }
        h, h2, strength = self.estimates.swapaxes(0, 1)
        errors = self.estimate_stderr.swapaxes(0, 1)
        numbers = {"h": h, "h2": h2, "stderr": errors[0], "h2_stderr": errors[1]}
        return self._tidy(keys, numbers | {"strength": strength, "strength_stderr": errors[2]})

    def plot(
        self, *others: InteractionStrength, kind: str = "h", max_features: int = 15, ax: Any = None
    ) -> Any:
        """Bars of ``"h"``, ``"h2"`` or ``"strength"`` with 95% intervals; returns the axes."""
        if not all(isinstance(other, InteractionStrength) for other in others):
            raise TypeError("Only other interaction strengths go beside these. Use kind=.")
        check_option("kind", kind, MEASURES)
        results, tables = [self, *others], []
        models = distinct_names([(r.subject.model,) for r in results])
        several = len({output for r in results for output in r.outputs}) > 1
        for result, model in zip(results, models, strict=True):
            frame = result.to_frame()
            reach = Z95 * frame["stderr" if kind == "h" else f"{kind}_stderr"]
            series = [", ".join([model] * bool(others) + [str(o)] * several) for o in frame.output]
            labels = [" × ".join(map(str, term)) for term in result.terms] * len(result.outputs)
            columns = {
                "label": labels,
                "series": series,
                "size": frame[kind],
                "panel": MEASURES[kind],
            }
            limits = {"lower": (frame[kind] - reach).clip(lower=0), "upper": frame[kind] + reach}
            tables.append(pd.DataFrame(columns | limits))
        sizes = {len(r.terms[0]) for r in results}
        what = " of pairs" * (sizes == {2}) + " with all other features" * (sizes == {1})
        facts = [(r.subject.describe(), rows_note(r.n_used, r.n_rows)) for r in results]
        title = shared_title(self.title + what, models, facts)
        table = pd.concat(tables, ignore_index=True)
        return plot_intervals(table, title=title, limit=max_features, ax=ax)

    def _heading(self) -> list[str]:
        return [*super()._heading(), f"From {rows_note(self.n_used, self.n_rows)}"]

    def _display(self) -> pd.DataFrame:
        frame = super()._display().drop(columns=["h2_stderr", "strength_stderr"])
        return frame.fillna({"other": "the rest"}).sort_values("h", ascending=False, kind="stable")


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
    paired = terms if len(terms[0]) == 2 else []
    n_values = sum(len(_distinct(run, points.positions, term)[0]) for term in singles + paired)
    expected = len(rows) * n_values
    if not paired and points is not rows:
        expected += len(points) * sum(len(_distinct(run, rows.positions, t)[0]) for t in singles)
    check_size(expected, "Lower max_rows, or name fewer features or pairs.")
    run.choose_route(expected)

    # Terms are predicted together, as many as leave room for a few hundred rows' curves.
    cells = len(ex.outputs) * max(len(rows), len(points)) * min(len(points), 512)

    def for_each(work: Any, terms: list[Term], model_rows: int | None = None) -> list[Array]:
        size = max(1, min(CHUNK_CELLS // cells, -(-len(terms) // n_workers(n_jobs))))
        tasks = [terms[part] for part in batches(len(terms), size)]
        answers = run.map(partial(work, points, rows), tasks, n_jobs=n_jobs, model_rows=model_rows)
        return list(itertools.chain.from_iterable(answers))

    work: Any = _against_the_rest
    if paired:
        work = partial(_of_pairs, dict(zip(singles, for_each(_dependences, singles), strict=True)))
    found = np.array(for_each(work, terms, expected))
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


def _of_pairs(
    alone: dict[Term, Array], points: Sample, rows: Sample, run: Alterer, pairs: list[Term]
) -> list[Array]:
    return [
        _h(joint, alone[pair[:1]] + alone[pair[1:]], points, run.ex.precision)
        for pair, joint in zip(pairs, _dependences(points, rows, run, pairs), strict=True)
    ]


def _against_the_rest(points: Sample, rows: Sample, run: Alterer, terms: list[Term]) -> list[Array]:
    """PD_j holds a point's value of j over the rows; PD_rest gives the point each row's value."""
    both, weights = np.append(rows.positions, points.positions), rows.replicate_weights()
    grids, shares, own = {}, [], []
    for term in terms:
        grids[term], which = _distinct(run, both, term)
        # Replicates × values: how often each value occurs.
        shares.append(np.array([np.bincount(which[: len(rows)], w) / w.sum() for w in weights]))
        own.append(which[len(rows) :])
    rest = np.empty((len(terms), len(weights), len(points), len(run.ex.outputs)))
    predictions, totals = np.empty_like(rest[:, :1]), np.zeros(1)
    for part, curves in _curves(run, points, grids):
        for t, of_term in enumerate(_by_term(curves, grids)):
            rest[t, :, part] = np.tensordot(shares[t], of_term, (1, 1))
            predictions[t, 0, part] = of_term[np.arange(len(curves)), own[t][part]]
        if points is rows:  # then one table of predictions serves both
            totals = totals + rows.totals(curves, part)
    if points is rows:
        alone = _means_at(totals, rows, grids, own)
    else:
        alone = _dependences(points, rows, run, terms)
    return [
        _h(predictions[t], alone[t] + rest[t], points, run.ex.precision) for t in range(len(terms))
    ]


def _dependences(points: Sample, rows: Sample, run: Alterer, terms: list[Term]) -> list[Array]:
    """For each term, replicates × points × outputs: its PD at each point's own values."""
    values, own = zip(*(_distinct(run, points.positions, term) for term in terms), strict=True)
    grids, totals = dict(zip(terms, values, strict=True)), np.zeros(1)
    for part, curves in _curves(run, rows, grids):
        totals = totals + rows.totals(curves, part)
    return _means_at(totals, rows, grids, own)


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
    means = _by_term(totals / rows.total_weight[:, None, None], grids)
    return [mean[:, at] for mean, at in zip(means, places, strict=True)]


def _h(joint: Array, separate: Array, points: Sample, precision: float) -> Array:
    """H, H² and the interaction's size, and then their standard errors: 2 × 3 × outputs."""
    weights = points.replicate_weights()[..., None]
    weights = weights / weights.sum(axis=1, keepdims=True)

    def variance(values: Array) -> Array:
        centred = values - (weights * values).sum(axis=1, keepdims=True)
        return np.asarray((weights * centred**2).sum(axis=1))

    interaction, total = variance(joint - separate), variance(joint)
    # Rounding alone must not give two features without any effect a large H.
    noise = (max(precision, 1e-14) * np.abs(joint[0]).max(axis=0)) ** 2
    real = (interaction > noise) & (total > noise)
    h2 = np.where(real, interaction / np.where(real, total, 1), 0)
    replicates = np.stack([np.sqrt(h2), h2, np.sqrt(interaction * (interaction > noise))], axis=1)
    return np.array([replicates[0], points.stderr(replicates)])


def _distinct(run: Alterer, positions: Array, term: Term) -> tuple[Array, Array]:
    """The distinct values that rows have in a term's columns, and which of them each row has."""
    cells = run.ex.data.values[positions[:, None], term]
    _, first, which = np.unique(as_keys(cells), return_index=True, return_inverse=True)
    order = np.lexsort(cells[first].T[::-1])
    return cells[first[order]], np.argsort(order)[which]


def _terms(schema: Schema, features: Any, pairs: Any) -> list[Term]:
    columns = schema.positions(features)
    if pairs is None or pairs is False:
        return [(j,) for j in columns]
    terms: list[Term]
    if pairs is True:
        terms = list(itertools.combinations(columns, 2))
    elif not pd.api.types.is_list_like(pairs) or (
        isinstance(pairs, tuple) and pairs in schema.names
    ):
        j = schema.position(pairs)
        terms = [(j, other) for other in columns if other != j]
    elif features is not None:
        raise ValueError("Name either features, with pairs=True, or the pairs themselves.")
    else:
        one = isinstance(pairs, tuple) and not any(isinstance(p, tuple | list) for p in pairs)
        terms = list(dict.fromkeys(resolve_pair(schema, p) for p in ([pairs] if one else pairs)))
    if not terms:
        raise ValueError("There is no pair to measure. Name at least two features.")
    return terms
