"""What a study stores: each run's attributions and cost, and the exact values."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, check_option, listing
from xaikit.core.result import PER_OUTPUT, label_index
from xaikit.core.schema import Table
from xaikit.study.design import NONE, row_seed
from xaikit.study.export import Exportable


class Block(NamedTuple):
    """One method at one budget on one model: the positions of its runs, seeds × rows."""

    model: int
    method: int
    budget: int
    random: bool
    runs: Array


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Runs(Exportable):
    table: Table
    models: tuple[str, ...]
    methods: tuple[str, ...]
    #: Runs × positions of (model, method, budget, seed, row); −1 where one does not apply.
    cells: Array
    #: Runs × features (or metrics) × outputs, with NaN for a failed run.
    phi: Array = field(metadata=PER_OUTPUT)
    phi_stderr: Array = field(metadata=PER_OUTPUT)
    scores: Array = field(metadata=PER_OUTPUT)
    #: By run.
    model_rows: Array
    seconds: Array = field(metadata={"varies": True})
    quantities: tuple[str, ...]
    faults: tuple[str, ...]
    #: Models × rows × features × outputs, with NaN where unknown; and by model, what they are.
    exact: Array = field(metadata=PER_OUTPUT)
    exact_quantities: tuple[str, ...]
    exact_fault: str
    #: The models' relative precision, and the size of their predictions.
    rounding: float
    scale: float

    @property
    def features(self) -> tuple[Hashable, ...]:
        return self.table.schema.names

    @property
    def rows(self) -> pd.DataFrame:
        """The explained rows."""
        return self.table.to_frame()

    @property
    def budgets(self) -> tuple[int, ...]:
        return tuple(self.provenance.arguments["budgets"])

    @property
    def seeds(self) -> tuple[int, ...]:
        return tuple(self.provenance.arguments["seeds"])

    @property
    def metrics(self) -> tuple[str, ...]:
        return tuple(self.provenance.arguments["metrics"])

    def to_frame(self) -> pd.DataFrame:
        """One line for each run, feature and output. ``exact`` is NaN for another quantity."""
        n, d = self.phi.shape[:2]
        keys = self._keys().take(np.arange(n).repeat(d)).reset_index(drop=True)
        keys["feature"] = label_index(self.features)[np.tile(np.arange(d), n)]
        keys["quantity"] = np.array(self.quantities, dtype=object).repeat(d)
        exact = self._exact(np.arange(n))
        return self._stacked(keys, contribution=self.phi, stderr=self.phi_stderr, exact=exact)

    def runs(self) -> pd.DataFrame:
        """One line for each run: its ``random_state``, its cost, and any reason why it failed."""
        pairs = list(map(tuple, self.cells[:, 3:].tolist()))
        states = {(s, i): None if s == NONE else row_seed(self.seeds[s], i) for s, i in set(pairs)}
        return self._keys().assign(
            random_state=pd.array([states[pair] for pair in pairs], dtype="Int64"),
            quantity=self.quantities,
            model_rows=self.model_rows,
            seconds=self.seconds,
            status=["failed" if fault else "done" for fault in self.faults],
            failure=self.faults,
        )

    def failures(self) -> pd.DataFrame:
        """Each reason for a failure, with its method and its number of ``runs``."""
        failed = self._keys().assign(failure=self.faults)[[bool(fault) for fault in self.faults]]
        counts = failed.groupby(["model", "method", "failure"], sort=False).size()
        return counts.reset_index(name="runs")

    def contributions(
        self, method: str, *, budget: int | None = None, seed: int | None = None, model: Any = None
    ) -> pd.DataFrame:
        """Rows × features of one method: by default at the largest budget, with the first seed."""
        check_option("method", method, self.methods)
        check_option("seed", seed, (None, *self.seeds))
        if model is None and len(self.models) > 1:
            raise ValueError(f"Choose one of the models {listing(self.models)} with model=.")
        (block,) = (b for b in self._at(budget, model) if self.methods[b.method] == method)
        at = block.runs[0 if seed is None else self.seeds.index(seed) % len(block.runs)]
        values = self._single(self.phi[at], "contributions")
        index = self.table.labels.rename("row")
        return pd.DataFrame(values, index, label_index(self.features, "feature"))

    def no_errors(self) -> str | None:
        """Why no run could be scored against exact values; None if some were."""
        if not np.isnan(self._exact(np.arange(len(self.cells)))).all():
            return None
        if self.exact_fault:
            return f"The exact values failed: {self.exact_fault}"
        if any(self.exact_quantities):
            return f"No run estimated the exact values, which are {max(self.exact_quantities)}."
        if self.provenance.arguments["exact"] == "auto":
            return (
                "No errors: exact values would take too many model rows. "
                "Pass compare a smaller background=, or exact=True."
            )
        return "No errors: this study has no exact values."

    @property
    def _negligible(self) -> float:
        return max(1e-12, self.rounding) * self.scale

    def _blocks(self) -> Iterator[Block]:
        firsts = np.flatnonzero(np.diff(self.cells[:, :3], axis=0, prepend=-2).any(axis=1))
        for runs in np.split(np.arange(len(self.cells)), firsts[1:]):
            model, method, budget, seed, _ = self.cells[runs[0]].tolist()
            yield Block(model, method, budget, seed != NONE, runs.reshape(-1, len(self.table)))

    def _at(self, budget: int | None, model: Any) -> list[Block]:
        """One block for each model and method."""
        check_option("budget", budget, (None, *self.budgets))
        check_option("model", model, (None, *self.models))
        wanted = (NONE, self.budgets.index(budget or self.budgets[-1]))
        blocks = (block for block in self._blocks() if block.budget in wanted)
        return [block for block in blocks if model in (None, self.models[block.model])]

    def _exact(self, runs: Array) -> Array:
        """The exact values for these runs, where they estimate that very quantity."""
        model, row = self.cells[runs, 0], self.cells[runs, 4]
        own = np.array([self.quantities[i] for i in runs.flat], dtype=object).reshape(runs.shape)
        scored = own == np.array(self.exact_quantities, dtype=object)[model]
        return np.where(scored[..., None, None], self.exact[model, row], np.nan)

    def _keys(self) -> pd.DataFrame:
        model, method, budget, seed, row = self.cells.T
        return pd.DataFrame(
            {
                "model": np.array(self.models, dtype=object)[model],
                "method": np.array(self.methods, dtype=object)[method],
                "budget": pd.array([*self.budgets, None], dtype="Int64")[budget],
                "seed": pd.array([*self.seeds, None], dtype="Int64")[seed],
                "row": self.table.labels[row],
            }
        )

    def _stacked(self, keys: pd.DataFrame, **numbers: Array) -> pd.DataFrame:
        """A tidy table in which each line names its own model."""
        frame = self._tidy(dict(keys.drop(columns="model")), numbers)
        return frame.assign(model=np.tile(keys.model.to_numpy(), len(self.outputs)))
