"""The result of taking features away from a model."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from xaikit.core.checks import Array, check_option, unknown
from xaikit.core.result import Result, label_index, typed_values
from xaikit.core.schema import Schema
from xaikit.local.players import resolve_players
from xaikit.overall.comparison import MAX_OUTPUTS, Comparison, with_all_classes
from xaikit.plots.intervals import plot_intervals

COMPARISONS = ("difference", "ratio")
LOSS_NAMES = {
    "rmse": "RMSE",
    "mse": "MSE",
    "mae": "MAE",
    "brier": "Brier score",
    "log_loss": "log loss",
    "error_rate": "error rate",
    "one_minus_auc": "1 − AUC",
}
TITLES = {
    "permutation": "Permutation importance",
    "typical": "Importance by median or mode",
    "uniform": "Importance by uniform draws",
    "drop": "Drop-column importance",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Importance(Result):
    """How much worse the model does without each feature or group."""

    kind: str = "permutation"
    features: tuple[Hashable, ...]
    #: Each loss's name with the output that it judges; None for all classes together.
    measures: tuple[tuple[str, Hashable], ...]
    #: Repeats × measures: the loss with every feature. A score counts as its negative.
    full: Array
    #: Features × repeats × measures: the loss without the feature.
    altered: Array
    compare: str = "difference"
    #: Features × measures, with degrees of freedom, where the error is not that of the repeats.
    importance_stderr: Array | None = None
    degrees: int | None = None
    #: The rows that were used, in words.
    note: str = ""

    @property
    def title(self) -> str:  # type: ignore[override]
        return TITLES[self.kind]

    def select(self, output: Hashable) -> Self:
        chosen = super().select(output)
        at = [m for m, (_, own) in enumerate(self.measures) if own in (None, chosen.outputs[0])]
        return replace(
            chosen,
            measures=tuple(self.measures[m] for m in at),
            full=self.full[:, at],
            altered=self.altered[..., at],
            importance_stderr=None
            if self.importance_stderr is None
            else self.importance_stderr[:, at],
        )

    def to_frame(self) -> pd.DataFrame:
        """Most important first. ``lower`` and ``upper`` bound a 95% t interval.

        ``baseline`` is the mean loss with every feature, and ``altered`` that without this one.
        """
        full, altered = self.full.mean(axis=0), self.altered.mean(axis=1)
        importance, stderr = compared(altered, full, self.compare), self._stderr()
        reach = special.stdtrit(self.degrees or max(len(self.full) - 1, 1), 0.975) * stderr
        numbers = {
            "importance": importance,
            "stderr": stderr,
            "lower": importance - reach,
            "upper": importance + reach,
            "baseline": np.broadcast_to(full, altered.shape),
            "altered": altered,
        }
        feature = np.argsort(-importance, axis=0, kind="stable").T.ravel()
        measure = np.arange(len(self.measures)).repeat(len(self.features))
        return self._lines(feature, measure, {k: v[feature, measure] for k, v in numbers.items()})

    def importance(self, loss: str | None = None) -> pd.Series:
        """The importances for one loss, in the features' own order."""
        if loss is not None:
            check_option("loss", loss, [name for name, _ in self.measures])
        at = [m for m, (name, _) in enumerate(self.measures) if loss in (None, name)]
        if len(at) > 1:
            raise ValueError(
                "importance() needs one loss and one output. Name the loss with loss=, choose "
                "the output with .select(), or use .to_frame() for all."
            )
        found = compared(self.altered.mean(axis=1), self.full.mean(axis=0), self.compare)
        return pd.Series(found[:, at[0]], label_index(self.features, "feature"), name="importance")

    def repeats(self) -> pd.DataFrame:
        """One line for each feature, loss and repeat, for summaries of your own."""
        feature, repeat, measure = np.indices(self.altered.shape).reshape(3, -1)
        numbers = {
            "repeat": repeat,
            "importance": compared(self.altered, self.full, self.compare).ravel(),
            "baseline": self.full[repeat, measure],
            "altered": self.altered.flatten(),
        }
        return self._lines(feature, measure, numbers)

    def plot(
        self,
        *others: Importance,
        loss: str | None = None,
        max_features: int = 15,
        max_outputs: int = MAX_OUTPUTS,
        ax: Any = None,
    ) -> Any:
        """Bars with 95% intervals, and ``others`` beside them; returns the axes.

        Several losses get a panel each, unless ``loss`` names one; then the figure is returned.
        """
        shown = Comparison(Importance, [self, *others], max_outputs)
        if any(other.compare != self.compare for other in others):
            raise ValueError("Ratios and differences cannot share an axis. Use one compare=.")
        results, models = shown.results, shown.models
        frames = [r.to_frame().assign(series=m) for r, m in zip(results, models, strict=True)]
        table = pd.concat(frames, ignore_index=True)
        if loss is not None:
            check_option("loss", loss, list(table.loss.unique()))
            table = table[table.loss == loss]
        if table.output.nunique() > 1:
            table = with_all_classes(table[[o in (None, *shown.outputs) for o in table.output]])
            table["series"] = list(map(shown.name, table.series, table.output))
        else:
            shown.note = ""
        panels = [_axis(name, self.compare) for name in table.loss]
        table = table.assign(label=table.feature, size=table.importance, panel=panels)
        titles = ", ".join(dict.fromkeys(r.title for r in results))
        facts = [(r.subject.describe(), r.note) for r in results]
        title = shown.title(titles, facts)
        origin = float(self.compare == "ratio")
        return plot_intervals(table, title=title, limit=max_features, origin=origin, ax=ax)

    def _stderr(self) -> Array:
        if self.importance_stderr is not None:
            return self.importance_stderr
        n_repeats = len(self.full)
        if n_repeats == 1:
            return np.full(self.altered[:, 0].shape, np.nan)
        spread = self.altered - self.full
        if self.compare == "ratio":  # the delta method, for a ratio of two means
            full = self.full.mean(axis=0)
            spread = (self.altered - self.altered.mean(1, keepdims=True) / full * self.full) / full
        return np.asarray(spread.std(axis=1, ddof=1) / np.sqrt(n_repeats))

    def _lines(self, feature: Array, measure: Array, numbers: dict[str, Array]) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "feature": typed_values([self.features[j] for j in feature]),
                "loss": [self.measures[m][0] for m in measure],
                **numbers,
                "model": self.subject.model,
                "output": typed_values([self.measures[m][1] for m in measure]),
            }
        )

    def _heading(self) -> list[str]:
        compared = f"The {self.compare} of losses" + f"; {self.note}" * bool(self.note)
        return [*super()._heading(), compared]

    def _display(self) -> pd.DataFrame:
        return with_all_classes(super()._display())


