"""How strongly features go together, whatever their types.

Correlated features share their importance, and shuffling one alone makes impossible rows. The
groups suggested here are for the ``groups=`` of importances and Shapley values.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, check_count
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.randomness import generator, resolve_seed
from xaikit.core.result import Result, label_index
from xaikit.overall.correlations import association_matrix
from xaikit.overall.sampling import check_max_rows, population, rows_note
from xaikit.plots.matrix import plot_matrix

THRESHOLD = 0.7
MAX_FEATURES = 5000
MEASURES = ("spearman", "correlation ratio", "cramers v")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Associations(Result):
    """The association of every two features, from 0 for none to 1."""

    features: tuple[Hashable, ...]
    categorical: Array
    #: Features × features.
    strengths: Array
    n_used: int
    n_rows: int

    title = "Associations between features"

    @property
    def matrix(self) -> pd.DataFrame:
        names = label_index(self.features)
        return pd.DataFrame(self.strengths.copy(), names, names)

    def groups(self, threshold: float = THRESHOLD) -> dict[str, list[Hashable]]:
        """Groups in which every two features have an association of at least ``threshold``."""
        clusters = [[self.features[j] for j in c] for c in self._clusters(threshold)[1]]
        return {" + ".join(map(str, members)): members for members in clusters}

    def to_frame(self) -> pd.DataFrame:
        """One line per pair, strongest first."""
        first, second = np.triu_indices(len(self.features), 1)
        order = np.argsort(-self.strengths[first, second], kind="stable")
        first, second, names = first[order], second[order], label_index(self.features)
        kinds = self.categorical[first].astype(int) + self.categorical[second]
        keys = {
            "feature": names[first],
            "other": names[second],
            "measure": np.take(MEASURES, kinds),
        }
        strengths = self.strengths[first, second, None].repeat(len(self.outputs), axis=1)
        return self._tidy(keys, {"association": strengths})

    def plot(self, *, threshold: float = THRESHOLD, max_features: int = 40, ax: Any = None) -> Any:
        """A heat map with similar features side by side and groups outlined; returns the axes."""
        order, clusters = self._clusters(threshold)
        strongest = np.argsort(-(self.strengths - np.eye(len(order))).max(axis=0), kind="stable")
        kept = set(strongest[: check_count("max_features", max_features)].tolist())
        shown = [j for j in order if j in kept]
        boxes = [[shown.index(j) for j in cluster if j in shown] for cluster in clusters]
        names = [self.features[j] for j in shown]
        title = self.title + f" (the {len(shown)} strongest of {len(order)})" * (
            len(shown) < len(order)
        )
        return plot_matrix(
            self.strengths[np.ix_(shown, shown)],
            names,
            title=title + f"\noutlined: groups at {threshold:g} or more" * bool(clusters),
            scale="Spearman's |ρ|, correlation ratio or Cramér's V",
            boxes=[(min(box), max(box)) for box in boxes if len(box) > 1],
            ax=ax,
        )

    def _clusters(self, threshold: float) -> tuple[list[int], list[list[int]]]:
        """An order of the features, and the complete-linkage clusters of two or more."""
        from scipy.cluster import hierarchy

        if not isinstance(threshold, Real) or not 0 <= float(threshold) <= 1:
            raise ValueError(f"threshold must be from 0 to 1, not {threshold!r}.")
        distances = 1 - self.strengths[np.triu_indices(len(self.features), 1)]
        tree = hierarchy.linkage(distances, "complete")
        labels = hierarchy.fcluster(tree, 1 - threshold + 1e-12, "distance")
        clusters = [np.flatnonzero(labels == label).tolist() for label in pd.unique(labels)]
        return hierarchy.leaves_list(tree).tolist(), [c for c in clusters if len(c) > 1]

    def _heading(self) -> list[str]:
        return [f"{self.title}, from {rows_note(self.n_used, self.n_rows)}"]

    def _display(self) -> pd.DataFrame:
        return self.select(self.outputs[0]).to_frame().drop(columns=["model", "output"])


def feature_associations(
    ex: Explainer, *, features: Any = None, max_rows: int | None = 50_000, random_state: Any = None
) -> Associations:
    """The association of every two features in the explainer's data. The model plays no part.

    Two numbers get the size of Spearman's correlation, a number and a category the correlation
    ratio of the number's ranks, and two categories Cramér's V. The last two are corrected for
    the number of levels (Kelley 1935; Bergsma 2013), so that an identifier matches nothing.
    A missing level counts as a level; a missing number leaves its row out of that pair.

    Parameters
    ----------
    ex, features
        The explainer, whose sample weights count, and two or more features; by default all.
    max_rows, random_state
        Use a sample of this many rows, drawn with this seed; None uses all.

    Examples
    --------
    >>> import pandas as pd, xaikit as xk
    >>> X = pd.DataFrame({"m": [1.0, 2.0, 3.0, 4.0], "ft": [3, 7, 10, 13], "u": [1, 0, 0, 1]})
    >>> xk.feature_associations(xk.Explainer(lambda d: d.m, X)).groups()
    {'m + ft': ['m', 'ft']}
    """
    run = Evaluator(ex)
    columns = run.schema.positions(features)
    if len(columns) < 2:
        raise ValueError("Associations need at least two features.")
    if len(columns) > MAX_FEATURES:
        raise ValueError(
            f"Associations between {len(columns):,} features are over the limit of "
            f"{MAX_FEATURES:,}. Name fewer with features=."
        )
    max_rows, seed = check_max_rows(max_rows), resolve_seed(random_state)
    everything = population(ex)
    rows = everything.draw(max_rows, generator(seed))
    categorical = np.array([run.schema.columns[j].categorical for j in columns])
    data = (rows.column(ex.data, j) for j in columns)
    strengths = association_matrix(data, categorical, rows.weights / rows.weights.mean())
    names = tuple(run.schema.names[j] for j in columns)
    arguments = {"features": list(names), "max_rows": max_rows}
    return Associations(
        subject=run.subject,
        provenance=run.provenance("feature_associations", "associations", arguments, seed=seed),
        features=names,
        categorical=categorical,
        strengths=strengths,
        n_used=len(rows),
        n_rows=len(everything),
    )
