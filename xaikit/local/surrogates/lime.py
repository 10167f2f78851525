"""Tabular LIME: sample a neighbourhood, weigh it by nearness, and fit a small model to it.

M. T. Ribeiro, S. Singh and C. Guestrin (2016), "Why should I trust you?", algorithm 1.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from xaikit.core.checks import Array, check_count, check_option, check_positive
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.provenance import Omitted
from xaikit.core.randomness import generator, resolve_seed
from xaikit.core.schema import Table
from xaikit.games.surrogate import (
    SurrogateFit,
    check_kernel,
    check_surrogate,
    fit_surrogate,
    is_tree,
    kernel_weights,
)
from xaikit.local.classes import Decision, UndecidedError
from xaikit.local.ranges import observed_values
from xaikit.local.surrogates.basis import Basis
from xaikit.local.surrogates.neighborhoods import Centered, Nearest, Neighborhoods, Perturbed
from xaikit.local.surrogates.rules import LocalRules
from xaikit.local.surrogates.sampling import Sampler
from xaikit.local.surrogates.statistics import DISCRETIZERS, TrainingStatistics
from xaikit.local.surrogates.surrogate import LocalSurrogate

#: A neighbourhood of this many cells takes about 5 GB to fit.
MAX_CELLS = 10**8
NEAREST_ROWS, GOWER_WIDTH = 500, 0.25


def lime(
    ex: Explainer,
    rows: Any,
    *,
    n_features: int | None = 10,
    budget: int = 5000,
    discretizer: str | None = "auto",
    selection: str = "auto",
    surrogate: Any = "ridge",
    kernel: Any = "gaussian",
    width: float | None = None,
    neighborhood: str = "perturbed",
    k: int | None = None,
    standardize: bool = True,
    within_range: bool = False,
    statistics: TrainingStatistics | None = None,
    draws: Any = None,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> LocalSurrogate:
    """Fit a small model to the predictions near each row. The defaults are the lime package's.

    Parameters
    ----------
    ex, rows
        The explainer, and a table of rows to explain.
    n_features
        The most features in a surrogate; None for all.
    budget
        The samples in a perturbed neighbourhood, of which the row is the first.
    discretizer
        Bins for numbers: ``"quartile"``, ``"decile"``, ``"entropy"`` (which needs ``y``) or None.
        ``"auto"`` is those of ``statistics`` if given, None if ``"centered"``, else quartiles.
    selection
        ``"forward"``, ``"highest_weights"``, ``"lasso_path"``, or ``"none"`` to keep all.
        ``"auto"`` is forward selection for up to six features, and else the highest weights.
    surrogate
        ``"ridge"``; ``"lasso"``, which chooses its own features; ``"tree"``, of depth three and
        read with ``.rules()``; or a scikit-learn linear model or ``DecisionTreeRegressor``.
    kernel, width
        A sample at distance d weighs exp(−d² / 2 width²) (``"gaussian"``), 1 − d / width
        (``"triangular"``), 1 within the width (``"uniform"``), or ``kernel(d, width)``.
        The width is by default 0.75 √features, or 0.25 for Gower distances.
    neighborhood, k
        ``"perturbed"`` draws each feature from the data's distribution. ``"centered"`` draws
        numbers around the row's values. ``"nearest"`` takes the ``k`` (by default 500) nearest
        rows of the data by Gower distance, and draws nothing.
    standardize
        Whether a number without bins has a weight per standard deviation, or per unit.
    within_range
        Whether real numbers without bins are drawn only within the data's range, stretched to a
        ``"centered"`` row. Otherwise an income may be negative, as in the lime package.
    statistics
        From :func:`training_statistics`, in place of the explainer's data.
    draws
        A table of perturbed rows to use instead of drawing them.
    random_state, n_jobs
        The seed, and the number of joblib workers.

    Examples
    --------
    >>> import pandas as pd, xaikit as xk
    >>> X = pd.DataFrame({"age": range(20, 61), "job": ["cook", "clerk"] * 20 + [None]})
    >>> ex = xk.Explainer(lambda d: 3.0 * (d.age > 50) - (d.job == "cook"), X)
    >>> xk.lime(ex, X.iloc[[38]], random_state=0).to_frame()[["condition", "weight"]].round(1)
        condition  weight
    0    age > 50     3.0
    1  job = cook    -1.0
    """
    options = Options(
        n_features=n_features,
        budget=budget,
        discretizer=discretizer,
        selection=selection,
        surrogate=surrogate,
        kernel=kernel,
        neighborhood=neighborhood,
        k=k,
        standardize=standardize,
        within_range=within_range,
        statistics=statistics,
        draws=draws,
    )
    run = Evaluator(ex)
    width = options.default_width(run) if width is None else check_positive("width", width)
    return fit_widths(run, run.encode(rows), options, [width], random_state, n_jobs)[0]


@dataclass(frozen=True, eq=False, kw_only=True)
class Options:
    """The arguments of :func:`lime` that say what is fitted, checked."""

    n_features: int | None = 10
    budget: int = 5000
    discretizer: str | None = "auto"
    selection: str = "auto"
    surrogate: Any = "ridge"
    kernel: Any = "gaussian"
    neighborhood: str = "perturbed"
    k: int | None = None
    standardize: bool = True
    within_range: bool = False
    statistics: TrainingStatistics | None = None
    draws: Any = None

    def __post_init__(self) -> None:
        check_surrogate(self.surrogate, self.selection, self.n_features)
        check_kernel(self.kernel)
        check_count("budget", self.budget, 2)
        check_option("neighborhood", self.neighborhood, ("perturbed", "centered", "nearest"))
        check_option("discretizer", self.discretizer, ("auto", *DISCRETIZERS))
        check_option("standardize", self.standardize, (True, False))
        check_option("within_range", self.within_range, (True, False))
        if self.k is not None and self.neighborhood != "nearest":
            raise ValueError("k goes with neighborhood='nearest'. Samples are set by budget.")
        if self.k is not None:
            check_count("k", self.k, 2)
        if self.draws is not None and self.neighborhood != "perturbed":
            raise ValueError("draws goes with neighborhood='perturbed'.")
        if self.statistics is not None:
            if not isinstance(self.statistics, TrainingStatistics):
                raise TypeError("statistics must come from xk.training_statistics or xk.load.")
            if self.bins != self.statistics.discretizer:
                raise ValueError(
                    f"The statistics were made with discretizer={self.statistics.discretizer!r}. "
                    "Leave discretizer out, or make them again."
                )
        if self.neighborhood == "centered" and self.bins is not None:
            raise ValueError("neighborhood='centered' takes no bins. Use discretizer=None.")

    @property
    def bins(self) -> str | None:
        if self.discretizer != "auto":
            return self.discretizer
        if self.statistics is not None:
            return self.statistics.discretizer
        return None if self.neighborhood == "centered" else "quartile"

    def default_width(self, run: Evaluator) -> float:
        nearest = self.neighborhood == "nearest"
        return GOWER_WIDTH if nearest else 0.75 * float(np.sqrt(len(run.schema.columns)))

    def recorded(self) -> dict[str, Any]:
        named = isinstance(self.surrogate, str)
        return vars(self) | {
            "surrogate": self.surrogate if named else Omitted(repr(self.surrogate))
        }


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
    if options.statistics is None:
        sampler = Sampler.of_data(run, options.bins)
    else:
        sampler = Sampler.of(run, options.statistics)
    if options.draws is not None:
        options = replace(options, draws=run.encode(options.draws, "draws"))
    # A tree's thresholds are shown in the features' own units either way.
    basis = sampler.basis(table, options.standardize or is_tree(options.surrogate))
    expected = len(table) * int(options.budget) if options.neighborhood == "centered" else None
    with _advice_on_range(options):
        source = _neighborhoods(run, table, options, sampler, basis.for_fitting(), seed)
        work = partial(_fit_row, source, options, widths)
        by_row = list(run.map(work, range(len(table)), n_jobs=n_jobs, model_rows=expected))
    predictions = np.array([prediction for prediction, _, _ in by_row])
    drawn = options.neighborhood != "nearest" and options.draws is None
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
                seed=seed if drawn else None,
            ),
            predictions=predictions,
            support=np.array([support for _, support, _ in by_row]),
            predicted=_predicted_classes(run.ex, predictions),
        )
        for w, width in enumerate(widths)
    ]


@contextmanager
def _advice_on_range(options: Options) -> Iterator[None]:
    """A model that takes a logarithm fails on unbounded draws, and cannot say where they arose."""
    try:
        yield
    except ValueError as error:
        drawn = options.neighborhood != "nearest" and options.draws is None
        if drawn and options.bins is None and not options.within_range:
            error.add_note(
                "Without bins, LIME draws numbers beyond the data's range. If the model cannot "
                "take those, pass within_range=True."
            )
        raise


def _neighborhoods(
    run: Evaluator, table: Table, options: Options, sampler: Sampler, basis: Basis, seed: int
) -> Neighborhoods:
    if options.neighborhood == "nearest":
        return Nearest.of(run, table, basis, int(options.k or NEAREST_ROWS))
    budget, n_columns = int(options.budget), table.values.shape[1]
    if max(budget, n_columns) * n_columns > MAX_CELLS:
        raise ValueError(
            f"{budget:,} samples of {n_columns:,} features pass the limit of {MAX_CELLS:,} cells "
            "in a neighbourhood or its cross-products. Use a smaller budget, or fewer features."
        )
    if not options.within_range:
        sampler = sampler.unbounded()
    if options.neighborhood == "centered":
        return Centered(table, basis, sampler, budget, seed)
    if options.draws is None:
        samples = sampler.draw(generator(seed), table.values[0], budget)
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
    alike = np.count_nonzero(near.design == near.point, axis=0)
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
