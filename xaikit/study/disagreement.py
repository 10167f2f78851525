"""How far attributions agree on which features matter.

S. Krishna and others (2022), "The disagreement problem in explainable machine learning".
"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from xaikit.core.checks import Array, check_count, check_option
from xaikit.core.evaluator import batches
from xaikit.core.provenance import Provenance
from xaikit.core.result import PER_OUTPUT, Result, Subject
from xaikit.plots.studies import plot_agreement
from xaikit.study.answers import read_answer, row_positions
from xaikit.study.export import Exportable

MEASURES = {
    "feature": "feature agreement",
    "rank": "rank agreement",
    "sign": "sign agreement",
    "signed_rank": "signed rank agreement",
    "rank_correlation": "rank correlation",
    "pairwise_rank": "pairwise rank agreement",
}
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
    results = [found for found in attributions.values() if isinstance(found, Result)]
    first: Any = (results or [pd.DataFrame(next(iter(attributions.values())))])[0]
    if results:
        subject, features = first.subject, getattr(first, "features", ())
        labels = first.table.labels if hasattr(first, "table") else pd.RangeIndex(0)
    else:
        subject = Subject("attributions", ("prediction",))
        features, labels = tuple(first.columns), first.index
    values = []
    for name, found in attributions.items():
        if isinstance(found, Result) and found.outputs != subject.outputs:
            raise ValueError(
                f"{name!r} explains the {found.subject.describe()}, and another the "
                f"{subject.describe()}. Choose one output with .select()."
            )
        phi = read_answer(found, features, subject.outputs, len(labels)).values
        values.append(
            phi[
                row_positions(
                    repr(name), found, getattr(first, "table", labels) if results else labels
                )
            ][None]
        )
    names = tuple(map(str, attributions))
    record = Provenance("disagreement", "disagreement", "agreement")
    return measure_agreement(names, values, labels, k, subject, record)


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


@dataclass(frozen=True, eq=False)
class Ranking:
    """Features, along the last axis, by the size of their attributions."""

    #: From 0 for the largest, with ties in column order; and ranks in which ties share the mean.
    places: Array
    ranks: Array
    signs: Array

    @classmethod
    def of(cls, phi: Array) -> "Ranking":
        # Rounding error must not order equal attributions, or give a sign to zero.
        largest = np.abs(phi).max(axis=-1, keepdims=True)
        phi = (phi / np.where(largest, largest, 1)).round(10)
        places = np.argsort(np.argsort(-np.abs(phi), kind="stable"))
        return cls(places, rankdata(-np.abs(phi), axis=-1), np.sign(phi))

    def seeds(self, at: Array) -> "Ranking":
        return Ranking(self.places[at], self.ranks[at], self.signs[at])


def agreement(a: Ranking, b: Ranking, k: int) -> Array:
    """The six measures, along a new first axis."""
    shared = (a.places < k) & (b.places < k)
    same_rank, same_sign = shared & (a.places == b.places), shared & (a.signs == b.signs)
    counts = [x.sum(axis=-1) / k for x in (shared, same_rank, same_sign, same_rank & same_sign)]
    d = a.ranks.shape[-1]
    u, v = a.ranks - (d + 1) / 2, b.ranks - (d + 1) / 2
    with np.errstate(invalid="ignore"):
        spearman = (u * v).sum(axis=-1) / np.sqrt((u * u).sum(axis=-1) * (v * v).sum(axis=-1))
        pairwise = _pairs_alike(u.reshape(-1, d), v.reshape(-1, d)) / np.float64(d * (d - 1))
    scores = np.array([*counts, spearman, pairwise.reshape(spearman.shape)])
    return np.where(np.isnan(u + v).any(axis=-1), np.nan, scores)


def _pairs_alike(u: Array, v: Array) -> Array:
    """Ordered pairs of different features that two rankings order in the same way."""
    (n, d), alike = u.shape, np.empty(len(u))
    u, v = u.astype(np.float32), v.astype(np.float32)
    for part in batches(n, max(1, 2**20 // d**2)):
        above, also = (x[part, :, None] > x[part, None] for x in (u, v))
        differ = above != also
        alike[part] = d * (d - 1) - (differ | differ.swapaxes(1, 2)).sum(axis=(1, 2))
    return alike


def known_mean(values: Array, axis: Any) -> Array:
    """The mean of what is not NaN; NaN, without a warning, if that is nothing."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(values, axis) / (~np.isnan(values)).sum(axis))


def mean_and_stderr(values: Array, axis: int) -> tuple[Array, Array]:
    """Of what is not NaN. One value has no standard error."""
    mean, n = known_mean(values, axis), (~np.isnan(values)).sum(axis)
    with np.errstate(invalid="ignore"):
        spread = known_mean((values - np.expand_dims(mean, axis)) ** 2, axis)
    return mean, np.sqrt(spread / np.where(n > 1, n - 1, np.nan))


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
