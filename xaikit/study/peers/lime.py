"""The lime package's tabular explainer, with its default quartile bins."""

import importlib
from dataclasses import replace
from typing import Any

import numpy as np

from xaikit.core.checks import Array, check_count, check_positive
from xaikit.core.columns import Real
from xaikit.core.explainer import Explainer
from xaikit.local.surrogates.basis import Basis
from xaikit.local.surrogates.surrogate import LocalSurrogate
from xaikit.study.peers.job import Job


def run_lime(
    ex: Explainer,
    rows: Any,
    *,
    n_features: int | None = 10,
    budget: int = 5000,
    width: float | None = None,
    random_state: Any = None,
) -> LocalSurrogate:
    """Weights from the lime package, for any explainer. The options are those of :func:`lime`.

    lime refuses missing numbers, and gives fractions to columns of integers or dates. It gets
    such a column as the labels of its quartile bins, and each label that it draws becomes one of
    the data's values in that bin.
    """
    job = Job(ex, rows, "lime", random_state)
    tabular = importlib.import_module("lime.lime_tabular")
    budget = check_count("budget", budget, 2)
    kept = job.n_features if n_features is None else check_count("n_features", n_features)
    width = None if width is None else check_positive("width", width)
    coding = _Coding(job)

    weights = np.zeros((len(job.table), job.n_features, job.predictions.shape[1]))
    intercepts, scores = np.empty(job.predictions.shape), np.empty(job.predictions.shape)
    for i, row in enumerate(job.table.values):
        predicted: list[Array] = []
        # lime keeps one output's R² only. The same seed gives each output the same samples.
        for k in range(weights.shape[2]):
            with job.seeded(i) as seed:

                def model(samples: Array, i: int = i, k: int = k, known: Any = predicted) -> Any:
                    if not known:
                        scores = job.predict(coding.decode(samples[1:], seed))
                        known.append(np.vstack([job.predictions[i], scores]))
                    return known[0][:, k]

                explainer = tabular.LimeTabularExplainer(
                    coding.data,
                    mode="regression",
                    categorical_features=coding.labelled,
                    kernel_width=width,
                    random_state=seed,
                )
                found = explainer.explain_instance(
                    coding.encode(row[None])[0], model, num_features=kept, num_samples=budget
                )
            for j, weight in found.local_exp[1]:  # under 0 it keeps a negated copy
                weights[i, j, k] = weight
            intercepts[i, k], scores[i, k] = found.intercept[1], found.score

    arguments = {"n_features": n_features, "budget": budget, "width": width}
    return LocalSurrogate(
        **job.fields("tabular", "local surrogate weights", arguments),
        coefficients=weights,
        intercepts=intercepts,
        r2_values=scores,
        basis=coding.basis(),
    )


class _Coding:
    """Encoded rows as lime can take them, and its samples as valid rows."""

    def __init__(self, job: Job) -> None:
        self._table, self._values = job.table, job.run.ex.data.values
        self._columns = job.run.schema.columns
        self._gaps = np.asarray(np.isnan(np.vstack([self._values, job.table.values])).any(axis=0))
        self._edges = {
            j: np.unique(np.percentile(known, [25, 50, 75])) if len(known) else known
            for j, known in enumerate(codes[~np.isnan(codes)] for codes in self._values.T)
            if not self._columns[j].categorical
        }
        self.labelled = [
            j for j, c in enumerate(self._columns) if self._gaps[j] or not isinstance(c, Real)
        ]
        # lime adds 1e-11 to every spread. A power of two brings numbers near 1, and rounds none.
        self._units = np.ldexp(0.5, np.frexp(np.abs(np.nan_to_num(self._values)).max(axis=0))[1])
        self.data = self.encode(self._values)

    def encode(self, values: Array) -> Array:
        coded: Array = values / self._units
        for j in self.labelled:
            codes = values[:, j]
            labels = np.searchsorted(self._edges[j], codes) if j in self._edges else codes
            coded[:, j] = np.where(np.isnan(codes), -1, labels)
        return coded

    def decode(self, samples: Array, seed: int) -> Array:
        rng = np.random.default_rng(seed)
        values = np.empty(samples.shape)
        for j, column in enumerate(self._columns):
            if j not in self.labelled:
                values[:, j] = column.snap(samples[:, j] * self._units[j])
                continue
            order = np.argsort(self.data[:, j], kind="stable")
            first, last = (
                np.searchsorted(self.data[order, j], samples[:, j], side) for side in _SIDES
            )
            values[:, j] = self._values[order[rng.integers(first, last)], j]
        return values

    def basis(self) -> Basis:
        lower, upper = np.full((2, *self._table.values.shape), np.nan)
        for j, edges in self._edges.items():
            codes, ends = self._table.values[:, j], np.r_[-np.inf, edges, np.inf]
            at = np.searchsorted(edges, codes)
            lower[:, j], upper[:, j] = np.where(np.isnan(codes), np.nan, ends[[at, at + 1]])
        return replace(Basis.plain(self._table), lower=lower, upper=upper, gaps=self._gaps)


_SIDES: Any = ("left", "right")
