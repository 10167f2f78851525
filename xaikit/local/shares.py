"""What the results that share out predictions have in common."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, unknown
from xaikit.core.extras import require
from xaikit.core.result import PER_OUTPUT, Result, typed_values
from xaikit.core.schema import Table
from xaikit.plots.style import number


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Shares(Result):
    table: Table
    #: The players: columns, or named groups of them; and the positions of each one's columns.
    features: tuple[Hashable, ...]
    members: tuple[tuple[int, ...], ...]
    #: Rows × features (× features, for interactions) × outputs.
    phi: Array = field(metadata=PER_OUTPUT)
    phi_stderr: Array = field(metadata=PER_OUTPUT)
    #: Rows × outputs.
    base_values: Array = field(metadata=PER_OUTPUT)
    predictions: Array = field(metadata=PER_OUTPUT)
    #: Where the budget reached only a sample of the background, the sample's (least) size.
    background_rows: int | None = None

    @property
    def rows(self) -> pd.DataFrame:
        """The explained rows."""
        return self.table.to_frame()

    @property
    def base(self) -> pd.Series:
        """The mean prediction over the background, by row."""
        return pd.Series(self._single(self.base_values, "base"), self._index, name="base")

    @property
    def prediction(self) -> pd.Series:
        """The model's prediction, by row."""
        values = self._single(self.predictions, "prediction")
        return pd.Series(values, self._index, name="prediction")

    @property
    def quantity(self) -> str:
        """What was computed, as a title."""
        return self.provenance.quantity[0].upper() + self.provenance.quantity[1:]

    def position(self, feature: Hashable) -> int:
        """Where a feature stands in ``features``."""
        if feature not in self.features:
            raise unknown("feature", feature, self.features)
        return self.features.index(feature)

    def values(self, rows: Any = slice(None)) -> Array:
        """Rows × features of the values, each in its own type; a group's is a tuple."""
        table = self.table.take(rows)
        values = np.empty((len(table), len(self.features)), dtype=object)
        for player, members in enumerate(self.members):
            columns = [table.column(j) for j in members]
            cells = columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))
            values[:, player] = typed_values(cells).to_numpy()
        return values

    def to_shap(self) -> Any:
        """A ``shap.Explanation``, for shap's own plots. Several outputs give it a last axis."""
        shap = require("shap", "to_shap()")
        k = 0 if len(self.outputs) == 1 else slice(None)
        # shap's plots compute with `data`, so labels go there as their codes.
        plain = np.array([len(m) == 1 for m in self.members])
        codes = np.where(plain, self.table.values[:, [m[0] for m in self.members]], np.nan)
        shown = self.values()
        for player in np.flatnonzero(~plain):
            shown[:, player] = [", ".join(map(str, cell)) for cell in shown[:, player]]
        return shap.Explanation(
            values=self.phi[..., k].copy(),
            base_values=self.base_values[:, k].copy(),
            data=codes,
            display_data=shown,
            feature_names=list(map(str, self.features)),
            output_names=list(map(str, self.outputs)) if len(self.outputs) > 1 else None,
        )

    @property
    def _index(self) -> pd.Index:
        return self.table.labels.rename("row")

    def _heading(self) -> list[str]:
        p, subject = self.provenance, self.subject
        facts = [f"method {p.method}", f"{p.model_rows:,} model rows"]
        if self.background_rows is not None:
            facts.append(f"on a sample of {self.background_rows:,} background rows")
        facts += [f"seed {p.seed}"] * (p.seed is not None)
        lines = [f"{self.quantity} for {subject.model}: {subject.describe()}", ", ".join(facts)]
        if self.predictions.size == 1:
            base, prediction = self.base_values.item(), self.predictions.item()
            lines.append(f"base {number(base)}, prediction {number(prediction)}")
        return lines

    def _by_size(self, frame: pd.DataFrame) -> pd.DataFrame:
        """For display: one prediction's largest lines first, and no column of zero errors."""
        if self.predictions.size == 1:
            frame = frame.sort_values("contribution", key=abs, ascending=False, kind="stable")
        return frame if self.phi_stderr.any() else frame.drop(columns="stderr")