def _axis(loss: str, compare: str) -> str:
    if compare == "ratio":
        return f"ratio of {LOSS_NAMES.get(loss, loss)}"
    return f"rise in {LOSS_NAMES[loss]}" if loss in LOSS_NAMES else f"worsening of {loss}"


def compared(altered: Array, full: Array, compare: str) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(altered / full if compare == "ratio" else altered - full)


def check_ratio(compare: str, measures: tuple[tuple[str, Hashable], ...], full: Array) -> None:
    for (name, _), loss in zip(measures, full, strict=True):
        if compare == "ratio" and loss <= 0:
            raise ValueError(
                f"A ratio needs a loss above zero, and {name} is a score or has no error on these "
                "rows. Use compare='difference'."
            )


def measured_columns(
    schema: Schema, features: Any, groups: Any
) -> tuple[dict[Hashable, list[int]], dict[str, Any]]:
    """The columns of each feature or group to measure, and the arguments to record."""
    players = resolve_players(schema, groups)
    members = {
        name: np.flatnonzero(players.owner == i).tolist() for i, name in enumerate(players.names)
    }
    if features is not None and groups is None:
        members = {schema.names[j]: [j] for j in schema.positions(features)}
    elif features is not None:
        wanted = features if isinstance(features, list) else [features]
        for name in wanted or [None]:
            if name not in members:
                raise unknown("feature or group", name, members)
        members = {name: members[name] for name in wanted}
    named = None if features is None else list(members)
    return members, {"features": named, "groups": players.recorded(schema)}
