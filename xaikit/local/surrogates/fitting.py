"""LIME's steps for a table of rows: a neighbourhood for each, a fit, and the result."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.randomness import generator, resolve_seed
from xaikit.core.schema import Table
from xaikit.games.surrogate import (
    SurrogateFit,
    fit_surrogate,
    is_tree,
    kernel_weights,
)
from xaikit.local.classes import Decision, UndecidedError
from xaikit.local.ranges import observed_values
from xaikit.local.surrogates.basis import Basis
from xaikit.local.surrogates.neighborhoods import Centered, Nearest, Neighborhoods, Perturbed
from xaikit.local.surrogates.options import Options
from xaikit.local.surrogates.rules import LocalRules
from xaikit.local.surrogates.sampling import Sampler
from xaikit.local.surrogates.surrogate import LocalSurrogate

#: A neighbourhood of this many cells takes about 3 GB to fit.
MAX_CELLS = 10**8
MAX_SURROGATES = 10**6


def fit_widths(
    run: Evaluator,
    table: Table,
    options: Options,
    widths: Sequence[float],
    random_state: Any,
    n_jobs: int | None,
) -> list[LocalSurrogate]:
    """A surrogate for each width, all from the same samples."""
    seed = resolve_seed(random_state)
    for j in np.flatnonzero(np.isinf(table.values).any(axis=0)):
        observed_values(run.schema.columns[j], table.values[:, j])
    if options.draws is not None:
        options = replace(options, draws=run.encode(options.draws, "draws"))
    check_size(run.ex, options.n_samples(len(run.ex.data)), len(table) * len(widths))
    if options.statistics is None:
        sampler = Sampler.of_data(run, options.bins)
    else:
        sampler = Sampler.of(run, options.statistics)
    # A tree's thresholds are shown in the features' own units either way.
    basis = sampler.basis(table, options.standardize or is_tree(options.surrogate))
    expected = len(table) * int(options.budget) if options.neighborhood == "centered" else None
    with _advice_on_range(options):
        source = _neighborhoods(run, table, options, sampler, basis.for_fitting(), seed)
        work = partial(_fit_row, source, options, widths)
        by_row = list(run.map(work, range(len(table)), n_jobs=n_jobs, model_rows=expected))
    predictions = np.array([prediction for prediction, _, _ in by_row])
    return [
        _assemble(
            [fits[w] for _, _, fits in by_row],
            table,
            basis,
            subject=run.subject,
            provenance=run.provenance(
                "lime",
                "local surrogate weights",
                options.recorded() | {"width": width},
                seed=seed if options.drawn else None,
                route=source.route if isinstance(source, Perturbed) else "general",
            ),
            predictions=predictions,
            support=np.array([support for _, support, _ in by_row]),
            predicted=_predicted_classes(run.ex, predictions),
        )
        for w, width in enumerate(widths)
    ]


def check_size(ex: Explainer, n_samples: int, n_surrogates: int) -> None:
    d, n_outputs = len(ex.features), len(ex.outputs)
    if max(n_samples, d) * max(d, n_outputs) > MAX_CELLS:
        raise ValueError(
            f"{n_samples:,} samples of {d:,} features pass the limit of {MAX_CELLS:,} cells "
            "in a neighbourhood or its cross-products. Use a smaller budget, or fewer features."
        )
    if n_surrogates > MAX_SURROGATES or n_surrogates * d * n_outputs > MAX_CELLS:
        raise ValueError(
            f"This takes {n_surrogates:,} surrogates of {d * n_outputs:,} weights each. The limit "
            f"is {MAX_SURROGATES:,} surrogates, and {MAX_CELLS:,} weights in all. "
            "Use fewer rows, widths or repeats."
        )


@contextmanager
def _advice_on_range(options: Options) -> Iterator[None]:
    """A model that takes a logarithm fails on unbounded draws, and cannot say where they arose."""
    try:
        yield
    except ValueError as error:
        if options.drawn and options.bins is None and not options.within_range:
            error.add_note(
                "Without bins, LIME draws numbers beyond the data's range. If the model cannot "
                "take those, pass within_range=True."
            )
        raise


def _neighborhoods(
    run: Evaluator, table: Table, options: Options, sampler: Sampler, basis: Basis, seed: int
) -> Neighborhoods:
    size = options.n_samples(len(run.ex.data))
    if options.neighborhood == "nearest":
        return Nearest.of(run, table, basis, size)
    if not options.within_range:
        sampler = sampler.unbounded()
    if options.neighborhood == "centered":
        return Centered(table, basis, sampler, size, seed)
    if options.draws is None:
        samples = sampler.draw(generator(seed), table.values[0], size)
    else:
        samples = np.vstack([table.values[0], options.draws.values])
    return Perturbed.of(run, table, basis, samples)


def _fit_row(
    source: Neighborhoods, options: Options, widths: Sequence[float], run: Evaluator, i: int
) -> tuple[Array, Array, list[SurrogateFit]]:
    """The row's prediction, the samples behind each term, and a fit for each width."""
    near = source.around(run, i)
    fits = [
        fit_surrogate(
            near.design,
            near.targets,
            near.prior * kernel_weights(options.kernel, near.distances, width),
            n_features=options.n_features,
            selection=options.selection,
            surrogate=options.surrogate,
            point=near.point,
        )
        for width in widths
    ]
    # An indicator's weight rests on its rarer side. A number's rests on all that differ.
    alike = np.array([np.count_nonzero(term) for term in (near.design == near.point).T])
    differ = len(near.design) - alike
    support = np.where(near.point == 1, np.minimum(alike, differ), differ)
    return near.prediction.copy(), support, fits


def _assemble(fits: list[SurrogateFit], table: Table, basis: Basis, **rest: Any) -> LocalSurrogate:
    def stacked(name: str) -> Array:
        return np.array([getattr(fit, name) for fit in fits])

    coefficients, errors, intercepts = map(stacked, ("coefficients", "stderr", "intercept"))
    if not basis.standardized:
        linear = np.array([basis.linear(i, row) for i, row in enumerate(table.values)])
        scale = np.where(linear, basis.scale, 1)[..., None]
        coefficients, errors = coefficients / scale, errors / scale
        intercepts = intercepts - np.einsum("rj,rjk->rk", linear * basis.mean, coefficients)
    rest |= {
        "table": table,
        "basis": basis,
        "coefficients": coefficients,
        "coefficient_stderr": errors,
        "intercepts": intercepts,
        "selected": stacked("selected"),
        "r2_values": stacked("r2"),
        "spreads": stacked("spread"),
        "shrinkages": stacked("shrinkage"),
        "effective_samples": stacked("effective_samples"),
    }
    if not fits[0].trees:
        return LocalSurrogate(**rest)
    shape = max(tree.shape for fit in fits for tree in fit.trees)
    trees = np.zeros((len(fits), *shape, intercepts.shape[1]))
    for i, fit in enumerate(fits):
        for k, tree in enumerate(fit.trees):
            trees[i, : len(tree), :, k] = tree
    return LocalRules(**rest, trees=trees)


def _predicted_classes(ex: Explainer, predictions: Array) -> tuple[Hashable, ...] | None:
    try:
        decision = Decision.of(ex)
    except UndecidedError:
        return None
    return tuple(decision.classes[c] for c in decision.scores(predictions).argmax(axis=1))
