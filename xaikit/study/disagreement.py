"""How far the attributions of several methods agree."""

import itertools
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, check_count, check_option
from xaikit.core.provenance import Provenance
from xaikit.core.result import PER_OUTPUT, Result, Subject
from xaikit.core.schema import Table
from xaikit.plots.studies import plot_agreement
from xaikit.study.agreement import MEASURES, Ranking, agreement
from xaikit.study.answers import as_table, read_answer, row_positions
from xaikit.study.export import Exportable
from xaikit.study.means import known_mean, mean_and_stderr

TOP = 5


def disagreement(attributions: Mapping[str, Any], *, k: int | None = None) -> "Disagreement":
    """Six measures of agreement between each two of ``{name: attributions}``, for the same rows.

    Attributions are results of xaikit, or tables of rows × features. Features are ranked by the
    size of their attribution, and four of the measures look at the top ``k``, by default five.

    Examples
    --------
    >>> import pandas as pd, xaikit as xk
    >>> ours = pd.DataFrame({"a": [3], "b": [2], "c": [1]})
    >>> theirs = pd.DataFrame({"a": [-2], "b": [3], "c": [1]})
    >>> found = xk.disagreement({"ours": ours, "theirs": theirs}, k=2)
    >>> [float(found.matrix(m).loc["ours", "theirs"]) for m in ("feature", "rank", "sign")]
    [1.0, 0.0, 0.5]
    """
    if not isinstance(attributions, Mapping) or len(attributions) < 2:
        raise ValueError("disagreement takes {name: attributions}, with two or more of them.")
    subject, features, rows = _layout(list(attributions.values()))
    labels = rows.labels if isinstance(rows, Table) else rows
    values = []
    for name, found in attributions.items():
        if isinstance(found, Result) and found.outputs != subject.outputs:
            raise ValueError(
                f"{name!r} explains the {found.subject.describe()}, and another the "
                f"{subject.describe()}. Choose one output with .select()."
            )
        phi = read_answer(found, features, subject.outputs, len(labels)).values
        values.append(phi[None, row_positions(repr(name), found, rows)])
    names = tuple(map(str, attributions))
    record = Provenance("disagreement", "disagreement", "agreement")
    return measure_agreement(names, values, labels, k, subject, record)


def _layout(attributions: list[Any]) -> tuple[Subject, tuple[Hashable, ...], Table | pd.Index]:
    """What is explained, the features and the rows, from whichever names the most."""
    for found in attributions:
        if isinstance(found, Result):  # one without these is refused when it is read
            rows = getattr(found, "table", pd.RangeIndex(0))
            return found.subject, getattr(found, "features", ()), rows
    named = [x for x in attributions if isinstance(x, pd.DataFrame | pd.Series | dict)]
    first = as_table(named[0]) if named else np.atleast_2d(attributions[0])  # a list is one row
    if first.ndim > 2:
        raise ValueError(f"Bare attributions are rows × features, not of shape {first.shape}.")
    frame = pd.DataFrame(first)
    return Subject("attributions", ("prediction",)), tuple(frame.columns), frame.index


def measure_agreement(
    names: Sequence[str],
    values: Sequence[Array],
    labels: pd.Index,
    k: int | None,
    subject: Subject,
    provenance: Provenance,
) -> "Disagreement":
    """``values`` holds each method's seeds × rows × features × outputs, with NaN for failures."""
    d = values[0].shape[2]
    k = min(TOP, d) if k is None else check_count("k", k)
    if k > d:
        raise ValueError(f"k={k} is more than the {d} features.")
    rankings = [Ranking.of(np.moveaxis(phi, 2, 3)) for phi in values]
    shape = (len(MEASURES), len(names), len(names), len(labels), len(subject.outputs))
    scores = np.empty(shape)
    for i, j in itertools.combinations_with_replacement(range(len(names)), 2):
        # Runs meet those of the next seed, so that shared draws do not pass for agreement.
        n = max(len(values[i]), len(values[j]))
        a = rankings[i].seeds(np.arange(n) % len(values[i]))
        b = rankings[j].seeds(np.arange(1, n + 1) % len(values[j]))
        scores[:, i, j] = scores[:, j, i] = known_mean(agreement(a, b, k), axis=1)
    provenance = replace(provenance, arguments={**provenance.arguments, "k": k})
    return Disagreement(
        subject=subject, provenance=provenance, names=tuple(names), labels=labels, scores=scores
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Disagreement(Exportable):
    """Agreement between methods, from 0 (−1 for the correlation) to 1."""

    names: tuple[str, ...]
    labels: pd.Index
    #: Measures × methods × methods × rows × outputs.
    scores: Array = field(metadata=PER_OUTPUT)

    title = "Agreement of attributions"

    def to_frame(self) -> pd.DataFrame:
        """Means over the rows with their standard errors, for each pair and each method itself."""
        i, j = np.triu_indices(len(self.names))
        scores, names = self.scores[:, i, j], np.array(self.names, dtype=object)
        mean, stderr = mean_and_stderr(scores, 2)
        keys = {
            "measure": np.repeat(list(MEASURES), len(i)),
            "method": np.tile(names[i], len(MEASURES)),
            "other": np.tile(names[j], len(MEASURES)),
        }
        return self._tidy(keys, {"agreement": mean, "stderr": stderr})

    def matrix(self, measure: str = "feature", *, row: Any = None) -> pd.DataFrame:
        """Methods × methods of one measure: its mean over the rows, or one ``row``'s."""
        check_option("measure", measure, MEASURES)
        scores = self._single(self.scores[list(MEASURES).index(measure)], "matrix")
        if row is not None:
            check_option("row", row, self.labels.tolist())
            scores = scores[:, :, [self.labels.tolist().index(row)]]
        index = pd.Index(self.names, name="method")
        return pd.DataFrame(known_mean(scores, 2), index, index.rename("other"))

    def plot(self, measure: str | None = None, *, ax: Any = None) -> Any:
        """A heat map of one measure, and its axes; or of all six, and their figure.

        Several outputs are averaged.
        """
        if measure is not None:
            check_option("measure", measure, MEASURES)
        means, k = known_mean(self.scores, (3, 4)), self.provenance.arguments["k"]
        panels = {
            name + f", top {k}" * (i < 4): means[i]
            for i, (key, name) in enumerate(MEASURES.items())
            if measure in (None, key)
        }
        rows = f", mean of {len(self.labels):,} rows" * (len(self.labels) > 1)
        return plot_agreement(panels, self.names, title=self._heading()[0], note=rows, ax=ax)

    def _heading(self) -> list[str]:
        k, bare = self.provenance.arguments["k"], self.subject.model == "attributions"
        return [self.title if bare else super()._heading()[0], f"top {k} features"]

    def _display(self) -> pd.DataFrame:
        frame = super()._display()
        keys = [name for name in ("output", "method", "other") if name in frame]
        first, *_ = parts = [lines for _, lines in frame.groupby("measure", sort=False)]
        wide = first[keys].assign(**{p.measure.iloc[0]: p.agreement.to_numpy() for p in parts})
        return wide[(wide.method != wide.other) | (wide[list(MEASURES)] < 1).any(axis=1)]
