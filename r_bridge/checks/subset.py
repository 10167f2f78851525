"""A part of the explainer's data that is small enough for R's whole-model methods."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from r_bridge.checks.case import Case
from r_bridge.errors import CannotCompareError
from r_bridge.python_model import model_for_r, varies
from xaikit.core.checks import Array
from xaikit.core.explainer import Explainer
from xaikit.core.schema import Table, same_cells
from xaikit.overall.losses import observed_targets


@dataclass(frozen=True, eq=False)
class Subset:
    """The same model on a few rows, without weights. Only the ``columns`` that R sees vary."""

    ex: Explainer
    #: Strongest first.
    columns: list[int]
    model: dict[str, Any]
    note: str

    @classmethod
    def of(cls, case: Case, output: int, n_rows: int, n_features: int) -> Subset:
        whole, at = case.ex, case.sample(n_rows)
        values = whole.data.values[at]
        if not (columns := case.ranked(output, varies(values))[:n_features]):
            raise CannotCompareError("no feature varies in the data")
        held = np.setdiff1d(np.arange(values.shape[1]), columns)
        notes = [f"on {len(at):,} of {len(whole.data):,} rows"] * (len(at) < len(whole.data))
        if not same_cells(values[:, held], values[:1, held]).all():
            notes.append(f"{len(columns)} of {values.shape[1]} features vary")
        notes += ["without the sample weights"] * (whole.sample_weight is not None)
        values[:, held] = values[0, held]

        ex = case.explainer_on(at)
        ex = ex.with_data(Table(whole.schema, values, ex.data.labels), ex.y, None)
        return cls(ex, columns, model_for_r(case.run, output, columns, values[0]), "; ".join(notes))

    @property
    def data(self) -> Array:
        """The table that R sees."""
        return np.asarray(self.ex.data.values[:, self.columns])

    @property
    def names(self) -> list[Hashable]:
        return [self.ex.features[j] for j in self.columns]

    def targets(self, output: int, needed_by: str) -> Array:
        try:
            return observed_targets(self.ex, needed_by, ranks=True)[:, output]
        except ValueError as error:
            raise CannotCompareError(str(error)) from error

    def noting(self, *notes: str) -> str:
        return "; ".join(filter(None, [self.note, *notes]))
