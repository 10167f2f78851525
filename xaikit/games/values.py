"""A game's worth, shared among its players."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, check_option, plain
from xaikit.core.result import PER_OUTPUT, Result, label_index
from xaikit.plots.contributions import plot_bars, plot_waterfall
from xaikit.plots.convergence import plot_convergence


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GameValues(Result):
    """The shares of a :class:`~xaikit.Game`'s players, and of pairs such as ``"A:B"``."""

    players: tuple[Hashable, ...]
    phi: Array = field(metadata=PER_OUTPUT)
    phi_stderr: Array = field(metadata=PER_OUTPUT)
    #: The worth of nobody, and of everybody.
    ends: Array = field(metadata=PER_OUTPUT)
    history_samples: Array | None = None
    history_phi: Array | None = field(default=None, metadata=PER_OUTPUT)
    history_stderr: Array | None = field(default=None, metadata=PER_OUTPUT)

    @property
    def contributions(self) -> pd.Series:
        """Each player's value."""
        return self._by_player(self.phi, "contributions")

    @property
    def stderr(self) -> pd.Series:
        """Standard errors; zero for exact values."""
        return self._by_player(self.phi_stderr, "stderr")

    @property
    def base(self) -> Any:
        """The worth of the empty coalition."""
        return plain(self._single(self.ends, "base")[0])

    @property
    def total(self) -> Any:
        """The worth of all players together."""
        return plain(self._single(self.ends, "total")[1])

    def to_frame(self) -> pd.DataFrame:
        numbers = {"contribution": self.phi, "stderr": self.phi_stderr}
        return self._tidy({"player": label_index(self.players)}, numbers)

    def convergence(self) -> pd.DataFrame:
        """The running estimate, by samples per player."""
        if self.history_samples is None or self.history_phi is None or self.history_stderr is None:
            raise no_history()
        keys = history_keys(self.history_samples, self.players, "player")
        return self._tidy(keys, {"contribution": self.history_phi, "stderr": self.history_stderr})

    def plot(self, *, kind: str = "bar", max_players: int = 20, ax: Any = None) -> Any:
        """Draw as ``"bar"`` (with 95% intervals), ``"waterfall"`` or ``"convergence"``."""
        check_option("kind", kind, ("bar", "waterfall", "convergence"))
        title, axis = self._heading()[0], self.subject.describe()
        if kind == "convergence":
            self._single(self.phi, "A convergence plot")
            table = self.convergence().rename(columns={"player": "label"})
            return plot_convergence(table, title=title, axis=axis, limit=max_players, ax=ax)
        table = self.to_frame().rename(columns={"player": "label", "output": "series"})
        table["contribution"] = table.contribution.astype(float)
        if kind == "bar":
            return plot_bars(table, title=title, axis=axis, limit=max_players, ax=ax)
        ends = ("nobody", float(self.base)), ("everybody", float(self.total))
        return plot_waterfall(table, *ends, title=title, axis=axis, limit=max_players, ax=ax)

    def _by_player(self, array: Array, name: str) -> pd.Series:
        return pd.Series(self._single(array, name), label_index(self.players, "player"), name=name)

    def _heading(self) -> list[str]:
        return [f"{self.provenance.quantity} ({self.provenance.method})"]

    def _display(self) -> pd.DataFrame:
        frame = super()._display()
        return frame if self.phi_stderr.any() else frame.drop(columns="stderr")


def history_keys(samples: Array, names: Sequence[Hashable], key: str) -> dict[str, Any]:
    at = np.tile(np.arange(len(names)), len(samples))
    return {"samples": samples.repeat(len(names)), key: label_index(names)[at]}


def no_history() -> ValueError:
    return ValueError("Only a running mean has a history of convergence: use method='strumbelj'.")
