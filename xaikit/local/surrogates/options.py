"""The settings that LIME, its sweep and its repeats share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from xaikit.core.checks import check_count, check_option
from xaikit.core.evaluator import Evaluator
from xaikit.core.provenance import Omitted
from xaikit.games.surrogate import (
    check_kernel,
    check_surrogate,
)
from xaikit.local.surrogates.statistics import DISCRETIZERS, TrainingStatistics

NEAREST_ROWS, GOWER_WIDTH = 500, 0.25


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

    @property
    def drawn(self) -> bool:
        """Whether the samples are random."""
        return self.neighborhood != "nearest" and self.draws is None

    def n_samples(self, n_data: int) -> int:
        if self.neighborhood == "nearest":
            return min(int(self.k or NEAREST_ROWS), n_data)
        return int(self.budget) if self.draws is None else len(self.draws) + 1

    def default_width(self, run: Evaluator) -> float:
        nearest = self.neighborhood == "nearest"
        return GOWER_WIDTH if nearest else 0.75 * float(np.sqrt(len(run.schema.columns)))

    def recorded(self) -> dict[str, Any]:
        named = isinstance(self.surrogate, str)
        return vars(self) | {
            "surrogate": self.surrogate if named else Omitted(repr(self.surrogate))
        }
