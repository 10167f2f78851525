"""The result of a measure of faithfulness or robustness."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array
from xaikit.core.result import PER_OUTPUT
from xaikit.core.schema import Table
from xaikit.plots.studies import plot_means, plot_steps
from xaikit.study.export import Exportable

#: Each measure's name in words, and which way is better.
METRICS = {
    "deletion": ("area under the deletion curve", "lower"),
    "insertion": ("area under the insertion curve", "higher"),
    "pgi": ("prediction gap on important features", "higher"),
    "pgu": ("prediction gap on unimportant features", "lower"),
    "infidelity": ("infidelity", "lower"),
    "max_sensitivity": ("max-sensitivity", "lower"),
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Faithfulness(Exportable):
    """One measure of each row's attributions."""

    table: Table
    #: Rows × outputs.
    values: Array = field(metadata=PER_OUTPUT)
    value_stderr: Array = field(metadata=PER_OUTPUT)
    #: For an area: numbers of features, and rows × steps × outputs of the curve there.
    steps: Array | None = None
    heights: Array | None = field(default=None, metadata=PER_OUTPUT)

    @property
    def metric(self) -> str:
        return self.provenance.function

    @property
    def scores(self) -> pd.Series:
        """By row."""
        index = self.table.labels.rename("row")
        return pd.Series(self._single(self.values, "scores"), index, name=self.metric)

    def to_frame(self) -> pd.DataFrame:
        keys = {"row": self.table.labels, "metric": [self.metric] * len(self.table)}
        return self._tidy(keys, {"score": self.values, "stderr": self.value_stderr})

    def curves(self) -> pd.DataFrame:
        """The prediction, or its gap, by the number of features ``k`` that were moved."""
        if self.steps is None or self.heights is None:
            raise ValueError(f"{self.metric} is no area under a curve. Use .to_frame().")
        rows, steps = self.table.labels, self.steps
        keys = {"row": rows.repeat(len(steps)), "k": np.tile(steps, len(rows))}
        return self._tidy(keys, {"height": self.heights})

    def plot(self, *others: "Faithfulness", labels: Any = None, ax: Any = None) -> Any:
        """The curve's mean over the rows, or else the mean score; returns the axes.

        ``others`` are the same measure of other attributions, and ``labels`` name them all.
        """
        results = (self, *others)
        if not all(isinstance(r, Faithfulness) and r.metric == self.metric for r in results):
            raise ValueError(f"Only other results of {self.metric} go beside this one.")
        labels = (
            [f"attributions {i + 1}" for i in range(len(results))] if labels is None else labels
        )
        if len(labels) != len(results):
            raise ValueError(f"There are {len(results)} results and {len(labels)} labels.")
        curved = self.steps is not None and len(self.steps) > 1
        frames = [r.curves() if curved else r.to_frame() for r in results]
        table = pd.concat(
            f.assign(series=str(name)) for f, name in zip(frames, labels, strict=True)
        )
        if len(self.outputs) > 1:
            table["series"] += table.output.map(", {}".format)
        name, better = METRICS[self.metric]
        title = f"{name.capitalize()} for {self.subject.model}: {better} is better"
        if not curved:
            return plot_means(table.assign(panel=name, colour=table.series), title=title, ax=ax)
        across, height = _AXES[self.metric]
        return plot_steps(table, title, across, height + self.subject.describe(), ax=ax)

    def _heading(self) -> list[str]:
        (name, better), subject = METRICS[self.metric], self.subject
        return [
            f"{name.capitalize()} for {subject.model}: {subject.describe()}",
            f"{better} is better",
        ]


_AXES = {
    "deletion": ("features removed, from the highest attribution down", "mean "),
    "insertion": ("features restored, from the highest attribution down", "mean "),
    "pgi": ("top features perturbed", "mean absolute change in "),
    "pgu": ("top features held fixed", "mean absolute change in "),
}
