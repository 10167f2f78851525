"""Influential training rows, found by deleting one at a time and refitting.

R. D. Cook (1977), "Detection of influential observation in linear regression"; C. Molnar,
*Interpretable Machine Learning*, "Influential instances".
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from xaikit.core.checks import Array, check_count, listing
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.provenance import Omitted
from xaikit.core.randomness import generator, resolve_seed
from xaikit.core.result import PER_OUTPUT, Result, label_index
from xaikit.core.schema import Table
from xaikit.local.gower import gower_distance
from xaikit.overall.comparison import MAX_OUTPUTS, Comparison
from xaikit.overall.losses import has_margin
from xaikit.overall.refitting import Change, Refitter
from xaikit.overall.sampling import Sample, check_max_rows, population
from xaikit.plots.intervals import plot_intervals
from xaikit.plots.style import Z95, row_name

MAX_FITS = 10_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Influence(Result):
    """What each candidate training row does to the predictions."""

    table: Table
    #: Candidates × outputs: the mean absolute change, its sampling error, and the mean change.
    influence: Array = field(metadata=PER_OUTPUT)
    stderr: Array = field(metadata=PER_OUTPUT)
    change: Array = field(metadata=PER_OUTPUT)
    #: For each output, the influence that refitting shows when no row is deleted.
    noise: Array = field(metadata=PER_OUTPUT)
    #: The label of the explained row, in a tuple; empty for the whole model.
    explained: tuple[Hashable, ...]
    n_train: int

    title = "Influential rows"

    @property
    def rows(self) -> pd.DataFrame:
        """The candidates' features, most influential first."""
        return self.table.take(np.argsort(-self.influence.sum(axis=1), kind="stable")).to_frame()

    def to_frame(self) -> pd.DataFrame:
        """Most influential first. ``change`` is the prediction with the row minus that without.

        An ``influence`` that is not well above ``noise`` says nothing about the row.
        """
        numbers = {"influence": self.influence, "stderr": self.stderr, "change": self.change}
        numbers["noise"] = np.broadcast_to(self.noise, self.influence.shape)
        frame = self._tidy({"row": self.table.labels}, numbers)
        order = np.lexsort([-frame.influence, np.arange(len(frame)) // len(self.table)])
        return frame.take(order).reset_index(drop=True)

    def plot(
        self, *others: Influence, n: int = 15, max_outputs: int = MAX_OUTPUTS, ax: Any = None
    ) -> Any:
        """Bars for the most influential rows, beside the noise of refitting; returns the axes."""
        shown = Comparison(Influence, [self, *others], max_outputs, self.influence.max(axis=0))
        if any(bool(other.explained) != bool(self.explained) for other in others):
            raise ValueError("Influence on the model and on one row cannot share an axis.")
        tables, marks = [], {}
        for series, result in shown.series():
            lines = result.to_frame()
            size, reach = lines.change if self.explained else lines.influence, Z95 * lines.stderr
            columns = {"size": size, "lower": size - reach, "upper": size + reach}
            labels = {"label": list(map(row_name, lines.row)), "series": series}
            tables.append(pd.DataFrame(columns | labels))
            if (noise := result.noise.item()) > 1e-3 * lines.influence.max():
                marks[series] = [-noise, noise] if self.explained else [noise]
        axis = f"change in {self.subject.describe()}"
        axis = f"{axis} due to the training row" if self.explained else f"mean absolute {axis}"
        return plot_intervals(
            pd.concat(tables, ignore_index=True).assign(panel=axis),
            title=shown.title(self.title, [r._scope() for r in shown.results]),
            limit=n,
            marks=marks,
            ax=ax,
        )

    def _scope(self) -> tuple[str, str]:
        on = f"the prediction for {row_name(self.explained[0])}" if self.explained else "the model"
        return f"on {on}", f"{len(self.table):,} of {self.n_train:,} training rows tried"

    def _heading(self) -> list[str]:
        return [*super()._heading(), f"Influence {'; '.join(self._scope())}"]


def influential_rows(
    ex: Explainer,
    *,
    train: Any = None,
    candidates: Any = 50,
    row: Any = None,
    fit: Callable[[Any, Any], Any] | None = None,
    max_rows: int | None = 2000,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> Influence:
    """Delete each candidate from the training data, refit, and see how the predictions move.

    A row's influence is the mean absolute change in the predictions for the explainer's data, or
    in that for ``row``. A model that draws random numbers changes with any refit; four more fits
    on all the rows measure that as ``noise``.

    Parameters
    ----------
    ex, train
        The explainer, and the training data as ``(X, y)``.
    candidates
        The index labels of the training rows to try, a mask, or how many to choose (at most
        10,000). Half of those chosen have the largest residuals. The others are the farthest
        from the typical row, or the nearest to ``row``, by Gower's distance.
    row
        One row whose prediction is explained, in place of the whole model.
    fit
        As in :func:`drop_column_importance`.
    max_rows
        Average the change over a sample of this many rows; None uses all.
    random_state, n_jobs
        The seed, also for models that have none, and the number of joblib workers.

    Examples
    --------
    >>> import pandas as pd, xaikit as xk
    >>> from sklearn.linear_model import LinearRegression
    >>> X, y = pd.DataFrame({"u": [0.0, 1.0, 2.0, 3.0, 9.0]}), [0.0, 1.0, 2.0, 3.0, 0.0]
    >>> ex = xk.Explainer(LinearRegression().fit(X, y), X)
    >>> xk.influential_rows(ex, train=(X, y)).rows.head(1)
         u
    4  9.0
    """
    run = Evaluator(ex)
    seed, max_rows = resolve_seed(random_state), check_max_rows(max_rows)
    refitter = Refitter.of(run, train, fit, seed, "influential_rows")
    if len(refitter.train) < 2:
        raise ValueError("Deleting a row needs at least two rows of training data.")
    explained = None if row is None else run.encode(row, "row")
    if explained is None:
        sample = population(ex).draw(max_rows, generator(seed))
        rows = ex.data.values[sample.positions]
    elif len(explained) == 1:
        sample, rows = Sample(np.zeros(1, int), np.ones(1)), explained.values
    else:
        raise ValueError(f"row must be one row, not {len(explained):,}. Pass X.iloc[[i]].")
    at = _candidates(run, refitter, candidates, explained)

    with_all, *by_chance = refitter.unchanged(run, rows, n_jobs)
    work = partial(_shift, refitter, sample, rows, with_all)
    found = np.array(list(run.map(work, [Change(without_row=i) for i in at], n_jobs=n_jobs)))
    table = refitter.train.take(at)
    arguments = {
        "train": Omitted("train"),
        "candidates": candidates if isinstance(candidates, Real) else table.labels.tolist(),
        "row": explained,
        "fit": fit,
        "max_rows": max_rows,
    }
    quantity = "change in the predictions when a training row is deleted"
    return Influence(
        subject=run.subject,
        provenance=run.provenance("influential_rows", quantity, arguments, seed=seed),
        table=table,
        influence=found[:, 0],
        stderr=found[:, 1],
        change=found[:, 2],
        noise=np.average(np.abs(by_chance - with_all).mean(axis=0), 0, sample.weights),
        explained=() if explained is None else tuple(explained.labels.tolist()),
        n_train=len(refitter.train),
    )


def _shift(
    refitter: Refitter, sample: Sample, rows: Array, with_all: Array, run: Evaluator, change: Change
) -> Array:
    """The mean absolute change, its standard error and the mean change: 3 × outputs."""
    gaps = with_all - refitter.predict(run, change, rows)
    size = sample.mean(np.abs(gaps))
    return np.array([size[0], sample.stderr(size), np.average(gaps, 0, sample.weights)])


def _candidates(run: Evaluator, refitter: Refitter, wanted: Any, row: Table | None) -> Array:
    """Positions in the training data."""
    labels = refitter.train.labels
    if not pd.api.types.is_list_like(wanted):
        n = min(check_count("candidates", wanted), len(labels))
        at = np.arange(n) if n == len(labels) or n > MAX_FITS else _likeliest(run, refitter, n, row)
    elif pd.Series(list(wanted)).dtype == bool:
        if len(wanted) != len(labels):
            raise ValueError(f"A mask of candidates needs {len(labels):,} values, one per row.")
        at = np.flatnonzero(wanted)
    else:
        named = label_index(list(dict.fromkeys(wanted)))
        at = labels.get_indexer(named)
        if (at < 0).any():
            raise ValueError(f"The training data has no rows labelled {listing(named[at < 0])}.")
    if not 0 < len(at) <= MAX_FITS:
        raise ValueError(
            f"Each candidate takes one fit, so name from 1 to {MAX_FITS:,}, not {len(at):,}."
        )
    return np.asarray(at)


def _likeliest(run: Evaluator, refitter: Refitter, n: int, row: Table | None) -> Array:
    """Take turns between the worst fitted rows and those best placed to matter."""
    train = refitter.train
    fitted = run.predict_unaltered(train)
    if has_margin(run.ex):
        fitted = special.expit(fitted)
    residuals = np.abs(refitter.targets(run.ex) - fitted).sum(axis=1)
    centre = row
    if centre is None:
        centre = Table(train.schema, refitter.typical(None)[None], pd.RangeIndex(1))
    distances = np.nan_to_num(gower_distance(centre.to_frame(), train.to_frame())[0], nan=1.0)
    keys = [-residuals, -distances if row is None else distances]
    return np.sort(pd.unique(np.argsort(keys, axis=1, kind="stable").T.ravel())[:n])
