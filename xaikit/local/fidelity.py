"""Local fidelity: does the model behave alike, and fit well, around a row?

P. Biecek and T. Burzykowski (2021), *Explanatory Model Analysis*, chapter 12. The instability
score is an addition: it puts a number on how far the neighbours' profiles are from parallel.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, check_count, check_option
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.grids import GRID_SIZE, make_grids, recorded_grid
from xaikit.core.randomness import generator
from xaikit.core.result import PER_OUTPUT, Result, label_index
from xaikit.core.schema import Table
from xaikit.local.ceteris_paribus import profiles_of
from xaikit.local.neighbors import neighbors_of
from xaikit.local.profiles import Profiles, choose_features
from xaikit.plots.curves import Panel
from xaikit.plots.fidelity import Histogram, plot_fidelity
from xaikit.plots.style import number, row_name

N_BINS = 20
MAX_ROWS = 50_000


def local_fidelity(
    ex: Explainer,
    row: Any,
    *,
    k: int = 50,
    features: Any = None,
    grid: Any = GRID_SIZE,
    spacing: str = "uniform",
    weights: Any = None,
    ordinal: bool = False,
    max_rows: int | None = MAX_ROWS,
    n_jobs: int | None = None,
) -> LocalFidelity:
    """Compare a row's profiles with its neighbours', and their residuals with the rest.

    ``k``, ``weights`` and ``ordinal`` are as in :func:`neighbors`; ``features``, ``grid`` and
    ``spacing`` as in :func:`ceteris_paribus`. A residual is y minus the prediction, and for a
    classifier y is 1 if the row has the explained class. Without ``y``, or on the link scale,
    the result has the profiles and their instability alone. Of more than ``max_rows`` other rows,
    a fixed random sample of that many is compared; None uses them all.

    Examples
    --------
    >>> import numpy as np, pandas as pd, xaikit as xk
    >>> X = pd.DataFrame(np.random.default_rng(0).random((200, 3)), columns=["a", "b", "c"])
    >>> ex = xk.Explainer(lambda d: d.a + d.b * d.c, X, X.a + X.b)
    >>> (xk.local_fidelity(ex, X.iloc[[0]], k=20).instability > 1e-12).to_dict()
    {'a': False, 'b': True, 'c': True}
    """
    run = Evaluator(ex)
    table = run.encode(row, "row")
    if len(table) != 1:
        raise ValueError(f"local_fidelity takes one row, not {len(table)}. Try rows.iloc[[0]].")
    has_residuals = ex.y is not None and ex.scale == "response"
    if check_count("k", k) >= len(ex.data) and has_residuals:
        raise ValueError(
            f"k={k} leaves none of the {len(ex.data)} rows to compare the neighbours with. "
            "Pass a smaller k."
        )
    max_rows = None if max_rows is None else check_count("max_rows", max_rows)
    grids = make_grids(run, features, grid, spacing)
    found = neighbors_of(run, table, k, weights, ordinal, None)
    near = ex.data.take(found.positions[0])
    together = Table(
        run.schema, np.vstack([table.values, near.values]), pd.RangeIndex(len(near) + 1)
    )
    both = profiles_of(run, together, grids, recorded_grid(run, grid, grids), spacing, n_jobs)
    fit = _fit(run, found.positions[0], max_rows) if has_residuals else {}
    arguments = {**found.provenance.arguments, **both.provenance.arguments, "max_rows": max_rows}
    return LocalFidelity(
        subject=run.subject,
        provenance=run.provenance(
            "local_fidelity", "local fidelity", arguments, route=both.provenance.route
        ),
        profile=replace(both.take([0]), table=table),
        profiles=replace(both.take(slice(1, None)), table=near),
        positions=found.positions[0],
        distances=found.distances[0],
        **fit,
    )


def _fit(run: Evaluator, near: Array, max_rows: int | None) -> dict[str, Any]:
    """The result's fields that compare the neighbours' residuals with the other rows'."""
    ex = run.ex
    if max_rows is None or len(ex.data) - len(near) <= max_rows:
        residuals = ex.residuals("local_fidelity")
    else:
        others = np.delete(np.arange(len(ex.data)), near)
        at = np.append(near, np.sort(generator(0).choice(others, max_rows, replace=False)))
        residuals = ex.targets("local_fidelity")[at] - run.predict_unaltered(ex.data.take(at))
        near = np.arange(len(near))
    statistics, p_values = compare_residuals(residuals, near)
    edges, counts = _histograms(residuals, near)
    test = {"residuals": residuals[near], "statistics": statistics, "p_values": p_values}
    return {**test, "bin_edges": edges, "bin_counts": counts}


def compare_residuals(residuals: Array, near: Array) -> tuple[Array, Array]:
    """Kolmogorov–Smirnov statistic and p-value by output: the rows ``near`` against the rest."""
    from scipy.stats import ks_2samp  # half a second to import

    test = ks_2samp(residuals[near], np.delete(residuals, near, axis=0), axis=0)
    return np.asarray(test.statistic), np.asarray(test.pvalue)


