"""Submodular pick: a few rows whose explanations together show most of what the model uses.

M. T. Ribeiro, S. Singh and C. Guestrin (2016), "Why should I trust you?", algorithm 2. With W the
rows' weights, term j has importance I_j = √Σ_i |W_ij|, and a set of rows covers the importance of
every term that one of them uses. Rows are added greedily.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from xaikit.core.checks import check_count, check_option, listing
from xaikit.core.result import label_index
from xaikit.local.surrogates.refits import Refits, positions
from xaikit.local.surrogates.surrogate import LocalSurrogate
from xaikit.plots.magnitudes import plot_magnitudes
from xaikit.plots.style import check_limit
from xaikit.plots.surrogates import plot_coverage


def submodular_pick(
    surrogates: LocalSurrogate | Sequence[LocalSurrogate], *, n: int = 5, terms: str = "condition"
) -> SubmodularPick:
    """Choose up to ``n`` representative rows for each output, from one or more results of LIME.

    A term is a ``"condition"``, such as "age > 50", as in the lime package; or a ``"feature"``,
    whatever the condition on it.

    Examples
    --------
    >>> import pandas as pd, xaikit as xk
    >>> X = pd.DataFrame({"job": ["cook", "cook", "clerk"]})
    >>> ex = xk.Explainer(lambda d: 1.0 * (d.job == "cook"), X)
    >>> pick = xk.submodular_pick(xk.lime(ex, X, random_state=0), n=2)
    >>> pick.to_frame()[["row", "coverage"]].round(1).values.tolist()
    [[0.0, 0.6], [2.0, 1.0]]
    """
    results = tuple(surrogates) if isinstance(surrogates, list | tuple) else (surrogates,)
    if not results or not all(isinstance(result, LocalSurrogate) for result in results):
        raise TypeError("submodular_pick takes the result of xk.lime(ex, rows), or a list of them.")
    check_option("terms", terms, ("condition", "feature"))
    first = results[0]
    if any((r.subject, r.features) != (first.subject, first.features) for r in results):
        raise ValueError("The surrogates explain different models, outputs or features.")
    labels = label_index([label for result in results for label in result.table.labels])
    if not labels.is_unique:
        raise ValueError(
            f"The rows {listing(labels[labels.duplicated()].unique())} occur in more than one "
            "result. Explain all rows in one call, or give them different index labels."
        )
    provenance = replace(
        first.provenance,
        function="submodular_pick",
        method="submodular_pick",
        quantity="representative rows",
        arguments={"n": check_count("n", n), "terms": terms},
        model_rows=sum(result.provenance.model_rows for result in results),
    )
    return SubmodularPick(subject=first.subject, provenance=provenance, surrogates=results)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SubmodularPick(Refits):
    """Representative rows, and the importance of the terms that they were chosen to cover."""

    title = "Submodular pick"

    @property
    def rows(self) -> pd.DataFrame:
        """The chosen rows, in the order of choice."""
        self._single(self.surrogates[0].r2_values, "rows")
        everything = pd.concat([surrogate.rows for surrogate in self.surrogates])
        return everything.iloc[self._labels.get_indexer(self.to_frame().row)]

    def to_frame(self) -> pd.DataFrame:
        """Each chosen row's ``gain``, and the ``coverage`` so far, as shares of all importance."""
        lines = []
        owner = label_index(self.outputs).get_indexer(self._weights.output)
        for k, output in enumerate(self.outputs):
            weights = self._weights[owner == k]
            sizes = csr_array(
                (weights.weight.abs(), (weights.position, weights.term)),
                shape=(len(self._labels), len(self._weights) + 1),
            )
            uses, uncovered = (sizes > 0).astype(float), np.sqrt(sizes.sum(axis=0))
            total, free = uncovered.sum() or 1.0, np.ones(len(self._labels), bool)
            coverage = 0.0
            for rank in range(min(self.provenance.arguments["n"], len(free))):
                gains = np.where(free, uses @ uncovered / total, -1)
                i = int(np.argmax(gains.round(12)))
                free[i], uncovered[uses[[i]].nonzero()[1]] = False, 0
                coverage = min(coverage + gains[i], 1.0)
                line = (self._labels[i], rank + 1, gains[i], coverage, self.subject.model, output)
                lines.append(line)
        return pd.DataFrame(lines, columns=["row", "rank", "gain", "coverage", "model", "output"])

    def explanations(self) -> pd.DataFrame:
        """The weights of the chosen rows."""
        frame = self._weights.drop(columns=["position", "term", "predicted"])
        return self.to_frame()[["row", "output"]].merge(frame)[frame.columns]

    def importance(self, *, by_class: bool = False) -> pd.DataFrame:
        """Each term's importance √Σ|weight|, its ``mean_weight`` where used, and its ``uses``.

        ``by_class`` splits the rows by their ``predicted`` class.
        """
        if by_class and any(surrogate.predicted is None for surrogate in self.surrogates):
            raise ValueError(
                "by_class needs the predicted classes: a classifier, explained on the scale on "
                "which it decides, and for all its classes if there are more than two."
            )
        named = ["feature", "condition"][: 1 + self._by_condition]
        groups = self._weights.assign(size=self._weights.weight.abs()).groupby(
            ["output", *["predicted"] * by_class, "term"], sort=False
        )
        frame = groups.agg(
            **{name: (name, "first") for name in named},
            importance=("size", "sum"),
            mean_weight=("weight", "mean"),
            uses=("weight", "size"),
        ).reset_index()
        frame = frame.assign(importance=np.sqrt(frame.importance), model=self.subject.model)
        order = np.lexsort([-frame.importance, [self.outputs.index(o) for o in frame.output]])
        columns = [*named, *["predicted"] * by_class, "importance", "mean_weight", "uses"]
        return frame.iloc[order].reset_index(drop=True)[[*columns, "model", "output"]]

    def plot(self, *, kind: str = "coverage", max_features: int = 15, ax: Any = None) -> Any:
        """The ``"coverage"``, the ``"importance"``, or that ``"by_class"``; returns the axes."""
        check_option("kind", kind, ("coverage", "importance", "by_class"))
        title = f"{self.title}: {self.subject.model}, {self.subject.describe()}"
        if kind == "coverage":
            return plot_coverage(self.to_frame(), title=title, ax=ax)
        check_limit(max_features)
        frame = self.importance(by_class=kind == "by_class")
        series = frame.output
        if kind == "by_class":
            if len(self.outputs) > 1:  # each class's rows, explained for that class
                frame = frame[frame.output == frame.predicted]
            series = [f"predicted {label}" for label in frame.predicted]
        label = frame[self.provenance.arguments["terms"]].map(str)
        table = frame.assign(label=label, series=series, magnitude=frame.importance)
        top = table.groupby("label").magnitude.sum().nlargest(max_features).index
        axis = "importance: square root of the summed absolute weights"
        return plot_magnitudes(table[table.label.isin(top)], title=title, axis=axis, ax=ax)

    @property
    def _by_condition(self) -> bool:
        return bool(self.provenance.arguments["terms"] == "condition")

    @cached_property
    def _labels(self) -> pd.Index:
        return label_index([label for s in self.surrogates for label in s.table.labels])

    @cached_property
    def _weights(self) -> pd.DataFrame:
        """All weights, with each one's row by position, its term by number, and the row's class."""
        frames, terms = [surrogate.to_frame() for surrogate in self.surrogates], []
        classes: list[Hashable] = []
        for own, lines in zip(self.surrogates, frames, strict=True):
            classes += own.predicted or [None] * len(own.table)
            i, k = positions(own, lines)
            j = label_index(own.features).get_indexer(lines.feature)
            conditions = map(own._term, i, j, k, lines.value)
            terms += list(zip(j.tolist(), conditions, strict=True) if self._by_condition else j)
        frame = pd.concat(frames, ignore_index=True)
        position, term = self._labels.get_indexer(frame.row), pd.factorize(label_index(terms))[0]
        return frame.assign(position=position, term=term, predicted=label_index(classes)[position])
