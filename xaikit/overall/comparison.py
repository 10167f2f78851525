"""Several results in one plot: their names, and the outputs that there is room for."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from xaikit.core.checks import check_count
from xaikit.core.result import Result
from xaikit.plots.style import PALETTE, distinct_names

R = TypeVar("R", bound=Result)
#: More series than this would share colours.
MAX_OUTPUTS = len(PALETTE)


class Comparison(Generic[R]):
    """``results`` must all be of the class ``of``.

    Past ``max_outputs``, those are shown for which the first result has the largest ``sizes``.
    """

    def __init__(
        self, of: type[R], results: Sequence[Any], max_outputs: int, sizes: Any = None
    ) -> None:
        for result in results:
            if not isinstance(result, of):
                raise TypeError(
                    f"Only other {of.__name__} results go beside this one, not {result!r:.40}. "
                    "Pass options by name, such as kind=."
                )
        self.results: Sequence[R] = results
        self.models = distinct_names([(r.title, r.subject.model) for r in results])
        every = list(dict.fromkeys(output for r in results for output in r.outputs))
        order = [] if sizes is None else np.argsort(-np.nan_to_num(sizes), kind="stable").tolist()
        ranked = list(dict.fromkeys([*order, *range(len(every))]))
        self.outputs = [every[k] for k in sorted(ranked[: check_count("max_outputs", max_outputs)])]
        self.several = len(every) > 1
        self.note = f"{len(self.outputs)} of {len(every)} outputs" * (self.outputs != every)

    def name(self, model: str, output: Hashable) -> str:
        """What tells a series from the others; empty if there are none."""
        return ", ".join([model] * (len(self.results) > 1) + [str(output)] * self.several)

    def series(self) -> Iterator[tuple[str, R]]:
        """Each result's shown outputs, one at a time, with their names."""
        for result, model in zip(self.results, self.models, strict=True):
            for output in result.outputs:
                if output in self.outputs:
                    yield self.name(model, output), result.select(output)

    def title(self, heading: str, facts: Sequence[Sequence[str]] = ((),)) -> str:
        """The heading and models, and below them those of their ``facts`` that hold for all."""
        models = ", ".join(dict.fromkeys(r.subject.model for r in self.results))
        common = [fact for fact in facts[0] if all(fact in own for own in facts)]
        return f"{heading}: {models}\n{'; '.join(filter(None, [*common, self.note]))}".rstrip()


def with_all_classes(frame: pd.DataFrame) -> pd.DataFrame:
    """A table to read, in which lines that judge all classes together say so."""
    if "output" not in frame:
        return frame
    return frame.assign(output=frame.output.mask(frame.output.isna(), "all classes"))
