"""What a check is given, and what it hands back."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from r_bridge.python_model import model_for_r
from xaikit.core.checks import Array, listing
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.randomness import generator
from xaikit.core.schema import Table
from xaikit.local.ceteris_paribus import ceteris_paribus
from xaikit.local.profiles import Profiles


@dataclass(frozen=True)
class Pair:
    """xaikit's numbers and R's, for the line of the table with this ``method``."""

    method: str
    ours: Any = ()
    theirs: Any = ()
    note: str = ""
    #: For numbers that are not in the prediction's units.
    tolerance: float | None = None
    #: Why R could not give these numbers.
    skipped: str = ""


@dataclass(frozen=True)
class Check:
    #: Its lines of the table, as ``{method: reference}``.
    lines: dict[str, str]
    #: Yields pairs for one output, by position. A line may get several, such as one for each row.
    compare: Callable[[Case, int], Iterable[Pair]]


@dataclass(frozen=True, eq=False)
class Case:
    run: Evaluator
    rows: Table
    seed: int

    @property
    def ex(self) -> Explainer:
        return self.run.ex

    @property
    def r_seed(self) -> int:
        return self.seed % 2**31

    @cached_property
    def profiles(self) -> Profiles:
        return ceteris_paribus(self.ex, self.rows)

    def ranked(self, output: int, among: Array, row: Any = slice(None)) -> list[int]:
        """The columns ``among``, by how far they move the prediction: a check on few has teeth."""
        oscillations = self.profiles.select(self.ex.outputs[output]).oscillations().to_numpy()
        strength = np.atleast_2d(oscillations[row]).mean(axis=0)
        return [j for j in np.argsort(-strength, kind="stable").tolist() if among[j]]

    def strongest(self, n: int, output: int, row: Any = slice(None)) -> list[int]:
        """The first ``n`` of the columns that have any value, in the table's order."""
        return sorted(self.ranked(output, ~np.isnan(self.span[0]), row)[:n])

    @cached_property
    def span(self) -> Array:
        """Each column's least and greatest code."""
        return np.array([np.fmin.reduce(self.ex.data.values), np.fmax.reduce(self.ex.data.values)])

    def sample(self, n: int) -> Array:
        """Positions of at most ``n`` rows of the data, the same on every call."""
        total = len(self.ex.data)
        return np.sort(generator(self.seed, 2).choice(total, min(n, total), replace=False))

    def explainer_on(self, at: Array, *, weighted: bool = False) -> Explainer:
        """The explainer with only the rows at these positions. R has no use for their weights."""
        y, weights = self.ex.y, self.ex.sample_weight if weighted else None
        return self.ex.with_data(
            self.ex.data.take(at),
            None if y is None else y.iloc[at],
            None if weights is None else weights[at],
        )

    def tolerance(self, output: int) -> float:
        """1e-9, scaled down for tiny predictions and up to what their floats can resolve."""
        seen = np.append(self.profiles.curves[..., output], self.ex.probes[:, output])
        size = 10.0 ** math.ceil(math.log10(np.abs(seen).max() or 1.0))
        resolution = 1e-13 if self.ex.precision < 1e-12 else 32 * self.ex.precision
        return float(f"{max(1e-9 * min(size, 1.0), resolution * size):.0e}")

    def narrowed(self, output: int, n_features: int, n_background: int) -> Iterator[Narrowed]:
        """Each row's problem, cut down to what R can finish."""
        data = self.ex.data.values
        for i, row in enumerate(self.rows.values):
            narrow = data.shape[1] <= n_features
            columns = (
                list(range(data.shape[1])) if narrow else self.strongest(n_features, output, i)
            )
            at = self.sample(n_background)
            background = np.tile(row, (len(at), 1))
            background[:, columns] = data[at][:, columns]
            notes = [f"{len(at):,} of {len(data):,} background rows"] * (len(at) < len(data))
            if not narrow:
                names = listing(self.ex.features[j] for j in columns)
                notes.append(
                    f"{len(columns)} of {data.shape[1]} features, the rest held at the row's "
                    f"values (row {self.rows.labels[i]}: {names})"
                )
            yield Narrowed(
                self.rows.take([i]),
                Table(self.rows.schema, background, pd.RangeIndex(len(at))),
                columns,
                model_for_r(self.run, output, columns, row),
                "; ".join(notes),
            )


@dataclass(frozen=True, eq=False)
class Narrowed:
    """One row, and a background that differs from it only in the ``columns`` that R sees."""

    row: Table
    background: Table
    columns: list[int]
    model: dict[str, Any]
    note: str

    @property
    def for_r(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "background": self.background.values[:, self.columns],
            "row": self.row.values[:, self.columns],
        }

    def widen(self, orders: Array) -> Array:
        """R's orders of ``columns`` as orders of all the features; the held ones come last."""
        rest = np.setdiff1d(np.arange(self.row.values.shape[1]), self.columns)
        return np.hstack([np.array(self.columns)[orders], np.tile(rest, (len(orders), 1))])