def _histograms(residuals: Array, near: Array) -> tuple[Array, Array]:
    """Bins that span every residual, so that no neighbour falls outside them."""
    edges, counts = [], []
    for column in residuals.T:
        # Residuals that differ only by rounding cannot be cut into bins.
        pad = (
            0.0
            if np.ptp(column) > 1e-9 * np.abs(column).max()
            else max(0.5, np.abs(column).max() / 2)
        )
        edges.append(np.linspace(column.min() - pad, column.max() + pad, N_BINS + 1))
        counts.append(
            [np.histogram(part, edges[-1])[0] for part in (column[near], np.delete(column, near))]
        )
    return np.stack(edges, axis=-1), np.stack(counts, axis=-1)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LocalFidelity(Result):
    """A row's neighbours, with their profiles and residuals."""

    #: The row's own profiles, and the neighbours'.
    profile: Profiles = field(metadata=PER_OUTPUT)
    profiles: Profiles = field(metadata=PER_OUTPUT)
    positions: Array
    distances: Array
    #: This and what follows are None without ``y``, and on the link scale.
    residuals: Array | None = field(default=None, metadata=PER_OUTPUT)
    statistics: Array | None = field(default=None, metadata=PER_OUTPUT)
    p_values: Array | None = field(default=None, metadata=PER_OUTPUT)
    #: Histograms of the residuals: counts for the neighbours, and for the rest.
    bin_edges: Array | None = field(default=None, metadata=PER_OUTPUT)
    bin_counts: Array | None = field(default=None, metadata=PER_OUTPUT)

    title = "Local fidelity"

    @property
    def neighbors(self) -> pd.DataFrame:
        """The neighbours, nearest first, with distance, prediction and any residual."""
        keys = {
            "row": self.profile.table.labels.repeat(len(self.positions)),
            "neighbor": self.profiles.table.labels,
            "distance": self.distances,
        }
        residuals = {} if self.residuals is None else {"residual": self.residuals}
        return self._tidy(keys, {"prediction": self.profiles.predictions, **residuals})

    @property
    def ks_statistic(self) -> float:
        """The largest gap between the residual distributions of the neighbours and the rest."""
        return float(self._single(_needs_y(self.statistics), "ks_statistic"))

    @property
    def p_value(self) -> float:
        """SciPy's two-sided p-value for that statistic."""
        return float(self._single(_needs_y(self.p_values), "p_value"))

    @property
    def instability(self) -> pd.Series:
        """By feature, the mean absolute gap between the neighbours' profiles and the row's.

        Each profile is first centred on its own mean, so parallel profiles score zero. The
        score is in the prediction's units.
        """
        index = label_index(self.profile.features, "feature")
        return pd.Series(
            self._single(self._instability(), "instability"), index, name="instability"
        )

    def to_frame(self) -> pd.DataFrame:
        """One line per feature, with its instability and any test of the residuals."""
        scores = self._instability()
        keys = {
            "row": self.profile.table.labels.repeat(len(scores)),
            "feature": label_index(self.profile.features),
        }
        tests = {"ks_statistic": self.statistics, "p_value": self.p_values}
        repeated = {n: np.broadcast_to(v, scores.shape) for n, v in tests.items() if v is not None}
        return self._tidy(keys, {"instability": scores, **repeated})

    def plot(
        self, *, kind: str = "both", features: Any = None, max_features: int = 5, ax: Any = None
    ) -> Any:
        """Profiles, least stable first, then the residual histogram; returns the figure.

        ``kind`` may be ``"profiles"`` or ``"residuals"`` for one part alone. ``ax`` is one axes
        for each panel.
        """
        check_option("kind", kind, ("both", "profiles", "residuals"))
        scores = dict(
            zip(self.profile.features, self._single(self._instability(), "The plot"), strict=True)
        )
        shown = choose_features(
            list(scores), np.array(list(scores.values())), features, max_features
        )
        panels = [
            Panel(
                str(name),
                self.profile.is_categorical(name),
                [*self.profiles.drawn(name).values(), *self.profile.drawn(name).values()],
                note=f"instability {number(scores[name])}",
            )
            for name in (shown if kind != "residuals" else [])
        ]
        histogram = None
        if kind == "residuals" or (kind == "both" and self.residuals is not None):
            edges, (near, rest) = _needs_y(self.bin_edges)[:, 0], _needs_y(self.bin_counts)[..., 0]
            histogram = Histogram(edges, near, rest, self._test_in_words())
        return plot_fidelity(
            panels,
            None if self.residuals is None else self.residuals[:, 0],
            histogram,
            title=f"{self.title}: {self.subject.model}, {row_name(self.profile.table.labels[0])}",
            axis=self.subject.describe(),
            ax=ax,
        )

    def _instability(self) -> Array:
        scores = []
        for own, others in zip(self.profile.by_feature(), self.profiles.by_feature(), strict=True):
            gaps = others - own
            scores.append(np.abs(gaps - gaps.mean(axis=1, keepdims=True)).mean(axis=(0, 1)))
        return np.stack(scores)

    def _test_in_words(self) -> str:
        return f"KS D = {self.ks_statistic:.3f}, p = {self.p_value:.2g}"

    def _heading(self) -> list[str]:
        line = f"{row_name(self.profile.table.labels[0])}, {len(self.positions)} neighbours"
        if self.residuals is None:
            line += "; no residuals, which need y and scale='response'"
        elif len(self.outputs) == 1:
            line += f"; their residuals against the rest: {self._test_in_words()}"
        return [*super()._heading(), line]

    def _display(self) -> pd.DataFrame:
        frame = super()._display().drop(columns="row")
        frame = frame.sort_values("instability", ascending=False, kind="stable")
        return frame[["feature", "instability"]] if len(self.outputs) == 1 else frame


def _needs_y(values: Array | None) -> Array:
    if values is None:
        raise ValueError(
            "Residuals need the observed targets and scale='response': Explainer(model, X, y)."
        )
    return values
