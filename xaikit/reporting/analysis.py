"""What the sections of one report share: the rows, the features shown, and the results so far."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from xaikit.core.checks import Array
from xaikit.core.columns.times import Time
from xaikit.core.explainer import Explainer
from xaikit.core.grids import GRID_SIZE, automatic_grid
from xaikit.core.result import Result, Subject
from xaikit.core.schema import Table
from xaikit.reporting.blocks import Block, Chart, Group, Line, Text
from xaikit.reporting.digits import decimals_for, distinct_texts, fixed

#: Past this many levels, or one for every two rows, only the commonest are shown. A column of
#: names thus stays off the page.
MAX_LEVELS, MIN_LEVEL_ROWS = 50, 5
#: Rows drawn from the data to stand in for absent features.
BACKGROUND = 2000

Kept = TypeVar("Kept", bound=Result)


@dataclass
class Analysis:
    ex: Explainer
    table: Table
    subject: Subject
    seed: int
    max_features: int
    n_jobs: int | None
    #: For counterfactuals.
    target: Any = None
    fixed: Any = None
    results: dict[str, Any] = field(default_factory=dict)
    #: Why each part that could not run did not.
    skipped: dict[str, str] = field(default_factory=dict)

    @cached_property
    def rows(self) -> pd.DataFrame:
        return self.table.to_frame()

    @cached_property
    def predictions(self) -> Array:
        return self.ex.predict_encoded(self.table.schema, self.table.values)

    @property
    def sampled(self) -> dict[str, Any]:
        """The arguments that every sampled method takes."""
        return {"random_state": self.seed, "n_jobs": self.n_jobs}

    def keep(self, name: str, result: Kept) -> Kept:
        self.results[name] = result
        return result

    def attempt(self, name: str, part: Callable[[], Sequence[Block]]) -> Sequence[Block]:
        """The part's blocks, or else the reason why it cannot run."""
        try:
            return part()
        except Exception as error:  # a model can raise anything, and the rest is still wanted
            cause = "" if isinstance(error, ValueError) else f"{type(error).__name__}: "
            return self.skip(name, cause + str(error).strip().partition("\n")[0][:600])

    def skip(self, name: str, reason: str) -> Sequence[Block]:
        self.skipped[name] = reason
        return [Text(f"Not computed. {reason}", "skipped")]

    def by_output(self, blocks: Callable[[int, Hashable], Sequence[Block]]) -> list[Block]:
        return [Group(blocks(k, output), output=k) for k, output in enumerate(self.ex.outputs)]

    def each_row(self) -> Iterator[tuple[int, Hashable]]:
        return enumerate(self.table.labels.tolist())

    def axis(self, k: int) -> str:
        """What output ``k`` is, in words."""
        subject = self.subject
        one = subject.outputs[k : k + 1]
        return Subject(subject.model, one, subject.scale, subject.task).describe()

    @cached_property
    def features(self) -> list[Hashable]:
        """The features that get curves, most important first. Read it once importance has run."""
        names = list(self.ex.features)
        if "importance" in self.results:
            ranked = self.results["importance"].to_frame()
            names = list(dict.fromkeys(ranked.sort_values("importance", ascending=False).feature))
        elif "shapley" in self.results:
            names = self.results["shapley"].importance().index.tolist()
        return names[: self.max_features]

    def place(self, feature: Hashable) -> int | None:
        return self.features.index(feature) if feature in self.features else None

    @cached_property
    def thinned(self) -> dict[Hashable, list[Any]]:
        """For each shown feature with too many levels: its commonest, and the chosen rows' own."""
        found, most = {}, min(MAX_LEVELS, max(MIN_LEVEL_ROWS, len(self.ex.data) // 2))
        for name in self.features:
            j = self.ex.schema.position(name)
            column, data = self.table.schema.columns[j], self.ex.data.values[:, j]
            if column.categorical and len(automatic_grid(column, data, GRID_SIZE, "")) > most:
                counts = pd.Series(data).value_counts().head(MAX_LEVELS)
                own = self.table.values[:, j]
                codes = np.union1d(counts.index[counts >= MIN_LEVEL_ROWS], own[~np.isnan(own)])
                found[name] = column.values(codes if len(codes) else np.array([np.nan]))
        return found

    @property
    def curves(self) -> dict[str, Any]:
        """The arguments that say which curves to compute."""
        return {"features": self.features, "grid": self.thinned or GRID_SIZE}

    @cached_property
    def decimals(self) -> list[int]:
        """By output, the decimals that show a thousandth of the predictions' range."""
        everything = np.vstack([self.ex.predictions, self.predictions])
        return [decimals_for(column) for column in everything.T]

    def level(self, value: float, k: int) -> str:
        """A prediction for output ``k``, in words."""
        return fixed(value, self.decimals[k])

    def chart(self, caption: str, grid: Table, lines: list[Line], k: int, **rest: Any) -> Chart:
        """Lines over a feature's values."""
        column, codes = grid.schema.columns[0], grid.values[:, 0]
        in_order = not column.categorical and len(codes) > 1 and np.isfinite(codes).all()
        worded = isinstance(column, Time) or bool(getattr(column, "origin", 0))
        rest.setdefault("y_name", self.axis(k))
        return Chart(
            caption=caption,
            x_name=str(column.name),
            labels=distinct_texts(grid.column()),
            x=codes if in_order else None,
            lines=lines,
            decimals=self.decimals[k],
            worded=worded,
            **rest,
        )


def limits_of(*arrays: Array) -> tuple[float, float]:
    """One range for a set of charts, so that switching between them compares like with like."""
    values = np.concatenate([np.ravel(array) for array in arrays])
    values = values[np.isfinite(values)]
    return float(values.min()), float(values.max())
