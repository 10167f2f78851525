"""Predict altered rows through a Pipeline, transforming each distinct value only once.

Altered rows repeat the few values of the data and the grids, which a memo keeps. Whether that pays
is decided from counts and never from a clock, so the same call always takes the same route.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from xaikit.core.adapters import adapt
from xaikit.core.checks import Array
from xaikit.core.columnwise.linear_models import read_linear, taking_margins
from xaikit.core.columnwise.parts import Split
from xaikit.core.columnwise.splitting import replicated, split
from xaikit.core.explainer import Explainer
from xaikit.core.model import UnreadableError
from xaikit.core.schema import Schema

ROUTE = "column-wise"

# Rough costs in nanoseconds. Only their ratios matter.
_CALL = 3e6  # one call of the steps, however few its rows
_SLOW_CELL, _FAST_CELL = 120, 8  # a cell through the steps
_DENSE_CELL = 2  # a cell of their output
_LOOKUP = 8  # a cell through the memo
_ENTRY, _STORED_CELL = 70, 30  # a new entry in it, and each of that entry's values
_SETUP = 4 * _CALL  # reading the steps, filling the memo and checking it
_LEVEL = 4000  # and more of that for each level, which every call of an encoder goes through
_TYPICAL_ROW = 1000  # what a row saves, as far as is known before the steps are read
_N_CHECKED = 32


class Shortcut:
    """One job's way to the model: the memo where that pays, the steps' replica, or the model."""

    def __init__(self, ex: Explainer) -> None:
        self.ex = ex
        #: Whether any predictions came without calling the steps.
        self.taken = False
        self._route: _Route | None = None
        self._rows = self._expected = self._calls = 0
        n_levels = sum(len(getattr(column, "levels", ())) for column in ex.schema.columns)
        self._start_at = _SETUP + _LEVEL * n_levels
        # What the memo has saved so far, and what filling it has cost.
        self._saved = self._spent = 0.0

    def expect(self, n_rows: int) -> None:
        """Say that about this many more rows will come."""
        self._expected = max(self._expected, self._rows + n_rows)

    def predict(self, schema: Schema, values: Array, scratch: bool) -> Array:
        self.expect(len(values))
        self._rows += len(values)
        self._calls += replicated(self.ex) is None
        scores, done = np.empty((len(values), len(self.ex.outputs))), 0
        if self._prospect(_TYPICAL_ROW) >= self._start_at:
            try:
                while (
                    done < len(values) and (part := self._next(schema, values[done:])) is not None
                ):
                    scores[done : done + len(part)] = part
                    done += len(part)
            except Exception:  # if the fault is in the rows, the model's own call will name it
                self._route, self._start_at = None, np.inf
        if done < len(values):
            scores[done:] = self.predict_directly(schema, values[done:], scratch)
        return scores

    def predict_directly(self, schema: Schema, values: Array, scratch: bool = False) -> Array:
        """Without a memo."""
        if found := replicated(self.ex):
            with suppress(Exception):  # if the fault is in the rows, the model will name it
                scores, self.taken = found.predict(schema, values), True
                return scores
        return self.ex.predict_encoded(schema, values, scratch=scratch)

    def _prospect(self, per_row: float) -> float:
        """What a full memo would save over the whole job."""
        return self._expected * per_row + self._calls * _CALL

    def _next(self, schema: Schema, values: Array) -> Array | None:
        """Scores of the first batch of these rows, or None if the memo would not pay."""
        route = self._route = self._route or _Route(self.ex, split(self.ex))
        memo = route.memo
        n_batches = -(-len(values) // min(self.ex.batch_size, memo.batch_size))
        values = values[: -(-len(values) // n_batches)]
        saved = self._saved + len(values) * route.saving
        # The data's own values will come again. Any others must already have paid for themselves.
        per_entry = _ENTRY + _STORED_CELL * memo.split.n_nonzero / len(memo.columns)
        whole_data = len(self.ex.data) * (route.row_cost + per_entry * len(memo.columns))
        earned = whole_data + saved / 2 + _CALL
        allowed = min(self._prospect(route.saving) - _SETUP, earned) - self._spent
        entries = memo.find(values, allowed / per_entry) if allowed >= 0 else values[:0]
        cost = memo.rows_to_fill * route.row_cost + memo.n_new * per_entry
        if cost > allowed:
            memo.clear()
            self._start_at = 2 * self._prospect(_TYPICAL_ROW)
            return None
        scores = route.scores(schema, entries)
        if not self._saved:
            self._check(route, schema, values, scores)
        self.taken, self._saved, self._spent = True, saved, self._spent + cost
        return scores

    def _check(self, route: "_Route", schema: Schema, values: Array, scores: Array) -> None:
        at = np.linspace(0, len(values) - 1, _N_CHECKED).astype(int)
        found = route.memo.split
        own = found.reference(schema, found.transform(schema, values[at]))
        if not found.agree(scores[at], own):
            raise UnreadableError("Transforming once does not give the model's own predictions.")


class _Route:
    """A memo of the steps, and what is left of the model after them."""

    def __init__(self, ex: Explainer, found: Split) -> None:
        from xaikit.core.columnwise.memo import TableMemo, TermMemo  # numba is slow to import

        self._ex, n_columns = ex, len(ex.features)
        #: What a row costs through the steps, and how much less through the memo.
        self.row_cost = n_columns * _FAST_CELL + len(found.slow) * _SLOW_CELL
        self.row_cost += 0 if found.sparse else len(found.owner) * _DENSE_CELL
        self.saving = self.row_cost - n_columns * _LOOKUP
        if not found.slow:
            raise UnreadableError("The steps, if there are any, are as fast as looking up.")
        self.memo: TableMemo | TermMemo
        self._finish: Callable[[Any], Any] = np.asarray
        with suppress(UnreadableError):
            form = read_linear(found.final)
            if form.has_link and ex.scale == "response":
                self._finish = adapt(
                    taking_margins(found.final, form), None, ex.scale, None
                ).predict
            self.memo = TermMemo(found, form)
            return
        self.memo, self._finish = TableMemo(found), found.last.predict

    def scores(self, schema: Schema, entries: Array) -> Array:
        self.memo.fill(schema)
        inputs = self.memo.inputs(schema, entries)
        scores = np.asarray(self._finish(inputs), dtype=float).reshape(len(entries), -1)
        if not np.isfinite(scores).all():
            raise UnreadableError("Some predictions are not finite.")
        return self._ex.pick_outputs(scores)
