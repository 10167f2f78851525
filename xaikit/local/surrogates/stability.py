"""Whether LIME gives the same answer when it is run again.

G. Visani, E. Bagli, F. Chesani, A. Poluzzi and D. Capuzzo (2022), "Statistical stability indices
for LIME". The intervals here come from the surrogate's sandwich errors, not from the paper's
formula, which takes the kernel's weights to be inverse variances.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import comb

from xaikit.core.checks import Array, check_count
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.randomness import generator, resolve_seed
from xaikit.local.surrogates.fitting import check_size
from xaikit.local.surrogates.lime import lime
from xaikit.local.surrogates.refits import Refits
from xaikit.plots.style import Z95
from xaikit.plots.surrogates import plot_repeats


def lime_stability(
    ex: Explainer,
    rows: Any,
    *,
    repeats: int = 10,
    random_state: Any = None,
    n_jobs: int | None = None,
    **options: Any,
) -> LimeStability:
    """Repeat LIME with new samples, and measure from 0 to 100 how well the runs agree.

    The variables stability index (VSI) is the share of features that two runs have in common,
    averaged over all pairs of runs. The coefficients stability index (CSI) is the share of pairs
    whose 95% intervals overlap, averaged over the features chosen at least twice. Other options
    are those of :func:`lime`.

    Examples
    --------
    >>> import numpy as np, pandas as pd, xaikit as xk
    >>> X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=list("abc"))
    >>> ex = xk.Explainer(lambda d: 5 * d.a, X)
    >>> xk.lime_stability(ex, X.iloc[[1]], n_features=1, random_state=0).vsi.item()
    100.0
    """
    run, seed = Evaluator(ex), resolve_seed(random_state)
    repeats = check_count("repeats", repeats, 2)
    if options.get("neighborhood") == "nearest" or options.get("draws") is not None:
        raise ValueError("Nearest rows and given draws are the same in every run: nothing varies.")
    check_size(ex, 0, repeats * len(run.encode(rows)))
    surrogates = tuple(
        lime(run.ex, rows, random_state=generator(seed, repeat), n_jobs=n_jobs, **options)
        for repeat in range(repeats)
    )
    run.count(sum(surrogate.provenance.model_rows for surrogate in surrogates))
    arguments = {**surrogates[0].provenance.arguments, "repeats": repeats}
    provenance = run.provenance("lime_stability", "stability indices", arguments, seed=seed)
    return LimeStability(subject=run.subject, provenance=provenance, surrogates=surrogates)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LimeStability(Refits):
    """The stability indices of each row. ``surrogates`` holds the runs."""

    title = "Stability of LIME"

    @property
    def vsi(self) -> pd.Series:
        return self.surrogates[0]._by_row(self._indices["vsi"], "vsi")

    @property
    def csi(self) -> pd.Series:
        """NaN where no feature was chosen twice."""
        return self.surrogates[0]._by_row(self._indices["csi"], "csi")

    def to_frame(self) -> pd.DataFrame:
        return self._tidy({"row": self.surrogates[0].table.labels}, self._indices)

    def runs(self) -> pd.DataFrame:
        """Every run's weights."""
        return self._lines("repeat", range(len(self.surrogates)))

    def plot(self, *, row: Any = None, max_features: int = 12, ax: Any = None) -> Any:
        """One row's weights in every run, and how often each was chosen; returns the axes."""
        i, k, lines, captions = self._drawn(self.runs(), row)
        indices = (f"{name.upper()} {index[i, k]:.0f}" for name, index in self._indices.items())
        captions["title"] += f"\n{', '.join(indices)} over {len(self.surrogates)} runs"
        return plot_repeats(lines, len(self.surrogates), **captions, limit=max_features, ax=ax)

    @cached_property
    def _indices(self) -> dict[str, Array]:
        chosen, weights, errors = map(
            self._stacked, ("selected", "coefficients", "coefficient_stderr")
        )
        n, sizes, shared, overlaps = len(chosen), chosen.sum(axis=2), 0, 0
        for a in range(n - 1):  # each run against all later ones
            b = slice(a + 1, n)
            both, larger = chosen[a] & chosen[b], np.maximum(sizes[a], sizes[b])
            shared += np.where(larger > 0, both.sum(axis=2) / np.maximum(larger, 1), 1).sum(axis=0)
            close = np.abs(weights[a] - weights[b]) <= Z95 * (errors[a] + errors[b])
            overlaps += (both & close).sum(axis=0)
        pairs = comb(chosen.sum(axis=0), 2)
        with np.errstate(invalid="ignore"):
            csi = (overlaps / np.maximum(pairs, 1)).sum(axis=1) / (pairs > 0).sum(axis=1)
        return {"vsi": 100 * shared / comb(n, 2), "csi": 100 * csi}
