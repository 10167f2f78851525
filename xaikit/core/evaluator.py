"""One call's work with an explainer: encoding, batches, the row count, progress and workers."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from xaikit.core.adapters.estimators import unwrap
from xaikit.core.checks import Array
from xaikit.core.columnwise.shortcut import ROUTE, Shortcut
from xaikit.core.explainer import Explainer
from xaikit.core.inputs import check_stored_zeros
from xaikit.core.metering import Metered
from xaikit.core.model import libraries_of
from xaikit.core.progress import Advance, Progress
from xaikit.core.provenance import Provenance, library_versions
from xaikit.core.result import Subject
from xaikit.core.schema import Table
from xaikit.core.workers import in_order, n_workers

Task = TypeVar("Task")
Answer = TypeVar("Answer")


class Evaluator:
    """The means to write a method: encode rows, alter the matrix, have it predicted, reduce.

    An encoded row is a float64 vector with numbers as themselves, categories as codes and
    missing values as NaN. Make one evaluator per call; the explainer itself never changes.
    On large jobs, a column-wise Pipeline transforms each distinct value only once.

    Examples
    --------
    >>> import pandas as pd, xaikit as xk
    >>> ex = xk.Explainer(lambda d: d.a * d.b, pd.DataFrame({"a": [1, 2], "b": [3, 4]}))
    >>> run = xk.Evaluator(ex)
    >>> altered = ex.data.values.copy()
    >>> altered[:, run.schema.position("a")] = 10
    >>> run.predict(altered).ravel(), run.model_rows
    (array([30., 40.]), 2)
    """

    def __init__(self, ex: Explainer) -> None:
        if not isinstance(ex, Explainer):
            raise TypeError(
                f"The first argument must be an Explainer, not a {type(ex).__name__}. "
                "Wrap the model first: xk.Explainer(model, X)."
            )
        # A meter hears of rows through `count`, so that every route is counted alike.
        self._meter = ex if isinstance(ex, Metered) else None
        self.ex: Explainer = ex.unmetered if isinstance(ex, Metered) else ex
        if self._meter is None:  # a study looks once, and not in each timed run
            self.ex.check_unchanged()
        #: Grows as rows bring levels that the data lacks. Earlier codes keep their meaning.
        self.schema = ex.schema
        self.model_rows = 0
        self._progress = Progress(ex.progress)
        self._shortcut = Shortcut(self.ex)
        self._took_shortcut = False

    def encode(self, rows: Any, what: str = "rows") -> Table:
        check_stored_zeros(self.ex.adapter, rows, what)
        table = self.schema.encode(rows.to_frame() if isinstance(rows, Table) else rows, what)
        self.schema = table.schema
        return table

    def encode_column(self, j: int, values: Any) -> Array:
        """Codes for values of one feature, such as a grid."""
        is_list = isinstance(values, list | tuple)
        series = pd.Series(values, dtype=object if is_list else None)
        column, codes = self.schema.columns[j].encode(series)
        self.schema = self.schema.with_column(j, column)
        return codes

    def predict(self, values: Array, *, scratch: bool = False) -> Array:
        """Rows × outputs for altered rows. The model may overwrite ``scratch`` rows."""
        scores = self._shortcut.predict(self.schema, values, scratch)
        self._took_shortcut |= self._shortcut.taken
        self.count(len(values))
        return scores

    def predict_built(self, n_rows: int, build: Callable[[slice], Array]) -> Array:
        """Predict ``n_rows`` altered rows, which ``build`` makes anew one batch at a time."""
        scores = np.empty((n_rows, len(self.ex.outputs)))
        self._shortcut.expect(n_rows)
        for batch in batches(n_rows, self.ex.batch_size):
            scores[batch] = self.predict(build(batch), scratch=True)
        return scores

    def predict_unaltered(self, table: Table) -> Array:
        """Predictions for rows as the user gave them, which no budget counts."""
        if table is self.ex.data:
            return self.ex.predictions
        return self._shortcut.predict_directly(self.schema, table.values)

    def count(self, model_rows: int) -> None:
        self.model_rows += model_rows
        if self._meter is not None:
            self._meter.model_rows += model_rows
        self._progress.advance(model_rows)

    def map(
        self,
        work: Callable[[Evaluator, Task], Answer],
        tasks: Sequence[Task],
        *,
        n_jobs: int | None = None,
        model_rows: int | None = None,
    ) -> Iterator[Answer]:
        """``work(evaluator, task)`` for each task, in order, through joblib.

        ``model_rows`` is the expected total, for the progress bar and the choice of route.
        """
        workers = n_workers(n_jobs)
        with self.progress(model_rows):
            if workers == 1 or len(tasks) <= 1:
                self._shortcut.expect(model_rows or 0)
                yield from (work(self, task) for task in tasks)
                return
            blank = copy.copy(self)
            blank.model_rows, blank._progress, blank._meter = 0, Progress(False), None
            blank._shortcut = Shortcut(self.ex)
            # Shares are few, since a task may take less time than sending it.
            shares = [tasks[at] for at in batches(len(tasks), -(-len(tasks) // (4 * workers)))]
            blank._shortcut.expect((model_rows or 0) // len(shares))
            job = partial(_work_share, work, blank)
            for answers, counted, taken in in_order(job, shares, n_jobs):
                self._took_shortcut |= taken
                self.count(counted)
                yield from answers

    @property
    def subject(self) -> Subject:
        ex = self.ex
        return Subject(ex.label, ex.outputs, ex.scale, ex.task)

    def provenance(
        self,
        function: str,
        quantity: str,
        arguments: dict[str, Any],
        *,
        method: str | None = None,
        seed: int | None = None,
        route: str = "general",
    ) -> Provenance:
        ex = self.ex
        libraries = libraries_of(ex.model) | libraries_of(unwrap(ex.model)[1])
        return Provenance(
            function=function,
            method=method or function,
            quantity=quantity,
            arguments=arguments,
            seed=seed,
            route=ROUTE if route == "general" and self._took_shortcut else route,
            model_rows=self.model_rows,
            versions=library_versions(libraries),
            fingerprint=ex.fingerprint,
            probes=tuple(map(tuple, ex.probes.tolist())),
        )

    def progress(self, total: int | None, unit: str = " rows") -> AbstractContextManager[Advance]:
        """A bar over ``total`` rows, and a function that advances it. Predicted rows do so too."""
        return self._progress.showing(total, unit)


def batches(n: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def _work_share(
    work: Callable[[Evaluator, Task], Answer], blank: Evaluator, tasks: Sequence[Task]
) -> tuple[list[Answer], int, bool]:
    run = copy.copy(blank)  # a worker's shares all start from `blank`
    run._shortcut = copy.copy(blank._shortcut)
    return [work(run, task) for task in tasks], run.model_rows, run._took_shortcut
