"""What a study's runs show: errors, faithfulness, disagreement and paired tests."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, check_option
from xaikit.core.provenance import Provenance
from xaikit.study import views
from xaikit.study.accuracy import accuracy, row_errors
from xaikit.study.disagreement import Disagreement, measure_agreement
from xaikit.study.means import known_mean, mean_and_stderr
from xaikit.study.paired import PairedComparison, paired_lines, with_holm
from xaikit.study.runs import Block, Runs
from xaikit.study.scores import METRICS

_COSTS = {"error": "root mean squared error", "model_rows": "model rows", "seconds": "seconds"}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Study(Runs):
    """Every run's attributions and cost. A run is one method on one row, at one budget and seed."""

    title = "Study"

    def errors(self) -> pd.DataFrame:
        """By method and budget: the cost of a row, and the accuracy of its values.

        ``model_rows`` is the mean and ``seconds`` the median. ``bias`` is √(rmse² − variance),
        or zero where by chance the variance is the larger. ``coverage`` is the share of 95%
        intervals that hold the exact value. Only the variance is given for a method whose
        ``quantity`` is not that of the exact values.
        """
        blocks = list(self._blocks())
        found = [
            accuracy(
                self.phi[runs],
                self.phi_stderr[runs],
                self._exact(runs),
                random,
                self._negligible,
            )
            for *_, random, runs in blocks
        ]
        numbers = {name: np.array([own[name] for own in found]) for name in found[0]}
        return self._stacked(self._costs(blocks), **numbers)

    def faithfulness(self) -> pd.DataFrame:
        """By method, budget and metric: the mean ``score``, and its standard error over rows."""
        if not self.metrics:
            raise ValueError("This study measured none. Pass metrics='all', or a list, to compare.")
        blocks = list(self._blocks())
        by_row = np.array([known_mean(self.scores[block.runs], 0) for block in blocks])
        mean, stderr = mean_and_stderr(by_row, 1)
        keys = self._costs(blocks).drop(columns="seconds")
        keys = keys.take(np.arange(len(blocks)).repeat(len(self.metrics))).reset_index(drop=True)
        keys["metric"] = self.metrics * len(blocks)
        keys["better"] = [METRICS[metric][1] for metric in keys.metric]
        return self._stacked(keys, score=mean, stderr=stderr)

    def disagreement(
        self, *, k: int | None = None, budget: int | None = None, model: Any = None
    ) -> Disagreement:
        """:func:`xaikit.disagreement` at one budget, by default the largest.

        A random method is also compared with itself, from one seed to the next.
        """
        blocks = [b for b in self._at(budget, model) if not np.isnan(self.phi[b.runs]).all()]
        if not blocks:
            raise ValueError("Every run failed. See .failures().")
        several = len({block.model for block in blocks}) > 1
        names = [self.methods[b.method] + f", {self.models[b.model]}" * several for b in blocks]
        subject = self.subject if model is None else replace(self.subject, model=model)
        record = self._derived("disagreement", budget=budget, model=model)
        values = [self.phi[block.runs] for block in blocks]
        found = measure_agreement(names, values, self.table.labels, k, subject, record)
        # With one seed, nothing is known of how a random method agrees with itself.
        once = [len(self.seeds) == 1 and b.random for b in blocks]
        return replace(found, scores=np.where(np.diag(once)[..., None, None], np.nan, found.scores))

    def paired(
        self,
        metric: str = "error",
        *,
        budget: int | None = None,
        against: str | None = None,
        level: float = 0.95,
    ) -> PairedComparison:
        """Paired t-tests between all methods, or between each and the one ``against``.

        ``metric`` is ``"error"``, ``"model_rows"``, ``"seconds"`` or one that the study measured,
        at one budget, by default the largest. A pair is a row, averaged over the seeds; in a study
        of one row, a seed. Holm's correction covers all the lines.
        """
        check_option("metric", metric, (*_COSTS, *self.metrics))
        check_option("method", against, (None, *self.methods))
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, not {level!r}.")
        over = 0 if len(self.table) > 1 else 1
        lines = []
        for model, (k, output) in itertools.product(self.models, enumerate(self.outputs)):
            scores = {}
            for block in self._at(budget, model):
                mean = known_mean(self._by_run(metric, block.runs)[..., k], over)
                scores[self.methods[block.method]] = np.sqrt(mean) if metric == "error" else mean
            lines += [(test, model, output) for test in paired_lines(scores, against, level)]
        if not lines:
            reason = self.no_errors() if metric == "error" else None
            raise ValueError(
                reason
                or f"No two methods have a value of {metric!r} for two or more of the same rows."
            )
        measure, better = METRICS.get(metric) or (_COSTS[metric], "lower")
        return PairedComparison(
            subject=self.subject,
            provenance=self._derived(
                "paired", metric=metric, budget=budget, against=against, level=level
            ),
            lines=with_holm(lines, better, level),
            measure=measure,
            note=f"budget {budget or self.budgets[-1]:,}, paired by {('row', 'seed')[over]}",
        )

    def plot(self, kind: str | None = None, *, ax: Any = None) -> Any:
        """Draw one view, and return its axes, or for several panels their figure.

        ``kind`` is ``"error"`` (by model rows), ``"time"``, ``"bias"``, ``"variance"``,
        ``"coverage"``, ``"faithfulness"`` or ``"disagreement"``. The default is the error, or
        without exact values the disagreement.
        """
        kind = kind or ("disagreement" if self.no_errors() else "error")
        check_option("kind", kind, (*views.CURVES, "faithfulness", "disagreement"))
        if kind == "disagreement":
            return self.disagreement().plot(ax=ax)
        subject = f"{self.subject.model}: {self.subject.describe()}"
        if kind == "faithfulness":
            return views.draw_faithfulness(self.faithfulness(), subject, ax)
        if kind != "variance" and (reason := self.no_errors()):
            raise ValueError(reason)
        return views.draw_curves(self.errors(), kind, subject, ax)

    def _by_run(self, metric: str, runs: Array) -> Array:
        """Seeds × rows × outputs. The error is squared."""
        if metric == "error":
            return row_errors(self.phi[runs], self._exact(runs), self._negligible)
        if metric in self.metrics:
            return np.asarray(self.scores[runs, self.metrics.index(metric)])
        return np.asarray(getattr(self, metric)[runs, None] + 0 * self.phi[runs, 0])

    def _costs(self, blocks: list[Block]) -> pd.DataFrame:
        firsts = [block.runs[0, 0] for block in blocks]
        frame = self._keys().iloc[firsts, :3].reset_index(drop=True)
        done = [runs[~np.isnan(self.phi[runs, 0, 0])] for *_, runs in blocks]
        return frame.assign(
            quantity=[", ".join(dict.fromkeys(self.quantities[i] for i in at)) for at in done],
            failed=[block.runs.size - len(at) for block, at in zip(blocks, done, strict=True)],
            model_rows=[self.model_rows[at].mean() if len(at) else np.nan for at in done],
            seconds=[np.median(self.seconds[at]) if len(at) else np.nan for at in done],
        )

    def _derived(self, name: str, **arguments: Any) -> Provenance:
        function = f"Study.{name}"
        return replace(self.provenance, function=function, method=name, arguments=arguments)

    def _heading(self) -> list[str]:
        n_rows, n_seeds = len(self.table), len(self.seeds)
        size = f"{len(self.cells):,} runs; rows: {n_rows:,}, seeds: {n_seeds}"
        lines = [*super()._heading(), size, *views.notes(self.errors(), self.no_errors())]
        if self.exact_fault and not self.no_errors():
            lines.append(f"Some rows are not scored. Their exact values failed: {self.exact_fault}")
        failures = self.failures().groupby("method", sort=False)
        for method, own in failures:
            lines.append(f"Failed: {own.runs.sum():,} runs of {method}. {own.failure.iloc[0]}")
        return lines

    def _exported(self) -> pd.DataFrame:
        return self.errors()

    def _display(self) -> pd.DataFrame:
        frame = self.errors().drop(columns=["quantity", "rmse_stderr"])
        frame["model_rows"] = frame.model_rows.round().astype("Int64")
        frame = frame.drop(columns=["failed"] * (not frame.failed.any()))
        labels = [name for name in ("model", "output") if frame[name].nunique() > 1]
        rest = frame.drop(columns=["model", "output"]).dropna(axis=1, how="all")
        return pd.concat([frame[labels], rest], axis=1)
