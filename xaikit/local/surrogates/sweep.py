"""How much LIME's answer depends on the kernel's width, which no data can choose."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, check_positive
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.local.surrogates.fitting import fit_widths
from xaikit.local.surrogates.options import Options
from xaikit.local.surrogates.refits import Refits, positions
from xaikit.plots.style import Z95
from xaikit.plots.surrogates import plot_sweep


def lime_sweep(
    ex: Explainer,
    rows: Any,
    *,
    widths: Any = None,
    n_features: int | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    **options: Any,
) -> KernelSweep:
    """LIME at several kernel widths, all from one set of samples and predictions.

    ``widths`` are by default thirteen, from a quarter of LIME's default to four times it. All
    features are kept unless ``n_features`` is given. Other options are those of :func:`lime`.

    Examples
    --------
    >>> import numpy as np, pandas as pd, xaikit as xk
    >>> X = pd.DataFrame({"u": np.linspace(-3, 3, 100)})
    >>> ex = xk.Explainer(lambda d: d.u - 3 * np.tanh(2 * d.u) / 2, X)
    >>> sweep = xk.lime_sweep(ex, {"u": 0.0}, discretizer=None, random_state=0)
    >>> sweep.sign_changes()[["feature", "beyond_noise"]].values.tolist()
    [['u', True]]
    """
    if "width" in options:
        raise ValueError("A sweep takes several widths=. For one width, use lime().")
    run, checked = Evaluator(ex), Options(n_features=n_features, **options)
    if widths is None:
        widths = checked.default_width(run) * 2 ** np.linspace(-2, 2, 13)
    widths = sorted({check_positive("Each width", width) for width in np.ravel(widths).tolist()})
    if len(widths) < 2:
        raise ValueError("A sweep needs two or more different widths. For one, use lime().")
    surrogates = fit_widths(run, run.encode(rows), checked, widths, random_state, n_jobs)
    first = surrogates[0].provenance
    arguments = {name: value for name, value in first.arguments.items() if name != "width"}
    provenance = run.provenance(
        "lime_sweep",
        "local surrogate weights by kernel width",
        arguments | {"widths": widths},
        seed=first.seed,
    )
    return KernelSweep(subject=run.subject, provenance=provenance, surrogates=tuple(surrogates))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class KernelSweep(Refits):
    """A :class:`LocalSurrogate` for each of the ``widths``, in ``surrogates``."""

    title = "LIME by kernel width"

    @property
    def widths(self) -> Array:
        return np.array(self.provenance.arguments["widths"])

    def to_frame(self) -> pd.DataFrame:
        """Each width's weights, with the ``r2`` and ``effective_samples`` of their fit."""
        frame = self._lines("width", self.widths)
        run = np.searchsorted(self.widths, frame.width)
        row, output = positions(self.surrogates[0], frame)
        at = frame.columns.get_loc("model")
        frame.insert(at, "effective_samples", self._stacked("effective_samples")[run, row])
        frame.insert(at, "r2", self._stacked("r2_values")[run, row, output])
        return frame

    def sign_changes(self) -> pd.DataFrame:
        """Where a weight changes sign, between a ``narrower`` and a ``wider`` kernel.

        A change is ``beyond_noise`` if on each side of it, before any further change, some 95%
        interval excludes zero.
        """
        weights, errors = self._stacked("coefficients"), self._stacked("coefficient_stderr")
        first, widths, lines = self.surrogates[0], self.widths, []
        both = np.asarray((weights > 0).any(axis=0) & (weights < 0).any(axis=0))
        for k, i, j in np.argwhere(np.moveaxis(both, 2, 0)):
            runs = np.flatnonzero(weights[:, i, j, k])
            weight = weights[runs, i, j, k]
            clear = np.abs(weight) > Z95 * errors[runs, i, j, k]
            cuts = np.flatnonzero(np.diff(np.sign(weight))) + 1
            sure = [stretch.any() for stretch in np.split(clear, cuts)]
            for c, cut in enumerate(cuts):
                where = (first.table.labels[i], first.features[j], *widths[runs[cut - 1 : cut + 1]])
                lines.append((*where, sure[c] and sure[c + 1], self.subject.model, self.outputs[k]))
        columns = ["row", "feature", "narrower", "wider", "beyond_noise", "model", "output"]
        return pd.DataFrame(lines, columns=columns).astype({"beyond_noise": bool})

    def plot(self, *, row: Any = None, max_features: int = 7, ax: Any = None) -> Any:
        """One row's weights and fit by width, with sign changes marked; returns the figure.

        Features whose sign changes beyond noise come first, then the largest. ``ax`` is two axes.
        """
        i, k, lines, captions = self._drawn(self.to_frame(), row)
        changes = self._drawn(self.sign_changes(), row)[2]
        fit = {
            "width": self.widths,
            "r2": self._stacked("r2_values")[:, i, k],
            "effective_samples": self._stacked("effective_samples")[:, i],
        }
        return plot_sweep(lines, changes, pd.DataFrame(fit), **captions, limit=max_features, ax=ax)

    def _heading(self) -> list[str]:
        changes = self.sign_changes()
        flipped = dict.fromkeys(map(str, changes.feature[changes.beyond_noise]))
        return [
            *super()._heading(),
            f"Signs that change beyond noise: {', '.join(flipped) or 'none'}",
        ]

    def _display(self) -> pd.DataFrame:
        return super()._display().drop(columns=["feature", "value"])
