"""What the adapters share: one call of another library, and tables that it cannot misread."""

import importlib.metadata
import logging
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from xaikit.core.checks import Array, check_count
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.extras import require
from xaikit.core.metering import is_same
from xaikit.core.randomness import generator, resolve_seed
from xaikit.core.schema import same_cells
from xaikit.local.attribution import Attribution
from xaikit.local.background import resolve_background

MARGINAL = "marginal Shapley values"
_GLOBAL_STATE = threading.RLock()


class Job:
    """The library's rows are counted, and go straight to the model as they would without us."""

    def __init__(self, ex: Explainer, rows: Any, package: str, random_state: Any) -> None:
        self.run, self.package, self.seed = Evaluator(ex), package, resolve_seed(random_state)
        self.library = require(package, "This method")
        self.table = self.run.encode(rows)
        self.predictions = self.run.predict_unaltered(self.table)
        self.n_features = self.table.values.shape[1]

    def predict(self, values: Array) -> Array:
        self.run.count(len(values))
        return self.run.ex.predict_encoded(self.run.schema, values, scratch=True)

    @contextmanager
    def seeded(self, i: int) -> Iterator[int]:
        """Row ``i``'s seed, with NumPy's global generator lent to the library and then restored."""
        seed, log = int(generator(self.seed, 0, i).integers(2**31)), logging.getLogger(self.package)
        with _GLOBAL_STATE, warnings.catch_warnings(action="ignore"):
            state, level = np.random.get_state(), log.level  # noqa: NPY002
            np.random.seed(seed)  # noqa: NPY002
            log.setLevel(logging.ERROR)
            try:
                yield seed
            finally:
                np.random.set_state(state)  # noqa: NPY002
                log.setLevel(level)

    def fields(
        self, method: str, quantity: str, arguments: dict[str, Any], route: str = "general"
    ) -> dict[str, Any]:
        name, version = f"{self.package}.{method}", importlib.metadata.version(self.package)
        record = self.run.provenance(
            f"run_{self.package}", quantity, arguments, method=name, seed=self.seed, route=route
        )
        return {
            "subject": self.run.subject,
            "provenance": replace(record, versions={**record.versions, self.package: version}),
            "table": self.table,
            "predictions": self.predictions,
        }

    def attribution(self, phi: Any, stderr: Any, base: Array, **fields: Any) -> Attribution:
        phi = np.array(phi, dtype=float).reshape(len(self.table), self.n_features, -1)
        return Attribution(
            features=self.run.schema.names,
            members=tuple((j,) for j in range(self.n_features)),
            phi=phi,
            phi_stderr=np.zeros(phi.shape) + stderr,
            base_values=np.tile(base, (len(phi), 1)),
            **fields,
        )


class MaskingJob(Job):
    """For libraries that mix a row with background rows.

    They see no values, only where each cell comes from: 0 for the explained row's value, and b
    for that of background row b. So text, gaps, dates and tiny numbers all pass as integers.
    """

    def choose_background(self, background: Any, budget: int | None, least: int) -> None:
        """By default all the data, or the largest sample for which ``least`` coalitions fit."""
        if background is None and budget is not None:
            background = max(2, check_count("budget", budget) // least)
        self.reference = resolve_background(self.run, background, self.seed)
        self.background = self.reference.table.values
        self.background_predictions = self.run.predict_unaltered(self.reference.table)

    def masked(self, i: int) -> tuple[Array, Array, Callable[[Any], Array]]:
        """Row ``i`` and the background as origins, and the model as a function of origins."""
        pool = np.vstack([self.table.values[i], self.background])
        origins = ~same_cells(pool, pool[:1]) * np.arange(len(pool), dtype=float)[:, None]
        row, background = origins[:1], origins[1:]

        def predict(table: Any) -> Array:
            table = np.array(table, dtype=float, ndmin=2)
            if is_same(table, background):
                return self.background_predictions.copy()
            if is_same(table, row):
                return self.predictions[[i]]
            return self.predict(np.take_along_axis(pool, table.astype(np.intp), axis=0))

        return row.copy(), background.copy(), predict

    def result(
        self,
        method: str,
        quantity: str,
        arguments: dict[str, Any],
        phi: Any,
        stderr: Any = np.nan,
        weights: Array | None = None,
    ) -> Attribution:
        """Most libraries give no standard error, and take no ``weights`` for the background."""
        sampled = self.reference.fraction < 1
        arguments = {"method": method, **arguments, "background": self.reference.recorded}
        return self.attribution(
            phi,
            np.nan if sampled else stderr,
            np.average(self.background_predictions, axis=0, weights=weights),
            background_rows=len(self.background) if sampled else None,
            **self.fields(method, quantity, arguments),
        )
